"""Constructors and predicates for syntax tree nodes, used by the instrumentation."""

import ast
from copy import copy
from typing import Any, TypeVar

from heldout.code.runtime.syntax_index import get_node_name

Node = TypeVar("Node", bound=ast.AST)

# These compile a function's bytecode, so it must not be instrumented.
JIT_COMPILERS = {"jit", "njit", "vectorize", "guvectorize", "stencil", "cfunc", "compile"}
_IN_PLACE_METHODS = {"fillna", "replace", "ffill", "bfill", "interpolate", "clip", "where", "mask"}


def locate_at(reference: ast.AST, node: Node) -> Node:
    """Give the source position of `reference` to `node`, and to its descendants that have none."""
    for child in ast.iter_child_nodes(node):
        if "lineno" in child._attributes and not hasattr(child, "lineno"):
            locate_at(reference, child)
    return ast.copy_location(node, reference)


def replace_fields(node: Node, **fields: Any) -> Node:
    node = copy(node)
    vars(node).update(fields)
    return node


class DeclarationHoister(ast.NodeTransformer):
    """Collects `global` and `nonlocal` statements, which must precede any use of their names."""

    def __init__(self) -> None:
        self.declarations: list[ast.stmt] = []

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Global | ast.Nonlocal):
            self.declarations.append(node)
            return locate_at(node, ast.Pass())
        if isinstance(node, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return node
        return self.generic_visit(node)


def is_jit_call(call: ast.Call) -> bool:
    return get_node_name(call) in JIT_COMPILERS or any(
        keyword.arg == "engine" and getattr(keyword.value, "value", None) == "numba"
        for keyword in call.keywords
    )


def is_chained_inplace_call(call: ast.Call) -> bool:
    """Match `df[a].fillna(0, inplace=True)`, which pandas detects by its reference count."""
    chained = isinstance(getattr(call.func, "value", None), ast.Subscript | ast.Attribute)
    in_place = any(keyword.arg == "inplace" for keyword in call.keywords)
    return chained and in_place and get_node_name(call) in _IN_PLACE_METHODS
