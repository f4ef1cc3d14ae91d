"""Conversion of the column that the user declared as time."""

from collections.abc import Collection
from dataclasses import replace

import narwhals as nw

from heldout.core.errors import HeldoutError
from heldout.tables.inference.column_types import TypeInference, find_value_range, sample_values
from heldout.tables.inference.date_formats import (
    CENTURY_START,
    find_ambiguous_century,
    infer_date_format,
    select_two_digit_year_formats,
    with_century_start,
)
from heldout.tables.inference.value_formats import (
    ParseDefaults,
    ValueFormat,
    build_conversion_sql,
    build_mismatch_sql,
)
from heldout.tables.table import ReadOptions, Table


def parse_time_column(table: Table, name: str, options: ReadOptions | None = None) -> Table:
    """Convert column `name` to Datetime. Numbers stay numbers unless a date format is given."""
    name = table.find_column(name)
    engine, field = table.engine, table.fields[name]
    dtype = table.frame.collect_schema()[field]
    date_format = options.date_format if options else None
    if dtype == nw.Datetime or (dtype.is_numeric() and not (date_format and dtype.is_integer())):
        return table
    text = engine.replace_columns(table.frame, {field: f"CAST({field} AS STRING)"})
    inference = TypeInference(engine, sample_values(engine, text, [field]), ParseDefaults())
    if date_format:
        value_format = ValueFormat("time", date_formats=(date_format, "ISO"))
        mismatch_sql = build_mismatch_sql(
            value_format, field, build_conversion_sql(value_format, field, engine), engine
        )
        if mismatches := find_value_range(engine, text, {field: str(mismatch_sql)}):
            if find_ambiguous_century(mismatches[field], value_format.date_formats):
                raise HeldoutError(describe_date_ambiguity(name, value_format, mismatches[field]))
            if (
                dtype.is_numeric()
                and not CENTURY_START.sub("", date_format).replace("%", "").isalpha()
            ):
                return table
            raise HeldoutError(
                f"The time column {name!r} holds {min(mismatches[field])[:40]!r}, which does "
                f"not fit --date-format {date_format!r}."
            )
    else:
        inference.validate(text)
        value_format = inference.value_formats[field]
        if value_format.kind in ("text", "boolean"):
            raise HeldoutError(
                _describe_unparsable_values(name, value_format, sorted(inference.values[field]))
            )
    return replace(
        table,
        frame=engine.replace_columns(
            text, {field: build_conversion_sql(value_format, field, engine)}
        ),
        ambiguous_dates=tuple(other for other in table.ambiguous_dates if other != name),
    )


def describe_date_ambiguity(name: str, value_format: ValueFormat, values: Collection[str]) -> str:
    same_order = not value_format.alternative_formats or CENTURY_START.search(
        "".join(value_format.alternative_formats)
    )
    if same_order and (example := find_ambiguous_century(values, value_format.date_formats)):
        candidate = select_two_digit_year_formats(value_format.date_formats)[0]
        return (
            f"The century of the two-digit years in {name!r}, such as {example!r}, is ambiguous: "
            f"give the earliest possible year, as in --date-format "
            f"{with_century_start(candidate)!r} or {with_century_start(candidate, 2000)!r}, "
            "or write the years with four digits."
        )
    example = max(values)
    day_first = next(
        candidate
        for candidate in value_format.date_formats
        if candidate not in value_format.alternative_formats
    )
    month_first = next(
        candidate
        for candidate in value_format.alternative_formats
        if candidate not in value_format.date_formats
    )
    return (
        f"The dates in {name!r}, such as {example!r}, could be day first or month first: "
        f"give --date-format {day_first!r} or --date-format {month_first!r}."
    )


def _describe_unparsable_values(name: str, value_format: ValueFormat, values: list[str]) -> str:
    if value_format.alternative_formats:
        return describe_date_ambiguity(name, value_format, values)
    not_day_first = [value for value in values if not infer_date_format(value, "day")]
    not_month_first = [value for value in values if not infer_date_format(value, "month")]
    not_dates = [value for value in not_day_first if value in not_month_first]
    if not_day_first and not_month_first and not not_dates:
        return (
            f"The time column {name!r} mixes day-first dates ({not_month_first[0]!r}) with "
            f"month-first ones ({not_day_first[0]!r}), so no --date-format fits them all."
        )
    return (
        f"The time column {name!r} holds {(not_dates or values)[0][:40]!r}, which is not a date or "
        "a number: correct it, or give its format with --date-format, such as '%d/%m/%Y'."
    )
