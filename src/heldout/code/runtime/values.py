"""Inspects the type and shape of a value without running user code."""

import sys
from functools import cache
from typing import Any

import numpy as np

from heldout.code.catalogue.operations import TABLE_PACKAGES

ColumnNames = tuple[str, ...]
_SCALAR_TYPES = (str, bytes, int, float, np.generic)


def get_package(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]


@cache
def _has_shape(kind: type) -> bool:
    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    has_shape = hasattr(kind, "shape") and not issubclass(kind, np.generic | np.dtype)
    return has_shape and not packages.isdisjoint(TABLE_PACKAGES)


def get_shape(value: Any) -> tuple[int, ...]:
    """Return the shape of a table, column, array or list of scalar rows; otherwise `()`."""
    kind: type = type(value)
    if kind is list:
        return (len(value),) if value and _is_scalar_row(value[0]) else ()
    return tuple(value.shape) if _has_shape(kind) else ()


def get_width(value: Any) -> int | None:
    return next(iter(get_shape(value)[1:]), None)


def _is_scalar_row(item: Any) -> bool:
    if type(item) in (list, tuple, dict):
        item = next(iter(item.values() if type(item) is dict else item), None)
    return issubclass(type(item), _SCALAR_TYPES)


def get_column_names(value: Any) -> ColumnNames | None:
    """Return the column names of a pandas or Polars frame; otherwise None."""
    kind: type = type(value)
    if kind.__name__.endswith("DataFrame") and _has_shape(kind):
        columns = value.columns
        return tuple(map(str, columns if type(columns) is list else columns.tolist()))
    return None


def has_type(value: Any, package: str, *names: str) -> bool:
    return type(value).__name__ in names and get_package(value) == package


def is_instance(value: Any, module: str, name: str) -> bool:
    """Return whether `value` is an instance of a class in `module`, without importing it."""
    kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return kind is not None and issubclass(type(value), kind)


def is_pandas(value: Any) -> bool:
    return has_type(value, "pandas", "DataFrame", "Series")


def is_number(value: Any) -> bool:
    """Whether `value` is a number with its own identity; Python interns integers and booleans."""
    return type(value) is float or issubclass(type(value), np.number | np.datetime64)


def is_integer(value: Any) -> bool:
    return type(value) is int or issubclass(type(value), np.integer)


def to_list(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def take_rows(value: Any, positions: Any) -> Any:
    if is_pandas(value):
        return value.iloc[positions]
    if type(value) is list:
        return [value[position] for position in positions]
    return (value.tocsr() if get_package(value) == "scipy" else value)[positions]
