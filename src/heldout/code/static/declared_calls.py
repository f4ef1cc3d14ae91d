"""Functions and classes of the analyzed project that the user has declared in the catalogue."""

from pathlib import Path

from heldout.code.catalogue import CatalogueEntry, get_user_entries, lookup_user_entry
from heldout.code.static.values import ClassValue, FunctionValue, Value


def get_functions(callee: Value) -> list[FunctionValue]:
    members = callee.members.names.values() if isinstance(callee, ClassValue) else [callee]
    return [member for member in members if isinstance(member, FunctionValue)]


def lookup_declaration(callee: Value) -> CatalogueEntry | None:
    """Return the user's entry, which replaces the interpretation of `callee`, or None."""
    if not get_user_entries() or not (functions := get_functions(callee)):
        return None
    module = ".".join(Path(functions[0].cell.path).absolute().with_suffix("").parts)
    name = callee.name if isinstance(callee, ClassValue) else getattr(functions[0].node, "name", "")
    return lookup_user_entry(module, name)
