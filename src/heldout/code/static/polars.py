"""Polars expressions, which are built before they are bound to a table."""

from dataclasses import dataclass, replace

from heldout.code.catalogue import CatalogueEntry
from heldout.code.graph.lineage import FitTaint, Lineage, OriginTaint, Taint, Taints, drop_origins
from heldout.code.static.calls import CallContext
from heldout.code.static.propagation import get_column_taints
from heldout.code.static.rows import SymbolicRows
from heldout.code.static.values import DataValue, Value, get_string

_ANY_TABLE = SymbolicRows.from_source()


@dataclass(frozen=True, slots=True)
class ColumnReferenceTaint(Taint):
    """The expression reads `column`, or any column if that is None."""

    column: str | None


def make_column_expression(call: CallContext, entry: CatalogueEntry) -> DataValue:
    """Model an expression for one named column, or for any columns."""
    name = get_string(call.bind(entry).get("column")) if len(call.args) < 2 else None
    taints: Taints = frozenset(
        {ColumnReferenceTaint(name), OriginTaint(name)} if name else {ColumnReferenceTaint(None)}
    )
    return DataValue(Lineage(_ANY_TABLE, taints), name=name)


def resolve_expression_taints(value: Value, table: Lineage) -> Taints:
    """Return the taints of the column that `value`, possibly an expression, gives on `table`."""
    expression_taints = get_column_taints(value.to_lineage())
    if table.rows is None or not any(
        isinstance(taint, ColumnReferenceTaint) for taint in expression_taints
    ):
        return expression_taints
    taints: set[Taint] = set()
    for taint in expression_taints:
        if isinstance(taint, ColumnReferenceTaint):
            taints |= drop_origins(
                (table.get_column(taint.column) if taint.column else table).taints
            )
        elif isinstance(taint, OriginTaint):
            taints |= table.get_column(taint.column).base_taints
        elif isinstance(taint, FitTaint) and taint.rows & _ANY_TABLE:
            taints.add(replace(taint, rows=table.rows))
        else:
            taints.add(taint)
    return frozenset(taints)
