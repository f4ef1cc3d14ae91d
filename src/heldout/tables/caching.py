"""When one copy of a table costs less than its repeated scans."""

from dataclasses import replace

from heldout.tables.table import Table

MAX_NARROW_COLUMNS = 100
MAX_COPIED_CELLS = 30_000_000
_MAX_COPIED_FILE_BYTES = 250 * 10**6
_MIN_DECODED_FILE_BYTES = 10 * 10**6


def cache_if_cheaper(table: Table, *, is_concatenated: bool) -> Table:
    """Copy a table that every query would otherwise have to decode or plan again.

    Queries on a wide concatenation are slow to plan. A narrow Parquet table is decoded per scan.
    """
    if len(table.fields) > MAX_NARROW_COLUMNS:
        is_slow = is_concatenated
    else:
        sizes = (path.stat().st_size for path in table.files if path.suffix == ".parquet")
        is_slow = _MIN_DECODED_FILE_BYTES < sum(sizes) < _MAX_COPIED_FILE_BYTES
    engine = table.engine
    if not is_slow or table.contents or table.unopened:
        return table
    if len(table.fields) * engine.count_rows(table.frame) >= MAX_COPIED_CELLS:
        return table
    return replace(table, frame=engine.cache(table.frame))
