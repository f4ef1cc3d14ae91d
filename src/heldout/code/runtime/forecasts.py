"""Tracks forecasts, which take a horizon and no rows, and the row order that a lead follows."""

from typing import Any

import numpy as np

from heldout.code.runtime.accounting import UNFITTED_MODEL
from heldout.code.runtime.calls import Arguments, TracedCall
from heldout.code.runtime.row_identity import Positions, RowBitmap, RowIds
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_shape


class SeriesRows(RowIds):
    """Rows in the order in which a shift read them. `groups` holds each row's series."""

    def __init__(self, rows: RowIds, groups: Positions | None) -> None:
        super().__init__(rows.ids, rows.sources)
        self.groups = np.zeros(rows.size, np.int64) if groups is None else groups

    def measure_gap(self, earlier: RowBitmap, later: RowBitmap) -> int | None:
        order = np.argsort(self.groups, kind="stable")
        starts = np.flatnonzero(self.get_membership(earlier)[order])
        ends = np.flatnonzero(self.get_membership(later)[order])
        previous = starts.searchsorted(ends) - 1
        starts, ends = starts[previous[previous >= 0]], ends[previous >= 0]
        gaps = (ends - starts - 1)[self.groups[order[starts]] == self.groups[order[ends]]]
        return int(gaps.min()) if len(gaps) else None


def track_forecast(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    if (fit := tracker.registry[call.owner].fit) is None:
        return tracker.ledger.record_failure(call, UNFITTED_MODEL)
    shape = get_shape(result)
    if arguments.has_trait("defaults-to-in-sample") and arguments.get("start") is None:
        lineage = tracker.graph.record_prediction(call.site, fit, fit.features)._replace(rows=None)
    else:
        rows = RowIds.allocate(shape[0] if shape else 1, "summary", call.site)
        lineage = tracker.graph.record_forecast(call.site, fit, rows)
    tracker.register(result, ValueState(lineage if shape else lineage._replace(rows=None)))
    return None
