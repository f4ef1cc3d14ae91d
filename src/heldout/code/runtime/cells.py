"""Instruments the cells that an IPython shell runs."""

import ast
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any

from heldout.code.runtime.import_hooks import SiteLocator
from heldout.code.runtime.instrumentation import compile_instrumented

_TIMED_FILENAMES = ("<timed exec>", "<timed eval>")


@dataclass
class NotebookCell:
    """A cell being executed. `filename` is the name under which IPython compiled it."""

    text: str
    number: int
    filename: str | None = None

    @property
    def leading_blank_lines(self) -> int:
        """IPython strips these lines, so its line numbers start after them."""
        return _count_leading_blank_lines(self.text)


def _count_leading_blank_lines(text: str) -> int:
    return text[: len(text) - len(text.lstrip())].count("\n")


def instrument_cells(
    shell: Any, path: str, get_current_cell: Callable[[], NotebookCell | None]
) -> Callable[[], None]:
    """Patch the shell's compiler, which magics also use; return a function that restores it."""
    compiler_class = type(shell.compile)

    def compile_cell(
        compiler: Any, tree: Any, filename: str, mode: str, **options: Any
    ) -> CodeType:
        def compile_tree(tree: Any) -> CodeType:
            return compiler_class.__call__(compiler, tree, filename, mode, **options)

        cell = get_current_cell()
        if cell is None or not isinstance(tree, ast.AST) or filename.startswith("<magic"):
            return compile_tree(tree)
        if cell.filename is None and filename not in _TIMED_FILENAMES:
            cell.filename = filename
        line_offset = cell.leading_blank_lines + (
            0 if filename == cell.filename else _count_lines_above_magic(cell)
        )
        return compile_instrumented(
            tree, SiteLocator(path, cell.text, cell.number, line_offset), compile_tree
        )

    shell.compile.__class__ = type(
        compiler_class.__name__, (compiler_class,), {"__call__": compile_cell}
    )
    return lambda: setattr(shell.compile, "__class__", compiler_class)


def _count_lines_above_magic(cell: NotebookCell) -> int:
    if cell.text.lstrip().startswith("%%"):
        return 1 + _count_leading_blank_lines(cell.text.lstrip().partition("\n")[2])
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_filename != cell.filename:
        frame = frame.f_back
    return frame.f_lineno - 1 if frame else 0
