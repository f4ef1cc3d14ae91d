"""Sliding windows, and `time-overlap` for windows that overlap across a split."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.code import graph
from heldout.code.checks.context import EvaluationContext
from heldout.code.checks.messages import build_evaluation_trace
from heldout.code.graph.lineage import Taint
from heldout.code.graph.sites import Site
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.columns import flatten_without_origins
from heldout.code.runtime.row_identity import RowBitmap, RowIds
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_shape
from heldout.core.report import Finding
from heldout.rules.time_overlap import TIME_OVERLAP


@dataclass(frozen=True, slots=True, eq=False)
class WindowSpans(Taint):
    """Each of `rows` is a window. Its line in `spans` holds its series, start and stop."""

    site: Site
    rows: RowIds
    spans: NDArray[np.int64]


def propagate_sliding_window(call: TracedCall, result: Any) -> ValueState | None:
    """Return the state of the result of NumPy's `sliding_window_view`."""
    table, window_count = call.tables[0][1], get_shape(result)[0]
    if window_count == table.ids.size:
        return None
    starts = np.arange(window_count)
    stops = starts + table.ids.size - window_count + 1
    rows = table.ids.take(np.minimum(stops, table.ids.size - 1))
    spans = WindowSpans(call.site, rows, np.column_stack([starts * 0, starts, stops]))
    lineage = flatten_without_origins(table.lineage).with_rows(rows).add_taints(frozenset({spans}))
    return ValueState(
        graph.apply_shift(call.site, "window", lineage, ahead=False, includes_current_row=False)
    )


def find_interleaved_windows(
    contexts: list[EvaluationContext], tracker: LineageTracker
) -> Iterator[Finding]:
    """Yield a finding if most test windows share values with a later training window."""
    for context in contexts:
        for windows in context.fit.features.get_taints(WindowSpans):
            folds = tracker.get_folds(context)[:1]
            if not folds or windows not in context.evaluation.data.taints:
                continue
            count, total = _count_overlaps(windows, *folds[0])
            if count * 2 > total:
                yield _build_finding(context, windows, count, total)


def _count_overlaps(windows: WindowSpans, train: RowBitmap, test: RowBitmap) -> tuple[int, int]:
    """Return the number of test windows inside which a training window starts, and of all."""
    series, starts, stops = windows.spans.T
    offsets = np.unique(series, return_inverse=True)[1] * (stops.max() + 1)
    is_test = windows.rows.get_membership(test)
    train_starts = np.sort((offsets + starts)[windows.rows.get_membership(train)])
    first = train_starts.searchsorted((offsets + starts)[is_test], "right")
    last = train_starts.searchsorted((offsets + stops)[is_test])
    return int((last > first).sum()), int(is_test.sum())


def _build_finding(
    context: EvaluationContext, windows: WindowSpans, count: int, total: int
) -> Finding:
    site = context.split.site if context.split else context.fit.site
    return Finding(
        TIME_OVERLAP.id,
        "leak",
        f"{count:,} of the {total:,} test windows built on {windows.site.format_location(site)} "
        "share values with a later training window.",
        "Split each series by time, or keep each series on one side, before cutting windows.",
        rows=count,
        location=site.location,
        evidence=build_evaluation_trace(context, "windows built here", windows.site),
    )
