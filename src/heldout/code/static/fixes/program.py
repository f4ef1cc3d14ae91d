"""The statements of a file in execution order, and the names that they use."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from heldout.code.graph.sources import SourceCell, SourceFile
from heldout.code.static.fixes.edits import TextEdit, get_source_text, get_span


class CellStatement(NamedTuple):
    cell: SourceCell
    node: ast.stmt

    @property
    def position(self) -> tuple[int, int]:
        return self.cell.number or 0, self.node.lineno

    @property
    def indent(self) -> str:
        return self.cell.lines[self.node.lineno - 1][: self.node.col_offset]

    @property
    def is_standalone(self) -> bool:
        """Whether the statement shares its lines with nothing but a comment."""
        line, column = get_span(self.node)[1]
        trailing_text = self.cell.lines[line - 1].encode()[column:].strip()
        return not self.indent.strip() and trailing_text[:1] in (b"", b"#")

    def get_text(self, node: ast.expr) -> str:
        return get_source_text(self.cell, node)

    def references_any(self, *names: str) -> bool:
        return any(getattr(part, "id", None) in names for part in ast.walk(self.node))

    def make_replacement(self, node: ast.expr | ast.stmt, text: str) -> TextEdit:
        return TextEdit(self.cell, *get_span(node), text)

    def make_deletion(self) -> TextEdit:
        """Return the edit that deletes the statement and keeps its trailing comment."""
        (first, _), (last, column) = get_span(self.node)
        if comment := self.cell.lines[last - 1].encode()[column:].decode().strip():
            return TextEdit(self.cell, (first, 0), (last, 10**9), self.indent + comment)
        return TextEdit(self.cell, (first, 0), (last + 1, 0), "")

    def make_insertion(self, lines: Sequence[str]) -> TextEdit:
        end = (get_span(self.node)[1][0], 10**9)
        return TextEdit(self.cell, end, end, "".join(f"\n{self.indent}{line}" for line in lines))


class StatementIndex:
    """The statements of a file. The top-level statements of all cells form one block."""

    def __init__(self, source: SourceFile) -> None:
        self.source = source
        self.top_level = [
            CellStatement(cell, node) for cell in source.cells for node in cell.statements
        ]

    def iter_blocks(self) -> Iterator[list[CellStatement]]:
        """Yield the top level and, recursively, the bodies of `def`, `class`, `if` and `with`."""
        pending = [self.top_level]
        while pending:
            yield (block := pending.pop())
            for cell, node in block:
                if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.If | ast.With):
                    pending.append([CellStatement(cell, inner) for inner in node.body])

    def is_read_after(
        self, name: str, origin: CellStatement, allowed: Sequence[ast.AST] = ()
    ) -> bool:
        """Return whether code that may run after `origin` uses `name`, except in `allowed`."""
        origin_end = (origin.cell.number or 0, get_span(origin.node)[1])
        owner = self._get_top_level_statement(origin)
        for statement in [owner] if isinstance(owner.node, ast.FunctionDef) else self.top_level:
            is_captured = statement is not owner and _is_captured_by_function(statement.node, name)
            for part in ast.walk(statement.node):
                if isinstance(part, ast.Name) and part.id == name and part not in allowed:
                    is_later = (statement.cell.number or 0, get_span(part)[0]) >= origin_end
                    if is_captured or (is_later and not _is_parameter(statement.node, name, owner)):
                        return True
        return self._is_used_in_magic(name)

    def make_unique_name(self, base_name: str) -> str:
        names = (base_name, *(f"{base_name}_{number}" for number in range(2, 1000)))
        return next(name for name in names if name not in self.identifiers)

    @cached_property
    def identifiers(self) -> set[str]:
        return {word for cell in self.source.cells for word in re.findall(r"\w+", cell.text)}

    def _get_top_level_statement(self, statement: CellStatement) -> CellStatement:
        start = get_span(statement.node)[0]
        candidates = (candidate for candidate in self.top_level if candidate.cell is statement.cell)
        return next(
            candidate
            for candidate in candidates
            if get_span(candidate.node)[0] <= start <= get_span(candidate.node)[1]
        )

    def _is_used_in_magic(self, name: str) -> bool:
        magic = re.compile(rf"^\s*(?:[%!]|get_ipython\().*\b{name}\b", re.MULTILINE)
        return any(magic.search(cell.text) for cell in self.source.cells)


def _is_parameter(node: ast.stmt, name: str, owner: CellStatement) -> bool:
    if node is owner.node or not isinstance(node, ast.FunctionDef):
        return False
    return any(isinstance(part, ast.arg) and part.arg == name for part in ast.walk(node.args))


def _is_captured_by_function(node: ast.stmt, name: str) -> bool:
    """Return whether `node` defines a function or lambda that uses `name` as a free variable."""
    return any(
        isinstance(part, ast.FunctionDef | ast.Lambda)
        and not any(getattr(parameter, "arg", None) == name for parameter in ast.walk(part.args))
        and any(getattr(inner, "id", None) == name for inner in ast.walk(part))
        for part in ast.walk(node)
    )
