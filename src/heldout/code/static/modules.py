"""Resolve imports of the analyzed project's modules."""

import os
import sys
from pathlib import Path

from heldout.code.catalogue import LIBRARIES_BY_PACKAGE, get_packages
from heldout.code.graph.sources import SourceFile, read_source

_MAX_SEARCH_LEVELS = 4


class ModuleResolver:
    """Searches the importer's directory and its ancestors up to the project root, and `src`."""

    def __init__(self) -> None:
        self._module_paths: dict[tuple[str, str, int], Path | None] = {}
        self._packages: dict[tuple[str, str], bool] = {}
        self._roots: dict[Path, list[Path]] = {}
        self._sources: dict[Path, SourceFile] = {}

    def find_module(self, importer: str, module: str, level: int = 0) -> Path | None:
        """Return the module's file, or the directory of a namespace package."""
        package = module.partition(".")[0]
        is_library = not level and package in LIBRARIES_BY_PACKAGE
        if is_library and package not in get_packages("common-name"):
            return None
        if not level and package in sys.stdlib_module_names:
            return None
        if not level and package != module and not self._has_package(importer, package):
            return None
        key = (os.path.dirname(importer), module, level)
        if key not in self._module_paths:
            self._module_paths[key] = self._search_module(Path(key[0]), module, level)
        path = self._module_paths[key]
        # A project's `datasets.py` hides the library, but a directory of data files does not.
        return None if is_library and path and (path.is_dir() or path == Path(importer)) else path

    def _has_package(self, importer: str, package: str) -> bool:
        key = os.path.dirname(importer), package
        if key not in self._packages:
            roots = self._get_search_roots(Path(key[0]))
            self._packages[key] = any((root / package).is_dir() for root in roots)
        return self._packages[key]

    def read_input(self, path: Path) -> SourceFile:
        """Return an input file. Only the files that are imported stay in memory."""
        return self._sources.get(path) or read_source(path)

    def get_source(self, path: Path) -> SourceFile:
        if path not in self._sources:
            self._sources[path] = SourceFile(path) if path.is_dir() else read_source(path)
        return self._sources[path]

    def _search_module(self, directory: Path, module: str, level: int) -> Path | None:
        roots = (
            [_get_ancestor(directory, level - 1)] if level else self._get_search_roots(directory)
        )
        for root in roots:
            base = root.joinpath(*module.split("."))
            for path in (base / "__init__.py", Path(f"{base}.py")):
                if path.is_file():
                    return path
            if base.is_dir() and any(base.glob("*.py")):
                return base
        return None

    def _get_search_roots(self, directory: Path) -> list[Path]:
        if directory not in self._roots:
            roots: list[Path] = []
            for level in range(_MAX_SEARCH_LEVELS):
                root = _get_ancestor(directory, level)
                roots += [path for path in (root, root / "src") if path.is_dir()]
                if (root / ".git").exists() or (root / "pyproject.toml").exists():
                    break
            self._roots[directory] = roots
        return self._roots[directory]


def _get_ancestor(directory: Path, levels: int) -> Path:
    for _ in range(levels):
        directory = directory.parent if directory.name not in ("", "..") else directory / ".."
    return directory
