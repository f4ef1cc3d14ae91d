"""Per-column lineage of a data frame, whose column names are known at run time."""

from collections.abc import Hashable, Iterable

from heldout.code.graph.lineage import NO_TAINTS, Lineage, OriginTaint, Taints, drop_origins
from heldout.code.runtime.values import ColumnNames


def get_named_origins(taints: Taints) -> Taints:
    origins = (taint for taint in taints if type(taint) is OriginTaint)
    return frozenset(origin for origin in origins if not origin.column.startswith("<"))


def derive_column_taints(name: str, taints: Taints, files: frozenset[Hashable]) -> Taints:
    """Return the taints of a new column, which is its own origin if it has no named one."""
    origins = get_named_origins(taints)
    kept = drop_origins(taints) | origins
    return kept if origins and kept == taints else kept | {OriginTaint(name, files)}


def write_columns(lineage: Lineage, columns: Iterable[tuple[str, Taints]]) -> Lineage:
    files = lineage.files
    column_taints = {name: derive_column_taints(name, taints, files) for name, taints in columns}
    return lineage._replace(column_taints={**lineage.column_taints, **column_taints})


def align_columns(
    lineage: Lineage, old_names: ColumnNames | None, new_names: ColumnNames
) -> Lineage:
    """Return the lineage of a frame with `new_names`, derived from a value with `old_names`."""
    current = lineage.column_taints
    if len(current) == len(new_names) and all(name in current for name in new_names):
        return lineage
    other_columns, files = lineage.other_columns if current else "none", lineage.files
    removed = {name: current[name] for name in current.keys() - new_names}
    renamed = {}
    if old_names and len(old_names) == len(new_names):
        renamed = dict(zip(new_names, old_names, strict=True))
    unattributed = drop_origins(lineage.base_taints).union(*removed.values())

    def get_taints(name: str) -> Taints:
        if name in current:
            return current[name]
        # A dummy column such as `region_north` derives from `region`.
        stem = name
        while stem and stem not in removed:
            stem = stem.rpartition("_")[0]
        if (source := stem or renamed.get(name)) in removed:
            return removed[source]
        taints = lineage.base_taints if len(new_names) == 1 else unattributed
        return derive_column_taints(name, taints, files)

    column_taints = {name: get_taints(name) for name in new_names}
    return Lineage(lineage.rows, NO_TAINTS, column_taints, other_columns, history=lineage.history)


def flatten_columns(lineage: Lineage) -> Lineage:
    """Merge all columns into one unnamed column."""
    return Lineage(lineage.rows, lineage.taints, history=lineage.history)


def flatten_without_origins(lineage: Lineage) -> Lineage:
    """Merge all columns into one that does not contain the row's own values."""
    return Lineage(lineage.rows, drop_origins(lineage.taints), history=lineage.history)


def clear_taints(lineage: Lineage, *, one_column: bool) -> Lineage:
    """Return the lineage of a row count or null mask, which uses no column's values."""
    column_taints = {} if one_column else dict.fromkeys(lineage.column_taints, NO_TAINTS)
    return Lineage(lineage.rows, NO_TAINTS, column_taints, "none", history=lineage.history)
