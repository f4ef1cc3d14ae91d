"""Tracks the sources, splits and conversions that the user's settings declare, by their results."""

from functools import partial
from typing import Any

from heldout.code.catalogue import get_user_entries, lookup_user_entry
from heldout.code.graph import SplitterSpec
from heldout.code.runtime.calls import Arguments, CallPlan, TracedCall
from heldout.code.runtime.combining import propagate_elementwise
from heldout.code.runtime.row_identity import RowIds
from heldout.code.runtime.row_matching import match_by_value
from heldout.code.runtime.row_selection import create_untracked_state, select_rows
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_shape


def plan_declared_call(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    if call.owner is not None or not get_user_entries():
        return None
    entry = lookup_user_entry(str(getattr(call.function, "__module__", "")), call.name)
    if entry is None or entry.role not in _RECORDERS_BY_ROLE:
        return None
    call.inputs += tracker.iter_inputs(call.operands, call.site)
    return CallPlan(partial(_RECORDERS_BY_ROLE[entry.role], tracker, call, call.bind(entry)), True)


def _track_source(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    rows_by_read = tracker.rows_by_read if arguments.has_trait("reader") else {}
    for part in result if type(result) is tuple else [result]:
        if shape := get_shape(part):
            key = repr((call.name, arguments.get("path"))), shape[0]
            rows = rows_by_read.setdefault(key, RowIds.allocate(shape[0], "read", call.site))
            tracker.register_source(part, call.site, "read", rows=rows)


def _track_conversion(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    if call.tables and get_shape(result):
        state = propagate_elementwise(call, result) or create_untracked_state(call, result)
        tracker.register(result, state)


def _track_split(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    """Find the rows of both sides by value in the first table, and apply them to the others."""
    if not call.tables or len(result) != 2 * len(call.tables):
        return
    (first_value, first), is_random = call.tables[0], arguments.has_trait("shuffles")
    split = tracker.graph.record_split(
        call.site, SplitterSpec(arguments.entry, is_random), first.lineage
    )
    for side in range(2):
        positions = match_by_value(first_value, result[side], allow_ambiguous=False)
        for (_, table), part in zip(call.tables, result[side::2], strict=True):
            table.ids.align_with(first.ids)
            if positions is None or (positions < 0).any():
                tracker.register(part, create_untracked_state(call, part))
            else:
                key = ValueState(random=is_random, split=split)
                tracker.register(
                    part, select_rows(tracker, call, table, table.ids.take(positions), key)
                )


_RECORDERS_BY_ROLE = {
    "source": _track_source,
    "conversion": _track_conversion,
    "split": _track_split,
}
