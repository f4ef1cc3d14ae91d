"""The data behind the diagram that a notebook shows for `Folds`."""

import numpy as np

from heldout.core.split_summary import FoldDiagram, FoldRow
from heldout.keys.factorize import MISSING, Array, factorize_sorted, is_missing
from heldout.keys.timestamps import format_time
from heldout.splitting.in_memory import ArrayInput
from heldout.splitting.planning import SplitPlan

_MAX_COLUMNS = 36
_MAX_SAMPLE_ROWS = 20_000


def build_diagram(plan: SplitPlan, data: ArrayInput) -> FoldDiagram:
    group_count, time_range = int(plan.group.max()) + 1, None
    if data.time is not None:
        assert plan.cells.period is not None
        rows = np.flatnonzero(~is_missing(data.time))
        times = np.asarray(data.time)[rows]
        first, last = (format_time(time, data.is_datetime) for time in (times.min(), times.max()))
        step = len(rows) // _MAX_SAMPLE_ROWS + 1
        time_range, rows = (first, last), rows[::step]
        column = _bin_times(times[::step], plan.cells.period[rows])
    elif group_count:
        rows = np.flatnonzero((plan.group < _MAX_COLUMNS) & (plan.group != MISSING))
        column = plan.group[rows]
    else:
        rows = column = np.arange(min(data.row_count, _MAX_COLUMNS))
    column_sizes, folds = np.bincount(column), []
    for masks in plan.iter_masks():
        train, test = ((np.bincount(column, mask[rows]) / column_sizes).tolist() for mask in masks)
        train_count, test_count = (int(np.count_nonzero(mask)) for mask in masks)
        folds.append(FoldRow(train_count, test_count, list(zip(train, test, strict=True))))
    return FoldDiagram(data.row_count, group_count, time_range, folds, plan.notes)


def _bin_times(times: Array, period: Array) -> Array:
    """Return equal-frequency bins, none of which spans two periods."""
    bins = np.zeros(len(times), dtype=np.intp)
    bins_per_period = max(1, _MAX_COLUMNS // (int(period.max()) + 1))
    for index in np.unique(period):
        period_times = times[period == index]
        ranks = np.searchsorted(np.sort(period_times), period_times)
        bins[period == index] = index * bins_per_period + ranks * bins_per_period // len(ranks)
    return factorize_sorted(bins)


def make_example_input(key_count: int, has_time: bool) -> ArrayInput:
    """Generate groups that are each active for 40 of 180 days."""
    group = np.repeat(np.arange(_MAX_COLUMNS), 20)
    days = group * 4 + np.random.RandomState(0).randint(40, size=len(group))
    return ArrayInput(len(group), [group] * key_count, days if has_time else None)
