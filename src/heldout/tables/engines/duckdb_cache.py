"""Small intermediate results that stay out of DuckDB's catalog.

After every catalog change, DuckDB binds each step of a relation again before its next use. On a
small table that costs more than running the queries.
"""

from collections.abc import Mapping
from typing import NamedTuple

import duckdb

from heldout.tables.engines.base import Array

# The optimizer copies a result in client memory once per reference, so a larger one needs a table.
MAX_CLIENT_CELLS = 20_000
_MAX_MATERIALISED_CELLS = 250_000
_MAX_COLUMNS = 4
_MAX_LITERAL_CELLS = 2_000
_FIXED_WIDTH_TYPES = frozenset(
    {"boolean", "integer", "bigint", "ubigint", "hugeint", "double", "timestamp"}
)


class ClientResult(NamedTuple):
    relation: duckdb.DuckDBPyRelation
    cell_count: int


class ClientCache:
    """Materialises bounded results in client memory, which DuckDB can neither limit nor spill."""

    def __init__(self) -> None:
        self._has_overflowed = False

    def try_materialise(self, relation: duckdb.DuckDBPyRelation) -> ClientResult | None:
        """Return None if `relation` is too large, too wide, or has a variable-width column.

        After one result is too large, none is attempted: each could be computed twice.
        """
        types = relation.types
        is_narrow = len(types) <= _MAX_COLUMNS and all(t.id in _FIXED_WIDTH_TYPES for t in types)
        if self._has_overflowed or not is_narrow:
            return None
        max_row_count = _MAX_MATERIALISED_CELLS // len(types)
        result = relation.limit(max_row_count + 1).materialize()
        row_count = len(result)
        self._has_overflowed = row_count > max_row_count
        return None if self._has_overflowed else ClientResult(result, row_count * len(types))


def build_literal_query(columns: Mapping[str, Array]) -> str | None:
    """Return a query for a few int64 values, or None. The keys are quoted column names."""
    arrays = columns.values()
    if sum(map(len, arrays)) > _MAX_LITERAL_CELLS or any(a.dtype != "int64" for a in arrays):
        return None
    return "SELECT " + ", ".join(
        f"unnest('{values.tolist()}'::BIGINT[]) AS {name}" for name, values in columns.items()
    )
