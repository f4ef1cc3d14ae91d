"""Group leakage: one entity has rows in both training and test."""

from dataclasses import replace

import narwhals as nw

from heldout.checks.context import (
    GROUP,
    PROVIDE_SPLIT_ANSWER,
    CheckContext,
    CheckResult,
    Mitigation,
    build_answer,
)
from heldout.checks.discovery import Discovery
from heldout.checks.evidence import build_group_allocation
from heldout.checks.group_discovery import Grouping
from heldout.checks.overlap import describe_disjoint_groups, describe_effect, describe_group_overlap
from heldout.checks.set_aside import describe_unused_id, find_unused_ids
from heldout.core.progress import report_progress
from heldout.core.report import Finding, Passed, Unchecked
from heldout.core.text import format_count, format_names
from heldout.keys.group import GroupKey
from heldout.keys.partitions import KEY
from heldout.rules.group_overlap import GROUP_OVERLAP
from heldout.tables.table import ROW

_SIZE = "size"


def check_group_overlap(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    groupings = discovery.structure.groupings
    report_progress("Counting overlaps on every row")
    results = [_check_grouping(context, grouping) for grouping in groupings]
    clean_context = discovery.clean_context
    for column in find_unused_ids(clean_context, discovery):
        key = GroupKey((column.name,))
        if context.split and not _has_overlap(context, key):
            results.append(CheckResult(describe_disjoint_groups(key)))
        else:
            reason = describe_unused_id(clean_context, column, key in discovery.id_candidates)
            results.append(CheckResult(Unchecked(GROUP_OVERLAP.id, reason)))
    reason = "No group column was given or found. If rows share an entity, name it with `--group`."
    return results or [CheckResult(Unchecked(GROUP_OVERLAP.id, reason))]


def _has_overlap(context: CheckContext, key: GroupKey) -> bool:
    """Whether `key` is on both sides of the split, or cannot be compared across it."""
    assert context.split
    keyed = key.to_frame(context.table)
    overlap = context.split.find_key_overlap(keyed)
    return bool(context.count_rows(overlap) or context.find_empty_side(keyed))


def _check_grouping(context: CheckContext, grouping: Grouping) -> CheckResult:
    key, rule_id = grouping.key, GROUP_OVERLAP.id
    if not context.allowed.isdisjoint([key.name, *key.columns]):
        return CheckResult(
            Passed(rule_id, f"You allowed one {key.description} to be on both sides.")
        )
    keyed = key.to_frame(context.table)
    if not context.count_rows(keyed.head(1)):
        return CheckResult(Unchecked(rule_id, f"{key.name} is missing in every row."))
    groups = keyed.group_by(KEY).agg(nw.col(ROW).min().alias(GROUP), nw.len().alias(_SIZE))
    mitigation = Mitigation(
        f"new {_format_group_noun(key)} only",
        # The columns of a composite key describe new entities too, so they remain features.
        key.columns if len(key.columns) == 1 else (),
        keyed.join(groups, on=KEY).select(ROW, GROUP),
        key_name=key.name,
    )
    if context.split:
        offending_rows = context.split.find_key_overlap(keyed)
    else:
        offending_rows = keyed.join(groups.filter(nw.col(_SIZE) > 1), on=KEY, how="semi")
    counts = offending_rows.select(nw.len(), nw.col(KEY).n_unique())
    ((row_count, group_count),) = context.table.engine.fetch_rows(counts)
    if row_count:
        finding = _build_finding(context, grouping, row_count, group_count)
        return CheckResult(finding, offending_rows, mitigation)
    if not context.split:
        return CheckResult(Passed(rule_id, f"Every row has its own {key.description}.", "exact"))
    if side := context.find_empty_side(keyed):
        return CheckResult(Unchecked(rule_id, f"{key.name} is missing in every {side} row."))
    return CheckResult(describe_disjoint_groups(key), mitigation=mitigation)


def _build_finding(
    context: CheckContext, grouping: Grouping, row_count: int, group_count: int
) -> Finding:
    key = grouping.key
    finding = describe_group_overlap(key, row_count, context.test_row_count, group_count)
    message = finding.message
    if not context.split:
        message = (
            f"{context.format_row_share(row_count, 'shares its', 'share their')} {key.description} "
            f"with other rows ({format_count(group_count, 'group')}), "
            "which shuffling puts on both sides."
        )
    if key.strip_patterns:
        text = grouping.context.sample[key.columns[0]].example_texts[0]
        message += f" In {text!r} that id is {key.extract_id(text)!r}."
    if grouping.effect:
        remedy = "Keeping each group on one side"
        message += f" {describe_effect(grouping.effect, grouping.uses_features, remedy)}"
    if constants := grouping.constant_features:
        message += f" Dropping the key would not hide the group: {format_names(constants)} "
        message += f"{'stay' if len(constants) > 1 else 'stays'} constant within it."
    finding = replace(
        finding,
        message=message,
        code=context.snippets.split_by_group(key.columns, key.strip_patterns),
        evidence=build_group_allocation(grouping.context, key),
    )
    if grouping.is_declared and context.split:
        return finding
    confirm = (
        PROVIDE_SPLIT_ANSWER if grouping.is_declared else build_answer("yes", "--group", key.name)
    )
    allow = build_answer("no, it will meet these same ones", "--allow", key.name)
    question = f"Will the model be used on {_format_group_noun(key)} that it has never seen?"
    return replace(finding, severity="suspect", question=question, answers=(confirm, allow))


def _format_group_noun(key: GroupKey) -> str:
    return "groups" if len(key.columns) > 1 else f"{key.columns[0]} groups"
