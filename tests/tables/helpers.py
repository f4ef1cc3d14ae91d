"""Tables as plain Python values."""

from heldout.tables.loading import ReadOptions, open_table
from heldout.tables.table import ROW


def get_values(table):
    rows = table.engine.fetch_rows(table.frame.sort(ROW).select(ROW, *table.fields.values()))
    assert [row[0] for row in rows] == list(range(len(rows)))
    return {name: [row[index] for row in rows] for index, name in enumerate(table.fields, 1)}


def get_dtypes(table):
    schema = table.frame.collect_schema()
    return [type(schema[field]).__name__ for field in table.fields.values()]


def write_content(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def open_content(path, content, engine=None, **options):
    return open_table(
        write_content(path, content), ReadOptions(**options), engine, warning_category=None
    )
