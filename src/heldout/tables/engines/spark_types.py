"""Conversions from Spark's types to those of a `Table`, in any session time zone."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import Array, ColumnKind
from heldout.tables.inference.date_formats import ISO

_JAVA_CODES = {
    "Y": "yyyy", "y": "yy", "m": "M", "d": "d", "j": "D", "b": "MMM", "B": "MMMM",
    "H": "H", "I": "h", "M": "mm", "S": "ss", "f": "SSSSSS", "p": "a", "z": "XX",
}  # fmt: skip


def build_from_epoch_sql(microseconds: str) -> str:
    return f"timestampadd(MICROSECOND, {microseconds}, TIMESTAMP_NTZ '1970-01-01')"


def build_to_epoch_sql(time: str) -> str:
    return f"timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {time})"


def build_utc_sql(instant: str) -> str:
    return build_from_epoch_sql(f"unix_micros({instant})")


def build_strptime_sql(sql: str, date_format: str, quote_literal: Callable[[str], str]) -> str:
    if date_format == ISO:
        return (
            f"CASE WHEN regexp_like({sql}, '^[0-9]{{4}}-.*:.*([Z+-]|UTC)') "
            f"THEN {build_utc_sql(f'try_cast({sql} AS TIMESTAMP)')} "
            f"WHEN regexp_like({sql}, '^[0-9]{{4}}-[0-9]+-') "
            f"THEN try_cast({sql} AS TIMESTAMP_NTZ) END"
        )
    if date_format.startswith(("%a", "%A")):
        # Spark cannot parse a weekday, and has no need to.
        sql, date_format = f"regexp_replace({sql}, '^[A-Za-z]+', '')", date_format[2:]
    if "%z" in date_format:
        sql = f"regexp_replace({sql}, '([+-][0-9][0-9]):([0-9][0-9])$', '$1$2')"
    else:
        sql, date_format = f"{sql} || ' +0000'", date_format + " %z"
    time = build_utc_sql(f"try_to_timestamp({sql}, {quote_literal(_to_java_pattern(date_format))})")
    if "%y" in date_format:
        # Spark puts every two-digit year after 2000; strptime puts 69 to 99 before it.
        return f"timestampadd(YEAR, if(year({time}) > 2068, -100, 0), {time})"
    return time


def _to_java_pattern(date_format: str) -> str:
    tokens = re.findall(r"%.|[^%]+", date_format)
    pattern = ""
    for index, token in enumerate(tokens):
        if token[0] != "%":
            pattern += "'" + token.replace("'", "''") + "'"
        elif token[1] not in _JAVA_CODES:
            raise HeldoutError(f"The Spark engine cannot read {token} in a date format.")
        else:
            neighbours = tokens[max(index - 1, 0) : index] + tokens[index + 1 : index + 2]
            is_undelimited = token[1] in "mdHI" and any(
                re.match("%[YymdHIM]", n) for n in neighbours
            )
            pattern += _JAVA_CODES[token[1]] * (2 if is_undelimited else 1)
    return pattern


def find_nanosecond_columns(path: Path) -> set[str]:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        schema = pq.ParquetFile(file).schema
    return {c.path for c in schema if re.match(r"Timestamp.*=nanoseconds", str(c.logical_type))}


def get_stored_kind(field: str, dtype: str) -> tuple[ColumnKind | Literal["long"], str]:
    if dtype in ("tinyint", "smallint", "int", "bigint", "void"):
        return "integer", field
    if re.fullmatch(r"decimal.*,0\)", dtype):
        return "long", field
    if dtype in ("float", "double") or dtype.startswith("decimal"):
        return "float", field
    if dtype.startswith("interval day"):
        return "float", f"CAST(CAST({field} AS INTERVAL SECOND) AS DECIMAL(38, 6))"
    if dtype == "boolean":
        return "boolean", field
    if dtype == "date" or dtype.startswith("timestamp_ntz"):
        return "time", f"CAST({field} AS TIMESTAMP_NTZ)"
    if dtype.startswith("timestamp"):
        return "time", build_utc_sql(f"CAST({field} AS TIMESTAMP)")
    return "text", field


def to_numpy(column: Any) -> Array:
    import pyarrow as pa

    if pa.types.is_decimal(column.type) or (pa.types.is_boolean(column.type) and column.null_count):
        column = column.cast(pa.float64())
    return np.require(column.to_numpy(), requirements="W")
