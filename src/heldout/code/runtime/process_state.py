"""Interpreter state that a traced program and heldout each need their own version of."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from types import ModuleType

from heldout.code.catalogue.operations import TABLE_PACKAGES
from heldout.code.runtime.hooks import MAX_BUSY_PASSES

# heldout inspects objects of these packages, so it must use the copy that the program imports.
_SHARED_PACKAGES = TABLE_PACKAGES | {"sklearn"}
# For heldout's frames, and for Python 3.11, which counts a traced call with keywords twice.
_RECURSION_MARGIN = 100 + MAX_BUSY_PASSES


class ProcessState:
    """Switches `sys.path`, the standard streams and shadowed modules between program and heldout.

    The working directory belongs to the program, and is never changed back.
    """

    def __init__(self, program_directory: Path) -> None:
        directory = str(program_directory)
        self._own_path = sys.path[:]
        self._own_streams = sys.stdout, sys.stderr
        self._program_path = sys.path[:] if sys.flags.safe_path else [directory, *sys.path[1:]]
        # Click holds the context of this command, so the program always imports its own copy.
        self._shadowed_names = {"click", *_find_shadowed_names(directory)}
        self._inactive_modules: dict[str, ModuleType] = {}
        self._lock = threading.Lock()

    @contextmanager
    def activate_program(self, argv: Sequence[str]) -> Iterator[None]:
        """Give the program its state in this block, and again for its exit handlers."""
        process_id = os.getpid()
        sys.argv = list(argv)
        self._use_program_imports()
        try:
            with _extend_recursion_limit():
                yield
        finally:
            self._use_own_imports()
            streams = sys.stdout, sys.stderr
            for stream in streams:
                if not getattr(stream, "closed", True):
                    stream.flush()
            sys.stdout, sys.stderr = self._own_streams
            # Exit handlers run in reverse order, so these precede those of the program.
            atexit.register(self._use_program_imports)
            if streams != self._own_streams:
                atexit.register(vars(sys).update, stdout=streams[0], stderr=streams[1])
        if os.getpid() != process_id:
            sys.exit()  # If the program forked, only the parent reports.

    @contextmanager
    def activate_own_imports(self) -> Iterator[None]:
        """Let heldout import its dependencies while the program runs."""
        with self._lock:
            self._use_own_imports()
            try:
                yield
            finally:
                self._use_program_imports()

    def _use_program_imports(self) -> None:
        sys.path[:] = self._program_path
        self._swap_modules()

    def _use_own_imports(self) -> None:
        self._program_path = sys.path[:]
        # The program's directories stay, because its threads may still import from them.
        sys.path[:] = dict.fromkeys([*self._own_path, *sys.path])
        self._swap_modules()

    def _swap_modules(self) -> None:
        names = [n for n in list(sys.modules) if n.partition(".")[0] in self._shadowed_names]
        removed = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(self._inactive_modules)
        self._inactive_modules = removed


def _find_shadowed_names(directory: str) -> Iterator[str]:
    """Yield the modules in `directory` whose names resolve to another file for heldout."""
    # Plain Python also has these in `sys.modules` before a script starts.
    startup_names = {"site", *takewhile(lambda name: name != "site", list(sys.modules))}
    names = {entry.removesuffix(".py") for entry in os.listdir(directory)}
    for name in filter(str.isidentifier, names - startup_names - _SHARED_PACKAGES):
        local = PathFinder.find_spec(name, [directory])
        if local and local.origin and (spec := find_spec(name)) and spec.origin != local.origin:
            yield name


@contextmanager
def _extend_recursion_limit() -> Iterator[None]:
    """Add `_RECURSION_MARGIN` to the limit, and to any limit that the program sets."""
    get_limit, set_limit = sys.getrecursionlimit, sys.setrecursionlimit
    initial_limit = program_limit = get_limit()

    @wraps(set_limit)
    def set_program_limit(limit: int, /) -> None:
        nonlocal program_limit
        set_limit(limit + _RECURSION_MARGIN if 0 < limit < 2**31 - _RECURSION_MARGIN else limit)
        program_limit = limit

    set_program_limit(initial_limit)
    vars(sys).update(
        getrecursionlimit=wraps(get_limit)(lambda: program_limit),
        setrecursionlimit=set_program_limit,
    )
    try:
        yield
    finally:
        vars(sys).update(getrecursionlimit=get_limit, setrecursionlimit=set_limit)
        set_limit(max(initial_limit, program_limit))
