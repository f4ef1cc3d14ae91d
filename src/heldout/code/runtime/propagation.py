"""Propagates lineage through calls on tables and arrays, by dispatching on the kind of call."""

import copy
from collections.abc import Callable
from functools import partial
from types import GeneratorType
from typing import Any
from weakref import ref

import numpy as np

from heldout.code import catalogue
from heldout.code.catalogue import operations
from heldout.code.graph.lineage import NO_TAINTS, Lineage, ShiftTaint, drop_origins
from heldout.code.runtime import (
    aggregation,
    column_expressions,
    combining,
    files,
    row_selection,
    windows,
)
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.columns import clear_taints, flatten_columns, flatten_without_origins
from heldout.code.runtime.event_aggregates import find_joined_aggregates
from heldout.code.runtime.exemptions import GroupByTaint, filter_source_columns
from heldout.code.runtime.interned import is_interned
from heldout.code.runtime.row_identity import RowIds
from heldout.code.runtime.tracker import LineageTracker, create_source_state
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import (
    get_column_names,
    get_package,
    get_shape,
    is_number,
    is_pandas,
    to_list,
)

ResultHandler = Callable[[Any], None]


def prepare_call(tracker: LineageTracker, call: TracedCall) -> ResultHandler:
    """Snapshot what the call will mutate, and return the handler for its result."""
    if call.tables and _is_generator(call.owner) and call.name in operations.SAMPLING_CALLS:
        return partial(_track_random_draw, tracker, call, copy.deepcopy(call.owner))
    if call.tables and call.tables[0][0] is call.owner and _mutates_receiver(call):
        receiver, state = call.tables[0]
        if call.name in operations.ROW_SELECTION_CALLS | operations.STACK_CALLS:
            call.owner = receiver.copy(deep=False) if is_pandas(receiver) else copy.copy(receiver)
            call.inputs[0] = call.owner, state
        return lambda _: _register_result(tracker, call, receiver)
    if call.name == "pipe" and call.tables:
        tracker.piped_state = call.tables[0][1]
    return partial(track_result, tracker, call)


def _is_generator(value: Any) -> bool:
    return isinstance(value, np.random.Generator | np.random.RandomState)


def _mutates_receiver(call: TracedCall) -> bool:
    if call.package in ("numpy", "builtins"):
        return call.name in ("sort", "reverse", "extend")
    return call.has_keyword_value("inplace", True) or call.name in ("insert", "update", "extend")


def _track_random_draw(
    tracker: LineageTracker, call: TracedCall, generator: Any, result: Any
) -> None:
    """Find the sampled rows by repeating the draw on positions, with a copy of the generator."""
    value, table = call.tables[0]
    if not call.args or value is not call.args[0] or call.kwargs.get("axis") or table.axis:
        return track_result(tracker, call, result)
    positions = np.arange(table.ids.size)
    drawn = getattr(generator, call.name)(positions, *call.args[1:], **call.kwargs)
    if call.name == "shuffle":
        drawn, result = positions, value
        for source in table.ids.sources:  # A retained matrix may be a reference to this array.
            source.matrix = None if source.matrix and source.matrix() is value else source.matrix
    if np.ndim(drawn) != 1 or (call.name == "choice" and len(get_shape(result)) == 1):
        return _track_new_value(tracker, call, result)
    tracker.register(result, row_selection.select_rows(tracker, call, table, table.ids.take(drawn)))
    return None


def track_result(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    aggregation.track_model_selection(tracker, call, result)
    aggregation.track_comparison(tracker, call)
    if call.name == "pipe":
        tracker.piped_state = None
    if call.package == "torch" and call.tables:
        tracker.retain_matrix(*call.tables[0])
    if type(call.owner) in (list, dict) and call.name in ("extend", "update"):
        taints = call.taints | tracker.registry[call.owner].taints
        tracker.register(call.owner, ValueState.from_taints(drop_origins(taints)))
    elif not call.tables and not any(map(column_expressions.is_lazy, (call.owner, result))):
        _track_new_value(tracker, call, result)
    elif isinstance(result, tuple | list) and not get_shape(result):
        _track_result_items(tracker, call, result)
    elif tracker.registry.get(result) is None or _is_in_place(call, result):
        _register_result(tracker, call, result)


def _is_in_place(call: TracedCall, result: Any) -> bool:
    if call.package == "_operator":
        return result is call.args[0] and call.name != "getitem"
    return result is call.kwargs.get("out")


def _track_result_items(tracker: LineageTracker, call: TracedCall, parts: Any) -> None:
    table, start = call.tables[0][1], 0
    tracker.retain_matrix(*call.tables[0])
    is_consecutive = call.name in ("split", "array_split", "vsplit") and call.package == "numpy"
    for part in parts[:1000]:
        if is_consecutive and get_shape(part) and get_shape(part)[0] < table.ids.size:
            rows = table.ids.take(slice(start, start := start + get_shape(part)[0]))
            tracker.register(part, row_selection.select_rows(tracker, call, table, rows))
        elif call.name != "shape" and tracker.registry.get(part) is None:
            _register_result(tracker, call, part)


def _register_result(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    if result is not None and (state := _propagate_call(tracker, call, result)):
        tracker.register_result(call, result, state)


def _propagate_call(tracker: LineageTracker, call: TracedCall, result: Any) -> ValueState | None:
    name = call.name
    if column_expressions.is_lazy(result) or column_expressions.is_lazy(call.owner):
        return column_expressions.propagate_lazy_call(tracker, call, result)
    if column_expressions.is_expression(result):
        return column_expressions.propagate_expression(call, result)
    table = call.tables[0][1]
    if name == "getitem":
        state = row_selection.propagate_getitem(tracker, call, result)
        return state or _propagate_default(tracker, call, result)
    if column := _get_accessed_column(call, table):
        view = table.view if not get_shape(result) else None
        lineage, base = table.lineage.get_column(column), table.base if view else None
        return table.with_lineage(lineage, names=None, view=view, base=base, keys=table.keys)
    if name in operations.METADATA_CALLS and table.view != "groups":
        return _propagate_metadata(call, table, result)
    if name in operations.COLUMN_WRITERS or (name == "agg" and call.package == "polars"):
        state = column_expressions.propagate_column_writes(tracker, call, result)
        return state or _propagate_default(tracker, call, result)
    if name == "sliding_window_view" and (state := windows.propagate_sliding_window(call, result)):
        return state
    if name == "add" and type(result) is list:
        return combining.propagate_concat(call, result)
    entry = catalogue.lookup_entry(call.package, name)
    is_column_roll = name == "roll" and len(get_shape(result)) == 1
    is_concat = name in operations.STACK_CALLS or (
        entry and entry.role in ("stack", "column-stack")
    )
    if name in operations.MERGE_CALLS:
        state = combining.propagate_merge(call, result)
    elif is_concat or (name in operations.CONSTRUCTORS and table.axis is None):
        state = combining.propagate_concat(call, result)
        for part in call.tables if state and state.ids.size > table.ids.size else ():
            tracker.retain_matrix(*part)
    elif name in operations.ROW_SELECTION_CALLS and table.view != "other" and not is_column_roll:
        state = row_selection.propagate_selection(tracker, call, result)
    else:
        state = aggregation.propagate_shift(call, result)
        state = state or aggregation.propagate_aggregation(tracker, call, result)
    return state or _propagate_default(tracker, call, result)


def _get_accessed_column(call: TracedCall, table: ValueState) -> str | None:
    if call.function is getattr:
        name = call.name if not hasattr(type(call.owner), call.name) else None
    else:
        name = call.get_option() if call.name in ("pop", "get", "get_column") else None
    return name if type(name) is str and name in table.lineage.column_taints else None


def _propagate_metadata(call: TracedCall, table: ValueState, result: Any) -> ValueState | None:
    """Return the state of metadata. Only a summary's index is tainted: `corr.nlargest(5).index`."""
    if not (shape := get_shape(result)):
        return None
    taints = call.taints if table.ids.is_summary and call.function is getattr else NO_TAINTS
    if shape[0] == table.ids.size and call.name not in ("columns", "dtypes") and not taints:
        is_row_aligned = call.name == "index" or call.name.endswith("_like")
        rows = Lineage(table.rows, history=table.lineage.history)
        return ValueState(rows, shuffled=table.shuffled) if is_row_aligned else None
    return create_source_state(result, call.site, "summary", taints)


def _propagate_default(tracker: LineageTracker, call: TracedCall, result: Any) -> ValueState | None:
    value, table = call.tables[0]
    if not get_shape(result):
        if value is call.owner and get_package(result) in ("pandas", "polars"):
            return _create_view_state(call, table)
        if not _can_carry_taints(result):
            return None
        return ValueState.from_taints(drop_origins(call.taints))
    if call.name == "fillna" and table.names and type(values := call.get_option("value")) is dict:
        return column_expressions.propagate_fillna(call, table, values)
    keeps_order = call.package in operations.ORDER_PRESERVING_PACKAGES
    if keeps_order and (state := combining.propagate_elementwise(call, result)):
        is_column = len(get_shape(result)) == 1
        if call.name in ("sub", "isub") and _subtracts_current_row(call):
            return state.with_lineage(flatten_without_origins(state.lineage))
        if call.name == "map" and is_column and call.inputs[1:]:
            keys = sorted(table.lineage.origins)
            return state.add_taints(
                find_joined_aggregates(call.inputs[1][1].taints, keys, state.ids)
            )
        if call.name in ("apply", "map_rows", "eval") and table.names:
            return column_expressions.propagate_row_function(call, state, result)
        if call.name in operations.VALUE_INDEPENDENT_CALLS and table.lineage.column_taints:
            return state.with_lineage(clear_taints(state.lineage, one_column=is_column))
        if call.name == "DataFrame" and type(call.get_argument(0, "data")) is dict:
            return column_expressions.propagate_dict_constructor(call, result, state)
        if is_column and state.lineage.column_taints:
            lineage = flatten_columns(state.lineage)
            return state.with_lineage(lineage, transform_chain=state.transform_chain)
        return state
    if matched := row_selection.match_result_rows(tracker, call, result):
        return matched
    if all(state.ids.is_summary for _, state in call.tables):
        return create_source_state(result, call.site, "summary", call.taints)
    return row_selection.create_untracked_state(call, result)


def _subtracts_current_row(call: TracedCall) -> bool:
    """Return whether the call is `x.cumsum() - x`, which is a sum of the earlier rows only."""
    if len(call.tables) != 2 or len(get_shape(call.tables[0][0])) != 1:
        return False
    total, current = (state.taints for _, state in call.tables)
    added = total - current
    steps = [taint.step for taint in added if isinstance(taint, ShiftTaint) and not taint.ahead]
    return current <= total and len(added) == 1 and steps in (["cumsum"], ["cum_sum"])


def _create_view_state(call: TracedCall, table: ValueState) -> ValueState:
    kinds: dict[str, Any] = {"loc": "loc", "at": "loc", "iloc": "iloc", "iat": "iloc"}
    view = "groups" if call.name in operations.GROUP_BY_CALLS else kinds.get(call.name, "other")
    keys = NO_TAINTS
    if view == "groups":
        for key in to_list(call.get_option("by")):
            state = call.get_state(key)
            keys |= state.taints if state else table.lineage.column_taints.get(str(key), NO_TAINTS)
            keys |= {GroupByTaint(name) for name in filter_source_columns([key], table.lineage)}
    base = table.base or ref(call.owner)
    return table.with_lineage(
        table.lineage, view=view, base=base, keys=keys, transform_chain=table.transform_chain
    )


def _can_carry_taints(result: Any) -> bool:
    is_builtin = (
        is_number(result) or is_interned(result) or isinstance(result, dict | list | GeneratorType)
    )
    return is_builtin or hasattr(type(result), "fit") or get_package(result) == "torch"


def _track_new_value(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    """Register the result of a call that has no table among its inputs."""
    if (existing := tracker.registry.get(result)) is not None and call.name != "iadd":
        if is_number(result) and call.name in ("get", "getitem"):
            existing.lineage = existing.lineage.add_taints(call.taints)
        return
    if column_expressions.is_expression(result):
        tracker.register(result, column_expressions.propagate_expression(call, result))
        return
    taints = NO_TAINTS if call.name in operations.METADATA_CALLS else drop_origins(call.taints)
    if is_reader := files.is_reader(call):
        files.restore_written_state(tracker, call, result)
    parts = [result] if get_shape(result) else _unpack_result(result, is_reader)
    rows_by_size: dict[int, RowIds] = {}
    for part in parts:
        if type(part) is list or tracker.registry.get(part) or not (shape := get_shape(part)):
            continue
        if shape[0] not in rows_by_size and taints:
            rows_by_size[shape[0]] = RowIds.allocate(shape[0], "summary", call.site)
        elif shape[0] not in rows_by_size:
            rows_by_size[shape[0]] = _create_source_rows(tracker, call, shape[0], is_reader)
        state = create_source_state(part, call.site, "read", taints, rows_by_size[shape[0]])
        state.random = _is_generator(call.owner) or call.name in ("randperm", "sample")
        if get_column_names(part) is None and type(name := getattr(part, "name", None)) is str:
            state.lineage = state.lineage.get_column(name)
        tracker.register(part, state)
    if taints and not rows_by_size and _can_carry_taints(result):
        tracker.register_result(call, result, ValueState.from_taints(taints))


def _unpack_result(result: Any, is_reader: bool) -> list[Any]:
    if type(result) is tuple:
        return [inner for part in result[:8] for inner in (part if type(part) is tuple else [part])]
    return list(result.values()) if is_reader and isinstance(result, dict) else []


def _create_source_rows(
    tracker: LineageTracker, call: TracedCall, size: int, is_reader: bool
) -> RowIds:
    from_python = any(type(value) in (list, dict) for value in call.operands)
    is_new_data = not from_python and call.package in operations.ORDER_PRESERVING_PACKAGES
    rows = RowIds.allocate(size, "read" if is_reader or is_new_data else "unknown", call.site)
    key = files.get_read_cache_key(call) if is_reader else None
    return tracker.rows_by_read.setdefault((key, size), rows) if key else rows
