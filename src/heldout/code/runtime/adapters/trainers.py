"""Tracks the trainers of Lightning and Transformers, from their state after each call."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from heldout.code.catalogue import BoundArguments, lookup_method
from heldout.code.catalogue.libraries.lightning import LOADER_HOOKS, SETUP_HOOKS
from heldout.code.graph import DataRole, Evaluation, Fit
from heldout.code.graph.lineage import NO_TAINTS
from heldout.code.runtime.accounting import UNKNOWN_ROWS
from heldout.code.runtime.adapters.datasets import concatenate_batches, resolve_batches
from heldout.code.runtime.adapters.networks import (
    get_network_fit,
    record_evaluation,
    record_training,
)
from heldout.code.runtime.calls import Arguments, CallPlan, TracedCall
from heldout.code.runtime.introspection import lookup_instance_entry, resolve_instance_entry
from heldout.code.runtime.records import BatchTaint, ScoreRecord
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.validation_sets import has_selecting_callback, record_validation
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_shape

_DATA_HOOKS = (*SETUP_HOOKS, *LOADER_HOOKS.values())
_LOADER_ATTRIBUTES = {
    "validate": "val_dataloaders",
    "test": "test_dataloaders",
    "predict": "predict_dataloaders",
}


class TrainerState(NamedTuple):
    """`training` and `evaluated` are data sets or loaders, or collections of them."""

    model: Any
    training: Any
    evaluated: Any
    callbacks: list[Any]
    selects_model: bool = False


def plan_trainer_call(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    if call.owner is None or not hasattr(type(call.owner), "predict"):
        return None
    entry = lookup_instance_entry(call.owner)
    if entry is None or entry.role != "trainer" or call.name not in entry.methods:
        return None
    method = lookup_method(entry, call.name)
    if method is None or method.effect not in ("fit", "evaluate"):
        return None
    arguments, calls_hooks = call.bind(method), "calls-hooks" in entry.traits
    record = partial(_track_trainer_call, tracker, call, arguments, calls_hooks)
    # The hooks that prepare data are traced. The loaders account for the others.
    return CallPlan(record, traced_hooks=_DATA_HOOKS) if calls_hooks else CallPlan(record, True)


def _get_lightning_state(call: TracedCall) -> TrainerState:
    trainer = call.owner
    evaluated = getattr(trainer, _LOADER_ATTRIBUTES.get(call.name, "val_dataloaders"))
    if call.name == "fit" and not trainer.enable_validation:
        evaluated = None
    return TrainerState(
        trainer.lightning_module, trainer.train_dataloader, evaluated, trainer.callbacks
    )


def _get_transformers_state(call: TracedCall, arguments: Arguments) -> TrainerState:
    trainer, evaluated = call.owner, arguments.get("features")
    options = resolve_instance_entry(trainer.args)
    if options:
        settings = {
            key: getattr(value, "value", value) for key, value in vars(trainer.args).items()
        }
        options = BoundArguments(options, (), settings).entry
    traits = arguments.entry.traits | (options.traits if options else frozenset())
    if arguments.entry.role != "fit-method" or not traits.isdisjoint(
        {"validates", "early-stopping"}
    ):
        evaluated = trainer.eval_dataset if evaluated is None else evaluated
    if type(evaluated) is str:
        evaluated = trainer.eval_dataset[evaluated]
    callbacks = trainer.callback_handler.callbacks
    return TrainerState(
        trainer.model, trainer.train_dataset, evaluated, callbacks, "early-stopping" in traits
    )


def _iter_batches(
    tracker: LineageTracker, call: TracedCall, value: Any
) -> Iterator[BatchTaint | None]:
    if isinstance(value, Mapping) or (type(value) in (list, tuple) and not get_shape(value)):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _iter_batches(tracker, call, part)
    elif value is not None:
        yield resolve_batches(tracker, call, value)


def _track_trainer_call(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, calls_hooks: bool, result: Any
) -> None:
    state = _get_lightning_state(call) if calls_hooks else _get_transformers_state(call, arguments)
    is_training, call.is_accounted = arguments.entry.role == "fit-method", True
    if is_training:
        parts = list(_iter_batches(tracker, call, state.training))
        if batches := parts[0] if len(parts) == 1 else concatenate_batches(parts):
            record_training(tracker, call, state.model, batches, batches.target)
    fit = get_network_fit(tracker, state.model)
    if fit and is_training:
        tracker.record_checkpoints(state.callbacks, fit)
        tracker.register_fit(call.owner, fit)
    taints = NO_TAINTS
    for batches in _iter_batches(tracker, call, state.evaluated):
        if batches is None or (is_training and fit is None):
            tracker.ledger.record_failure(call, UNKNOWN_ROWS)
        elif fit is None:
            tracker.ledger.record_unfitted(call, state.model)
        elif is_training:
            _record_validation(tracker, call, state, fit, batches)
        else:
            output = record_evaluation(tracker, call, fit, batches)
            taints |= output.taints | {batches}
            if role := _get_role(call, arguments):
                tracker.graph.roles.update(dict.fromkeys(output.get_taints(Evaluation), role))
    if taints:
        for part in result if isinstance(result, list | tuple) else [result]:
            tracker.register_summary(part, taints, call.site)
            if type(part) is dict:
                tracker.register(part, ValueState.from_taints(taints))


def _record_validation(
    tracker: LineageTracker, call: TracedCall, state: TrainerState, fit: Fit, batches: BatchTaint
) -> None:
    is_selection = state.selects_model or has_selecting_callback(tracker, state.callbacks)
    scores = record_validation(
        tracker, call, fit, batches.data.lineage, is_selection=is_selection, role="validation"
    )
    for evaluation in scores.get_taints(Evaluation):
        tracker.score_records[evaluation] = ScoreRecord(batches.labels)


def _get_role(call: TracedCall, arguments: Arguments) -> DataRole | None:
    """Return the role of the trainer's own loader or data set; an argument's name gives its own."""
    if arguments.get("features") is not None or arguments.entry.role != "score-method":
        return None
    return "test" if arguments.has_trait("test-rows") else "validation"
