"""Concatenation, merging and sampling of tables."""

from heldout.code import graph
from heldout.code.graph.lineage import EMPTY_LINEAGE, SplitEvent, concatenate_lineages
from heldout.code.static.calls import CallContext
from heldout.code.static.propagation import get_rows, to_table_lineage
from heldout.code.static.rows import RowPredicate, SymbolicRows
from heldout.code.static.values import DataValue, Value, get_identity, get_kind

SELF_CONCATENATION = "Adding copies"


def concatenate_rows(call: CallContext, parts: list[Value]) -> DataValue:
    """Concatenate `parts` vertically, recording a resampling if they share rows."""
    tables = [part.to_lineage() for part in parts]
    if any(table.rows for table in tables) or call.name == "concat":
        in_loop = call.interpreter.loop_depth
        tables = [
            table if in_loop or table is not EMPTY_LINEAGE else to_table_lineage(part)
            for part, table in zip(parts, tables, strict=True)
        ]
    result = concatenate_lineages(tables, stacked=True)
    tables_with_rows = [table for table in tables if table.rows]
    # In a loop, one value represents many parts, unless a table is extended with its own rows.
    extends_itself = not result.get_taints(graph.Evaluation) and _are_full_tables(parts)
    extends_itself &= call.name == "append" or (
        bool(tables_with_rows) and get_rows(tables_with_rows[0]).first_operand is None
    )
    may_duplicate = extends_itself or not call.interpreter.loop_depth
    if len(tables_with_rows) > 1 and may_duplicate and result.rows is not None:
        first = tables_with_rows[0]
        same_columns = [other for other in tables_with_rows[1:] if other.origins >= first.origins]
        if any(_are_nested_sets(get_rows(first), get_rows(other)) for other in same_columns):
            result = graph.apply_resampling(call.site, SELF_CONCATENATION, [result], result.rows)[0]
    return DataValue(result)


def resample_rows(call: CallContext, step: str, data: DataValue, rows: SymbolicRows) -> DataValue:
    """Record that `step` produces `rows`, which contain duplicates, from `data`."""
    return data.with_lineage(graph.apply_resampling(call.site, step, [data.lineage], rows)[0])


def repeat_rows(call: CallContext, data: DataValue) -> DataValue:
    if data.rows is None:
        return data
    return resample_rows(call, "Repeating rows", data, data.rows)


def drop_duplicates(call: CallContext, data: DataValue) -> DataValue:
    """Undo a preceding self-concatenation; `keep=False` returns the complementary rows."""
    *history_prefix, last_event = data.lineage.history or (None,)
    if last_event is None or last_event.step != SELF_CONCATENATION:
        return data.copy()
    rows = SymbolicRows.from_source() if call.get_constant(None, "keep") is False else data.rows
    return data.with_lineage(
        data.lineage._replace(rows=rows, history=tuple(filter(None, history_prefix)))
    )


def _are_nested_sets(left: SymbolicRows, right: SymbolicRows) -> bool:
    return not left - right or not right - left


def _are_full_tables(parts: list[Value]) -> bool:
    return all(
        isinstance(part, DataValue) and part.lineage.other_columns == "all" for part in parts
    )


def concatenate_columns(parts: list[Value]) -> DataValue:
    tables = [part.to_lineage() for part in parts]
    tables.sort(key=lambda table: table.rows is None or get_rows(table).is_synthetic)
    result = concatenate_lineages(tables, stacked=False)
    is_unknown = result.other_columns == "all" != tables[0].other_columns
    return DataValue(result.with_unknown_columns() if is_unknown else result)


def merge_tables(call: CallContext, parts: list[Value]) -> DataValue:
    """Model a merge. With `indicator`, it is used as a filter, so the result's rows are unknown."""
    table = concatenate_columns(parts)
    is_filter = call.get_argument(None, "indicator")
    return table.with_rows(SymbolicRows.from_source()) if is_filter else table


def sample_rows(call: CallContext, data: DataValue, *, replace: bool, all_rows: bool) -> DataValue:
    lineage = to_table_lineage(data)
    rows = get_rows(lineage).reorder(shuffled=True)
    if replace:
        return resample_rows(call, "Sampling with replacement", data, rows)
    if all_rows:
        return data.with_rows(rows)
    state = call.get_argument(None, "random_state", "seed")
    seed = call.site if state is None or get_kind(state) == "generator" else get_identity(state)
    size = get_identity(call.get_argument(0, "n", "frac", "fraction", "n_samples"))
    predicate = RowPredicate((rows.partition_signature, seed, size), is_random=True)
    split = SplitEvent(call.site, call.name, shuffled=True, input_taints=lineage.taints)
    return data.with_rows(rows.where(predicate), split)
