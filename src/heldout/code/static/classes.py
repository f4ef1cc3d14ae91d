"""Instantiation of the program's classes: plain objects, data sets, networks and trainers."""

import ast
from collections.abc import Callable
from dataclasses import replace

from heldout.code.catalogue import CatalogueEntry
from heldout.code.catalogue.libraries.lightning import LOADER_HOOKS
from heldout.code.catalogue.libraries.transformers import TRAINING_LOADER_METHOD
from heldout.code.static import estimators, networks, trainers
from heldout.code.static.calls import CallContext
from heldout.code.static.dataset_classes import instance_to_dataset
from heldout.code.static.network_methods import MODULE_ENTRY
from heldout.code.static.values import (
    ClassValue,
    DataValue,
    EstimatorValue,
    FunctionValue,
    InstanceValue,
    Scope,
    Value,
)

Initializer = Callable[[FunctionValue, CallContext, Value], Value]


def instantiate_class(class_value: ClassValue, call: CallContext, initialize: Initializer) -> Value:
    initializer = class_value.members.lookup_name("__init__")
    if entry := class_value.find_base_entry(*trainers.HANDLERS_BY_ROLE):
        trainer = trainers.HANDLERS_BY_ROLE[entry.role](call, entry)
        override = class_value.members.lookup_name(TRAINING_LOADER_METHOD)
        if isinstance(trainer, trainers.TrainerValue) and isinstance(override, FunctionValue):
            trainer.get_training_loader = lambda fit_call: initialize(
                override, replace(fit_call, args=[], keywords={}), trainer
            )
        return trainer
    if entry := get_network_entry(class_value):
        if class_value.name.endswith(("Loss", "Criterion")):
            return DataValue()
        network = networks.make_network(call, entry)
        network.class_value, network.members = class_value, Scope(parent=class_value.members)
        # A constructor that only builds layers is not interpreted.
        has_data = any(map(class_value.members.lookup_name, LOADER_HOOKS.values())) or any(
            value.to_lineage().rows for value in call.all_arguments
        )
        if has_data and isinstance(initializer, FunctionValue):
            initialize(initializer, call, network)
        return network
    if _is_model_class(class_value):
        return EstimatorValue(CatalogueEntry(class_value.name, "model"), selects_columns=True)
    instance = InstanceValue(class_value, Scope(parent=class_value.members))
    if isinstance(initializer, FunctionValue):
        initialize(initializer, call, instance)
    else:
        fields = dict(zip(class_value.fields, call.args, strict=False))
        instance.members.names |= fields | call.keywords
    return instance_to_dataset(call, instance) or instance


def get_network_entry(class_value: ClassValue) -> CatalogueEntry | None:
    entry = class_value.find_base_entry("network")
    has_forward = class_value.library_bases and class_value.members.lookup_name("forward")
    if has_forward or any(b.endswith((".Module", ".Model")) for b in class_value.library_bases):
        entry = entry or MODULE_ENTRY
    return entry and entry.with_name(class_value.name)


def _is_model_class(class_value: ClassValue) -> bool:
    """Return whether the class implements a model, whose methods are not interpreted."""
    if class_value.find_base_entry("model"):
        return True
    fit = class_value.members.lookup_name("fit") or class_value.members.lookup_name("train")
    if not isinstance(fit, FunctionValue) or not class_value.members.lookup_name("predict"):
        return False
    attribute_names = {getattr(part, "attr", None) for part in ast.walk(fit.node)}
    takes_data = len(fit.node.args.args) > 2 or getattr(fit.node, "name", "") == "fit"
    return takes_data and not attribute_names & {*estimators.TRAINING_METHODS, "train", "backward"}
