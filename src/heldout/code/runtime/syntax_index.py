"""Syntactic context of an operation: the conditions that guard it and the names it reaches."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

ResultBinding = str | ast.stmt

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def get_node_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Call):
        return get_node_name(node.func)
    return getattr(node, "attr", None) or getattr(node, "id", None)


def collect_names(*nodes: ast.AST) -> set[str]:
    """Return the variables, attributes and string literals that may be column names."""
    names = (
        part.value if isinstance(part, ast.Constant) else get_node_name(part)
        for node in nodes
        for part in ast.walk(node)
    )
    return {name for name in names if type(name) is str}


def _iter_aliased_names(node: ast.AST) -> Iterator[str]:
    """Yield the names whose value, or an item of it, `node` evaluates to."""
    if isinstance(node, ast.Name | ast.Attribute):
        yield str(get_node_name(node))
    elif isinstance(node, ast.Subscript):
        yield from _iter_aliased_names(node.value)
    elif isinstance(node, ast.Tuple | ast.List | ast.Dict):
        for part in node.values if isinstance(node, ast.Dict) else node.elts:
            yield from _iter_aliased_names(part)
    elif isinstance(node, ast.Call) and get_node_name(node) in ("items", "values", "get"):
        yield from _iter_aliased_names(getattr(node.func, "value", node.func))


class SyntaxIndex:
    """Lazily computed parent and alias maps of one syntax tree."""

    def __init__(self, tree: ast.AST) -> None:
        self._tree = tree

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        nodes = ast.walk(self._tree)
        return {child: node for node in nodes for child in ast.iter_child_nodes(node)}

    def iter_ancestors(self, node: ast.AST | None) -> Iterator[ast.AST]:
        while node is not None:
            yield node
            node = self._parents.get(node)

    def get_statement(self, node: ast.AST | None) -> ast.stmt | None:
        return next(
            (outer for outer in self.iter_ancestors(node) if isinstance(outer, ast.stmt)), None
        )

    def iter_conditions(self, node: ast.AST | None) -> Iterator[ast.AST]:
        """Yield the nodes of the tests that decide whether `node` runs, or which items it keeps."""
        tests = [test for loop in getattr(node, "generators", ()) for test in loop.ifs]
        tests += (outer.test for outer in self.iter_ancestors(node) if isinstance(outer, ast.If))
        return (part for test in tests for part in ast.walk(test))

    def get_bindings(self, node: ast.AST | None) -> set[ResultBinding]:
        """Return the statement of `node`, and every name that its result may be bound to."""
        if (statement := self.get_statement(node)) is None:
            return set()
        bindings: set[ResultBinding] = {statement}
        pending = self._get_bound_names(statement)
        while pending:
            bindings.add(name := pending.pop())
            pending |= self._aliases.get(name, set()) - bindings
        return bindings

    def _get_bound_names(self, statement: ast.stmt) -> set[str]:
        if isinstance(statement, ast.Return):
            outer = (
                node for node in self.iter_ancestors(statement) if isinstance(node, _FUNCTIONS)
            )
            return {f"{next(outer).name}()"}
        targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
        return {name for target in targets for name in _iter_aliased_names(target)}

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        aliases = defaultdict[str, set[str]](set)
        for node in self._parents:
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.Return | ast.For):
                value = node.iter if isinstance(node, ast.For) else node.value
                for name in _iter_aliased_names(value) if value else ():
                    aliases[name] |= self._get_bound_names(node)
        return aliases
