"""Dispatches calls that split, fit, predict or score on the role of their catalogue entry."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from heldout.code import catalogue
from heldout.code.catalogue import operations
from heldout.code.graph.lineage import Lineage
from heldout.code.runtime import cross_validation, estimators, forecasts, metrics
from heldout.code.runtime.calls import Arguments, CallPlan, TracedCall
from heldout.code.runtime.hooks import is_instrumented
from heldout.code.runtime.introspection import (
    get_splitter_spec,
    lookup_call_entry,
    lookup_instance_entry,
)
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState

Planner = Callable[[LineageTracker, TracedCall, Arguments], CallPlan | None]
Recorder = Callable[[LineageTracker, TracedCall, Arguments, Any], object]


def plan_modelling_call(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    if (entry := lookup_call_entry(call, tracker.registry[call.owner].fit)) is None:
        return None
    arguments = call.bind(entry)
    planner = _PLANNERS_BY_ROLE.get(arguments.entry.role)
    return planner(tracker, call, arguments) if planner else None


def is_estimator(tracker: LineageTracker, value: Any) -> bool:
    state = tracker.registry.get(value)
    has_fit_method = any(hasattr(type(value), name) for name in operations.FITTING_METHODS)
    is_declared = bool(catalogue.get_user_entries() and lookup_instance_entry(value))
    return has_fit_method or is_declared or bool(state and state.fit)


def _plan_opaque(record: Recorder) -> Planner:
    return lambda *arguments: CallPlan(partial(record, *arguments), opaque=True)


def _plan_estimator_method(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments
) -> CallPlan | None:
    owner = call.owner
    if not is_estimator(tracker, owner):
        return None
    call.random_state = cross_validation.copy_random_state(getattr(owner, "cv", 0))
    code = getattr(getattr(type(owner), "fit", None), "__code__", None)
    is_declared = catalogue.lookup_user_entry(type(owner).__module__, type(owner).__name__)
    is_traced = code is not None and is_instrumented(code) and not is_declared
    if is_traced and not (lookup_instance_entry(owner) or hasattr(owner, "predict")):
        call.is_accounted = True
        return CallPlan(lambda result: None)  # A user transformer's own code is traced.
    return CallPlan(partial(estimators.track_method, tracker, call, arguments), not is_traced)


def _plan_folds(tracker: LineageTracker, call: TracedCall, arguments: Arguments) -> CallPlan | None:
    if not (lookup_instance_entry(call.owner) and get_splitter_spec(call.owner)):
        return None
    record = partial(cross_validation.track_folds, tracker, call, arguments)
    return CallPlan(record, replaces_result=True)


def _plan_cross_validation(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments
) -> CallPlan:
    call.random_state = cross_validation.copy_random_state(arguments.get("splitter"))
    record = partial(cross_validation.track_cross_validation, tracker, call, arguments)
    return CallPlan(record, opaque=True)


def _plan_split(tracker: LineageTracker, call: TracedCall, arguments: Arguments) -> CallPlan | None:
    """Append row indices to variadic arguments, so that the same random draws split them too."""
    is_variadic = arguments.entry.signature.startswith("*")
    if not is_variadic or not (tables := cross_validation.get_split_inputs(tracker, call)):
        return None
    part_count = 2 if arguments.entry.role == "split" else 1

    def remove_indices(parts: list[Any]) -> Any:
        return parts[0] if len(parts) == 2 else parts[:-part_count]

    return CallPlan(
        partial(cross_validation.track_split, tracker, call, arguments, tables),
        arguments=(*call.args, np.arange(tables[0].ids.size)),
        restore=remove_indices,
    )


def _plan_transform_function(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments
) -> CallPlan | None:
    if call.name in operations.RANKINGS:
        return None  # These are tracked as statistics, because they also return their parameters.
    return CallPlan(partial(estimators.track_transform_function, tracker, call, arguments), True)


def _plan_metric(tracker: LineageTracker, call: TracedCall, arguments: Arguments) -> CallPlan:
    return CallPlan(partial(metrics.track_metric, tracker, call), opaque=call.is_user_function)


def _plan_search(tracker: LineageTracker, call: TracedCall, arguments: Arguments) -> CallPlan:
    """Record a search as a selection among its objective's scores, or its own folds."""
    evaluation_offset = len(tracker.graph.evaluations)
    tracker.graph.is_searching = arguments.get("features") is None

    def record_search(result: Any) -> None:
        tracker.graph.is_searching = False
        if arguments.get("features") is not None:
            estimators.track_search_method(tracker, call, arguments)
        else:
            scores = Lineage(base_taints=frozenset(tracker.graph.evaluations[evaluation_offset:]))
            tracker.graph.record_selection(call.site, "the search", scores)

    return CallPlan(record_search)


def _record_callback(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, result: Any
) -> None:
    tracker.register(result, ValueState(entry=arguments.entry))


_PLANNERS_BY_ROLE: dict[str, Planner] = {
    **dict.fromkeys(operations.ESTIMATOR_METHOD_ROLES, _plan_estimator_method),
    **dict.fromkeys(("cross-validate", "cross-predict"), _plan_cross_validation),
    **dict.fromkeys(("split", "resample", "shuffle"), _plan_split),
    **dict.fromkeys(("search-method", "optimize-method", "optimizer"), _plan_search),
    **dict.fromkeys(("dataset", "bound-model"), _plan_opaque(estimators.track_bound_data)),
    "split-method": _plan_folds,
    "forecast-method": _plan_opaque(forecasts.track_forecast),
    "metric": _plan_metric,
    "model-metric": _plan_opaque(estimators.track_model_metric),
    "early-stopping": _plan_opaque(_record_callback),
    "formula-model": _plan_opaque(estimators.track_formula_model),
    "train": _plan_opaque(estimators.track_training_function),
    "train-folds": _plan_opaque(cross_validation.track_training_folds),
    "label-statistic": _plan_opaque(estimators.track_label_statistic),
    "fit-transform": _plan_transform_function,
}
