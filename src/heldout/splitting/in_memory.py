"""The `SplitInput` for NumPy arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.coordinates import encode_locations
from heldout.keys.factorize import MISSING, Array, factorize_ids, factorize_sorted, is_missing
from heldout.keys.timestamps import to_timestamps
from heldout.profiling.autocorrelation import MAX_VALUE_COLUMNS, LocationSample
from heldout.splitting.inputs import MAX_UNITS, Cells, ColumnRole, TimeIndex, ValueCounts
from heldout.splitting.key_lookup import (
    count_rows,
    find_key_values,
    iter_numeric_columns,
    to_label_array,
)
from heldout.splitting.request import SplitRequest, check_same_time_type


@dataclass(frozen=True)
class ArrayInput:
    """`time` and `label_end` are numeric, and masked or NaN where missing.

    `locations` are location codes. The autocorrelation of `spatial_values` sizes their blocks.
    """

    row_count: int
    ids: list[Array]
    time: Array | None = None
    label_end: Array | None = None
    is_datetime: bool = False
    label: Array | None = None
    locations: Array | None = None
    spatial_values: tuple[Array, ...] = ()

    @property
    def has_label(self) -> bool:
        return self.label is not None

    @property
    def has_numeric_label(self) -> bool:
        return self.label is not None and self.label.dtype.kind in "iuf"

    @cached_property
    def _label_codes(self) -> Array:
        return factorize_sorted(self.label)

    def count_values(self, role: ColumnRole) -> ValueCounts:
        values = self.time if role == "time" else self.label
        assert values is not None
        if role == "label" and not self.has_numeric_label:
            values = np.ma.masked_equal(self._label_codes, MISSING)
        unique, counts = np.unique(np.asarray(values)[~is_missing(values)], return_counts=True)
        starts = np.arange(0, len(unique), len(unique) // MAX_UNITS + 1)
        maximum = unique[-1].item() if len(unique) else None
        return ValueCounts(unique[starts], np.add.reduceat(counts, starts), maximum)

    def average_by_location(self, sample: LocationSample) -> list[Array]:
        return [
            mean for values in self.spatial_values for mean in sample.average_by_location(values)
        ]

    def build_cells(self, time_index: TimeIndex | None, edges: Array | None) -> Cells:
        fields = {}
        if self.label is not None:
            fields["stratum"] = (
                self._label_codes if edges is None else _assign_bins(self.label, edges)
            )
        if time_index and self.time is not None:
            end = self.time if self.label_end is None else np.maximum(self.time, self.label_end)
            for name, times in time_index.compute_boundary_times(self.time, end).items():
                fields[name] = _assign_bins(times, time_index.cutoffs)
        buckets = np.arange(min(MAX_UNITS, self.row_count), dtype=np.int32)
        keys = [factorize_ids(ids) for ids in self.ids]
        return Cells(keys, np.resize(buckets, self.row_count), location=self.locations, **fields)


def _assign_bins(values: Array, edges: Array) -> Array:
    bins = np.searchsorted(edges, np.asarray(values), side="right")
    bins[is_missing(values)] = MISSING
    return bins


def build_array_input(
    request: SplitRequest, X: Any, label: Any, groups: Any, y: Any = None
) -> tuple[SplitRequest, ArrayInput]:
    """Return `request`, with a name added for each unnamed id in `groups`, and the key arrays."""
    values, ids = find_key_values(request, X, groups)
    names = (*request.groups, *["groups"] * (len(ids) - len(request.groups)))
    if request.copies != "ignore":
        from heldout.splitting.duplicates import find_duplicate_clusters_in_memory

        ids.append(find_duplicate_clusters_in_memory(X, request))
    timestamps = list(map(to_timestamps, values[: len(request.time_keys)], request.time_keys))
    is_datetime = check_same_time_type(request, [is_datetime for _, is_datetime in timestamps])
    time, label_end, *_ = [*(values for values, _ in timestamps), None, None]
    row_count = count_rows(X)
    if label is not None and len(label := to_label_array(label)) != row_count:
        raise HeldoutError(f"X has {row_count:,} rows, and the label has {len(label):,}.")
    data = ArrayInput(row_count, ids, time, label_end, is_datetime, label)
    if request.coordinates:
        columns = iter_numeric_columns(X, request.keys) if y is None else [to_label_array(y)]
        spatial_values = tuple(islice(columns, MAX_VALUE_COLUMNS))
        if y is not None and len(spatial_values[0]) != row_count:
            raise HeldoutError(f"X has {row_count:,} rows, and y has {len(spatial_values[0]):,}.")
        locations = encode_locations(values[-2:], request.coordinates)
        data = replace(data, locations=locations, spatial_values=spatial_values)
    return replace(request, groups=names), data
