"""Conversion of in-memory time columns to numbers."""

from datetime import UTC, date, datetime
from numbers import Number
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.factorize import MISSING, Array, factorize_sorted, get_unique_values, is_missing


def to_timestamps(values: Array, name: Any) -> tuple[Array, bool]:
    """Return numbers, masked where missing, and whether they are datetimes in microseconds."""
    if values.dtype.kind not in "biufmM":
        values = _convert_objects(values, name)
    mask, array = is_missing(values), np.asarray(values)
    if is_datetime := array.dtype.kind in "mM":
        array = array.astype(f"{array.dtype.kind}8[us]")
    # Narrow types would overflow when the gap is added.
    numbers = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
    return np.ma.MaskedArray(numbers, mask) if mask.any() else numbers, is_datetime


def format_time(time: float, is_datetime: bool) -> str:
    if is_datetime:
        return str(np.datetime_as_string(np.datetime64(int(time), "us"), unit="auto"))[:16]
    return f"{time:.10g}"


def _convert_objects(values: Array, name: Any) -> Array:
    """Convert strings or Python objects to datetimes or numbers, once per unique value."""
    codes = factorize_sorted(values)
    unique = get_unique_values(values, codes).tolist()
    if all(isinstance(value, Number) for value in unique):
        converted = np.array(unique or [0])
        converted = converted.astype(float) if converted.dtype == object else converted
    elif all(isinstance(value, date | np.datetime64) for value in unique):
        converted = np.array([_to_naive_utc(value) for value in unique], dtype="M8[us]")
    elif all(isinstance(value, str) for value in unique):
        converted = _parse_strings(unique, str(name))
    else:
        raise HeldoutError(f"{name!r} must hold dates or numbers, and only one of the two.")
    return np.ma.MaskedArray(converted[codes], codes == MISSING)


def _to_naive_utc(value: Any) -> Any:
    is_aware = isinstance(value, datetime) and value.tzinfo
    return value.astimezone(UTC).replace(tzinfo=None) if is_aware else value


def _parse_strings(texts: list[str], name: str) -> Array:
    """Parse with the same rules as a column in a file."""
    from heldout.tables.inference.time_column import parse_time_column
    from heldout.tables.loading import create_engine, open_table
    from heldout.tables.table import ROW

    data = {name: np.array(texts, dtype=object)}
    with create_engine(data) as engine:
        table = parse_time_column(open_table(data, engine=engine), name)
        return engine.to_numpy(table.frame.sort(ROW))[table.fields[name]]
