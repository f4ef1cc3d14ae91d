"""The input table in memory, and perturbed copies of it in the same table type."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from heldout.core.errors import HeldoutError
from heldout.features.events import EventTable
from heldout.features.lookahead.columns import to_comparable_columns
from heldout.features.windows import Array
from heldout.keys.parsing import format_key, parse_key
from heldout.tables.loading import open_table
from heldout.tables.table import ROW
from heldout.tables.to_native import take_rows

MAX_SPARK_ROWS = 100_000

_MICROSECONDS_PER_DAY = 86_400_000_000


class PerturbableTable:
    """`times` holds each row's time as a number, and NaN where it is missing."""

    def __init__(self, data: Any, time: str, source_name: str = "The table") -> None:
        self._table, self._restore = _collect_table(data)
        self.columns = to_comparable_columns(self._table)
        self.time_columns = parse_key(time, self.columns, source_name)
        self.time = format_key(self.time_columns)
        self.times, self.time_type = self._read_times()
        self.other_values = [
            column.values for name, column in self.columns.items() if name not in self.time_columns
        ]

    @property
    def has_whole_days(self) -> bool:
        """A date leaves the order of a day's rows unknown; equal timestamps are simultaneous."""
        is_composite = len(self.time_columns) > 1
        return is_composite or not np.nan_to_num(self.times % _MICROSECONDS_PER_DAY).any()

    def format_time(self, row: int) -> str:
        return "-".join(self.columns[name].format_value(row) for name in self.time_columns)

    def make_copy(self, rows: Array, value_rows: Array) -> Any:
        """Return a new table with the times of `rows` and the other values of `value_rows`."""
        table = self._table
        if is_pandas_dataframe(table):
            copy = table.take(value_rows).set_axis(table.index.take(rows))
            for name in (name for name in table.columns if str(name) in self.time_columns):
                copy[name] = table[name].array.take(rows)
            return copy.reset_index(drop=True) if _is_default_index(table.index) else copy
        if isinstance(table, Mapping):
            return {
                name: np.asarray(column)[rows if str(name) in self.time_columns else value_rows]
                for name, column in table.items()
            }
        frame = nw.from_native(table, eager_only=True)
        times = (frame[name][rows] for name in self.time_columns)
        return self._restore(frame[value_rows].with_columns(*times).to_native())

    def trace_by_index(self, output: Any, rows: Array) -> Array | None:
        """Return the input row of each row of a pandas `output`, if its index identifies them."""
        if not (is_pandas_dataframe(self._table) and hasattr(output, "iloc")):
            return None
        index = self._table.index
        input_index = (
            type(index)(range(len(rows))) if _is_default_index(index) else index.take(rows)
        )
        if _is_default_index(output.index) or not input_index.is_unique:
            return None
        positions = input_index.get_indexer(output.index)
        return rows[positions] if (positions >= 0).all() else None

    def _read_times(self) -> tuple[Array, str]:
        sources: Any = {name: self.columns[name].source for name in self.time_columns}
        if isinstance(sources[self.time_columns[0]], nw.Series):
            first, *others = (nw.maybe_reset_index(s).alias(name) for name, s in sources.items())
            sources = first.to_frame().with_columns(*others).to_native()
        events = EventTable(open_table(sources), self.time)
        table = events.table
        ordered = table.frame.sort(ROW).select(time=table.col(self.time))
        times = to_comparable_columns(table.engine.to_numpy(ordered))["time"].values
        return times, "+".join(events.get_time_types())


def _is_default_index(index: Any) -> bool:
    is_unnamed_integer = index.name is None and index.dtype.kind == "i"
    return bool(is_unnamed_integer and (index == np.arange(len(index))).all())


def _collect_table(data: Any) -> tuple[Any, Callable[[Any], Any]]:
    """Return `data` as an eager table, and a function that converts back to its type."""
    if isinstance(data, str | os.PathLike):
        table = open_table(data)
        data = take_rows(data, table, table.frame.select(ROW))
    frame = None if is_pandas_dataframe(data) else nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.LazyFrame):
        if not (frame is None or isinstance(frame, nw.DataFrame | Mapping)):
            raise HeldoutError(f"The data must be a table or a path, not {type(data).__name__}.")
        return data, lambda table: table
    if frame.implementation.is_polars():
        return data.collect(), lambda table: table.lazy()
    if frame.implementation.is_duckdb():
        return frame.collect().to_native(), nw.get_native_namespace(frame).from_arrow
    head = data.limit(MAX_SPARK_ROWS + 1).toArrow()
    if len(head) > MAX_SPARK_ROWS:
        raise HeldoutError(
            f"check_lookahead takes up to {MAX_SPARK_ROWS:,} rows of a Spark table. "
            "Pass all the rows of some entities."
        )
    return head, lambda table: data.sparkSession.createDataFrame(table, data.schema)
