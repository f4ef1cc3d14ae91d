"""Scores of predictions that no model made, such as a constant, the mean or the last value."""

import ast

from heldout.code.graph.lineage import FitTaint, ShiftTaint
from heldout.code.graph.sites import get_callee_name
from heldout.code.static.calls import CallContext
from heldout.code.static.propagation import UnknownCallTaint
from heldout.code.static.values import DataValue

_CONSTANT_ARRAYS = frozenset({"zeros", "ones", "full", "zeros_like", "ones_like", "full_like"})


def is_naive_baseline(call: CallContext) -> bool:
    """Return whether a metric's second argument is computed from the data by known operations."""
    predicted = call.get_argument(1, "y_pred")
    if predicted is None:
        return False
    lineage = predicted.to_lineage()
    nodes = (
        node for argument in getattr(call.node, "args", ())[1:2] for node in ast.walk(argument)
    )
    if not lineage.taints and not _CONSTANT_ARRAYS.isdisjoint(map(get_callee_name, nodes)):
        return True
    fit_kinds = {taint.kind for taint in lineage.get_taints(FitTaint)}
    if lineage.get_taints(UnknownCallTaint) or fit_kinds - {"statistic"}:
        return False
    # A column whose only origin is itself was read from a file, or assigned an unknown value.
    name = predicted.name if isinstance(predicted, DataValue) else None
    return bool(fit_kinds or lineage.get_taints(ShiftTaint) or lineage.origins - {name})
