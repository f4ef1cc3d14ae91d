"""Trainers, which run the training and evaluation loops: Lightning's and Hugging Face's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from heldout.code import catalogue, graph
from heldout.code.catalogue import CatalogueEntry
from heldout.code.catalogue.libraries import lightning
from heldout.code.catalogue.libraries.lightning import LOADER_HOOKS, SETUP_HOOKS, VALIDATION_HOOK
from heldout.code.graph import DataRole, Evaluation
from heldout.code.graph.lineage import EMPTY_LINEAGE, Lineage, concatenate_lineages
from heldout.code.graph.role_names import parse_roles
from heldout.code.static import networks
from heldout.code.static.calls import CallContext
from heldout.code.static.dataset_methods import DatasetDictValue
from heldout.code.static.network_methods import to_network
from heldout.code.static.networks import NetworkValue
from heldout.code.static.origins import get_default_string, get_path_text
from heldout.code.static.propagation import to_table_lineage
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    DataValue,
    EstimatorValue,
    FunctionValue,
    InstanceValue,
    LibraryObject,
    Value,
)


@dataclass(slots=True, eq=False)
class TrainerOptions(LibraryObject):
    """`TrainingArguments`. `entry` has the traits that its arguments give it."""

    entry: CatalogueEntry
    output_directory: Value | None

    def get_attribute(self, name: str) -> Value:
        is_path = name in self.entry.data["path"]
        return (self.output_directory if is_path else None) or DataValue()


@dataclass(slots=True, eq=False)
class TrainerValue(LibraryObject):
    """A trainer. `slots` holds its model, data sets and options, by the catalogue's slot names."""

    entry: CatalogueEntry
    slots: dict[str, Value]
    scores: Lineage = EMPTY_LINEAGE
    # A subclass's override of `get_train_dataloader`, which replaces `train_dataset`.
    get_training_loader: Callable[[CallContext], Value] | None = None

    def get_attribute(self, name: str) -> Value:
        slot = self._find_slot(name) or {"datamodule": "data_module"}.get(name, name)
        return self.slots.get(slot) or DataValue(
            self.scores if "metrics" in name else EMPTY_LINEAGE
        )

    def set_attribute(self, name: str, value: Value) -> None:
        self.slots[self._find_slot(name) or name] = value

    def call_method(self, call: CallContext) -> Value:
        if (method := self.entry.methods.get(call.name)) is None:
            is_model = call.name == "model" and "model" in self.slots
            return call.interpreter.invoke(self.slots["model"], call) if is_model else DataValue()
        bound = call.bind(method)
        self.slots["model"] = to_network(call, bound.get("model") or self.slots.get("model"))
        if method.role == "save-method":
            self._save_network(call, bound.get("path"))
            return DataValue()
        if method.role == "identity-method":  # A loader; the entry's trait names its slot.
            return call.get_argument(0) or self.slots.get(min(method.traits)) or DataValue()
        data = bound.get("features")
        if "calls-hooks" in self.entry.traits:
            data_module = data if _has_hook(data, *LOADER_HOOKS.values()) else None
            if data_module := data_module or bound.get("data_module"):
                self.slots["data_module"], data = data_module, None
            if data is None:
                self._set_up_data(call)
        if method.role == "fit-method":
            return self._fit_network(call, method, data, bound.get("eval_set"))
        return self._evaluate_network(call, method, data)

    @property
    def network(self) -> NetworkValue:
        network = self.slots["model"]
        assert isinstance(network, NetworkValue)
        return network

    def _find_slot(self, parameter: str) -> str | None:
        return next((slot for slot, names in self.entry.data.items() if parameter in names), None)

    def _save_network(self, call: CallContext, path: Value | None) -> None:
        path = path or getattr(self.slots.get("options"), "output_directory", None)
        call.interpreter.saved_models[get_path_text(path)] = self.network

    def _set_up_data(self, call: CallContext) -> None:
        for owner in (self.slots.get("data_module"), self.network):
            for hook, args in zip(SETUP_HOOKS, ([], [ConstantValue(call.name)]), strict=True):
                if owner and _has_hook(owner, hook):
                    _call_hook(call, owner, hook, *args)

    def _get_data(self, call: CallContext, stage: str, slot: str) -> Value | None:
        """Return the data that the trainer holds in `slot`, or that the hook of `stage` loads."""
        if "calls-hooks" not in self.entry.traits:
            get_loader = self.get_training_loader if stage == "fit" else None
            loader = get_loader(call) if get_loader else None
            return loader if loader and loader.to_lineage().rows else self.slots.get(slot)
        data_module = self.slots.get("data_module")
        for owner in (data_module, self.network):
            if owner and _has_hook(owner, LOADER_HOOKS[stage]):
                return _call_hook(call, owner, LOADER_HOOKS[stage])
        is_unknown = isinstance(data_module, DataValue) or (
            self.network.class_value is None and data_module is None and call.name == stage
        )
        inherits_hook = isinstance(data_module, InstanceValue) and not _has_hook(
            data_module, LOADER_HOOKS["fit"]
        )
        return DataValue() if is_unknown or inherits_hook else None

    def _fit_network(
        self, call: CallContext, method: CatalogueEntry, data: Value | None, eval_set: Value | None
    ) -> Value:
        network = self.network
        if data is None:
            data = self._get_data(call, "fit", "features")
            eval_set = eval_set or self._get_data(call, "validate", "eval_set")
        parts = [to_table_lineage(part) for part in _iter_datasets(data or DataValue())]
        features = concatenate_lineages(parts, stacked=True)
        fit = graph.create_fit(
            call.site, network.entry, features, EMPTY_LINEAGE, network.parameter_taints
        )
        rows = networks.get_previously_fitted_rows(call, network, features, network.fit)
        networks.set_fit(call, network, replace(fit, warm_start_rows=rows))
        self._save_network(call, None)
        options = self.slots.get("options")
        traits = method.traits | (
            options.entry.traits if isinstance(options, TrainerOptions) else set()
        )
        is_selecting = "early-stopping" in traits or _has_monitor(self.slots.get("callbacks"))
        has_unknown_options = options is not None and not isinstance(options, TrainerOptions)
        if "calls-hooks" in self.entry.traits:
            validates = network.class_value is None or _has_hook(network, VALIDATION_HOOK)
        else:
            validates = is_selecting or "validates" in traits or has_unknown_options
        if eval_set and validates:
            self.scores = self._score_datasets(call, eval_set, "validation", is_eval_set=True)
            if is_selecting:
                call.graph.record_selection(call.site, "checkpoint selection", self.scores)
        self._run_fit_end_hooks(call)
        return DataValue()

    def _run_fit_end_hooks(self, call: CallContext) -> None:
        callbacks = self.slots.get("callbacks") if "calls-hooks" in self.entry.traits else None
        for hook in lightning.FIT_END_HOOKS:
            for callback in _list_callbacks(callbacks):
                if _has_hook(callback, hook):
                    _call_hook(call, callback, hook, self, self.network)

    def _evaluate_network(
        self, call: CallContext, method: CatalogueEntry, data: Value | None
    ) -> Value:
        role: DataRole | None = None
        if data is None:
            role = "test" if "test-rows" in method.traits else "validation"
            data = self._get_data(call, call.name, "eval_set")
        if data is None or (fit := self.network.fit) is None:
            return DataValue()
        if method.role == "predict-method":
            predictions = call.graph.record_prediction(call.site, fit, to_table_lineage(data))
            if "computes-metrics" in method.traits:
                call.graph.record_metric(call.site, [predictions])
            return DataValue(predictions)
        self.scores = self._score_datasets(call, data, role, is_eval_set=False)
        return DataValue(self.scores)

    def _score_datasets(
        self, call: CallContext, data: Value, role: DataRole | None, *, is_eval_set: bool
    ) -> Lineage:
        fit, scores = self.network.fit, EMPTY_LINEAGE
        assert fit is not None
        datasets = list(_iter_datasets(data))
        for dataset in datasets:
            lineage = to_table_lineage(dataset)
            scores = call.graph.record_score(call.site, fit, lineage, is_eval_set=is_eval_set)
            if role and len(datasets) == 1:
                call.graph.roles |= dict.fromkeys(scores.get_taints(Evaluation), role)
        return scores


def make_trainer(call: CallContext, entry: CatalogueEntry) -> TrainerValue:
    bound = call.bind(entry)
    return TrainerValue(entry, {slot: value for slot in entry.data if (value := bound.get(slot))})


def run_trainer_cli(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model `LightningCLI`. The command line chooses the subcommand, so all of them are run."""
    bound, trainer_entry = (
        call.bind(entry),
        catalogue.lookup_entry(lightning.LIBRARY.packages[0], "Trainer"),
    )
    assert trainer_entry is not None
    trainer = TrainerValue(trainer_entry, {})
    trainer.slots["callbacks"] = bound.get_parameter("callbacks") or DataValue()
    for slot in ("model", "data_module"):
        if factory := bound.get(slot):
            trainer.slots[slot] = call.invoke_callback(factory)
    if bound.get_constant("run"):
        for name in ("fit", "test"):
            trainer.call_method(CallContext(call.interpreter, call.node, name, [], {}))
    call.interpreter.fits_by_site.setdefault(call.site, [])
    members = {name: trainer.get_attribute(name) for name in ("model", "datamodule")}
    return DataValue(members={"trainer": trainer, **members})


def _has_hook(owner: Value | None, *names: str) -> bool:
    return isinstance(owner, InstanceValue | NetworkValue) and any(
        isinstance(owner.members.lookup_name(name), FunctionValue) for name in names
    )


def _call_hook(call: CallContext, owner: Value, name: str, *args: Value) -> Value:
    hook_call = CallContext(call.interpreter, call.node, name, [*args], {})
    return call.interpreter.invoke_method(owner, hook_call)


def _iter_datasets(data: Value) -> Iterator[Value]:
    """Yield `data`, or the items of a list or dict of data sets."""
    if isinstance(data, DatasetDictValue) and data.splits and not data.load_split:
        yield from data.splits.values()
    elif isinstance(data, ContainerValue) and data.is_exact and data.values:
        yield from data.values
    else:
        yield data


def _list_callbacks(callbacks: Value | None) -> list[Value]:
    return callbacks.values if isinstance(callbacks, ContainerValue) else [callbacks or DataValue()]


def _has_monitor(callbacks: Value | None) -> bool:
    """Return whether a callback selects weights by a score that is not a training score."""
    for callback in _list_callbacks(callbacks):
        if isinstance(callback, EstimatorValue) and callback.entry.role == "early-stopping":
            call = callback.constructor
            monitor = call.bind(callback.entry).get("monitor") if call else None
            if "train" not in parse_roles(get_default_string(monitor) or ""):
                return True
    return False


def _make_options(call: CallContext, entry: CatalogueEntry) -> Value:
    bound = call.bind(entry)
    return DataValue() if "**" in call.keywords else TrainerOptions(bound.entry, bound.get("path"))


HANDLERS_BY_ROLE: dict[str, Callable[[CallContext, CatalogueEntry], Value]] = {
    "trainer": make_trainer,
    "trainer-cli": run_trainer_cli,
    "trainer-options": _make_options,
}
