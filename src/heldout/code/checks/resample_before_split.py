"""`resample-before-split`: oversampling or augmentation put duplicates on both sides of a split."""

from collections.abc import Iterator

from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.checks.messages import build_evaluation_trace, describe_rows
from heldout.code.checks.suggestions import suggest_moving_step
from heldout.code.graph.lineage import ResampleEvent
from heldout.core.report import Finding, Severity
from heldout.rules.resample_before_split import RESAMPLE_BEFORE_SPLIT

PASS_MESSAGES = {RESAMPLE_BEFORE_SPLIT.id: "No oversampling reached both sides of a split."}


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    for context in index.held_out:
        for event in context.resamplings:
            if not (context.split and context.split.grouped):
                # If only a search's inner scores are affected, the final score is valid.
                is_harmless = context.is_inner and index.has_disjoint_test_set(event.rows)
                yield _build_finding(index, context, event, "note" if is_harmless else "leak")


def _build_finding(
    index: EvaluationIndex, context: EvaluationContext, event: ResampleEvent, severity: Severity
) -> Finding:
    affected_rows = event.rows & context.evaluation.rows
    site = event.site
    fix = "Split first, and resample the training rows alone."
    if context.folds:
        fix = "Resample inside each fold, with imbalanced-learn's pipeline."
    return Finding(
        RESAMPLE_BEFORE_SPLIT.id,
        severity,
        f"{event.step} on {site.format_location()} comes before the split, so duplicates or "
        "interpolations of training rows can be among "
        f"{describe_rows(context, affected_rows, site)}. That often adds a large bias.",
        fix,
        rows=affected_rows.count,
        location=site.location,
        code=suggest_moving_step(
            site, [other for other in index.held_out if event in other.resamplings]
        ),
        evidence=build_evaluation_trace(context, "resampled here", site),
    )
