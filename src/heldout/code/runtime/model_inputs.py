"""Resolves the data argument of a model: a table, several tables, a data set or a loader."""

from typing import Any

from heldout.code.runtime.adapters.datasets import resolve_batches
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState, collect_taints
from heldout.code.runtime.values import get_shape


def resolve_model_input(tracker: LineageTracker, call: TracedCall, value: Any) -> ValueState | None:
    if data := tracker.get_table_state(value, call.site):
        return data
    if type(value) in (list, tuple, dict):
        parts = list(value.values() if type(value) is dict else value)
        if (
            parts
            and len({get_shape(part)[:1] for part in parts} | {()}) == 2
            and get_shape(parts[0])
        ):
            first = tracker.get_table_state(parts[0], call.site)
            return first and first.add_taints(collect_taints(tracker.iter_inputs(parts, call.site)))
    if (batches := resolve_batches(tracker, call, value)) is None:
        return None
    return batches.data.with_lineage(batches.data.lineage, target=batches.target)
