"""`refit-on-test`: a preprocessing step was fitted separately on test or production rows."""

from collections.abc import Iterator

from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.checks.messages import build_evaluation_trace, describe_fit, describe_rows
from heldout.code.checks.suggestions import suggest_reusing_fit
from heldout.code.graph.lineage import FitTaint, RowSet
from heldout.core.report import Finding
from heldout.rules.refit_on_test import REFIT_ON_TEST

PASS_MESSAGES = {REFIT_ON_TEST.id: "No held-out rows were preprocessed by a separate fit."}


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    reported: set[FitTaint] = set()
    for context in index.held_out:
        training_taints = context.fit.features.taints
        for taint in context.evaluation.data.fit_taints:
            if taint in reported or taint in training_taints or taint.rows & context.train_rows:
                continue
            if leaked_rows := taint.rows & context.test_rows:
                reported.add(taint)
                yield _build_finding(context, taint, leaked_rows)


def _build_finding(context: EvaluationContext, taint: FitTaint, leaked_rows: RowSet) -> Finding:
    site = taint.site
    rows = describe_rows(context, leaked_rows, site)
    return Finding(
        REFIT_ON_TEST.id,
        "note" if taint.kind == "categories" else "leak",
        f"{describe_fit(taint)} learned from {rows}, and from no training row. "
        "So they are not preprocessed the way the training rows were.",
        "Apply what was learned from the training rows; do not learn it again.",
        rows=leaked_rows.count,
        location=site.location,
        code=suggest_reusing_fit(context, taint),
        evidence=build_evaluation_trace(context, "learned again here", site),
    )
