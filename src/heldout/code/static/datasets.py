"""Data sets that hold features and labels: loaders, subsets, samplers and image directories."""

import ast
import posixpath
from collections.abc import Callable
from dataclasses import replace

from heldout.code.catalogue import CatalogueEntry
from heldout.code.graph import SplitterSpec
from heldout.code.graph.lineage import Lineage, OriginTaint, SplitEvent
from heldout.code.graph.sites import get_callee_name
from heldout.code.static import combining, ranges
from heldout.code.static.calls import CallContext
from heldout.code.static.indexing import get_subscript
from heldout.code.static.origins import get_default_string, get_path_text
from heldout.code.static.propagation import collect_taints, get_rows, to_table_lineage
from heldout.code.static.rows import PathSource, RowPredicate, SymbolicRows
from heldout.code.static.slicing import SliceValue
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    InstanceValue,
    LibraryObject,
    Value,
    get_identity,
    get_strings,
)

_MAX_SPLIT_PARTS = 6


def make_features_and_labels(rows: SymbolicRows) -> ContainerValue:
    return ContainerValue(
        [DataValue(Lineage(rows)), DataValue(Lineage(rows, frozenset({OriginTaint("<target>")})))]
    )


def make_predefined_splits(rows: SymbolicRows) -> ContainerValue:
    """Return `(x_train, y_train), (x_test, y_test)`."""
    predicate = RowPredicate("the predefined split")
    parts = (rows.where(predicate), rows.where(predicate.negate()))
    return ContainerValue([*map(make_features_and_labels, parts)])


def make_dataset(lineage: Lineage, entry: CatalogueEntry | None = None) -> DatasetValue:
    """Return a data set whose items hold the labels in an unknown column."""
    labels = make_features_and_labels(get_rows(lineage)).values[1]
    return DatasetValue(DataValue(lineage.with_unknown_columns()), labels, entry)


def to_dataset(value: Value | None, entry: CatalogueEntry | None = None) -> DatasetValue:
    if isinstance(value, DatasetValue):
        return value
    return make_dataset(to_table_lineage(value), entry)


def with_features(dataset: DatasetValue, lineage: Lineage) -> DatasetValue:
    """Return `dataset` with new features. Its labels take their rows."""
    labels = dataset.labels.to_lineage()
    if labels.rows is not None:
        labels = labels._replace(rows=lineage.rows, history=lineage.history)
    return replace(dataset, features=DataValue(lineage), labels=DataValue(labels))


def filter_dataset(
    dataset: DatasetValue, predicate: RowPredicate, split: SplitEvent | None = None
) -> DatasetValue:
    lineage = to_table_lineage(dataset)
    return with_features(dataset, lineage.with_rows(get_rows(lineage).where(predicate), split))


def select_rows(dataset: DatasetValue, key: Value) -> DatasetValue:
    """Return the rows of `dataset` at the indices or in the slice `key`."""
    table = DataValue(to_table_lineage(dataset), "iloc")
    return with_features(dataset, to_table_lineage(get_subscript(table, key)))


def slice_dataset(
    call: CallContext, dataset: DatasetValue, start: Value | None, stop: Value | None
) -> DatasetValue:
    lower, upper = ((bound, get_identity(bound)) if bound else None for bound in (start, stop))
    return select_rows(dataset, SliceValue(lower, upper, None, call.site))


def get_range_argument(call: CallContext, position: int) -> Value | None:
    """Return the slice that equals the argument `range(start, stop)`, if it is one."""
    arguments = call.node.args[position:] if isinstance(call.node, ast.Call) else []
    node = arguments[0] if arguments else None
    if isinstance(node, ast.Call) and get_callee_name(node) == "list" and node.args:
        node = node.args[0]
    is_range = get_callee_name(node) in ("range", "arange")
    if not isinstance(node, ast.Call) or not is_range or len(node.args) not in (1, 2):
        return None
    *starts, stop = node.args
    span = ast.copy_location(ast.Slice(starts[0] if starts else None, stop), node)
    return call.interpreter.evaluate(span)


def wrap_dataset(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model a data set that is given its features and labels separately."""
    bound = call.bind(entry)
    data = bound.get("features") or call.get_or_unknown(0, "data")
    labels = bound.get("target") or call.get_or_unknown(1, "label")
    if bound.has_trait("takes-tuple") and isinstance(data, ContainerValue) and data.is_exact:
        data, labels = [*data.values, DataValue(), DataValue()][:2]
    dataset = data if isinstance(data, DatasetValue) else DatasetValue(data, labels, entry)
    if bound.get("start") or bound.get("stop"):
        dataset = slice_dataset(call, dataset, bound.get("start"), bound.get("stop"))
    if width := bound.get("window"):
        windows = ranges.make_windows(call.site, to_table_lineage(dataset), width)
        dataset = with_features(dataset, windows)
    return _select_subset(call, entry, dataset)


def make_loader(call: CallContext, entry: CatalogueEntry) -> Value:
    bound = call.bind(entry)
    source = to_dataset(bound.get("features"), entry)
    sampler = bound.get("sampler")
    if isinstance(sampler, InstanceValue):
        dataset = filter_dataset(source, RowPredicate(sampler))
    else:
        dataset = select_rows(source, sampler) if sampler else source
    return _select_subset(call, entry, replace(dataset, parent=source))


def make_subset(call: CallContext, entry: CatalogueEntry) -> Value:
    bound = call.bind(entry)
    source = to_dataset(bound.get("features"))
    indices = get_range_argument(call, 1) or bound.get("indices") or DataValue()
    return replace(select_rows(source, indices), parent=source)


def make_sampler(call: CallContext, entry: CatalogueEntry) -> Value:
    """Return the sampler's indices, or None for a sampler that draws from every row."""
    return call.bind(entry).get("indices") or ConstantValue(None)


def concatenate_datasets(call: CallContext, entry: CatalogueEntry) -> Value:
    first = call.bind(entry).get("features") or call.get_or_unknown(0)
    return stack_datasets(call, first.values if isinstance(first, ContainerValue) else [first])


def stack_datasets(call: CallContext, parts: list[Value]) -> Value:
    datasets = [to_dataset(part) for part in parts]
    if not datasets:
        return DataValue()
    lineage = combining.concatenate_rows(call, [DataValue(to_table_lineage(d)) for d in datasets])
    return replace(with_features(datasets[0], lineage.lineage), parent=None, instance=None)


def split_dataset(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model `random_split`. The same rows, sizes and state of the generator give the same parts."""
    bound = call.bind(entry)
    data, sizes = bound.get("features"), bound.get("weights")
    items = sizes.values if isinstance(sizes, ContainerValue) and sizes.is_exact else []
    generator = bound.get("generator")
    seed = get_path_text(generator) if generator else call.interpreter.advance_random_state()
    key = seed, tuple(size.value if isinstance(size, ConstantValue) else None for size in items)
    source = to_dataset(data)
    part_count = min(len(items), _MAX_SPLIT_PARTS) or get_target_count(call)
    parts = partition_dataset(call, entry, source, key, part_count)
    if isinstance(data, DataValue) and data.kind == "index":
        return ContainerValue([DataValue(part.to_lineage(), "index") for part in parts])
    return ContainerValue([replace(part, parent=source) for part in parts])


def partition_dataset(
    call: CallContext,
    entry: CatalogueEntry,
    dataset: DatasetValue,
    key: object,
    part_count: int,
    *,
    shuffled: bool = True,
) -> list[DatasetValue]:
    """Divide `dataset` into disjoint parts. Equal rows and `key` give the same parts."""
    lineage = to_table_lineage(dataset)
    split = call.graph.record_split(call.site, SplitterSpec(entry, shuffled), lineage)
    parts, remaining = [], get_rows(lineage)
    for index in range(part_count - 1):
        predicate = RowPredicate((remaining.partition_signature, key, index), is_random=shuffled)
        parts.append(remaining.where(predicate))
        remaining = remaining.where(predicate.negate())
    return [with_features(dataset, lineage.with_rows(rows, split)) for rows in (*parts, remaining)]


def load_directory_dataset(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model a data set on disk. A named one has the same rows wherever it is downloaded to."""
    bound = call.bind(entry)
    is_named = bound.has_trait("named-dataset")
    path = entry.name if is_named else get_path_text(bound.get("path") or call.get_or_unknown(0))
    selection = bound.get("part") or ConstantValue(bound.get_constant("part"))
    part = " ".join(get_strings(selection) or [get_path_text(selection)])
    source = PathSource(
        posixpath.normpath(path), {"True": "train", "False": "test"}.get(part, part)
    )
    transforms = (value for value in call.all_arguments if isinstance(value, LibraryObject))
    lineage = Lineage(SymbolicRows.from_source(source), collect_taints(transforms))
    dataset = make_dataset(lineage, entry)
    return _select_subset(call, entry, dataset)


def load_predefined_splits(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model a function that returns the splits of one data set, one for each assigned name."""
    dataset = make_dataset(Lineage(SymbolicRows.from_source()), entry)
    part_count = get_target_count(call)
    return ContainerValue(
        [*partition_dataset(call, entry, dataset, None, part_count, shuffled=False)]
    )


def get_target_count(call: CallContext) -> int:
    targets = getattr(call.interpreter.statement, "targets", [None])
    return len(targets[0].elts) if isinstance(targets[0], ast.Tuple) else 2


def _select_subset(call: CallContext, entry: CatalogueEntry, dataset: DatasetValue) -> Value:
    """Model Keras' `subset`. A generator holds out the last files; a data set shuffles by seed."""
    bound = call.bind(entry)
    if (subset := bound.get("subset")) is None:
        return dataset
    predicate = RowPredicate(("subset", get_identity(bound.get("seed"))), is_random=True)
    split = SplitEvent(
        call.site, "validation_split", shuffled=False, input_taints=to_table_lineage(dataset).taints
    )
    parts: list[Value] = [
        filter_dataset(dataset, part, split) for part in (predicate, predicate.negate())
    ]
    subsets = {"training": parts[0], "validation": parts[1], "both": ContainerValue(parts)}
    name = get_default_string(subset) or ""
    return subsets.get(name) or filter_dataset(dataset, RowPredicate(subset))


HANDLERS_BY_ROLE: dict[str, Callable[[CallContext, CatalogueEntry], Value]] = {
    "dataset": wrap_dataset,
    "loader": make_loader,
    "subset": make_subset,
    "sampler": make_sampler,
    "dataset-stack": concatenate_datasets,
    "dataset-split": split_dataset,
    "predefined-splits": load_predefined_splits,
    "directory-source": load_directory_dataset,
}
