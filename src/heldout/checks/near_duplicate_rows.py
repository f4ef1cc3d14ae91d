"""`near-duplicate-rows`: slightly edited versions of one row in training and test."""

from heldout.checks.content_copies import add_unreadable_values, annotate_content_copies
from heldout.checks.context import CheckContext, CheckResult
from heldout.checks.discovery import Discovery
from heldout.checks.duplicate_rows import describe_match_count, report_duplicates
from heldout.checks.recurring_events import demote_recurring_events
from heldout.core.progress import report_progress
from heldout.core.report import Finding, Unchecked
from heldout.core.text import format_names
from heldout.profiling.thresholds import MIN_DUPLICATE_SHARE
from heldout.rules.near_duplicate_rows import NEAR_DUPLICATE_ROWS
from heldout.similarity.content_matchers import build_content_matchers
from heldout.similarity.matcher import find_duplicates
from heldout.similarity.near import build_near_matchers


def check_near_duplicate_rows(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    table, exact, exclusions = context.table, discovery.duplicates, discovery.pair_exclusions
    report_progress("Looking for near-duplicates")
    containment = discovery.containment_matcher
    covered = containment.get_covered_columns() if containment else []
    matchers = build_near_matchers(
        table, context.sample, exact, context.row_count, exclusions, covered
    )
    content_matchers = build_content_matchers(table, context.compared_columns)
    matchers += content_matchers
    if covered and not matchers:
        return []  # `text-contamination` reports the edited copies of these texts.
    if not matchers:
        reason = "Too few columns to tell a near-duplicate from a neighbour."
        return [CheckResult(Unchecked(NEAR_DUPLICATE_ROWS.id, reason))]
    duplicates = find_duplicates(table, matchers, context.split, exact)
    columns = tuple(matcher.column for matcher in duplicates.matchers if matcher.column)
    message = describe_match_count(context, duplicates.row_count, "nearly identical")
    if duplicates.row_count:
        if len(columns) == len(duplicates.matchers):
            message += f" in {format_names(columns)}"
        message += ": far closer to it than to any chance neighbour"
    finding = Finding(
        NEAR_DUPLICATE_ROWS.id,
        context.severity,
        f"{message}.",
        "Split before you augment or edit rows, or keep near-duplicates on one side.",
        columns=columns,
        code=context.snippets.split_by_near_duplicates(),
    )
    shown, min_share = [*columns, *exact.columns], 2 * MIN_DUPLICATE_SHARE
    result = report_duplicates(context, duplicates, finding, shown, "near copies", min_share)
    if not any(map(table.has_digests, columns)):
        result = demote_recurring_events(context, discovery, duplicates, result, min_share)
    results = annotate_content_copies(context, duplicates, result, columns)
    return add_unreadable_values(context, results, content_matchers)
