"""Chooses cutoff times. A rare look-ahead is detected only at a cutoff just after its row."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import numpy as np

from heldout.features.lookahead.comparison import TracedOutput
from heldout.features.lookahead.perturbation import PerturbableTable
from heldout.features.windows import Array

# Multiples of this step, modulo 1, are a low-discrepancy sequence.
_GOLDEN_RATIO_STEP = 0.6180339887498949
_MAX_CLOSE_PAIRS = 10
# The evenly spread cutoffs may all fall after this share of the rows.
_EARLY_ROW_SHARE = 0.25


def iter_cutoffs(
    table: PerturbableTable, baseline: TracedOutput, pending_names: Collection[str]
) -> Iterator[float]:
    """Yield distinct times, most promising first, for the features still in `pending_names`."""
    traced = np.flatnonzero(baseline.origins >= 0)
    origins = baseline.origins[traced]
    times = table.times[origins]
    inputs = [values[origins] for values in table.other_values]
    features = {
        name: column.values[traced]
        for name, column in baseline.columns.items()
        if name in pending_names
    }

    def iter_while_pending(name: str, mask: Array) -> Iterator[float]:
        for time in _iter_spread_times(times[mask]):
            if name not in pending_names:
                return
            yield time

    occurrences = _FirstOccurrenceIndex(table)
    spread_times = _iter_spread_times(table.times[np.isfinite(table.times)], distinct=False)
    sources = [
        spread_times,
        _round_robin(
            iter_while_pending(name, occurrences.get_first_times(values) > times)
            for name, values in features.items()
        ),
        _round_robin(
            iter_while_pending(name, _find_imputed_rows(values, inputs))
            for name, values in features.items()
        ),
        _round_robin(
            iter_while_pending(name, find_rare_values(values)) for name, values in features.items()
        ),
        _round_robin(islice(_iter_spread_times(times[np.isnan(values)]), 3) for values in inputs),
        _round_robin(
            _iter_times_before_repeats(values, times) for values in find_entity_columns(inputs)
        ),
        _iter_times_before_extremes(inputs, times),
    ]
    used = set()
    for time in _round_robin(sources):
        if time not in used:
            used.add(time)
            yield time


def find_entity_columns(columns: Iterable[Array]) -> list[Array]:
    """Return the integer-valued columns with repeated values, by descending cardinality."""
    counted = [(len(np.unique(values)), values) for values in columns]
    counted.sort(key=lambda pair: -pair[0])
    return [
        values
        for count, values in counted
        if 1 < count < len(values) and not np.nan_to_num(values % 1).any()
    ]


class _FirstOccurrenceIndex:
    """The first time of each input value. A feature that has it earlier may look ahead."""

    def __init__(self, table: PerturbableTable) -> None:
        order = np.argsort(table.times)
        self._columns = []
        for column in table.columns.values():
            values, first = np.unique(column.values[order], return_index=True)
            self._columns.append((values, table.times[order[first]]))

    def get_first_times(self, feature: Array) -> Array:
        distinct, inverse = np.unique(feature, return_inverse=True)
        first = np.full(len(distinct), np.nan)
        for values, times in self._columns:
            indices = np.searchsorted(values, distinct) % len(values)
            first = np.fmin(first, np.where(values[indices] == distinct, times[indices], np.nan))
        return first[inverse]


def _find_imputed_rows(feature: Array, inputs: list[Array]) -> Array:
    """Return the rows where `feature` fills missing values of an otherwise equal input column."""
    for values in inputs:
        is_missing = np.isnan(values)
        if is_missing.any() and (is_missing | (values == feature)).all():
            return is_missing & ~np.isnan(feature)
    return np.zeros(len(feature), bool)


def find_rare_values(feature: Array) -> Array:
    """Return the rows that differ from the majority value of `feature`, if it has one."""
    _, inverse, counts = np.unique(feature, return_inverse=True, return_counts=True)
    return (counts[inverse] < counts.max(initial=0)) & (counts.max(initial=0) > len(feature) / 2)


def _iter_times_before_extremes(inputs: list[Array], times: Array) -> Iterator[float]:
    """Yield times just before early extremes, where min-max scaling becomes detectable."""
    ordered = np.sort(times[np.isfinite(times)])
    for values in inputs:
        present = values[~np.isnan(values)]
        for extreme in (present.max(), present.min()) if len(present) else ():
            extreme_times = times[values == extreme]
            earlier_count = int(np.searchsorted(ordered, extreme_times.min()))
            if len(extreme_times) == 1 and 0 < earlier_count < _EARLY_ROW_SHARE * len(ordered):
                yield ordered[earlier_count - 1]


def _iter_times_before_repeats(values: Array, times: Array) -> Iterator[float]:
    order = np.lexsort((times, values))
    gaps = np.diff(times[order])
    repeats = np.flatnonzero((np.diff(values[order]) == 0) & (gaps > 0))
    yield from times[order[repeats[np.argsort(gaps[repeats])[:_MAX_CLOSE_PAIRS]]]]


def _iter_spread_times(times: Array, distinct: bool = True) -> Iterator[float]:
    ordered = np.unique(times[np.isfinite(times)]) if distinct else np.sort(times)
    for step in range(1, min(3 * len(ordered), 1000) + 1):
        yield ordered[int(step * _GOLDEN_RATIO_STEP % 1 * len(ordered))]


def _round_robin(sources: Iterable[Iterator[float]]) -> Iterator[float]:
    while sources:
        remaining = []
        for source in sources:
            for time in islice(source, 1):
                yield time
                remaining.append(source)
        sources = remaining
