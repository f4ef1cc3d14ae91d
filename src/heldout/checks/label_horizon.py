"""Temporal leakage through labels: a training label becomes known inside the test period."""

from dataclasses import replace

import narwhals as nw

from heldout.checks.context import CheckContext, CheckResult
from heldout.checks.discovery import Discovery
from heldout.checks.overlap import describe_horizon_overlap, describe_respected_horizon
from heldout.checks.time_overlap import check_time_overlap
from heldout.core.report import Finding, Passed, Unchecked
from heldout.core.text import format_count
from heldout.keys.horizon import KNOWN_AT
from heldout.keys.partitions import KEY, PartitionFolds
from heldout.rules.time_overlap import TIME_OVERLAP
from heldout.tables.engines.base import Frame
from heldout.tables.table import PART


def check_time_and_label_horizon(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    results = check_time_overlap(context, discovery)
    if not (context.horizon and (key := discovery.time_key)):
        return results
    return [_apply_horizon(discovery.clean_context, key.name, result) for result in results]


def _apply_horizon(context: CheckContext, time: str, result: CheckResult) -> CheckResult:
    """Extend `result`, which compares the rows' own times, to the times when labels are known."""
    horizon, entry = context.horizon, result.entry
    if result.mitigation is None:
        return result
    times = horizon.to_frame(context.table, time)
    mitigation = replace(result.mitigation, times=times, has_horizon=True)
    if isinstance(entry, Finding):
        fix = f"{entry.fix} Leave out the training rows whose label is not known by then."
        offending_rows = result.offending_rows
        if context.split:
            # `rows` keeps its meaning, but removing only those rows would leave this overlap.
            offending_rows = context.split.find_time_overlap(times, KNOWN_AT)
        return CheckResult(replace(entry, fix=fix), offending_rows, mitigation)
    assert context.split
    offending_rows = context.split.find_time_overlap(times, KNOWN_AT)
    if row_count := context.count_rows(offending_rows):
        finding = describe_horizon_overlap(time, horizon, row_count, context.test_row_count)
        late_count = context.count_rows(_find_late_training_rows(context.split, times))
        late_rows = format_count(late_count, "training label")
        finding = replace(
            finding,
            message=f"{finding.message} The test period includes the outcome of {late_rows}.",
            code=context.snippets.split_by_time([time]),
        )
        mitigation = replace(mitigation, name="labels known before the test")
        return CheckResult(finding, offending_rows, mitigation)
    verdict: Passed | Unchecked = describe_respected_horizon(time, horizon)
    if missing_count := _count_missing_label_ends(context, context.split):
        rows = format_count(missing_count, "training row")
        verdict = Unchecked(TIME_OVERLAP.id, f"{horizon.label_end} is missing in {rows}.")
    return CheckResult(verdict, mitigation=mitigation)


def _find_late_training_rows(split: PartitionFolds, times: Frame) -> Frame:
    """With time negated and the sides swapped, late labels are early test rows."""
    swapped = replace(split, folds=[(test, train) for train, test in split.folds])
    negated = times.with_columns(**{KEY: nw.col(KNOWN_AT) * -1, KNOWN_AT: nw.col(KEY) * -1})
    return swapped.find_time_overlap(negated, KNOWN_AT)


def _count_missing_label_ends(context: CheckContext, split: PartitionFolds) -> int:
    if context.horizon.label_end is None:
        return 0
    is_training = nw.col(PART).is_in(sorted({int(p) for train, _ in split.folds for p in train}))
    is_missing = context.table.col(context.horizon.label_end).is_null()
    return context.count_rows(context.table.frame.filter(is_training & is_missing))
