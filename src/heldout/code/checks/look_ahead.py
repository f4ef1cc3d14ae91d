"""`look-ahead`: a feature depends on later rows. A target that does is a forecast, not a leak."""

from collections.abc import Iterator

from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.checks.messages import build_evaluation_trace, describe_fit
from heldout.code.checks.suggestions import suggest_trailing_call
from heldout.code.graph.lineage import FILL_STEPS, FitTaint, OrderedRows, ShiftTaint
from heldout.core.report import Finding
from heldout.rules.look_ahead import LOOK_AHEAD

PASS_MESSAGES = {LOOK_AHEAD.id: "No feature was taken from later rows."}


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    reported: set[ShiftTaint] = set()
    for context in index.contexts:
        features = context.fit.features
        for shift in features.get_taints(ShiftTaint):
            # After an unresolved column selection, the shifted column may be only the target.
            if features.other_columns == "some" and shift in context.fit.target.taints:
                continue
            if shift.ahead and shift not in reported:
                reported.add(shift)
                yield _build_finding(context, shift)
        for taint in iter_all_time_aggregates(context):
            if _is_split_by_time(context):
                yield _build_aggregate_finding(context, taint)


def iter_all_time_aggregates(context: EvaluationContext) -> Iterator[FitTaint]:
    """Yield the per-entity aggregates of other tables that are features of the model."""
    for taint in context.fit.features.fit_taints:
        files = taint.rows.files
        if taint.spans_all_times and files and files.isdisjoint(context.train_rows.files):
            yield taint


def _build_aggregate_finding(context: EvaluationContext, taint: FitTaint) -> Finding:
    return Finding(
        LOOK_AHEAD.id,
        "suspect",
        f"{describe_fit(taint)} covers all rows of another table, whatever their time. It is a "
        f"feature of the model fitted on {context.fit.site.format_location(taint.site)}, whose "
        "rows are split by time.",
        "Aggregate only the events before each row's time, with `events=` in heldout.features.",
        location=taint.site.location,
        question="Does that table hold events from after the time of a training or test row?",
        evidence=build_evaluation_trace(context, "aggregated here", taint.site),
    )


def _is_split_by_time(context: EvaluationContext) -> bool:
    rows = context.test_rows
    has_time_folds = context.split is not None and context.split.gap is not None
    return has_time_folds or (isinstance(rows, OrderedRows) and rows.is_time_range)


def _build_finding(context: EvaluationContext, shift: ShiftTaint) -> Finding:
    site, features = shift.site, context.fit.features
    is_certain = any(other.step not in FILL_STEPS for other in features.get_taints(ShiftTaint))
    return Finding(
        LOOK_AHEAD.id,
        "leak" if is_certain else "suspect",
        f"The {shift.step} on {site.format_location()} takes values from later rows, and they are "
        f"features of the model fitted on {context.fit.site.format_location()}.",
        "Use earlier rows only: a positive shift, a trailing window or a forward fill.",
        columns=tuple(name for name, taints in features.column_taints.items() if shift in taints),
        location=site.location,
        question=None if is_certain else "Are the rows in order of time?",
        code=suggest_trailing_call(context, shift),
        evidence=build_evaluation_trace(context, "looks ahead here", site),
    )
