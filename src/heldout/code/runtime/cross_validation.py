"""Tracks splits, cross-validation and hyperparameter searches, without tracing their workers."""

import copy
import sys
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from heldout.code.catalogue import CatalogueEntry
from heldout.code.graph import Fit, SplitterSpec
from heldout.code.graph.lineage import EMPTY_LINEAGE, NO_TAINTS, Lineage
from heldout.code.runtime.calls import Arguments, TracedCall
from heldout.code.runtime.introspection import (
    get_frozen_steps,
    get_splitter_spec,
    infer_entry,
    lookup_instance_entry,
    select_used_columns,
)
from heldout.code.runtime.records import FoldRows, ScoreRecord, TracedFit
from heldout.code.runtime.row_identity import (
    RowBitmap,
    RowIds,
    drop_row_order,
    merge_aligned_sources,
)
from heldout.code.runtime.row_selection import select_rows
from heldout.code.runtime.score_impact import clone_unfitted
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_package, get_shape, get_width, is_integer

MAX_FOLDS = 10
# User-defined folds are assumed to respect groups.
_CUSTOM_SPLITTER = SplitterSpec(CatalogueEntry("the given folds", "group-folds"))


def get_split_inputs(tracker: LineageTracker, call: TracedCall) -> list[ValueState]:
    """Return the states of the arguments of a split or shuffle; empty unless all are tracked."""
    tables = [tracker.get_table_state(value, call.site) for value in call.args]
    sizes = {table.ids.size if table and table.axis == 0 else None for table in tables}
    return [] if len(sizes) != 1 or None in sizes else list(filter(None, tables))


def track_split(
    tracker: LineageTracker,
    call: TracedCall,
    arguments: Arguments,
    tables: list[ValueState],
    parts: list[Any],
) -> None:
    """Register `parts`, whose last items are the row positions split along with `tables`."""
    side_count = 2 if arguments.entry.role == "split" else 1
    first, is_random = tables[0], side_count == 1 or arguments.has_trait("shuffles")
    key = ValueState(random=is_random)
    if side_count == 2:
        splitter = SplitterSpec(CatalogueEntry(call.name, "split"), is_random or first.shuffled)
        key.split = tracker.graph.record_split(call.site, splitter, first.lineage)
    for index, (value, table) in enumerate(zip(call.args, tables, strict=True)):
        table.ids.align_with(first.ids)
        tracker.retain_matrix(value, table)
        origins = table.lineage.origins if index and type(value) is np.ndarray else None
        if origins and origins not in tracker.split_labels:
            tracker.split_labels[origins] = tracker.snapshot_labels(value, table.rows)
        for side, positions in enumerate(parts[-side_count:]):
            state = select_rows(tracker, call, table, table.ids.take(positions), key)
            tracker.register(parts[index * side_count + side], state)


def track_folds(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, folds: Iterator[Any]
) -> Iterator[Any]:
    """Wrap `splitter.split(X)` so that each pair of index arrays is registered with its split."""
    data = tracker.get_table_state(arguments.get("features"), call.site) or ValueState()
    has_groups = arguments.get("groups") is not None
    splitter = _get_effective_splitter(get_splitter_spec(call.owner), data)
    split = tracker.graph.record_split(call.site, splitter, data.lineage, has_groups=has_groups)
    site = call.site

    def register_fold(pair: Any) -> Any:
        for positions in pair:
            rows = RowIds.allocate(len(positions), "read", site)
            tracker.register(positions, ValueState(Lineage(rows), split=split))
        return pair

    return map(register_fold, folds)


def _get_effective_splitter(splitter: SplitterSpec | None, data: ValueState) -> SplitterSpec:
    splitter = splitter or _CUSTOM_SPLITTER
    return splitter._replace(shuffled=splitter.shuffled or data.shuffled)


def copy_random_state(cv: Any) -> Any:
    """Return a copy of the random state that `cv` is about to use."""
    state = getattr(cv, "random_state", 0) if get_splitter_spec(cv) else 0
    if state is None:
        state = np.random.RandomState()
        state.set_state(np.random.get_state())
    return state if is_integer(state) else copy.deepcopy(state)


def _replay_folds(
    call: TracedCall, model: Any, cv: Any, data: ValueState, *split_args: Any
) -> list[FoldRows] | None:
    """Return the folds that the call used, regenerated from a copy of the splitter."""
    if type(cv) not in (list, tuple):
        if get_splitter_spec(cv) is None or "sklearn.model_selection" not in sys.modules:
            return None
        from sklearn.base import is_classifier
        from sklearn.model_selection import check_cv

        cv = check_cv(copy.copy(cv), split_args[1], classifier=is_classifier(model))
        if hasattr(cv, "random_state") and not is_integer(cv.random_state):
            is_shuffled = getattr(cv, "shuffle", True)
            cv.random_state = call.random_state if is_shuffled else None
        cv = cv.split(*split_args)

    def take_fold(positions: Any) -> Any:
        ids = data.ids.take(np.asarray(positions))
        # Only score impact needs the row order.
        return ids if data.transform_chain else RowBitmap(ids.bits)

    with warnings.catch_warnings(action="ignore"):
        return [(take_fold(train), take_fold(test)) for train, test in islice(cv, MAX_FOLDS)]


def get_model_features(tracker: LineageTracker, model: Any, data: ValueState) -> Lineage:
    """Return the lineage of the columns that `model` uses, with the taints of its frozen steps."""
    fits = (state.fit for state in map(tracker.registry.get, get_frozen_steps(model)) if state)
    fit_taints = NO_TAINTS.union(*(fit.fit_taints for fit in fits if fit))
    return drop_row_order(select_used_columns(model, data.lineage)).add_taints(fit_taints)


def create_fit_record(
    tracker: LineageTracker, model: Any, raw_features: Any, data: ValueState, labels: Any
) -> TracedFit:
    clone = clone_unfitted(model) if data.transform_chain else None
    snapshot = tracker.snapshot_labels(labels, data.rows)
    return TracedFit(snapshot, get_width(raw_features), data.transform_chain, clone)


def _get_groups(arguments: Arguments) -> Any:
    groups = arguments.get("groups")
    return (arguments.get("fit_parameters") or {}).get("groups") if groups is None else groups


def track_search(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, fit: Fit, data: ValueState
) -> None:
    search = call.owner
    while not hasattr(search, "cv") and hasattr(search, "steps"):
        search = search.steps[-1][1]
    cv, groups = getattr(search, "cv", arguments.get("splitter")), _get_groups(arguments)
    splitter = _get_effective_splitter(get_splitter_spec(cv), data)
    tracker.graph.record_cross_validation(
        call.site,
        fit.entry,
        fit.features,
        fit.target,
        splitter,
        has_groups=groups is not None,
        is_inner=True,
    )
    evaluation = tracker.graph.evaluations[-1]
    split_args = arguments.get("features"), arguments.get("target"), groups
    folds = _replay_folds(call, search, cv, data, *split_args) if hasattr(search, "cv") else None
    tracker.fit_records[evaluation.fit] = tracker.fit_records[fit]
    tracker.score_records[evaluation] = ScoreRecord(tracker.fit_records[fit].labels, folds=folds)


def track_training_folds(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    """Track a booster's own cross-validation of a data set."""
    if (data := tracker.get_table_state(arguments.get("features"), call.site)) is None:
        return
    entry, folds = arguments.entry, arguments.get("splitter")
    splitter: SplitterSpec | None = get_splitter_spec(folds)
    if folds is None:
        splitter = SplitterSpec(
            CatalogueEntry(entry.name, "folds"), arguments.has_trait("shuffles")
        )
    scores = tracker.graph.record_cross_validation(
        call.site, entry, data.lineage, data.target, _get_effective_splitter(splitter, data)
    )
    tracker.register_summary(result, scores.base_taints, call.site)


def track_cross_validation(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    model, raw_features, labels = map(arguments.get, ("model", "features", "target"))
    if (data := tracker.get_table_state(raw_features, call.site)) is None:
        return
    target = tracker.get_table_state(labels, call.site)
    cv, groups = arguments.get("splitter"), _get_groups(arguments)
    if target:
        target.ids.align_with(data.ids)
    merge_aligned_sources(data.taints | (target or data).taints)
    tracker.retain_matrix(raw_features, data)
    splitter, returns_predictions = get_splitter_spec(cv), arguments.entry.role == "cross-predict"
    model_entry = lookup_instance_entry(model)
    is_search = splitter and model_entry and model_entry.role == "search"
    scores = tracker.graph.record_cross_validation(
        call.site,
        infer_entry(model, labels is not None),
        get_model_features(tracker, model, data),
        drop_row_order(target.lineage) if target else EMPTY_LINEAGE,
        _get_effective_splitter(splitter, data),
        has_groups=groups is not None,
        parameter_taints=tracker.registry[model].lineage.base_taints,
        inner_splitter=get_splitter_spec(getattr(model, "cv", None)) if is_search else None,
        returns_predictions=returns_predictions,
    )
    evaluation = tracker.graph.evaluations[-1]
    fit_record = create_fit_record(tracker, model, raw_features, data, labels)
    folds = _replay_folds(call, model, cv, data, raw_features, labels, groups)
    record = ScoreRecord(fit_record.labels, folds=folds, transform_chain=data.transform_chain)
    tracker.fit_records[evaluation.fit], tracker.score_records[evaluation] = fit_record, record
    if returns_predictions and get_shape(result):
        tracker.register(result, ValueState(scores))
        return
    tracker.register_summary(result, scores.base_taints, call.site)
    values = result.get("test_score") if type(result) is dict else result
    if get_package(values) == "numpy":
        _record_mean_score(record, model, arguments.get("metric"), values)


def _record_mean_score(record: ScoreRecord, model: Any, scoring: Any, values: Any) -> None:
    from sklearn.base import is_classifier
    from sklearn.metrics import check_scoring

    default = ("accuracy" if is_classifier(model) else "r2") if scoring is None else "score"
    record.metric = scoring if isinstance(scoring, str) else default
    record.value = float(values.mean())
    if record.transform_chain and len(values) <= MAX_FOLDS:
        record.scorer = check_scoring(model, scoring)
