"""Reading in-memory tables: pandas, Polars, PyArrow, DuckDB, Spark and NumPy."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.tables.content.detection import MAX_ID_BYTES
from heldout.tables.engines.base import Array, Engine
from heldout.tables.inference.column_types import build_typed_table
from heldout.tables.table import (
    ROW,
    ReadOptions,
    Table,
    TableSource,
    assign_fields,
    deduplicate_names,
)

Library = Literal["pandas", "polars", "arrow", "duckdb", "spark", "numpy"]
# The column names, and a function that selects columns by index, as c0, c1, ... with `ROW`.
Adapter = tuple[Sequence[object], Callable[[Sequence[int]], Any]]


def detect_library(data: Any) -> Library | None:
    """Identify the library by the class's module name, so that none has to be imported."""
    classes = {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(data).__mro__}
    if ("pandas", "DataFrame") in classes:
        return "pandas"
    if classes & {("polars", "DataFrame"), ("polars", "LazyFrame")}:
        return "polars"
    if classes & {("pyarrow", "Table"), ("pyarrow", "RecordBatch")}:
        return "arrow"
    if ("pyspark", "DataFrame") in classes:
        return "spark"
    if type(data).__name__ == "DuckDBPyRelation":
        return "duckdb"
    return "numpy" if isinstance(data, Mapping) else None


def read_memory(
    data: Any,
    source_name: str,
    options: ReadOptions,
    engine: Engine,
    columns: Iterable[str | int] | None,
) -> Table:
    library = detect_library(data)
    if library is None:
        raise HeldoutError(
            "The data must be a path, a pandas, Polars, PyArrow, DuckDB or Spark table, or a dict "
            f"of arrays, not {type(data).__name__}."
        )
    arrow_table, nested_fields = None, frozenset[str]()
    if library in ("duckdb", "spark"):
        # A query's row order can differ between executions, so one result is materialised.
        names = deduplicate_names(data.columns)
        fields = assign_fields(names, source_name, columns)
        stored = engine.read_query(data)
    else:
        adapters = {
            "pandas": _adapt_pandas,
            "polars": _adapt_polars,
            "arrow": _adapt_arrow,
            "numpy": _adapt_numpy,
        }
        labels, select_columns = adapters[library](data)
        names = deduplicate_names(labels)
        fields = assign_fields(names, source_name, columns)
        selected = select_columns([int(field[1:]) for field in fields.values()])
        stored = engine.read_native(selected)
        if hasattr(selected, "schema"):
            arrow_table = selected
            nested_fields = frozenset(f.name for f in selected.schema if _is_nested_type(f.type))
    source = TableSource(
        "memory",
        names,
        options,
        get_stored_frame=lambda: stored,
        nested_fields=nested_fields,
        arrow_table=arrow_table,
    )
    # A copy is faster to scan, which is worthwhile unless only a few columns are requested.
    copy = library in ("polars", "numpy") or (library in ("pandas", "arrow") and columns is None)
    return build_typed_table(stored, fields, engine, source_name, source, copy=copy)


def _is_nested_type(dtype: Any) -> bool:
    return dtype.num_fields > 0 or "binary" in str(dtype)


def _adapt_pandas(data: Any) -> Adapter:
    import pandas as pd
    import pyarrow as pa

    column_names = list(map(str, data.columns))
    levels = [i for i, name in enumerate(data.index.names) if name is not None]
    levels = [level for level in levels if str(data.index.names[level]) not in column_names]

    def get_column(index: int) -> Any:
        if index < len(levels):
            return pd.Series(data.index.get_level_values(levels[index]))
        return data.iloc[:, index - len(levels)].reset_index(drop=True)

    def select_columns(indices: Sequence[int]) -> Any:
        columns = {f"c{index}": _cast_series(get_column(index)) for index in indices}
        columns[ROW] = pd.Series(np.arange(len(data)))
        return pa.table(
            {
                name: _cast_arrow_column(pa.array(cells, from_pandas=True))
                for name, cells in columns.items()
            }
        )

    return [*(data.index.names[level] for level in levels), *column_names], select_columns


def _cast_series(series: Any) -> Any:
    """Cast the series to a dtype that the engines support."""
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _cast_series(pd.Series(dtype.categories))
        if categories.dtype.kind in "iub":
            categories = categories.convert_dtypes()
        return pd.Series(categories.array.take(series.cat.codes.to_numpy(), allow_fill=True))
    if isinstance(dtype, pd.SparseDtype):
        return _cast_series(series.sparse.to_dense())
    if isinstance(dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if dtype == np.float16:
        return series.astype(float)
    if not (dtype == np.object_ or dtype.kind == "c" or isinstance(dtype, pd.IntervalDtype)):
        return series
    inferred_type = pd.api.types.infer_dtype(series.dropna())
    if inferred_type in ("datetime", "datetime64", "date"):
        return pd.to_datetime(series, utc=True).dt.tz_localize(None)
    if inferred_type in ("floating", "mixed-integer-float", "decimal", "empty"):
        return series.where(series.notna(), np.nan).astype(float)
    if inferred_type == "boolean":
        return series.astype("boolean")
    if inferred_type == "integer" and max(map(abs, series.dropna())) < 2**63:
        return series.astype("Int64")
    if inferred_type == "string":
        return series
    if (nested := _convert_nested_cells(series.where(series.notna(), None))) is not None:
        return pd.Series(pd.arrays.ArrowExtensionArray(nested))
    return series.astype(object).map(_format_cell, na_action="ignore")


def _convert_nested_cells(cells: Any) -> Any:
    """Return lists, arrays, dicts or long bytes of one type as a PyArrow array, or else None."""
    first = next((cell for cell in cells if cell is not None), None)
    is_blob = isinstance(first, bytes) and len(first) > MAX_ID_BYTES
    if not (is_blob or isinstance(first, list | dict | np.ndarray)):
        return None
    import pyarrow as pa

    try:
        array = pa.array(list(cells))
    except (pa.ArrowException, OverflowError):
        return None
    if str(array.type) == "list<item: halffloat>":
        return array.cast(pa.list_(pa.float32()))
    return None if "struct<>" in str(array.type) else array


def _format_cell(cell: object) -> str:
    # NumPy abbreviates a long array, which would make different arrays equal.
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


class _ArrowStream:
    """Exposes only the Arrow C stream, since DuckDB imports PyArrow for a Polars table."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)


def _adapt_polars(data: Any) -> Adapter:
    import polars as pl

    schema = data.collect_schema()

    def cast_column(index: int, dtype: Any) -> Any:
        column = pl.nth(index)
        if dtype == pl.Object:
            return column.map_elements(str, return_dtype=pl.String)
        if dtype == pl.Null:
            return column.cast(pl.Int64)
        is_128_bit = str(dtype) in ("Int128", "UInt128")
        return (
            column.cast(pl.String) if is_128_bit or dtype in (pl.Categorical, pl.Enum) else column
        )

    def select_columns(indices: Sequence[int]) -> Any:
        dtypes = schema.dtypes()
        columns = (cast_column(index, dtypes[index]).alias(f"c{index}") for index in indices)
        rows = pl.int_range(pl.len(), dtype=pl.Int64).alias(ROW)
        selected = data.lazy().select(*columns, rows).collect()
        if any(dtype.is_nested() or dtype == pl.Binary for dtype in selected.dtypes):
            return selected.to_arrow()
        return _ArrowStream(selected)

    return schema.names(), select_columns


def _cast_arrow_column(column: Any) -> Any:
    """Cast the Arrow types that DuckDB cannot scan."""
    import pyarrow as pa

    if pa.types.is_duration(column.type):
        # In a coarser unit, the NaT under a null overflows DuckDB's own conversion.
        return column.cast(pa.duration("us"), safe=False)
    if pa.types.is_decimal256(column.type):
        return column.cast(pa.float64() if column.type.scale else pa.string())
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column


def _adapt_arrow(data: Any) -> Adapter:
    import pyarrow as pa

    def select_columns(indices: Sequence[int]) -> Any:
        columns = {f"c{index}": _cast_arrow_column(data.column(index)) for index in indices}
        return pa.table({**columns, ROW: np.arange(data.num_rows)})

    return data.schema.names, select_columns


def _adapt_numpy(data: Mapping[Any, Any]) -> Adapter:
    arrays = [np.asanyarray(values) for values in data.values()]
    for name, array in zip(data, arrays, strict=True):
        if array.ndim != 1:
            raise HeldoutError(
                f"The column {name!r} must be one-dimensional: give embeddings as a list column "
                "of a pandas, Polars or PyArrow table."
            )
        if len(array) != len(arrays[0]):
            raise HeldoutError(
                f"The column {name!r} has {len(array):,} values, but the first has "
                f"{len(arrays[0]):,}."
            )

    def select_columns(indices: Sequence[int]) -> Any:
        columns = {f"c{index}": _cast_array(arrays[index]) for index in indices}
        return {**columns, ROW: np.arange(len(arrays[0]))}

    return list(data), select_columns


def _cast_array(array: Array) -> Array:
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.array(None), array.data)
    kind = array.dtype.kind
    if kind in "Mm":
        return array.astype(f"{kind}8[us]")
    if kind in "biuf":
        dtype = float if kind == "f" and array.itemsize != 4 else array.dtype.newbyteorder("=")
        return np.ascontiguousarray(array, dtype=dtype)
    cells = array.astype(str).tolist() if kind in "SU" else array.tolist()
    types = set(map(type, cells))
    if not types <= {str, type(None)}:
        cells = [None if _is_missing(cell) else cell for cell in cells]
        cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
        types = set(map(type, cells)) - {type(None)}
        if types == {int, float}:
            return np.array(cells, dtype=float)
        if len(types) > 1 or not types <= {int, float, bool}:
            cells = [None if cell is None else str(cell) for cell in cells]
    return np.array(cells, dtype=object)


def _is_missing(cell: object) -> bool:
    is_null_type = type(cell).__name__ in ("NoneType", "NAType", "NaTType")
    return is_null_type or (
        isinstance(cell, float | np.floating | np.datetime64) and bool(cell != cell)
    )
