"""Construction, fitting and application of transformers, samplers and models."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from heldout.code import catalogue, graph
from heldout.code.catalogue import BoundArguments, CatalogueEntry, parse_names
from heldout.code.graph import DEFAULT_SPLITTER, Evaluation, Fit, LineageGraph, SplitterSpec
from heldout.code.graph.lineage import NO_TAINTS, FitTaint, Lineage, SplitEvent, Taints
from heldout.code.static import named_columns, ranges
from heldout.code.static.calls import CallContext, FitRecord
from heldout.code.static.networks import ForwardPassTaint, get_previously_fitted_rows
from heldout.code.static.persistence import save_model
from heldout.code.static.propagation import (
    collect_taints,
    combine_elementwise,
    get_rows,
    to_table_lineage,
)
from heldout.code.static.rows import RowPredicate, SymbolicRows
from heldout.code.static.values import (
    ContainerValue,
    DatasetValue,
    DataValue,
    EstimatorValue,
    InstanceValue,
    SplitterValue,
    Value,
    get_kind,
)

TRAINING_METHODS = (
    catalogue.FIT_METHODS | catalogue.FIT_TRANSFORM_METHODS | catalogue.RESAMPLE_METHODS
)
ESTIMATOR_METHODS = (
    TRAINING_METHODS
    | catalogue.TRANSFORM_METHODS
    | catalogue.PREDICT_METHODS
    | catalogue.SCORE_METHODS
)
ESTIMATOR_ROLES = parse_names(
    """unsupervised categories labels stateless clusterer oversampler undersampler model bound-model
    pipeline search study evaluator early-stopping"""
)
_SCORE_ATTRIBUTES = parse_names(
    """history best_score_ cv_results_ grid_scores_ evals_result_ best_score avgMetrics
    validationMetrics"""
)
_VALIDATION_SPLIT = SplitterSpec(CatalogueEntry("validation_split", "folds"))
_PREDEFINED_FOLDS = SplitterSpec(CatalogueEntry("the given folds", "group-folds"))
_TRAINING_ROLES = ("fit-method", "fit-transform-method", "resample-method")
_MAX_PIPELINE_DEPTH = 4


def make_estimator(call: CallContext, entry: CatalogueEntry) -> EstimatorValue:
    arguments = call.bind(entry)
    components = tuple(
        part
        for value in call.all_arguments
        for part in _iter_estimators(value)
        if part.entry.role != "evaluator"
    )
    taints = _filter_choice_taints(collect_taints(call.all_arguments))
    estimator = EstimatorValue(entry, taints, components, constructor=call, arguments=arguments)
    estimator.has_early_stopping = has_stopping_callback(arguments)
    estimator.selects_columns = "selects-columns" in entry.traits or any(
        part.selects_columns or not part.is_known for part in components
    )
    estimator.checkpoint_path = arguments.get("path")
    if entry.role == "pipeline":
        estimator.entry = catalogue.get_pipeline_entry(part.entry for part in components)
        estimator.splitter = next(
            (p.splitter for p in components if p.entry is estimator.entry), DEFAULT_SPLITTER
        )
        estimator.selects_columns |= any(
            "may-select-columns" in part.entry.traits for part in components
        )
    elif entry.role == "search":
        is_shuffled = "shuffles" in entry.traits
        estimator.splitter = (
            SplitterSpec(entry, True) if is_shuffled else to_splitter(arguments.get("splitter"))
        )
    elif entry.role == "bound-model":
        estimator.entry = entry.with_role("model")
        estimator.bound_data = (arguments.get("features"), arguments.get("target"))
    return estimator


def to_estimator(value: Value | None) -> EstimatorValue:
    """Return `value` as an estimator, creating an unknown one if necessary."""
    if isinstance(value, EstimatorValue):
        return value
    if isinstance(value, InstanceValue):
        is_model = value.members.lookup_name("predict") is not None
        return EstimatorValue(
            CatalogueEntry(value.class_value.name, "model" if is_model else "stateless"),
            is_known=False,
        )
    unknown_estimator = EstimatorValue(CatalogueEntry("the model", "model"), is_known=False)
    if isinstance(value, DataValue):
        value.estimator = value.estimator or unknown_estimator
        return value.estimator
    return unknown_estimator


def to_splitter(cv: Value | None) -> SplitterSpec:
    if isinstance(cv, SplitterValue):
        return cv.splitter
    is_predefined = isinstance(cv, DataValue | ContainerValue | InstanceValue)
    return _PREDEFINED_FOLDS if is_predefined else DEFAULT_SPLITTER


def get_attribute(estimator: EstimatorValue, name: str) -> Value:
    if estimator.fit is None:  # The caller may mutate the attribute, as in `pipeline.steps.append`.
        estimator.constructor = None
    if name in ("best_estimator_", "estimator_", "bestModel", "best_forecaster_"):
        fit, components = estimator.fit, estimator.components
        entry = components[0].entry if components else CatalogueEntry(estimator.entry.name, "model")
        taints = _filter_choice_taints(fit.fit_taints) if fit else estimator.parameter_taints
        return replace(estimator, entry=entry, parameter_taints=taints)
    if name == "hypermodel":
        return estimator
    if estimator.entry.role == "study":
        return DataValue.from_taints(estimator.parameter_taints)
    if name in _SCORE_ATTRIBUTES:
        return DataValue(estimator.scores)
    if estimator.fit is None or name in ("classes_", "word_index", "n_features_in_"):
        return DataValue()
    if name == "labels_":
        return DataValue(Lineage(estimator.fit.features.rows, estimator.fit.fit_taints))
    return DataValue.from_taints(estimator.fit.fit_taints)


def is_training_call(call: CallContext) -> bool:
    """Return whether `call` fits. Without data and labels, `train` only sets a network's mode."""
    return call.name in TRAINING_METHODS or (call.name == "train" and len(call.args) > 1)


def call_method(call: CallContext, estimator: EstimatorValue) -> Value:
    name = call.name
    method = catalogue.lookup_method(estimator.entry, name)
    role = method.role if method else None
    # A method without an entry takes its data where `fit` does.
    arguments = call.bind(method or _get_conventional_fit())
    data = arguments.get("features")
    if role in _TRAINING_ROLES or is_training_call(call):
        return call_training_method(call, estimator, arguments)
    if name == "sample" and estimator.entry.role == "oversampler" and data:
        return _resample_data(call, estimator, data, arguments.get("target") or DataValue())
    if name == "set_params":
        estimator.parameter_taints |= _filter_choice_taints(collect_taints(call.all_arguments))
        estimator.model_signature, estimator.constructor = object(), None
    if name in ("save", "save_model"):
        return save_model(call, estimator, data)
    if name in ("set_params", "set_output"):
        return estimator
    if estimator.fit is None:
        return named_columns.apply_steps(estimator, combine_elementwise(call.args[:1]))
    if data is None and arguments.has_trait("defaults-to-in-sample"):
        data = DataValue(estimator.fit.features)
    if data is None:
        return get_attribute(estimator, name)
    if name == "__call__":
        role = "predict-method" if estimator.entry.role == "model" else "transform-method"
    if role == "transform-method":
        return _transform_data(estimator, data)
    if role == "predict-method":
        return _predict_data(call, estimator, data)
    if role == "score-method":
        table = named_columns.select_features(estimator, to_table_lineage(data))
        return DataValue(call.graph.record_score(call.site, estimator.fit, table))
    return combine_elementwise([data])


def _get_conventional_fit() -> CatalogueEntry:
    method = catalogue.lookup_method(None, "fit")
    assert method is not None
    return method


def fit_estimator(
    call: CallContext,
    estimator: EstimatorValue,
    data: Value | None,
    labels: Value | None,
    arguments: BoundArguments[Value] | None = None,
) -> None:
    """Fit `estimator`. `arguments` default to those of `call`, bound as a conventional `fit`."""
    arguments = arguments or call.bind(_get_conventional_fit())
    if isinstance(data, DatasetValue):
        labels = data.labels
    if data is None and labels is not None:  # A forecaster's series is also its input.
        data = DataValue(to_table_lineage(labels).with_unknown_columns())
    table = get_training_lineage(estimator, data)
    if labels is not None and "forecaster" in estimator.entry.traits:
        table = table.with_rows(get_rows(to_table_lineage(labels)))  # Regressors align with it.
    features = named_columns.select_features(estimator, table)
    target = labels.to_lineage() if labels else named_columns.select_target(estimator, table)
    previous_fit, site = estimator.fit, call.site
    fraction = ranges.get_number(arguments.get("validation_fraction"))
    estimator.fit = graph.create_fit(
        site,
        estimator.entry,
        ranges.drop_last_rows(features, fraction),
        ranges.drop_last_rows(target, fraction),
        estimator.parameter_taints,
        estimator.model_signature,
    )
    if "warm-start" in estimator.entry.traits:
        rows = get_previously_fitted_rows(call, estimator, features, previous_fit)
        estimator.fit = replace(estimator.fit, warm_start_rows=rows)
    call.interpreter.fits_by_site.setdefault(site, []).append(
        FitRecord(estimator, previous_fit, estimator.fit)
    )
    for callback in _iter_estimators(arguments.get("callbacks")):
        save_model(call, estimator, callback.checkpoint_path)
    if estimator.entry.role == "search" or arguments.get("validation_fraction"):
        splitter = estimator.splitter if estimator.entry.role == "search" else _VALIDATION_SPLIT
        groups = arguments.get("groups") is not None
        estimator.scores = call.graph.record_cross_validation(
            site, estimator.entry, features, target, splitter, has_groups=groups, is_inner=True
        )
    _score_validation_sets(call, estimator, arguments)


def call_loaded_model(call: CallContext, loaded: DataValue) -> Value:
    """Call a method of a deserialized model, which was fitted on rows outside this program."""
    estimator = to_estimator(loaded)
    records = (record for group in call.interpreter.fits_by_site.values() for record in group)
    if not any(record.fit.entry.role == "model" for record in records):
        estimator.fit = graph.create_fit(
            call.site, CatalogueEntry("the loaded model", "model"), to_table_lineage(None)
        )
    return call_method(call, estimator)


def record_inspection(graph: LineageGraph, estimator: EstimatorValue) -> None:
    """Record that the model is plotted or that its coefficients are read."""
    if estimator.fit and get_rows(estimator.fit.features).is_example:
        graph.demo_fits.add(estimator.fit)


def record_implicit_metric(
    call: CallContext, values: list[Value], *, display_only: bool = False
) -> None:
    """Record a score if a call receives held-out predictions together with their labels.

    With `display_only`, for a plot or table, the other value must be the model's target.
    """
    if len(values) < 2:
        return
    lineages = [value.lineage for value in values if isinstance(value, DataValue) and value.rows]
    others = [lineage for lineage in lineages if not lineage.get_taints(Evaluation)]
    evaluations = (item for lineage in lineages for item in lineage.get_taints(Evaluation))
    if others and not display_only and any(item.is_forecast for item in evaluations):
        call.graph.record_metric(call.site, lineages)
        return
    for lineage in lineages if others else ():
        rows = get_rows(lineage)
        fits = [evaluation.fit for evaluation in lineage.get_taints(Evaluation)]
        if not fits or not (_is_held_out(lineage, display_only) or _is_unseen(rows, fits)):
            continue
        targets = {fit.target.origins for fit in fits if fit.target.origins}
        labels = (other for other in others if not display_only or other.origins in targets)
        if any(rows & get_rows(other) for other in labels):
            call.graph.record_metric(call.site, [lineage])


def get_training_lineage(estimator: EstimatorValue, data: Value | None) -> Lineage:
    if isinstance(data, DataValue) and data.kind == "distinct":
        data = data.base
    features = to_table_lineage(data)
    return features.with_unknown_columns() if estimator.selects_columns else features


def _is_unseen(rows: SymbolicRows, fits: list[Fit]) -> bool:
    return not any(rows & get_rows(fit.features) for fit in fits)


def _is_held_out(predictions: Lineage, display_only: bool) -> bool:
    """Return whether `predictions` are for a split unknown to the fit, or from a network."""
    fits = (evaluation.fit for evaluation in predictions.get_taints(Evaluation))
    fit_history = {event for fit in fits for event in fit.features.history}
    splits = (
        event for event in predictions.history if isinstance(event, SplitEvent) and event.shuffled
    )
    return not fit_history.issuperset(splits) or (
        not display_only and bool(predictions.get_taints(ForwardPassTaint))
    )


def call_training_method(
    call: CallContext, estimator: EstimatorValue, arguments: BoundArguments[Value]
) -> Value:
    data, labels = estimator.bound_data or (arguments.get("features"), arguments.get("target"))
    if data is None and (labels is None or "forecaster" not in estimator.entry.traits):
        return estimator
    role = arguments.entry.role
    if role == "resample-method" and data:
        return _resample_data(call, estimator, data, labels or DataValue())
    if role != "fit-transform-method" or data is None:
        fit_estimator(call, estimator, data, labels, arguments)
        return estimator
    if not estimator.is_known:
        estimator.entry = CatalogueEntry(call.site.format_receiver("the step"), "unsupervised")
    if not arguments.has_trait("predicts") and isinstance(data, DataValue) and data.kind == "row":
        return data.copy()  # One sample, scaled by its own values.
    fit_estimator(call, estimator, data, labels, arguments)
    if arguments.has_trait("predicts"):
        return _predict_data(call, estimator, data)
    return _transform_data(estimator, data)


def _transform_data(estimator: EstimatorValue, data: Value) -> DataValue:
    assert estimator.fit is not None
    if not estimator.is_known and estimator.entry.role == "model":
        previous_fit = estimator.fit
        estimator.entry = CatalogueEntry(
            previous_fit.site.format_receiver("the step"), "unsupervised"
        )
        estimator.fit = graph.create_fit(
            previous_fit.site, estimator.entry, previous_fit.features, previous_fit.target
        )
    lineage = named_columns.apply_fit(estimator, to_table_lineage(data))
    if estimator.selects_columns or not estimator.is_known:
        lineage = lineage.with_unknown_columns()
    return data.with_lineage(lineage) if isinstance(data, DataValue) else DataValue(lineage)


def _predict_data(call: CallContext, estimator: EstimatorValue, data: Value) -> DataValue:
    assert estimator.fit is not None
    lineage = data.to_lineage()
    if isinstance(data, ContainerValue) and lineage.rows is None:  # A literal sample.
        return DataValue()
    table = to_table_lineage(data)
    rows = get_rows(table)
    if rows.is_future:
        return DataValue(call.graph.record_forecast(call.site, estimator.fit, rows))
    if rows.is_grid and not rows.shares_source(
        get_rows(estimator.fit.features)
    ):  # Grid points for a plot.
        record_inspection(call.graph, estimator)
        return DataValue()
    if estimator.input_columns:
        table = table.select_columns(estimator.input_columns)
    table = named_columns.select_features(estimator, table)
    predictions = call.graph.record_prediction(call.site, estimator.fit, table)
    if not rows.is_table or get_kind(data) == "row":
        call.graph.ad_hoc_predictions.update(predictions.get_taints(Evaluation))
    return DataValue(predictions)


def _resample_data(
    call: CallContext, estimator: EstimatorValue, data: Value, labels: Value
) -> ContainerValue:
    features = to_table_lineage(data)
    record = FitRecord(estimator, None, graph.create_fit(call.site, estimator.entry, features))
    call.interpreter.fits_by_site.setdefault(call.site, []).append(record)
    rows = get_rows(features).reorder(shuffled=False)
    oversamples = any(
        part.entry.role == "oversampler" for part in (estimator, *estimator.components)
    )
    if "filters-by-label" in estimator.entry.traits:
        selection = FitTaint(call.site, estimator.entry.name, "labels", rows)
        features = features.add_taints(frozenset({selection}))
    if not oversamples:
        rows = rows.where(RowPredicate(call.site, is_random=True))
    parts = [features.with_rows(rows), labels.to_lineage().with_rows(rows)]
    if oversamples:
        name = estimator.entry.name if estimator.entry.role == "oversampler" else "The pipeline"
        parts = graph.apply_resampling(call.site, name, parts, rows)
    return ContainerValue([DataValue(part) for part in parts])


def _score_validation_sets(
    call: CallContext, estimator: EstimatorValue, arguments: BoundArguments[Value]
) -> None:
    """Score `eval_set` or its equivalent; with early stopping, also record a model selection."""
    assert estimator.fit is not None
    tables = _get_validation_features(arguments.get("eval_set"))
    if features := arguments.get("eval_features"):
        tables += features.values if isinstance(features, ContainerValue) else [features]
    scores = [
        call.graph.record_score(call.site, estimator.fit, to_table_lineage(data), is_eval_set=True)
        for data in tables
    ]
    if not scores:
        return
    monitored = scores if arguments.has_trait("monitors-every-eval-set") else scores[-1:]
    estimator.scores = Lineage(base_taints=NO_TAINTS.union(*(item.taints for item in monitored)))
    if arguments.has_trait("selects-by-eval-set"):
        estimator.parameter_taints |= call.graph.record_selection(
            call.site, "the search", estimator.scores
        )
    elif (
        estimator.has_early_stopping
        or arguments.has_trait("early-stopping")
        or has_stopping_callback(arguments)
    ):
        call.graph.record_selection(call.site, "early stopping", estimator.scores)


def _get_validation_features(validation_data: Value | None) -> list[Value]:
    if not isinstance(validation_data, ContainerValue):
        return [validation_data] if isinstance(validation_data, DataValue | DatasetValue) else []
    items = validation_data.values
    if items and isinstance(items[0], DataValue):  # A single (X, y) pair.
        return items[:1]
    pairs = (item.values[:1] if isinstance(item, ContainerValue) else [item] for item in items)
    return [data for pair in pairs for data in pair]


def has_stopping_callback(arguments: BoundArguments[Value]) -> bool:
    callbacks = _iter_estimators(arguments.get("callbacks"))
    return any(callback.entry.role == "early-stopping" for callback in callbacks)


def _iter_estimators(value: Value | None, depth: int = 0) -> Iterator[EstimatorValue]:
    if isinstance(value, EstimatorValue | InstanceValue):
        yield to_estimator(value)
    elif isinstance(value, ContainerValue) and depth < _MAX_PIPELINE_DEPTH:
        for item in value.values:
            yield from _iter_estimators(item, depth + 1)


def _filter_choice_taints(taints: Taints) -> Taints:
    """Return the model-selection taints, the only ones that matter for hyperparameters."""
    return frozenset(t for t in taints if isinstance(t, FitTaint) and t.kind == "selection")


def has_estimators(value: Value) -> bool:
    return any(_iter_estimators(value))


def record_metric(call: CallContext) -> Lineage:
    """Record a score of the predictions among the arguments of `call`."""
    return call.graph.record_metric(call.site, [value.to_lineage() for value in call.all_arguments])
