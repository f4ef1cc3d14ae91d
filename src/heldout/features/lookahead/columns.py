"""Converts the input or output table of a feature function to comparable float columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from heldout.core.errors import HeldoutError
from heldout.features.windows import Array

_MISSING_TYPE_NAMES = {"NoneType", "NAType", "NaTType"}


@dataclass(frozen=True)
class ComparableColumn:
    """`values` holds numbers and times as floats, other values as hashes, and NaN if missing."""

    source: Any
    values: Array
    is_float: bool = False

    def format_value(self, row: int) -> str:
        if np.isnan(self.values[row]):
            return "missing"
        return f"{self.values[row]:.10g}" if self.is_float else str(self.source[int(row)])

    def find_differences(self, rows: Array, others: Array) -> Array:
        """Return where `others` differs from the values at `rows` by more than rounding error."""
        values = self.values[rows]
        relative, absolute = self._tolerances
        close = np.isclose(others, values, rtol=relative, atol=absolute, equal_nan=True)
        return ~close

    @cached_property
    def _tolerances(self) -> tuple[float, float]:
        finite = self.values[np.isfinite(self.values)]
        if not (self.is_float and len(finite)):
            return 0.0, 0.0
        distances = np.abs(finite - np.median(finite))
        # A quantile, so that one outlier does not inflate the tolerance.
        spread = (
            np.quantile(distances[distances > 0], 0.8, method="lower") if distances.any() else 0
        )
        with np.errstate(over="ignore"):
            is_float32 = (finite.astype(np.float32) == finite).all() and (finite % 1).any()
        return (1e-5, 1e-5 * spread) if is_float32 else (1e-11, 1e-7 * spread)


def to_comparable_columns(table: Any) -> dict[str, ComparableColumn]:
    return {name: _convert_column(source) for name, source in _extract_columns(table).items()}


def _extract_columns(table: Any) -> dict[str, Any]:
    if is_pandas_series(table):
        table = table.to_frame()
    if is_pandas_dataframe(table):
        levels = [name for name in table.index.names if name is not None]
        indexed = [(name, table.index.get_level_values(name).to_series()) for name in levels]
        pairs = [*indexed, *table.items()]
        return {str(name): nw.from_native(values, series_only=True) for name, values in pairs}
    if isinstance(table, np.ndarray):
        table = dict(enumerate(table.T if table.ndim == 2 else [table]))
    if isinstance(table, Mapping):
        return {str(name): np.asarray(values) for name, values in table.items()}
    frame = nw.from_native(table, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return {frame.name or "0": frame}
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise HeldoutError(f"The function must return a table, not {type(table).__name__}.")
    return dict((frame.collect() if isinstance(frame, nw.LazyFrame) else frame).to_dict())


def _convert_column(source: Any) -> ComparableColumn:
    array = source
    if isinstance(source, nw.Series):
        if source.dtype == nw.Datetime and source.dtype.time_zone:  # type: ignore[attr-defined]
            array = source.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        array = array.to_numpy()
    if array.dtype.kind in "mM":
        ticks = array.astype(f"{array.dtype.kind}8[us]").view(np.int64)
        return ComparableColumn(source, np.where(np.isnat(array), np.nan, ticks))
    if array.dtype.kind in "biuf" and array.ndim == 1:
        return ComparableColumn(source, array.astype(float), array.dtype.kind == "f")
    items = array.tolist()
    try:
        distinct = set(items)
    except TypeError:
        distinct = set(items := list(map(str, items)))
    codes = {item: _encode_value(item) for item in distinct}
    values = np.fromiter(map(codes.__getitem__, items), float, len(items))
    return ComparableColumn(
        source, values, any(isinstance(item, float) and item == item for item in distinct)
    )


def _encode_value(item: Any) -> float:
    if type(item).__name__ in _MISSING_TYPE_NAMES:
        return np.nan
    return float(item) if isinstance(item, Number) else hash(str(item)) % 2**52  # type: ignore[arg-type]
