"""Joins of tables, including as-of joins that can read later rows."""

from heldout.code.catalogue import CatalogueEntry
from heldout.code.static import combining, statistics
from heldout.code.static.calls import CallContext
from heldout.code.static.values import DataValue, Value


def join_tables(call: CallContext, parts: list[Value], entry: CatalogueEntry) -> DataValue:
    if call.bind(entry).has_trait("looks-ahead") and isinstance(parts[-1], DataValue):
        later_rows = statistics.apply_look_ahead(call, "forward as-of join", parts[-1])
        parts = [*parts[:-1], DataValue(later_rows)]
    return combining.merge_tables(call, parts)
