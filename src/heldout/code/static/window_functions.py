"""SQL-style column functions, and the window frames that `over` applies them in."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from heldout.code import graph
from heldout.code.catalogue import CatalogueEntry
from heldout.code.graph.lineage import FitTaint, OriginTaint
from heldout.code.static import polars, ranges
from heldout.code.static.calls import CallContext
from heldout.code.static.values import DataValue, ImportedName, LibraryObject, Value, get_constant


@dataclass(slots=True, eq=False)
class WindowFrame(LibraryObject):
    """A window. `end` is the offset of its last row, or None if it spans the whole partition."""

    end: float | None = None

    def call_method(self, call: CallContext) -> Value:
        if call.name == "orderBy":
            return replace(self, end=0) if self.end is None else self
        if not call.name.endswith("Between"):
            return self
        end = call.get_argument(1, "end")
        if isinstance(offset := get_constant(end), int):
            return WindowFrame(offset)
        if (bound := ranges.get_number(end)) and bound.is_negative:
            return WindowFrame(-1)
        return WindowFrame(int(isinstance(end, ImportedName) and end.name.endswith("Following")))


def apply_frame(call: CallContext, expression: DataValue) -> DataValue:
    """Model `over`, which turns a statistic into a moving one if the frame is ordered."""
    frame, lineage = call.get_argument(0), expression.lineage
    statistics = lineage.get_taints(FitTaint)
    if not isinstance(frame, WindowFrame) or frame.end is None or not statistics:
        return expression.copy()
    origins = {OriginTaint(name) for taint in statistics for name in taint.columns}
    column = lineage._replace(base_taints=lineage.base_taints.difference(statistics) | origins)
    return DataValue(
        graph.apply_shift(
            call.site, "window", column, ahead=frame.end > 0, includes_current_row=frame.end >= 0
        )
    )


def _get_column(call: CallContext, entry: CatalogueEntry) -> DataValue:
    column = call.bind(entry).get("column")
    is_expression = isinstance(column, DataValue) and column.rows
    return (
        column
        if isinstance(column, DataValue) and is_expression
        else polars.make_column_expression(call.with_args(*call.args[:1]), entry)
    )


def _make_statistic(call: CallContext, entry: CatalogueEntry) -> Value:
    column = _get_column(call, entry).lineage
    statistic = graph.apply_statistic(call.site, entry.name, column)
    return DataValue(statistic._replace(rows=column.rows))


def _make_shift(call: CallContext, entry: CatalogueEntry) -> Value:
    offset = call.bind(entry).get_constant("periods")
    steps = offset if isinstance(offset, int) else 1
    steps_ahead = steps if "looks-ahead" in entry.traits else -steps
    column = _get_column(call, entry).lineage
    return DataValue(
        graph.apply_shift(
            call.site, entry.name, column, ahead=steps_ahead > 0, includes_current_row=False
        )
    )


HANDLERS_BY_ROLE: dict[str, Callable[[CallContext, CatalogueEntry], Value]] = {
    "window-frame": lambda call, _: WindowFrame().call_method(call),
    "statistic-expression": _make_statistic,
    "shift-expression": _make_shift,
}
