"""Runs a script as `python script.py` does, or a module as `python -m module` does."""

import builtins
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType, TracebackType

from heldout.code.runtime.hooks import get_function_switches
from heldout.code.runtime.import_hooks import compile_file
from heldout.core.errors import HeldoutError


class _MissingModuleError(HeldoutError):
    """Unlike an error that the program raises, this one ends the command without a report."""


def run_script(path: Path) -> str | None:
    """Run the script. If it fails, print its error and return a description of the failure."""
    return _run_main(partial(_load_script, path))


def run_module(name: str) -> str | None:
    """Like `run_script`, for a module or for the `__main__` module of a package."""
    return _run_main(partial(_load_module, name))


def _load_script(path: Path, main: ModuleType) -> CodeType:
    file = str(path.absolute())
    vars(main).update(__file__=file, __cached__=None, __loader__=SourceFileLoader("__main__", file))
    return compile_file(file, str(path))


def _load_module(name: str, main: ModuleType) -> CodeType:
    spec = _find_module(name)
    if spec.submodule_search_locations is not None:
        spec = _find_module(f"{name}.__main__")
    if not (spec.origin or "").endswith(".py"):
        raise _MissingModuleError(f"The module {spec.name} has no Python source file.")
    sys.argv[0] = file = str(spec.origin)
    vars(main).update(
        __file__=file,
        __cached__=spec.cached,
        __loader__=spec.loader,
        __package__=spec.parent,
        __spec__=spec,
    )
    return compile_file(file)


def _find_module(name: str) -> ModuleSpec:
    """Import the parent packages of `name`, whose own errors are those of the program."""
    try:
        spec = find_spec(name) if all(map(str.isidentifier, name.split("."))) else None
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        spec = None
    if spec is None:
        raise _MissingModuleError(f"There is no module {name}.")
    return spec


def _run_main(load: Callable[[ModuleType], CodeType]) -> str | None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    if sys.version_info < (3, 14):
        vars(main)["__annotations__"] = {}
    vars(main)["__builtins__"] = builtins
    try:
        exec(load(main), vars(main))
    except _MissingModuleError:
        raise
    except SystemExit as error:
        return describe_exit_failure(error)
    except BaseException as error:
        error.__traceback__ = _strip_internal_frames(error.__traceback__)
        sys.excepthook(type(error), error, error.__traceback__)
        return f"stopped with {type(error).__name__}"
    finally:
        _join_user_threads()
    return None


def _join_user_threads() -> None:
    """Wait for non-daemon user threads and timers. A library's thread may run until shutdown."""
    while threads := list(filter(_is_running_user_thread, threading.enumerate())):
        for thread in threads:
            thread.join()


def _is_running_user_thread(thread: threading.Thread) -> bool:
    if thread.daemon or not thread.is_alive() or thread is threading.current_thread():
        return False
    target = getattr(thread, "_target", None) or thread.run
    return isinstance(thread, threading.Timer) or bool(get_function_switches(target))


def describe_exit_failure(error: SystemExit) -> str | None:
    if error.code is None or isinstance(error.code, int):
        return f"exited with status {error.code}" if error.code else None
    print(error.code, file=sys.stderr)
    return "exited with status 1"


def _strip_internal_frames(trace: TracebackType | None) -> TracebackType | None:
    """Return `trace` without the frames that start the script or compile its modules."""
    internal_prefixes = (os.path.dirname(__file__), "<frozen importlib")
    entries = []
    while trace:
        entries.append(trace)
        trace = trace.tb_next
    is_compiling = False
    user_entries = []
    for entry in entries:
        code = entry.tb_frame.f_code
        is_compiling |= code is compile_file.__code__
        if not (is_compiling or code.co_filename.startswith(internal_prefixes)):
            user_entries.append(entry)
    for entry in reversed(user_entries):
        trace = TracebackType(trace, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return trace
