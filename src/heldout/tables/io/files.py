"""Format detection, which uses file contents and not extensions."""

import os
import re
import shutil
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import Engine
from heldout.tables.inference.column_types import (
    TypeInference,
    attach_read_notes,
    build_typed_table,
    convert_text_frame,
    sample_values,
)
from heldout.tables.inference.value_formats import ParseDefaults
from heldout.tables.io.compression import (
    concatenate_shards,
    decompress_file,
    detect_compression,
    is_json_lines,
)
from heldout.tables.io.converted import ConvertedInput
from heldout.tables.io.delimited import ColumnSelection, open_text, read_delimited
from heldout.tables.io.image_directory import (
    PATH_COLUMN,
    convert_images,
    get_relative_paths,
    is_image_collection,
)
from heldout.tables.io.paths import is_saved_dataset, resolve_paths
from heldout.tables.table import (
    ROW,
    ReadOptions,
    Table,
    TableSource,
    assign_fields,
    deduplicate_names,
)

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARROW_SIGNATURES = (b"ARROW1", b"\xff\xff\xff\xff")
# An .npz file is a ZIP archive whose first member is an .npy file.
_NUMPY_SIGNATURE = re.compile(rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*\.npy", re.DOTALL)
_UNSUPPORTED_SIGNATURES = {
    b"SQLite format": "an SQLite database",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"\x89HDF": "an HDF5 file",
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}


def read_path(
    source_name: str, options: ReadOptions, engine: Engine, columns: ColumnSelection
) -> Table:
    try:
        paths, root = resolve_paths(source_name, engine)
        parquet_path = engine.new_temporary_path(".parquet")
        if converted := _convert_to_parquet(paths, root, parquet_path):
            table = _read_parquet([parquet_path], source_name, options, engine, columns)
            table, paths = _describe_conversion(table, converted, root), list(converted.files)
        else:
            table = _read_files(paths, source_name, options, engine, columns)
    except OSError as error:
        raise HeldoutError(
            f"{error.filename or source_name}: {error.strerror or error}."
        ) from error
    if not engine.fetch_rows(table.frame.select(ROW).head(1)):
        raise HeldoutError(f"{source_name} has column names, but no rows.")
    assert table.source
    source = replace(table.source, root=root)
    if source.input_format != "images":
        source = replace(source, directory=root or paths[0].parent)
    return replace(table, files=tuple(paths), source=source)


def _convert_to_parquet(
    paths: list[Path], root: Path | None, output_path: Path
) -> ConvertedInput | None:
    """Convert an input that the engines cannot read. Return None for any other."""
    if root and is_saved_dataset(root):
        from heldout.tables.io.arrow import convert_saved_dataset

        return convert_saved_dataset(root, output_path)
    if root and is_image_collection(paths):
        return convert_images(paths, root, output_path)
    if all(_read_signature(path).startswith(_ARROW_SIGNATURES) for path in paths):
        from heldout.tables.io.arrow import convert_arrow_files

        return convert_arrow_files(paths, output_path)
    if len(paths) == 1 and _NUMPY_SIGNATURE.match(_read_signature(paths[0])):
        from heldout.tables.io.arrays import convert_arrays

        return convert_arrays(paths[0], output_path)
    return None


def _describe_conversion(table: Table, converted: ConvertedInput, root: Path | None) -> Table:
    assert table.source
    source = replace(
        table.source,
        input_format=converted.input_format,
        path=converted.files[0],
        split_column=converted.split_column,
        default_target=converted.default_target,
        modalities=converted.modalities,
    )
    frame = table.frame
    if root and converted.input_format == "images" and (field := table.fields.get(PATH_COLUMN)):
        # An id in a file name must be equal in the training and the test directory.
        names = np.array(list(map(str, get_relative_paths(converted.files, root))), dtype=object)
        relative = table.engine.from_numpy({ROW: np.arange(len(names)), field: names})
        frame = frame.drop(field).join(relative, on=ROW).select(*table.fields.values(), ROW)
        frame = table.engine.cache(frame.sort(ROW))
        source = replace(source, nested_fields=frozenset([field]))
    notes = (*table.read_notes, *converted.notes)
    return replace(table, frame=frame, source=source, read_notes=notes)


def _read_files(
    paths: list[Path],
    source_name: str,
    options: ReadOptions,
    engine: Engine,
    columns: ColumnSelection,
) -> Table:
    if all(_read_signature(path).startswith(b"PAR1") for path in paths):
        return _read_parquet(paths, source_name, options, engine, columns)
    path = paths[0]
    if len(paths) > 1:
        if not all(map(is_json_lines, paths)):
            raise HeldoutError(
                f"{source_name} holds several files that are not all Parquet, Arrow, JSON Lines "
                "or images: name one file, or a pattern such as '*.parquet'."
            )
        path = engine.new_temporary_path(".jsonl")
        concatenate_shards(paths, path)
    elif detect_compression(path) not in ("", ".gz"):
        path = decompress_file(path, engine.new_temporary_path())
    signature = _read_signature(path)
    for magic, description in _UNSUPPORTED_SIGNATURES.items():
        if signature.startswith(magic):
            raise HeldoutError(
                f"{source_name} is {description}: save it as CSV, Parquet, JSON Lines or Excel."
            )
    if signature.startswith(_WORKBOOK_SIGNATURES):
        from heldout.tables.io.excel import read_excel

        return read_excel(path, source_name, options, engine, columns)
    with open_text(path, options.encoding, source_name) as file:
        text = file.read(4096)
    if text.count("\0") > len(text) // 4:
        raise HeldoutError(f"{source_name} is not text, or needs --encoding, such as utf-16-le.")
    if re.match(r'\ufeff?((//|#|```).*\n)*\s*(\[\s*)?\{\s*["}]', text):
        return _read_json(path, source_name, options, engine, columns)
    return read_delimited(path, source_name, options, engine, columns)


def _read_signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def _transcode_to_utf8(path: Path, encoding: str | None, source_name: str, engine: Engine) -> Path:
    copy = engine.new_temporary_path(".json")
    with open_text(path, encoding, source_name) as file:
        first = file.read(1)
        if not encoding and first != "\ufeff":
            return path
        with copy.open("w", encoding="utf-8") as target:
            target.write(first.removeprefix("\ufeff"))
            shutil.copyfileobj(file, target)
    return copy


def _read_parquet(
    paths: list[Path],
    source_name: str,
    options: ReadOptions,
    engine: Engine,
    columns: ColumnSelection,
) -> Table:
    root = Path(os.path.commonpath([path.parent for path in paths]))
    is_partitioned = len(paths) > 1 and all(
        "=" in p.parent.name and p.parent != root for p in paths
    )
    names, stored = engine.read_parquet(paths, root if is_partitioned else None)
    names = deduplicate_names(names)
    fields = assign_fields(names, source_name, columns)
    # pandas stores an unnamed index as __index_level_N__. As in memory, it is not a column.
    fields = {n: f for n, f in fields.items() if columns or not n.startswith("__index_level_")}
    source = TableSource(
        "parquet", names, options, paths[0], get_stored_frame=lambda: stored, parquet_paths=paths
    )
    return build_typed_table(stored, fields, engine, source_name, source)


def _read_json(
    path: Path, source_name: str, options: ReadOptions, engine: Engine, columns: ColumnSelection
) -> Table:
    names, text = engine.read_json(_transcode_to_utf8(path, options.encoding, source_name, engine))
    fields = assign_fields(names, source_name, columns)
    values = sample_values(engine, text, list(fields.values()))
    inference = TypeInference(
        engine, values, ParseDefaults(options.date_format, decimal_separator=".")
    )
    source = TableSource(
        "json", names, options, path, get_stored_frame=cache(partial(engine.with_row_index, text))
    )
    return attach_read_notes(
        Table(convert_text_frame(text, inference)[0], fields, engine, source_name),
        source,
        inference,
    )
