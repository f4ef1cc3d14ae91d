"""`time-overlap`: the labels of the last training rows are values from the test period."""

from collections.abc import Iterator

from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.checks.messages import build_evaluation_trace, describe_rows
from heldout.code.graph.lineage import OrderedRows, SeriesOrder, ShiftTaint
from heldout.core.report import Finding
from heldout.rules.time_overlap import TIME_OVERLAP

PASS_MESSAGES: dict[str, str] = {}


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    for context in index.held_out:
        for shift in context.fit.target.get_taints(ShiftTaint):
            # The next row's value is known by the time of the first test row.
            if not shift.ahead or shift.periods is None or shift.periods < 2:
                continue
            gap = _get_gap(context, shift)
            reads_test_rows = shift.rows is not None and shift.rows & context.test_rows
            if gap is not None and gap < shift.periods and reads_test_rows:
                yield _build_finding(context, shift, gap)


def _get_gap(context: EvaluationContext, shift: ShiftTaint) -> float | None:
    is_shuffled = context.split is not None and context.split.shuffled
    if isinstance(shift.rows, SeriesOrder) and not (context.folds or is_shuffled):
        return shift.rows.measure_gap(context.train_rows, context.test_rows)
    if context.split and (context.split.gap is not None or context.folds or context.split.shuffled):
        return context.split.gap
    train_rows, test_rows = context.train_rows, context.test_rows
    is_ordered = isinstance(train_rows, OrderedRows) and isinstance(test_rows, OrderedRows)
    return train_rows.get_gap(test_rows) if is_ordered else None  # type: ignore[attr-defined]


def _build_finding(context: EvaluationContext, shift: ShiftTaint, gap: float) -> Finding:
    site = context.split.site if context.split else context.fit.site
    return Finding(
        TIME_OVERLAP.id,
        "leak",
        f"The target is shifted by {shift.periods} rows on {shift.site.format_location(site)}, but "
        f"the gap after the training rows is {gap:g}. The last training labels are values from "
        f"the period of {describe_rows(context, context.test_rows, site)}.",
        f"Leave a gap of {shift.periods} steps between the training rows and the test rows.",
        location=site.location,
        evidence=build_evaluation_trace(context, "target shifted here", shift.site),
    )
