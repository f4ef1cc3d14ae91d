"""Lineage of values with several inputs: elementwise operations, concatenations and merges."""

from collections.abc import Sequence
from typing import Any

from heldout.code import catalogue
from heldout.code.catalogue import operations
from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import (
    NO_TAINTS,
    Lineage,
    ResampleEvent,
    ShiftTaint,
    Taint,
    Taints,
    concatenate_lineages,
    drop_origins,
)
from heldout.code.runtime.calls import TracedCall, TracedInput
from heldout.code.runtime.event_aggregates import find_joined_aggregates
from heldout.code.runtime.records import CopyEvent
from heldout.code.runtime.row_identity import RowAlignment, RowIds
from heldout.code.runtime.row_matching import match_by_index, match_by_value
from heldout.code.runtime.row_selection import create_untracked_state
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_column_names, get_shape, is_pandas, to_list

_RELABEL_CALLS = ("reset_index", "set_index", "set_axis", "rename", "to_period", "tz_localize")
_CONVERSION_CALLS = ("values", "to_numpy", "array", "asarray", "copy", "toarray", "reset_index")


def select_primary_table(tables: Sequence[TracedInput]) -> TracedInput:
    """Return the input whose rows the result has: the widest, then oldest, original table."""

    def get_rank(table: TracedInput) -> tuple[Any, ...]:
        value, state = table
        rows = state.ids
        is_resampled = any(isinstance(event, ResampleEvent) for event in state.lineage.history)
        is_mostly_duplicates = is_resampled and rows.count * 2 < rows.size
        width = len(get_shape(value)) or 2
        is_derived = (is_mostly_duplicates, rows.is_summary, rows.has_only_kinds("untracked"))
        return is_derived, -width, not state.lineage.get_taints(Evaluation), rows.sources[0].start

    return min(tables, key=get_rank) if tables[1:] else tables[0]


def propagate_elementwise(call: TracedCall, result: Any) -> ValueState | None:
    """Return the state of a result that has one row for each row of some input."""
    shape = get_shape(result)
    is_transpose = call.name in operations.TRANSPOSES and len(shape) == 2
    tables = [table for table in call.tables if table[1].axis is not None]
    rows = [table for table in call.tables if table[1].axis is None]
    if rows and get_shape(rows[0][0]) == shape and len(shape) >= len(get_shape(call.tables[-1][0])):
        tables = []  # Another operand of the same shape, such as noise, holds no rows.
    for axis in (1, 0) if is_transpose and tables and tables[0][1].axis == 0 else (0, 1):
        aligned = [table for table in tables if shape[axis : axis + 1] == (table[1].ids.size,)]
        if aligned and (
            axis == 0 or is_transpose or aligned[0][1].axis or len(get_shape(aligned[0][0])) == 1
        ):
            break
    else:
        single_row = next((state for _, state in call.tables if state.axis is None), None)
        return single_row and single_row.add_taints(drop_origins(call.taints))
    value, primary = select_primary_table(aligned)
    taints, aligned_ids = set[Taint](), {id(state) for _, state in aligned}
    for _, state in call.inputs:
        if id(state) in aligned_ids and state.is_row_compatible(primary):
            taints |= state.ids.get_alignment(primary.ids)
            if state is not primary:
                # Frames with equal column names combine column by column.
                has_same_columns = bool(state.names) and state.names == primary.names
                taints |= drop_origins(state.taints) if has_same_columns else state.taints
        elif state is not primary:
            taints |= drop_origins(state.taints)
    lineage = primary.lineage.add_taints(frozenset(taints))
    if is_pandas(value) and is_pandas(result) and call.name not in _RELABEL_CALLS and not axis:
        lineage = _align_to_result_index(value, result, lineage, primary)
    is_conversion = call.name in _CONVERSION_CALLS and not call.inputs[1:]
    has_same_width = len(shape) == 2 and shape[1 - axis] == len(primary.names or ())
    return primary.with_lineage(
        lineage,
        axis=axis,
        names=primary.names if has_same_width else None,
        random=primary.random and get_column_names(result) is None,
        transform_chain=primary.transform_chain if is_conversion else None,
    )


def _align_to_result_index(
    value: Any, result: Any, lineage: Lineage, primary: ValueState
) -> Lineage:
    """Reorder the rows if pandas changed their order by aligning the operands on the index."""
    if not result.index.equals(value.index):
        positions = match_by_index(value, result)
        if positions is not None and (positions >= 0).all():
            return lineage.with_rows(primary.ids.take(positions))
    return lineage


def propagate_concat(call: TracedCall, result: Any) -> ValueState | None:
    """Concatenate by rows if the input sizes add up to the result's, otherwise by columns."""
    parts, shape = call.tables, get_shape(result)
    if not shape:
        return None
    sizes = [state.ids.size for _, state in parts]
    if sum(sizes) == shape[0] and all(state.axis != 1 for _, state in parts):
        lineage = concatenate_lineages((state.lineage for _, state in call.inputs), stacked=False)
        rows = RowIds.concatenate([state.ids for _, state in parts])
        events = (event for _, state in parts for event in state.lineage.history)
        history = tuple(dict.fromkeys(events))
        if rows.count < sum(state.ids.count for _, state in parts):
            history += (CopyEvent(call.site, "Copying rows", rows),)
        shuffled = any(state.shuffled for _, state in parts) and not parts[1:]
        lineage = lineage._replace(rows=rows, history=history)
        return ValueState(lineage, names=parts[0][1].names, shuffled=shuffled)
    if (by_columns := propagate_elementwise(call, result)) is None:
        return create_untracked_state(call, result)
    operands = (_get_named_lineage(*operand) for operand in call.inputs)
    lineage = concatenate_lineages(operands, stacked=False)
    lineage = lineage._replace(rows=by_columns.rows, history=by_columns.lineage.history)
    lineage = lineage.add_taints(frozenset(by_columns.lineage.get_taints(RowAlignment)))
    return by_columns.with_lineage(lineage, names=None, random=False)


def _get_named_lineage(value: Any, state: ValueState) -> Lineage:
    lineage = state.lineage
    name = value.name if state.names is None and hasattr(type(value), "name") else None
    if name is None:
        return lineage
    return Lineage(lineage.rows, NO_TAINTS, {str(name): lineage.taints}, "none")


def propagate_merge(call: TracedCall, result: Any) -> ValueState | None:
    """Return the state of a join: the rows of the longer side, and the columns of both."""
    sides = [table for table in call.tables if get_column_names(table[0]) is not None][:2]
    if not sides or not get_shape(result):
        return None
    value, primary = max(sides, key=lambda side: (not side[1].ids.is_summary, side[1].ids.size))
    if call.has_keyword_value("how", "anti", "semi") or call.name.endswith("_asof"):
        value, primary = sides[0]
    is_left_join = call.has_keyword_value("how", "left")
    is_left_join |= call.name != "merge" and "how" not in call.kwargs
    keeps_order = is_pandas(value) and is_left_join and "sort" not in call.kwargs
    if keeps_order and primary is sides[0][1] and len(result) == primary.ids.size:
        rows = primary.ids
    elif (positions := match_by_value(value, result)) is not None:
        rows = primary.ids.take_or_allocate(positions, "untracked", call.site)
    else:
        return create_untracked_state(call, result)
    if rows.size - rows.count > primary.ids.size - primary.ids.count:
        return create_untracked_state(call, result)
    column_taints, result_names = dict(primary.lineage.column_taints), get_column_names(result)
    join_taints, keys = _get_join_taints(call), _get_merge_keys(call, sides, primary)
    for other, state in (table for table in call.tables if table[1] is not primary):
        aggregates = {
            taints: find_joined_aggregates(taints, keys, rows)
            for taints in {*_get_named_lineage(other, state).column_taints.values()}
        }
        suffix = _get_merge_suffixes(call)[state is not sides[0][1]] or ""
        for name, taints in _get_named_lineage(other, state).column_taints.items():
            result_name = name + suffix if name in primary.lineage.column_taints else name
            is_new = result_name != name or name not in column_taints
            if is_new and result_name in (result_names or ()):
                keeps_origins = state.is_row_compatible(primary)
                column_taints[result_name] = (
                    join_taints
                    | aggregates[taints]
                    | (taints if keeps_origins else drop_origins(taints))
                )
    lineage = primary.lineage._replace(rows=rows, column_taints=column_taints)
    return primary.with_lineage(lineage, names=None)


def _get_merge_keys(call: TracedCall, sides: list[TracedInput], primary: ValueState) -> list[str]:
    """Return the join's key columns in the table of `primary`."""
    side_keyword = "left_on" if primary is sides[0][1] else "right_on"
    keys = call.kwargs.get("on", call.kwargs.get(side_keyword))
    shared = set(sides[0][1].names or ()).intersection(sides[-1][1].names or ())
    return list(shared) if keys is None else [key for key in to_list(keys) if type(key) is str]


def _get_join_taints(call: TracedCall) -> Taints:
    """Return the taints that an as-of join adds to the columns of its right side."""
    entry = catalogue.lookup_entry(call.package, call.name)
    entry = entry or catalogue.lookup_table_method(call.name, call.kwargs, call.package)
    looks_ahead = entry and call.bind(entry).has_trait("looks-ahead")
    return frozenset({ShiftTaint(call.site, "as-of join", True)}) if looks_ahead else NO_TAINTS


def _get_merge_suffixes(call: TracedCall) -> Sequence[str | None]:
    kwargs = call.kwargs
    if call.package == "polars":
        return "", kwargs.get("suffix", "_right")
    return kwargs.get("suffixes") or (kwargs.get("lsuffix", "_x"), kwargs.get("rsuffix", "_y"))
