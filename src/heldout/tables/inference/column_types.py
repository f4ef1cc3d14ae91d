"""Type inference for columns.

A format is inferred from a sample and validated on every row. Values that contradict it are
added to the sample for the next attempt, so a type never depends on the first rows alone.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from heldout.tables.caching import MAX_COPIED_CELLS, MAX_NARROW_COLUMNS
from heldout.tables.engines.base import Engine, Frame
from heldout.tables.inference.date_formats import find_ambiguous_century
from heldout.tables.inference.value_formats import (
    TEXT,
    ParseDefaults,
    ValueFormat,
    build_conversion_sql,
    build_is_missing_sql,
    build_mismatch_prefilters,
    build_mismatch_sql,
    get_non_missing_values,
    infer_time_format,
    infer_value_format,
    is_typed_value,
)
from heldout.tables.table import ROW, Table, TableSource

FormatInferrer = Callable[[Collection[str], ParseDefaults], ValueFormat]
_SAMPLE_CELLS = 80_000
_FIELDS_PER_QUERY = 400


class TypeInference:
    """Sample values of each text field, and the formats inferred from them."""

    def __init__(
        self,
        engine: Engine,
        values: Mapping[str, set[str]],
        defaults: ParseDefaults,
        infer_format: FormatInferrer = infer_value_format,
    ) -> None:
        self.engine, self.values = engine, dict(values)
        self._defaults, self._infer_format = defaults, infer_format
        self.counterexamples: dict[str, str] = {}
        self._unconvertible: set[str] = set()
        self.value_formats = self._infer_formats()

    def build_value_sql(self, field: str) -> str:
        return build_conversion_sql(self.value_formats[field], field, self.engine)

    def validate(self, text: Frame) -> None:
        """Check the formats against every row, and infer again until all of them fit."""
        unvalidated = list(self.value_formats)
        while mismatches := find_value_range(
            self.engine, text, self._build_mismatch_conditions(unvalidated)
        ):
            for field, values in mismatches.items():
                self.values[field] = self.values[field] | values
                self.counterexamples[field] = min(values)
            before, after = self.value_formats, self._infer_formats()
            # A value that Python parses and the engine does not would cause an endless loop.
            self._unconvertible |= {field for field in mismatches if after[field] == before[field]}
            self.value_formats = after | dict.fromkeys(self._unconvertible, TEXT)
            unvalidated = [field for field in before if self.value_formats[field] != before[field]]

    def _build_mismatch_conditions(self, fields: Sequence[str]) -> dict[str, str]:
        conditions = (
            build_mismatch_sql(self.value_formats[f], f, self.build_value_sql(f), self.engine)
            for f in fields
        )
        return {field: sql for field, sql in zip(fields, conditions, strict=True) if sql}

    def _infer_formats(self) -> dict[str, ValueFormat]:
        independent = {
            field: self._infer_format(values, self._defaults)
            for field, values in self.values.items()
        }
        defaults = self._defaults
        orders = {value_format.date_order for value_format in independent.values()} - {None}
        if len(orders) == 1:
            defaults = replace(defaults, date_order=orders.pop())
        if not defaults.decimal_separator and self._uses_decimal_comma(independent):
            defaults = replace(defaults, decimal_separator=",")
        if defaults == self._defaults:
            return independent
        return {
            field: self._infer_format(values, defaults) for field, values in self.values.items()
        }

    def _uses_decimal_comma(self, value_formats: Mapping[str, ValueFormat]) -> bool:
        """Return whether some column proves a decimal comma, and none disproves it."""
        floats = {
            field: value_format
            for field, value_format in value_formats.items()
            if value_format.kind == "float"
        }
        if not any(
            value_format.decimal_separator == "," and not value_format.is_assumed
            for value_format in floats.values()
        ):
            return False
        return all(
            infer_value_format(
                self.values[f], ParseDefaults(decimal_separator=",")
            ).decimal_separator
            == ","
            or not any("." in v for v in self.values[f])
            for f in floats
        )

    def describe_formats(self, fields: Mapping[str, str]) -> Iterator[str]:
        for name, field in fields.items():
            value_format, values = self.value_formats.get(field), self.values.get(field, set())
            if value_format == TEXT and (untyped := self._find_untyped_value(field)):
                yield f"{name!r} is read as text, because it holds {untyped[:40]!r}."
            elif (
                value_format
                and value_format.alternative_formats
                and find_ambiguous_century(values, value_format.date_formats)
            ):
                yield f"{name!r} is read as text, because the century of its years is ambiguous."
            elif value_format and value_format.kind == "float" and value_format.is_assumed:
                example = max(values, key=lambda value: ("," in value or "." in value, value))
                if value_format.decimal_separator == "," or "," in example:
                    role = (
                        "decimal separator"
                        if value_format.decimal_separator in example
                        else "thousands separator"
                    )
                    yield f"In {name!r}, {example!r} is read as a number with a {role}."

    def _find_untyped_value(self, field: str) -> str | None:
        """Return the value that prevents a column from being read as numbers or dates."""
        values, untyped = self.values[field], []
        if self._infer_format is infer_time_format:
            return self.counterexamples.get(field)
        for value in values:
            if not is_typed_value(value):
                untyped.append(value)
                if len(untyped) > max(1, len(values) // 20):
                    return None
        return min(untyped) if untyped and len(values) > 4 else None


def find_value_range(engine: Engine, frame: Frame, where: Mapping[str, str]) -> dict[str, set[str]]:
    """Return the minimum and maximum text of each field, over the rows that meet its condition."""
    ranges, fields = {}, list(where)
    for start in range(0, len(fields), _FIELDS_PER_QUERY):
        batch = fields[start : start + _FIELDS_PER_QUERY]
        filtered = [f"CASE WHEN {where[field]} THEN {field} END AS {field}" for field in batch]
        aggregates = [f"{function}({field})" for field in batch for function in ("min", "max")]
        (row,) = engine.fetch_rows(engine.select(engine.select(frame, filtered), aggregates))
        for field, low, high in zip(batch, row[::2], row[1::2], strict=True):
            if low is not None:
                ranges[field] = {low.strip(), high.strip()}
    return ranges


def get_sample_size(width: int) -> int:
    return max(20, min(1000, _SAMPLE_CELLS // max(width, 1)))


def sample_values(engine: Engine, frame: Frame, fields: Sequence[str]) -> dict[str, set[str]]:
    """Return non-missing values of each field, scanning further if the first rows have none."""
    if not fields:
        return {}
    rows = engine.fetch_rows(engine.select(frame, fields).head(get_sample_size(len(fields))))
    values = {
        field: get_non_missing_values(row[index] for row in rows)
        for index, field in enumerate(fields)
    }
    unsampled = {
        field: f"NOT {build_is_missing_sql(field, engine)}" for field in fields if not values[field]
    }
    return values | find_value_range(engine, frame, unsampled)


def convert_text_frame(
    text: Frame, inference: TypeInference, skip_sql: str = "false"
) -> tuple[Frame, int]:
    """Convert, index and cache a frame of text; also return how many rows met `skip_sql`.

    One pass suffices, unless a row is skipped or contradicts an inferred format.
    """
    engine, fields = inference.engine, list(inference.value_formats)
    values = [f"v{field} AS {field}" for field in fields]
    converted = (f"{inference.build_value_sql(f)} AS v{f}" for f in fields)
    with_values = engine.select(text, [*fields, *converted, f"{skip_sql} AS is_skipped"])
    skipped_count = 0
    prefilters = ", ".join(
        ["false", "is_skipped", *build_mismatch_prefilters(inference.value_formats, engine)]
    )
    flags = ["is_skipped", f"greatest({prefilters}) AS may_mismatch"]
    frame = engine.with_row_index(engine.select(with_values, [*values, *flags]))
    if engine.fetch_rows(engine.select(frame, [ROW], where="may_mismatch").head(1)):
        initial_formats = inference.value_formats
        skipped_count = engine.count_rows(engine.select(frame, [ROW], where="is_skipped"))
        text = engine.select(text, ["*"], where=f"NOT ({skip_sql})")
        if len(fields) > 2 * _FIELDS_PER_QUERY:
            text = engine.cache(text)
        inference.validate(text)
        if skipped_count or inference.value_formats != initial_formats:
            engine.uncache(frame)
            frame = engine.with_row_index(
                engine.select(text, [f"{inference.build_value_sql(f)} AS {f}" for f in fields])
            )
    return engine.select(frame, [*fields, ROW]), skipped_count


def build_typed_table(
    stored: Frame,
    fields: Mapping[str, str],
    engine: Engine,
    source_name: str,
    source: TableSource,
    *,
    copy: bool = False,
) -> Table:
    """Build a table from typed columns. Text is converted only if all of it is dates."""
    normalised = engine.build_normalisation_sql(stored, list(fields.values()))
    frame = engine.select(stored, [*(f"{sql} AS {f}" for f, (_, sql) in normalised.items()), ROW])
    nested = engine.find_nested_fields(stored) | source.nested_fields
    source = replace(source, nested_fields=nested)
    # Casting nested values to text is slow, and a copy would do so for every row.
    if not nested and (copy or _is_wide_and_short(stored, len(fields), engine)):
        frame = engine.cache(frame)
    text_fields = [f for f, (kind, _) in normalised.items() if kind == "text" and f not in nested]
    defaults = ParseDefaults(source.options.date_format)
    inference = TypeInference(
        engine, sample_values(engine, frame, text_fields), defaults, infer_time_format
    )
    inference.validate(frame)
    dates = {
        f: inference.build_value_sql(f)
        for f, value_format in inference.value_formats.items()
        if value_format.kind == "time"
    }
    return attach_read_notes(
        Table(engine.replace_columns(frame, dates), fields, engine, source_name), source, inference
    )


def _is_wide_and_short(stored: Frame, width: int, engine: Engine) -> bool:
    """Return whether planning a scan for every query would cost more than one copy."""
    return width > MAX_NARROW_COLUMNS and width * engine.count_rows(stored) < MAX_COPIED_CELLS


def attach_read_notes(table: Table, source: TableSource, inference: TypeInference) -> Table:
    value_formats = inference.value_formats
    return replace(
        table,
        read_notes=(*table.read_notes, *inference.describe_formats(table.fields)),
        ambiguous_dates=tuple(
            n for n, f in table.fields.items() if value_formats.get(f, TEXT).alternative_formats
        ),
        source=replace(source, value_formats=value_formats),
    )
