"""Method calls on networks, and the library functions that create, wrap or seed them."""

from collections.abc import Callable
from dataclasses import dataclass

from heldout.code import catalogue
from heldout.code.catalogue import CatalogueEntry
from heldout.code.catalogue.entries import declare
from heldout.code.catalogue.libraries.torch import (
    BACKWARD_METHODS,
    GENERATOR_SEED_METHOD,
    NETWORK_METHODS,
)
from heldout.code.graph import create_fit
from heldout.code.graph.lineage import NO_TAINTS, Lineage, Taints
from heldout.code.static import arrays, datasets, estimators, networks
from heldout.code.static.calls import CallContext
from heldout.code.static.networks import NetworkValue
from heldout.code.static.origins import get_path_text
from heldout.code.static.propagation import (
    collect_taints,
    combine_elementwise,
    to_table_lineage,
)
from heldout.code.static.values import (
    ContainerValue,
    DatasetValue,
    DataValue,
    EstimatorValue,
    LibraryObject,
    Origin,
    Value,
)

BACKWARD_NAMES = frozenset(entry.name for entry in BACKWARD_METHODS)
MODULE_ENTRY = declare("Module", "network", methods=NETWORK_METHODS)[0]
# A method with one of these roles shows that an unknown object is a network.
_IDENTIFYING_ROLES = ("mode-method", "parameter-method", "weight-load-method")


@dataclass(slots=True, eq=False)
class AcceleratorValue(LibraryObject):
    entry: CatalogueEntry

    def call_method(self, call: CallContext) -> Value:
        method = self.entry.methods.get(call.name)
        if method is None:
            return DataValue()
        if method.role == "backward-method":
            networks.record_backward_pass(call, call.get_or_unknown(0).to_lineage())
            return DataValue()
        if method.role == "seed":
            return set_seed(call, method)
        return call.args[0] if len(call.args) == 1 else ContainerValue(call.args)


@dataclass(slots=True, eq=False)
class RowFunction(LibraryObject):
    """A tokenizer or an image transform, which converts each row on its own."""

    fit_taints: Lineage

    def to_lineage(self) -> Lineage:
        return self.fit_taints

    def call_method(self, call: CallContext) -> Value:
        result = combine_elementwise(call.all_arguments)
        if result.rows is not None:
            result.lineage = result.lineage.add_taints(self.fit_taints.taints)
        return result


@dataclass(slots=True, eq=False)
class ImageGenerator(LibraryObject):
    """Keras' `ImageDataGenerator`, whose `fit` learns only for feature-wise normalization."""

    entry: CatalogueEntry
    fit_taints: Taints = NO_TAINTS

    def call_method(self, call: CallContext) -> Value:
        if call.name == "fit":
            call.interpreter.fits_by_site.setdefault(call.site, [])
            if "learns" in self.entry.traits:
                entry, data = self.entry.with_role("unsupervised"), call.get_argument(0, "x")
                self.fit_taints = create_fit(call.site, entry, to_table_lineage(data)).fit_taints
            return self
        result = call.interpreter.invoke_method(DataValue(), call)
        if not isinstance(result, DatasetValue):
            return result
        return datasets.with_features(result, to_table_lineage(result).add_taints(self.fit_taints))


def set_seed(call: CallContext, entry: CatalogueEntry) -> Value:
    call.interpreter.random_state = (get_path_text(call.bind(entry).get("seed")), 0)
    return DataValue()


def to_network(call: CallContext, value: Value | None) -> NetworkValue:
    """Return `value` as a network. An unknown object keeps the network that is made for it."""
    if isinstance(value, NetworkValue):
        return value
    if isinstance(value, DataValue) and isinstance(value.estimator, NetworkValue):
        return value.estimator
    empty_call = CallContext(call.interpreter, call.node, "", [], {})
    network = networks.make_network(empty_call, MODULE_ENTRY.with_name("the network"))
    if isinstance(value, DataValue):
        value.estimator = network
        operations = value.origin.operations if value.origin else ()
        if value.kind == "loaded" or any(item.startswith("load") for item in operations):
            networks.load_weights(call, network)
    return network


def call_method_on_unknown(call: CallContext, owner: DataValue) -> Value | None:
    """Model a method of an unknown object that is, or turns out to be, a network."""
    if call.name == GENERATOR_SEED_METHOD:
        owner.origin = Origin(f"seed {get_path_text(call.get_argument(0))}")
        return owner
    method = MODULE_ENTRY.methods.get(call.name)
    role = method.role if method and not estimators.is_training_call(call) else None
    is_network = isinstance(owner.estimator, NetworkValue)
    if is_network or (role in _IDENTIFYING_ROLES and not owner.estimator):
        return call.interpreter.invoke_method(to_network(call, owner), call)
    return owner if role == "identity-method" else None


def call_method(call: CallContext, network: NetworkValue) -> Value:
    """Model a method that the network inherits from its library."""
    method = catalogue.lookup_method(network.entry, call.name)
    role = method.role if method else None
    if call.name in BACKWARD_NAMES:
        networks.record_backward_pass(call, call.get_or_unknown(0).to_lineage())
        return DataValue()
    if role == "fit-method" or estimators.is_training_call(call) or call.name == "train_on_batch":
        return _fit_network(call, network)
    if method and role == "mode-method":
        network.is_eval_mode = not call.bind(method).get_constant("training")
    elif role == "weight-load-method":
        networks.load_weights(call, network)
    elif role == "weight-reset-method" and network.fit:
        network.fold_loop_depth = None
    elif role == "add-layer-method":
        network.components += tuple(a for a in call.args if isinstance(a, EstimatorValue))
    elif method and role == "save-method":
        call.interpreter.saved_models[get_path_text(call.bind(method).get("path"))] = network
    elif method and role == "identity-method":
        return call.get_or_unknown(0) if "returns-first-argument" in method.traits else network
    elif role is None and len(call.args) > 1 and networks.has_network_output(call.args):
        return apply_loss(call)
    elif role == "forward-method" and not call.all_arguments:
        return network
    elif role == "forward-method" or (role is None and _has_data_argument(call)):
        is_inference = call.name == "generate" or call.get_constant(None, "training") is False
        return networks.run_forward_pass(call, network, is_inference=is_inference)
    elif role == "parameter-method":
        return DataValue()
    elif role is not None or call.name == "save":
        return estimators.call_method(call, network)
    return network if role else DataValue()


def apply_loss(call: CallContext, *values: Value) -> DataValue:
    """Model an unknown loss or metric of a network's output, which keeps its rows."""
    estimators.record_implicit_metric(call, [*values, *call.all_arguments])
    return combine_elementwise([*values, *call.all_arguments])


def _has_data_argument(call: CallContext) -> bool:
    is_logging = call.name.startswith(("log", "save", "print"))
    return not is_logging and any(value.to_lineage().rows for value in call.all_arguments)


def _fit_network(call: CallContext, network: NetworkValue) -> Value:
    """Model Keras' `fit`, with the network's adapted layers and `validation_split`."""
    keyword = next((name for name in ("x", "generator") if name in call.keywords), None)
    data = call.get_argument(0, keyword or "")
    if data and (taints := networks.get_layer_taints(network)):
        lineage = to_table_lineage(data).add_taints(taints)
        is_dataset = isinstance(data, DatasetValue)
        data = (
            datasets.with_features(datasets.to_dataset(data), lineage)
            if is_dataset
            else DataValue(lineage)
        )
        call.args, call.keywords = [data, *call.args[1:]], dict(call.keywords)
        call.keywords.pop(keyword or "", None)
    name = "fit" if call.name == "train_on_batch" else call.name
    result = estimators.call_method(call.with_args(*call.args, name=name), network)
    if (fit := network.fit) and fit.site.node is call.node:
        networks.set_fit(call, network, fit)
    return result


def _make_row_function(call: CallContext, entry: CatalogueEntry) -> Value:
    function = RowFunction(
        Lineage(base_taints=Lineage(None, collect_taints(call.all_arguments)).fit_taints)
    )
    is_applied = any(value.to_lineage().rows for value in call.all_arguments)
    return function.call_method(call) if is_applied else function


HANDLERS_BY_ROLE: dict[str, Callable[[CallContext, CatalogueEntry], Value]] = {
    "network": networks.make_network,
    "wrapper": lambda call, _: next(iter(call.all_arguments), DataValue()),
    "accelerator": lambda _, entry: AcceleratorValue(entry),
    "row-function": _make_row_function,
    "image-generator": lambda call, entry: ImageGenerator(call.bind(entry).entry),
    "seed": set_seed,
    "noise": lambda call, _: arrays.generate_synthetic_data(call.with_args()),
    "permutation": lambda call, _: arrays.generate_synthetic_data(
        call.with_args(*call.args, name="permutation")
    ),
    **dict.fromkeys(("no-gradient", "dataset-class"), lambda *_: DataValue()),
}
