"""Runs the cells of a notebook in order, in this process and in the notebook's directory."""

import os
import sys
import traceback
from pathlib import Path
from typing import Any

from heldout.code.graph.sources import extract_code_cells
from heldout.code.runtime.cells import NotebookCell, instrument_cells
from heldout.code.runtime.script import describe_exit_failure
from heldout.core.errors import HeldoutError


def read_cells(path: Path) -> list[NotebookCell]:
    try:
        texts = extract_code_cells(path.read_bytes())
    except HeldoutError as error:
        raise HeldoutError(f"{path} cannot be run: {error}.") from error
    return [NotebookCell(text, number) for number, text in texts.items()]


def run_notebook(path: Path, cells: list[NotebookCell], shell: Any) -> str | None:
    """Run `cells`. If one fails, print its error and return a description of the failure."""
    started_cells = list[NotebookCell]()
    os.chdir(path.parent)
    os.environ.setdefault("MPLBACKEND", "agg")
    instrument_cells(shell, str(path), lambda: started_cells[-1] if started_cells else None)
    for cell in cells:
        started_cells.append(cell)
        result = shell.run_cell(cell.text, store_history=False)
        error = result.error_before_exec or result.error_in_exec
        if isinstance(error, SystemExit):
            return describe_exit_failure(error)
        if error is not None:
            return f"stopped with {type(error).__name__} in cell {cell.number}"
    return None


def create_shell() -> Any:
    try:
        from IPython.core.interactiveshell import InteractiveShell
    except ImportError as error:
        raise HeldoutError(
            "Running a notebook needs IPython: install heldout[notebook]."
        ) from error
    from traitlets.config import Config

    class Shell(InteractiveShell):
        def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
            return None, "agg"

        def showtraceback(self, *args: Any, **kwargs: Any) -> None:
            if (error := sys.exception()) and not isinstance(error, SystemExit):
                trace = error.__traceback__
                traceback.print_exception(type(error), error, trace and trace.tb_next)

        def showsyntaxerror(self, *args: Any, **kwargs: Any) -> None:
            traceback.print_exception(sys.exception(), limit=0)

    config = Config({"HistoryManager": {"enabled": False}})
    return Shell.instance(config=config, ast_node_interactivity="none")
