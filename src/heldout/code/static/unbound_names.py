"""Resolve names that the analyzed code never binds."""

from heldout.code import catalogue
from heldout.code.static.containers import BUILTINS
from heldout.code.static.values import DataValue, ImportedName, Scope, Value


def resolve_unbound_name(name: str, scope: Scope) -> Value:
    """Resolve a built-in, a star import, or a name from `%run` or a deleted cell."""
    if name in BUILTINS or name in ("get_ipython", "super"):
        return ImportedName(f"builtins.{name}")
    while scope.parent is not None:
        scope = scope.parent
    value: Value = DataValue()
    # Capitalized or multi-word names from some libraries are recognized without an import.
    is_distinctive = "_" in name or not name.islower()
    packages = sorted(catalogue.get_packages("implicit-imports"), reverse=True)
    implicit_libraries = packages if is_distinctive else []
    for module in (*reversed(scope.star_imports), *implicit_libraries):
        if name in catalogue.STATISTICS and module in catalogue.STAR_IMPORTED_STATISTICS:
            value = ImportedName(f"{catalogue.STAR_IMPORTED_STATISTICS[module]}.{name}")
            break
        if catalogue.lookup_entry(module, name):
            value = ImportedName(f"{module}.{name}")
            break
    if name in catalogue.CONVENTIONAL_ALIASES:
        value = ImportedName(catalogue.CONVENTIONAL_ALIASES[name])
    scope.names[name] = value
    return value
