"""Concatenation of a training and a test table, with unified column types."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import narwhals as nw

from heldout.core.errors import HeldoutError
from heldout.core.text import format_names
from heldout.tables.content.column import ContentColumn
from heldout.tables.engines.base import Engine, Frame
from heldout.tables.inference.type_unification import UnificationInput, unify_column_types
from heldout.tables.table import PART, ROW, Table, normalise_name


def concatenate_tables(train: Table, test: Table, optional: Iterable[str] = ()) -> Table:
    """Concatenate the tables, adding `PART` (0 for training, 1 for test) and continuing `ROW`.

    Columns keep the training table's names. One in `optional` is null where it is absent.
    """
    engine = train.engine
    test_names = _match_column_names(train, test, {normalise_name(str(name)) for name in optional})
    sides = UnificationInput(train), UnificationInput(test)
    fields, columns = dict(train.fields), (dict[str, str](), dict[str, str]())
    next_index = 1 + max(int(field[1:]) for field in fields.values())
    test_only = [name for name in test.fields if name not in test_names.values()]
    fields |= {name: f"c{index}" for index, name in enumerate(test_only, next_index)}
    train_row_count = engine.count_rows(train.frame)
    for name, field in fields.items():
        train_field, test_field = (
            train.fields.get(name),
            test.fields.get(test_names.get(name, name)),
        )
        if train_field and test_field:
            values = unify_column_types(name, (sides[0], train_field), (sides[1], test_field))
        elif train_field:
            values = train_field, sides[1].build_null_sql(sides[0].kinds[train_field])
        else:
            assert test_field
            values = sides[0].build_null_sql(sides[1].kinds[test_field]), test_field
        for side, value in zip(columns, values, strict=True):
            side[field] = value
    columns[0][ROW], columns[1][ROW] = ROW, f"{ROW} + {train_row_count}"
    frame = nw.concat(
        _project_part(engine, side.frame, columns[part], part) for part, side in enumerate(sides)
    )
    schema = frame.collect_schema()
    ambiguous = [name for name in train.ambiguous_dates if schema[fields[name]] == nw.String]
    notes = tuple(dict.fromkeys(train.read_notes + test.read_notes))
    names = {name: name for name in test_only} | {v: k for k, v in test_names.items()}
    return Table(
        frame,
        fields,
        engine,
        train.source_name,
        notes,
        tuple(ambiguous),
        files=train.files + test.files,
        contents=_merge_contents(train, test, names, train_row_count),
        unopened={**{names[n]: text for n, text in test.unopened.items()}, **train.unopened},
        exclusive_columns=tuple(name for name in fields if name not in test_names),
    )


def _project_part(engine: Engine, frame: Frame, values: Mapping[str, str], part: int) -> Frame:
    """Select each field's SQL in `values`, and `PART`. Short SQL keeps wide tables fast."""
    columns = [f"{sql} AS {field}" for field, sql in values.items()]
    if list(values) == frame.collect_schema().names():
        changed = {field: sql for field, sql in values.items() if sql != field}
        frame, columns = engine.replace_columns(frame, changed), ["*"]
    return engine.select(frame, [*columns, f"{part} AS {PART}"])


def _merge_contents(
    train: Table, test: Table, names: Mapping[str, str], train_row_count: int
) -> dict[str, ContentColumn]:
    contents = dict(train.contents)
    for test_name, column in test.contents.items():
        name = names[test_name]
        first = contents.get(name, replace(column, segments=()))
        shifted = (replace(segment, first_row=train_row_count) for segment in column.segments)
        segments = (*first.segments, *shifted)
        if len(dimensions := sorted({s.dimension for s in segments if s.dimension})) > 1:
            raise HeldoutError(
                f"The embeddings in {name!r} have {dimensions[0]} numbers in one table and "
                f"{dimensions[1]} in the other: compute both with one model."
            )
        contents[name] = ContentColumn(
            first.modality,
            segments,
            first.has_paths and column.has_paths,
            first.is_flattened or column.is_flattened,
        )
    return contents


def _match_column_names(train: Table, test: Table, optional: Collection[str]) -> dict[str, str]:
    """Map each training column to its name in the test table."""
    test_names = {name: name for name in train.fields if name in test.fields}
    unmatched = {normalise_name(name): name for name in test.fields if name not in test_names}
    for name in train.fields:
        if name not in test_names and normalise_name(name) in unmatched:
            test_names[name] = unmatched.pop(normalise_name(name))
    matched = set(test_names.values())
    exclusive = [
        [
            name
            for name in table.fields
            if name not in shared and normalise_name(name) not in optional
        ]
        for table, shared in ((train, test_names), (test, matched))
    ]
    source_names = train.source_name, test.source_name
    if source_names[0] == source_names[1]:
        source_names = "the training table", "the test table"
    if any(exclusive):
        clauses = [
            f"only {source_name} has {format_names([*map(repr, names)], 5)}"
            for source_name, names in zip(source_names, exclusive, strict=True)
            if names
        ]
        raise HeldoutError(
            f"The columns do not match: {', and '.join(clauses)}. Leave a column out with --drop, "
            "or pair two texts with --text COL=TEST_COL."
        )
    return test_names
