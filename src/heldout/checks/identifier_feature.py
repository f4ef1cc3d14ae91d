"""A column that holds an id or a row number predicts the target."""

import re
from dataclasses import replace

import numpy as np

from heldout.checks.context import CheckContext, CheckResult, Mitigation, build_answer
from heldout.checks.discovery import Discovery
from heldout.checks.evidence import build_target_relation
from heldout.checks.group_discovery import link_groupings
from heldout.checks.temporal_dependence import find_time_proxies
from heldout.core.report import Finding, Passed
from heldout.core.text import format_percent
from heldout.profiling.column import ColumnProfile
from heldout.profiling.column_names import is_id_name
from heldout.profiling.significance import is_significant
from heldout.profiling.target import ExplainedVariance, TargetProfile
from heldout.profiling.thresholds import MIN_GROUPS_UNSUPPORTED, MIN_IDENTIFIER_R2
from heldout.rules.identifier_feature import IDENTIFIER_FEATURE


def check_identifier_feature(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    context, structure = discovery.clean_context, discovery.structure
    keys = [grouping.key for grouping in structure.groupings]
    excluded = context.allowed.union(discovery.panel.counters)
    if time_key := structure.time_key or next(iter(discovery.event_times), None):
        excluded = excluded.union(time_key.columns, find_time_proxies(time_key, context))
    key_columns = {name for key in keys for name in key.columns}
    encodings = [
        (column, encoded)
        for column in context.sample.get_columns(context.features)
        if column.name not in excluded
        if _is_entity_id(column) or (column.is_identifier and column.name not in key_columns)
        for encoded in _encode_as_numbers(column)
    ]
    # An entity's rows are usually numbered consecutively, so each entity is one observation.
    groups = link_groupings(context, structure.groupings)
    independent_share = 1 if groups is None else (groups.max() + 1) / len(groups)
    min_r2 = MIN_IDENTIFIER_R2
    if context.task == "binary":
        # The same separation of the classes explains less variance when one class is rare.
        min_r2 *= 2 * (1 - context.target_profile.column.collision_probability)
    results = {}
    for column, encoded in encodings:
        if column.is_identifier:
            score = context.target_profile.score_column(encoded)
            score = replace(score, p_value=score.p_value**independent_share)
        else:
            score = _score_id_ranges(context, column, encoded)
        significant = is_significant(score.p_value, 3 * len(encodings))
        if significant and score.value >= min_r2 and column.name not in results:
            results[column.name] = _build_result(context, column, encoded, score.value)
    passed = Passed(
        IDENTIFIER_FEATURE.id, f"No id or row number was found to predict {context.target}."
    )
    return list(results.values()) or [CheckResult(passed)]


def _is_entity_id(column: ColumnProfile) -> bool:
    return (
        not column.is_identifier
        and column.distinct_count >= MIN_GROUPS_UNSUPPORTED
        and is_id_name(column.name)
        and (column.is_integer or column.has_alphanumeric_codes)
    )


def _score_id_ranges(
    context: CheckContext, column: ColumnProfile, encoded: ColumnProfile
) -> ExplainedVariance:
    """Score one row per id, so that only the ranges of ids count, and not their identity."""
    rows = np.sort(np.unique(column.codes, return_index=True)[1])
    target = TargetProfile(context.target_profile.column.take(rows), context.task)
    return target.score_column(encoded.take(rows))


def _encode_as_numbers(column: ColumnProfile) -> list[ColumnProfile]:
    """Return a numeric id as it is, and a text id as its last digits and its sort order."""
    if not column.is_text:
        return [column]
    matches = (re.search(r"(\d{1,15})\D*$", text or "") for text in column.values.tolist())
    numbers = np.array([float(match[1]) if match else np.nan for match in matches])
    return [
        ColumnProfile.from_values(f"the number in {column.name}", numbers),
        ColumnProfile.from_values(f"{column.name}, in order", column.numbers),
    ]


def _build_result(
    context: CheckContext, column: ColumnProfile, encoded: ColumnProfile, r2: float
) -> CheckResult:
    name, numbered = column.name, "rows" if column.is_identifier else "entities"
    finding = Finding(
        IDENTIFIER_FEATURE.id,
        "suspect",
        f"{name} only numbers the {numbered}, yet it explains {format_percent(r2)} of "
        f"{context.target}: the order in which {numbered} were numbered carries the outcome.",
        f"Drop {name} from the features.",
        columns=(name,),
        rows=context.test_row_count,
        question=f"Does {name} measure something that will hold for new rows too?",
        answers=(
            build_answer("no, it is an id", "--drop", name),
            build_answer("yes", "--allow", name),
        ),
        code=context.snippets.drop_columns([name]),
        evidence=(build_target_relation(context, encoded),),
    )
    return CheckResult(finding, mitigation=Mitigation(f"without {name}", (name,)))
