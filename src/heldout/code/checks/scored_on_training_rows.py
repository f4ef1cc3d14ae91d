"""`scored-on-training-rows`: a score presented as held out was computed on training rows."""

import re
from collections.abc import Iterator

from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.checks.messages import (
    build_trace,
    describe_rows,
    describe_step,
    get_evaluation_verb,
)
from heldout.code.graph.sites import Site
from heldout.core.evidence import CodeTrace
from heldout.core.report import Finding, Severity
from heldout.rules.scored_on_training_rows import SCORED_ON_TRAINING_ROWS

PASS_MESSAGES = {
    SCORED_ON_TRAINING_ROWS.id: "No held-out score used rows that its model was fitted on."
}


# Data flow proves the overlap; names and labels decide only whether the score misleads.
_TRAINING_PATTERN = re.compile(r"train|in.?sample|(?<![a-z.])(tr|trn|fit)(?![a-z(])", re.IGNORECASE)
_HELD_OUT_PATTERN = re.compile(
    r"(?<![a-z])(test|testing|val|valid|validation|held|holdout)(?![a-z])", re.I
)
_ASSIGNMENT_PATTERN = re.compile(r"[\w, .]+\+?=(?!=)")
_STRING_PATTERN = re.compile(r"""(["'])([^{]*?)(?:\1|\{)""")


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    classifier = _OverlapClassifier(index)
    reported: set[Site | None] = set()
    for context in index.contexts:
        is_resampled = context.overlap_rows and context.resamplings and context.test_rows
        if not context.overlap_rows or is_resampled or context.fit.site in reported:
            continue
        severity = classifier.get_severity(context)
        key = context.fit.site if severity != "note" else None
        if severity and key not in reported:
            reported.add(key)
            yield _build_finding(context, severity)
    for context in index.held_out:
        if context.scored and context.fit.site not in reported and _overlaps_warm_start(context):
            reported.add(context.fit.site)
            yield _build_warm_start_finding(context)


class _OverlapClassifier:
    """Rates a score on training rows, given the program's held-out evaluations."""

    def __init__(self, index: EvaluationIndex) -> None:
        self.scored_contexts = [context for context in index.held_out if context.scored]
        self.evaluated_fits = {context.fit for context in index.held_out}
        self.scored_fits = {context.fit for context in self.scored_contexts}
        self.score_sites = {context.site for context in self.scored_contexts}
        self.order = {context: position for position, context in enumerate(index.chronological)}
        self.captions = index.graph.captions
        self.demo_fits = index.graph.demo_fits
        self.roles = index.graph.roles

    def get_severity(self, context: EvaluationContext) -> Severity | None:
        role = self.roles.get(context.prediction)
        if context.scored and role != "train" and _is_split_ignored(context):
            return "leak"
        has_same_columns = context.fit.features.origins == context.evaluation.data.origins
        if context.scored and role in ("validation", "test") and has_same_columns:
            return "suspect"
        is_labelled = context.is_eval_set or context.evaluation in self.captions
        if role == "train" and context.fit in self.scored_fits and not is_labelled:
            return None
        if context.scored:
            return self._get_training_score_severity(context)
        is_fitted_side = context.splits and not context.train_rows - context.evaluation.rows
        if role == "test" and is_fitted_side and not context.test_rows:
            return "suspect"
        if self.scored_fits or context.test_rows or not (context.split and context.split.shuffled):
            return None
        is_named_held_out = _HELD_OUT_PATTERN.search(context.argument)
        return "suspect" if is_named_held_out and _is_split_ignored(context) else None

    def _get_training_score_severity(self, context: EvaluationContext) -> Severity | None:
        fit, site = context.fit, context.site
        if fit.features.origins != context.evaluation.data.origins:
            return None  # The two inputs were selected by different, unresolved operations.
        label = " ".join(literal[1] for literal in _STRING_PATTERN.findall(_strip_comment(site)))
        label += f" {self.captions.get(context.evaluation, '')}"
        assignment = _ASSIGNMENT_PATTERN.match(_strip_comment(site))
        titles = [label]
        if not context.prediction.is_eval_set:
            titles += [assignment[0] if assignment else "", context.argument]
        if any(map(_mentions_only_held_out, titles)) or _is_validation_data(context):
            return "suspect" if site not in self.score_sites else None
        if fit in self.scored_fits or _is_likelihood(context):
            return None
        if self.roles.get(context.prediction) == "train" and not self.evaluated_fits:
            return "suspect" if any(split.shuffled for split in context.splits) else "note"
        if _HELD_OUT_PATTERN.search(_strip_comment(site)) and fit not in self.evaluated_fits:
            return "suspect"
        if self.scored_fits:
            is_exempt = (
                fit in self.evaluated_fits or fit in self.demo_fits or _mentions_training(context)
            )
            return None if is_exempt or self._has_tested_equivalent(context) else "suspect"
        if not self.evaluated_fits and any(split.shuffled for split in context.splits):
            return "suspect"  # Rows were split off and never evaluated.
        if fit in self.demo_fits or _TRAINING_PATTERN.search(
            f"{label} {assignment and assignment[0]}"
        ):
            return "note"
        if not _mentions_training(context):
            return "suspect"
        # The model also predicts other rows, and this is its only score.
        return "suspect" if fit in self.evaluated_fits else "note"

    def _has_tested_equivalent(self, context: EvaluationContext) -> bool:
        """Whether a model of the same class was tested earlier, in folds, or on the same fit."""
        return any(
            self.order[other] < self.order[context]
            or other.folds
            or not context.train_rows - other.train_rows
            for other in self.scored_contexts
            if other.fit.entry == context.fit.entry and not _is_inside_fit(other, context)
        )


def _strip_comment(site: Site) -> str:
    return site.source.partition(" #")[0]


def _mentions_only_held_out(text: str) -> bool:
    return bool(_HELD_OUT_PATTERN.search(text)) and not _TRAINING_PATTERN.search(text)


def _is_validation_data(context: EvaluationContext) -> bool:
    """Whether the rows are Keras `validation_data`; an `eval_set` often lists training rows."""
    keywords = getattr(context.site.node, "keywords", ())
    return context.is_eval_set and any(keyword.arg == "validation_data" for keyword in keywords)


def _is_likelihood(context: EvaluationContext) -> bool:
    """Whether this is the unlabelled `score(X)` of a mixture or clustering: a goodness of fit."""
    site = context.site
    return (
        context.fit.target.rows is None
        and site.method == "score"
        and not site.format_argument(1, "")
    )


def _is_inside_fit(other: EvaluationContext, context: EvaluationContext) -> bool:
    """Whether `other` is a search's inner folds or a `validation_split` of the same fit."""
    return other.is_inner and other.fit.site == context.fit.site and bool(context.fit.target.rows)


def _overlaps_warm_start(context: EvaluationContext) -> bool:
    return bool(context.fit.warm_start_rows and context.fit.warm_start_rows & context.test_rows)


def _is_split_ignored(context: EvaluationContext) -> bool:
    """Whether the evaluated rows are one side of a split that the fit did not respect."""
    if context.test_rows.count and context.is_held_out:
        return True  # Both sides have exact counts, and they overlap.
    ignored = [split for split in context.splits if split not in context.fit.features.history]
    if not context.splits or not context.train_rows - context.evaluation.rows:
        return False
    if ignored and context.evaluation.is_forecast:
        return True
    if not ignored:  # The two sides may have been concatenated again.
        return bool(_HELD_OUT_PATTERN.search(context.argument))
    return (
        bool(context.test_rows) or _is_validation_data(context) or not _mentions_training(context)
    )


def _mentions_training(context: EvaluationContext) -> bool:
    text = f"{_strip_comment(context.site)} {context.argument}"
    return bool(_TRAINING_PATTERN.search(text)) and not _HELD_OUT_PATTERN.search(context.argument)


def _build_overlap_trace(context: EvaluationContext) -> tuple[CodeTrace]:
    steps = [("split here", context.split.site)] if context.split else []
    return build_trace(
        *steps,
        ("model fitted here", context.fit.site),
        (f"{get_evaluation_verb(context)} here", context.site),
    )


def _build_warm_start_finding(context: EvaluationContext) -> Finding:
    fit, site = context.fit, context.site
    return Finding(
        SCORED_ON_TRAINING_ROWS.id,
        "suspect",
        f"{describe_step(fit.entry.name, fit.site, site)} continues from the weights of an "
        f"earlier fit or fold, which used {describe_rows(context, context.test_rows, site)}.",
        "Build a new network for each fit, and inside the loop where there are folds.",
        location=site.location,
        question="Are the weights reset before this fit?",
        evidence=_build_overlap_trace(context),
    )


def _build_finding(context: EvaluationContext, severity: Severity) -> Finding:
    fit, site = context.fit, context.site
    return Finding(
        SCORED_ON_TRAINING_ROWS.id,
        severity,
        f"{describe_step(fit.entry.name, fit.site, site)} was fitted on "
        f"{describe_rows(context, context.overlap_rows, site)}. "
        "Such a score says little about new rows.",
        "Fit on the training rows alone, and score on rows that the fit never saw.",
        rows=context.overlap_rows.count,
        location=site.location,
        question="Is this score meant to hold for new rows?" if severity == "suspect" else None,
        evidence=_build_overlap_trace(context),
    )
