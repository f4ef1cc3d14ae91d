"""Test periods that `cutoff` and `horizon` fix, independently of the row counts."""

import calendar
import math
import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.durations import parse_duration
from heldout.keys.factorize import Array
from heldout.keys.timestamps import format_time, to_timestamps
from heldout.splitting.cutoffs import divide_remaining_rows
from heldout.splitting.inputs import ValueCounts
from heldout.splitting.request import SplitRequest

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


def choose_backtest_cutoffs(times: ValueCounts, request: SplitRequest, is_datetime: bool) -> Array:
    """Return the start of each test period and, with a horizon, the end of the last one."""
    if not len(times.values):
        raise HeldoutError(f"{request.time!r} is missing in every row.")
    count, first, last = request.folds or 1, times.values[0].item(), times.maximum
    span = (
        f"{request.time!r} runs from {format_time(first, is_datetime)} "
        f"to {format_time(last, is_datetime)}"
    )
    if request.cutoff is None:
        ends = np.array([_add_horizons(last, -i, request, is_datetime) for i in range(count + 1)])
        if ends[-1] < first:
            raise HeldoutError(
                f"Cannot make {request.description} with a horizon of {request.horizon}: "
                f"{span}, which leaves no training rows."
            )
        # Counted back from the last time, a period includes its end and excludes its start.
        is_integer = times.values.dtype.kind != "f" and ends.dtype.kind != "f"
        return ends[::-1] + 1 if is_integer else np.nextafter(ends[::-1], np.inf)
    start = _parse_cutoff(request.cutoff, request.time, is_datetime)
    if not first < start <= last:
        side = "training" if start <= first else "test"
        raise HeldoutError(f"The cutoff {request.cutoff} leaves no {side} rows: {span}.")
    if request.horizon is None:
        return np.array([start, *_divide_after(times, start, request)])
    cutoffs = np.array([_add_horizons(start, i, request, is_datetime) for i in range(count + 1)])
    if (available := int((cutoffs[:-1] <= last).sum())) < count:
        raise HeldoutError(
            f"Cannot make {count} folds with a horizon of {request.horizon} from the cutoff "
            f"{request.cutoff}: {span}, which is enough for {available}."
        )
    return cutoffs


def describe_short_period(times: ValueCounts, cutoffs: Array, request: SplitRequest) -> list[str]:
    """Return a note if the data ends before the last test period does."""
    if request.cutoff is None or request.horizon is None:
        return []
    covered = times.maximum + np.diff(times.values).max(initial=0) * 1.1 - cutoffs[-2]
    if (share := covered / (cutoffs[-1] - cutoffs[-2])) >= 1:
        return []
    return [f"The data covers about {share:.0%} of the last horizon of {request.horizon}."]


def _divide_after(times: ValueCounts, start: float, request: SplitRequest) -> list[Any]:
    is_tested = times.values >= start
    later = replace(times, values=times.values[is_tested], counts=times.counts[is_tested])
    if request.folds and len(later.values) < request.folds:
        raise HeldoutError(
            f"Cannot make {request.description} from the cutoff {request.cutoff}: "
            f"{request.time!r} has {len(later.values)} distinct times from then on."
        )
    return list(divide_remaining_rows(later, 0, request.folds)[1:]) if request.folds else []


def _parse_cutoff(value: Any, time: Any, is_datetime: bool) -> float:
    """Return `value` in the unit of the column `time`. Text must be ISO 8601, or a number."""
    parsed = value
    try:
        if isinstance(value, str) and is_datetime:
            text = value.strip()
            is_month = re.fullmatch(r"\d{4}-\d\d", text)
            parsed = datetime.fromisoformat(f"{text}-01" if is_month else text)
        elif isinstance(value, str):
            parsed = int(value) if value.strip().isdigit() else float(value)
    except ValueError:
        parsed = None
    if is_datetime and isinstance(parsed, date | np.datetime64) and parsed == parsed:
        return int(to_timestamps(np.array([parsed], dtype=object), "cutoff")[0][0])
    if not is_datetime and isinstance(parsed, Real) and math.isfinite(parsed):
        return np.asarray(parsed).item()
    kind = "dates, so the cutoff must be a date such as 2024-06-30"
    if not is_datetime:
        kind = "plain numbers, so the cutoff must be a number"
    raise HeldoutError(f"{time!r} holds {kind}, not {value!r}.")


def _add_horizons(time: float, count: int, request: SplitRequest, is_datetime: bool) -> float:
    """Whole months and years follow the calendar, so that monthly rows fill equal periods."""
    length = parse_duration(request.horizon, "horizon", request.time, is_datetime)
    if not length:
        raise HeldoutError(f"The horizon must be more than zero, not {request.horizon}.")
    match = re.fullmatch(r"(\d+) *(mo|months?|y|years?)", str(request.horizon).strip().lower())
    if not match:
        return time + count * length
    start = _EPOCH + int(time) * _MICROSECOND
    months = count * int(match[1]) * (12 if match[2].startswith("y") else 1)
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    if not 1 <= year <= 9999:
        return time + count * length
    last_day = calendar.monthrange(year, month + 1)[1]
    is_month_end = start.day == calendar.monthrange(start.year, start.month)[1]
    day = last_day if is_month_end else min(start.day, last_day)
    return (start.replace(year, month + 1, day) - _EPOCH) // _MICROSECOND
