"""The locations of all rows of an audited table. One count per location and part is fetched."""

import narwhals as nw
import numpy as np

from heldout.checks.context import GROUP, CheckContext, Mitigation
from heldout.checks.spatial_dependence import SpatialDependence
from heldout.core.evidence import SplitMap
from heldout.keys.coordinates import CoordinateKey, decode_locations, parse_buffer
from heldout.keys.distances import LocationIndex
from heldout.keys.factorize import MISSING, Array, factorize_sorted
from heldout.keys.partitions import KEY
from heldout.profiling.adjacency import Adjacency, measure_adjacency
from heldout.profiling.autocorrelation import LocationSample
from heldout.splitting.balancing import UnitCounts, assign_balanced_parts
from heldout.splitting.blocks import assign_blocks
from heldout.tables.engines.base import Frame
from heldout.tables.table import PART, ROW

_FOLD_COUNT = 5
_MAX_MAP_POINTS = 800


class LocatedRows:
    """Masks and codes have one element per cell: the rows that share a location and a part."""

    def __init__(self, context: CheckContext, key: CoordinateKey) -> None:
        self._engine, self._key = context.table.engine, key
        self._frame = key.to_frame(context.table)
        counts = self._frame.group_by(KEY, PART).agg(nw.col(ROW).min(), rows=nw.len())
        self._cells = self._engine.to_numpy(counts)
        self.index = LocationIndex(self._cells[KEY])
        self.is_located = self._cells[KEY] != MISSING
        self._folds = context.split.get_fold_indices(self._cells[PART]) if context.split else []

    def count_rows(self, mask: Array) -> int:
        return int(self._cells["rows"][mask].sum())

    def select_rows(self, mask: Array) -> Frame:
        cells = self._engine.from_numpy({name: self._cells[name][mask] for name in (KEY, PART)})
        return self._frame.join(cells, on=[KEY, PART], how="semi")

    def find_rows_within_buffer(self) -> Array:
        metres = parse_buffer(self._key.buffer) or 0
        masks = [self.index.find_rows_within(test, train, metres) for train, test in self._folds]
        return np.logical_or.reduce(masks)

    def measure_adjacency(self) -> Adjacency:
        return measure_adjacency(self.index, self._folds, self._cells["rows"])

    def assign_blocks(self, autocorrelation_range: float) -> Array:
        """Return the block of each location of `index`."""
        locations, buffer = self.index.locations, parse_buffer(self._key.buffer)
        row_counts = np.bincount(self.index.codes, self._cells["rows"])
        sample = LocationSample.from_locations(locations)
        return assign_blocks(
            locations, row_counts, sample, autocorrelation_range, buffer, _FOLD_COUNT
        ).codes

    def build_mitigation(self, blocks: Array) -> Mitigation:
        """A block's GROUP is its first ROW, which no row outside the blocks can collide with."""
        first_rows = np.full(blocks.max() + 2, np.iinfo(np.int64).max)
        np.minimum.at(first_rows, blocks[self.index.codes], self._cells[ROW])
        has_block = blocks != MISSING
        columns = {KEY: self.index.locations[has_block], GROUP: first_rows[blocks[has_block]]}
        groups = self._frame.join(self._engine.from_numpy(columns), on=KEY).select(ROW, GROUP)
        name = "spatial blocks, no coordinates"
        return Mitigation(name, self._key.columns, groups, coordinates=self._key)


def build_split_map(
    context: CheckContext, dependence: SpatialDependence, rows: LocatedRows, blocks: Array
) -> SplitMap:
    """Map the first located rows of the sample, as audited and with whole blocks held out."""
    shown = np.flatnonzero(dependence.locations != MISSING)[:_MAX_MAP_POINTS]
    locations = dependence.locations[shown]
    units = factorize_sorted(blocks[np.searchsorted(rows.index.locations, locations)])
    is_test_unit = np.zeros(1, dtype=bool)
    if units.max():
        shares = np.array([_FOLD_COUNT - 1, 1]) / _FOLD_COUNT
        counts = UnitCounts.from_codes(units, None, None)
        is_test_unit = assign_balanced_parts(counts, shares, np.random.RandomState(0)) == 1
    latitudes, longitudes = (degrees.round(6).tolist() for degrees in decode_locations(locations))
    return SplitMap(
        latitude=dependence.key.columns[0],
        longitude=dependence.key.columns[1],
        points=tuple(zip(latitudes, longitudes, strict=True)),
        held_out=tuple(context.test_mask[shown].tolist()),
        held_out_in_blocks=tuple(is_test_unit[units].tolist()),
    )
