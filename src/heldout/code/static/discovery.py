"""Expand paths to the scripts and notebooks that they contain."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from heldout.core.errors import HeldoutError, suggest_name
from heldout.core.patterns import AnchoredPattern, anchor_pattern

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    IgnoreRules = list[tuple[Path, GitIgnoreSpec]]

_SUFFIXES = (".py", ".ipynb")
_PACKAGE_DIRECTORIES = {"__pycache__", "node_modules", "site-packages"}


def discover_files(
    paths: Iterable[str | os.PathLike[str]],
    exclude: Iterable[str | AnchoredPattern] = (),
    *,
    has_content: bool = False,
) -> list[Path]:
    """List the files to analyze. Explicit files bypass `.gitignore`, but not `exclude`.

    With `has_content`, the caller supplies the content, so the file need not exist.
    """
    files_by_path: dict[Path, Path] = {}
    exclusions = [(p.directory, _compile_patterns([p.text])) for p in map(anchor_pattern, exclude)]
    for path in map(Path, paths):
        if path.is_dir() and not has_content:
            files: Iterable[Path] = _walk_directory(path, _read_parent_gitignores(path.resolve()))
        elif has_content or path.is_file():
            files = [path]
        else:
            siblings = os.listdir(path.parent) if path.parent.is_dir() else []
            hint = suggest_name(path.name, siblings)
            raise HeldoutError(f"There is no file or directory {str(path)!r}.{hint}")
        for file in files:
            if not _is_ignored(file, exclusions):
                files_by_path.setdefault(file.resolve(), file)
    return list(files_by_path.values())


def _walk_directory(directory: Path, ignores: IgnoreRules) -> Iterator[Path]:
    ignores = ignores + _read_gitignore(directory.resolve())
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or _is_ignored(path, ignores):
            continue
        if not path.is_dir():
            if path.suffix.lower() in _SUFFIXES and path.is_file():
                yield path
        elif not (path.is_symlink() or _is_package_directory(path)):
            yield from _walk_directory(path, ignores)


def _is_package_directory(directory: Path) -> bool:
    markers = (directory / "pyvenv.cfg", directory / "conda-meta")
    return directory.name in _PACKAGE_DIRECTORIES or any(map(os.path.exists, markers))


def _read_parent_gitignores(directory: Path) -> IgnoreRules:
    """Read the `.gitignore` files above `directory`, up to the repository root."""
    ignores: IgnoreRules = []
    while not (directory / ".git").exists():
        if directory == directory.parent:
            return []
        directory = directory.parent
        ignores = _read_gitignore(directory) + ignores
    return ignores


def _read_gitignore(directory: Path) -> IgnoreRules:
    file = directory / ".gitignore"
    if not file.is_file():
        return []
    return [(directory, _compile_patterns(file.read_text("utf-8-sig", "replace").splitlines()))]


def _compile_patterns(lines: list[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError:
        # Git skips an invalid pattern and applies the others.
        valid_lines = [
            line for line in lines if len(lines) > 1 and _compile_patterns([line]).patterns
        ]
        return GitIgnoreSpec.from_lines(valid_lines)


def _is_ignored(path: Path, ignores: IgnoreRules) -> bool:
    if not ignores:
        return False
    absolute = path.parent.resolve() / path.name
    for directory, patterns in reversed(ignores):
        if absolute.is_relative_to(directory):
            name = absolute.relative_to(directory).as_posix() + "/" * path.is_dir()
            if (is_match := patterns.check_file(name).include) is not None:
                return is_match
    return False
