"""`tuned-on-test`: the rows behind the final score were also used for model selection."""

import re
from collections.abc import Iterator

from heldout.code.catalogue import BASELINES
from heldout.code.checks.context import MAX_TEST_SETS, EvaluationContext, EvaluationIndex
from heldout.code.checks.messages import (
    build_evaluation_trace,
    build_trace,
    describe_fit,
    describe_rows,
)
from heldout.code.graph import Evaluation, ModelSelection
from heldout.code.graph.lineage import FitTaint, Lineage
from heldout.core.report import Finding
from heldout.rules.tuned_on_test import TUNED_ON_TEST

PASS_MESSAGES = {TUNED_ON_TEST.id: "No model selection used the rows behind the final score."}

_TEST_PATTERN = re.compile(r"(?<![a-z])test(?![a-z])", re.IGNORECASE)


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    scored = [context for context in index.held_out if context.scored]
    final = {
        context.evaluation: context
        for context in scored
        if not context.folds and _may_be_selected(index, context) and _is_final(index, context)
    }
    findings = [
        _build_selection_finding(selection, final[evaluation])
        for selection in index.graph.selections
        for evaluation in selection.evaluations
        if evaluation in final and _is_reported(index, final[evaluation], scored)
    ]
    reported_locations = {finding.location for finding in findings}
    findings += (
        _build_search_finding(taint, context)
        for context in final.values()
        for taint in context.fit.fit_taints
        if isinstance(taint, FitTaint)
        and taint.kind == "selection"
        and taint.rows & context.test_rows
        and taint.site.location not in reported_locations
    )
    yield from findings or _find_test_set_reuse(index)


def _may_be_selected(index: EvaluationIndex, context: EvaluationContext) -> bool:
    kinds = (getattr(taint, "kind", None) for taint in context.fit.fit_taints)
    return bool(index.graph.selections) or "selection" in kinds


def _is_final(index: EvaluationIndex, context: EvaluationContext) -> bool:
    """Whether no other rows can give the final score. Validation rows do not replace test rows."""
    if not index.has_disjoint_test_set(context.test_rows):
        return True
    roles, ad_hoc_predictions = index.graph.roles, index.graph.ad_hoc_predictions
    return roles.get(context.prediction) == "test" and not any(
        other.train_rows & context.train_rows and not other.test_rows & context.test_rows
        for other in index.held_out
        if roles.get(other.prediction) != "validation"
        and not (other.is_eval_set or other.folds or other.evaluation in ad_hoc_predictions)
    )


def _is_reported(
    index: EvaluationIndex, context: EvaluationContext, scored: list[EvaluationContext]
) -> bool:
    """Whether the rows yield a reported score, rather than serving only for early stopping."""
    role = index.graph.roles.get(context.prediction)
    trials = index.graph.trials
    is_named_test = role == "test" or _TEST_PATTERN.search(context.site.text)
    # Rows that an objective splits off are validation rows, whatever they are named.
    if context.evaluation in trials and (context.split in trials or not is_named_test):
        scored = [other for other in scored if other.evaluation not in trials]
    elif role == "validation" and "network" in context.fit.entry.traits and not context.is_eval_set:
        # Each epoch's validation score only selects the checkpoint.
        used = {e.prediction or e for item in index.graph.selections for e in item.evaluations}
        scored = [other for other in scored if other.prediction not in used]
    elif not context.is_eval_set or role == "test" or _TEST_PATTERN.search(context.site.text):
        return True
    return any(not other.is_eval_set and other.test_rows & context.test_rows for other in scored)


def _describe_fix(context: EvaluationContext) -> str:
    method = "or by cross-validation"
    if not (context.split and context.split.shuffled):
        method = "split from the training rows as the test rows were (by time: the latest ones)"
    return f"Choose on validation rows {method}, and score the test rows once, at the end."


def _build_selection_finding(selection: ModelSelection, context: EvaluationContext) -> Finding:
    site = selection.site
    return Finding(
        TUNED_ON_TEST.id,
        "suspect",
        f"{selection.step.capitalize()} on {site.format_location()} uses "
        f"{describe_rows(context, context.test_rows, site)}, "
        "and no untouched rows are left to test the selected model.",
        _describe_fix(context),
        rows=context.test_rows.count,
        location=site.location,
        question="Is the score on these rows the one that you report?",
        evidence=build_trace(("scored here", context.site), ("chosen here", site)),
    )


def _build_search_finding(taint: FitTaint, context: EvaluationContext) -> Finding:
    leaked_rows = taint.rows & context.test_rows
    return Finding(
        TUNED_ON_TEST.id,
        "leak",
        f"{describe_fit(taint)} tuned the hyperparameters on "
        f"{describe_rows(context, leaked_rows, taint.site)}.",
        _describe_fix(context),
        rows=leaked_rows.count,
        location=taint.site.location,
        evidence=build_evaluation_trace(context, "chosen here", taint.site),
    )


def _find_test_set_reuse(index: EvaluationIndex) -> Iterator[Finding]:
    """Yield a note if every test set was used more than once."""
    test_sets: list[list[EvaluationContext]] = []
    for context in index.held_out:
        test_set = next(
            (contexts for contexts in test_sets if contexts[0].test_rows & context.test_rows), None
        )
        if test_set is None:
            test_sets.append(test_set := [])
        if len(test_sets) > MAX_TEST_SETS:
            return
        test_set.append(context)
    reused = [contexts for contexts in test_sets if _is_reused(contexts)]
    used_once = [
        context
        for contexts in test_sets
        if contexts not in reused
        for context in (contexts[0], contexts[-1])
        if context.evaluation not in index.graph.ad_hoc_predictions
    ]
    for contexts in reused[::-1]:
        if not any(_is_independent_test(context, contexts) for context in used_once):
            yield _build_reuse_note([context for context in contexts if context.scored])
            return


def _is_independent_test(context: EvaluationContext, compared: list[EvaluationContext]) -> bool:
    """Whether `context` tests a model of the same table on rows new to a `compared` model."""
    if all(not context.test_rows - other.train_rows for other in compared):
        return False
    return any(context.train_rows & other.train_rows for other in compared)


def _build_reuse_note(contexts: list[EvaluationContext]) -> Finding:
    last, site = contexts[-1], contexts[-1].site
    rows = describe_rows(last, last.test_rows, site)
    summary = f"Several models or settings are compared on {rows}"
    if len({context.fit for context in contexts}) == 1 and any(
        context.is_eval_set for context in contexts
    ):
        summary = f"The fit is monitored after each iteration on {rows}"
    sites = list(dict.fromkeys(context.site for context in contexts))
    return Finding(
        TUNED_ON_TEST.id,
        "note",
        f"{summary}, and no untouched rows are left. The best of those scores is optimistic.",
        _describe_fix(last),
        rows=last.test_rows.count,
        location=site.location,
        evidence=build_trace(*(("scored here", score_site) for score_site in sites[-4:])),
    )


def _is_reused(contexts: list[EvaluationContext]) -> bool:
    scores = [context.evaluation for context in contexts if context.scored]
    if any(score.is_eval_set or score.is_inner for score in scores):
        return not all(score.is_inner for score in scores) or scores[0].fit.entry.role == "search"
    candidates = [score for score in scores if score.fit.entry.name not in BASELINES]
    ends = candidates[:1] + candidates[-1:]
    return any(_are_competing(end, candidate) for end in ends for candidate in candidates)


def _are_competing(first: Evaluation, second: Evaluation) -> bool:
    """Whether two scores compare different models of the same target."""
    left, right = first.fit, second.fit
    targets = [{name for name in fit.target.origins if name[:1] != "<"} for fit in (left, right)]
    if left is right or (all(targets) and not targets[0] & targets[1]):
        return False
    same_columns = _drop_rows(left.features) == _drop_rows(right.features)
    signature = left.model_signature
    same_model = signature is not None and signature is right.model_signature and same_columns
    return not (same_model and (first.folds or second.folds) and left.site != right.site)


def _drop_rows(features: Lineage) -> Lineage:
    return features._replace(rows=None, history=())
