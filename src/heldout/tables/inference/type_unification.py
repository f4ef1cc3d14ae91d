"""Type unification for a column of two tables, so that equal values compare as equal."""

from collections.abc import Mapping
from dataclasses import replace

import narwhals as nw

from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import ColumnKind, Engine, Frame
from heldout.tables.inference.column_types import TypeInference, sample_values
from heldout.tables.inference.time_column import describe_date_ambiguity
from heldout.tables.inference.value_formats import (
    TEXT,
    ParseDefaults,
    ValueFormat,
    build_conversion_sql,
)
from heldout.tables.table import ROW, Table

_SQL_TYPES = {"integer": "BIGINT", "float": "DOUBLE", "boolean": "BOOLEAN", "text": "STRING"}


class UnificationInput:
    """One of the two tables whose column types are being unified."""

    def __init__(self, table: Table) -> None:
        self.table, self.engine, self.frame = table, table.engine, table.frame
        self.kinds = _get_column_kinds(table.frame)
        source = table.source
        self.value_formats: Mapping[str, ValueFormat] = source.value_formats if source else {}
        self.delimiter = source.layout.dialect.delimiter if source and source.layout else None
        self.is_text_file = source is not None and source.input_format not in ("parquet", "memory")
        self.float32_fields: set[str] = set()
        if source and not self.is_text_file:
            stored = source.get_stored_frame().collect_schema()
            self.float32_fields = {field for field, dtype in stored.items() if dtype == nw.Float32}

    def build_null_sql(self, kind: ColumnKind) -> str:
        if kind == "time":
            return self.engine.build_time_sql("CAST(NULL AS STRING)", ["ISO"])
        return f"CAST(NULL AS {_SQL_TYPES[kind]})"

    def fetch_aggregates(self, *aggregates: str) -> tuple[int, ...]:
        return self.engine.fetch_rows(self.engine.select(self.frame, aggregates))[0]

    def infer_format(self, field: str, defaults: ParseDefaults) -> TypeInference:
        """Infer the format of a text field, with `defaults` taken from the other table."""
        inference = TypeInference(
            self.engine, sample_values(self.engine, self.frame, [field]), defaults
        )
        inference.validate(self.frame)
        return inference

    def build_text_sql(self, field: str) -> str:
        """Return SQL for the field as text. A text file gives its raw cells, such as "NA"."""
        source = self.table.source
        if source and self.is_text_file:
            if f"t{field}" in self.frame.collect_schema():
                return f"t{field}"
            text = [ROW, f"{_build_trim_sql(field, self.engine)} AS t{field}"]
            stored = self.engine.select(source.get_stored_frame(), text)
            self.frame = self.engine.cache(self.frame.join(stored, on=ROW))
            return f"t{field}"
        if self.kinds[field] == "float":
            integer = f"CASE WHEN {_build_is_integer_sql(field)} THEN CAST({field} AS BIGINT) END"
            return f"coalesce(CAST({integer} AS STRING), CAST({field} AS STRING))"
        return f"CAST({field} AS STRING)"


_ColumnRef = tuple[UnificationInput, str]


def _get_column_kinds(frame: Frame) -> dict[str, ColumnKind]:
    kind_by_dtype: dict[object, ColumnKind] = {
        nw.Float64: "float",
        nw.Boolean: "boolean",
        nw.String: "text",
        nw.Datetime: "time",
    }
    schema = frame.collect_schema()
    return {
        field: kind_by_dtype.get(dtype.base_type(), "integer") for field, dtype in schema.items()
    }


def unify_column_types(name: str, first: _ColumnRef, second: _ColumnRef) -> tuple[str, str]:
    """Return a SQL expression for each column, such that both have the same type."""
    (side, field), (other, other_field) = first, second
    kinds = side.kinds[field], other.kinds[other_field]
    if kinds == ("float", "float"):
        return _unify_floats(first, second)
    if kinds == ("text", "text") and side.is_text_file != other.is_text_file:
        # Text files are read without the spaces around a cell.
        return _build_trim_sql(field, side.engine), _build_trim_sql(other_field, side.engine)
    if kinds[0] == kinds[1]:
        return field, other_field
    if kinds[1] == "text":
        return unify_column_types(name, second, first)[::-1]
    if kinds[0] == "text":
        return _unify_with_text(name, first, second)
    if not other.fetch_aggregates(f"count({other_field})")[0]:
        return field, other.build_null_sql(kinds[0])
    if not side.fetch_aggregates(f"count({field})")[0]:
        return side.build_null_sql(kinds[1]), other_field
    if "time" in kinds:
        raise HeldoutError(
            f"{name!r} holds dates in one table and numbers in the other: write them alike."
        )
    # Integer ids with nulls may be stored as floats. Cast them back, so that long ids stay exact.
    all_integers = all(
        not owner.fetch_aggregates(
            f"count(CASE WHEN NOT ({_build_is_integer_sql(column)}) THEN 1 END)"
        )[0]
        for owner, column in (first, second)
        if owner.kinds[column] == "float"
    )
    common = "BIGINT" if all_integers else "DOUBLE"
    return f"CAST({field} AS {common})", f"CAST({other_field} AS {common})"


def _unify_floats(first: _ColumnRef, second: _ColumnRef) -> tuple[str, str]:
    if sum(field in side.float32_fields for side, field in (first, second)) == 1:
        # 0.1 in single precision is another number than 0.1 in double.
        rounded = "CAST(try_cast({} AS FLOAT) AS DOUBLE)"
        return rounded.format(first[1]), rounded.format(second[1])
    return _adopt_decimal_separator(first, second), _adopt_decimal_separator(second, first)


def _adopt_decimal_separator(column: _ColumnRef, reference: _ColumnRef) -> str:
    """Read 1.234 as 1234 if `reference`, from a file with the same delimiter, holds 12,5."""
    (side, field), (other, other_field) = column, reference
    value_format, reference_format = (
        side.value_formats.get(field, TEXT),
        other.value_formats.get(other_field, TEXT),
    )
    if (
        value_format.decimal_separator == reference_format.decimal_separator
        or reference_format.is_assumed
        or side.delimiter != other.delimiter
    ):
        return field
    text = side.build_text_sql(field)
    inference = side.infer_format(
        text, ParseDefaults(decimal_separator=reference_format.decimal_separator)
    )
    is_proven = (
        not other.infer_format(
            other.build_text_sql(other_field), ParseDefaults(decimal_separator=",")
        )
        .value_formats[f"t{other_field}"]
        .is_assumed
    )
    return (
        inference.build_value_sql(text)
        if is_proven and inference.value_formats[text].is_assumed
        else field
    )


def _unify_with_text(name: str, text: _ColumnRef, typed: _ColumnRef) -> tuple[str, str]:
    (side, field), (other, other_field) = text, typed
    kind = other.kinds[other_field]
    source = side.table.source
    defaults = ParseDefaults(source.options.date_format if source else None)
    inference = side.infer_format(
        field, replace(defaults, date_order=other.value_formats.get(other_field, TEXT).date_order)
    )
    value_format = inference.value_formats[field]
    if value_format.alternative_formats and kind == "time":
        raise HeldoutError(describe_date_ambiguity(name, value_format, inference.values[field]))
    if value_format.kind != "text" and (
        (value_format.kind == "time") == (kind == "time") or not inference.values[field]
    ):
        side.frame = side.engine.replace_columns(
            side.frame, {field: inference.build_value_sql(field)}
        )
        side.kinds[field] = value_format.kind
        return unify_column_types(name, text, typed)
    value = other.build_text_sql(other_field)
    if kind not in ("integer", "float"):
        return field, value
    return _unify_zero_padded(side, field, value)


def _unify_zero_padded(side: UnificationInput, field: str, number: str) -> tuple[str, str]:
    """Match zero-padded ids such as 007 with the same ids after conversion to numbers."""
    matches = side.engine.build_match_sql

    def strip_zero_fraction(sql: str) -> str:
        has_zero_fraction = matches(sql, "-?[0-9]+[.]0+")
        return f"CASE WHEN {has_zero_fraction} THEN split_part({sql}, '.', 1) ELSE {sql} END"

    def transform_digits(sql: str, template: str) -> str:
        return f"CASE WHEN {matches(sql, '[0-9]+')} THEN {template.format(sql)} ELSE {sql} END"

    code, number = strip_zero_fraction(field), strip_zero_fraction(number)
    shortest, widest_padded = side.fetch_aggregates(
        f"min(CASE WHEN {matches(code, '[0-9]+')} THEN length({code}) END)",
        f"max(CASE WHEN {matches(code, '0[0-9]+')} THEN length({code}) END)",
    )
    if widest_padded is None:
        return code, number
    if shortest == widest_padded:
        width = f"CAST(greatest(length({{0}}), {shortest}) AS INT)"
        return code, transform_digits(number, f"lpad({{0}}, {width}, '0')")
    unpadded = "coalesce(nullif(trim(LEADING '0' FROM {0}), ''), '0')"
    return transform_digits(code, unpadded), transform_digits(number, unpadded)


def _build_is_integer_sql(field: str) -> str:
    return f"round({field}) = {field} AND abs({field}) < 9.2e18"


def _build_trim_sql(field: str, engine: Engine) -> str:
    return build_conversion_sql(TEXT, field, engine)
