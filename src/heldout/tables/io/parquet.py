"""Parquet through PyArrow, which preserves the types and names that the engines would change."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import Array, Engine, Frame
from heldout.tables.table import ROW, Table

_CELLS_PER_BATCH = 5_000_000
_OBJECT_TYPES = r"null|decimal|date|time[36]|\w*binary|extension<arrow"


def write_frame(engine: Engine, frame: Frame, names: Sequence[str], path: Path) -> None:
    """Write `frame` to one Parquet file, with `names` as its column names."""
    schema, batches = _export_frame(engine, frame)
    schema = pa.schema([pa.field(n, field.type) for n, field in zip(names, schema, strict=True)])
    _write_batches((batch.columns for batch in batches), schema, path)


def copy_rows(table: Table, selection: Frame, added_names: Sequence[str], path: Path) -> None:
    """Copy the rows that `selection` lists by `ROW`, appending its other columns."""
    schema, batches = _select_rows(table, selection, added_names)
    _write_batches(batches, schema, path, use_int96=_has_int96(table.files[0]))


def read_with_stored_types(table: Table, indices: Array | None = None) -> Any:
    """Return the table's rows, or those at `indices`, as a pandas DataFrame."""
    import pandas as pd

    assert table.source
    schema, batches = _select_rows(table, table.frame.select(ROW), [])
    data = pa.Table.from_batches((pa.record_batch(b, schema=schema) for b in batches), schema)
    names = {i: n for i, n in enumerate(table.source.names) if not n.startswith("__index_level_")}
    data = data.select(list(names))
    has_nulls = [column.null_count > 0 for column in data.columns]
    if indices is not None:
        data = pa.table([take_values(column, indices) for column in data.columns], data.schema)
    if metadata := schema.pandas_metadata:
        # A named index is a column everywhere else in heldout.
        metadata |= {"index_columns": [], "column_indexes": []}
        data = data.replace_schema_metadata({"pandas": json.dumps(metadata)})

    def get_pandas_dtype(dtype: pa.DataType) -> Any:
        # These types would otherwise become Python objects.
        is_object = re.match(_OBJECT_TYPES, str(dtype)) or pa.types.is_nested(dtype)
        return pd.ArrowDtype(dtype) if is_object and not metadata else None

    result = data.to_pandas(types_mapper=get_pandas_dtype)
    for index, column in enumerate(data.columns):
        is_exact = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
        if is_exact and has_nulls[index] and isinstance(result.dtypes.iloc[index], np.dtype):
            nullable_dtype = pd.array(np.empty(0, column.type.to_pandas_dtype())).dtype
            result.isetitem(index, nullable_dtype.__from_arrow__(column))
    return result.set_axis(list(names.values()), axis="columns")


def take_values(column: Any, indices: Array) -> Any:
    try:
        return column.take(indices)
    except pa.ArrowNotImplementedError:
        # PyArrow has no take kernel for string and binary views.
        array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        return pa.concat_arrays([array[:0], *(array.slice(i, 1) for i in indices.tolist())])


def _select_rows(
    table: Table, selection: Frame, added_names: Sequence[str]
) -> tuple[pa.Schema, Iterator[list[pa.Array]]]:
    """Return the output schema, and the columns of the selected rows in batches."""
    source = table.source
    assert source
    file_schema = _read_common_schema(source.parquet_paths)
    # Hive partition columns exist only in directory names, which the engine has parsed.
    partition_fields = [f"c{index}" for index in range(len(file_schema), len(source.names))]
    if partition_fields:
        selection = source.get_stored_frame().select(ROW, *partition_fields).join(selection, on=ROW)
    selection_schema, selection_batches = _export_frame(table.engine, selection.sort(ROW))
    schema = file_schema
    names = [*source.names[len(file_schema) :], *added_names]
    for name, dtype in zip(names, selection_schema.types[1:], strict=True):
        schema = schema.append(pa.field(name, dtype))

    def iterate_columns() -> Iterator[list[pa.Array]]:
        start, pending = 0, pa.RecordBatch.from_pylist([], selection_schema)
        for batch in _iterate_batches(source.parquet_paths):
            end = start + len(batch)
            while not len(pending) or pending[ROW][-1].as_py() < end:
                if (following := next(selection_batches, None)) is None:
                    break
                pending = pa.concat_batches([pending, following])
            indices = pending[ROW].to_numpy() - start
            count = int(np.searchsorted(indices, len(batch)))
            if count:
                columns = _conform_columns(batch, file_schema)
                if count < len(batch):
                    columns = [take_values(column, indices[:count]) for column in columns]
                yield [*columns, *pending[:count].columns[1:]]
            start, pending = end, pending[count:]

    return schema, iterate_columns()


def _read_common_schema(paths: Sequence[Path]) -> pa.Schema:
    schemas = []
    for path in paths:
        with _open_file(path) as file:
            schemas.append(file.schema_arrow)
    if all(schema.equals(schemas[0]) for schema in schemas):
        return schemas[0]
    try:
        unified = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise HeldoutError(f"The Parquet files have incompatible schemas: {error}.") from error
    return pa.schema([field.with_nullable(True) for field in unified], unified.metadata)


def _conform_columns(batch: pa.RecordBatch, schema: pa.Schema) -> list[pa.Array]:
    if batch.schema.equals(schema):
        return batch.columns
    return [
        batch[field.name].cast(field.type)
        if field.name in batch.schema.names
        else pa.nulls(len(batch), field.type)
        for field in schema
    ]


def _export_frame(engine: Engine, frame: Frame) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    paths = engine.write_parquet(frame, engine.new_temporary_path())
    return _read_common_schema(paths), _iterate_batches(paths)


def _has_int96(path: Path) -> bool:
    return any(column.physical_type == "INT96" for column in pq.read_metadata(path).schema)


def _open_file(path: Path) -> pq.ParquetFile:
    # Spark's INT96 timestamps hold microseconds, and years that overflow as nanoseconds.
    is_from_spark = pq.read_metadata(path).created_by.startswith("parquet-mr")
    return pq.ParquetFile(path, coerce_int96_timestamp_unit="us" if is_from_spark else "ns")


def _iterate_batches(paths: Iterable[Path]) -> Iterator[pa.RecordBatch]:
    for path in paths:
        with _open_file(path) as file:
            batch_size = min(_CELLS_PER_BATCH // len(file.schema), 2**20)
            # Nested dictionaries cannot be read across row groups.
            for index in range(file.num_row_groups):
                yield from file.iter_batches(batch_size, row_groups=[index])


def _write_batches(
    batches: Iterable[list[pa.Array]], schema: pa.Schema, path: Path, use_int96: bool = False
) -> None:
    with pq.ParquetWriter(
        path,
        schema,
        # Dictionary encoding of floats is slow, and rarely makes a file smaller.
        use_dictionary=any(map(pa.types.is_nested, schema.types))
        or [field.name for field in schema if not pa.types.is_floating(field.type)],
        use_compliant_nested_type=False,  # Keeps the names of list items.
        use_deprecated_int96_timestamps=use_int96,
    ) as writer:
        for columns in batches:
            writer.write_batch(pa.record_batch(columns, schema=schema))
