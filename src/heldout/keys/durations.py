"""Parsing of durations such as "7d"."""

import math
import re
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError

_DAY = 86_400_000_000
# Months and years have their maximum length, so that a gap is never shorter than requested.
_MICROSECONDS = {
    "ms": 1_000,
    "s sec second": 1_000_000,
    "m min minute": 60_000_000,
    "h hr hour": 3_600_000_000,
    "d day": _DAY,
    "w week": 7 * _DAY,
    "mo month": 31 * _DAY,
    "y year": 366 * _DAY,
}
_UNITS = {
    alias: length
    for names, length in _MICROSECONDS.items()
    for name in names.split()
    for alias in ((name, f"{name}s") if len(name) > 2 else (name,))
}
_TERM = r"(\d+(?:\.\d+)?) *([a-zA-Z]+) *"
_MAX_DURATION = 2**61


def parse_duration(value: Any, option: str, time: Any, is_datetime: bool) -> float:
    """Return `value` in the unit of the column `time`: microseconds if `is_datetime`."""
    length, has_unit = _parse_length(value, option)
    if not 0 <= length < _MAX_DURATION:
        raise HeldoutError(f"The {option} must be zero or more, and finite, not {value}.")
    if length and is_datetime and not has_unit:
        raise HeldoutError(f"{time!r} holds dates, so the {option} needs a unit, as in '{value}d'.")
    if length and has_unit and not is_datetime:
        raise HeldoutError(
            f"{time!r} holds plain numbers, so give the {option} as a number in the same unit, "
            f"not as '{value}'."
        )
    return math.ceil(length) if is_datetime or length == int(length) else length


def _parse_length(value: Any, option: str) -> tuple[float, bool]:
    """Return the length, and whether `value` has a unit; if so, the length is in microseconds."""
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] not in "MY":
        return float(value / np.timedelta64(1, "us")), True
    if isinstance(value, timedelta):
        return value / timedelta(microseconds=1), True
    text = str(value).strip()
    if isinstance(value, Real) or re.fullmatch(r"-?\d+(\.\d+)?", text):
        return float(text), False
    terms = re.findall(_TERM, text) if re.fullmatch(f"(?:{_TERM})+", text) else []
    # "M" means months in some libraries and minutes in others.
    if not terms or any(unit == "M" or unit.lower() not in _UNITS for _, unit in terms):
        raise HeldoutError(
            f"Cannot read the {option} {value!r}. Write it like 90s, 30min, 12h, 7d, 2w, 3mo or 1y."
        )
    return sum(float(amount) * _UNITS[unit.lower()] for amount, unit in terms), True
