"""Resolves the rows of map-style data sets, samplers and loaders.

A batch represents all the rows of its loader, so tracing a few iterations is sufficient.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from heldout.code.graph.lineage import NO_TAINTS, Lineage, concatenate_lineages, filter_fit_taints
from heldout.code.runtime.calls import CallPlan, TracedCall, TracedInput
from heldout.code.runtime.hooks import get_function_switches
from heldout.code.runtime.introspection import lookup_call_entry, lookup_instance_entry
from heldout.code.runtime.records import BatchTaint
from heldout.code.runtime.row_identity import RowIds, UntrackedTaint
from heldout.code.runtime.row_selection import select_rows
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_package, get_shape, get_width, is_instance, is_integer

_DATA_MODULE = "torch.utils.data"
_INDEX_ATTRIBUTES = ("indices", "indexes", "idxs", "idx")


def plan_dataset_call(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    if call.package == "torch" and call.owner is None and (entry := lookup_call_entry(call)):
        if entry.role in ("dataset-split", "subset"):
            return CallPlan(partial(_track_subsets, tracker, call))
        if entry.role in ("dataset", "loader", "sampler", "dataset-stack"):
            return CallPlan(lambda result: None)  # The rows are resolved when they are used.
    source = call.get_argument(0)
    if call.function is iter and (batches := resolve_loader(tracker, call, source)):
        return CallPlan(partial(register_batches, tracker, batches=batches))
    if call.name not in ("next", "getitem") or not (batches := get_batches(tracker, source)):
        return None
    if call.function is next:
        return CallPlan(make_batch_recorder(tracker, batches), opaque=True)
    if is_integer(index := call.get_argument(1)) and abs(index) < batches.data.ids.size:
        item = replace(batches, data=batches.data.with_lineage(_take_row(batches, index)))
        return CallPlan(make_batch_recorder(tracker, item), opaque=True)
    return None


def _take_row(batches: BatchTaint, index: int) -> Lineage:
    return batches.data.lineage.with_rows(batches.data.ids.take(np.array([index])))


def _track_subsets(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    """Resolve subsets where they are created, so that the split has this line."""
    for subset in result if type(result) is list else [result]:
        resolve_batches(tracker, call, subset)


def get_batches(tracker: LineageTracker, value: Any) -> BatchTaint | None:
    state = tracker.datasets.get(value)
    return state.lineage.get_taints(BatchTaint)[0] if state else None


def register_batches(tracker: LineageTracker, value: Any, batches: BatchTaint) -> None:
    tracker.datasets.set(value, ValueState.from_taints(frozenset({batches})))


def make_batch_recorder(tracker: LineageTracker, batches: BatchTaint) -> Callable[[Any], None]:
    """Return a function that marks the arrays in one batch. It runs in every step of a loop."""
    state = ValueState.from_taints(frozenset({batches}))

    def record_batch(item: Any) -> None:
        if isinstance(item, list | tuple):
            for part in item:
                record_batch(part)
        elif get_package(item) in ("torch", "numpy"):
            tracker.registry.set(item, state)
        elif isinstance(item, Mapping):
            record_batch(list(item.values()))

    return record_batch


def resolve_loader(tracker: LineageTracker, call: TracedCall, loader: Any) -> BatchTaint | None:
    loader = _unwrap_loader(loader)
    if not is_instance(loader, _DATA_MODULE, "DataLoader"):
        return None
    if (batches := resolve_batches(tracker, call, loader)) is None:
        taint = UntrackedTaint(call.site, "The rows of this loader's data set are unknown.")
        lineage = Lineage(RowIds.allocate(1, "synthetic", call.site), frozenset({taint}))
        register_batches(tracker, loader, batches := BatchTaint(ValueState(lineage)))
    is_ordered = is_instance(loader.sampler, _DATA_MODULE, "SequentialSampler")
    has_own_batches = not is_instance(loader.batch_sampler, _DATA_MODULE, "BatchSampler")
    if is_ordered and not has_own_batches and loader.batch_sampler.sampler is loader.sampler:
        tracker.ordered_batches.add(batches)
    else:
        tracker.ordered_batches.discard(batches)
    return batches


def _unwrap_loader(loader: Any) -> Any:
    """Return the loader inside a progress bar, or inside Accelerate's or Fabric's wrapper."""
    if get_package(loader) in ("tqdm", "accelerate", "lightning", "lightning_fabric"):
        attributes = getattr(loader, "__dict__", {})
        for name in ("iterable", "base_dataloader", "_dataloader"):
            if name in attributes:
                return _unwrap_loader(attributes[name])
    return loader


def resolve_batches(tracker: LineageTracker, call: TracedCall, value: Any) -> BatchTaint | None:
    """Return the rows of a loader or a data set, or None if they are unknown."""
    value = _unwrap_loader(value)
    is_loader = is_instance(value, _DATA_MODULE, "DataLoader")
    if not (is_loader or hasattr(type(value), "__len__")) or type(value) in (str, dict, tuple):
        return None
    batches = get_batches(tracker, value)
    if batches and (is_loader or _is_batched(value) or batches.data.ids.size == len(value)):
        return batches
    batches = (_resolve_sampler if is_loader else _resolve_dataset)(tracker, call, value)
    if batches and not get_shape(value):
        register_batches(tracker, value, batches)
    return batches


def _is_batched(dataset: Any) -> bool:
    """Return whether `len(dataset)` counts batches, as in Keras."""
    return is_instance(dataset, "keras.utils", "PyDataset")


def _resolve_sampler(tracker: LineageTracker, call: TracedCall, loader: Any) -> BatchTaint | None:
    if (batches := resolve_batches(tracker, call, loader.dataset)) is None:
        return None
    sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    if type(sampler) is list and loader.batch_sampler is not None:
        return take_batches(tracker, call, batches, np.concatenate(sampler))
    while (
        inner := get_attributes(sampler).get(
            "sampler", get_attributes(sampler).get("batch_sampler")
        )
    ) is not None:
        sampler = inner
    indices = sampler if type(sampler) is range or get_shape(sampler) else _get_indices(sampler)
    if indices is not None:
        return take_batches(tracker, call, batches, indices)
    # A library sampler draws from `data_source`, which may be shorter than the data set.
    drawn = get_attributes(sampler).get("data_source", get_attributes(sampler).get("weights"))
    if get_package(sampler) in ("torch", "accelerate", "transformers"):
        is_complete = drawn is None or len(drawn) == batches.data.ids.size
        return batches if is_complete else take_batches(tracker, call, batches, range(len(drawn)))
    return None


def get_attributes(value: Any) -> Mapping[str, Any]:
    return getattr(value, "__dict__", {})


def _get_indices(value: Any) -> Any:
    candidates = (get_attributes(value).get(name) for name in _INDEX_ATTRIBUTES)
    lists = (item for item in candidates if type(item) is range or len(get_shape(item)) == 1)
    return next((item for item in lists if np.asarray(item).dtype.kind in "iu"), None)


def _resolve_dataset(tracker: LineageTracker, call: TracedCall, dataset: Any) -> BatchTaint | None:
    if is_instance(dataset, _DATA_MODULE, "ConcatDataset"):
        return concatenate_batches(
            [resolve_batches(tracker, call, part) for part in dataset.datasets]
        )
    if get_package(dataset) == "datasets":
        return None
    attributes = (
        [dataset]
        if get_shape(dataset) or type(dataset) is list
        else [*get_attributes(dataset).values()]
    )
    batches = _resolve_wrapped_dataset(tracker, call, dataset, attributes)
    batches = batches or _resolve_tables(tracker, call, dataset, attributes)
    if batches is None or get_shape(dataset) or get_package(dataset) == "torch":
        return batches
    # `__getitem__` may apply any fitted step or statistic that the data set holds.
    states = (state for _, state in tracker.iter_inputs(attributes, call.site, 1))
    taints = NO_TAINTS.union(*(s.fit.fit_taints if s.fit else s.taints for s in states))
    lineage = batches.data.lineage.add_taints(filter_fit_taints(taints)).with_unknown_columns()
    for switch in get_function_switches(getattr(type(dataset), "__getitem__", None)):
        switch.disable()
    return replace(batches, data=batches.data.with_lineage(lineage))


def _resolve_wrapped_dataset(
    tracker: LineageTracker, call: TracedCall, dataset: Any, attributes: list[Any]
) -> BatchTaint | None:
    """Resolve a `Subset`, or a data set that holds another one."""
    is_subset = is_instance(dataset, _DATA_MODULE, "Subset")
    for inner in [dataset.dataset] if is_subset else attributes:
        is_dataset = is_instance(inner, _DATA_MODULE, "Dataset") or get_batches(tracker, inner)
        if (is_subset or is_dataset) and (parent := resolve_batches(tracker, call, inner)):
            if (indices := _get_indices(dataset)) is not None and len(indices) == len(dataset):
                return take_batches(tracker, call, parent, indices)
            if parent.data.ids.size == len(dataset):
                return parent
    return None


def _resolve_tables(
    tracker: LineageTracker, call: TracedCall, dataset: Any, attributes: list[Any]
) -> BatchTaint | None:
    """Take a data set's widest table as its features, and its narrowest as its labels."""
    row_count, indices = len(dataset), _get_indices(dataset)
    if rows := _resolve_files(tracker, call, dataset, attributes):
        return BatchTaint(ValueState(Lineage(rows)), Lineage(rows))
    for value in attributes:
        if type(value) is list and len(value) == row_count:
            tracker.get_table_state(value, call.site)
    inputs = [item for item in tracker.iter_inputs(attributes, call.site, 1) if item[1].rows]
    tables = [item for item in inputs if item[0] is not indices] or inputs
    longest = max((state.ids.size for _, state in tables), default=0)
    if _is_batched(dataset):
        row_count = longest if indices is None else len(indices)
    if any(state.ids.size == row_count for _, state in tables):
        return _create_batches(tracker, [item for item in tables if item[1].ids.size == row_count])
    if longest < row_count:
        return None
    batches = _create_batches(tracker, [item for item in tables if item[1].ids.size == longest])
    if indices is not None and len(indices) == row_count:
        return take_batches(tracker, call, batches, indices)
    # Each sliding window stands for the row that it forecasts.
    sizes = [value for value in attributes if type(value) is int]
    spans = {*sizes, *map(sum, combinations(sizes, 2))}
    if longest - row_count in spans or longest - row_count + 1 in spans:
        rows = batches.data.ids.take(slice(longest - row_count, None))
        data = batches.data.with_lineage(batches.data.lineage.with_rows(rows))
        return replace(batches, data=data, target=Lineage(rows), labels=None)
    return None


def _create_batches(tracker: LineageTracker, tables: list[TracedInput]) -> BatchTaint:
    def get_rank(table: TracedInput) -> tuple[bool, float]:
        return table[1].ids.has_only_kinds("unknown"), -math.prod(get_shape(table[0])[1:])

    (value, data), *others = sorted(tables, key=get_rank)
    tracker.retain_matrix(value, data)
    if not others:
        return BatchTaint(data, width=get_width(value))
    labels, target = others[-1]
    target.ids.align_with(data.ids)
    snapshot = tracker.snapshot_labels(labels, data.rows)
    return BatchTaint(data, target.lineage, snapshot, get_width(value))


def _resolve_files(
    tracker: LineageTracker, call: TracedCall, dataset: Any, attributes: list[Any]
) -> RowIds | None:
    """Identify rows by their file paths, or by the name and part of a published data set."""
    entry, row_count = lookup_instance_entry(dataset), len(dataset)
    if entry and "named-dataset" in entry.traits:
        parts = [get_attributes(dataset).get(name) for name in entry.data.get("part", ())]
        key = repr((type(dataset).__name__, parts)), row_count
        return tracker.rows_by_read.setdefault(key, RowIds.allocate(row_count, "read", call.site))
    for items in attributes:
        if type(items) is list and len(items) == row_count > 0:
            paths = [item[0] if type(item) is tuple and item else item for item in items]
            if isinstance(paths[0], str | os.PathLike) and os.path.isfile(paths[0]):
                return _identify_paths(tracker, call, list(map(os.path.abspath, paths)))
    return None


def _identify_paths(tracker: LineageTracker, call: TracedCall, paths: list[str]) -> RowIds:
    known = tracker.rows_by_path
    if new_paths := [path for path in dict.fromkeys(paths) if path not in known]:
        rows = RowIds.allocate(len(new_paths), "read", call.site)
        known.update(zip(new_paths, ((row, rows.sources[0]) for row in rows.ids), strict=True))
    ids, sources = zip(*map(known.__getitem__, paths), strict=True)
    return RowIds(np.array(ids), tuple(dict.fromkeys(sources)))


def take_batches(
    tracker: LineageTracker, call: TracedCall, parent: BatchTaint, indices: Any
) -> BatchTaint:
    positions = np.asarray(indices, np.int64)
    rows, is_shuffled = parent.data.ids.take(positions), bool((np.diff(positions) < 0).any())
    data = select_rows(tracker, call, parent.data, rows, ValueState(random=is_shuffled))
    target = parent.target.with_rows(rows) if parent.target.rows else parent.target
    return replace(parent, data=data, target=target)


def concatenate_batches(parts: Sequence[BatchTaint | None]) -> BatchTaint | None:
    known = [part for part in parts if part]
    if not known or len(known) < len(parts):
        return None
    rows = RowIds.concatenate([part.data.ids for part in known])
    lineage = concatenate_lineages((part.data.lineage for part in known), stacked=True)
    target = known[0].target.with_rows(rows) if known[0].target.rows else known[0].target
    return replace(known[0], data=ValueState(lineage.with_rows(rows)), target=target)
