"""Conversions between DuckDB's types and those of a `Table`."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from heldout.tables.engines.base import Array, ColumnKind
from heldout.tables.inference.date_formats import ISO

_EARLIEST = "TIMESTAMP '0999-12-31'"
_INTEGERS = {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"}
_LONG_INTEGERS = {"ubigint", "hugeint", "uhugeint", "bignum"}


def get_stored_kind(field: str, dtype: Any) -> tuple[ColumnKind | Literal["long"], str]:
    if dtype.id in _INTEGERS or "null" in dtype.id:
        return "integer", field
    if dtype.id in _LONG_INTEGERS or (dtype.id == "decimal" and str(dtype).endswith(",0)")):
        return "long", field
    if dtype.id in ("float", "double", "decimal"):
        return "float", field
    if dtype.id == "interval":
        return "float", f"epoch({field})"
    if dtype.id == "boolean":
        return "boolean", field
    if dtype.id == "timestamptz_ns":
        # DuckDB 2.0.0 has no direct cast to TIMESTAMP.
        return "time", f"{field}::TIMESTAMP_NS::TIMESTAMP"
    if dtype.id == "timestamp with time zone":
        return "time", f"make_timestamp(epoch_us({field}))"
    if dtype.id == "date" or dtype.id.startswith("timestamp"):
        return "time", f"{field}::TIMESTAMP"
    return "text", field


def build_strptime_sql(sql: str, date_format: str, quote_literal: Callable[[str], str]) -> str:
    if date_format != ISO:
        # %Y takes "24" for the year 24. Treat years before 1000 as parse failures.
        time = f"try_strptime({sql}, {quote_literal(date_format)})::TIMESTAMP"
        return f"nullif(greatest({time}, {_EARLIEST}), {_EARLIEST})"
    # The quicker cast drops an offset, and both would take 01-02-24 for the year 1.
    return (
        f"CASE WHEN {sql} LIKE '____-__-__' OR {sql} LIKE '____-__-_____:__:__' "
        f"THEN try_cast({sql} AS TIMESTAMP) WHEN {sql} LIKE '____-%' "
        f"THEN make_timestamp(epoch_us(try_cast({sql} AS TIMESTAMPTZ))) END"
    )


def fill_masked(values: Array) -> Array:
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not values.mask.any():
        return values.data
    if values.dtype.kind in "biuf":
        return np.ma.filled(values.astype(float), np.nan)
    filled = values.data.copy()
    filled[values.mask] = None
    return filled
