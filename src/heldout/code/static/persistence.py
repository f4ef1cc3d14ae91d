"""Models and tables that a program writes to a file and loads again."""

from dataclasses import replace

from heldout.code.catalogue import lookup_entry
from heldout.code.graph.lineage import Lineage
from heldout.code.static.calls import CallContext
from heldout.code.static.origins import get_path_text, is_text
from heldout.code.static.values import DataValue, EstimatorValue, Value


def save_model(call: CallContext, estimator: Value | None, file: Value | None) -> DataValue:
    if isinstance(estimator, EstimatorValue) and (path := _get_path(file)):
        call.interpreter.saved_models[path] = replace(estimator)
    return DataValue()


def load_model(call: CallContext) -> Value:
    saved = call.interpreter.saved_models.get(_get_path(call.get_argument(0)) or "")
    return replace(saved) if saved else DataValue(kind="loaded")


def record_written_table(call: CallContext, table: DataValue, tables: dict[str, Lineage]) -> None:
    """Record `table.to_csv(path)` and its equivalents, unless the file is appended to."""
    path = call.get_argument(0)
    is_writer = call.name.startswith(("to_", "write_")) and "mode" not in call.keywords
    is_writer &= bool(table.rows and not table.rows.is_synthetic)  # Else the file is the source.
    if is_writer and is_text(path) and not call.interpreter.loop_depth:
        tables[get_path_text(path)] = table.lineage


def read_written_table(
    call: CallContext, qualified_name: str, tables: dict[str, Lineage]
) -> DataValue | None:
    """Return the table that the program wrote to the file which `call` reads, if there is one."""
    entry = lookup_entry(*qualified_name.rpartition(".")[::2]) if tables and call.args else None
    lineage = tables.get(get_path_text(call.args[0])) if entry and entry.role == "source" else None
    # The reader's options may select or rename columns.
    return lineage and DataValue(lineage.with_unknown_columns() if call.keywords else lineage)


def _get_path(file: Value | None) -> str | None:
    if isinstance(file, DataValue) and file.rows is None and file.name:  # An open file.
        return file.name
    return get_path_text(file) if is_text(file) else None
