"""Maps each output row to its input row (origin), although rows are sorted, dropped or merged.

Indistinguishable rows share the first of them as their origin; -1 is an unknown origin.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from heldout.features.lookahead.columns import ComparableColumn
from heldout.features.lookahead.perturbation import PerturbableTable
from heldout.features.windows import Array
from heldout.keys.hashing import splitmix64, to_float_bits


@dataclass(frozen=True)
class BuildOutput:
    """The output of the feature function for `input_rows`."""

    columns: Mapping[str, ComparableColumn]
    input_rows: Array
    index_origins: Array | None

    def __len__(self) -> int:
        return max((len(column.values) for column in self.columns.values()), default=0)


Tracer = Callable[[BuildOutput], Array]


def choose_tracer(table: PerturbableTable, output: BuildOutput) -> Tracer | None:
    """Return the most reliable tracer that applies to `output`, or None."""
    if tracer := _make_column_tracer(table, output):
        return tracer
    if table.time in output.columns:
        return _make_time_tracer(table)
    if output.index_origins is not None or len(output) == len(output.input_rows):
        return trace_by_position
    return None


def trace_by_position(output: BuildOutput) -> Array:
    if output.index_origins is not None:
        return output.index_origins
    return output.input_rows if len(output) == len(output.input_rows) else np.full(len(output), -1)


def _make_column_tracer(table: PerturbableTable, first: BuildOutput) -> Tracer | None:
    shared = [name for name in table.columns if name in first.columns and name != table.time]
    candidates = [(name, table.columns[name].values) for name in shared]
    if table.time in first.columns:
        # The function may have parsed a text time column.
        raw_times = table.columns[table.time].values
        candidates = [(table.time, table.times), (table.time, raw_times), *candidates]
    else:
        candidates = [pair for pair in candidates if not table.columns[pair[0]].is_float]
    names: list[str] = []
    keys = np.zeros(len(table.times), np.uint64)
    for name, values in candidates:
        refined_keys = splitmix64(keys ^ to_float_bits(values))
        if name not in names and np.isin(_hash_rows(first, [*names, name]), refined_keys).all():
            names, keys = [*names, name], refined_keys
            if len(np.unique(keys)) == len(keys):
                break
    unique_keys, origins, inverse = np.unique(keys, return_index=True, return_inverse=True)
    if not np.array_equal(table.times[origins[inverse]], table.times, equal_nan=True):
        return None

    def trace_rows(output: BuildOutput) -> Array:
        if not output.columns.keys() >= set(names):
            return np.full(len(output), -1)
        output_keys = _hash_rows(output, names)
        indices = np.searchsorted(unique_keys, output_keys) % len(unique_keys)
        return np.where(unique_keys[indices] == output_keys, origins[indices], -1)

    return trace_rows


def _hash_rows(output: BuildOutput, names: Sequence[str]) -> Array:
    keys = np.zeros(len(output), np.uint64)
    for name in names:
        keys = splitmix64(keys ^ to_float_bits(output.columns[name].values))
    return keys


def _make_time_tracer(table: PerturbableTable) -> Tracer:
    """Map an output row with a new time, as after resampling, to the next input time."""
    times, origins = np.unique(table.times, return_index=True)
    origins = np.append(origins, -1)
    return lambda output: origins[np.searchsorted(times, output.columns[table.time].values)]
