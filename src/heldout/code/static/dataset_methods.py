"""Methods, attributes and items of data sets, and of the batches that they yield."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from heldout.code.catalogue import CatalogueEntry
from heldout.code.catalogue.libraries import datasets as hub_catalogue
from heldout.code.catalogue.libraries import keras as keras_catalogue
from heldout.code.graph.lineage import EMPTY_LINEAGE, FitTaint, Lineage, Taints
from heldout.code.static import datasets
from heldout.code.static.calls import CallContext
from heldout.code.static.indexing import get_subscript
from heldout.code.static.origins import get_default_string, get_path_text, is_text
from heldout.code.static.propagation import get_rows, to_table_lineage
from heldout.code.static.rows import RowPredicate
from heldout.code.static.values import (
    BatchValue,
    ConstantValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    LibraryObject,
    Value,
    get_identity,
)

# For a data set whose entry declares no methods.
_DEFAULT_METHODS = {
    entry.name: entry
    for entries in (*keras_catalogue.DATASET_METHODS, *hub_catalogue.DATASET_METHODS)
    for entry in entries
}
_FEATURE_ATTRIBUTES = ("data", "images", "samples", "imgs", "x", "X")
_LABEL_NAMES = ("targets", "labels", "classes", "label", "target", "y", "Y")
_TRANSFER_METHODS = ("to", "cuda", "cpu", "copy")


@dataclass(slots=True, eq=False)
class DatasetDictValue(LibraryObject):
    """Data sets by split name. `load_split` provides the splits that are not yet known."""

    splits: dict[str, Value] = field(default_factory=dict)
    load_split: Callable[[str], Value] | None = None

    def get_item(self, key: Value) -> Value:
        name = get_path_text(key)
        if name not in self.splits:
            self.splits[name] = self.load_split(name) if self.load_split else DataValue()
        return self.splits[name]

    def to_lineage(self) -> Lineage:
        """Return all rows; `load_from_disk` may give one data set instead of a dict."""
        return self.load_split("all").to_lineage() if self.load_split else EMPTY_LINEAGE

    def set_item(self, key: Value, value: Value) -> None:
        self.splits[get_path_text(key)] = value

    def get_keys(self) -> list[Value]:
        names = [*self.splits, *(("train", "validation", "test") if self.load_split else ())]
        return [ConstantValue(name) for name in dict.fromkeys(names)]

    def call_method(self, call: CallContext) -> Value:
        if call.name in ("get", "pop"):
            return self.get_item(call.get_or_unknown(0))
        if call.name in ("items", "values"):
            keys = self.get_keys()
            items = ContainerValue([*map(self.get_item, keys)], keys=keys)
            return call.interpreter.invoke_method(items, call)
        if call.name == "keys":
            return ContainerValue(self.get_keys(), is_exact=self.load_split is None)
        if call.name == "save_to_disk":  # Each split has its own subdirectory.
            return DataValue()
        load_split = self.load_split

        def apply_method(split: Value) -> Value:
            return call_method(call, split) if isinstance(split, DatasetValue) else split

        return DatasetDictValue(
            {name: apply_method(split) for name, split in self.splits.items()},
            (lambda name: apply_method(load_split(name))) if load_split else None,
        )


def call_method(call: CallContext, dataset: DatasetValue) -> Value:
    if dataset.instance and dataset.instance.class_value.members.lookup_name(call.name):
        return call.interpreter.invoke_method(dataset.instance, call)
    methods = (dataset.entry.methods if dataset.entry else None) or _DEFAULT_METHODS
    entry = methods.get(call.name) or _DEFAULT_METHODS.get(call.name)
    if entry and entry.role == "dataset":
        return datasets.wrap_dataset(call, entry)
    handler = _METHOD_HANDLERS.get(entry.role) if entry else None
    return handler(call, call.bind(entry).entry, dataset) if entry and handler else dataset


def get_attribute(dataset: DatasetValue, name: str) -> Value:
    lineage = dataset.to_lineage()
    if name == "dataset":
        return dataset.parent or dataset
    if name == "indices":
        return DataValue(Lineage(lineage.rows, history=lineage.history), "index")
    if dataset.instance and (member := dataset.instance.members.lookup_name(name)):
        return member
    if name in _FEATURE_ATTRIBUTES or name in _LABEL_NAMES:
        return DataValue(dataset.labels.to_lineage() if name in _LABEL_NAMES else lineage)
    return DataValue()


def get_item(dataset: DatasetValue, key: Value) -> Value:
    if isinstance(key, ConstantValue) and isinstance(key.value, int):
        row = get_subscript(DataValue(to_table_lineage(dataset)), key).to_lineage()
        return BatchValue([DataValue(row, "row"), DataValue(Lineage(row.rows), "row")])
    if get_default_string(key) is not None:
        return get_batch_item(BatchValue.from_dataset(dataset), key)
    return get_subscript(DataValue(to_table_lineage(dataset)), key)


def get_batch_item(batch: BatchValue, key: Value) -> Value:
    is_label = get_identity(key) in (1, -1, *_LABEL_NAMES)
    return batch.values[is_label]


def get_batch_attribute(batch: BatchValue, name: str) -> Value:
    """Return a field of a batch, which may itself be a tuple."""
    if name == "shape":
        return DataValue(kind="shape")
    return batch.values[1] if name in _LABEL_NAMES else batch


def call_batch_method(call: CallContext, batch: BatchValue) -> Value:
    """A batch may be a tuple, a dict or one tensor."""
    if call.name in _TRANSFER_METHODS:
        return batch
    if call.name in ("get", "pop"):
        return get_batch_item(batch, call.get_or_unknown(0))
    if call.name == "values":
        return batch
    if call.name == "items":
        return ContainerValue([ContainerValue([DataValue(), batch.values[0]])], is_exact=False)
    return call.interpreter.invoke_method(batch.values[0], call)


def get_applied_fits(call: CallContext, function: Value | None, lineage: Lineage) -> Taints:
    """Return the fits whose results `function` applies to each row of `lineage`."""
    if function is None or isinstance(function, ConstantValue):
        return frozenset()
    rows = [DataValue(lineage, "row"), DataValue(Lineage(lineage.rows), "row")]
    takes_pair = (
        len(getattr(getattr(getattr(function, "node", None), "args", None), "args", ())) > 1
    )
    result = call.invoke_callback(function, *rows[: 1 + takes_pair])
    values = [rows[0], *(result.values if isinstance(result, ContainerValue) else [result])]
    return frozenset(taint for value in values for taint in value.to_lineage().get_taints(FitTaint))


def _map_rows(call: CallContext, entry: CatalogueEntry, dataset: DatasetValue) -> Value:
    lineage = to_table_lineage(dataset)
    lineage = lineage.add_taints(get_applied_fits(call, call.bind(entry).get("function"), lineage))
    if "in-place" in entry.traits:
        dataset.features = DataValue(lineage)
    return datasets.with_features(dataset, lineage.with_unknown_columns())


def _filter_rows(call: CallContext, entry: CatalogueEntry, dataset: DatasetValue) -> Value:
    key = tuple(getattr(value, "node", None) or get_identity(value) for value in call.all_arguments)
    return datasets.filter_dataset(dataset, RowPredicate(key))


def _select_indices(call: CallContext, entry: CatalogueEntry, dataset: DatasetValue) -> Value:
    indices = datasets.get_range_argument(call, 0) or call.bind(entry).get("indices")
    return datasets.select_rows(dataset, indices or DataValue())


def _take_range(call: CallContext, entry: CatalogueEntry, dataset: DatasetValue) -> Value:
    bound = call.bind(entry)
    if dataset.reshuffles:  # Each iteration shuffles again, so two ranges are independent samples.
        lineage = to_table_lineage(dataset)
        parts = datasets.partition_dataset(call, entry, dataset, object(), 2)
        return replace(parts[0], reshuffles=False) if lineage.rows else dataset
    return datasets.slice_dataset(call, dataset, bound.get("start"), bound.get("stop"))


def _shuffle_rows(call: CallContext, entry: CatalogueEntry, dataset: DatasetValue) -> Value:
    lineage = to_table_lineage(dataset)
    rows = get_rows(lineage).reorder(shuffled=True)
    if "reshuffles" not in entry.traits:  # Ranges are comparable only within one order.
        seed = get_identity(call.bind(entry).get("seed"))
        rows = rows.where(
            RowPredicate(("order", object() if seed is None else seed), is_random=True)
        )
    shuffled = datasets.with_features(dataset, lineage.with_rows(rows))
    return replace(shuffled, reshuffles="reshuffles" in entry.traits)


def _split_rows(call: CallContext, entry: CatalogueEntry, dataset: DatasetValue) -> Value:
    bound = call.bind(entry)
    shuffled, seed = bound.get_constant("shuffle") is not False, bound.get("seed")
    random_state = get_identity(seed) if seed or not shuffled else object()
    key = random_state, get_identity(bound.get("weights"))
    if "returns-tuple" in entry.traits:
        part_count = datasets.get_target_count(call)
        return ContainerValue([*datasets.partition_dataset(call, entry, dataset, key, part_count)])
    train, test = datasets.partition_dataset(call, entry, dataset, key, 2, shuffled=shuffled)
    return DatasetDictValue({"train": train, "test": test})


def _save_rows(call: CallContext, entry: CatalogueEntry, dataset: DatasetValue) -> Value:
    """Record the rows of a file that the program may load again, unless it is appended to."""
    path = call.bind(entry).get("path")
    if is_text(path) and "mode" not in call.keywords and not call.interpreter.loop_depth:
        call.interpreter.written_tables[get_path_text(path).rstrip("/")] = to_table_lineage(dataset)
    return DataValue()


_METHOD_HANDLERS: dict[str, Callable[[CallContext, CatalogueEntry, DatasetValue], Value]] = {
    "map-method": _map_rows,
    "save-method": _save_rows,
    "filter-method": _filter_rows,
    "subset-method": _select_indices,
    "range-method": _take_range,
    "shuffle-method": _shuffle_rows,
    "dataset-split": _split_rows,
    "dataset-stack": lambda call, _, dataset: datasets.stack_datasets(call, [dataset, *call.args]),
    "conversion": lambda _, __, dataset: DataValue(to_table_lineage(dataset)),
}
