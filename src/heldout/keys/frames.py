"""Projection of a table to the columns of a key."""

from collections.abc import Iterable
from dataclasses import replace

from heldout.tables.table import PART, ROW, Table

_MAX_UNCACHED_COLUMNS = 100


def select_key_columns(table: Table, names: Iterable[str]) -> Table:
    """Select ROW, PART and `names`. Queries on a wide table are slow to plan, so it is cached."""
    fields = {name: table.fields[name] for name in names}
    frame = table.frame.select(ROW, PART, *fields.values())
    is_wide = len(table.fields) > _MAX_UNCACHED_COLUMNS
    return replace(table, frame=table.engine.cache(frame) if is_wide else frame, fields=fields)
