"""Reading CSV, TSV and other delimited text.

A standard file is scanned by the engine. One with titles, ragged rows or another encoding is
first rewritten as standard CSV by Python, which can also report the line of an error.
"""

import csv
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import IO

from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import Engine, MalformedTextError, is_gzip
from heldout.tables.inference.column_types import (
    TypeInference,
    attach_read_notes,
    convert_text_frame,
    get_sample_size,
)
from heldout.tables.inference.value_formats import (
    ParseDefaults,
    get_non_missing_values,
)
from heldout.tables.io.data_rows import describe_empty_rows, iterate_data_rows, may_be_footer
from heldout.tables.io.dialect import (
    DELIMITER_HINT,
    CsvDialect,
    TextRecord,
    create_reader,
    detect_dialect,
    parse_head,
)
from heldout.tables.io.layout import TableLayout, detect_layout
from heldout.tables.limits import MAX_LINE_BYTES, make_line_length_error
from heldout.tables.table import ReadOptions, Table, TableSource, assign_fields

ColumnSelection = Iterable[str | int] | None


def read_delimited(
    path: Path, source_name: str, options: ReadOptions, engine: Engine, columns: ColumnSelection
) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    with open_text(path, options.encoding, source_name) as file:
        lines = _read_head(_read_lines(file, source_name))
    if not "".join(lines).strip("\ufeff \t\r\n"):
        raise HeldoutError(f"{source_name} is empty.")
    dialect = detect_dialect(lines, options.encoding, engine.new_temporary_path(".csv"))
    head = parse_head(lines, dialect)
    records = [[], *head[1:]] if DELIMITER_HINT.match(lines[0]) else head
    layout = detect_layout(records, options.header, dialect, source_name)
    source = TableSource("delimited", layout.names, options, path, layout)
    sample = [record for record in head[layout.data_start :] if len(record) == layout.width]
    if _is_standard_csv(path, head, layout):
        with suppress(MalformedTextError):
            return read_standard_csv(
                path, dialect.delimiter, sample, source, engine, source_name, columns
            )

    def read_records() -> Iterator[TextRecord]:
        with open_text(path, options.encoding, source_name) as file:
            yield from _parse_records(_read_lines(file, source_name), dialect, source_name)

    return read_records_as_table(read_records, source, engine, source_name, columns)


def read_records_as_table(
    read_records: Callable[[], Iterable[TextRecord]],
    source: TableSource,
    engine: Engine,
    source_name: str,
    columns: ColumnSelection,
) -> Table:
    assert source.layout
    # Fail on an unknown column name before the whole file is parsed.
    assign_fields(source.names, source_name, columns)
    rows = iterate_data_rows(read_records, source.layout, source_name)
    sample = list(islice(rows, get_sample_size(len(source.names))))
    standard_path = engine.new_temporary_path(".csv")
    with standard_path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(source.names if source.layout.header else ["-"] * len(source.names))
        writer.writerows(sample)
        writer.writerows(rows)
    try:
        return read_standard_csv(
            standard_path, ",", sample, source, engine, source_name, columns, header=True
        )
    except MalformedTextError as error:
        raise make_line_length_error(source_name) from error


def read_standard_csv(
    path: Path,
    delimiter: str,
    sample: Sequence[TextRecord],
    source: TableSource,
    engine: Engine,
    source_name: str,
    columns: ColumnSelection,
    header: bool = False,
) -> Table:
    layout = source.layout
    assert layout
    fields = assign_fields(source.names, source_name, columns)
    text = engine.read_delimited(path, layout.width, delimiter, header or bool(layout.header))
    skip_sql = _build_skip_sql(layout, engine)
    sample = [
        row for row in sample[: get_sample_size(layout.width)] if row != layout.repeated_header
    ]
    values = {
        field: get_non_missing_values(row[int(field[1:])] for row in sample)
        for field in fields.values()
    }
    defaults = ParseDefaults(
        source.options.date_format,
        decimal_separator="." if source.input_format == "excel" else None,
        comma_is_decimal=layout.dialect.delimiter == ";",
    )
    inference = TypeInference(engine, values, defaults)
    frame, skipped_count = convert_text_frame(text, inference, skip_sql)
    layout.notes.extend(describe_empty_rows(skipped_count, source_name))
    table = Table(frame, fields, engine, source_name, tuple(layout.notes))
    if skipped_count:
        text = engine.select(text, ["*"], where=f"NOT ({skip_sql})")
    get_stored_frame = cache(partial(engine.with_row_index, text))
    if columns is None and layout.header:
        table = _drop_unnamed_sparse_columns(table, layout)
    return attach_read_notes(table, replace(source, get_stored_frame=get_stored_frame), inference)


@contextmanager
def open_text(path: Path, encoding: str | None, source_name: str) -> Iterator[IO[str]]:
    """Open a file as text, decompressing gzip and preserving line endings."""
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as raw:
            try:
                file = io.TextIOWrapper(raw, encoding or "utf-8", newline="")
            except LookupError:
                raise HeldoutError(f"--encoding {encoding} is not a known encoding.") from None
            yield file
    except UnicodeError as error:
        raise HeldoutError(
            f"{source_name} is not {encoding or 'UTF-8'} text: name its encoding with --encoding, "
            "such as cp1252 or utf-16."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise HeldoutError(f"{source_name} is a damaged or incomplete gzip file.") from error


def _read_lines(file: IO[str], source_name: str) -> Iterator[str]:
    for line in iter(partial(file.readline, MAX_LINE_BYTES + 1), ""):
        if len(line) > MAX_LINE_BYTES:
            raise make_line_length_error(source_name)
        yield line


def _read_head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= 1000 or (size > 250_000 and len(head) >= 40) or size > MAX_LINE_BYTES:
            break
    return head


def _parse_records(
    lines: Iterable[str], dialect: CsvDialect, source_name: str
) -> Iterator[TextRecord]:
    reader, line = create_reader(lines, dialect), 0
    try:
        for record in reader:
            line = reader.line_num
            yield record
    except csv.Error as error:
        raise HeldoutError(
            f"Line {line + 1} of {source_name} has a quote that is not closed where its cell ends."
        ) from error


def _is_standard_csv(path: Path, head: Sequence[TextRecord], layout: TableLayout) -> bool:
    dialect = layout.dialect
    is_standard = (
        dialect.quoting == "standard" and not dialect.skip_initial_space and dialect.newline != "\r"
    )
    if not is_standard or not dialect.encoding.lower().startswith(("utf-8", "utf8")):
        return False
    if layout.data_start != bool(layout.header) or {len(r) for r in head if r} != {layout.width}:
        return False
    last = head[-3:]
    if not is_gzip(path):
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 2**16))
            lines = file.read().decode(errors="replace").splitlines()
        last = [line.replace('"', "").split(dialect.delimiter) for line in lines[1:][-3:]]
    return not any(may_be_footer(row, layout.width) for row in last)


def _build_skip_sql(layout: TableLayout, engine: Engine) -> str:
    """Return SQL for whether a row is empty, or repeats the header as in concatenated files."""
    cells = ", ".join(f"c{index}" for index in range(layout.width))
    condition = f"trim(BOTH ' \t' FROM concat_ws('', {cells})) = ''"
    if header := layout.repeated_header:
        separator = engine.quote_literal("\x1f")
        joined_header = engine.quote_literal("\x1f".join(filter(None, header)))
        condition += f" OR concat_ws({separator}, {cells}) = {joined_header}"
    first_label = engine.quote_literal(layout.labels[0])
    return f"CASE WHEN c0 >= '!' AND c0 <> {first_label} THEN false ELSE {condition} END"


def _drop_unnamed_sparse_columns(table: Table, layout: TableLayout) -> Table:
    """Drop columns that have no name and are at least 95% empty."""
    labels = zip(layout.names, layout.labels, strict=True)
    unnamed = {name: table.fields[name] for name, header_cell in labels if not header_cell.strip()}
    if not unnamed:
        return table
    counts = ["count(*)", *(f"count({field})" for field in unnamed.values())]
    ((row_count, *filled_counts),) = table.engine.fetch_rows(
        table.engine.select(table.frame, counts)
    )
    sparse_counts = {
        name: n for name, n in zip(unnamed, filled_counts, strict=True) if n <= row_count // 20
    }
    note = f"Stray cells in columns of {table.source_name} that have no name are left out."
    return replace(
        table,
        frame=table.frame.drop(*(unnamed[name] for name in sparse_counts)),
        fields={name: field for name, field in table.fields.items() if name not in sparse_counts},
        read_notes=table.read_notes + (note,) * any(sparse_counts.values()),
    )
