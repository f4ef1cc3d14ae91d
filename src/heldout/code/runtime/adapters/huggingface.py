"""Tracks the rows of Hugging Face `Dataset` objects, through their Arrow tables and indices."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from heldout.code.graph.lineage import Lineage, drop_origins, filter_fit_taints
from heldout.code.runtime.adapters.datasets import (
    concatenate_batches,
    get_batches,
    register_batches,
    take_batches,
)
from heldout.code.runtime.calls import CallPlan, TracedCall
from heldout.code.runtime.introspection import lookup_call_entry
from heldout.code.runtime.records import BatchTaint
from heldout.code.runtime.row_identity import Positions, RowIds
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_shape, is_instance

_LABEL_COLUMNS = ("labels", "label")
_SELECTION_METHODS = ("select", "filter", "shuffle", "sort", "shard", "take", "skip")


def plan_dataset_call(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    if call.package != "datasets":
        return None
    return CallPlan(partial(_track_call, tracker, call), opaque=True)


def _is_dataset(value: Any) -> bool:
    return is_instance(value, "datasets", "Dataset")


def _iter_datasets(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the split name and data set of each part of `value`."""
    items = enumerate(value) if type(value) is list else [(None, value)]
    for name, part in value.items() if isinstance(value, dict) else items:
        if _is_dataset(part):
            yield name, part


def _track_call(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    parents = dict(_iter_datasets(call.owner))
    if call.name == "to_pandas" and (batches := get_batches(tracker, call.owner)):
        lineage = batches.data.lineage
        tracker.register(result, batches.data.with_lineage(lineage, names=None))
    for name, dataset in _iter_datasets(result):
        if get_batches(tracker, dataset):
            continue
        if parents:
            batches = _derive_batches(tracker, call, parents.get(name, parents.get(None)), dataset)
        else:
            batches = _create_batches(tracker, call, dataset)
        if batches and batches.data.ids.size == len(dataset):
            register_batches(tracker, dataset, _add_labels(tracker, batches, dataset))


def _create_batches(tracker: LineageTracker, call: TracedCall, dataset: Any) -> BatchTaint | None:
    entry, argument = lookup_call_entry(call), next(iter(call.operands[1:]), None)
    if entry and entry.role == "hub-source":
        return BatchTaint(ValueState(Lineage(_identify_files(tracker, call, dataset))))
    if call.name == "concatenate_datasets":
        parts = [get_batches(tracker, part) for _, part in _iter_datasets(argument)]
        is_by_columns = parts[0] and parts[0].data.ids.size == len(dataset)
        return parts[0] if is_by_columns else concatenate_batches(parts)
    if type(argument) is dict and not get_shape(argument):
        argument = next(iter(argument.values()), None)
    if data := tracker.get_table_state(argument, call.site):
        return BatchTaint(data.with_lineage(data.lineage.with_unknown_columns()))
    return None


def _identify_files(tracker: LineageTracker, call: TracedCall, dataset: Any) -> RowIds:
    """Return the rows of a loaded split. A slice such as `train[:80%]` has a part of its file's."""
    parts = []
    for block in _iter_blocks(dataset.data):
        if (path := getattr(block, "path", None)) is None:
            return RowIds.allocate(len(dataset), "unknown", call.site)
        whole = type(block).from_file(path)
        rows = RowIds.allocate(len(whole), "read", call.site)
        rows = tracker.rows_by_read.setdefault((path, len(whole)), rows)
        for method, arguments, _ in block.replays:
            if method == "slice":
                rows = rows.take(slice(arguments[0], None)).take(slice(arguments[1]))
        parts.append(rows)
    return parts[0] if len(parts) == 1 else RowIds.concatenate(parts)


def _iter_blocks(table: Any) -> Iterator[Any]:
    yield from (row[0] for row in table.blocks) if hasattr(table, "blocks") else [table]


def _derive_batches(
    tracker: LineageTracker, call: TracedCall, parent: Any, dataset: Any
) -> BatchTaint | None:
    if (batches := get_batches(tracker, parent)) is None:
        return None
    if call.name in (*_SELECTION_METHODS, "train_test_split"):
        positions = _find_positions(parent, dataset)
        return None if positions is None else take_batches(tracker, call, batches, positions)
    # A mapped function may apply the fitted steps and statistics that it refers to.
    inputs = tracker.iter_inputs(call.operands[1:], call.site)
    taints = frozenset().union(*(s.fit.fit_taints if s.fit else s.taints for _, s in inputs))
    batches = replace(
        batches, data=batches.data.add_taints(filter_fit_taints(drop_origins(taints)))
    )
    if len(dataset) == len(parent):
        return batches
    return BatchTaint(_derive_chunks(batches.data, call, len(dataset)))


def _derive_chunks(parent: ValueState, call: TracedCall, row_count: int) -> ValueState:
    """Return the state after a batched `map` that changes the row count: its rows are unknown."""
    return parent.with_lineage(
        parent.lineage.with_rows(RowIds.allocate(row_count, "untracked", call.site))
    )


def _get_table_positions(dataset: Any) -> Positions:
    """Return the position of each row in the Arrow table of `dataset`."""
    if dataset._indices is None:
        return np.arange(len(dataset))
    return np.asarray(dataset._indices.column(0).to_numpy(), np.int64)


def _find_positions(parent: Any, dataset: Any) -> Positions | None:
    """Return the position in `parent` of each row. A selection copies no data."""
    positions = _get_table_positions(dataset)
    if len(dataset) and dataset.data.num_rows != parent.data.num_rows:
        offset = _find_slice_offset(parent.data.column(0), dataset.data.column(0))
        return None if offset is None else positions + offset
    inverse = np.full(parent.data.num_rows, -1)
    inverse[_get_table_positions(parent)] = np.arange(len(parent))
    return inverse[positions] if (inverse[positions] >= 0).all() else None


def _find_slice_offset(column: Any, part: Any) -> int | None:
    """Locate a zero-copy slice of `column` by the addresses of its buffers."""

    def get_addresses(chunk: Any) -> list[int]:
        return [buffer.address for buffer in chunk.buffers() if buffer]

    first, start = next(chunk for chunk in part.chunks if len(chunk)), 0
    for chunk in column.chunks:
        shift = first.offset - chunk.offset
        if 0 <= shift < len(chunk) and get_addresses(chunk) == get_addresses(first):
            return int(start + shift)
        start += len(chunk)
    return None


def _add_labels(tracker: LineageTracker, batches: BatchTaint, dataset: Any) -> BatchTaint:
    name = next((name for name in _LABEL_COLUMNS if name in dataset.column_names), None)
    if name is None:
        return replace(batches, target=Lineage(), labels=None)
    labels = None
    if (
        getattr(dataset.features[name], "pa_type", None)
        and not dataset.data.column(name).type.num_fields
    ):
        values = dataset.data.column(name).to_numpy()[_get_table_positions(dataset)]
        labels = tracker.snapshot_labels(values, batches.data.rows)
    return replace(batches, target=Lineage(batches.data.rows), labels=labels)
