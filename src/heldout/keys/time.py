"""Time keys, which order the rows."""

import calendar
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import narwhals as nw

from heldout.core.errors import HeldoutError
from heldout.keys.frames import select_key_columns
from heldout.keys.parsing import format_key, resolve_key_columns
from heldout.keys.partitions import KEY
from heldout.tables.engines.base import Array, Frame
from heldout.tables.loading import create_engine, open_table
from heldout.tables.table import PART, ROW, Table

MONTH_NUMBERS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}


@dataclass(frozen=True)
class TimeKey:
    """One column, or a weighted sum of calendar parts.

    `is_inferred_from_name` marks a numeric column that only its name identifies as a time; it may
    be a legitimate feature. `epoch_unit` is the number of ticks per second of a Unix timestamp.
    """

    columns: tuple[str, ...]
    weights: tuple[float, ...] = (1.0,)
    is_inferred_from_name: bool = False
    epoch_unit: float | None = None

    @property
    def name(self) -> str:
        """The key in the syntax of `--time`."""
        return format_key(self.columns)

    def to_frame(self, table: Table) -> Frame:
        """Return ROW, PART and KEY of the rows that have a time."""
        table = select_key_columns(table, self.columns)
        return table.frame.select(ROW, PART, self.to_expression(table).alias(KEY)).drop_nulls(KEY)

    def to_expression(self, table: Table) -> nw.Expr:
        schema, parts = table.frame.collect_schema(), []
        for name in self.columns:
            part = table.col(name)
            if schema[table.fields[name]] == nw.String:
                month = part.str.to_lowercase().str.slice(0, 3)
                part = month.replace_strict(MONTH_NUMBERS, default=None, return_dtype=nw.Int64)
            parts.append(part)
        terms = [part * weight for part, weight in zip(parts, self.weights, strict=True)]
        return sum(terms[1:], terms[0]) if len(parts) > 1 else parts[0]


def resolve_time_key(table: Table, name: str) -> TimeKey:
    columns = resolve_key_columns(table, name)
    return build_time_key(columns, [_find_maximum(table, column) for column in columns[1:]])


def build_time_key(columns: Sequence[str], maxima: Sequence[float]) -> TimeKey:
    """Weight `columns`, given the `maxima` of all but the first: "year+month+day" is 20240131."""
    weights = [1]
    for maximum in reversed(maxima):
        # At least two digits: a saved model is checked against later months than it was trained on.
        weights.insert(0, weights[0] * 10 ** max(2, len(str(int(maximum)))))
    return TimeKey(tuple(columns), tuple(weights))


def add_time_column(table: Table, key: TimeKey) -> Table:
    """Return a table that has a column named `key.name`."""
    if len(key.columns) == 1:
        return table
    field = f"derived{len(table.fields)}"
    frame = table.frame.with_columns(key.to_expression(table).alias(field))
    return replace(table, frame=frame, fields={**table.fields, key.name: field})


def combine_time_parts(parts: Mapping[str, Array]) -> Array:
    """Evaluate a composite time key on arrays, given from the largest unit to the smallest."""
    with create_engine(parts) as engine:
        table = open_table(parts, engine=engine)
        time = resolve_time_key(table, format_key(map(str, parts))).to_expression(table)
        return engine.to_numpy(table.frame.sort(ROW).select(time.alias(KEY)))[KEY]


def _find_maximum(table: Table, name: str) -> float:
    """Return the largest value of a calendar part. Strings are month names."""
    dtype, part = table.frame.collect_schema()[table.fields[name]], table.col(name)
    if dtype == nw.String:
        return len(MONTH_NUMBERS)
    ((low, high),) = table.engine.fetch_rows(table.frame.select(low=part.min(), high=part.max()))
    if not (dtype.is_numeric() and low is not None and 0 <= low <= high < 1e6):
        raise HeldoutError(f"{name!r} is not a part of a date: it must hold numbers from 0 to 1e6.")
    return float(high)
