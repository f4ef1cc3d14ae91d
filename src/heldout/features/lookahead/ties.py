"""Handles rows with equal times. An unstable sort may reorder them, which is not look-ahead."""

from collections.abc import Iterable, Iterator

import numpy as np

from heldout.features.lookahead.comparison import TracedOutput
from heldout.features.lookahead.cutoffs import find_entity_columns, find_rare_values
from heldout.features.lookahead.perturbation import PerturbableTable
from heldout.features.windows import Array


def reverse_ties(times: Array, rows: Array) -> Array:
    swapped = rows.copy()
    forward = np.argsort(times[rows], kind="stable")
    swapped[forward] = rows[::-1][np.argsort(times[rows][::-1], kind="stable")]
    return swapped


def iter_untied_subsets(table: PerturbableTable, is_order_dependent: Array) -> Iterator[Array]:
    """Yield row subsets without ties: one row per entity and time, then one row per time."""
    times, others = table.times, table.other_values
    entities = find_entity_columns(others)
    correlations = [
        _correlate_with_ties(_combine_time_and_entity(times, values), is_order_dependent)
        for values in entities
    ]
    entity = entities[int(np.argmax(correlations))] if entities else np.zeros(len(times))
    # Prefer few entities, so that each keeps a history, and some missing values, to test fills.
    time_codes = np.unique(times, return_inverse=True)[1]
    has_missing = np.any([np.isnan(values) for values in [times, *others]], axis=0)
    preferred = np.lexsort((entity, ~has_missing | (time_codes % 3 > 0)))
    for keys in (_combine_time_and_entity(times, entity), time_codes):
        yield np.sort(preferred[np.unique(keys[preferred], return_index=True)[1]])


def bisect_ties(table: PerturbableTable) -> list[Array]:
    """Split the rows of up to two times into halves, dividing each entity's rows."""
    times, others = table.times, table.other_values
    halves: dict[float, tuple[Array, Array]] = {}
    for entity in [*find_entity_columns(others), np.zeros(len(times))]:
        tied = _find_ties(_combine_time_and_entity(times, entity)) & np.isfinite(times)
        distinct, counts = np.unique(times[tied], return_counts=True)
        if len(distinct) and len(halves) < 2:
            rows = np.flatnonzero(times == distinct[np.argmax(counts)])
            rows = rows[np.argsort(entity[rows], kind="stable")]
            halves.setdefault(times[rows[0]], (rows[::2], rows[1::2]))
    return [half for pair in halves.values() for half in pair]


def bisect_rare_value_ties(
    times: Array, baseline: TracedOutput, names: Iterable[str]
) -> Iterator[Array]:
    """Split the rows of a time at which several rows have a feature's rare value.

    A rare event that is broadcast to all rows of its day is detectable on that day only.
    """
    traced = baseline.origins >= 0
    for name in names:
        is_rare = np.zeros(len(times), bool)
        is_rare[baseline.origins[traced]] = find_rare_values(baseline.columns[name].values[traced])
        distinct, counts = np.unique(times[is_rare & np.isfinite(times)], return_counts=True)
        if (counts > 1).any():
            # The time with the fewest such rows is the most likely to have a single source row.
            rows = np.flatnonzero(times == distinct[counts > 1][np.argmin(counts[counts > 1])])
            rows = rows[np.argsort(is_rare[rows], kind="stable")]
            yield from (rows[::2], rows[1::2])


def _find_ties(keys: Array) -> Array:
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[inverse] > 1


def _combine_time_and_entity(times: Array, entity: Array) -> Array:
    first, second = (np.unique(values, return_inverse=True)[1] for values in (times, entity))
    return first * len(times) + second


def _correlate_with_ties(keys: Array, is_order_dependent: Array) -> float:
    """Return the correlation between having a tied key and `is_order_dependent`."""
    tied = _find_ties(keys)
    if tied.all() or is_order_dependent.all() or not tied.any():
        return 0.0
    # Weak correlations count as 0, so that the column with the highest cardinality is chosen.
    correlation = float(np.corrcoef(tied, is_order_dependent)[0, 1])
    return correlation if correlation > 0.1 else 0.0
