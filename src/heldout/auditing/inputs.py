"""Opening the inputs of an audit, with the defaults that their structure implies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import narwhals as nw

from heldout.auditing.request import AuditRequest
from heldout.core.errors import HeldoutError
from heldout.core.text import format_names
from heldout.tables.content.column import ContentColumn
from heldout.tables.content.pairing import open_single_table, open_table_pair
from heldout.tables.engines.base import Engine
from heldout.tables.loading import open_table
from heldout.tables.table import Table

MAX_CLASSES = 1_000


def open_inputs(request: AuditRequest, engine: Engine) -> tuple[AuditRequest, Table, list[Table]]:
    """Return `request` with its defaults, the table to audit, and the tables as they were read."""
    split_arguments = [request.test, request.split_column, request.fold_column, request.cv]
    split_count = sum(argument is not None for argument in split_arguments)
    if split_count > 1:
        raise HeldoutError(
            "Give the split one way: a test table, a split column, a fold column or cv."
        )
    open_input = partial(
        open_table, options=request.read_options, engine=engine, warning_category=None
    )
    table = open_input(request.data)
    if (source := table.source) and request.target is None:
        is_dropped = source.default_target in request.drop
        request = replace(request, target=None if is_dropped else source.default_target)
    if source and source.split_column and split_count:
        request = replace(request, drop=[*request.drop, source.split_column])
    elif source and source.split_column:
        request = replace(request, split_column=source.split_column)
    if request.test is None:
        return request, open_single_table(table, request.declared, request.drop), [table]
    test = open_input(request.test, source_name="the test table")
    optional = [*request.drop, *filter(None, [request.label_end])]
    if request.target is not None:
        optional.append(table.find_column(request.target))
    pair = open_table_pair(table, test, request.declared, optional, request.drop)
    return request, pair, [table, test]


def classify_target(table: Table, target: str) -> tuple[Table, bool]:
    """Return the table with the target's modality, and whether it holds classes or numbers."""
    if table.has_digests(target):
        return table, False
    if table.frame.collect_schema()[table.fields[target]] != nw.String:
        return table, True
    values = table.frame.select(value=table.col(target)).drop_nulls("value")
    phrase_count = nw.col("value").str.contains(" ", literal=True).cast(nw.Int64).sum()
    counts = values.select(nw.len(), nw.col("value").n_unique(), phrases=phrase_count)
    ((row_count, distinct_count, phrase_count),) = table.engine.fetch_rows(counts)
    is_text = table.get_modality(target) == "text"
    max_classes = min(MAX_CLASSES, max(row_count / 2, 0 if is_text else 20))
    contents = {name: column for name, column in table.contents.items() if name != target}
    is_phrase = is_text or (phrase_count or 0) > row_count / 2
    # Beside texts or files, single words are answers or transcripts. Elsewhere they are ids.
    if distinct_count <= max_classes or not (is_phrase or contents or table.unopened):
        return replace(table, contents=contents), True
    if is_phrase:
        contents[target] = table.contents.get(target, ContentColumn("text"))
    return replace(table, contents=contents), False


def describe_contents(table: Table, names: Sequence[str]) -> list[str]:
    facts = [
        f"{format_names(columns)} {'are' if columns[1:] else 'is'} read as {noun}."
        for modality, noun in (("text", "text"), ("image", "images"), ("embedding", "embeddings"))
        if (columns := [name for name in names if table.get_modality(name) == modality])
    ]
    ignored = [n for n in names if n in table.exclusive_columns and n not in table.contents]
    if ignored:
        facts.append(f"Not compared, because only one table has it: {format_names(ignored, 8)}.")
    return facts
