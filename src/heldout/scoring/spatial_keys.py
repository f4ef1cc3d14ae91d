"""The locations of a table's rows, for the folds of `evaluate` and of the ablation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.components import link_rows
from heldout.keys.coordinates import parse_buffer, parse_coordinates
from heldout.keys.distances import LocationIndex
from heldout.keys.factorize import MISSING
from heldout.profiling.adjacency import measure_adjacency
from heldout.profiling.task import Array
from heldout.scoring.dataset import DatasetColumn, resolve_column
from heldout.splitting.folds import Folds
from heldout.splitting.spatial import merge_blocks_with_groups, separate_sides


@dataclass(frozen=True)
class SpatialKeys:
    """`units` and `owners` are as in `merge_blocks_with_groups`; `buffer` is in metres."""

    locations: Array
    units: Array
    owners: Array
    buffer: float | None

    @classmethod
    def from_splitter(cls, splitter: Folds, data: Any, y: Array) -> SpatialKeys:
        """Return the blocks of the coordinates that `splitter` names in `data`."""
        plan = Folds(splitter.n_splits, coordinates=splitter.coordinates).plan(data, y)
        assert plan.cells.location is not None
        return cls(plan.cells.location, plan.group, plan.group, parse_buffer(splitter.buffer))

    @property
    def unit_codes(self) -> Array:
        """`units`, in which a row without a location is a unit of its own."""
        return link_rows(np.ma.masked_equal(self.units, MISSING))

    def merge_groups(self, groups: Array | None, fold_count: int) -> SpatialKeys:
        if groups is None:
            return self
        units, owners = merge_blocks_with_groups(self.units, groups, None, fold_count)
        return replace(self, units=units, owners=owners)

    def __getitem__(self, rows: Array) -> SpatialKeys:
        return SpatialKeys(self.locations[rows], self.units[rows], self.owners[rows], self.buffer)

    def keep_test_rows(self) -> SpatialKeys:
        """Return keys that apply only the buffer, for steps that must predict every row."""
        return replace(self, owners=self.units)

    def separate_folds(self, folds: list[tuple[Array, Array]]) -> list[tuple[Array, Array]]:
        """Apply `separate_sides` to `folds` of whole units, and drop those that it empties."""
        rows = np.arange(len(self.locations))
        masks = ((np.isin(rows, train), np.isin(rows, test)) for train, test in folds)
        separated = separate_sides(masks, self.locations, self.units, self.owners, self.buffer)
        return [
            (rows[train], rows[test]) for train, test in separated if train.any() and test.any()
        ]


def resolve_coordinate_columns(data: Any, coordinates: Any) -> dict[str, DatasetColumn]:
    """Resolve "lat,lon", a pair of columns or arrays, or a matrix with two columns, by name."""
    if coordinates is None:
        return {}
    if getattr(coordinates, "shape", ())[1:] == (2,):
        names = getattr(coordinates, "columns", None)
        coordinates = list(coordinates.T) if names is None else [coordinates[n] for n in names]
    if not (isinstance(coordinates, list | tuple) and len(coordinates) == 2):
        coordinates = parse_coordinates(coordinates)
    roles = ("latitude", "longitude")
    columns = [
        resolve_column(data, key, role) for key, role in zip(coordinates, roles, strict=True)
    ]
    names = parse_coordinates(list(map(DatasetColumn.get_display_name, columns, roles)))
    return dict(zip(names, columns, strict=True))


def validate_spatial_folds(folds: list[tuple[Array, Array]], keys: SpatialKeys) -> None:
    """Reject a user's folds that break the buffer or, without one, mix neighbouring rows."""
    index, advice = LocationIndex(keys.locations), "give cv as a number, for spatial blocks."
    for number, (train, test) in enumerate(folds, 1):
        if keys.buffer and (count := index.find_rows_within(test, train, keys.buffer).sum()):
            raise HeldoutError(
                f"In fold {number} of cv, {count:,} of {len(test):,} test rows are within the "
                f"buffer of a training row: {advice}"
            )
    adjacency = measure_adjacency(index, folds, np.ones(len(keys.locations)))
    if not keys.buffer and adjacency.is_interleaved:
        raise HeldoutError(
            f"In cv, the nearest neighbour of {adjacency.is_adjacent.sum():,} test rows is a "
            f"training row: {advice}"
        )
