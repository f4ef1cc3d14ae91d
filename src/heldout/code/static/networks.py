"""Neural networks, which are fitted by `backward` and keep their weights between fits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from posixpath import normpath

from heldout.code import graph
from heldout.code.catalogue import CatalogueEntry
from heldout.code.graph import Evaluation, Fit
from heldout.code.graph.lineage import (
    NO_TAINTS,
    Lineage,
    RowSet,
    Taint,
    Taints,
    concatenate_lineages,
)
from heldout.code.static import ranges
from heldout.code.static.calls import CallContext
from heldout.code.static.origins import get_path_text
from heldout.code.static.propagation import collect_taints, get_rows, to_table_lineage
from heldout.code.static.values import (
    ClassValue,
    ContainerValue,
    DataValue,
    EstimatorValue,
    Scope,
    Value,
    get_kind,
)

# Keywords with which a network computes its own loss; an unpacked batch includes the labels.
_LABEL_KEYWORDS = frozenset({"labels", "**", "None"})


@dataclass(slots=True, eq=False)
class NetworkValue(EstimatorValue):
    """A network. `input_taints` are the fits of preprocessing layers that were applied inside it.

    For the program's own class, `members` holds the instance's attributes and inherits its methods.
    """

    class_value: ClassValue | None = None
    members: Scope = field(default_factory=Scope)
    input_taints: Taints = NO_TAINTS
    batch_rows: tuple[RowSet | None, ...] = ()  # The rows of the forward passes that trained it.


@dataclass(frozen=True, slots=True, eq=False)
class ForwardPassTaint(Taint):
    """A network's output on `data`. Calling `backward` on a derived loss fits the network."""

    estimator: NetworkValue
    data: Lineage
    evaluations: tuple[Evaluation, ...] = ()


def make_network(call: CallContext, entry: CatalogueEntry) -> NetworkValue:
    """Return a new network. One that wraps a fitted network, or loads its files, has its fit."""
    components = tuple(part for value in call.all_arguments for part in _iter_layers(value))
    name = call.site.format_receiver("the network") if "pretrained" in entry.traits else entry.name
    network = NetworkValue(
        replace(entry, name=name, role="model", traits=entry.traits | {"network"}),
        components=components,
        selects_columns=True,
        fold_loop_depth=call.interpreter.fold_loop_depth,
    )
    taints = Lineage(base_taints=collect_taints(call.all_arguments)).fit_taints
    network.parameter_taints = frozenset(taint for taint in taints if taint.kind == "selection")
    network.input_taints = frozenset(
        taint for taint in taints if taint.kind == "unsupervised" and "warm-start" in entry.traits
    )
    sources: list[EstimatorValue | None] = [*components]
    if path := call.bind(entry).get("path"):
        text, saved = get_path_text(path), call.interpreter.saved_models
        sources += (model for directory, model in saved.items() if _is_saved_in(text, directory))
    network.fit = next((part.fit for part in sources if isinstance(part, NetworkValue)), None)
    if "loads-trained-weights" in entry.traits:
        load_weights(call, network)
    return network


def set_fit(call: CallContext, network: EstimatorValue, fit: Fit) -> None:
    """Give `fit` to `network` and to the networks that it contains."""
    pending = [network]
    for part in pending:
        part.fit = fit
        pending += (c for c in part.components if isinstance(c, NetworkValue) and c not in pending)
    call.interpreter.fits_by_site.setdefault(call.site, [])
    call.interpreter.network_fits.append(fit)


def load_weights(call: CallContext, network: EstimatorValue) -> None:
    """Assume that weights loaded into a new network are those that the program trained last."""
    if network.fit:
        network.fold_loop_depth = None  # The origin of the new weights is unknown.
    elif fits := call.interpreter.network_fits:
        network.fit = next((fit for fit in reversed(fits) if fit.entry == network.entry), fits[-1])
        network.fold_loop_depth = None


def run_forward_pass(call: CallContext, network: NetworkValue, *, is_inference: bool) -> DataValue:
    arguments = call.all_arguments
    data = next((value for value in arguments if _has_real_rows(value)), None)
    lineage = to_table_lineage(data or next(iter(arguments), DataValue()))
    rows, fit = get_rows(lineage), network.fit
    inputs = collect_taints(arguments)
    earlier_outputs = {t for t in inputs if isinstance(t, ForwardPassTaint | Evaluation)}
    is_inference |= network.is_eval_mode or call.interpreter.no_grad_depth > 0
    evaluations: list[Evaluation] = []
    scores: list[Evaluation] = []
    # Another pass over the training batches is not an evaluation, except in evaluation mode.
    if fit and (is_inference or rows not in network.batch_rows) and not _is_noise(rows, fit):
        inputs_only = Lineage(rows, lineage.taints - earlier_outputs, history=lineage.history)
        output = call.graph.record_prediction(
            call.site, fit, inputs_only if earlier_outputs else lineage
        )
        evaluations = output.get_taints(Evaluation)
        is_single_row = get_kind(data) == "row"
        if is_single_row or not rows.is_table:
            call.graph.ad_hoc_predictions.update(evaluations)
        is_batch = not is_single_row and (rows.is_table or call.interpreter.loop_depth)
        if is_batch and not _LABEL_KEYWORDS.isdisjoint(call.keywords):
            scores = call.graph.record_metric(call.site, [output]).get_taints(Evaluation)
    taints = {
        ForwardPassTaint(network, lineage, (*evaluations, *scores)),
        *earlier_outputs,
        *evaluations,
    }
    return DataValue(Lineage(rows, frozenset(taints)))


def get_own_loss(output: Lineage) -> DataValue:
    """Return `output.loss`, which a network computes from the labels in its input."""
    passes = output.get_taints(ForwardPassTaint)
    return DataValue(output.add_taints(frozenset(e for item in passes for e in item.evaluations)))


def record_backward_pass(call: CallContext, loss: Lineage) -> None:
    outputs = sorted(loss.get_taints(ForwardPassTaint), key=lambda t: _is_synthetic(t.data))
    # An output that is back-propagated belongs to training, whatever the network's mode is.
    if retracted := {evaluation for output in outputs for evaluation in output.evaluations}:
        call.graph.evaluations[:] = (
            item for item in call.graph.evaluations if retracted.isdisjoint((item, item.prediction))
        )
    for output in outputs:
        network, data = output.estimator, output.data
        network.batch_rows = (*network.batch_rows[-7:], data.rows)
        # A graph neural network reads every node, but is fitted only on those in the loss.
        if loss.rows and (rows := loss.rows & get_rows(data)):
            data = data.with_rows(rows)
        data = ranges.collect_samples(data)
        warm_start_rows = get_previously_fitted_rows(call, network, data, None)
        if network.fit and network.fold_loop_depth is not None and not warm_start_rows:
            data = concatenate_lineages([data, network.fit.features], stacked=True)
        data = data.add_taints(get_layer_taints(network))
        fit = graph.create_fit(call.site, network.entry, data, Lineage(), network.parameter_taints)
        set_fit(call, network, replace(fit, warm_start_rows=warm_start_rows))
        network.is_eval_mode = False


def get_layer_taints(network: EstimatorValue) -> Taints:
    """Return the fits of the preprocessing layers in `network`, such as an adapted layer."""
    layers = (part for part in network.components if part.entry.role == "unsupervised")
    taints = [part.fit.fit_taints for part in layers if part.fit]
    taints += (
        part.input_taints
        for part in (network, *network.components)
        if isinstance(part, NetworkValue)
    )
    return NO_TAINTS.union(*taints)


def get_previously_fitted_rows(
    call: CallContext, estimator: EstimatorValue, features: Lineage, previous_fit: Fit | None
) -> RowSet | None:
    """Return the rows of the network's previous fits, or of other iterations over the folds."""
    if estimator.fold_loop_depth is None:
        return None
    if call.interpreter.fold_loop_depth > estimator.fold_loop_depth:
        return get_rows(features).union_over_folds()
    if previous_fit is None or previous_fit.site == call.site:
        return None
    rows = get_rows(previous_fit.features)
    return previous_fit.warm_start_rows | rows if previous_fit.warm_start_rows else rows


def has_network_output(values: list[Value]) -> bool:
    taints = (taint for v in values if type(v) is DataValue for taint in v.lineage.base_taints)
    return any(type(taint) is ForwardPassTaint for taint in taints)


def _is_saved_in(path: str, directory: str) -> bool:
    """Return whether `path` is in `directory`, or is the absolute path of a checkpoint in it."""
    path, directory = normpath(path), normpath(directory)
    is_checkpoint = path.startswith("/") and f"/{directory}/checkpoint-" in path
    return is_checkpoint or f"{path}/".startswith(f"{directory}/")


def _iter_layers(value: Value) -> Iterator[EstimatorValue]:
    for item in value.values if isinstance(value, ContainerValue) else [value]:
        layer = item.estimator if isinstance(item, DataValue) else item
        if isinstance(layer, EstimatorValue):
            yield layer


def _is_synthetic(lineage: Lineage) -> bool:
    return get_rows(lineage).is_synthetic


def _has_real_rows(value: Value) -> bool:
    lineage = value.to_lineage()
    return lineage.rows is not None and not _is_synthetic(lineage)


def _is_noise(rows: RowSet, fit: Fit) -> bool:
    """Return whether `rows` are generated input, such as a dummy batch, not held-out data."""
    return (
        _is_synthetic(Lineage(rows))
        and not rows & get_rows(fit.features)
        and (not _is_synthetic(fit.features) or getattr(rows, "is_grid", False))
    )
