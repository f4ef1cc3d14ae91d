"""List the rules that a followed program leaves undecided, so that they do not pass."""

import re
import shlex
from collections.abc import Iterator

from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.checks.look_ahead import iter_all_time_aggregates
from heldout.code.graph import LineageGraph
from heldout.code.graph.role_names import parse_roles
from heldout.code.reporting import UnknownCall
from heldout.code.static.propagation import UnknownCallTaint
from heldout.code.static.rows import SymbolicRows
from heldout.core.report import Finding, Unchecked
from heldout.rules.fit_before_split import FIT_BEFORE_SPLIT
from heldout.rules.group_overlap import GROUP_OVERLAP
from heldout.rules.labels_before_split import LABELS_BEFORE_SPLIT
from heldout.rules.look_ahead import LOOK_AHEAD
from heldout.rules.refit_on_test import REFIT_ON_TEST
from heldout.rules.resample_before_split import RESAMPLE_BEFORE_SPLIT
from heldout.rules.scored_on_training_rows import SCORED_ON_TRAINING_ROWS
from heldout.rules.time_overlap import TIME_OVERLAP

_STRING_PATTERN = re.compile(r"""["'][^{"']*""")
_RULES_BEFORE_SPLIT = tuple(
    rule.id
    for rule in (
        FIT_BEFORE_SPLIT,
        LABELS_BEFORE_SPLIT,
        RESAMPLE_BEFORE_SPLIT,
        LOOK_AHEAD,
        TIME_OVERLAP,
    )
)


def iter_undecided_rules(
    graphs: list[LineageGraph], findings: list[Finding]
) -> Iterator[Unchecked]:
    indexes = [EvaluationIndex(graph) for graph in graphs if graph.evaluations]
    held_out = [context for index in indexes for context in index.held_out]
    yield from _iter_unknown_steps(held_out)
    if all(finding.rule != LOOK_AHEAD.id for finding in findings):
        sites = {taint.site for context in held_out for taint in iter_all_time_aggregates(context)}
        reason = (
            "This aggregates another table, and code cannot show whether that has later events."
        )
        yield from sorted(
            (Unchecked(LOOK_AHEAD.id, reason, site.location) for site in sites), key=repr
        )
    if all(finding.rule != SCORED_ON_TRAINING_ROWS.id for finding in findings):
        for index in indexes:
            yield from _iter_unlabelled_training_scores(index)
    if unchecked := next(filter(None, map(_check_group_overlap, held_out)), None):
        yield unchecked


def _iter_unknown_steps(contexts: list[EvaluationContext]) -> Iterator[Unchecked]:
    """Yield the unknown functions that received held-out rows on their way to a model."""
    steps: dict[UnknownCall, None] = {}
    for context in contexts:
        taints = {*context.fit.features.taints, *context.evaluation.data.taints}
        for taint in taints:
            if isinstance(taint, UnknownCallTaint) and context.test_rows & taint.rows:
                is_before_split = bool(context.train_rows & taint.rows)
                rules = _RULES_BEFORE_SPLIT if is_before_split else (REFIT_ON_TEST.id,)
                reason = f"`{taint.name}` is not known, and may learn from the held-out rows."
                steps[UnknownCall("code", reason, taint.site.location, rules)] = None
    yield from sorted(steps, key=repr)


def _iter_unlabelled_training_scores(index: EvaluationIndex) -> Iterator[Unchecked]:
    for context in index.contexts:
        role = index.graph.roles.get(context.prediction)
        strings = _STRING_PATTERN.findall(context.site.source)
        caption = " ".join([*strings, index.graph.captions.get(context.evaluation, "")])
        is_labelled = role == "train" or (role is None and "train" in parse_roles(caption))
        # An `eval_set` often lists the training rows beside the validation rows.
        is_labelled |= context.is_eval_set and any(c.site == context.site for c in index.held_out)
        is_reported = context.scored or role is not None
        if context.overlap_rows and is_reported and not is_labelled and not context.resamplings:
            reason = (
                "This evaluation uses training rows, and no name shows whether it is reported as "
                "a training score."
            )
            yield Unchecked(SCORED_ON_TRAINING_ROWS.id, reason, context.prediction.site.location)


def _check_group_overlap(context: EvaluationContext) -> Unchecked | None:
    rows, split = context.train_rows, context.split
    assert isinstance(rows, SymbolicRows)
    if not split or not split.shuffled or split.grouped or rows.is_synthetic:
        return None
    paths = (region.source for region in rows.regions if isinstance(region.source, str))
    targets = (name for name in context.fit.target.origins if not name.startswith("<"))
    path = next((path for path in paths if "<" not in path), "DATA")
    arguments = shlex.join([path, "--target", min(targets, default="COL")])
    reason = (
        "The rows are shuffled here, and code cannot show whether some belong to one "
        f"customer or other entity. To settle it, run `heldout audit {arguments}`."
    )
    return Unchecked(GROUP_OVERLAP.id, reason, split.site.location)
