"""Paths and settings that are not constants, and the data that unknown code derives from them."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import count
from typing import TypeGuard

from heldout.code.graph.lineage import EMPTY_LINEAGE
from heldout.code.static.calls import CallContext
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    DataValue,
    Origin,
    Value,
    get_string,
)

# The operation that yields an element of an unknown iterable.
ITERATION = "__next__"
_FILTER = "__filter__"
_MAX_OPERATIONS = 8
_MAX_PATH_LENGTH = 500
_PLACEHOLDER_IDS = count()
_PLACEHOLDER_PATTERN = re.compile(r"<\d+>")
# Calls that return their path argument or receiver, and calls that join their arguments to it.
_PATH_CONVERSIONS = {"str", "fspath", "abspath", "expanduser", "resolve", "absolute", "as_posix"}
_PATH_JOINS = {"join", "joinpath", "Path", "PurePath"}


def get_path_text(value: Value | None) -> str:
    """Return `value` as a path, with a placeholder for each unknown part."""
    if isinstance(value, ConstantValue):
        return str(value.value)
    if not isinstance(value, DataValue):
        return f"<{next(_PLACEHOLDER_IDS)}>"
    path, operations = _ensure_origin(value)
    return f"{path}<{' '.join(operations)}>" if operations else path


def get_default_string(value: Value | None) -> str | None:
    """Return a string constant, or the string that a setting has by default."""
    origin = value.origin if isinstance(value, DataValue) else None
    return origin.path if origin and not origin.operations else get_string(value)


def are_different_paths(left: str, right: str) -> bool:
    """Return whether two paths differ in a known part, and neither may contain the other."""
    known_parts = [_PLACEHOLDER_PATTERN.sub("", path) for path in (left, right)]
    first, second = (posixpath.normpath(part) + "/" for part in known_parts)
    is_nested = fnmatchcase(first, f"{second}*") or fnmatchcase(second, f"{first}*")
    return all(known_parts) and first != second and not is_nested


def may_vary(path: Value) -> bool:
    """Return whether `path` has an unknown part, which may differ between iterations of a loop."""
    text = get_path_text(path)
    return bool(_PLACEHOLDER_PATTERN.search(text)) or ITERATION in text


def is_text(value: Value | None) -> bool:
    is_derived = isinstance(value, DataValue) and value.origin is not None and value.rows is None
    return is_derived or get_string(value) is not None


def join_texts(parts: Iterable[Value], separator: str = "") -> DataValue:
    """Return the value of a concatenation, an f-string or, with a separator, a joined path."""
    text = separator.join(map(get_path_text, parts))
    path = posixpath.normpath(text) if separator else text
    return DataValue(origin=Origin(path) if len(path) < _MAX_PATH_LENGTH else None)


def combine_texts(operator: type, left: Value, right: Value, result: Value) -> Value:
    """Return `left + right`, `left / right` or `left % right` as a text, or else `result`."""
    is_textual = get_string(right) is not None or (
        is_text(left) and (operator is not ast.Div or is_text(right))
    )
    if operator not in (ast.Add, ast.Div, ast.Mod) or not is_textual or not _is_unknown(result):
        return result
    return join_texts([left, right], "/" if operator is ast.Div else "")


def derive_member(owner: Value, key: Value, result: Value) -> Value:
    """Record that `result` is the attribute or item `key` of the unknown object `owner`."""
    if _is_unknown(result) and _is_unknown(owner) and is_text(key):
        result.origin = result.origin or _extend_origin(owner, [get_path_text(key)])
    return result


def restrict_origin(value: Value, condition: ast.expr) -> Value:
    """Return `value` as an element of a list that an unknown `condition` filters."""
    if type(value) is ContainerValue and value.values and _is_unknown(value.values[0]):
        return replace(
            value, values=[restrict_origin(value.values[0], condition), *value.values[1:]]
        )
    if not _is_unknown(value) or value.origin is None:
        return value
    return replace(value, origin=_extend_origin(value, [f"{_FILTER} <{id(condition)}>"]))


def is_filtered(origin: Origin) -> bool:
    return any(operation.startswith(_FILTER) for operation in origin.operations)


def derive_result(call: CallContext, target: Value, result: Value) -> None:
    """Record which path an unknown call's `result` derives from."""
    if type(result) is not DataValue or result.lineage is not EMPTY_LINEAGE or result.origin:
        return
    receivers = [target] if is_text(target) and isinstance(call.node, ast.Call) else []
    operands = [*receivers, *call.all_arguments]
    first = next(filter(is_text, operands), None)
    if first is None or any(result is operand for operand in operands):
        return
    if call.name in _PATH_JOINS or call.name in _PATH_CONVERSIONS or call.name == "format":
        result.origin = join_texts(operands, "" if call.name == "format" else "/").origin
        return
    names = [*[""] * (len(operands) - len(call.keywords)), *(f"{key}=" for key in call.keywords)]
    others = [
        name + get_path_text(value)
        for name, value in zip(names, operands, strict=True)
        if value is not first
    ]
    result.origin = _extend_origin(first, [call.name, *others])


def _is_unknown(value: Value) -> TypeGuard[DataValue]:
    return isinstance(value, DataValue) and value.lineage is EMPTY_LINEAGE


def _ensure_origin(value: DataValue) -> Origin:
    value.origin = value.origin or Origin(f"<{next(_PLACEHOLDER_IDS)}>")
    return value.origin


def _extend_origin(value: Value, operations: list[str]) -> Origin | None:
    origin = _ensure_origin(value) if isinstance(value, DataValue) else Origin(get_path_text(value))
    if len(origin.operations) >= _MAX_OPERATIONS:
        return None
    return Origin(origin.path, (*origin.operations, " ".join(operations)[:_MAX_PATH_LENGTH]))
