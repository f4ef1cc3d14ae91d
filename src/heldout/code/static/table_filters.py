"""Table methods that select rows by a condition or a count."""

import ast
import re

from heldout.code.static import (
    polars,
    ranges,
)
from heldout.code.static.calls import CallContext
from heldout.code.static.indexing import (
    filter_rows,
    get_subscript,
)
from heldout.code.static.operators import apply_comparison
from heldout.code.static.propagation import (
    to_table_lineage,
)
from heldout.code.static.rows import RowPredicate
from heldout.code.static.values import (
    ConstantValue,
    DataValue,
    Value,
    get_identity,
    get_string,
)

_COMPARISONS = {
    "<": ast.Lt,
    "<=": ast.LtE,
    ">": ast.Gt,
    ">=": ast.GtE,
    "=": ast.Eq,
    "==": ast.Eq,
    "!=": ast.NotEq,
}


_COMPARISON_PATTERN = re.compile(
    r"""\s*(\w+)\s*([<>=]=?|!=)\s*(?:['"]([^'"]*)['"]|(-?\d+(?:\.\d+)?)|@(\w+))\s*"""
)


def take_row_range(call: CallContext, data: DataValue) -> Value:
    """Model `head`, `tail` and other methods that return a range of rows."""
    if data.rows is None or data.kind == "row":
        return data.copy()
    size = ranges.get_number(call.get_argument(0, "n"))
    if size and data.kind != "groups" and call.name in ("head", "limit", "tail"):
        bounds = (-size, None) if call.name == "tail" else (None, size)
        return data.with_rows(ranges.slice_rows(data.rows, *bounds))
    predicate = RowPredicate(
        (data.rows.partition_signature, call.name, *map(get_identity, call.args))
    )
    return data.where(predicate)


def filter_table(call: CallContext, data: DataValue) -> Value:
    mask = call.get_argument(0, "expr")
    if call.name == "query" or is_row_filter(call) or (isinstance(mask, DataValue) and mask.rows):
        return filter_by_condition(call, data, mask or DataValue())
    return get_subscript(data, call.get_or_unknown(0, "items"))


def filter_by_condition(call: CallContext, data: DataValue, condition: Value) -> DataValue:
    """Filter by a mask, or by a comparison in SQL or in the syntax of `query`."""
    if match := _COMPARISON_PATTERN.fullmatch(get_string(condition) or ""):
        column, operator, quoted, number, variable = match.groups()
        operand = (
            call.interpreter.scope.lookup_name(variable)
            if variable
            else ConstantValue(float(number) if number else quoted)
        )
        values = DataValue(to_table_lineage(data).get_column(column))
        condition = apply_comparison(_COMPARISONS[operator], values, operand or DataValue())
    return filter_rows(data, condition)


def is_row_filter(call: CallContext) -> bool:
    """Return whether the only argument is a condition in SQL or a column expression."""
    if len(call.args) != 1 or call.keywords:
        return False
    is_expression = bool(call.args[0].to_lineage().get_taints(polars.ColumnReferenceTaint))
    return is_expression or get_string(call.args[0]) is not None
