"""Binary targets that are a threshold on one column, apart from ties and entry errors."""

from collections.abc import Iterator

import numpy as np

from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.core.text import format_count
from heldout.profiling import column_names, thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.group_candidates import is_balanced_id
from heldout.profiling.significance import compute_permutation_p_value

_MIN_DISTINCT_VALUES = 5
_BOUNDARY_ROWS = 15
# The share of the smaller class that can be on the wrong side of the cutoff, or tied at it.
_MAX_EXCEPTION_SHARE = 0.05
_MAX_TIED_SHARE = 0.5


def find_cutoffs(search: LeakSearch) -> Iterator[LeakSignal]:
    if search.is_categorical and search.target.distinct_count == 2:
        for column in search.measurements:
            is_candidate = column.is_number and column.distinct_count >= _MIN_DISTINCT_VALUES
            if not is_candidate or column_names.is_lagged_name(column.name):
                continue
            # Ids numbered by class are groups.
            is_candidate = search.get_r2(column) > 0.2 and not is_balanced_id(column)
            if is_candidate and (signal := _test_cutoff(search, column)):
                yield signal


def _test_cutoff(search: LeakSearch, column: ColumnProfile) -> LeakSignal | None:
    """A valid feature's errors gather around its best cutoff; a definition is sharp there."""
    target, is_present = search.target, ~column.missing
    codes, labels = column.codes[is_present], target.codes[is_present]
    class_counts = np.bincount(labels, minlength=2)
    if class_counts.min() < _BOUNDARY_ROWS:
        return None
    upper_class = int(codes[labels == 1].mean() > codes[labels == 0].mean())
    is_upper = labels == upper_class
    upper, lower = (
        np.bincount(codes[rows], minlength=column.distinct_count) for rows in (is_upper, ~is_upper)
    )
    # The errors among rows strictly below and strictly above each value.
    errors = np.cumsum(upper) - upper + lower.sum() - np.cumsum(lower)
    tied_counts = np.minimum(upper, lower)
    cut = int(np.lexsort((tied_counts, errors))[0])
    if errors[cut] > _MAX_EXCEPTION_SHARE * class_counts.min():
        return None
    is_tied = (codes == cut) & bool(tied_counts[cut])
    if (np.bincount(labels[is_tied], minlength=2) > _MAX_TIED_SHARE * class_counts).any():
        return None
    is_above = codes >= cut if upper[cut] > lower[cut] else codes > cut
    for rows, sign in ((is_above & ~is_tied, 1), (~is_above & ~is_tied, -1)):
        if rows.sum() < _BOUNDARY_ROWS:
            return None
        distances = sign * codes[rows]
        is_nearest = distances <= np.partition(distances, _BOUNDARY_ROWS - 1)[_BOUNDARY_ROWS - 1]
        if (is_upper != is_above)[rows][is_nearest].mean() > 1 / _BOUNDARY_ROWS:
            return None
    if not _is_dense_at_cutoff(column, cut):
        return None
    if not search.is_significant(compute_permutation_p_value(class_counts) ** 0.5, column):
        return None
    relation, value = "above", _format_code(column, cut)
    if not is_tied.any():
        # Either neighbour describes the cutoff, and the rounder is the likelier definition.
        first = int(codes[is_above].min())
        bounds = (
            ("above", _format_code(column, first - 1)),
            ("at least", _format_code(column, first)),
        )
        relation, value = min(bounds, key=lambda bound: len(bound[1]))
    label = target.format_value(int(np.argmax(target.codes == upper_class)))
    exceptions = format_count(int(errors[cut]), "exception") if errors[cut] else "no exception"
    reason = f"{target.name} is a threshold on {column.name}: {label!r} where it is {relation}"
    reason += f" {value}, with {exceptions}" + f" apart from ties at {value}" * bool(is_tied.any())
    return LeakSignal((column.name,), "suspect", reason)


def _format_code(column: ColumnProfile, code: int) -> str:
    return column.format_value(int(np.argmax(column.codes == code)))


def _is_dense_at_cutoff(column: ColumnProfile, cut: int) -> bool:
    """Whether the cutoff crosses the distribution, and not a gap between two clusters."""
    values = np.sort(column.finite_values)
    index, step = int(column.counts[:cut].sum()), _BOUNDARY_ROWS
    windows = values[2 * step :] - values[: -2 * step]
    spacing = np.median(np.diff(np.unique(values)))
    width = windows[np.clip(index - step, 0, len(windows) - 1)]
    return bool(width <= thresholds.MAX_CUTOFF_SPARSITY * max(np.quantile(windows, 0.9), spacing))
