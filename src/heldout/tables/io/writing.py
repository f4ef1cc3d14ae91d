"""Writing selected rows of a table to a file."""

import csv
import io
import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import narwhals as nw

from heldout.core.atomic import write_atomically
from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import Engine, Frame
from heldout.tables.io.compression import (
    COMPRESSION_SUFFIXES,
    open_compressed,
    strip_compression_suffix,
)
from heldout.tables.io.dialect import CsvDialect
from heldout.tables.table import PART, ROW, Table, TableSource, deduplicate_names

_JSON = (".jsonl", ".ndjson", ".json")
_PARQUET = (".parquet", ".pq")
_SUFFIX_BY_FORMAT = {
    "parquet": ".parquet",
    "excel": ".xlsx",
    "arrow": ".arrow",
    "dataset": "",
    "images": "",
}


def write_rows(
    table: Table, selection: Frame, path: str | os.PathLike[str], *, preserve_format: bool = False
) -> None:
    """Write the rows that `selection` lists by `ROW`, in order, with its other columns.

    The extension of `path` selects the format, and each row gets its row number in the input. With
    `preserve_format`, rows keep the input's format and values: see `get_output_suffix`.
    """
    added_names = [name for name in selection.collect_schema().names() if name not in (ROW, PART)]
    selection = selection.select(
        ROW, *(nw.col(name).alias(f"m{i}") for i, name in enumerate(added_names))
    )
    source = table.source
    if Path(path).exists() and any(file.samefile(path) for file in table.files):
        raise HeldoutError(f"{os.fspath(path)} is an input, which is never written over.")
    if not Path(path).absolute().parent.is_dir():
        raise HeldoutError(
            f"There is no directory {Path(path).parent} to write {Path(path).name} in."
        )
    with write_atomically(path) as output_path:
        if preserve_format and source:
            _write_in_source_format(
                table, source, selection, added_names, output_path, Path(path).name
            )
        else:
            _write_located_rows(table, selection, added_names, output_path, Path(path).name)


def write_report_rows(table: Table, lines: Frame, names: list[str], path: Path) -> None:
    """Write each of `lines`: its columns m0, m1, ... as `names`, then the cells of its ROW."""
    with write_atomically(path) as output_path:
        _write_report(table, lines, names, {}, output_path, path.name.lower())


def get_output_suffix(table: Table) -> str:
    """Return the file extension of the table's own format, or "" for a directory."""
    source = table.source
    assert source
    assert source.path
    if source.input_format == "numpy":
        from heldout.tables.io.arrays import is_archive

        return ".npz" if is_archive(source.path) else ".npy"
    if source.input_format in _SUFFIX_BY_FORMAT:
        return _SUFFIX_BY_FORMAT[source.input_format]
    suffix = Path(strip_compression_suffix(source.path.name)).suffix
    if source.input_format == "json":
        suffix = ".ndjson" if suffix == ".ndjson" else ".jsonl"
    return (suffix or ".csv") + _get_compression_suffix(table.files[0].name)


def _get_compression_suffix(file_name: str) -> str:
    return next(filter(file_name.lower().endswith, COMPRESSION_SUFFIXES), "")


def _write_located_rows(
    table: Table, selection: Frame, added_names: list[str], output_path: Path, file_name: str
) -> None:
    engine, frame = table.engine, table.frame
    schema = frame.collect_schema()
    location = {"row": f"{ROW} + 1"}
    if PART in schema:
        train_row_count = engine.count_rows(frame.filter(nw.col(PART) == 0))
        location = {
            "part": f"CASE WHEN {PART} = 0 THEN 'train' ELSE 'test' END",
            "row": f"{ROW} + 1 - {PART} * {train_row_count}",
        }
    _write_report(table, selection, added_names, location, output_path, file_name.lower())


def _write_report(
    table: Table,
    selection: Frame,
    added_names: list[str],
    location: dict[str, str],
    output_path: Path,
    file_name: str,
) -> None:
    engine, frame = table.engine, table.frame
    schema = {**frame.collect_schema(), **selection.collect_schema()}
    added = {name: f"m{index}" for index, name in enumerate(added_names)}
    names = deduplicate_names([*table.fields, *added, *location])
    names = names[len(table.fields) :] + table.columns
    suffix = Path(strip_compression_suffix(file_name)).suffix
    cells = [*added.values(), *location.values(), *table.fields.values()]
    is_text = suffix not in (*_JSON, *_PARQUET, ".xlsx")
    if is_text:
        names = [f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name for name in names]
        cells = [
            _build_formula_escape_sql(cell, engine) if schema.get(cell) == nw.String else cell
            for cell in cells
        ]
    rows = frame.join(selection, on=ROW).sort(ROW, *added.values())
    rows = engine.select(rows, [f"{sql} AS o{index}" for index, sql in enumerate(cells)])
    if is_text:
        dialect = CsvDialect("\t" if suffix in (".tsv", ".tab") else ",")
        _write_text(engine, rows, names, dialect, output_path, file_name)
    elif suffix == ".xlsx":
        from heldout.tables.io.excel import MAX_ROWS, write_workbook

        values = engine.fetch_rows(rows.head(MAX_ROWS))
        if len(values) == MAX_ROWS:
            raise HeldoutError("That is more rows than a sheet holds: write CSV or Parquet.")
        write_workbook(output_path, [names, *values])
    elif suffix in _JSON:
        engine.write_json(rows, names, output_path)
    else:
        from heldout.tables.io.parquet import write_frame

        write_frame(engine, rows, names, output_path)


def _build_formula_escape_sql(field: str, engine: Engine) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    is_formula = f"contains({engine.quote_literal('=+-@' + chr(9) + chr(13))}, left({field}, 1))"
    apostrophe = engine.quote_literal("'")
    return f"CASE WHEN {field} <> '' AND {is_formula} THEN {apostrophe} || {field} ELSE {field} END"


def _write_in_source_format(
    table: Table,
    source: TableSource,
    selection: Frame,
    added_names: list[str],
    output_path: Path,
    file_name: str,
) -> None:
    engine, layout = table.engine, source.layout
    added = [f"m{index}" for index in range(len(added_names))]
    added_names = deduplicate_names([*source.names, *added_names])[len(source.names) :]
    header = [*layout.labels, *added_names] if layout and layout.header else None
    if source.input_format == "excel":
        from heldout.tables.io.excel import read_typed_rows, write_workbook

        stored = read_typed_rows(source, table.source_name)
        selected = [
            [*stored[row], *added_values]
            for row, *added_values in engine.fetch_rows(selection.sort(ROW))
        ]
        write_workbook(
            output_path, [header, *selected] if header else selected, str(source.options.sheet)
        )
        return
    if source.input_format == "parquet":
        from heldout.tables.io.parquet import copy_rows

        copy_rows(table, selection, added_names, output_path)
        return
    rows = source.get_stored_frame().join(selection, on=ROW).sort(ROW)
    if source.input_format == "json":
        members = (
            f"{engine.quote_literal(f',{json.dumps(name)}:')} || "
            f"{_build_json_value_sql(selection, field, engine)} || "
            for name, field in zip(added_names, added, strict=True)
        )
        line = f"left(line, length(line) - 1) || {''.join(members)} '}}' AS line"
        _write_text(engine, engine.select(rows, [line]), None, None, output_path, file_name)
        return
    rows = engine.select(rows, [*(f"c{index}" for index in range(len(source.names))), *added])
    assert layout
    if header and layout.header and len(layout.header) < layout.width:
        header = header[1:]
    _write_text(engine, rows, header, layout.dialect, output_path, file_name)


def _build_json_value_sql(frame: Frame, field: str, engine: Engine) -> str:
    """Return SQL for an added value: a number or an internal identifier, so never escaped."""
    text = f"CAST({field} AS STRING)"
    if frame.collect_schema()[field] == nw.String:
        text = f"'\"' || {text} || '\"'"
    return f"coalesce({text}, 'null')"


def _write_text(
    engine: Engine,
    rows: Frame,
    header: Sequence[str] | None,
    dialect: CsvDialect | None,
    output_path: Path,
    file_name: str,
) -> None:
    """Write `rows` as delimited text or, without a `dialect`, as raw lines."""
    delimiter = dialect.delimiter if dialect else None
    dialect = dialect or CsvDialect()
    with (
        tempfile.TemporaryDirectory(dir=engine.temporary_directory) as directory,
        open_compressed(output_path, "wb", _get_compression_suffix(file_name)) as raw,
        io.TextIOWrapper(raw, dialect.encoding, newline="") as file,
    ):
        if header:
            writer = csv.writer(file, delimiter=dialect.delimiter, lineterminator=dialect.newline)
            writer.writerow(header)
        for path in engine.write_delimited(rows, Path(directory), delimiter, dialect.newline):
            with path.open(encoding="utf-8", newline="") as part:
                shutil.copyfileobj(part, file, 2**20)
