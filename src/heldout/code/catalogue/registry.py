"""Discovery of the library modules, and lookup of their entries and the user's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from heldout.code.catalogue import conventions, libraries
from heldout.code.catalogue.binding import parse_signature
from heldout.code.catalogue.entries import CatalogueEntry, Entries, Library, Role


class EntryIndex:
    """Entries by name, for lookup by qualified name. Exact names take precedence over patterns."""

    def __init__(self, groups: Iterable[Entries]) -> None:
        self.entries = [entry for group in groups for entry in group]
        self._by_name = {entry.name: entry for entry in self.entries}
        self._patterns = [entry for entry in self.entries if "*" in entry.name]

    def find(self, qualified_name: str) -> CatalogueEntry | None:
        """Return the entry whose name is the longest suffix of `qualified_name`, or a pattern's."""
        parts = qualified_name.split(".")
        suffixes = (".".join(parts[start:]) for start in range(len(parts)))
        entry = next(filter(None, map(self._by_name.get, suffixes)), None) or next(
            (entry for entry in self._patterns if _matches_pattern(entry.name, qualified_name)),
            None,
        )
        return entry if entry is None or entry.name == parts[-1] else entry.with_name(parts[-1])


def _matches_pattern(pattern: str, text: str) -> bool:
    """Match `text`. Only a `*` at the start or after a dot may span more than one dotted part."""
    if pattern.endswith(".*"):
        return pattern[:-1].lstrip("*") in text
    *parents, name = pattern.split(".")
    if not parents and name.count("*") == 1 and name[0] == "*":
        return text.endswith(name[1:])
    expression = re.escape(pattern).replace(r"\*", "[^.]*")
    return re.search(rf"(^|\.){expression}$", text) is not None


LIBRARIES: tuple[Library, ...] = tuple(
    import_module(f"{libraries.__name__}.{module.name}").LIBRARY
    for module in iter_modules(libraries.__path__)
)
LIBRARIES_BY_PACKAGE = {package: library for library in LIBRARIES for package in library.packages}
CONVENTIONAL_ALIASES = {
    alias: module for library in LIBRARIES for alias, module in library.aliases.items()
}
_INDEXES = {library.packages[0]: EntryIndex(library.entries) for library in LIBRARIES}
_CONVENTIONAL_ENTRIES = EntryIndex(conventions.ENTRIES)
_CONVENTIONAL_METHODS = {entry.name: entry for group in conventions.METHODS for entry in group}
# A list, and not a context variable, so that the threads of a traced program share it.
_USER_ENTRIES: list[CatalogueEntry] = []


@contextmanager
def use_entries(entries: Iterable[CatalogueEntry]) -> Iterator[None]:
    """Add the user's `entries`, which are named in full, for the duration of the block."""
    previous_count = len(_USER_ENTRIES)
    add_entries(entries)
    try:
        yield
    finally:
        del _USER_ENTRIES[previous_count:]


def add_entries(entries: Iterable[CatalogueEntry]) -> None:
    _USER_ENTRIES.extend(entries)


def get_user_entries() -> tuple[CatalogueEntry, ...]:
    return tuple(_USER_ENTRIES)


def lookup_user_entry(module: str, name: str) -> CatalogueEntry | None:
    """Return the user's entry for `name`, if `module` contains the entry's module."""
    for entry in _USER_ENTRIES:
        parent, _, entry_name = entry.name.rpartition(".")
        if entry_name == name and (not parent or f".{parent}." in f".{module}."):
            return entry.with_name(name)
    return None


def lookup_entry(module: str, name: str) -> CatalogueEntry | None:
    """Return the entry for the function or class `name` of `module`, or None.

    For a class method, `module` ends with the name of the class.
    """
    return lookup_user_entry(module, name) or _lookup_builtin_entry(module, name)


@cache
def _lookup_builtin_entry(module: str, name: str) -> CatalogueEntry | None:
    library = LIBRARIES_BY_PACKAGE.get(module.partition(".")[0])
    entry = _INDEXES[library.packages[0]].find(f"{module}.{name}") if library else None
    return entry or _CONVENTIONAL_ENTRIES.find(f"{module}.{name}")


def lookup_method(owner: CatalogueEntry | None, name: str) -> CatalogueEntry | None:
    """Return the method `name` of an instance of `owner`, or the conventional one of that name.

    The method inherits the traits of `owner`, so that its arguments can override the constructor's.
    """
    method = (owner.methods.get(name) if owner else None) or _CONVENTIONAL_METHODS.get(name)
    if method is None or owner is None or not owner.traits:
        return method
    return replace(method, traits=method.traits | owner.traits)


def lookup_table_method(
    name: str, keywords: Iterable[str] = (), package: str | None = None
) -> CatalogueEntry | None:
    """Return the table method `name` of `package`, or else the one that best fits `keywords`."""
    candidates = _get_table_methods().get(name)
    if not candidates:
        return None
    keyword_set = set(keywords)

    def rank_candidate(candidate: tuple[Library, CatalogueEntry]) -> tuple[bool, int]:
        signature = parse_signature(candidate[1].signature)
        known = keyword_set.intersection(signature.positional + signature.keyword_only)
        return package in candidate[0].packages, len(known)

    return max(candidates, key=rank_candidate)[1]


@cache
def _get_table_methods() -> dict[str, list[tuple[Library, CatalogueEntry]]]:
    methods: dict[str, list[tuple[Library, CatalogueEntry]]] = {}
    for library in sorted(LIBRARIES, key=lambda item: "default-tables" not in item.traits):
        for entry in (entry for group in library.table_methods for entry in group):
            methods.setdefault(entry.name, []).append((library, entry))
    return methods


def iter_entries() -> Iterator[CatalogueEntry]:
    """Yield the built-in entries of all functions, classes, methods and table methods."""
    for index in (*_INDEXES.values(), _CONVENTIONAL_ENTRIES):
        yield from index.entries
        shared_methods = {id(entry.methods): entry.methods for entry in index.entries}
        yield from (method for group in shared_methods.values() for method in group.values())
    yield from _CONVENTIONAL_METHODS.values()
    yield from (entry for group in _get_table_methods().values() for _, entry in group)


@cache
def get_names(*roles: Role, trait: str | None = None) -> frozenset[str]:
    """Return the bare names of the built-in entries with one of `roles`, or with `trait`."""
    return frozenset(
        entry.name.rpartition(".")[2]
        for entry in iter_entries()
        if (entry.role in roles or trait in entry.traits) and "*" not in entry.name
    )


def get_method_names(*roles: Role) -> frozenset[str]:
    """Return the names of the conventional methods with one of `roles`."""
    return frozenset(name for name, entry in _CONVENTIONAL_METHODS.items() if entry.role in roles)


@cache
def get_packages(trait: str) -> frozenset[str]:
    """Return the top-level packages of the libraries that have `trait`."""
    return frozenset(
        package
        for package, library in LIBRARIES_BY_PACKAGE.items()
        if trait in library.traits.split()
    )
