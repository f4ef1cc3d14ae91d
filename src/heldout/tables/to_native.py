"""Conversion of results to the table type that the user passed, with its columns unchanged."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import narwhals as nw
import numpy as np

from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import Array, Frame
from heldout.tables.io.memory import detect_library
from heldout.tables.loading import open_table
from heldout.tables.table import ROW, Table


def take_rows(data: Any, table: Table, selection: Frame | Array) -> Any:
    """Return the rows of `data` in `selection` (a frame with `ROW`, or indices), in order."""
    engine, library = table.engine, detect_library(data)
    if library in (None, "duckdb", "spark") and not _is_local_parquet(data, table):
        selected = (
            engine.from_numpy({ROW: selection}) if isinstance(selection, np.ndarray) else selection
        )
        names, rows = _get_all_columns(data, table)
        return _convert_frame(
            data, table, rows.join(selected.select(ROW), on=ROW, how="semi"), names
        )
    indices = (
        selection
        if isinstance(selection, np.ndarray)
        else engine.to_numpy(selection.select(ROW))[ROW]
    )
    sorted_indices = np.sort(indices)
    if library is None:
        return read_pandas(table, sorted_indices)
    if library == "numpy":
        return {name: np.asanyarray(values)[sorted_indices] for name, values in data.items()}
    if library == "polars":
        return _match_laziness(data, data.lazy().collect()[sorted_indices])
    if library == "arrow":
        from heldout.tables.io.parquet import take_values

        columns = [take_values(column, sorted_indices) for column in data.columns]
        return type(data).from_arrays(columns, schema=data.schema)
    return data.take(sorted_indices)


def append_columns(
    data: Any, table: Table, frame: Frame, names: Mapping[str, str] | None = None
) -> Any:
    """Return `data` with the columns of `frame` appended, joined on `ROW`, renamed by `names`."""
    if _is_local_parquet(data, table):
        data = read_pandas(table)
    library = detect_library(data)
    fields = [field for field in frame.collect_schema().names() if field != ROW]
    added_names = [(names or {}).get(field, field) for field in fields]
    assert table.source
    if conflicts := set(added_names).intersection(table.source.names):
        raise HeldoutError(f"{table.source_name} already has a column {min(conflicts)!r}.")
    frame = frame.select(ROW, *(nw.col(field).alias(f"a{i}") for i, field in enumerate(fields)))
    if library in (None, "duckdb", "spark"):
        column_names, rows = _get_all_columns(data, table)
        return _convert_frame(
            data, table, rows.join(frame, on=ROW, how="left"), [*column_names, *added_names]
        )
    added = dict(zip(added_names, _collect_in_row_order(table, frame), strict=True))
    if library == "numpy":
        return {**data, **{name: _fill_masked(values) for name, values in added.items()}}
    if library == "pandas":
        return _append_to_pandas(data, added)
    if library == "polars":
        series = [_to_polars_series(name, values) for name, values in added.items()]
        return _match_laziness(data, data.lazy().collect().hstack(series))
    import pyarrow as pa

    for name, values in added.items():
        data = data.append_column(name, pa.array(values, from_pandas=True))
    return data


def read_pandas(table: Table, indices: Array | None = None) -> Any:
    """Return a file's table in pandas: Parquet with its stored types, text with inferred ones."""
    if table.source and table.source.parquet_paths:
        from heldout.tables.io.parquet import read_with_stored_types

        return read_with_stored_types(table, indices)
    return _collect_frame(table, table.frame.select(*table.fields.values(), ROW), table.columns)


def _is_local_parquet(data: Any, table: Table) -> bool:
    is_parquet = not detect_library(data) and table.source and table.source.parquet_paths
    return bool(is_parquet and table.frame.implementation.is_duckdb() and find_spec("pandas"))


def _collect_in_row_order(table: Table, frame: Frame) -> Iterator[Array]:
    """Yield each column except `ROW`, for all rows. Null integers and booleans are masked."""
    schema = frame.drop(ROW).collect_schema()
    exact = [name for name, dtype in schema.items() if dtype.is_integer() or dtype == nw.Boolean]
    with_null_flags = (
        frame.with_columns(
            *(nw.col(n).fill_null(False if schema[n] == nw.Boolean else 0) for n in exact),
            *(nw.col(n).is_null().alias(f"no_{n}") for n in exact),
        )
        if exact
        else frame
    )
    arrays, row_count = table.engine.to_numpy(with_null_flags), table.engine.count_rows(table.frame)

    def scatter(name: str, fill_value: object) -> Array:
        values = np.empty(row_count, arrays[name].dtype)
        if len(arrays[ROW]) < row_count:
            values[:] = fill_value
        values[arrays[ROW]] = arrays[name]
        return values

    for name in schema:
        values = scatter(name, 0 if name in exact else None)
        if name in exact and (null_mask := scatter(f"no_{name}", True)).any():
            values = np.ma.MaskedArray(values, null_mask)
        yield values


def _fill_masked(values: Array) -> Array:
    return np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else values


def _append_to_pandas(data: Any, added: Mapping[str, Array]) -> Any:
    import pandas as pd

    result = data.copy(deep=False)
    for name, values in added.items():
        if isinstance(values, np.ma.MaskedArray):
            nullable = pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray
            values = nullable(values.data, values.mask)
        result[name] = pd.Series(values, index=data.index, copy=False)
    return result


def _to_polars_series(name: str, values: Array) -> Any:
    import polars as pl

    if isinstance(values, np.ma.MaskedArray):
        return pl.Series(name, values.data).scatter(np.flatnonzero(values.mask), None)
    if values.dtype == object:
        return pl.Series(name, values.tolist(), dtype=pl.String)
    return pl.Series(name, values, nan_to_null=True)


def _match_laziness(data: Any, result: Any) -> Any:
    return result.lazy() if type(data).__name__ == "LazyFrame" else result


def _get_all_columns(data: Any, table: Table) -> tuple[list[str], Frame]:
    """Return all columns: as stored for a DuckDB or Spark table, and as parsed for a file."""
    source = table.source
    assert source
    if source.input_format == "memory":
        return list(source.names), source.get_stored_frame()
    if len(table.fields) < len(source.names):
        table = open_table(data, source.options, table.engine, warning_category=None)
    return table.columns, table.frame.select(*table.fields.values(), ROW)


def _convert_frame(data: Any, table: Table, frame: Frame, names: list[str]) -> Any:
    if detect_library(data) or frame.implementation.is_spark_like():
        return table.engine.detach_frame(frame.sort(ROW).drop(ROW), names, data)
    return _collect_frame(table, frame, names)


def _collect_frame(table: Table, frame: Frame, names: list[str]) -> Any:
    """Collect the frame in `ROW` order, in pandas or, without pandas, as a dict of arrays."""
    ordered = frame.sort(ROW).drop(ROW)
    if not find_spec("pandas"):
        return dict(zip(names, table.engine.to_numpy(ordered).values(), strict=True))
    return ordered.to_native().df().set_axis(names, axis="columns")
