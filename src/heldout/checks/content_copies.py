"""What a finding about copied images or embeddings adds: previews and conflicting labels."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import narwhals as nw
import numpy as np

from heldout.checks.context import CheckContext, CheckResult
from heldout.core.evidence import ImageExample, ImagePairs
from heldout.core.report import Finding, Unchecked
from heldout.core.text import format_count
from heldout.keys.partitions import KEY
from heldout.profiling.column import format_cell
from heldout.profiling.sample import fetch_rows
from heldout.similarity.content import ContentMatcher, fetch_image_paths
from heldout.similarity.matcher import Duplicates
from heldout.tables.content.streaming import iter_images
from heldout.tables.engines.base import Frame
from heldout.tables.table import ROW

_PAIR_COUNT = 4
_PREVIEW_SIZE = 128


def annotate_content_copies(
    context: CheckContext, duplicates: Duplicates, result: CheckResult, columns: Sequence[str]
) -> list[CheckResult]:
    """Add label conflicts and previews to `result`, if `columns` hold images or embeddings."""
    table, entry = context.table, result.entry
    if not (duplicates.matchers and any(map(table.has_digests, columns))):
        return [result]
    images = [name for name in columns if table.get_modality(name) == "image"]
    conflicts = _find_label_conflicts(context, duplicates)
    if not isinstance(entry, Finding):
        if not (count := table.engine.count_rows(conflicts)):
            return [result]
        note = Finding(
            entry.rule,
            "note",
            f"{format_count(count, 'row')} within one side of the split "
            f"{'has' if count == 1 else 'have'} a copy with a different {context.target}.",
            "Correct the conflicting labels, or remove these copies.",
            evidence=_build_image_pairs(context, [conflicts], images),
        )
        return [result, CheckResult(note)]
    conflicts = duplicates.overlap.join(conflicts.select(KEY).unique(), on=KEY, how="semi")
    if count := table.engine.count_rows(conflicts):
        message = f"{entry.message} Labels conflict: for {count:,} of them, a copy has a different"
        entry = replace(entry, message=f"{message} {context.target}.")
    previews = _build_image_pairs(context, [conflicts, duplicates.overlap], images)
    return [replace(result, entry=replace(entry, evidence=previews or entry.evidence))]


def add_unreadable_values(
    context: CheckContext, results: list[CheckResult], matchers: Sequence[ContentMatcher]
) -> list[CheckResult]:
    """List what `matchers` could not compare. If there is any such value, the rule cannot pass."""
    reasons = [matcher.describe_failures(context.format_row_number) for matcher in matchers]
    if not (reason := " ".join(filter(None, reasons))):
        return results
    first, *others = results
    if isinstance(first.entry, Finding):
        return [*results, CheckResult(Unchecked(first.entry.rule, reason))]
    unchecked = Unchecked(first.entry.rule, f"{reason} No copy was found among the others.")
    return [replace(first, entry=unchecked), *others]


def _find_label_conflicts(context: CheckContext, duplicates: Duplicates) -> Frame:
    """Return ROW and KEY of the rows whose label differs from that of their cluster's first."""
    table, clusters = context.table, duplicates.clusters.select(ROW, KEY)
    if context.target is None:
        return clusters.filter(nw.col(ROW) < 0)
    labels = table.frame.select(ROW, label=table.col(context.target))
    first_labels = labels.rename({ROW: KEY, "label": "first_label"})
    pairs = clusters.join(labels, on=ROW).join(first_labels, on=KEY)
    return table.engine.cache(
        pairs.filter(nw.col("label") != nw.col("first_label")).select(ROW, KEY)
    )


def _build_image_pairs(
    context: CheckContext, links: Sequence[Frame], image_columns: Sequence[str]
) -> tuple[ImagePairs, ...]:
    """Take pairs of KEY and ROW from `links`. Each frame but the last fills at most half."""
    if not image_columns:
        return ()
    pairs: list[tuple[int, int]] = []
    for frame in links:
        count = _PAIR_COUNT if frame is links[-1] else _PAIR_COUNT // 2
        distinct = frame.select(KEY, ROW).filter(nw.col(ROW) != nw.col(KEY))
        pairs += context.fetch_first_rows(distinct, count)
    if not (pairs := list(dict.fromkeys(pairs))[:_PAIR_COUNT]):
        return ()
    rows = sorted({row for pair in pairs for row in pair})
    examples = _describe_images(context, image_columns[0], rows)
    shown = tuple((examples[first], examples[second]) for first, second in pairs)
    return (ImagePairs("Example pairs", shown),)


def _describe_images(
    context: CheckContext, column: str, rows: list[int]
) -> dict[int, ImageExample]:
    from heldout.similarity.images.decoding import UnreadableImageError, encode_preview

    target, indices = context.target, np.array(rows, np.int64)
    labels = fetch_rows(context.table, indices, [target])[target] if target else None
    paths = fetch_image_paths(context.table, column, rows)
    sources = dict(item for batch in iter_images(context.table, column, indices) for item in batch)
    examples = {}
    for index, row in enumerate(rows):
        jpeg = None
        if row in sources:
            with suppress(UnreadableImageError):
                jpeg = b64encode(encode_preview(sources[row], _PREVIEW_SIZE)).decode()
        label = None if labels is None else format_cell(labels[index])
        examples[row] = ImageExample(context.format_row_number(row), paths.get(row), label, jpeg)
    return examples
