"""Finds the statement around a site, and formats edits to it."""

import ast
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import NamedTuple

from heldout.code.graph.parsing import parse_tolerantly
from heldout.code.graph.sites import Site


class CallStatement(NamedTuple):
    """A simple statement that has its lines to itself, and the `call` in it."""

    statement: ast.stmt
    call: ast.Call
    block: list[ast.stmt]
    module: ast.Module

    @property
    def targets(self) -> list[str]:
        """The names that are assigned the call's result; empty for any other statement."""
        statement = self.statement
        if not isinstance(statement, ast.Assign) or statement.value is not self.call:
            return []
        parts = getattr(statement.targets[0], "elts", statement.targets)
        names = [part.id for part in parts if isinstance(part, ast.Name)]
        return names if len(names) == len(parts) and not statement.targets[1:] else []

    def get_statements_until(self, later: "CallStatement") -> list[ast.stmt] | None:
        """Return the statements between the two, or None unless `later` follows in this block."""
        if later.block is not self.block:
            return None
        start, end = self.block.index(self.statement), self.block.index(later.statement)
        return self.block[start + 1 : end] if start < end else None

    def format_replacement(self, *lines: str) -> str:
        first, last = self.statement.lineno, self.statement.end_lineno
        location = f"line {first}" if first == last else f"lines {first} to {last}"
        return (
            "\n".join([f"# Replace {location} with:", *lines]) if lines else f"# Remove {location}."
        )

    def format_insertion(self, *lines: str) -> str:
        return "\n".join([f"# Add after line {self.statement.end_lineno}:", *lines])

    def substitute_call(self, call: ast.Call) -> str:
        """Return the source of the statement, with `call` in place of its own."""
        return ast.unparse(deepcopy(self.statement, {id(self.call): call}))


def find_call_statement(site: Site) -> CallStatement | None:
    node = site.node
    if not isinstance(node, ast.Call) or node.lineno != site.location.line:
        return None
    if (module := _parse_lines("\n".join(site.lines))) is None:
        return None
    block = module.body
    while statement := next((item for item in block if _spans_line(item, node.lineno)), None):
        inner = [part for part in _iter_blocks(statement) if _has_line(part, node.lineno)]
        if inner:
            block = inner[0]
            continue
        calls = (part for part in ast.walk(statement) if _has_same_position(part, node))
        call = next((part for part in calls if isinstance(part, ast.Call)), None)
        is_simple = isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr | ast.Return)
        if call and is_simple and _has_own_lines(statement, block, site.lines):
            return CallStatement(statement, call, block, module)
        break
    return None


def count_mentions(nodes: Sequence[ast.AST], *names: str) -> int:
    parts = (part for node in nodes for part in ast.walk(node))
    return sum(isinstance(part, ast.Name) and part.id in names for part in parts)


@lru_cache(maxsize=8)
def _parse_lines(text: str) -> ast.Module | None:
    statements, failures = parse_tolerantly(text)
    return None if failures else ast.Module(statements, [])


def _iter_blocks(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    for name in ("body", "orelse", "finalbody"):
        yield getattr(statement, name, [])
    for part in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        yield part.body


def _spans_line(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= (statement.end_lineno or 0)


def _has_line(block: list[ast.stmt], line: int) -> bool:
    return any(_spans_line(statement, line) for statement in block)


def _has_same_position(first: ast.AST, second: ast.AST) -> bool:
    return all(getattr(first, name, None) == getattr(second, name) for name in second._attributes)


def _has_own_lines(statement: ast.stmt, block: list[ast.stmt], lines: Sequence[str]) -> bool:
    """Also false for a line that the parser rewrote, such as a magic or a Python 2 `print`."""
    line, last = lines[statement.lineno - 1], statement.end_lineno or 0
    is_shared = any(other is not statement and _spans_line(other, last) for other in block)
    return not (is_shared or line[: statement.col_offset].strip() or line.split()[0] == "print")
