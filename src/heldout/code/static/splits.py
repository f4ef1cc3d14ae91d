"""Train-test splits, fold indices and cross-validation."""

from collections.abc import Hashable
from dataclasses import replace

from heldout.code.catalogue import BoundArguments, CatalogueEntry
from heldout.code.graph import SplitterSpec
from heldout.code.graph.lineage import EMPTY_LINEAGE, Lineage, ResampleEvent, SplitEvent
from heldout.code.static import estimators, ranges
from heldout.code.static.bounds import Bound
from heldout.code.static.calls import CallContext
from heldout.code.static.propagation import get_rows, to_table_lineage
from heldout.code.static.rows import FoldPartition, RowPredicate, SymbolicRows
from heldout.code.static.values import (
    ContainerValue,
    DatasetValue,
    DataValue,
    SplitterValue,
    Value,
    get_identity,
    get_kind,
)

_DEFAULT_TEST_SIZE = 0.25


def make_splitter(call: CallContext, entry: CatalogueEntry) -> SplitterValue:
    gap = call.bind(entry).get_constant("gap")
    splitter = SplitterSpec(
        entry, "shuffles" in entry.traits, gap if isinstance(gap, int) else None
    )
    return SplitterValue(splitter, call.site)


def split_train_test(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model `train_test_split` and PyTorch's `random_split`."""
    arguments = call.bind(entry)
    named_tables = [table for slot in ("features", "other") if (table := arguments.get(slot))]
    tables = named_tables or call.args
    if not tables:
        return DataValue()
    first = to_table_lineage(tables[0])
    shuffled = "shuffles" in entry.traits
    split = call.graph.record_split(call.site, SplitterSpec(entry, shuffled), first)
    if not shuffled:
        return _split_in_order(tables, first, arguments, split)
    # The same rows, seed and size give the same partition.
    resamplings = tuple(event for event in first.history if isinstance(event, ResampleEvent))
    shuffle_key = _get_shuffle_key(arguments)
    predicate = RowPredicate(
        (get_rows(first).partition_signature, resamplings, shuffle_key, _get_test_size(arguments)),
        is_random=True,
    )
    predicates = [predicate, predicate.negate()]
    if len(getattr(arguments.get("weights"), "values", ())) == 3:
        second = RowPredicate(object(), is_random=True)
        remainder = _take_partition(tables[0], first, predicate.negate(), split)
        parts = [
            _take_partition(remainder, remainder.to_lineage(), s, split)
            for s in (second, second.negate())
        ]
        return ContainerValue([_take_partition(tables[0], first, predicate, split), *parts])
    return ContainerValue(
        [
            _take_partition(table, first, predicate, split)
            for table in tables
            for predicate in predicates
        ]
    )


def split_by_weights(call: CallContext, table: DataValue, entry: CatalogueEntry) -> Value:
    """Model a random split of `table` into one part for each weight."""
    arguments, lineage = call.bind(entry), to_table_lineage(table)
    weights = [*map(get_identity, getattr(arguments.get("weights"), "values", ()))]
    split = call.graph.record_split(call.site, SplitterSpec(entry, shuffled=True), lineage)
    partition = (get_rows(lineage).partition_signature, _get_shuffle_key(arguments), *weights)
    remainder: Value = table
    parts = []
    for index in range(max(len(weights) - 1, 1)):
        predicate = RowPredicate((partition, index), is_random=True)
        parts.append(_take_partition(remainder, lineage, predicate, split))
        remainder = _take_partition(remainder, lineage, predicate.negate(), split)
    return ContainerValue([*parts, remainder])


def _split_in_order(
    tables: list[Value], first: Lineage, arguments: BoundArguments[Value], split: SplitEvent
) -> Value:
    """Cut each of `tables` at one position. A size is a fraction if it is a float."""
    size = arguments.get("test_size") or arguments.get("train_size")
    partition, start, stop = ranges.get_range(get_rows(first))
    row_count = ranges.get_number(size) or Bound.from_number(_DEFAULT_TEST_SIZE)
    if size is None or isinstance(get_identity(size), float):
        row_count *= stop - start
    is_training_size = size is not None and size is not arguments.get("test_size")
    predicate = RowPredicate(
        partition, upper_bound=start + row_count if is_training_size else stop - row_count
    )
    sides = (predicate, predicate.negate())
    return ContainerValue(
        [_take_partition(t, first, side, split) for t in tables for side in sides]
    )


def generate_fold_indices(call: CallContext, folds: SplitterValue) -> Value:
    """Model `splitter.split(X, y, groups)`; one fold represents all folds."""
    data = to_table_lineage(call.get_argument(0, "X"))
    groups = call.get_argument(2, "groups") is not None
    split = call.graph.record_split(call.site, folds.splitter, data, has_groups=groups)
    return ContainerValue([make_fold(folds, get_rows(data), split)], is_exact=False)


def make_fold(folds: SplitterValue, rows: SymbolicRows, split: SplitEvent) -> ContainerValue:
    partition = (rows.partition_signature, folds)
    predicate = RowPredicate(
        FoldPartition(partition) if "covers-all-rows" in folds.splitter.entry.traits else partition,
        is_random=True,
    )
    parts = (rows.where(predicate), rows.where(predicate.negate()))
    return ContainerValue([DataValue(Lineage(part, history=(split,)), "index") for part in parts])


def cross_validate(call: CallContext, entry: CatalogueEntry) -> Value:
    arguments = call.bind(entry)
    estimator = estimators.to_estimator(arguments.get("model"))
    labels, params = arguments.get("target"), arguments.get("fit_parameters")
    keys = map(get_identity, params.keys or ()) if isinstance(params, ContainerValue) else ()
    scores = call.graph.record_cross_validation(
        call.site,
        estimator.entry,
        estimators.get_training_lineage(estimator, arguments.get("features")),
        labels.to_lineage() if labels else EMPTY_LINEAGE,
        estimators.to_splitter(arguments.get("splitter")),
        has_groups=arguments.get("groups") is not None or "groups" in keys,
        parameter_taints=estimator.parameter_taints,
        inner_splitter=estimator.splitter if estimator.entry.role == "search" else None,
        returns_predictions=entry.role == "cross-predict",
        model_signature=estimator.model_signature,
    )
    return DataValue(scores)


def cross_validate_booster(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model the `cv` function of a gradient boosting library."""
    arguments = call.bind(entry)
    data, folds = arguments.get("features"), arguments.get("splitter")
    labels = data.labels.to_lineage() if isinstance(data, DatasetValue) else EMPTY_LINEAGE
    splitter = (
        estimators.to_splitter(folds) if folds else SplitterSpec(entry, "shuffles" in entry.traits)
    )
    scores = call.graph.record_cross_validation(
        call.site, entry.with_role("model"), to_table_lineage(data), labels, splitter, is_inner=True
    )
    if arguments.has_trait("early-stopping") or estimators.has_stopping_callback(arguments):
        scores = scores.add_taints(call.graph.record_search(call.site, "early stopping", scores))
    return DataValue(scores)


def _get_shuffle_key(arguments: BoundArguments[Value]) -> Hashable:
    """Return a key that is equal for two calls that draw the same permutation."""
    if (seed := arguments.get("seed")) and get_kind(seed) != "generator":
        return get_identity(seed), arguments.get("stratify") is None
    return "seeded" if arguments.get("generator") else object()


def _get_test_size(arguments: BoundArguments[Value]) -> Hashable:
    test, train = (get_identity(arguments.get(name)) for name in ("test_size", "train_size"))
    if test is None and isinstance(train, float):
        return round(1 - train, 9)
    return test or train or _DEFAULT_TEST_SIZE


def _take_partition(
    table: Value, first_lineage: Lineage, predicate: RowPredicate, split: SplitEvent
) -> Value:
    if isinstance(table, DatasetValue):
        members = (table.features, table.labels)
        features, labels = (_take_partition(m, first_lineage, predicate, split) for m in members)
        return replace(table, features=features, labels=labels, parent=table)
    lineage = table.to_lineage()
    rows = get_rows(lineage if lineage.rows else first_lineage).where(predicate)
    selected = lineage.with_rows(rows.reorder(shuffled=split.shuffled), split)
    return table.with_lineage(selected) if isinstance(table, DataValue) else DataValue(selected)
