"""Assignment of modalities to a table's columns, and conversion of their values."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import narwhals as nw

from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.tables.content.column import DIGEST, ContentColumn, ContentSegment, Modality
from heldout.tables.content.detection import detect_modality, find_base_directory, needs_flattening
from heldout.tables.content.streaming import iter_parquet_batches
from heldout.tables.content.values import (
    decode_source,
    decode_vectors,
    flatten_text,
    parse_nested,
    resolve_source,
)
from heldout.tables.engines.base import Engine, Frame
from heldout.tables.table import ROW, Table

ValueReader = Callable[[], Iterator[Any]]
_SAMPLE_SIZE = 200
_MAX_SAMPLE_BYTES = 4 * 2**20


def open_contents(
    table: Table,
    declared: Mapping[str, Modality],
    skipped: Collection[str] = (),
    inherited: Mapping[str, Modality] | None = None,
) -> Table:
    """Extend `contents` and `unopened`. Declared text columns turn off the detection of others.

    `inherited` are the modalities that the other table of a pair has for the same columns.
    """
    if not table.source:
        return table
    contents, unopened, frame = dict(table.contents), dict(table.unopened), table.frame
    directory = table.source.directory or Path.cwd()
    inherited = {**(inherited or {}), **table.source.modalities}
    names = _select_candidates(table, declared, skipped)
    readers = {name: _create_reader(table, name) for name in names}
    for name, sample in _sample_columns(table, readers).items():
        modality, description = declared.get(name) or inherited.get(name), None
        if modality is None:
            modality, description = detect_modality(sample, directory)
            if modality == "text" and "text" in declared.values():
                continue
        unopened.pop(name, None)
        if description:
            unopened[name] = description
        if modality is None:
            continue
        converted: Frame | None = None
        if modality == "text":
            contents[name] = ContentColumn("text")
            if needs_flattening(sample):
                contents[name] = ContentColumn("text", is_flattened=True)
                converted = _convert_texts(table.engine, readers[name], name)
        else:
            segment = _open_segment(table.engine, readers[name], name, modality, sample, directory)
            has_paths = modality == "image" and all(
                isinstance(value, str) and isinstance(decode_source(value), str) for value in sample
            )
            converted = None if has_paths else segment.digests
            if modality == "image" and all(isinstance(v, dict) and v.get("path") for v in sample):
                has_paths, converted = True, _read_struct_paths(table.engine, readers[name])
            contents[name] = ContentColumn(modality, (segment,), has_paths)
        if converted is not None:
            field = table.fields[name]
            values = converted.select(ROW, nw.col(DIGEST).alias(field))
            frame = frame.drop(field).join(values, on=ROW)
    if frame is not table.frame:
        frame = table.engine.cache(frame.select(*table.fields.values(), ROW).sort(ROW))
    return replace(table, frame=frame, contents=contents, unopened=unopened)


def _select_candidates(
    table: Table, declared: Mapping[str, Modality], skipped: Collection[str]
) -> list[str]:
    schema = table.frame.collect_schema()
    for name, modality in declared.items():
        if schema[table.fields[name]] != nw.String:
            raise HeldoutError(
                f"--{modality} names {name!r}, which holds single numbers or dates in "
                f"{table.source_name}."
            )
    return [
        name
        for name, field in table.fields.items()
        if schema[field] == nw.String and (name in declared or name not in skipped)
    ]


def _create_reader(table: Table, name: str) -> ValueReader:
    """Return a function that yields the column's stored values as PyArrow arrays, in row order."""
    source, engine, field = table.source, table.engine, table.fields[name]
    assert source

    @cache
    def export_column() -> list[Path]:
        frame = source.get_stored_frame() if field in source.nested_fields else table.frame
        ordered = frame.select(ROW, field).sort(ROW).select(field)
        return engine.write_parquet(ordered, engine.new_temporary_path())

    def read_values() -> Iterator[Any]:
        import pyarrow as pa

        if field in source.nested_fields and source.parquet_paths:
            # The engine would copy the column, which can be most of the file.
            batches = iter_parquet_batches(source.parquet_paths, name)
        elif field in source.nested_fields and source.arrow_table is not None:
            batches = source.arrow_table.select([field]).to_batches(1024)
        else:
            batches = iter_parquet_batches(export_column())
        for batch in batches:
            values = batch.column(0) if batch.num_columns else pa.nulls(len(batch), pa.string())
            yield getattr(values, "storage", values)

    return read_values


def _sample_columns(table: Table, readers: Mapping[str, ValueReader]) -> dict[str, list[Any]]:
    """Return the first non-null values of each column."""
    assert table.source
    engine, nested = table.engine, table.source.nested_fields
    flat = {name: field for name in readers if (field := table.fields[name]) not in nested}
    samples: dict[str, list[Any]] = {name: [] for name in readers}
    if flat:
        first_rows = table.frame.filter(nw.col(ROW) < _SAMPLE_SIZE).select(*flat.values())
        rows = engine.fetch_rows(first_rows.head(_SAMPLE_SIZE))
        for index, (name, field) in enumerate(flat.items()):
            samples[name] = [row[index] for row in rows if row[index]]
            if len(samples[name]) < len(rows) / 10:
                present = table.frame.filter(nw.col(field) != "").select(field).head(_SAMPLE_SIZE)
                samples[name] = [value for (value,) in engine.fetch_rows(present)]
    for name in readers.keys() - flat.keys():
        samples[name] = _sample_nested_values(readers[name])
    return samples


def _sample_nested_values(read_values: ValueReader) -> list[Any]:
    for values in read_values():
        if values.null_count < len(values):
            count = _MAX_SAMPLE_BYTES * len(values) // max(values.get_total_buffer_size(), 1)
            cells = (cell.as_py() for cell in values if cell.is_valid)
            try:
                return list(islice(cells, min(max(count, 20), _SAMPLE_SIZE)))
            except (ValueError, OverflowError):
                # Python cannot hold every nested time, and such a value is no content.
                return [{}]
    return []


def _convert_texts(engine: Engine, read_values: ValueReader, name: str) -> Frame:
    report_progress(f"Reading the texts in {name}")
    batches = (
        [flatten_text(parse_nested(value)) or _keep_string(value) for value in values.to_pylist()]
        for values in read_values()
    )
    return _store_strings(engine, batches)


def _read_struct_paths(engine: Engine, read_values: ValueReader) -> Frame:
    batches = (
        [cell["path"].as_py() if cell.is_valid else None for cell in values]
        for values in read_values()
    )
    return _store_strings(engine, batches)


def _keep_string(value: Any) -> str | None:
    return value if isinstance(value, str) and value != "[]" else None


def _open_segment(
    engine: Engine,
    read_values: ValueReader,
    name: str,
    modality: Modality,
    sample: list[Any],
    directory: Path,
) -> ContentSegment:
    dimension = None
    if modality == "embedding":
        vectors = (vector for vector in map(parse_nested, sample) if isinstance(vector, list))
        dimension = max(map(len, vectors), default=0)
    else:
        directory = find_base_directory(sample, directory)

    def iterate_digests() -> Iterator[list[str | None]]:
        row_count = 0
        for values in read_values():
            digests: list[str | None] = [None] * len(values)
            if dimension is None:
                digests = [_hash_source(resolve_source(v, directory)) for v in values.to_pylist()]
            else:
                for index, vector in zip(*decode_vectors(values, dimension, name), strict=True):
                    # A zero vector stands for a missing one.
                    digests[index] = _hash_source(vector.tobytes()) if vector.any() else None
            row_count += len(values)
            report_progress(f"Reading {name}: {row_count:,} rows")
            yield digests

    digests = _store_strings(engine, iterate_digests())
    return ContentSegment(read_values, digests, directory, dimension=dimension)


def _hash_source(source: Path | bytes | None) -> str | None:
    """Return a digest of the content or, for a file that cannot be read, of its path."""
    if isinstance(source, Path):
        if os.path.isfile(source) and os.access(source, os.R_OK) and source.stat().st_size:
            with source.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:24]
        source = os.fsencode(source)
    return hashlib.sha256(source).hexdigest()[:24] if source else None


def _store_strings(engine: Engine, batches: Iterable[list[str | None]]) -> Frame:
    """Return ROW and, in DIGEST, the strings. They pass through a file to bound the memory."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path, schema = engine.new_temporary_path(".parquet"), pa.schema([(DIGEST, pa.string())])
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for batch in batches:
            writer.write_batch(pa.record_batch([batch], schema=schema))
    return engine.read_parquet([path], None)[1].rename({"c0": DIGEST})
