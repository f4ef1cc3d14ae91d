"""Ranges of rows by position or by value, and the windows that a loop collects as samples."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import FitTaint, Lineage, ShiftTaint, Taint, Taints
from heldout.code.graph.sites import Site
from heldout.code.static.bounds import EPSILON, ZERO, Bound, Length, Position, is_presumably_less
from heldout.code.static.rows import RowPredicate, RowRegion, SymbolicRows, ValuePartition
from heldout.code.static.values import ConstantValue, DataValue, Value, get_identity

SLIDING_WINDOW = "sliding window"
_ONE_ROW = Bound.from_number(1)
# Marks the bounds of a repeated loop body. Its `last` cancels the step at the end of the loop.
_LATER_ITERATION = Position("later", -_ONE_ROW)
_DATE_PATTERN = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[ T](\d\d):(\d\d).*)?)?)?")
# The length of each field of a date, in days of a calendar with equal months.
_DATE_UNITS = (372, 31, 1, 1 / 24, 1 / 1440)
_TIME_NAME_PATTERN = re.compile(
    r"date|time|snapshot|(?<![a-z])(ts|ds|dt|year|month|week|day|period|at)(?![a-z])", re.IGNORECASE
)


class RowRange(NamedTuple):
    """The positions `[start:stop]` in the order `partition`."""

    partition: Hashable
    start: Bound
    stop: Bound


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME_PATTERN.search(name))


def get_range(rows: SymbolicRows) -> RowRange:
    """Return `rows` as a range of the table that they were sliced from, or else of themselves."""
    predicates = rows.regions[0].predicates if rows else frozenset()
    sources = tuple(region.source for region in rows.regions)
    for partition in {item.partition for item in predicates if item.upper_bound}:
        bounds = [item for item in predicates if item.partition == partition]
        is_shared = all(region.predicates.issuperset(bounds) for region in rows.regions)
        if not is_shared or partition != _get_order(predicates.difference(bounds), rows):
            continue
        starts, stops = (
            [b.upper_bound or ZERO for b in bounds if b.is_inside == is_stop]
            for is_stop in (False, True)
        )
        # A window that moves with a loop lies inside its table.
        stops = [stop for stop in stops if stop.has_symbol(Position)] or stops
        if len(starts) < 2 and len(stops) < 2:
            length = Bound.from_symbol(Length((sources, partition)))
            return RowRange(partition, next(iter(starts), ZERO), next(iter(stops), length))
    partition = _get_order(predicates, rows)
    return RowRange(partition, ZERO, Bound.from_symbol(Length((sources, partition))))


def _get_order(predicates: frozenset[RowPredicate], rows: SymbolicRows) -> int:
    return hash((predicates, rows.shuffled))


def get_length(rows: SymbolicRows) -> Bound:
    _, start, stop = get_range(rows)
    return stop - start


def get_number(value: Value | None) -> Bound | None:
    """Return `value` as a symbolic number, or None if it is data or of another type."""
    if isinstance(value, ConstantValue):
        is_number = type(value.value) in (int, float)
        return Bound.from_number(value.value) if is_number else None  # type: ignore[arg-type]
    if not isinstance(value, DataValue):
        return None
    if value.number:
        return value.number
    if value.kind == "position":
        return Bound.from_symbol(Position(value))
    if value.kind == "count" and value.referenced_rows:
        return get_length(value.referenced_rows)
    return None if value.rows else Bound.from_symbol(value.origin or value)


def make_counter(range_arguments: list[Value]) -> Bound:
    """Return the value of the variable of a loop over `range(*range_arguments)`."""
    limits = [get_number(value) or Bound.from_symbol(value) for value in range_arguments]
    start, stop, step = [*[ZERO] * (2 - len(limits)), *limits, _ONE_ROW][:3]
    last = (stop - start) / step - _ONE_ROW if (step.number or 0) > 0 else None
    return start + Bound.from_symbol(Position(object(), last)) * step


def advance_counter(value: Value) -> Value:
    """Return the loop variable `value` in the next iteration."""
    if not isinstance(value, DataValue) or value.number is None:
        return value
    step = _ONE_ROW + Bound.from_symbol(_LATER_ITERATION)
    return replace(
        value, number=_substitute_positions(value.number, lambda p: Bound.from_symbol(p) + step)
    )


def get_first_iteration(rows: SymbolicRows) -> SymbolicRows:
    """Return `rows` with every loop counter in their bounds at its first value."""

    def reset_counters(predicate: RowPredicate) -> RowPredicate:
        bound = predicate.upper_bound
        first = bound and _substitute_positions(
            bound, lambda p: p.last if p is _LATER_ITERATION else ZERO
        )
        return predicate._replace(upper_bound=first)

    sources = tuple(region.source for region in rows.regions)

    def is_table_end(predicate: RowPredicate) -> bool:
        length = Bound.from_symbol(Length((sources, predicate.partition)))
        return predicate.is_inside and predicate.upper_bound == length

    return SymbolicRows(
        RowRegion(source, frozenset(filterfalse(is_table_end, map(reset_counters, items))))
        for source, items in rows.regions
    )


def _substitute_positions(bound: Bound, resolve: Callable[[Position], Bound | None]) -> Bound:
    return bound.substitute(lambda item: resolve(item) if isinstance(item, Position) else None)


def select_position(rows: SymbolicRows, position: Bound | None) -> SymbolicRows | None:
    """Return the row at a loop's `position`, or None for a plain counter, which covers all rows."""
    if position is None or position == position.select_terms(Position):
        return None
    return slice_rows(rows, position, position + _ONE_ROW)


def slice_rows(rows: SymbolicRows, lower: Bound | None, upper: Bound | None) -> SymbolicRows:
    """Return `rows[lower:upper]`. A negative bound counts from the end."""
    partition, start, stop = get_range(rows)
    predicates = []
    for bound, is_inside in ((lower, False), (upper, True)):
        if bound is not None and (bound.terms or is_inside):
            offset = bound.substitute(_resolve_length) if bound.has_symbol(Length) else bound
            is_from_end = (offset - offset.select_terms(Position)).is_negative
            position = (stop if is_from_end else start) + offset
            predicates.append(RowPredicate(partition, is_inside, upper_bound=position))
    return rows.where(*predicates)


def drop_last_rows(table: Lineage, fraction: Bound | None) -> Lineage:
    rows = table.rows
    if not fraction or not fraction.terms or not isinstance(rows, SymbolicRows):
        return table
    return table.with_rows(slice_rows(rows, None, get_length(rows) * (_ONE_ROW - fraction)))


def select_row(rows: SymbolicRows, position: int) -> SymbolicRows:
    stop = Bound.from_number(position + 1) if position != -1 else None
    return slice_rows(rows, Bound.from_number(position), stop)


def _resolve_length(symbol: Hashable) -> Bound | None:
    """Resolve the length of an unknown object, if that has been used as a table since."""
    table = symbol.table if isinstance(symbol, Length) else None
    return get_length(table.rows) if isinstance(table, DataValue) and table.rows else None


def skip_warm_up(rows: SymbolicRows, key: Hashable) -> SymbolicRows:
    """Return the samples that unknown code, `key`, may cut from `rows` as windows.

    The rows of a slice such as `[n - 60:]` may be only the context of the first sample.
    """
    start = get_range(rows).start
    return slice_rows(rows, Bound.from_symbol(key), None) if not start.is_non_negative else rows


def parse_date(text: object, *, is_end: bool = False) -> float | None:
    """Return a number in the order of dates. With `is_end`, a year or month gives its end."""
    match = _DATE_PATTERN.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        return None
    fields = [int(field) for field in match.groups() if field]
    fields[-1] += is_end and len(fields) < 3
    fields += [1] * (3 - len(fields))
    return sum(field * unit for field, unit in zip(fields, _DATE_UNITS, strict=False))


def slice_dates(rows: SymbolicRows, lower: object, upper: object) -> SymbolicRows | None:
    """Return `rows[lower:upper]` for a time index, or None unless the bounds are dates."""
    predicates = []
    for label, is_inside in ((lower, False), (upper, True)):
        if label is not None:
            if (date := parse_date(label, is_end=is_inside)) is None:
                return None
            partition = ValuePartition(frozenset(), is_time=True)
            predicates.append(RowPredicate(partition, is_inside, False, Bound.from_number(date)))
    return rows.where(*predicates) if predicates else None


def compare_column(operator: type, column: DataValue, operand: Value) -> RowPredicate | None:
    """Return the predicate of `column == operand`, `<` or `<=`, or None if it has no order."""
    columns, constant = column.lineage.origins, get_identity(operand)
    if not columns and column.kind != "index":
        return None
    date = parse_date(constant)
    partition = ValuePartition(columns, date is not None or any(map(is_time_name, columns)))
    if operator is ast.Eq:
        is_constant = isinstance(operand, ConstantValue) and constant is not None
        return RowPredicate(partition, equals=date or constant) if is_constant else None
    bound = get_number(operand) if date is None else Bound.from_number(date)
    if operator not in (ast.Lt, ast.LtE):
        return None
    bound = bound or Bound.from_symbol(constant)
    return RowPredicate(
        partition, upper_bound=bound + Bound.from_number(EPSILON * (operator is ast.LtE))
    )


def get_window_stride(lower: Bound | None, upper: Bound | None) -> Bound | None:
    """Return the stride of a slice such as `[i - 60 : i]`, if consecutive slices overlap."""
    if lower is None or upper is None:
        return None
    movement = lower.select_terms(Position)
    if not movement.terms or movement != upper.select_terms(Position):
        return None
    stride = _substitute_positions(movement, lambda _: _ONE_ROW)
    return stride if stride == _ONE_ROW or is_presumably_less(stride, upper - lower) else None


def make_windows(site: Site, table: Lineage, width: Value) -> Lineage:
    """Return the sliding windows that a library cuts from `table`."""
    assert isinstance(table.rows, SymbolicRows)
    rows = slice_rows(table.rows, get_number(width) or Bound.from_symbol(width), None)
    return table.with_rows(rows).add_taints(frozenset({ShiftTaint(site, SLIDING_WINDOW, False)}))


def collect_samples(lineage: Lineage) -> Lineage:
    """Return the lineage of a table that holds one sample for each iteration of a loop.

    A sliding window is identified by the row after its end, which it predicts. A statistic of a
    window belongs to one sample; it looks ahead if it reads rows after the end of the sample.
    """
    rows = lineage.rows
    if lineage.get_taints(Evaluation) or not isinstance(rows, SymbolicRows):
        return lineage
    stop = get_range(rows).stop if rows.depends_on_position else None

    def convert_taints(taints: Taints) -> Taints:
        return frozenset(filter(None, (_convert_statistic(taint, stop) for taint in taints)))

    column_taints = {name: convert_taints(item) for name, item in lineage.column_taints.items()}
    lineage = lineage._replace(
        base_taints=convert_taints(lineage.base_taints), column_taints=column_taints
    )
    if stop is None:
        return lineage
    is_sliding = any(taint.step == SLIDING_WINDOW for taint in lineage.get_taints(ShiftTaint))
    return lineage.with_rows(_union_over_loop(rows, is_sliding))


def _union_over_loop(rows: SymbolicRows, is_sliding: bool) -> SymbolicRows:
    regions = (_union_over_positions(region, is_sliding) for region in rows.regions)
    first_operand = rows.first_operand and _union_over_loop(rows.first_operand, is_sliding)
    return SymbolicRows(regions, first_operand, rows.shuffled)


def _convert_statistic(taint: Taint, stop: Bound | None) -> Taint | None:
    if not isinstance(taint, FitTaint) or not isinstance(taint.rows, SymbolicRows):
        return taint
    if not taint.rows.depends_on_position:
        return taint
    if stop is not None and is_presumably_less(stop, get_range(taint.rows).stop):
        return ShiftTaint(taint.site, f"{taint.step} of the window", ahead=True)
    return None


def _union_over_positions(region: RowRegion, is_sliding: bool) -> RowRegion:
    fixed, limits = set(region.predicates), []
    for predicate in region.predicates:
        bound, partition = predicate.upper_bound, predicate.partition
        if not bound or not bound.has_symbol(Position):
            continue
        fixed.remove(predicate)
        first = bound - bound.select_terms(Position)
        if first.terms and not first.is_negative and (is_sliding or not predicate.is_inside):
            limits.append(RowPredicate(partition, False, upper_bound=first))
        stop = _substitute_positions(bound, lambda position: position.last)
        stop += _ONE_ROW if is_sliding else ZERO
        is_table_end = any(
            stop == Bound.from_symbol(item) for item in stop.select_terms(Length).symbols
        )
        if predicate.is_inside and not stop.has_symbol(Position) and not is_table_end:
            limits.append(RowPredicate(partition, upper_bound=stop))
    return RowRegion(region.source, frozenset(fixed)).add_predicates(limits)
