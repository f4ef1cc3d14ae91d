"""Tracks estimator methods: fits, transforms, predictions and scores."""

import ast
from dataclasses import replace
from typing import Any

from heldout.code import graph
from heldout.code.catalogue import CatalogueEntry, operations
from heldout.code.graph import Fit
from heldout.code.graph.lineage import EMPTY_LINEAGE, NO_TAINTS, Taints, filter_fit_taints
from heldout.code.runtime.accounting import UNFITTED_MODEL
from heldout.code.runtime.calls import Arguments, TracedCall
from heldout.code.runtime.columns import flatten_without_origins
from heldout.code.runtime.cross_validation import (
    create_fit_record,
    get_model_features,
    track_search,
)
from heldout.code.runtime.forecasts import track_forecast
from heldout.code.runtime.introspection import (
    infer_entry,
    iter_pipeline_steps,
    parse_formula,
    resolve_instance_entry,
    select_used_columns,
)
from heldout.code.runtime.metrics import track_score
from heldout.code.runtime.model_inputs import resolve_model_input
from heldout.code.runtime.records import ScoreRecord
from heldout.code.runtime.resampling import track_resampling
from heldout.code.runtime.row_identity import drop_row_order, merge_aligned_sources
from heldout.code.runtime.row_selection import create_untracked_state, select_rows
from heldout.code.runtime.score_impact import TransformChain
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.validation_sets import (
    record_validation,
    track_eval_sets,
    uses_early_stopping,
)
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_shape, is_number


def track_method(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    role, model = arguments.entry.role, call.owner
    if role == "fit-method" and (bound_data := tracker.registry.get(model)) and bound_data.rows:
        fitted = getattr(getattr(result, "predict", None), "__self__", result)
        track_fit(tracker, call, arguments, fitted, infer_entry(model, True), bound_data)
        tracker.register(result, tracker.registry[fitted])
        return None
    if (data := resolve_model_input(tracker, call, get_features(arguments))) is None:
        if arguments.has_trait("defaults-to-in-sample"):
            track_forecast(tracker, call, arguments, result)
        return None
    if role == "resample-method":
        return track_resampling(tracker, call, arguments, data, result)
    if role in ("fit-method", "fit-transform-method"):
        tracker.retain_matrix(get_features(arguments), data)
        entry = infer_entry(model, arguments.get("target") is not None)
        track_fit(tracker, call, arguments, model, entry, data)
    if role == "fit-method" or _is_already_tracked(tracker, result):
        call.is_accounted = True
    elif role in ("transform-method", "fit-transform-method"):
        track_transform(tracker, call, tracker.registry[model].fit, data, result)
    else:
        _track_evaluation(tracker, call, arguments, model, data, result)
    return None


def get_features(arguments: Arguments) -> Any:
    """Return the features or, for a step that encodes only labels, the labels."""
    features = arguments.get("features")
    return arguments.get_parameter("exog", "y") if features is None else features


def track_model_metric(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    if data := resolve_model_input(tracker, call, arguments.get("features")):
        _track_evaluation(tracker, call, arguments, arguments.get("model"), data, result)


def _track_evaluation(
    tracker: LineageTracker,
    call: TracedCall,
    arguments: Arguments,
    model: Any,
    data: ValueState,
    result: Any,
) -> None:
    if (fit := tracker.registry[model].fit) is None:
        if "warm-start" in arguments.entry.traits:
            return tracker.ledger.record_unfitted(call, model)
        return tracker.ledger.record_failure(call, UNFITTED_MODEL)
    call.is_accounted = True
    features = drop_row_order(select_used_columns(model, data.lineage))
    if features.column_taints and fit.features.column_taints and "formula" in fit.entry.traits:
        fitted_names = fit.features.column_taints.keys()
        features = features.select_columns(fitted_names & features.column_taints.keys())
    chain = data.transform_chain or TransformChain.start(tracker, get_features(arguments), data)
    if arguments.entry.role != "predict-method":
        labels = tracker.snapshot_labels(arguments.get("target"), data.rows)
        record = ScoreRecord(labels, scorer=call.function, transform_chain=chain)
        if model is call.owner:
            record.metric = _get_default_metric(model)
            record.scorer = lambda model, *data: model.score(*data)
        scores = tracker.graph.record_score(call.site, fit, features)
        return track_score(tracker, call, scores, result, record)
    predictions = tracker.graph.record_prediction(call.site, fit, features).with_rows(data.ids)
    chain = chain and replace(chain, method=call.name)
    if get_shape(result)[:1] == (data.ids.size,):
        tracker.register(result, ValueState(predictions, transform_chain=chain))
    return None


def _is_already_tracked(tracker: LineageTracker, result: Any) -> bool:
    """Whether a user-defined `predict` returned the result of a tracked library model."""
    state = tracker.registry.get(result)
    latest = tracker.graph.evaluations[-1:]
    return bool(state and latest and latest[0] in state.lineage.base_taints)


def _get_default_metric(model: Any) -> str:
    scoring = getattr(model, "scoring", None)
    mixins = {base.__name__ for base in type(getattr(model, "_final_estimator", model)).__mro__}
    if isinstance(scoring, str):
        return scoring
    if "ClassifierMixin" in mixins:
        return "accuracy"
    return "r2" if "RegressorMixin" in mixins else "score"


def track_fit(
    tracker: LineageTracker,
    call: TracedCall,
    arguments: Arguments,
    estimator: Any,
    entry: CatalogueEntry,
    data: ValueState,
) -> None:
    previous, labels = tracker.registry[estimator], arguments.get("target")
    target = tracker.get_table_state(labels, call.site)
    if target and target.ids.size == data.ids.size:
        target.ids.align_with(data.ids)
    merge_aligned_sources(data.taints | (target or data).taints)
    training, validation = _split_validation_tail(tracker, call, arguments, data)
    features = get_model_features(tracker, estimator, training)
    earlier_rows = previous.fit.features.rows if previous.fit else None
    if call.name in operations.INCREMENTAL_METHODS and earlier_rows:
        features = features._replace(rows=earlier_rows | data.ids)
    target_lineage = drop_row_order(target.lineage if target else data.target)
    if validation and features.rows:
        target_lineage = target_lineage.with_rows(features.rows)
    if "formula" in (data.entry.traits if data.entry else ()):
        entry = replace(entry, traits=entry.traits | {"formula"})
    fit = graph.create_fit(call.site, entry, features, target_lineage, previous.lineage.base_taints)
    if previous.fit and earlier_rows and "warm-start" in entry.traits:
        rows = earlier_rows | (previous.fit.warm_start_rows or earlier_rows)
        fit = replace(fit, warm_start_rows=rows)
    if entry.role in ("model", "search"):
        raw_features = get_features(arguments)
        tracker.fit_records[fit] = create_fit_record(tracker, estimator, raw_features, data, labels)
    if entry.role == "search":
        track_search(tracker, call, arguments, fit, data)
    tracker.register_fit(estimator, fit, previous.lineage)
    for step in iter_pipeline_steps(estimator):
        step_entry = infer_entry(step, labels is not None)
        tracker.register_fit(
            step, graph.create_fit(call.site, step_entry, features, target_lineage)
        )
    track_eval_sets(tracker, call, arguments, fit)
    if validation:
        is_selection = uses_early_stopping(tracker, estimator, arguments)
        record_validation(tracker, call, fit, validation.lineage, is_selection=is_selection)
    tracker.record_checkpoints(arguments.get("callbacks"), fit)


def _split_validation_tail(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, data: ValueState
) -> tuple[ValueState, ValueState | None]:
    """Return the training rows, and the last rows that a validation fraction holds out."""
    fraction = arguments.get("validation_fraction")
    if not (is_number(fraction) and fraction) or arguments.get("eval_set") is not None:
        return data, None
    end = int(data.ids.size * (1 - fraction))
    head, tail = data.ids.take(slice(end)), data.ids.take(slice(end, None))
    return select_rows(tracker, call, data, head), select_rows(tracker, call, data, tail)


def track_transform(
    tracker: LineageTracker, call: TracedCall, fit: Fit | None, data: ValueState, result: Any
) -> None:
    if not (shape := get_shape(result)):
        return
    lineage = select_used_columns(call.owner, data.lineage)
    if shape[0] != data.ids.size:
        tracker.register(result, create_untracked_state(call, result))
        return
    if fit is not None:
        lineage = graph.apply_transform(fit, lineage)
    elif (entry := resolve_instance_entry(call.owner)) is None or entry.role != "stateless":
        tracker.report_untracked_fit(call.site)
    keeps_columns = type(call.owner).__name__.endswith(("Scaler", "Imputer")) or call.owner is None
    names = data.names if keeps_columns and shape[1:] == (len(data.names or ()),) else None
    raw_features = call.get_argument(0, "X")
    chain = data.transform_chain or TransformChain.start(tracker, raw_features, data)
    state = data.with_lineage(lineage, names=names, random=False)
    if chain and fit and call.owner is not None:
        state.transform_chain = chain.append_step(call.owner, fit.site)
    tracker.register(result, state)


def track_bound_data(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    """Track an object that holds features and labels, such as a booster's data set."""
    target = tracker.get_table_state(arguments.get("target"), call.site) or ValueState()
    data = resolve_model_input(tracker, call, arguments.get("features"))
    if data is None and target.rows and arguments.has_trait("forecaster"):
        data = target.with_lineage(flatten_without_origins(target.lineage))
    if data:
        tracker.register(result, data.with_lineage(data.lineage, target=target.lineage))


def track_formula_model(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, model: Any
) -> None:
    if data := tracker.get_table_state(arguments.get("features"), call.site):
        target, features = parse_formula(str(arguments.get("formula")), data.lineage)
        entry = replace(arguments.entry, traits=frozenset({"formula"}))
        tracker.register(model, data.with_lineage(features, target=target, entry=entry))


def track_training_function(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, model: Any
) -> None:
    if data := resolve_model_input(tracker, call, arguments.get("features")):
        name = call.name if call.is_user_function else f"{call.package}.{call.name}"
        track_fit(tracker, call, arguments, model, CatalogueEntry(name, "model"), data)


def track_search_method(tracker: LineageTracker, call: TracedCall, arguments: Arguments) -> None:
    if data := resolve_model_input(tracker, call, arguments.get("features")):
        track_fit(tracker, call, arguments, call.owner, CatalogueEntry(call.name, "search"), data)


def track_label_statistic(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    if data := tracker.get_table_state(arguments.get("features"), call.site):
        fit = graph.create_fit(call.site, arguments.entry, data.lineage)
        tracker.register_summary(result, fit.fit_taints, call.site)


def track_transform_function(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    if data := tracker.get_table_state(arguments.get("features"), call.site):
        fitted = EMPTY_LINEAGE if call.has_keyword_value("axis", 1) else data.lineage
        fit = graph.create_fit(call.site, arguments.entry, fitted)
        track_transform(tracker, call, fit, data, result)


def track_derived_estimator(
    tracker: LineageTracker, call: TracedCall, parent: ValueState, result: Any
) -> None:
    """Propagate a fit to `search.best_estimator_`, `pipeline[:-1]` or a copy of a model."""
    assert parent.fit is not None
    fit_taints = filter_fit_taints(parent.fit.fit_taints)
    selection_taints = frozenset(taint for taint in fit_taints if taint.kind == "selection")
    if call.name == "best_params_":
        for name, value in result.items():
            tracker.tuned_parameters[name.rpartition("__")[2], repr(value)] = selection_taints
    elif (hasattr(type(result), "fit") or call.name == "deepcopy") and not tracker.registry.get(
        result
    ):
        fit = parent.fit
        if call.name == "getitem" and not hasattr(result, "predict"):
            fit = graph.create_fit(fit.site, infer_entry(result, True), fit.features, fit.target)
        state = ValueState.from_taints(selection_taints)
        state.fit = None if call.name == "clone" else fit
        tracker.register(result, state)


def get_tuned_parameter_taints(tracker: LineageTracker, call: TracedCall) -> Taints:
    """Return the taints of keyword values that a search selected, unless they are literals."""
    keywords = getattr(call.site.node, "keywords", ())
    literal_names = {keyword.arg for keyword in keywords if isinstance(keyword.value, ast.Constant)}
    keys = (
        (name.rpartition("__")[2], repr(value))
        for name, value in call.kwargs.items()
        if name not in literal_names and (type(value) in (str, int, bool) or is_number(value))
    )
    return NO_TAINTS.union(*(tracker.tuned_parameters.get(key, NO_TAINTS) for key in keys))
