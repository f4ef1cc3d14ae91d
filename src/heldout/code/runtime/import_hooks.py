"""Instruments user modules. Their `.pyc` files are neither read nor written."""

import ast
import gc
import os
import sys
import sysconfig
import tokenize
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from heldout.code.graph.sites import Site, create_site
from heldout.code.runtime.hooks import is_instrumented
from heldout.code.runtime.instrumentation import compile_instrumented
from heldout.core.evidence import Location

TreeTransform = Callable[[ast.Module, bytes, ModuleType], None]

_PACKAGE_DIRECTORY = str(Path(__file__).parents[2]) + os.sep
_LIBRARY_DIRECTORIES = (_PACKAGE_DIRECTORY, sysconfig.get_path("stdlib") + os.sep)


def is_user_file(path: object) -> bool:
    if (
        not isinstance(path, str)
        or not path.endswith(".py")
        or path.startswith(_LIBRARY_DIRECTORIES)
    ):
        return False
    return "site-packages" not in path and "dist-packages" not in path


class SiteLocator:
    """Maps nodes to sites. `line_offset` counts the cell's lines before the compiled code."""

    def __init__(
        self, path: str, source: str, cell: int | None = None, line_offset: int = 0
    ) -> None:
        self.path, self.cell, self.line_offset = path, cell, line_offset
        self.lines = source.split("\n")[line_offset:]

    def __call__(self, node: ast.expr | ast.stmt) -> Site:
        site = create_site(self.path, self.cell, self.lines, node)
        if not self.line_offset:
            return site
        return replace(
            site, location=Location(self.path, node.lineno + self.line_offset, self.cell)
        )


def compile_file(
    path: str,
    display_path: str | None = None,
    prepare: Callable[[ast.Module, bytes], None] | None = None,
) -> CodeType:
    source = Path(path).read_bytes()
    tree = ast.parse(source, path)
    if prepare:
        prepare(tree, source)
    if display_path is None:
        display_path = os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path
    with tokenize.open(path) as file:
        locate = SiteLocator(display_path, file.read())
    return compile_instrumented(tree, locate, lambda t: compile(t, path, "exec", dont_inherit=True))


class _InstrumentingLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile_file(self.path)


class InstrumentingFinder:
    """Delegates to the other finders, and replaces the loader of user modules."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                return None
            if spec := finder.find_spec(name, path, target):
                if type(spec.loader) is SourceFileLoader and is_user_file(spec.origin):
                    spec.loader = _InstrumentingLoader(name, str(spec.origin))
                return spec
        return None


@contextmanager
def instrument_imports() -> Iterator[None]:
    sys.meta_path.insert(0, finder := InstrumentingFinder())
    try:
        yield
    finally:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)


@contextmanager
def instrument_loaded_functions(prepare: TreeTransform | None = None) -> Iterator[None]:
    """Instrument the functions of user modules that are already imported.

    `prepare` repeats the transformation that another tool applied to a module's tree on import.
    """
    modules = {
        path: module
        for module in list(sys.modules.values())
        if type(module) is ModuleType and is_user_file(path := vars(module).get("__file__"))
    }
    replacements: dict[str, dict[CodeType, CodeType]] = {}
    swapped = []
    for function in (value for value in gc.get_objects() if type(value) is FunctionType):
        code = function.__code__
        if (path := code.co_filename) in modules and not is_instrumented(code):
            if path not in replacements:
                replacements[path] = _map_instrumented_code(path, modules[path], prepare)
            if replacement := replacements[path].get(code):
                function.__code__ = replacement
                swapped.append((function, code))
    try:
        yield
    finally:
        for function, code in swapped:
            function.__code__ = code


def _map_instrumented_code(
    path: str, module: ModuleType, prepare: TreeTransform | None
) -> dict[CodeType, CodeType]:
    """Map each function's code to its instrumented copy, unless it was edited since its import."""
    originals: list[CodeType] = []

    def collect_originals(tree: ast.Module, source: bytes) -> None:
        if prepare:
            prepare(tree, source, module)
        originals.extend(_iter_nested_code(compile(tree, path, "exec", dont_inherit=True)))

    try:
        instrumented = {
            _get_code_key(code): code
            for code in _iter_nested_code(compile_file(path, None, collect_originals))
        }
    except (OSError, SyntaxError):
        return {}
    keys = [_get_code_key(code) for code in originals]
    return {
        code: instrumented[key]
        for code, key in zip(originals, keys, strict=True)
        if keys.count(key) == 1
    }


def _get_code_key(code: CodeType) -> tuple[Any, ...]:
    return code.co_qualname, code.co_firstlineno, code.co_freevars


def _iter_nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _iter_nested_code(constant)
