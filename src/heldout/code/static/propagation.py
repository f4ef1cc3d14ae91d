"""Propagation of rows and taints through elementwise operations and control-flow merges."""

from collections.abc import Iterable
from dataclasses import dataclass

from heldout.code.graph.lineage import (
    EMPTY_LINEAGE,
    NO_TAINTS,
    Lineage,
    Taint,
    Taints,
    drop_origins,
)
from heldout.code.graph.sites import Site
from heldout.code.static.rows import SymbolicRows
from heldout.code.static.values import (
    MAX_ITEMS,
    ConstantValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    EstimatorValue,
    Value,
)

_MAX_COMPARED_VALUES = 8


@dataclass(frozen=True, slots=True, eq=False)
class UnknownCallTaint(Taint):
    """The value is the result of the unknown function `name`, which received `rows`."""

    site: Site
    name: str
    rows: SymbolicRows


def to_table_lineage(value: Value | None) -> Lineage:
    """Return the lineage of `value` as a table, assigning it new rows if it has none."""
    if isinstance(value, DatasetValue):
        return to_table_lineage(value.features)
    lineage = value.to_lineage() if value else EMPTY_LINEAGE
    if lineage.rows is not None:
        return lineage
    element = value.values[0] if isinstance(value, ContainerValue) and value.values else value
    rows = SymbolicRows.from_source(element.origin if isinstance(element, DataValue) else None)
    # A matrix that folds fill in turn has no single fit for all of its rows.
    is_matrix = isinstance(value, DataValue) and value.kind == "plain" and not lineage.fit_taints
    if isinstance(value, DataValue) and is_matrix and value.referenced_rows:
        rows, value.referenced_rows = value.referenced_rows, None
    if isinstance(value, DataValue):
        value.lineage = lineage.with_rows(rows)
    elif isinstance(value, ContainerValue):
        value.rows = rows
    return lineage.with_rows(rows)


def get_rows(lineage: Lineage) -> SymbolicRows:
    assert isinstance(lineage.rows, SymbolicRows)
    return lineage.rows


def collect_taints(values: Iterable[Value]) -> Taints:
    return NO_TAINTS.union(*(value.to_lineage().taints for value in values))


def get_column_taints(lineage: Lineage) -> Taints:
    """Return the taints that `lineage` contributes to one column computed from it."""
    return drop_origins(lineage.taints) if lineage.column_taints else lineage.base_taints


def combine_elementwise(values: Iterable[Value]) -> DataValue:
    """Combine `values` elementwise. The result has the rows of the first non-synthetic table."""
    operands = [(value, value.to_lineage()) for value in values if type(value) is not ConstantValue]
    if not operands:
        return DataValue()
    first, lineage = max(operands, key=_rank_row_source) if len(operands) > 1 else operands[0]
    for value, other in operands:
        if value is not first and other is not EMPTY_LINEAGE:
            lineage = lineage.add_taints(get_column_taints(other))
    return first.with_lineage(lineage) if isinstance(first, DataValue) else DataValue(lineage)


def _rank_row_source(operand: tuple[Value, Lineage]) -> tuple[bool, bool]:
    value, lineage = operand
    if lineage.rows is None:
        return False, isinstance(value, DataValue) and value.kind == "position"
    return True, not get_rows(lineage).is_synthetic


def select_most_informative(values: Iterable[Value]) -> Value:
    """Of the values from alternative control-flow paths, return the one with most lineage."""
    candidates = list(values)[-_MAX_COMPARED_VALUES:]
    selected = max(reversed(candidates), key=_rank_information)
    if any(candidate is not selected for candidate in candidates):
        forget_constructors(selected)
    return selected


def forget_constructors(value: Value) -> None:
    """Mark the estimators in `value` as standing for alternatives with other parameters."""
    pending = [value]
    for index, item in enumerate(pending):
        if isinstance(item, EstimatorValue):
            item.constructor = None
        elif isinstance(item, ContainerValue) and index < MAX_ITEMS:  # A list may contain itself.
            pending += item.values


def _rank_information(value: Value) -> tuple[int, int]:
    if isinstance(value, ConstantValue):
        return 0, 0
    if isinstance(value, ContainerValue) and len(value.values) > _MAX_COMPARED_VALUES:
        return 2, len(value.values)
    if isinstance(value, EstimatorValue) and value.fit:
        return 3, len(value.parameter_taints)
    lineage = value.to_lineage()
    is_unknown = isinstance(value, DataValue) and lineage.rows is None
    return 1 if is_unknown else 2, len(lineage.taints) + len(lineage.history)
