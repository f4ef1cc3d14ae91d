"""`fit-before-split` and `labels-before-split`: a preprocessing step was fitted on test rows."""

from collections.abc import Iterator

from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.checks.messages import build_evaluation_trace, describe_fit, describe_rows
from heldout.code.checks.suggestions import can_transform_new_rows, suggest_moving_step
from heldout.code.graph.lineage import FitTaint, RowSet
from heldout.core.report import Finding, Severity
from heldout.rules.fit_before_split import FIT_BEFORE_SPLIT
from heldout.rules.labels_before_split import LABELS_BEFORE_SPLIT

PASS_MESSAGES = {
    FIT_BEFORE_SPLIT.id: "No unsupervised step learned from held-out rows.",
    LABELS_BEFORE_SPLIT.id: "No step learned from held-out labels.",
}


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    reported: set[tuple[FitTaint, Severity]] = set()
    for context in index.held_out:
        for taint in context.fit_taints:
            if (taint, "note" if taint.kind == "categories" else "leak") in reported:
                continue
            leaked_rows = taint.rows & context.test_rows
            if leaked_rows and _reaches_training(context, taint):
                severity = _get_severity(index, context, taint)
                if (taint, severity) not in reported:
                    reported.add((taint, severity))
                    yield _build_finding(index, context, taint, leaked_rows, severity)


def _reaches_training(context: EvaluationContext, taint: FitTaint) -> bool:
    """Whether the fit involves the training rows; if not, the rule is `refit-on-test`."""
    return bool(taint.rows & context.train_rows) or taint in context.fit.features.taints


def _get_severity(index: EvaluationIndex, context: EvaluationContext, taint: FitTaint) -> Severity:
    if taint.kind == "categories":
        return "note"
    if taint not in context.fit.features.taints and taint not in context.evaluation.data.taints:
        return "note"  # Only the scale of the target is affected.
    if context.is_inner and index.has_disjoint_test_set(taint.rows):
        return "note"  # Only the search's inner scores are affected.
    return "leak"


def _build_finding(
    index: EvaluationIndex,
    context: EvaluationContext,
    taint: FitTaint,
    leaked_rows: RowSet,
    severity: Severity,
) -> Finding:
    rows = describe_rows(context, leaked_rows, taint.site)
    is_supervised = context.is_supervised(taint)
    if is_supervised:
        detail = (
            f"learned from the labels of {rows}. A step that uses labels often adds a large bias."
        )
    elif taint.kind == "categories":
        detail = f"learned its list of categories from {rows}. That is nearly always harmless."
    else:
        detail = (
            f"learned from {rows}. The step is unsupervised, so this train-test "
            "contamination usually adds only a small bias."
        )
    fix = "Split first, learn this from the training rows alone, and apply it to the other rows."
    if is_supervised and taint.kind == "statistic":
        fix = (
            "Compute it from the training rows alone, each row from other or earlier rows, as "
            "heldout.TargetEncoder does."
        )
    elif context.folds:
        fix = "Put the step in a pipeline with the model, so that each fold fits its own."
    affected = [other for other in index.held_out if taint in other.fit_taints]
    role = "computed here" if taint.kind == "statistic" else "fitted here"
    return Finding(
        LABELS_BEFORE_SPLIT.id if is_supervised else FIT_BEFORE_SPLIT.id,
        severity,
        f"{describe_fit(taint)} {detail}",
        fix,
        rows=leaked_rows.count,
        location=taint.site.location,
        code=suggest_moving_step(taint.site, affected) if can_transform_new_rows(taint) else None,
        evidence=build_evaluation_trace(context, role, taint.site),
    )
