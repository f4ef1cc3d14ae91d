"""Carries a model's fit through its saved files and weight copies."""

from functools import partial
from typing import Any

from heldout.code.catalogue import operations
from heldout.code.runtime.calls import CallPlan, TracedCall
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState


def plan_checkpoint_call(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    if call.name not in operations.CHECKPOINT_CALLS or call.is_user_function:
        return None
    fit, argument = tracker.registry[call.owner].fit, next(iter(call.operands[1:]), None)
    if call.name in operations.MODEL_SAVE_METHODS:
        return CallPlan(lambda _: tracker.record_saved_fit(argument, fit), True) if fit else None
    if call.name in operations.WEIGHT_GETTERS:
        return CallPlan(lambda weights: tracker.register(weights, ValueState(fit=fit)), opaque=True)
    return CallPlan(partial(_track_load, tracker, call, argument), opaque=True)


def _track_load(tracker: LineageTracker, call: TracedCall, source: Any, result: Any) -> None:
    """Give the model the fit of `source`. Weights of unknown origin have no fit."""
    fit = tracker.get_saved_fit(source) or tracker.registry[source].fit
    model = result if call.owner is None or isinstance(call.owner, type) else call.owner
    if call.name in operations.WEIGHT_SETTERS and fit is None and tracker.registry[model].fit:
        fit = _find_copied_fit(tracker, model, source)
    if fit:
        tracker.register_fit(model, fit)
    else:
        tracker.registry.remove(id(model))


def _find_copied_fit(tracker: LineageTracker, model: Any, weights: Any) -> Any:
    """Keep the fit if `weights` are an untraced copy, as from a comprehension over a state dict."""
    is_initial = tracker.registry.get(weights) is not None
    return None if is_initial else tracker.registry[model].fit
