"""`text-contamination`: test texts inside training texts, and their paraphrases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np

from heldout.checks.context import GROUP, CheckContext, CheckResult, Mitigation
from heldout.checks.discovery import Discovery
from heldout.core.evidence import TextExcerpt, TextPair, TextPairs
from heldout.core.report import Finding, Passed, Unchecked
from heldout.core.text import format_count, format_names
from heldout.keys.partitions import KEY
from heldout.profiling.sample import fetch_rows
from heldout.rules.text_contamination import TEXT_CONTAMINATION
from heldout.similarity.matcher import Duplicates, find_duplicates
from heldout.similarity.text.alignment import VERBATIM
from heldout.similarity.text.excerpts import mark_shared_spans
from heldout.similarity.text.index import MIN_VERBATIM_LENGTH
from heldout.similarity.text.matcher import ContainmentMatcher
from heldout.tables.engines.base import Frame
from heldout.tables.table import ROW

if TYPE_CHECKING:
    from heldout.similarity.text.paraphrases import ParaphraseMatcher

_RULE = TEXT_CONTAMINATION.id
_EXAMPLE_COUNT = 3
_FIX = "Remove those training rows with `heldout decontaminate`, or score only the other test rows."


def check_text_contamination(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    if not (matcher := discovery.containment_matcher):
        return _report_missing_split(context)
    duplicates = find_duplicates(context.table, [matcher], context.split)
    results = [_report_containment(context, matcher, duplicates)] if duplicates.row_count else []
    reasons, copies = _describe_skipped_texts(matcher), "is inside a training text"
    if not context.semantic:
        reasons.append("Paraphrases were not checked: add `--semantic`.")
    else:
        from heldout.similarity.text.paraphrases import ParaphraseMatcher

        paraphrases = ParaphraseMatcher(matcher, context.semantic_model)
        if paraphrases.has_searchable_texts:
            results = _add_paraphrases(context, paraphrases, duplicates, results)
            copies += ", or paraphrased in one"
        else:
            reasons.append("The test texts are too short to look for paraphrases.")
    if not results and matcher.test.index.is_searchable.any():
        detail = f"No test text in {format_names(matcher.test.column_names)} {copies}."
        results.append(CheckResult(Passed(_RULE, detail)))
    return [*results, *(CheckResult(Unchecked(_RULE, reason)) for reason in reasons)]


def _report_missing_split(context: CheckContext) -> list[CheckResult]:
    if not (columns := context.text_columns):
        return []
    reason = (
        f"With no split, the texts in {format_names(columns)} were compared only as wholes, for "
        "duplicates and near-duplicates. Give `--test FILE` to look for texts inside longer ones, "
        "and for paraphrases."
    )
    return [CheckResult(Unchecked(_RULE, reason))]


def _report_containment(
    context: CheckContext, matcher: ContainmentMatcher, duplicates: Duplicates
) -> CheckResult:
    pairs = matcher.pairs
    verbatim = pairs.filter(nw.col("coverage") == VERBATIM).select(ROW).unique()
    verbatim_count = context.count_rows(verbatim)
    counts = {
        "verbatim": verbatim_count,
        "in part or edited": duplicates.row_count - verbatim_count,
    }
    columns = _get_matched_columns(matcher, pairs)
    train_rows = format_count(context.count_rows(pairs.select(KEY).unique()), "training row")
    message = (
        f"Training texts contain the {format_names(columns)} of "
        f"{_format_test_rows(context, duplicates)}: "
        f"{', '.join(f'{count:,} {kind}' for kind, count in counts.items() if count)}, "
        f"in {train_rows}."
    )
    finding = Finding(_RULE, "leak", message, _FIX, columns=columns)
    return _build_result(context, matcher, duplicates, pairs, finding, "shared texts")


def _add_paraphrases(
    context: CheckContext,
    matcher: "ParaphraseMatcher",
    contained: Duplicates,
    results: list[CheckResult],
) -> list[CheckResult]:
    """Extend the `results` of containment by the test rows that only have a paraphrase."""
    duplicates = find_duplicates(context.table, [matcher], context.split)
    if not duplicates.row_count:
        return results
    overlap = duplicates.overlap.join(contained.overlap.select(ROW), on=ROW, how="anti")
    duplicates = replace(duplicates, overlap=overlap, row_count=context.count_rows(overlap))
    if not duplicates.row_count:
        # These test rows are reported already, but `decontaminate` removes their paraphrases too.
        all_pairs = nw.concat([m.pairs.select(ROW, KEY) for m in (matcher, matcher.containment)])
        return [replace(results[0], duplicates=replace(contained, pairs=all_pairs))]
    pairs = matcher.pairs.join(overlap.select(ROW), on=ROW, how="semi")
    columns = _get_matched_columns(matcher.containment, pairs)
    finding = Finding(
        _RULE,
        "suspect",
        f"Training texts seem to paraphrase the {format_names(columns)} of "
        f"{_format_test_rows(context, duplicates)}.",
        _FIX.replace("decontaminate", "decontaminate --semantic"),
        columns=columns,
        question="Do these pairs say the same thing? Then the model has seen those test rows.",
    )
    result = _build_result(context, matcher.containment, duplicates, pairs, finding, "paraphrases")
    return [*results, result]


def _format_test_rows(context: CheckContext, duplicates: Duplicates) -> str:
    return context.format_row_share(duplicates.row_count).lower()


def _build_result(
    context: CheckContext,
    matcher: ContainmentMatcher,
    duplicates: Duplicates,
    pairs: Frame,
    finding: Finding,
    plural_noun: str,
) -> CheckResult:
    evidence = _build_text_pairs(context, matcher, pairs)
    finding = replace(finding, rows=duplicates.row_count, evidence=(evidence,))
    groups = duplicates.clusters.select(ROW, nw.col(KEY).alias(GROUP))
    mitigation = Mitigation(f"{plural_noun} kept together", groups=groups)
    return CheckResult(finding, duplicates.overlap, mitigation, duplicates)


def _describe_skipped_texts(matcher: ContainmentMatcher) -> list[str]:
    test = matcher.test
    if not len(test.entries):
        return ["The test rows have no text."]
    skipped = test.columns[test.entries[~test.index.is_searchable[test.entries]]]
    if not len(skipped):
        return []
    columns = [matcher.columns[index] for index in np.unique(skipped)]
    return [
        f"Did not search for {format_count(len(skipped), 'test text')} in {format_names(columns)}: "
        f"under {MIN_VERBATIM_LENGTH} words, or only a template that many test rows share."
    ]


def _get_matched_columns(matcher: ContainmentMatcher, pairs: Frame) -> tuple[str, ...]:
    texts = matcher.table.engine.to_numpy(pairs.select("text").unique())["text"]
    return tuple(matcher.columns[index] for index in np.unique(matcher.test.columns[texts]))


def _build_text_pairs(
    context: CheckContext, matcher: ContainmentMatcher, pairs: Frame
) -> TextPairs:
    """Show the first test rows, each with its closest training text."""
    first_rows = pairs.select(ROW).unique().sort(ROW).head(_EXAMPLE_COUNT)
    names: Sequence[str] = (ROW, "coverage", KEY, "text", "column", "start", "end")
    shown = pairs.select(*names).join(first_rows, on=ROW, how="semi")
    best: dict[int, list[int]] = {}
    matches = context.table.engine.fetch_rows(shown)
    for row, _, *match in sorted(matches, key=lambda match: (match[0], -match[1], match[2:])):
        best.setdefault(row, match)
    documents = fetch_rows(context.table, np.array([m[0] for m in best.values()]), matcher.columns)
    examples = []
    for index, (row, (train_row, text, column, start, end)) in enumerate(best.items()):
        test_name, train_name = matcher.columns[matcher.test.columns[text]], matcher.columns[column]
        segments = mark_shared_spans(
            matcher.test.texts[text], documents[train_name][index], start, end
        )
        test = TextExcerpt(context.format_row_number(row), test_name, segments[0])
        train = TextExcerpt(context.format_row_number(train_row), train_name, segments[1])
        examples.append(TextPair(test, train))
    return TextPairs(tuple(examples))
