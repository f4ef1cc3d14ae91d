"""Tracks `target[key] = value` and `target.name = value`, from operands captured by hooks."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from heldout.code.graph.lineage import NO_TAINTS, Taints, drop_origins
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.columns import write_columns
from heldout.code.runtime.hooks import OperationHook
from heldout.code.runtime.row_selection import FULL_SLICE, split_indexer
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_column_names, get_shape


class AssignmentTarget(NamedTuple):
    """The assigned object, held weakly: pandas counts references to detect chained assignment."""

    value: Callable[[], Any]
    state: ValueState | None


def capture_operand(tracker: LineageTracker, hook: OperationHook, part: str, value: Any) -> Any:
    if part == "key":
        return value
    if part == "value":
        call = TracedCall(
            hook.site, None, "", "", None, (value,), {}, syntax_index=hook.syntax_index
        )
        inputs = tracker.iter_inputs([value], hook.site, depth=1)
        return [state for _, state in (*inputs, *tracker.iter_interned_inputs(call))]
    state = tracker.get_state(value, hook.site)
    if state and state.rows and type(value) is not list:
        return AssignmentTarget(state.base or ref(value), state)
    return AssignmentTarget(lambda: value, None)


def track_assignment(tracker: LineageTracker, hook: OperationHook, parts: dict[str, Any]) -> bool:
    """Update the target's lineage, and return whether the target is a table."""
    attribute, augmented = hook.detail
    target, values = parts.get("target"), parts.get("value") or []
    if target is None or (table := target.value()) is None:
        return False
    key = attribute or parts.get("key", FULL_SLICE)
    if target.state is None:
        if not (augmented and values):
            return False
        table, key = _get_container_item(table, key, attribute), FULL_SLICE
    if not get_shape(table) or (state := tracker.registry.get(table)) is None or state.rows is None:
        return False
    if attribute in ("columns", "index", "name"):
        return bool(tracker.get_state(table, hook.site))
    rows, columns = split_indexer(table, target.state or state, key)
    _align_assigned_rows(values, state, rows)
    state.transform_chain = None
    is_iloc = bool(target.state and target.state.view == "iloc")
    changed = _get_assigned_columns(table, state, columns, by_position=is_iloc)
    if changed is None:
        taints = _get_assigned_taints(values, state, None)
        is_column = len(get_shape(table)) == 1
        state.lineage = state.lineage.add_taints(taints if is_column else drop_origins(taints))
        return True
    previous = state.lineage.column_taints if augmented or rows is not FULL_SLICE else {}
    assigned = [
        (name, previous.get(name, NO_TAINTS) | _get_assigned_taints(values, state, name))
        for name in changed
    ]
    state.lineage = write_columns(state.lineage, assigned)
    state.names = get_column_names(table) or state.names
    tracker.register(table, state)
    return True


def _get_container_item(container: Any, key: Any, attribute: str | None) -> Any:
    """Return the table that `self.X -= m` or `parts["train"] -= m` has modified."""
    if attribute:
        has_dict = type(container).__dictoffset__
        container = object.__getattribute__(container, "__dict__") if has_dict else {}
    if type(container) is dict and type(key) in (str, int):
        return container.get(key)
    return container[key] if type(container) is list and type(key) is int else None


def _get_assigned_taints(
    values: list[ValueState], target: ValueState, column: str | None
) -> Taints:
    taints = NO_TAINTS
    for value in values:
        columns = value.lineage.column_taints
        source = columns.get(column, value.taints) if column else value.taints
        is_ambiguous = len(columns) > 1 and column not in columns and value.names is not None
        keeps_origins = value.is_row_compatible(target) and not is_ambiguous
        taints |= source if keeps_origins else drop_origins(source)
        taints |= value.ids.get_alignment(target.ids) if value.rows else NO_TAINTS
    return taints


def _align_assigned_rows(values: list[ValueState], target: ValueState, key: Any) -> None:
    """After `out[test] = f(X[test])`, merge the source of `out` with that of `X`."""
    by_rows = type(key) is slice or (type(key) is np.ndarray and key.ndim == 1)
    tables = [value for value in values if value.rows]
    if key is not FULL_SLICE and target.names is None and by_rows and tables:
        part = target.ids.take(key)
        for table in tables:
            if table.ids.size == part.size:
                part.align_with(table.ids)


def _get_assigned_columns(
    table: Any, state: ValueState, key: Any, *, by_position: bool
) -> list[str] | None:
    if key is FULL_SLICE or not (existing := get_column_names(table) or state.names):
        return None
    if by_position or get_column_names(table) is None:
        return np.atleast_1d(np.array(existing)[key]).tolist()
    requested = [str(name) for name in (key if get_shape(key) or type(key) is tuple else [key])]
    return requested if set(requested) <= set(existing) else None
