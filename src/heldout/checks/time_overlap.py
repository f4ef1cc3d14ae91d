"""Temporal leakage: training rows are later than test rows."""

from dataclasses import replace

import narwhals as nw

from heldout.checks.context import (
    CheckContext,
    CheckResult,
    Mitigation,
    build_answer,
)
from heldout.checks.discovery import Discovery
from heldout.checks.evidence import build_timeline
from heldout.checks.overlap import describe_effect, describe_forward_split, describe_time_overlap
from heldout.checks.set_aside import describe_unused_times
from heldout.checks.temporal_dependence import TimeEffect, find_time_proxies, is_out_of_order
from heldout.core.report import Passed, Unchecked
from heldout.core.text import format_names
from heldout.keys.partitions import KEY
from heldout.keys.time import TimeKey
from heldout.rules.time_overlap import TIME_OVERLAP


def check_time_overlap(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    context, structure = discovery.clean_context, discovery.structure
    key, effect = structure.time_key, structure.time_effect
    if not key and discovery.event_times:
        # Of several dates, the one that the split follows is the one that the user means.
        key = min(discovery.event_times, key=lambda key: is_out_of_order(key, context))
    if key:
        return [_check_time_key(context, key, effect, is_declared=key == discovery.time_key)]
    reasons = describe_unused_times(context, discovery) or ["No time column was given or found."]
    if ambiguous := [name for name in context.table.ambiguous_dates if name in context.columns]:
        reason = f"{format_names(ambiguous)} could be day first or month first; "
        reasons = [f"{reason}settle it with `--date-format`."]
    return [CheckResult(Unchecked(TIME_OVERLAP.id, reason)) for reason in reasons]


def _check_time_key(
    context: CheckContext, key: TimeKey, effect: TimeEffect | None, is_declared: bool
) -> CheckResult:
    name, rule_id = format_names(key.columns), TIME_OVERLAP.id
    if not context.allowed.isdisjoint([key.name, *key.columns]):
        return CheckResult(Passed(rule_id, f"You allowed training and test to overlap in {name}."))
    times = key.to_frame(context.table)
    proxies = find_time_proxies(key, context)
    # Cyclic parts, such as the month and the hour, remain features; the year does not.
    dropped_columns = (key.columns[0], *proxies)
    mitigation = Mitigation("later dates only", dropped_columns, times=times, key_name=key.name)
    if context.split:
        offending_rows = context.split.find_time_overlap(times)
        if not (row_count := context.count_rows(offending_rows)):
            if side := context.find_empty_side(times):
                return CheckResult(Unchecked(rule_id, f"{name} is missing in every {side} row."))
            return CheckResult(describe_forward_split(key.columns), mitigation=mitigation)
    else:
        offending_rows = times
        bounds = times.select(nw.len(), first=nw.col(KEY).min(), last=nw.col(KEY).max())
        ((row_count, first, last),) = context.table.engine.fetch_rows(bounds)
        if first == last:
            return CheckResult(Unchecked(rule_id, f"{name} does not hold two different times."))
    finding = describe_time_overlap(key.columns, row_count, context.test_row_count)
    message = finding.message
    if not context.split:
        message = f"The rows have a time in {name}, so shuffling them trains on the future."
    if effect:
        remedy = "Keeping each period on one side"
        message += f" {describe_effect(effect.effect, effect.uses_features, remedy)}"
    if proxies:
        message += f" The time also shows in {format_names(proxies)}."
    month_name_columns = [c.name for c in context.sample.get_columns(key.columns) if c.is_text]
    code = context.snippets.split_by_time(key.columns, month_name_columns)
    finding = replace(finding, message=message, code=code, evidence=build_timeline(context, key))
    if context.expects_time_order and is_out_of_order(key, context):
        message += " The splitter assumes that the rows are in time order, and they are not."
        finding = replace(
            finding, message=message, fix=f"Sort the rows by {name} before splitting."
        )
    elif is_declared:
        finding = replace(finding, severity=context.severity)
    else:
        if not effect:
            message += " No effect on a simple model's score was found, which does not clear it."
        finding = replace(
            finding,
            severity="suspect" if effect else "note",
            message=message,
            question="Will the model be used on later dates than it learned from?",
            answers=(
                build_answer("yes", "--time", key.name),
                build_answer("no, it fills in the same period", "--allow", key.name),
            ),
        )
    return CheckResult(finding, offending_rows if finding.severity != "note" else None, mitigation)
