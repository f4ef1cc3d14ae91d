"""Inference of `strptime` formats from date strings."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Literal

DateOrder = Literal["day", "month"]

ISO = "ISO"
# An extension of `strptime`: under %y{1930}, two-digit years range from 1930 to 2029.
CENTURY_START = re.compile(r"(?<=%y)\{(\d{4})\}")
# Plain %y reads 00 to 68 as 2000 to 2068. A later year than this may be a century earlier.
MAX_UNAMBIGUOUS_YEAR = datetime.now().year + 10
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?| UTC)?)?)?")
_DATE_AND_TIME = re.compile(
    r"(?P<date>.+?)(?:(?P<gap>T|,? |:)\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>[.,]\d{1,6})?)?"
    r"(?P<noon> ?[AaPp][Mm])?(?P<zone> ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d))?)?"
)
_NUMERIC = re.compile(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)")
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?")
_YEAR_AND_MONTH = re.compile(r"(?:19|20)\d\d([-/])\d\d")
QUARTER, WEEK = "YYYY-Qn", "YYYY-Wnn"
_PERIODS = {
    QUARTER: "(19|20)[0-9][0-9][- ]?[Qq][1-4]",
    WEEK: "(19|20)[0-9][0-9]-?W([0-4][0-9]|5[0-3])",
}
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH_NAME_DATE = re.compile(
    r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)(?P<after>,? ))?"
    r"(?:\d\d?(?P<before>[-/ ]?|\. ))?"
    rf"(?P<month>(?:{_MONTHS})[a-z]*)(?:(?P<between>[- ])\d\d?)??"
    r"(?P<last>[-/ ]?|, )(?P<year>\d{4}|\d\d)",
    re.IGNORECASE,
)


def infer_date_format(value: str, order: DateOrder) -> str | None:
    """Return the format under which `value` is a valid date, or None."""
    if len(value) > 50:
        return None
    if _ISO.fullmatch(value):
        return ISO if matches_date_format(value, ISO) else None
    if period := next(
        (date_format for date_format in _PERIODS if matches_date_format(value, date_format)), None
    ):
        return period
    parts = _DATE_AND_TIME.fullmatch(value)
    date = _infer_date_part(parts["date"], order) if parts else None
    date_format = parts and date and date + _infer_time_part(parts)
    return date_format if date_format and matches_date_format(value, date_format) else None


def infer_date_formats(values: Iterable[str], order: DateOrder) -> tuple[str, ...] | None:
    """Return formats that cover all `values`, in the order to try them, or None."""
    formats = set()
    for value in values:
        if not (date_format := infer_date_format(value, order)):
            return None
        formats.add(date_format)
    # Engines take "24" for the year 24 under %Y, so two-digit years get the first try.
    return tuple(
        sorted(
            formats,
            key=lambda date_format: ("%y" not in date_format, date_format != ISO, date_format),
        )
    )


def matches_date_format(value: str, date_format: str) -> bool:
    if date_format in _PERIODS:
        return bool(re.fullmatch(_PERIODS[date_format], value))
    try:
        if date_format == ISO:
            datetime.fromisoformat(value.removesuffix(" UTC"))
        else:
            datetime.strptime(value, CENTURY_START.sub("", date_format))
    except (ValueError, re.error):
        return False
    return True


def select_two_digit_year_formats(formats: Iterable[str]) -> list[str]:
    """Return the formats that have %y and do not state its century."""
    return [
        date_format
        for date_format in formats
        if "%y" in date_format and not CENTURY_START.search(date_format)
    ]


def find_ambiguous_century(values: Iterable[str], formats: Iterable[str]) -> str | None:
    """Return a value whose two-digit year would be read as later than `MAX_UNAMBIGUOUS_YEAR`."""
    for date_format in select_two_digit_year_formats(formats):
        for value in sorted(values):
            if (
                matches_date_format(value, date_format)
                and datetime.strptime(value, date_format).year > MAX_UNAMBIGUOUS_YEAR
            ):
                return value
    return None


def with_century_start(date_format: str, year: int = MAX_UNAMBIGUOUS_YEAR - 99) -> str:
    return date_format.replace("%y", f"%y{{{year}}}")


def build_parsable_sql(
    sql: str, date_format: str, build_match_sql: Callable[[str, str], str]
) -> tuple[str, str]:
    """Return SQL and a format that engines can parse: quarters and weeks become ISO dates."""
    if date_format not in _PERIODS:
        return sql, date_format
    year, number = (
        f"substr({sql}, 1, 4)",
        f"try_cast(right({sql}, {1 + (date_format == WEEK)}) AS INT)",
    )
    if date_format == QUARTER:
        day = f"{year} || '-' || lpad(CAST(3 * {number} - 2 AS STRING), 2, '0') || '-01'"
    else:
        monday = f"CAST(date_trunc('week', try_cast({year} || '-01-04' AS DATE)) AS DATE)"
        day = f"CAST({monday} + 7 * ({number} - 1) AS STRING)"
    return f"(CASE WHEN {build_match_sql(sql, _PERIODS[date_format])} THEN {day} END)", ISO


def _infer_date_part(date: str, order: DateOrder) -> str | None:
    if match := _NUMERIC.fullmatch(date):
        if match[1] == "." and len(match[2]) == 2 and len(date) < 8:
            return None  # More likely a version, such as 1.2.10.
        day_and_month = ["%d", "%m"] if order == "day" else ["%m", "%d"]
        return match[1].join([*day_and_month, _get_year_code(match[2])])
    if match := _YEAR_FIRST.fullmatch(date):
        return match[1].join(["%Y", "%m", "%d"])
    if match := _YEAR_AND_MONTH.fullmatch(date):
        return f"%Y{match[1]}%m"
    match = _MONTH_NAME_DATE.fullmatch(date)
    if not match:
        return None
    if match["before"] is None and match["between"] is None and len(match["year"]) == 2:
        return None  # "Jan 24" could be a day or a year.
    weekday = match["weekday"] and ("%a" if len(match["weekday"]) == 3 else "%A") + match["after"]
    return (
        (weekday or "")
        + ("" if match["before"] is None else "%d" + match["before"])
        + ("%b" if len(match["month"]) == 3 else "%B")
        + ("" if match["between"] is None else match["between"] + "%d")
        + match["last"]
        + _get_year_code(match["year"])
    )


def _get_year_code(digits: str) -> str:
    return "%Y" if len(digits) == 4 else "%y"


def _infer_time_part(parts: re.Match[str]) -> str:
    if not parts["gap"]:
        return ""
    return (
        parts["gap"]
        + ("%I:%M" if parts["noon"] else "%H:%M")
        + (":%S" if parts["seconds"] else "")
        + (parts["fraction"][0] + "%f" if parts["fraction"] else "")
        + re.sub(r"\w+", "%p", parts["noon"] or "")
        + re.sub(r"[+-].*", "%z", parts["zone"] or "")
    )
