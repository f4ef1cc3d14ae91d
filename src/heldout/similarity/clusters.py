"""The clusters of duplicates that a split keeps together."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw

from heldout.keys.components import find_frame_components
from heldout.keys.partitions import KEY
from heldout.profiling.sample import draw_sample
from heldout.similarity.content_matchers import build_content_matchers
from heldout.similarity.exact import find_exact_duplicates
from heldout.similarity.matcher import Duplicates, find_duplicates
from heldout.similarity.near import build_near_matchers
from heldout.similarity.text.matcher import ContainmentMatcher
from heldout.tables.engines.base import Frame
from heldout.tables.table import PART, ROW, ReadWarning, Table


def cluster_duplicates(
    table: Table,
    columns: Sequence[str],
    include_near: bool,
    semantic: bool = False,
    semantic_model: str | None = None,
) -> Frame | None:
    """Return ROW, and in KEY its cluster's first row, for the duplicates that an audit reports."""
    fields = {name: table.fields[name] for name in columns}
    frame = table.frame.select(ROW, *fields.values(), nw.lit(0).alias(PART))
    table, engine = replace(table, frame=frame, fields=fields), table.engine
    if not (fields and (row_count := engine.count_rows(frame))):
        return None
    sample = draw_sample(table, row_count)
    exact = find_exact_duplicates(table, sample, columns, row_count)
    results: list[Duplicates] = [exact]
    matchers = build_near_matchers(table, sample, exact, row_count) if include_near else []
    content_matchers = build_content_matchers(table, columns)
    if matchers := [*matchers, *content_matchers]:
        results.append(find_duplicates(table, matchers, exact=exact))
    for matcher in content_matchers:
        if message := matcher.describe_failures(lambda row: str(row + 1)):
            warnings.warn(message, ReadWarning, stacklevel=2)
    if include_near and (text_columns := table.get_columns("text")):
        containment = ContainmentMatcher(table, text_columns, None)
        results.append(find_duplicates(table, [containment]))
        if semantic:
            from heldout.similarity.text.paraphrases import ParaphraseMatcher

            paraphrases = ParaphraseMatcher(containment, semantic_model)
            if paraphrases.has_searchable_texts:
                results.append(find_duplicates(table, [paraphrases]))
    clusters = [result.clusters for result in results if result.significance.row_count]
    if len(clusters) > 1:
        return find_frame_components(engine, nw.concat(clusters), ROW, KEY)
    return engine.cache(clusters[0]) if clusters else None
