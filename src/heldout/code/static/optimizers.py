"""Hyperparameter optimisers, which select by the scores that an objective function computes."""

from dataclasses import replace

from heldout.code.catalogue import BoundArguments, CatalogueEntry
from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import Lineage, Taints
from heldout.code.static import estimators
from heldout.code.static.calls import CallContext
from heldout.code.static.propagation import collect_taints
from heldout.code.static.values import ContainerValue, DataValue, EstimatorValue, Value

_STEP = "the optimiser"


def call_optimizer(call: CallContext, entry: CatalogueEntry) -> Value:
    return DataValue.from_taints(_run_objective(call, call.bind(entry).get("objective")))


def optimize_study(
    call: CallContext, study: EstimatorValue, arguments: BoundArguments[Value]
) -> Value:
    """Run the objective that was passed to this method or to the study's constructor."""
    if scores := arguments.get("scores"):
        study.parameter_taints |= call.graph.record_search(call.site, _STEP, scores.to_lineage())
    else:
        constructor_objective = study.arguments.get("objective") if study.arguments else None
        objective = arguments.get("objective") or constructor_objective
        study.parameter_taints |= _run_objective(call, objective)
    return DataValue.from_taints(study.parameter_taints)


def call_search_method(
    call: CallContext, model: EstimatorValue, arguments: BoundArguments[Value]
) -> Value:
    """Model a search that is a method of the model, and that refits it with the best settings."""
    search = replace(
        model,
        entry=arguments.entry.with_role("search"),
        splitter=estimators.to_splitter(arguments.get("splitter")),
    )
    estimators.call_training_method(call, search, arguments)
    model.fit = search.fit
    return DataValue.from_taints(search.fit.fit_taints) if search.fit else DataValue()


def get_best_models(call: CallContext, tuner: EstimatorValue, _: BoundArguments[Value]) -> Value:
    return ContainerValue([replace(tuner)], is_exact=False)


def get_best_settings(call: CallContext, tuner: EstimatorValue, _: BoundArguments[Value]) -> Value:
    return ContainerValue([DataValue.from_taints(tuner.parameter_taints)], is_exact=False)


def _run_objective(call: CallContext, objective: Value | None) -> Taints:
    """Return the taints of the best settings. An objective returns its score or reports it."""
    if objective is None or isinstance(objective, DataValue):
        return frozenset()
    graph = call.graph
    start, was_searching = len(graph.evaluations), graph.is_searching
    graph.is_searching = True
    try:
        returned = collect_taints([call.invoke_callback(objective, DataValue())])
    finally:
        graph.is_searching = was_searching
    has_score = any(isinstance(taint, Evaluation) and taint.scored for taint in returned)
    scores = returned if has_score else frozenset(graph.evaluations[start:])
    return graph.record_search(call.site, _STEP, Lineage(base_taints=scores))
