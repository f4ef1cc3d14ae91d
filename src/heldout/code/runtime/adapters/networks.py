"""Tracks training loops: a network is fitted on the rows whose loss calls `backward`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType
from typing import Any
from weakref import ref

from heldout.code import graph
from heldout.code.catalogue import CatalogueEntry, get_names
from heldout.code.graph import Evaluation, Fit
from heldout.code.graph.lineage import (
    EMPTY_LINEAGE,
    NO_TAINTS,
    Lineage,
    Taint,
    drop_origins,
    filter_fit_taints,
)
from heldout.code.runtime import estimators
from heldout.code.runtime.calls import CallPlan, TracedCall
from heldout.code.runtime.data_roles import record_argument_roles
from heldout.code.runtime.hooks import get_function_switches
from heldout.code.runtime.introspection import lookup_instance_entry
from heldout.code.runtime.metrics import get_scored_lineage
from heldout.code.runtime.records import BatchTaint, ScoreRecord, TracedFit
from heldout.code.runtime.row_identity import RowBitmap, drop_row_order, merge_aligned_sources
from heldout.code.runtime.sampling import is_muted
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState, collect_taints
from heldout.code.runtime.values import get_shape, get_width, is_instance

_FORWARD_METHODS = get_names("forward-method")
_BACKWARD_METHODS = ("backward", "manual_backward")
_CONCATENATIONS = ("cat", "concat", "concatenate", "vstack")
_LOSS_SUFFIXES = ("_loss", "entropy", "_with_logits", "kl_div")


@dataclass(frozen=True, slots=True, eq=False)
class ForwardTaint(Taint):
    """The value is a network's output: an evaluation, unless `backward` is called on it."""

    network: Callable[[], Any]
    batch: BatchTaint
    evaluations: tuple[Evaluation, ...]


@dataclass(frozen=True, slots=True, eq=False)
class LossTarget(Taint):
    """The value is a loss computed against `target`."""

    target: Lineage


def plan_network_call(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    module = call.function if call.owner is None else call.owner
    if type(module) is FunctionType:  # A metric object wraps its own methods.
        module = getattr(vars(module).get("__wrapped__"), "__self__", None)
    if call.name in _BACKWARD_METHODS and not call.is_user_function:
        return CallPlan(partial(_track_backward, tracker, call), opaque=True)
    if not is_instance(module, "torch.nn", "Module"):
        if batches := _get_collected_batches(tracker, call):
            return CallPlan(partial(_track_collected_batches, tracker, call, batches), opaque=True)
        is_loss = call.package == "torch" and call.name.endswith(_LOSS_SUFFIXES)
        return CallPlan(partial(_track_loss, tracker, call), opaque=True) if is_loss else None
    if call.name in ("update", "compute", "reset", "__call__") and hasattr(type(module), "compute"):
        return CallPlan(partial(_track_running_metric, tracker, call, module), opaque=True)
    if call.name == "apply" or call.name == "reset_parameters":
        return CallPlan(lambda _: tracker.registry.remove(id(module)), opaque=True)
    if call.name not in _FORWARD_METHODS:
        return None
    if (entry := lookup_instance_entry(module)) and entry.effect == "fit":
        return CallPlan(partial(_track_adapted_layer, tracker, call, module), opaque=True)
    if type(module).__name__.endswith("Loss"):
        return CallPlan(partial(_track_loss, tracker, call), opaque=True)
    if next(module.parameters(), None) is None:
        return None
    call.inputs += tracker.iter_inputs(call.operands[1:], call.site)
    return CallPlan(partial(_track_forward, tracker, call, module), opaque=True)


def _get_collected_batches(tracker: LineageTracker, call: TracedCall) -> BatchTaint | None:
    """Return the loader whose batches or outputs the call concatenates, if it kept their order."""
    items = call.get_argument(0)
    if call.name not in _CONCATENATIONS or type(items) is not list or not items:
        return None
    taints = tracker.registry[items[0]].lineage.get_taints(BatchTaint)
    if len(taints) != 1 or taints[0] not in tracker.ordered_batches:
        return None
    row_count = sum(sum(get_shape(item)[:1]) for item in items)
    return taints[0] if row_count == taints[0].data.ids.size else None


def _track_collected_batches(
    tracker: LineageTracker, call: TracedCall, batches: BatchTaint, result: Any
) -> None:
    if get_shape(result)[:1] != (batches.data.ids.size,):
        return
    taints = collect_taints((item, tracker.registry[item]) for item in call.args[0])
    kept = {taint for taint in taints if not isinstance(taint, BatchTaint | ForwardTaint)}
    data = batches.data.lineage
    lineage = Lineage(data.rows, data.fit_taints | kept, history=data.history)
    tracker.register(result, ValueState(lineage, shuffled=batches.data.shuffled))


def get_network_fit(tracker: LineageTracker, network: Any) -> Fit | None:
    """Return the fit of `network` or, if only its parts were trained, of the first such part."""
    fits = (tracker.registry[part].fit for part in network.modules())
    return next((fit for fit in fits if fit and fit.entry.role == "model"), None)


def _track_adapted_layer(
    tracker: LineageTracker, call: TracedCall, layer: Any, result: Any
) -> None:
    if data := tracker.get_table_state(call.get_argument(0), call.site):
        fit = tracker.registry[layer].fit
        estimators.track_transform(tracker, replace(call, owner=layer), fit, data, result)


def _track_forward(tracker: LineageTracker, call: TracedCall, network: Any, result: Any) -> None:
    site_key, counters = (call.site.node, id(network)), tracker.counters
    if is_first_call := site_key not in tracker.forward_rows:
        for part in network.modules():
            for switch in get_function_switches(type(part).forward):
                switch.disable()
    counters.forward_count += 1
    loader_batch = next((taint for taint in call.taints if isinstance(taint, BatchTaint)), None)
    if not (loader_batch or call.tables):
        return
    batch = loader_batch or BatchTaint(call.tables[0][1], width=get_width(call.tables[0][0]))
    call.is_accounted = True
    if is_muted() and not is_first_call and batch.data.ids.has_only_kinds("unknown"):
        return  # An untraced statement of a settled loop computed the input.
    seen_rows = tracker.forward_rows.get(site_key, RowBitmap({}))
    if batch.data.ids - seen_rows:
        tracker.forward_rows[site_key] = seen_rows | batch.data.ids
        counters.progress += 1
    fit_taints = filter_fit_taints(call.taints)
    if loader_batch and fit_taints:
        batch = replace(batch, data=batch.data.add_taints(fit_taints))
    elif not loader_batch:
        tracker.retain_matrix(*call.tables[0])
    output = EMPTY_LINEAGE
    if fit := get_network_fit(tracker, network):
        output = record_evaluation(tracker, call, fit, batch)
        record_argument_roles(tracker, call)
        role = tracker.batch_roles.get(loader_batch) if loader_batch else None
        if role := role or tracker.roles[call.get_argument(0)].role:
            tracker.graph.roles.update(dict.fromkeys(output.get_taints(Evaluation), role))
    elif call.is_listed_evaluation:
        tracker.ledger.record_unfitted(call, network)
    forward = ForwardTaint(ref(network), batch, tuple(output.get_taints(Evaluation)))
    inherited = {taint for taint in call.taints if isinstance(taint, ForwardTaint | BatchTaint)}
    taints = frozenset({forward, *inherited, *output.get_taints(Evaluation)})
    parts = result if type(result) in (tuple, list) else [result]
    for part in [*result.values(), result] if isinstance(result, dict) else parts:
        if not loader_batch and get_shape(part)[:1] == (batch.data.ids.size,):
            history = batch.data.lineage.history
            lineage = Lineage(batch.data.rows, taints | fit_taints, history=history)
            tracker.register(part, ValueState(lineage))
        else:
            tracker.register(part, ValueState.from_taints(taints))


def record_evaluation(
    tracker: LineageTracker, call: TracedCall, fit: Fit, batch: BatchTaint
) -> Lineage:
    """Record a score if `batch` has labels, and a prediction otherwise."""
    features = drop_row_order(batch.data.lineage)
    if batch.target.rows is None:
        output = tracker.graph.record_prediction(call.site, fit, features)
    else:
        output = tracker.graph.record_score(call.site, fit, features)
        for evaluation in output.get_taints(Evaluation):
            tracker.score_records[evaluation] = ScoreRecord(batch.labels)
    if batch.data.ids - fit.features.rows:
        tracker.evaluations_by_fit.setdefault(fit, []).extend(tracker.graph.evaluations[-1:])
    return output


def _track_loss(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    operands = [get_scored_lineage(s) for _, s in tracker.iter_inputs(call.operands, call.site)]
    taints = NO_TAINTS.union(*(lineage.taints for lineage in operands))
    taints |= tracker.graph.record_metric(call.site, operands).base_taints
    taints |= {LossTarget(drop_row_order(lineage)) for lineage in operands[1:2]}
    tracker.register(result, ValueState.from_taints(drop_origins(taints)))


def _track_running_metric(
    tracker: LineageTracker, call: TracedCall, metric: Any, result: Any
) -> None:
    """Track a metric object, which accumulates its inputs until it is reset."""
    inputs = list(tracker.iter_inputs(call.operands[1:], call.site))
    scores = tracker.graph.record_metric(call.site, [get_scored_lineage(s) for _, s in inputs])
    taints = scores.taints | collect_taints(inputs) | tracker.registry[metric].taints
    scored = frozenset(taint for taint in taints if isinstance(taint, Evaluation) and taint.scored)
    tracker.register(metric, ValueState.from_taints(NO_TAINTS if call.name == "reset" else scored))
    if result is not None:
        tracker.register(result, ValueState.from_taints(scored))


def _track_backward(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    """The loss is the receiver, or the argument of an accelerator's method."""
    loss = tracker.registry[call.owner if call.package == "torch" else call.get_argument(0)].lineage
    loss_target = next((taint.target for taint in loss.get_taints(LossTarget)), EMPTY_LINEAGE)
    for forward in loss.get_taints(ForwardTaint):
        tracker.training_evaluations.update(forward.evaluations)
        if (network := forward.network()) is not None and _is_trainable(network):
            target = forward.batch.target if forward.batch.target.rows else loss_target
            record_training(tracker, call, network, forward.batch, target)
        elif network is not None:
            tracker.ledger.record_training(network)  # A frozen feature extractor.


def _is_trainable(network: Any) -> bool:
    return any(parameter.requires_grad for parameter in network.parameters())


def record_training(
    tracker: LineageTracker, call: TracedCall, network: Any, batch: BatchTaint, target: Lineage
) -> None:
    features, target = drop_row_order(batch.data.lineage), drop_row_order(target)
    merge_aligned_sources(features.taints)
    previous = tracker.registry[network].fit
    evaluations, warm_start_rows = list[Evaluation](), None
    if previous and (earlier_rows := previous.features.rows):
        if not batch.data.ids - earlier_rows:
            return
        recorded = tracker.evaluations_by_fit.pop(previous, [])
        evaluations = [item for item in recorded if item not in tracker.training_evaluations]
        warm_start_rows = previous.warm_start_rows
        if any(item.rows & (batch.data.ids - earlier_rows) for item in evaluations):
            # Training on rows that were held out starts a new fit, as the next fold does.
            evaluations, warm_start_rows = [], earlier_rows | (warm_start_rows or earlier_rows)
        else:
            rows = earlier_rows | batch.data.ids
            history = tuple(item for item in features.history if item in previous.features.history)
            features, target = features._replace(rows=rows, history=history), target.with_rows(rows)
    entry = CatalogueEntry(type(network).__name__, "model", traits=frozenset({"network"}))
    fit = graph.create_fit(call.site, entry, features, target)
    fit = replace(fit, warm_start_rows=warm_start_rows)
    tracker.evaluations_by_fit[fit] = evaluations
    tracker.fit_records[fit] = TracedFit(batch.labels, batch.width)
    # A wrapper's module, or an encoder, is also used on its own.
    parts = (part for part in network.children() if tracker.registry[part].fit in (None, previous))
    for part in (*filter(_is_trainable, parts), network):
        tracker.register_fit(part, fit)
    tracker.counters.progress += 1
