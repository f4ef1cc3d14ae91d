"""Extracts the iterables and accumulators of a loop or comprehension from its syntax tree."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from heldout.code.runtime.syntax_index import collect_names, get_node_name

_WRAPPERS = ("enumerate", "tqdm", "track", "iter")
_ROW_ITERATORS = ("iterrows", "itertuples", "iter_rows")


class LoopIterable(NamedTuple):
    """An iterable and the loop variables that it binds. `by_rows` is true for `iterrows`."""

    node: ast.expr
    variables: set[str]
    by_rows: bool = False


class LoopAccumulator(NamedTuple):
    """A statement such as `total += x[i]`.

    `names` occur in the added expression, and `indexed` holds the `x`. `is_unconditional` means
    that the statement runs in every iteration.
    """

    statement: ast.stmt
    variable: ast.expr
    names: set[str]
    indexed: list[ast.expr]
    is_unconditional: bool


class LoopSyntax(NamedTuple):
    """`names` occur in the loop body, or in the element of a comprehension."""

    iterables: list[LoopIterable]
    names: set[str]
    accumulators: list[LoopAccumulator]


def parse_loop(header: ast.For | ast.comprehension, *body: ast.AST) -> LoopSyntax:
    accumulators = list(_find_accumulators(header)) if isinstance(header, ast.For) else []
    return LoopSyntax(
        list(_find_iterables(header.iter, header.target)), collect_names(*body), accumulators
    )


def _find_iterables(node: ast.expr, target: ast.expr) -> Iterator[LoopIterable]:
    name = get_node_name(node) if isinstance(node, ast.Call) else None
    args, targets = getattr(node, "args", []) if name else [], getattr(target, "elts", [])
    if any(isinstance(argument, ast.Starred) for argument in args):
        yield LoopIterable(node, collect_names(target))
    elif name == "zip":
        for index, argument in enumerate(args):
            yield from _find_iterables(
                argument, targets[index] if len(targets) == len(args) else target
            )
    elif name in _WRAPPERS and args:
        yield from _find_iterables(
            args[0], targets[-1] if name == "enumerate" and targets else target
        )
    elif name in (*_ROW_ITERATORS, "items") and isinstance(
        method := vars(node)["func"], ast.Attribute
    ):
        yield LoopIterable(method.value, collect_names(target), by_rows=name in _ROW_ITERATORS)
    else:
        yield LoopIterable(node, collect_names(target))


def _find_accumulators(loop: ast.For) -> Iterator[LoopAccumulator]:
    nodes = [node for statement in loop.body for node in ast.walk(statement)]
    has_jump = any(isinstance(node, ast.Break | ast.Continue) for node in nodes)
    assignments = [node for node in nodes if isinstance(node, ast.Assign)]
    for node in nodes:
        if (
            not isinstance(node, ast.stmt)
            or (variable := _get_accumulator_variable(node, _get_index_variables(loop))) is None
        ):
            continue
        names, is_always_run = collect_names(node), node in loop.body and not has_jump
        for assignment in assignments[::-1]:
            names |= (
                collect_names(assignment) if names & collect_names(*assignment.targets) else set()
            )
        indexed: list[ast.expr] = [
            part.value
            for part in ast.walk(vars(node)["value"])
            if isinstance(part, ast.Subscript) and isinstance(part.value, ast.Name)
            if part.value.id != get_node_name(variable)
            if get_node_name(_get_first_index(part.slice)) == get_node_name(loop.target)
        ]
        yield LoopAccumulator(
            node,
            variable,
            names if is_always_run else collect_names(*loop.body),
            indexed,
            is_always_run,
        )


def _get_index_variables(loop: ast.For) -> set[str]:
    """Return the loop variables that hold the row index."""
    name = get_node_name(loop.iter)
    if name in ("enumerate", "iterrows") and isinstance(loop.target, ast.Tuple):
        return collect_names(loop.target.elts[0])
    return collect_names(loop.target) if name in ("range", "index") else set()


def _get_accumulator_variable(node: ast.AST, index_variables: set[str]) -> ast.expr | None:
    """Return the `total` of `total += x`, `total = total + x` or `total[k] = total.get(k) + x`."""
    if isinstance(node, ast.AugAssign):
        target: ast.expr = node.target
    elif isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp):
        target = node.targets[0]
    else:
        return None
    if (
        isinstance(target, ast.Subscript)
        and get_node_name(_get_first_index(target.slice)) in index_variables
    ):
        return None  # A per-row assignment is not an accumulator.
    variable = target.value if isinstance(target, ast.Subscript) else target
    is_simple = isinstance(
        variable.value if isinstance(variable, ast.Attribute) else variable, ast.Name
    )
    is_updated = isinstance(node, ast.AugAssign) or get_node_name(variable) in collect_names(
        node.value
    )
    return variable if is_simple and is_updated else None


def _get_first_index(key: ast.expr) -> ast.expr:
    return key.elts[0] if isinstance(key, ast.Tuple) and key.elts else key
