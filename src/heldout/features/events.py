"""Runs NumPy kernels on the rows of each entity, on any engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np

from heldout.core.errors import HeldoutError
from heldout.features.windows import Array, RowWindows, WindowIndexer, WindowSpec
from heldout.keys.durations import parse_duration
from heldout.keys.normalization import normalize_text_columns
from heldout.keys.parsing import resolve_key_columns, to_key_tuple
from heldout.keys.time import add_time_column, resolve_time_key
from heldout.tables.concatenation import concatenate_tables
from heldout.tables.engines.base import Frame
from heldout.tables.inference.time_column import parse_time_column
from heldout.tables.table import ROW, Table
from heldout.tables.to_native import append_columns

ColumnNames = str | Sequence[str] | None
Duration = str | float | timedelta
Windows = Duration | Sequence[Duration | None] | None

TIME = "time"
VALUE = "value"
# The name of an event table's value column, which may equal the name of a key.
_VALUE_COLUMN = "\0value"


@dataclass(frozen=True)
class EntityBatch:
    """All rows of one or more entities: the `queries` get features from the `members`."""

    queries: Mapping[str, Array]
    members: Mapping[str, Array]
    columns: Mapping[str, Array]
    indexer: WindowIndexer

    def get_windows(self, key: str) -> RowWindows:
        return self.indexer.get_windows(self.columns.get(key))


# Each returned array has one row per window.
Kernel = Callable[[EntityBatch], Sequence[Array]]


class EventTable:
    """A table with a parsed time. After `attach_events`, its rows are followed by the events."""

    def __init__(
        self, table: Table, time: str, window: Windows = None, delay: Duration | None = None
    ) -> None:
        key = resolve_time_key(table, time)
        self.time, self.time_columns = key.name, key.columns
        self.table = self._input_table = parse_time_column(add_time_column(table, key), self.time)
        self.is_datetime = self._get_dtype(self.time) == nw.Datetime
        self._query_count: int | None = None
        self._value_column: str | None = None
        lengths = (w if w is None else self.parse_period(w, "window") for w in list_windows(window))
        self.window_spec = WindowSpec(
            tuple(lengths), self._parse_duration(delay, "delay") if delay else 0
        )

    def select_value_column(self, column: str) -> None:
        """Make the numeric `column` the kernel's VALUE array."""
        self._value_column = name = self.table.find_column(column)
        dtype = self._get_dtype(name)
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            raise HeldoutError(
                f"{name!r} holds {_describe_dtype(dtype)}, and this feature needs numbers."
            )

    def attach_events(
        self, events: "EventTable", keys: ColumnNames, event_keys: ColumnNames, prefix: str
    ) -> None:
        """Take window members from `events`. `prefix` begins the names of its key parameters."""
        names = [*resolve_columns(self.table, keys), *self.time_columns]
        event_names = [*resolve_columns(events.table, event_keys), *events.time_columns]
        if len(names) != len(event_names) or len(self.time_columns) != len(events.time_columns):
            raise HeldoutError(
                f"{prefix}_group and {prefix}_time must name as many columns as group and time."
            )
        types = ["+".join(side.get_time_types()) for side in (self, events)]
        if types[0] != types[1]:
            raise HeldoutError(
                f"The first table's time holds {types[0]}, and the other's {types[1]}."
            )
        fields = {name: self.table.fields[name] for name in names}
        event_fields = {n: events.table.fields[e] for n, e in zip(names, event_names, strict=True)}
        if events._value_column is not None:
            event_fields[_VALUE_COLUMN] = events.table.fields[events._value_column]
            self._value_column = _VALUE_COLUMN
        self._query_count = self.table.engine.count_rows(self.table.frame)
        table = concatenate_tables(
            replace(self.table, fields=fields),
            replace(events.table, fields=event_fields),
            optional=[_VALUE_COLUMN],
        )
        # A composite time is derived after concatenation, so that both sides have one scale.
        self.table = add_time_column(table, resolve_time_key(table, self.time))

    def parse_period(self, period: Duration | None, option: str) -> float:
        """Convert `period` to the time column's unit. The default is a day, or 1 for numbers."""
        default = "1d" if self.is_datetime else 1
        if length := self._parse_duration(default if period is None else period, option):
            return length
        raise HeldoutError(f"The {option} must be longer than zero.")

    def _parse_duration(self, duration: Duration, option: str) -> float:
        if len(self.time_columns) > 1:
            raise HeldoutError(
                f"{self.time!r} gives an order but no durations, and this feature has a {option}: "
                "pass the time as one column."
            )
        return parse_duration(duration, option, self.time, self.is_datetime)

    def get_time_types(self) -> list[str]:
        return [_describe_dtype(self._get_dtype(name)) for name in self.time_columns]

    def apply_kernel(
        self,
        kernel: Kernel,
        output_count: int,
        keys: Mapping[str, ColumnNames],
        values: Mapping[str, nw.Expr] | None = None,
        *,
        optional: ColumnNames = None,
        ordered_ties: bool = False,
    ) -> Frame:
        """Return ROW and the kernel's outputs (r0, r1, ...) for the rows with a time and all keys.

        The kernel has `output_count` outputs per window. The engine partitions rows by the first of
        `keys`, so it must be the coarsest.
        """
        table, spec = normalize_text_columns(self.table), self.window_spec
        results = [f"r{index}" for index in range(output_count * len(spec.lengths))]
        hashed = {key: fields for key in keys if (fields := self._get_fields(keys[key]))}
        required = {table.fields[self.time]}.union(*hashed.values()) - {*self._get_fields(optional)}
        frame = table.engine.with_hashes(table.frame.drop_nulls(sorted(required)), hashed)
        values = {TIME: table.col(self.time), **(values or {})}
        if self._value_column is not None:
            values[VALUE] = table.col(self._value_column).cast(nw.Float64)
        frame = frame.select(ROW, *hashed, **values)
        partition_keys = [key for key in list(keys)[:1] if key in hashed]
        total_query_count = self._query_count

        # This runs on Spark's executors, so it must not reference the table or the engine.
        def run_kernel(columns: dict[str, Array]) -> dict[str, Array]:
            if columns[TIME].dtype.kind == "M":
                columns[TIME] = columns[TIME].astype("M8[us]", copy=False).view(np.int64)
            batch = _build_batch(columns, spec, total_query_count, ordered_ties)
            with np.errstate(all="ignore"):
                outputs = [np.asarray(output, dtype=float) for output in kernel(batch)]
            arrays = chain.from_iterable(zip(*outputs, strict=True))
            return {ROW: batch.queries[ROW], **dict(zip(results, arrays, strict=True))}

        return table.engine.map_groups(frame, partition_keys, run_kernel, results)

    def append_results(self, data: Any, results: Frame, *names: str) -> Any:
        if len(set(names)) < len(names):
            raise HeldoutError(f"The new columns need different names, not {list(names)}.")
        by_field = {f"r{index}": name for index, name in enumerate(names)}
        return append_columns(data, self._input_table, results, by_field)

    def _get_fields(self, keys: ColumnNames) -> list[str]:
        return [self.table.fields[name] for name in resolve_columns(self.table, keys)]

    def _get_dtype(self, name: str) -> Any:
        return self.table.frame.collect_schema()[self.table.fields[name]]


def _describe_dtype(dtype: Any) -> str:
    return "numbers" if dtype.is_numeric() else "text" if dtype == nw.String else "dates"


def _build_batch(
    columns: dict[str, Array], spec: WindowSpec, total_query_count: int | None, ordered_ties: bool
) -> EntityBatch:
    query_count = None
    if total_query_count is not None:
        is_member = columns[ROW] >= total_query_count
        query_count = len(is_member) - int(np.count_nonzero(is_member))
        if is_member[:query_count].any():
            order = np.argsort(is_member, kind="stable")
            columns = {name: values[order] for name, values in columns.items()}
    queries = {name: values[:query_count] for name, values in columns.items()}
    members = {name: values[query_count:] for name, values in columns.items()}
    tiebreak = members[ROW] if ordered_ties else None
    indexer = WindowIndexer(columns[TIME], spec, query_count, tiebreak)
    return EntityBatch(queries, members, columns, indexer)


def list_windows(window: Windows) -> list[Duration | None]:
    windows: list[Any] = list(window) if isinstance(window, list | tuple) else [window]
    if not windows:
        raise HeldoutError("window is an empty list: give a duration, or None for all the past.")
    return windows


def flatten_keys(*keys: ColumnNames) -> list[str]:
    return list(dict.fromkeys(key for group in keys for key in to_key_tuple(group)))


def resolve_columns(table: Table, keys: ColumnNames) -> list[str]:
    return [name for key in to_key_tuple(keys) for name in resolve_key_columns(table, key)]
