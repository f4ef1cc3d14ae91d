"""`duplicate-rows`: identical rows in training and test. Also the reporting for any matcher."""

from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw

from heldout.checks.content_copies import annotate_content_copies
from heldout.checks.context import (
    GROUP,
    PROVIDE_SPLIT_ANSWER,
    CheckContext,
    CheckResult,
    Mitigation,
)
from heldout.checks.discovery import Discovery
from heldout.checks.evidence import build_example_pairs
from heldout.core.report import Basis, Finding, Passed, Unchecked
from heldout.core.text import format_names
from heldout.keys.partitions import KEY
from heldout.profiling.thresholds import MIN_DUPLICATE_ROWS, MIN_DUPLICATE_SHARE
from heldout.rules.duplicate_rows import DUPLICATE_ROWS
from heldout.similarity.matcher import Duplicates
from heldout.tables.table import ROW


def check_duplicate_rows(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    duplicates = discovery.duplicates
    if not duplicates.columns:
        reason = "Training and test have no column in common on which to compare whole rows."
        return [CheckResult(Unchecked(DUPLICATE_ROWS.id, reason))]
    row_count, significant_count = duplicates.row_count, duplicates.significance.row_count
    message = describe_match_count(context, row_count, "identical")
    ignored = [name for name in context.columns if name not in duplicates.columns]
    if row_count and any(map(context.table.has_digests, duplicates.columns)):
        message += f" in {format_names(duplicates.columns)}"
        message += ", by content" * any(c.has_paths for c in context.table.contents.values())
    elif row_count and ignored:
        message += f", apart from {format_names(ignored)}"
    if row_count and not significant_count:
        message += ". Values this common are equal by chance, so this is no sign of duplication."
        note = Finding(DUPLICATE_ROWS.id, "note", message, "Nothing to fix.", rows=row_count)
        return [CheckResult(note)]
    if significant_count < 0.9 * row_count:
        message += f". Chance does not explain about {significant_count:,} of them"
    other_columns = [name for name in context.table.columns if name not in duplicates.columns]
    code = context.snippets.drop_duplicates(duplicates.columns, other_columns)
    if any(map(context.table.has_digests, duplicates.columns)):
        code = context.snippets.split_by_near_duplicates()  # pandas would compare the paths.
    finding = Finding(
        DUPLICATE_ROWS.id,
        context.severity,
        f"{message}.",
        "Remove the duplicates before you split, or keep each row on one side with its duplicates.",
        code=code,
        columns=tuple(filter(context.table.has_digests, duplicates.columns)),
    )
    columns = duplicates.columns
    result = report_duplicates(context, duplicates, finding, columns, "copies", basis="exact")
    return annotate_content_copies(context, duplicates, result, columns)


def describe_match_count(context: CheckContext, row_count: int, relation: str) -> str:
    """Return a clause such as "3 of 40 test rows are identical to a training row"."""
    subject = f"No {'test ' * bool(context.split)}row is"
    if row_count:
        subject = context.format_row_share(row_count, "is", "are")
    return f"{subject} {relation} to {'a training row' if context.split else 'an earlier row'}"


def report_duplicates(
    context: CheckContext,
    duplicates: Duplicates,
    finding: Finding,
    example_columns: Sequence[str],
    plural_noun: str,
    min_share: float = MIN_DUPLICATE_SHARE,
    basis: Basis = "search",
) -> CheckResult:
    """Add the count, examples and mitigation to `finding`. With no overlap, its message passes.

    Without a split, duplicates in less than `min_share` of the rows may be only a note.
    `basis` is "exact" if the matcher misses no pair.
    """
    groups = duplicates.clusters.select(ROW, nw.col(KEY).alias(GROUP))
    mitigation = Mitigation(f"{plural_noun} kept together", groups=groups)
    if not duplicates.row_count:
        passed = Passed(finding.rule, finding.message, basis)
        return CheckResult(passed, None, mitigation if duplicates.matchers else None, duplicates)
    examples = build_example_pairs(context, duplicates.overlap, example_columns)
    finding = replace(finding, rows=duplicates.row_count, evidence=(examples,))
    if not context.split:
        if _is_negligible(duplicates, min_share * context.row_count):
            message = f"{finding.message} They are too few to move a score."
            return CheckResult(replace(finding, severity="note", message=message))
        question = (
            "Do you shuffle these rows into training and test? Then duplicates land on both sides."
        )
        finding = replace(finding, question=question, answers=(PROVIDE_SPLIT_ANSWER,))
    return CheckResult(finding, duplicates.overlap, mitigation, duplicates)


def _is_negligible(duplicates: Duplicates, min_count: float) -> bool:
    count, is_conclusive = duplicates.significance.row_count, duplicates.significance.is_conclusive
    if count < (MIN_DUPLICATE_ROWS if is_conclusive else 2 * MIN_DUPLICATE_ROWS):
        return count < 2 * min_count
    return count < min_count and not is_conclusive
