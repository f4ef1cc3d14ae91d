"""The label horizon: how long after a row's time its label becomes known."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.durations import parse_duration
from heldout.keys.partitions import KEY
from heldout.tables.engines.base import Frame
from heldout.tables.inference.time_column import parse_time_column
from heldout.tables.table import PART, ROW, ReadOptions, Table

KNOWN_AT = "known_at"


@dataclass(frozen=True)
class LabelHorizon:
    """A label is known `gap` after the later of its row's time and its `label_end` column."""

    gap: str | float | None = None
    label_end: str | None = None

    def __bool__(self) -> bool:
        return bool(self.options)

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `heldout.split` that respect this horizon."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def columns(self) -> tuple[str, ...]:
        return () if self.label_end is None else (self.label_end,)

    def describe(self, time: str) -> str:
        """Describe when a label is known, as in "30d after date"."""
        return f"{self.gap} after {self.label_end or time}" if self.gap else f"at {self.label_end}"

    def get_gap_length(self, time: str, is_datetime: bool) -> float:
        return parse_duration(self.gap or 0, "gap", time, is_datetime)

    def to_frame(self, table: Table, time: str) -> Frame:
        """Return ROW, PART, KEY and KNOWN_AT of the rows with a time, as numbers.

        Where `label_end` is missing, KNOWN_AT is its lower bound.
        """
        fields = [table.fields[name] for name in (time, *self.columns)]
        frame = table.frame.select(ROW, PART, *fields).drop_nulls(fields[0])
        if is_datetime := _is_datetime(table, time):
            frame = table.engine.cast_to_microseconds(frame, fields)
        known_at = nw.max_horizontal(*fields) + self.get_gap_length(time, is_datetime)
        return frame.select(ROW, PART, table.col(time).alias(KEY), known_at.alias(KNOWN_AT))


def resolve_horizon(
    table: Table,
    time_columns: Sequence[str],
    gap: Any,
    label_end: Any,
    options: ReadOptions | None = None,
) -> tuple[Table, LabelHorizon]:
    """Validate the arguments against the parsed time, and parse the `label_end` column."""
    if gap is None and label_end is None:
        return table, LabelHorizon()
    if len(time_columns) != 1:
        option = "label_end" if gap is None else "gap"
        raise HeldoutError(f"{option} needs a time column, and not calendar parts: give `--time`.")
    (time,) = time_columns
    is_datetime = _is_datetime(table, time)
    if label_end is not None:
        if (label_end := table.find_column(label_end)) == time:
            raise HeldoutError(f"{time!r} cannot be both label_end and the time.")
        table = parse_time_column(table, label_end, options)
        if _is_datetime(table, label_end) != is_datetime:
            raise HeldoutError(f"{time!r} and {label_end!r} must both hold dates, or both numbers.")
    return table, LabelHorizon(normalize_gap(gap, time, is_datetime), label_end)


def normalize_gap(gap: Any, time: str, is_datetime: bool) -> str | float | None:
    """Return `gap` in a form that JSON and printed code can hold, or None if it is zero."""
    if gap is None or not (length := parse_duration(gap, "gap", time, is_datetime)):
        return None
    if isinstance(gap, timedelta | np.timedelta64):
        days, remainder = divmod(length, 86_400_000_000)
        return f"{length / 1e6:f}".rstrip("0").rstrip(".") + "s" if remainder else f"{days}d"
    return length if isinstance(gap, Real) or not is_datetime else str(gap)


def _is_datetime(table: Table, name: str) -> bool:
    return bool(table.frame.collect_schema()[table.fields[name]] == nw.Datetime)
