"""Runs a script, module or notebook with tracing."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from heldout.code.runtime.import_hooks import instrument_imports
from heldout.code.runtime.notebook_file import create_shell, read_cells, run_notebook
from heldout.code.runtime.observer import HookObserver
from heldout.code.runtime.process_state import ProcessState
from heldout.code.runtime.script import run_module, run_script


def trace_program(
    path: Path, args: Sequence[str], *, is_module: bool = False, measure_impact: bool
) -> tuple[HookObserver, str | None]:
    """Return the observer and, if the program failed, a description of the failure."""
    run = partial(run_script, path)
    if is_module:
        run = partial(run_module, str(path))
    elif path.suffix.lower() == ".ipynb":
        run = partial(run_notebook, path, read_cells(path), create_shell())
    state = ProcessState(Path.cwd() if is_module else path.resolve().parent)
    observer = HookObserver(
        measure_impact=measure_impact, import_context=state.activate_own_imports
    )
    with (
        state.activate_program(["-m" if is_module else str(path), *args]),
        observer.activate(),
        instrument_imports(),
    ):
        return observer, run()
