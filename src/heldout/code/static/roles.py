"""Infer whether a program presents an evaluation as one of training, validation or test rows.

Names never prove an overlap. They decide only whether a proven overlap misleads. A data set keeps
its role through arguments, loops and assignments, so the name at the call site of a helper counts.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from heldout.code.catalogue.model_calls import VALIDATION_KEYWORDS
from heldout.code.graph import DataRole, Evaluation
from heldout.code.graph.role_names import parse_roles
from heldout.code.graph.sites import get_callee_name
from heldout.code.static.values import Scope, get_string

# A statement that is being executed, with its scope; the outermost caller comes first.
StackFrame = tuple[ast.stmt, Scope]

SPLIT_NAMES = frozenset({"train", "val", "valid", "validation", "dev", "test"})
_MAX_DEFINITIONS = 12
_DATA_KEYWORD_PATTERN = re.compile(r"^[xX]$|data(?!module)|input|generator|pixel")
_FILE_NAME_PATTERN = re.compile(r"\S*(/|\.[a-z])\S*")


def infer_role(
    evaluation: Evaluation, node: ast.Call, frames: Sequence[StackFrame]
) -> tuple[DataRole | None, bool]:
    """Return the role of `evaluation`, and whether it holds whatever else the program does."""
    scope = frames[-1][1]
    if evaluation.is_eval_set:
        values = [item.value for item in node.keywords if item.arg in VALIDATION_KEYWORDS]
        return _select_role(_collect_roles(values or node.args[2:], scope, [])), True
    arguments = [
        *node.args[:2],
        *(item.value for item in node.keywords if _DATA_KEYWORD_PATTERN.search(item.arg or "data")),
    ]
    data_role = _select_role(_collect_roles(arguments, scope, []))
    score_roles = (_get_score_role(statement) for statement, _ in frames[::-1])
    score_role = next(filter(None, score_roles), None)
    if data_role in ("validation", "test") and score_role != "train":
        return data_role, True
    if score_role:
        return score_role, True
    callees = [frame_scope.call.name for _, frame_scope in frames if frame_scope.call]
    for name in (get_callee_name(node) or "", *callees[::-1]):
        if (role := _select_role(parse_roles(name))) in ("validation", "test") and name != "eval":
            return role, False
    return data_role, False


def _select_role(roles: Iterable[DataRole]) -> DataRole | None:
    """Return the only role. Validation and test together are held out, so they count as test."""
    distinct = set(roles)
    if len(distinct) > 1:
        return None if "train" in distinct else "test"
    return next(iter(distinct), None)


@lru_cache(maxsize=64)
def _get_score_role(statement: ast.stmt) -> DataRole | None:
    return _select_role(_collect_score_roles(statement))


def _collect_score_roles(statement: ast.stmt) -> Iterator[DataRole]:
    """Yield the roles in the names that `statement` assigns, and in the text that it prints."""
    if not isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr):
        return
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    if roles := [role for item in targets if item for role in parse_roles(ast.unparse(item))]:
        yield from roles
        return
    pending: list[ast.AST] = [statement.value] if statement.value else []
    for node in pending:
        if isinstance(node, ast.Constant):
            yield from _parse_string_roles(node.value)
        elif isinstance(node, ast.Subscript):
            pending += [node.value] if isinstance(node.value, ast.Call) else []
        else:
            pending += ast.iter_child_nodes(node)


def _parse_string_roles(value: object) -> frozenset[DataRole]:
    is_caption = isinstance(value, str) and not _FILE_NAME_PATTERN.fullmatch(value)
    return parse_roles(str(value)) if is_caption else frozenset()


def _collect_roles(
    nodes: Iterable[ast.AST], scope: Scope, visited: list[object]
) -> Iterator[DataRole]:
    """Yield the roles of the data that `nodes` compute. A nearer name hides a farther one."""
    for node in nodes:
        if isinstance(node, ast.Name):
            yield from _get_variable_roles(node.id, scope, visited)
        elif isinstance(node, ast.Constant):
            yield from _parse_string_roles(node.value)
        elif isinstance(node, ast.Attribute):
            roles = parse_roles(node.attr) if node.attr not in ("eval", "train") else frozenset()
            yield from roles or _collect_roles([node.value], scope, visited)
        elif isinstance(node, ast.Subscript):
            roles = frozenset(_collect_roles([node.slice], scope, visited))
            yield from roles or _collect_roles([node.value], scope, visited)
        elif isinstance(node, ast.Call):
            operands = [node.func] if isinstance(node.func, ast.Attribute) else []
            yield from _collect_roles([*operands, *node.args[:1]], scope, visited)
        else:
            yield from _collect_roles(ast.iter_child_nodes(node), scope, visited)


def _get_variable_roles(name: str, scope: Scope, visited: list[object]) -> frozenset[DataRole]:
    owner: Scope | None = scope
    while owner is not None and name not in owner.names:
        owner = owner.parent
    if owner is None or len(visited) > _MAX_DEFINITIONS:
        return parse_roles(name)
    if (text := get_string(owner.names[name])) is not None:
        return _parse_string_roles(text)
    definition = owner.definitions.get(name)
    while definition and any(definition is other for other in visited):
        definition = definition[1]
    if definition is None:
        return _get_parameter_roles(name, owner, visited) or parse_roles(name)
    statement = definition[0]
    source = getattr(statement, "iter", None) or getattr(statement, "value", None)
    if source is None or parse_roles(name):
        return parse_roles(name)
    # At module level, a new name for derived data, as in `X = train[columns]`, drops the role.
    if owner.call is None and not isinstance(statement, ast.For):
        names = {part.id for part in ast.walk(source) if isinstance(part, ast.Name)}
        if name not in names and not any(_is_loop_variable(other, owner) for other in names):
            return frozenset()
    return frozenset(_collect_roles([source], owner, [*visited, definition]))


def _is_loop_variable(name: str, scope: Scope) -> bool:
    definition = scope.definitions.get(name)
    return definition is not None and isinstance(definition[0], ast.For)


def _get_parameter_roles(name: str, scope: Scope, visited: list[object]) -> frozenset[DataRole]:
    call, value = scope.call, scope.arguments.get(name)
    if call is None or scope.caller is None or not isinstance(call.node, ast.Call):
        return frozenset()
    nodes: list[ast.expr] = [item.value for item in call.node.keywords if item.arg == name]
    nodes += (node for node, item in zip(call.node.args, call.args, strict=False) if item is value)
    return frozenset(_collect_roles(nodes[:1], scope.caller, [*visited, scope]))
