"""Entry points that create an engine and open a `Table`."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import Engine
from heldout.tables.engines.duckdb_engine import DuckDBEngine
from heldout.tables.io.files import read_path
from heldout.tables.io.memory import detect_library, read_memory
from heldout.tables.table import ReadOptions as ReadOptions
from heldout.tables.table import ReadWarning, Table


def create_engine(
    data: Any, engine: str | None = None, master: str | None = None, memory_limit: str | None = None
) -> Engine:
    """Create a Spark engine if it is requested or `data` is on Spark, and otherwise DuckDB."""
    if engine not in (None, "duckdb", "spark"):
        raise HeldoutError(f"The engine is 'duckdb' or 'spark', not {engine!r}.")
    if isinstance(data, Table):
        return data.engine.borrow()
    on_spark = detect_library(data) == "spark"
    if engine == "duckdb" and (master or on_spark):
        raise HeldoutError("A Spark table or --master needs the Spark engine, not DuckDB.")
    if not (on_spark or master or engine == "spark"):
        return DuckDBEngine(memory_limit)
    from heldout.tables.engines.spark_engine import SparkEngine

    return SparkEngine(data.sparkSession if on_spark else None, master, memory_limit)


def open_table(
    data: Any,
    options: ReadOptions | None = None,
    engine: Engine | None = None,
    *,
    columns: Iterable[str | int] | None = None,
    source_name: str = "the table",
    warning_category: type[Warning] | None = ReadWarning,
) -> Table:
    """Open a path or an in-memory table, restricted to `columns` if given.

    `source_name` names an in-memory table in messages. Skipped rows give a warning of
    `warning_category`; a caller that reports `Table.read_notes` itself passes None.
    """
    if isinstance(data, Table):
        return data
    options, engine = options or ReadOptions(), engine or create_engine(data)
    requested_columns = None if columns is None else list(columns)
    if isinstance(data, str | os.PathLike):
        table = read_path(os.fsdecode(data), options, engine, requested_columns)
        if warning_category and table.source and table.source.layout:
            for note in table.source.layout.notes:
                warnings.warn(note, warning_category, stacklevel=3)
        return table
    return read_memory(data, source_name, options, engine, requested_columns)
