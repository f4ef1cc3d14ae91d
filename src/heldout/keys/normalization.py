"""The normalisation of text ids: surrounding whitespace is ignored, and a blank id is missing."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import narwhals as nw

if TYPE_CHECKING:
    from heldout.tables.table import Table

# What `str.strip` removes, so that SQL, NumPy arrays and saved fingerprints agree.
_WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))


def normalize_id(value: object) -> object:
    return (value.strip() or None) if isinstance(value, str) else value


def normalize_text_columns(table: Table) -> Table:
    """Apply `normalize_id` to every text column, lazily. `table.source` keeps the stored values."""
    schema, whitespace = table.frame.collect_schema(), table.engine.quote_literal(_WHITESPACE)
    # Trimming by a set of characters is slow, so it runs only on values that need it.
    trimmed = {
        field: f"CASE WHEN contains({whitespace}, left({field}, 1)) "
        f"OR contains({whitespace}, right({field}, 1)) "
        f"THEN nullif(trim(BOTH {whitespace} FROM {field}), '') ELSE {field} END"
        for field in table.fields.values()
        if schema[field] == nw.String
    }
    return replace(table, frame=table.engine.replace_columns(table.frame, trimmed))
