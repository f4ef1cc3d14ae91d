"""The role (train, validation, test) of a network's input, from the names that it was passed by.

The first name counts, so the name at the call site of a helper hides that of its parameter.
"""

import ast
from typing import Any

from heldout.code.graph import DataRole
from heldout.code.graph.role_names import parse_roles
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_package, is_instance


def record_argument_roles(tracker: LineageTracker, call: TracedCall) -> None:
    node = call.site.node
    if not isinstance(node, ast.Call) or any(isinstance(item, ast.Starred) for item in node.args):
        return
    keywords = ((item.value, call.kwargs.get(item.arg or "")) for item in node.keywords)
    for expression, value in (*zip(node.args, call.args, strict=False), *keywords):
        record_role(tracker, expression, value)


def record_role(tracker: LineageTracker, expression: ast.AST, value: Any) -> DataRole | None:
    """Return the role of a tensor, data set or loader, which `expression` may be first to name."""
    is_data = get_package(value) == "torch" or any(
        is_instance(value, "torch.utils.data", name) for name in ("Dataset", "DataLoader")
    )
    if not is_data:
        return None
    if (role := tracker.roles[value].role) is None:
        names = _parse_expression(expression)
        role = next(iter(names)) if len(names) == 1 else None
        role = role or tracker.roles[getattr(value, "__dict__", {}).get("dataset")].role
        tracker.roles.set(value, ValueState(role=role))
    return role


def _parse_expression(node: ast.AST) -> frozenset[DataRole]:
    if isinstance(node, ast.Subscript):
        return _parse_expression(node.slice) or _parse_expression(node.value)
    if isinstance(node, ast.Call):
        return _parse_expression(node.args[0] if node.args else node.func)
    text = getattr(node, "attr", None) or getattr(node, "id", None) or getattr(node, "value", None)
    return parse_roles(text) if type(text) is str else frozenset()
