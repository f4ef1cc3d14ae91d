"""Value formats of text columns: inferred from a sample, then expressed as SQL."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

from heldout.tables.engines.base import ColumnKind, Engine
from heldout.tables.inference.date_formats import (
    ISO,
    MAX_UNAMBIGUOUS_YEAR,
    DateOrder,
    find_ambiguous_century,
    infer_date_format,
    infer_date_formats,
    matches_date_format,
    select_two_digit_year_formats,
    with_century_start,
)

# These are null in columns of numbers, dates or booleans, and ordinary values in text columns.
MISSING_TOKENS = frozenset(
    [
        "na",
        "n/a",
        "n.a.",
        "nan",
        "nat",
        "null",
        "none",
        "nil",
        "missing",
        "<na>",
        "\\n",
        "?",
        "-",
        "--",
        ".",
        "#n/a",
        "#na",
        "#div/0!",
        "#value!",
        "#ref!",
        "#num!",
        "#null!",
        "#name?",
    ]
) | {""}

_INTEGER = r"[+-]?(0|[1-9][0-9]*)(\.0+)?"
_ZERO_PADDED = re.compile(r"[+-]?0[0-9]+")
_NUMBER_SYMBOLS = "$€£¥₹% '\u00a0\u202f)"


def _build_number_pattern(separator: str) -> str:
    thousands = "[" + ("," if separator == "." else ".") + " '\u00a0\u202f]"
    integer_part = f"([0-9]+|[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+)"
    digits = f"({integer_part}([{separator}][0-9]*)?|[{separator}][0-9]+)([eE][+-]?[0-9]+)?"
    sign, currency = "[-+\u2212]?", "([$€£¥₹] ?)?"
    return (
        f"({sign}{currency}|{currency}{sign}){digits}([ \u00a0]?[$€£¥₹%])?"
        f"|[(]{currency}{digits}[)]|{integer_part}[{separator}][0-9]+-|{sign}(?i:inf|infinity)"
    )


_NUMBER = {
    decimal_separator: re.compile(_build_number_pattern(decimal_separator))
    for decimal_separator in ".,"
}
_IS_INTEGER = re.compile(_INTEGER).fullmatch
_PLAIN = {
    "integer": "-?(?:0|[1-9][0-9]{0,17})",
    "float": r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?",
}
_ALL_PLAIN = {kind: re.compile(f"(?:{number}\n)*").fullmatch for kind, number in _PLAIN.items()}


@dataclass(frozen=True)
class ValueFormat:
    """How the values of a text column are written.

    `alternative_formats` also fit the dates (month first, or another century), so that the column
    stays text. `is_assumed` is true if the values allow another format. Numbers with `is_plain`
    need only a cast.
    """

    kind: ColumnKind
    decimal_separator: str = "."
    date_formats: tuple[str, ...] = ()
    alternative_formats: tuple[str, ...] = ()
    is_assumed: bool = False
    is_plain: bool = False

    @property
    def date_order(self) -> DateOrder | None:
        """Whether the day or the month is first, if the values prove it."""
        if self.kind != "time" or self.is_assumed:
            return None
        first_codes = {date_format[:2] for date_format in self.date_formats if "%m" in date_format}
        return "day" if "%d" in first_codes else "month" if "%m" in first_codes else None


TEXT = ValueFormat("text")


@dataclass(frozen=True)
class ParseDefaults:
    """Tie-breakers for a column whose values fit more than one format."""

    date_format: str | None = None
    date_order: DateOrder | None = None
    decimal_separator: str | None = None
    comma_is_decimal: bool = False


def get_non_missing_values(cells: Iterable[str | None]) -> set[str]:
    values = {cell.strip() for cell in set(cells) if cell}
    return {value for value in values if value.lower() not in MISSING_TOKENS}


def classify_cell(cell: str) -> str | None:
    """Return "number", "boolean" or "date" if `cell` parses as one, and otherwise None."""
    if _NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell):
        return "number"
    if cell.lower() in ("true", "false"):
        return "boolean"
    return "date" if infer_date_format(cell, "day") or infer_date_format(cell, "month") else None


def is_typed_value(cell: str) -> bool:
    return classify_cell(cell) is not None


def parse_number(cell: str, decimal_separator: str) -> Decimal | None:
    """Return the finite number in `cell`, or None. This mirrors the SQL conversion of floats."""
    text = cell.strip()
    if not _NUMBER[decimal_separator].fullmatch(text) or "inf" in text.lower():
        return None
    digits = re.search(
        r"[0-9.]+([eE][+-]?[0-9]{1,3})?",
        re.sub(rf"[^0-9eE+\-{decimal_separator}]", "", text).replace(",", "."),
    )
    assert digits
    is_negative = text.endswith("-") or re.match(r"[^0-9]*[-\u2212(]", text)
    return -Decimal(digits[0]) if is_negative else Decimal(digits[0])


def infer_value_format(values: Collection[str], defaults: ParseDefaults) -> ValueFormat:
    """Return the most specific format that fits all `values`, none of which is missing."""
    if number := _infer_number_format(values, defaults):
        return number
    if all(value.lower() in ("true", "false") for value in values):
        return ValueFormat("boolean")
    return infer_time_format(values, defaults)


def infer_time_format(values: Collection[str], defaults: ParseDefaults) -> ValueFormat:
    inferred = _match_date_formats(values, defaults)
    if inferred.kind == "time" and find_ambiguous_century(values, inferred.date_formats):
        alternative_formats = tuple(map(with_century_start, inferred.date_formats))
        return ValueFormat(
            "text", date_formats=inferred.date_formats, alternative_formats=alternative_formats
        )
    return inferred


def _match_date_formats(values: Collection[str], defaults: ParseDefaults) -> ValueFormat:
    if not values:
        return TEXT
    if (date_format := defaults.date_format) and any(
        matches_date_format(value, date_format) for value in values
    ):
        others = [value for value in values if not matches_date_format(value, date_format)]
        if infer_date_formats(others, "day") in ((), (ISO,)):
            return ValueFormat("time", date_formats=(date_format, ISO))
    day_first, month_first = infer_date_formats(values, "day"), infer_date_formats(values, "month")
    if not day_first or not month_first or day_first == month_first:
        return (
            ValueFormat("time", date_formats=day_first or month_first or ())
            if day_first or month_first
            else TEXT
        )
    is_dotted = all(candidate.startswith("%d.") for candidate in set(day_first) - set(month_first))
    requested_order = ValueFormat("time", date_formats=(date_format or "",)).date_order
    if date_order := requested_order or defaults.date_order or ("day" if is_dotted else None):
        return ValueFormat(
            "time", date_formats=day_first if date_order == "day" else month_first, is_assumed=True
        )
    return ValueFormat("text", date_formats=day_first, alternative_formats=month_first)


def _infer_number_format(values: Collection[str], defaults: ParseDefaults) -> ValueFormat | None:
    joined = "\n".join([*values, ""])
    if joined.count("\n") == len(values):
        if _ALL_PLAIN["integer"](joined):
            return ValueFormat("integer", is_plain=True)
        if defaults.decimal_separator != "," and _ALL_PLAIN["float"](joined):
            return ValueFormat("float", is_plain=True)
    if any(map(_ZERO_PADDED.fullmatch, values)):
        return None
    if all(map(_IS_INTEGER, values)):
        integer_parts = [value.partition(".")[0] for value in values]
        longest = max(map(len, integer_parts), default=0)
        if longest > 20 or not all(
            -(2**63) <= int(integer_part) < 2**63 for integer_part in integer_parts
        ):
            return None
        if "." not in joined or longest > 15:
            return ValueFormat("integer")
    separators = [
        separator for separator, number in _NUMBER.items() if all(map(number.fullmatch, values))
    ]
    if len(separators) < 2 or not ("." in joined or "," in joined):
        return ValueFormat("float", separators[0]) if separators else None
    default_separator = "," if "," in joined and defaults.comma_is_decimal else "."
    return ValueFormat("float", defaults.decimal_separator or default_separator, is_assumed=True)


def build_conversion_sql(value_format: ValueFormat, field: str, engine: Engine) -> str:
    """Return SQL for the converted value, which is null where the text does not fit."""
    trimmed = engine.build_trim_sql(field)
    if value_format.kind == "integer":
        is_integer = engine.build_match_sql(trimmed, _INTEGER)
        integer_part = f"CASE WHEN {is_integer} THEN split_part({trimmed}, '.', 1) END"
        return f"try_cast({field if value_format.is_plain else integer_part} AS BIGINT)"
    if value_format.kind == "float":
        bare = (
            field
            if value_format.is_plain
            else _build_bare_number_sql(value_format.decimal_separator, trimmed, engine)
        )
        return f"nullif(try_cast({bare} AS DOUBLE), CAST('NaN' AS DOUBLE))"
    if value_format.kind == "boolean":
        return f"CASE lower({trimmed}) WHEN 'true' THEN true WHEN 'false' THEN false END"
    if value_format.kind == "time":
        return engine.build_time_sql(trimmed, value_format.date_formats)
    return f"nullif({trimmed}, '')"


def build_mismatch_sql(
    value_format: ValueFormat, field: str, value: str, engine: Engine
) -> str | None:
    """Return SQL for whether the text contradicts the format. Null counts as false."""
    if value_format == TEXT:
        return None
    trimmed = engine.build_trim_sql(field)
    failed = f"{value} IS NULL"
    if value_format.alternative_formats:
        parsed_times = (
            engine.build_time_sql(trimmed, f)
            for f in (value_format.date_formats, value_format.alternative_formats)
        )
        failed = " OR ".join(f"{time} IS NULL" for time in parsed_times)
    # A cast is too lenient: it rounds 1.5, and reads 1_0 and the id 007 as numbers.
    false_match = "false"
    if value_format.is_plain and value_format.kind == "integer":
        false_match = f"CAST({value} AS STRING) <> {trimmed}"
    elif value_format.kind == "float":
        separator = value_format.decimal_separator
        is_padded = f"{field} >= '00' AND {field} < '0:' AND NOT contains({field}, '{separator}')"
        false_match = f"contains({field}, '_') OR {is_padded}"
    elif value_format.kind == "time" and (
        date_formats := select_two_digit_year_formats(value_format.date_formats)
    ):
        false_match = (
            f"year({engine.build_time_sql(trimmed, date_formats)}) > {MAX_UNAMBIGUOUS_YEAR}"
        )
    return (
        f"CASE WHEN {failed} THEN NOT {build_is_missing_sql(field, engine)} ELSE {false_match} END"
    )


def build_mismatch_prefilters(
    value_formats: Mapping[str, ValueFormat], engine: Engine
) -> Iterator[str]:
    """Yield conditions of which one holds on every mismatching row, and on few others.

    A field's converted value must be named v<field>. Plain numbers are concatenated and matched
    in batches, because an engine's memory use grows with the size of a query.
    """
    tokens = "|".join(re.sub(r"[\\?.]", r"\\\g<0>", token) for token in sorted(MISSING_TOKENS))
    for kind, number in _PLAIN.items():
        fields = [
            f
            for f, inferred in value_formats.items()
            if inferred.is_plain and inferred.kind == kind
        ]
        for start in range(0, len(fields), 50):
            joined = f"concat_ws(chr(31), {', '.join(fields[start : start + 50])}, '')"
            yield "NOT " + engine.build_match_sql(joined, rf"( *(?:{number}|(?i:{tokens})) *\x1f)*")
    for field, value_format in value_formats.items():
        if not value_format.is_plain and (
            sql := build_mismatch_sql(value_format, field, f"v{field}", engine)
        ):
            yield sql


def build_is_missing_sql(field: str, engine: Engine) -> str:
    tokens = engine.quote_literal("|".join(["", *sorted(MISSING_TOKENS), ""]))
    return f"contains({tokens}, '|' || lower({engine.build_trim_sql(field)}) || '|')"


def _build_bare_number_sql(separator: str, sql: str, engine: Engine) -> str:
    thousands = "," if separator == "." else "."
    symbols = engine.quote_literal(f"{separator}\u2212({thousands}{_NUMBER_SYMBOLS}")
    signed = f"CASE WHEN {sql} LIKE '%-' THEN '-' || replace({sql}, '-', '') ELSE {sql} END"
    is_simple = engine.build_match_sql(sql, f"-?[0-9]+([{separator}][0-9]+)?")
    return (
        f"CASE WHEN {is_simple} THEN replace({sql}, ',', '.') "
        f"WHEN {engine.build_match_sql(sql, _NUMBER[separator].pattern)} "
        f"THEN translate({signed}, {symbols}, '.--') END"
    )
