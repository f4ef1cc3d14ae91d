"""Abstract semantics of arithmetic and comparison operators."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import (
    EMPTY_LINEAGE,
    Lineage,
    Taint,
    concatenate_lineages,
    drop_origins,
)
from heldout.code.static import ranges
from heldout.code.static.bounds import Bound
from heldout.code.static.indexing import ConstantColumnTaint
from heldout.code.static.propagation import combine_elementwise
from heldout.code.static.rows import RowPredicate, SymbolicRows
from heldout.code.static.values import (
    MAX_ITEMS,
    ConstantValue,
    ContainerValue,
    DataValue,
    Origin,
    Value,
    get_identity,
    get_kind,
    get_strings,
)

# Taints a difference or comparison with predictions, whose mean or sum is a score.
RESIDUAL = Taint()
# Taints a cumulative or moving sum, from which the current row can be subtracted.
RUNNING_SUM = Taint()

_MAX_CONSTANT_MAGNITUDE = 10**12
_MAX_STRING_LENGTH = 1000
_FOLDABLE_OPERATORS: dict[type, Callable[[Any, Any], object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_BOUND_OPERATORS: dict[type, Callable[[Any, Any], Bound]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.truediv,
}
_NEGATIONS: dict[type, type] = {
    ast.NotEq: ast.Eq,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.NotIn: ast.In,
}


def apply_binary_operator(op: type, left: Value, right: Value) -> Value:
    if isinstance(left, ConstantValue) and isinstance(right, ConstantValue):
        return _fold_constants(op, left.value, right.value)
    if op is ast.Add and isinstance(left, ContainerValue) and isinstance(right, ContainerValue):
        values = left.values + right.values
        return ContainerValue(
            values[:MAX_ITEMS], left.is_exact and right.is_exact and len(values) <= MAX_ITEMS
        )
    if op is ast.Add and all(get_kind(operand) == "list" for operand in (left, right)):
        return DataValue(
            concatenate_lineages([left.to_lineage(), right.to_lineage()], stacked=True), "list"
        )
    if op is ast.Mult and isinstance(left, ContainerValue) and left.keys is None:
        return ContainerValue(left.values[: MAX_ITEMS // 2] * 2, is_exact=False)
    if (
        op is ast.Sub
        and (removed := _get_index_rows(right))
        and (all_rows := _get_index_rows(left))
    ):
        difference = all_rows - all_rows.select_by_index(removed)
        return DataValue(Lineage(difference or all_rows), "index")
    result = (
        _combine_with_residual(left, right) if op is ast.Sub else combine_elementwise((left, right))
    )
    if result.rows is None or result.kind == "position":
        result.number = _compute_number(op, left, right)
    elif op is ast.Sub and _removes_current_row(left, right):
        result.lineage = result.lineage._replace(
            base_taints=drop_origins(result.lineage.base_taints)
        )
    counts = (get_kind(operand) in ("count", "offset") for operand in (left, right))
    if op in (ast.Add, ast.Sub) and result.rows is None and any(counts):
        result.kind = "offset"
    if (
        op in (ast.BitAnd, ast.BitOr)
        and isinstance(left, DataValue)
        and isinstance(right, DataValue)
    ):
        predicates = left.predicates + right.predicates
        result.predicates = (
            predicates if op is ast.BitAnd or not predicates else (RowPredicate(hash(predicates)),)
        )
    return result


def apply_comparison(op: type, left: Value, right: Value) -> Value:
    if isinstance(left, ConstantValue):
        if isinstance(right, ConstantValue):
            return _fold_constants(op, left.value, right.value)
        if op in (ast.In, ast.NotIn) and (names := get_strings(right)):
            return ConstantValue((left.value in names) == (op is ast.In))
    if op in (ast.Is, ast.IsNot):
        is_not_none = not isinstance(left, DataValue) or (
            left.rows is not None and not is_unresolved(left.rows)
        )
        is_constant = is_not_none and isinstance(right, ConstantValue)
        return ConstantValue(op is ast.IsNot) if is_constant else DataValue()
    if (
        op in (ast.In, ast.NotIn)
        and (members := _get_index_rows(right))
        and members.regions[0].predicates
    ):
        predicates = tuple(members.regions[0].predicates)
        if get_kind(left) == "position" and (op is ast.In or len(predicates) == 1):
            return DataValue(
                kind="membership",
                predicates=predicates if op is ast.In else (predicates[0].negate(),),
            )
    is_equality = op in (ast.Eq, ast.NotEq)
    mask = (
        _combine_with_residual(left, right) if is_equality else combine_elementwise((left, right))
    )
    if mask.rows is not None:
        partition = (_NEGATIONS.get(op, op), mask.lineage.origins, get_identity(right))
        predicate = RowPredicate(partition, is_random=_is_random_noise(mask))
        if isinstance(left, DataValue) and left.rows and not predicate.is_random:
            predicate = ranges.compare_column(partition[0], left, right) or predicate
        mask.predicates = (predicate.negate() if op in _NEGATIONS else predicate,)
        mask.kind = "row" if mask.kind == "row" else "plain"
        if is_equality and isinstance(right, ConstantValue):
            mask.referenced_rows = _get_tagged_rows(mask, right.value, is_equal=op is ast.Eq)
    elif isinstance(left, DataValue) and left.lineage is EMPTY_LINEAGE and not is_equality:
        # As in `table[table.date < cutoff]`, before `table` is known to be a table.
        mask.predicates = (
            RowPredicate((_NEGATIONS.get(op, op), left, get_identity(right)), op not in _NEGATIONS),
        )
    return mask


def apply_unary_operator(op: type, operand: Value) -> Value:
    if isinstance(operand, ConstantValue):
        if op is ast.Not:
            return ConstantValue(not operand.value)
        return _fold_constants(ast.Sub, 0, operand.value) if op is ast.USub else DataValue()
    result = combine_elementwise((operand,))
    if op is ast.USub and (number := ranges.get_number(operand)):
        result.number = -number
    if isinstance(operand, DataValue) and operand.kind == "count":
        result.kind, result.referenced_rows = "count", operand.referenced_rows
    result.is_negated = op is ast.USub
    if isinstance(operand, DataValue) and (predicates := operand.predicates):
        result.predicates = (
            predicates[0].negate()
            if len(predicates) == 1
            else RowPredicate(hash(predicates), False),
        )
    return result


def is_unresolved(rows: SymbolicRows) -> bool:
    """Return whether `rows` belong to an unknown object, which may not be a table at all."""
    return not rows.is_table and all(isinstance(region.source, Origin) for region in rows.regions)


def _compute_number(op: type, left: Value, right: Value) -> Bound | None:
    if op not in _BOUND_OPERATORS:
        return None
    operands = ranges.get_number(left), ranges.get_number(right)
    return _BOUND_OPERATORS[op](*operands) if all(operands) else None


def _removes_current_row(total: Value, column: Value) -> bool:
    """Return whether this is `column.cumsum() - column`, the sum of the earlier rows."""
    lineage, origins = total.to_lineage(), column.to_lineage().origins
    return RUNNING_SUM in lineage.base_taints and bool(origins) and origins <= lineage.origins


def _is_random_noise(data: DataValue) -> bool:
    return data.rows is not None and data.rows.is_synthetic and not data.rows.is_grid


def _get_index_rows(value: Value) -> SymbolicRows | None:
    return value.rows if isinstance(value, DataValue) and value.kind == "index" else None


def _combine_with_residual(left: Value, right: Value) -> DataValue:
    result = combine_elementwise((left, right))
    if result.rows is not None and _contains_predictions(left) != _contains_predictions(right):
        other = right if _contains_predictions(left) else left
        if not isinstance(other, ConstantValue) and (
            other.to_lineage().rows or not other.to_lineage().taints
        ):
            result.lineage = result.lineage.add_taints(frozenset({RESIDUAL}))
    return result


def _contains_predictions(value: Value) -> bool:
    return any(type(taint) is Evaluation for taint in value.to_lineage().base_taints)


def _get_tagged_rows(mask: DataValue, value: object, *, is_equal: bool) -> SymbolicRows | None:
    tags = mask.lineage.get_taints(ConstantColumnTaint)
    rows = [
        region for tag in tags if (tag.value == value) == is_equal for region in tag.rows.regions
    ]
    return SymbolicRows(rows) if len(tags) > 1 else None


def _fold_constants(op: type, left: Any, right: Any) -> Value:
    has_string = isinstance(left, str | bytes) or isinstance(right, str | bytes)
    if op not in _FOLDABLE_OPERATORS or (has_string and op is ast.Mult):
        return DataValue()
    try:
        result = _FOLDABLE_OPERATORS[op](left, right)
    except (TypeError, ArithmeticError):
        return DataValue()
    if isinstance(result, str | bytes):
        return ConstantValue(result) if len(result) < _MAX_STRING_LENGTH else DataValue()
    is_in_range = isinstance(result, int | float) and abs(result) < _MAX_CONSTANT_MAGNITUDE
    return ConstantValue(result) if is_in_range else DataValue()
