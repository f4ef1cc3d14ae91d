"""Folds for cross-fitting, which maximize the number of rows that get an out-of-fold value."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.components import link_rows
from heldout.keys.factorize import Array
from heldout.splitting.in_memory import ArrayInput
from heldout.splitting.planning import plan_split
from heldout.splitting.request import SplitRequest

Fold = tuple[Array, Array]


def make_cross_fitting_folds(request: SplitRequest, data: ArrayInput) -> list[Fold]:
    """Test each row at most once, against earlier rows of other groups.

    Too few groups or times reduce the fold count. A row without eligible training rows is untested.
    """
    if data.time is None:
        periods = [(np.arange(data.row_count), np.arange(data.row_count))]
    else:
        periods = list(_iter_temporal_folds(request, data))
        if not data.ids:
            return periods
    group_count = int(link_rows(*data.ids).max()) + 1 if data.ids else data.row_count
    if group_count < 2:
        return []
    fold_count = min(request.folds or 2, group_count)
    by_group = SplitRequest(fold_count, groups=request.groups, seed=request.seed)
    masks = plan_split(by_group, replace(data, time=None, label_end=None)).iter_masks()
    folds = (
        (train[is_train[train]], test[is_test[test]])
        for is_train, is_test in masks
        for train, test in periods
    )
    return [(train, test) for train, test in folds if len(train) and len(test)]


def _iter_temporal_folds(request: SplitRequest, data: ArrayInput) -> Iterator[Fold]:
    """Yield temporal folds, then repeat within the first block until it cannot be split."""
    rows = np.arange(data.row_count)
    while data.time is not None:
        label_end = None if data.label_end is None else data.label_end[rows]
        block = ArrayInput(len(rows), [], data.time[rows], label_end, data.is_datetime)
        fold_count = min(request.folds or 2, len(block.count_values("time").values) - 1)
        if fold_count < 1:
            return
        by_time = replace(request, groups=(), folds=fold_count if fold_count > 1 else None)
        try:
            plan = plan_split(by_time, block)
        except HeldoutError:
            if len(rows) == data.row_count:
                raise
            return
        yield from ((rows[train], rows[test]) for train, test in plan.splits())
        rows = rows[plan.cells.period == 0]
