"""Lineage of indexing, and of calls that return a subset of a table's rows."""

import ast
from typing import Any

import numpy as np

from heldout.code.catalogue import CatalogueEntry, operations
from heldout.code.graph import SplitterSpec
from heldout.code.graph.lineage import Lineage, OriginTaint, ResampleEvent, Taints, drop_origins
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.columns import flatten_columns
from heldout.code.runtime.row_identity import RowIds, UntrackedTaint
from heldout.code.runtime.row_matching import match_by_index, match_by_value
from heldout.code.runtime.slices import (
    add_row_slice,
    add_table_slice,
    get_row_state,
    is_integer_slice,
)
from heldout.code.runtime.tracker import LineageTracker, create_source_state
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import (
    ColumnNames,
    get_column_names,
    get_package,
    get_shape,
    has_type,
    is_integer,
    is_pandas,
)

FULL_SLICE = slice(None)
_RANKING_CALLS = operations.SORT_CALLS | {"nlargest", "nsmallest", "top_k", "bottom_k"}
_FILTER_CALLS = operations.CLEANING_CALLS - {"unique"} | {"drop", "filter", "query"}
_MAX_RANKING_COLUMNS = 4
UNTRACKED_ROWS_REASON = "The output rows of this line could not be matched to its input rows."


def select_rows(
    tracker: LineageTracker, call: TracedCall, table: ValueState, rows: RowIds, *keys: ValueState
) -> ValueState:
    """Return the state of `rows` of `table`: a split if fewer, a resampling if repeated."""
    lineage, is_random = table.lineage, call.name in operations.SAMPLING_CALLS
    is_random |= any(key.random or key.shuffled for key in keys)
    history = tuple(
        event
        for event in lineage.history
        if not isinstance(event, ResampleEvent) or event.rows & rows
    )
    step = "the selection" if call.name == "getitem" else call.name
    shuffled = (is_random or table.shuffled) and call.name not in operations.SORT_CALLS
    if _count_repeats(rows) > _count_repeats(table.ids):
        history += (ResampleEvent(call.site, "Copying rows", rows),)
    elif split := next((key.split for key in keys if key.split), None):
        history += (split,)
    elif rows.size < table.ids.size and call.name not in operations.CLEANING_CALLS:
        if shuffled not in table.implicit_splits:
            splitter = SplitterSpec(CatalogueEntry(step, "split"), shuffled)
            event = tracker.graph.record_split(call.site, splitter, lineage)
            table.implicit_splits[shuffled] = event
        history += (table.implicit_splits[shuffled],)
    lineage = lineage._replace(rows=rows, history=history)
    return table.with_lineage(lineage, shuffled=shuffled, transform_chain=table.transform_chain)


def _count_repeats(rows: RowIds) -> int:
    return 0 if isinstance(rows.ids, range) else rows.size - rows.count


def create_untracked_state(call: TracedCall, result: Any) -> ValueState:
    taints = call.taints
    if call.name not in operations.DISTINCT_VALUE_CALLS:
        taints |= {UntrackedTaint(call.site, UNTRACKED_ROWS_REASON)}
    return create_source_state(result, call.site, "untracked", taints)


def propagate_getitem(tracker: LineageTracker, call: TracedCall, result: Any) -> ValueState | None:
    """Return the state of `value[key]`."""
    value, key = call.args
    if (table := call.get_state(value)) is None or table.rows is None:
        return None
    if table.view in ("groups", "window"):
        lineage = _select_columns_by_key(table, key, result)[0]
        return table.with_lineage(lineage, view=table.view, base=table.base, keys=table.keys)
    value = table.base() if table.base else value
    if table.view not in (None, "loc", "iloc") or not get_shape(value):
        return None
    if table.axis is None:
        row = table.add_taints(drop_origins(call.taints))
        return add_row_slice(call, row, get_shape(value), key) if get_shape(result) else None
    row_key, column_key = split_indexer(value, table, key)
    keys = [state for _, state in tracker.iter_inputs([row_key], call.site)]
    lineage, column_names = _select_columns_by_key(table, column_key, result)
    lineage = lineage.add_taints(_get_indexer_taints(tracker, call, column_key, keys))
    if not (shape := get_shape(result)):
        return ValueState.from_taints(drop_origins(lineage.taints))
    if len(shape) == 1 and column_key is not FULL_SLICE:
        lineage = flatten_columns(lineage)
    axis = table.axis if len(shape) > 1 else 0
    if row_key is FULL_SLICE:
        state = table.with_lineage(lineage, names=column_names, axis=axis, keys=table.keys)
        state.transform_chain = table.transform_chain and table.transform_chain.with_column_key(key)
        return state
    tracker.retain_matrix(value, table)
    if is_integer(row_key) and table.view != "loc" and len(shape) < len(get_shape(value)):
        row = get_row_state(call, table, row_key, lineage)
        return add_row_slice(call, row, get_shape(value)[1:], key[1:] if type(key) is tuple else ())
    rows = _resolve_rows_by_key(value, table, row_key, result)
    if rows is None or rows.size != shape[axis]:
        return create_untracked_state(call, result)
    is_lookup = rows.size > table.ids.size and (len(shape) == 1 or table.ids.is_summary)
    if is_lookup and keys and keys[0].rows and keys[0].ids.size == rows.size:  # `means[codes]`
        return keys[0].add_taints(drop_origins(lineage.taints))
    selection = select_rows(tracker, call, table, rows, *keys)
    lineage = lineage._replace(rows=rows, history=selection.lineage.history)
    selection = selection.with_lineage(lineage, names=column_names, axis=axis)
    selection.transform_chain = table.transform_chain if column_key is FULL_SLICE else None
    if table.view != "loc" and is_integer_slice(row_key):
        selection.lineage = add_table_slice(call, table, row_key, selection.lineage)
    elif _is_equality_mask(call):
        selection.keys = frozenset().union(*(key.lineage.get_taints(OriginTaint) for key in keys))
    return selection


def _is_equality_mask(call: TracedCall) -> bool:
    """Whether the key uses `==`, so that a statistic of `X[y == 1]` depends on `y`."""
    key = getattr(call.site.node, "slice", None)
    return key is not None and any(isinstance(node, ast.Eq) for node in ast.walk(key))


def split_indexer(value: Any, table: ValueState, key: Any) -> tuple[Any, Any]:
    """Return the row key and the column key of `key`; an absent one is `FULL_SLICE`."""
    if type(key) is tuple and key:
        parts = [FULL_SLICE if _is_full_slice(part) else part for part in key]
        first, last = parts[0], parts[-1] if parts[1:] else FULL_SLICE
        return (last, first) if table.axis == 1 else (first, last)
    if table.axis == 1 or (table.view is None and _is_column_key(value, key)):
        return FULL_SLICE, key
    return FULL_SLICE if _is_full_slice(key) else key, FULL_SLICE


def _is_full_slice(key: Any) -> bool:
    if type(key) is slice:
        return key.start is None and key.stop is None and key.step is None
    return key is None or key is Ellipsis


def _is_column_key(value: Any, key: Any) -> bool:
    if type(key) is str:
        return not has_type(value, "pandas", "Series")
    if type(key) is slice or get_column_names(value) is None:
        return False
    first = np.asarray(key[:1]) if get_shape(key) else np.asarray(key)
    return first.dtype.kind in "OUT" if get_package(value) == "polars" else not _is_mask(key)


def _is_mask(key: Any) -> bool:
    if type(key) is list:
        return bool(key) and type(key[0]) in (bool, np.bool_)
    return len(get_shape(key)) == 1 and str(key.dtype).lower().startswith("bool")


def _select_columns_by_key(
    table: ValueState, key: Any, result: Any
) -> tuple[Lineage, ColumnNames | None]:
    lineage, all_names = table.lineage, table.names
    if key is FULL_SLICE:
        return lineage, all_names
    selected_names = get_column_names(result)
    if selected_names is None and all_names:
        by_label = table.view != "iloc" and is_pandas(result)
        selected_names = _resolve_column_names(all_names, key, by_label)
    if selected_names is not None and all(name in lineage.column_taints for name in selected_names):
        return lineage.select_columns(selected_names), selected_names
    if is_integer(key) and not lineage.column_taints:
        column = OriginTaint(f"<{table.ids.sources[0].start}:{key}>")
        return lineage._replace(base_taints=drop_origins(lineage.base_taints) | {column}), None
    return lineage.with_unknown_columns(), None


def _resolve_column_names(all_names: ColumnNames, key: Any, by_label: bool) -> ColumnNames | None:
    keys = key if type(key) is list else [key]
    if by_label or all(type(name) is str for name in keys):
        return tuple(map(str, keys))
    try:
        return tuple(np.atleast_1d(np.array(all_names)[key]).tolist())
    except (IndexError, TypeError):
        return None


def _get_indexer_taints(
    tracker: LineageTracker, call: TracedCall, column_key: Any, row_keys: list[ValueState]
) -> Taints:
    """Return the taints of the column key, and of row keys other than a mask over data rows."""
    keys = [state for _, state in tracker.iter_inputs([column_key], call.site)]
    derived = (
        key for key in row_keys if key.rows and key.ids.has_only_kinds("summary", "untracked")
    )
    row_taints = (taint for key in derived for taint in key.taints)
    # The selected rows are known even if the key's derivation is not.
    taints = frozenset(taint for taint in row_taints if type(taint) is not UntrackedTaint)
    return drop_origins(taints.union(*(key.taints for key in keys)))


def _resolve_rows_by_key(value: Any, table: ValueState, key: Any, result: Any) -> RowIds | None:
    by_position = not is_pandas(value) or table.view == "iloc"
    if type(key) is slice:
        if table.view != "loc" and is_integer_slice(key):
            return table.ids.take(key)
    elif _is_mask(key):
        if is_pandas(key) and is_pandas(value) and not key.index.equals(value.index):
            return _resolve_rows_by_content(value, table, result)
        filled = key.fill_null(False) if get_package(key) == "polars" else key
        mask = filled.to_numpy(bool, na_value=False) if is_pandas(key) else np.asarray(filled)
        return table.ids.take(mask)
    elif by_position and (positions := np.asarray(key)).ndim == 1:
        return table.ids.take(positions.astype(np.int64, copy=False))
    elif by_position and positions.ndim == 2 and positions.shape[1] == 1:  # From `np.ix_`.
        return table.ids.take(positions[:, 0])
    return _resolve_rows_by_content(value, table, result)


def _resolve_rows_by_content(value: Any, table: ValueState, result: Any) -> RowIds | None:
    positions = match_by_index(value, result)
    if positions is None and is_pandas(value) and is_pandas(result):
        positions = match_by_value(value.reset_index(), result.reset_index())
    return None if positions is None or (positions < 0).any() else table.ids.take(positions)


def propagate_selection(
    tracker: LineageTracker, call: TracedCall, result: Any
) -> ValueState | None:
    """Return the state after a call such as `sample`, `dropna`, `filter` or `sort`."""
    (value, table), *others = call.tables
    value = table.base() if table.base else value
    if not get_shape(result) or not get_shape(value) or table.axis != 0:
        return None
    if _acts_on_columns(call, value, result):
        lineage = table.lineage.add_taints(_get_indexer_taints(tracker, call, call.options, []))
        lineage = lineage.add_taints(_get_indexer_taints(tracker, call, call.kwargs, []))
        if get_column_names(result) is None and get_shape(result) != get_shape(value):
            return table.with_lineage(lineage.with_unknown_columns(), names=None)
        return table.with_lineage(lineage)
    tracker.retain_matrix(value, table)
    rows = _resolve_selected_rows(call, value, table, result)
    if rows is None or rows.size != get_shape(result)[0]:
        return create_untracked_state(call, result)
    if call.name in ("repeat", "tile") and len(get_shape(result)) == 1:
        return create_source_state(result, call.site, "read", call.taints)
    selection = select_rows(tracker, call, table, rows, *(state for _, state in others))
    if call.name in _RANKING_CALLS and table.names and _is_importance_table(table):
        selection.lineage = selection.lineage.add_taints(drop_origins(table.taints))
    return selection


def _is_importance_table(table: ValueState) -> bool:
    """Whether this is a narrow summary table, whose sort order reveals feature importances."""
    return table.ids.is_summary and len(table.names or ()) <= _MAX_RANKING_COLUMNS


def _acts_on_columns(call: TracedCall, value: Any, result: Any) -> bool:
    if get_shape(value)[0] != get_shape(result)[0] or len(get_shape(result)) < 2:
        return False
    if call.package == "numpy" and call.name == "sort":
        return not call.has_keyword_value("axis", 0)
    changes_width = get_shape(value)[1:] != get_shape(result)[1:]
    return changes_width or call.has_keyword_value("axis", 1, -1, "columns")


def _resolve_selected_rows(
    call: TracedCall, value: Any, table: ValueState, result: Any
) -> RowIds | None:
    rows = table.ids
    size = get_shape(result)[0]
    option = call.get_option("offset", "indices", "obj")
    if size == rows.size and call.name in _FILTER_CALLS:
        return rows
    if table.view is None:
        if call.name in ("head", "limit", "tail"):
            return rows.take(slice(rows.size - size, None) if call.name == "tail" else slice(size))
        if call.name == "slice" and is_integer(option):
            return rows.take(slice(option, None)).take(slice(size))
        if call.name in ("take", "gather") or (call.name == "filter" and _is_mask(option)):
            return _resolve_rows_by_key(None, table, option, result)
        if call.name == "delete":
            return rows.take(np.delete(np.arange(rows.size), option))
    ignores_index = call.has_keyword_value("ignore_index", True)
    positions = None if ignores_index else match_by_index(value, result)
    if positions is None:
        is_filter = call.name in ("filter", "remove", "query")
        positions = match_by_value(value, result, allow_ambiguous=not is_filter)
    if positions is None or (size and (positions < 0).all()):
        return None
    return rows.take_or_allocate(positions, "untracked", call.site)


def match_result_rows(tracker: LineageTracker, call: TracedCall, result: Any) -> ValueState | None:
    """Track an unknown call by value, if every result row is an unchanged input row."""
    value, table = call.tables[0]
    shape = get_shape(result)
    if type(value) is not type(result) or table.axis != 0 or shape[1:] != get_shape(value)[1:]:
        return None
    positions = match_by_value(value, result, allow_ambiguous=False) if len(shape) == 2 else None
    if positions is None or (positions < 0).any():
        return None
    tracker.retain_matrix(value, table)
    return select_rows(tracker, call, table, table.ids.take(positions))
