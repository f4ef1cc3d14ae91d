"""Detection of columns, and combinations of calendar parts, that may be a time key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from heldout.keys.time import TimeKey, build_time_key
from heldout.profiling.column import ColumnProfile
from heldout.profiling.column_names import (
    is_birth_date_name,
    is_calendar_part_name,
    is_id_name,
    is_time_name,
    split_words,
)
from heldout.profiling.key_values import to_calendar_numbers
from heldout.profiling.panel import are_jointly_unique
from heldout.profiling.thresholds import MIN_GROUPS_SUPPORTED
from heldout.tables.engines.base import Array

_YEAR, _QUARTER, _MONTH, _WEEK, _DAY, _HOUR, _MINUTE = range(1, 8)
_YEAR_NAMES = ("year", "yr", "yyyy", "yy")
# Names, minimum, maximum and unit.
_CALENDAR_PARTS = (
    (_YEAR_NAMES, 0, 2200, _YEAR),
    (("month", "mnth", "mon", "mo", "mm"), 0, 12, _MONTH),
    (("quarter", "qtr"), 1, 4, _QUARTER),
    (("week", "wk"), 0, 53, _WEEK),
    (("day", "dd", "dom"), 1, 31, _DAY),
    (("hour", "hr", "hh"), 0, 24, _HOUR),
    (("minute", "min"), 0, 59, _MINUTE),
)
_CYCLE_LENGTHS = {"day": 31, "week": 53, "month": 12, "hour": 24, "quarter": 4, "minute": 60}
_SECONDS_PER_YEAR = 365.25 * 86_400


def _build_composite_time_key(columns: Sequence[ColumnProfile]) -> TimeKey:
    """`columns` are ordered from the largest unit to the smallest."""
    maxima = [np.nanmax(to_calendar_numbers(column)) for column in columns[1:]]
    return build_time_key([column.name for column in columns], maxima)


def find_time_candidates(columns: Sequence[ColumnProfile]) -> Iterator[TimeKey]:
    usable = [c for c in columns if c.missing.mean() < 0.5 and not is_birth_date_name(c.name)]
    yield from _find_calendar_keys(usable)
    for column in usable:
        if column.distinct_count < 3 or column.is_text or is_id_name(column.name):
            continue
        if column.is_date or _is_integer_date(column):
            yield TimeKey((column.name,))
        elif unit := detect_epoch_unit(column):
            yield TimeKey((column.name,), epoch_unit=unit)
        elif _is_numeric_time(column) or _is_calendar_year(column):
            yield TimeKey((column.name,), is_inferred_from_name=True)


def is_event_time(key: TimeKey, time: ColumnProfile, groups: Array | None) -> bool:
    """Whether `time` says when each row happened, unlike a model year or a follow-up time.

    A bare number must index the rows: of one series, or of each of `groups` if it is a year.
    """
    if not key.is_inferred_from_name:
        return True
    if len(key.columns) > 1:
        return False
    if not time.collision_probability:
        steps = np.diff(np.unique(time.finite_values))
        return _is_calendar_year(time) or bool(np.mean(steps < 1.01 * steps.min()) > 0.3)
    if not _is_calendar_year(time):
        return False
    if groups is not None and are_jointly_unique(ColumnProfile.from_values("", groups), time):
        return True
    return bool(time.counts.min() == time.counts.max())


def _is_calendar_year(column: ColumnProfile) -> bool:
    words = split_words(column.name)
    if len(words) != 1 or not is_time_name(column.name):
        return False
    low, high = column.finite_values.min(), column.finite_values.max()
    if words[0] in _YEAR_NAMES:
        return bool((low >= 1000 and high <= 2200) or (low >= 40 and high <= 99))
    return bool(low >= 1700 and high <= 2100)


def _is_numeric_time(column: ColumnProfile) -> bool:
    """Test for a column that is named like a time, and is neither cyclic nor an elapsed time."""
    if not is_time_name(column.name) or column.distinct_count < MIN_GROUPS_SUPPORTED:
        return False
    unit, calendar_unit = split_words(column.name)[-1], _get_calendar_unit(column)
    if unit in _YEAR_NAMES and not calendar_unit:
        return False  # An amount per year.
    # An elapsed time that all subjects share, such as the day of a study, has few distinct values.
    is_date = is_calendar_part_name(column.name) or column.distinct_count > len(column.codes) / 20
    cycle_length = _CYCLE_LENGTHS.get(unit, -np.inf)
    return is_date and column.finite_values.max() > cycle_length and calendar_unit in (None, _YEAR)


def detect_epoch_unit(column: ColumnProfile) -> float | None:
    """Return the ticks per second if the values are plausible Unix timestamps."""
    if not column.is_number or not len(values := column.finite_values):
        return None
    has_time_name = is_time_name(column.name)
    min_year, max_year = (1975, 2100) if has_time_name else (1995, 2040)
    for unit in (1.0, 1e3, 1e6, 1e9):
        first, last = (1970 + t / unit / _SECONDS_PER_YEAR for t in (values.min(), values.max()))
        if min_year < first and last < max_year and (has_time_name or last - first < 20):
            return unit
    return None


def _is_integer_date(column: ColumnProfile) -> bool:
    """Test for dates such as 20240131 or 202401."""
    if not column.is_integer:
        return False
    for divisor in (100, 1):
        months, days = np.divmod(column.finite_values, divisor)
        valid = (months > 1900_00) & (months < 2100_00) & (months % 100 >= 1) & (months % 100 <= 12)
        if valid.all() and days.max() <= 31:
            return True
    return False


def _find_calendar_keys(columns: Sequence[ColumnProfile]) -> Iterator[TimeKey]:
    """Combine a year with the finer parts of the same name stem: order_year with order_month."""
    parts_by_stem: dict[tuple[str, ...], dict[int, ColumnProfile]] = {}
    for column in columns:
        if calendar_unit := _get_calendar_unit(column):
            words = (word for word in split_words(column.name) if not is_calendar_part_name(word))
            stem = tuple(word for word in words if word not in ("of", "number"))
            parts_by_stem.setdefault(stem, {}).setdefault(calendar_unit, column)
    for parts in parts_by_stem.values():
        chain = [_YEAR, next((unit for unit in (_MONTH, _WEEK, _QUARTER) if unit in parts), 0)]
        if chain[1] == _MONTH:
            chain += [_DAY, _HOUR, _MINUTE]
        present = [parts[unit] for unit in takewhile(parts.__contains__, chain)]
        if len(present) >= 2:
            yield _build_composite_time_key(present)
        elif _MONTH in parts and _DAY in parts:
            # Without a year, they may encode the season and not the time.
            key = _build_composite_time_key([parts[_MONTH], parts[_DAY]])
            yield replace(key, is_inferred_from_name=True)


def _get_calendar_unit(column: ColumnProfile) -> int | None:
    words = split_words(column.name)
    if not is_calendar_part_name(column.name) or {"day", "week"} <= set(words):
        return None
    values = to_calendar_numbers(column)[~column.missing]
    unit = next(filter(is_calendar_part_name, words))
    for names, low, high, calendar_unit in _CALENDAR_PARTS:
        if unit in names and ((values >= low) & (values <= high) & (values % 1 == 0)).all():
            return calendar_unit
    return None
