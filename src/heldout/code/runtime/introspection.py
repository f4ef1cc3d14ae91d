"""Maps live estimators and splitters to catalogue entries."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from heldout.code import catalogue
from heldout.code.catalogue import BoundArguments, CatalogueEntry, operations
from heldout.code.graph import DEFAULT_SPLITTER, Fit, SplitterSpec
from heldout.code.graph.lineage import Lineage
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.values import has_type, is_integer

_INPUT_METADATA_ATTRIBUTES = {"n_features_in_", "feature_names_in_"}


def lookup_instance_entry(value: Any) -> CatalogueEntry | None:
    entries = (
        catalogue.lookup_entry(str(base.__module__), base.__name__) for base in type(value).__mro__
    )
    return next(filter(None, entries), None)


def resolve_instance_entry(value: Any) -> CatalogueEntry | None:
    """Return the entry of `value`, with the conditions on its constructor's arguments applied."""
    entry = lookup_instance_entry(value)
    if entry is None or not entry.conditions:
        return entry
    attributes = getattr(value, "__dict__", {})
    nested = (attributes.get(name) or {} for name in operations.PARAMETER_ATTRIBUTES)
    settings = {name: item for part in (attributes, *nested) for name, item in part.items()}
    return BoundArguments(entry, (), settings).entry


def lookup_call_entry(call: TracedCall, fit: Fit | None = None) -> CatalogueEntry | None:
    """Return the entry of the called function, class, method or callable object.

    `fit` belongs to the receiver. A results object has the methods of the model that returned it.
    """
    owner, function = call.owner, call.function
    if issubclass(type(owner), type):
        return catalogue.lookup_entry(f"{owner.__module__}.{owner.__name__}", call.name)
    if owner is not None:
        if call.package in operations.CONTAINER_PACKAGES:
            return None
        return catalogue.lookup_method(
            resolve_instance_entry(owner) or (fit.entry if fit else None), call.name
        )
    if call.name == "__call__":
        entry = lookup_instance_entry(function)
        return entry.methods.get(call.name) if entry else None
    module = str(getattr(function, "__module__", None) or call.package)
    if call.is_user_function:
        return catalogue.lookup_user_entry(module, call.name)
    return catalogue.lookup_entry(module, call.name)


def iter_pipeline_steps(pipeline: Any) -> Iterator[Any]:
    entry = lookup_instance_entry(pipeline)
    if entry and entry.role == "pipeline":
        keys = "steps", "transformers_", "transformers", "transformer_list"
        steps = next(filter(None, map(vars(pipeline).get, keys)), ())
        yield from (step for _, step, *_ in steps if hasattr(step, "fit"))


def get_frozen_steps(model: Any) -> list[Any]:
    """Return the parts that `fit` does not refit: Keras layers and frozen pipeline steps."""
    if hasattr(type(model), "layers"):
        return [part for layer in model.layers for part in (layer, *get_frozen_steps(layer))]
    steps = iter_pipeline_steps(model)
    return [step.estimator for step in steps if has_type(step, "sklearn", "FrozenEstimator")]


def infer_entry(estimator: Any, has_labels: bool) -> CatalogueEntry:
    entry, name = resolve_instance_entry(estimator), type(estimator).__name__
    if entry and entry.role == "pipeline":
        steps = iter_pipeline_steps(estimator)
        return catalogue.get_pipeline_entry(infer_entry(step, has_labels) for step in steps)
    if entry:
        return entry.with_name(name).with_role("model" if entry.effect == "train" else entry.role)
    if hasattr(estimator, "best_params_"):
        return CatalogueEntry(name, "search")
    if hasattr(estimator, "predict"):
        return CatalogueEntry(name, "model" if has_labels else "clusterer")
    fitted_attributes = {key for key in getattr(estimator, "__dict__", ()) if key.endswith("_")}
    is_stateful = fitted_attributes - _INPUT_METADATA_ATTRIBUTES
    return CatalogueEntry(name, "unsupervised" if is_stateful else "stateless")


def select_used_columns(estimator: Any, data: Lineage) -> Lineage:
    """Return `data` without the columns that `estimator` is known to ignore."""
    entry = lookup_instance_entry(estimator)
    if not data.column_taints or entry is None:
        uses_all_columns = estimator is None or hasattr(estimator, "predict")
        return data if uses_all_columns else data.with_unknown_columns()
    attributes = getattr(estimator, "__dict__", {})
    if entry.role == "search":
        return select_used_columns(attributes.get("estimator"), data)
    if entry.role == "pipeline" and "steps" in attributes:
        for step in iter_pipeline_steps(estimator):
            data = select_used_columns(step, data)
            if "transformers" in vars(step):
                break
        return data
    if "transformers" in attributes:
        return _select_transformer_columns(attributes, data)
    may_drop_columns = not entry.traits.isdisjoint({"selects-columns", "may-select-columns"})
    return data.with_unknown_columns() if may_drop_columns else data


def _select_transformer_columns(attributes: Mapping[str, Any], data: Lineage) -> Lineage:
    used, dropped = list[str](), list[str]()
    for _, step, columns in attributes.get("transformers_") or attributes["transformers"]:
        names = [columns] if isinstance(columns, str) else columns
        if not hasattr(names, "__iter__") or any(name not in data.column_taints for name in names):
            return data.with_unknown_columns()
        (dropped if isinstance(step, str) and step == "drop" else used).extend(names)
    if attributes.get("remainder") != "drop":
        used += [name for name in data.column_taints if name not in dropped]
    return data.select_columns(used)._replace(other_columns=data.other_columns)


def get_splitter_spec(cv: Any) -> SplitterSpec | None:
    """Describe `cv`, or return None for user-defined folds."""
    if cv is None or is_integer(cv):
        return DEFAULT_SPLITTER
    entry = resolve_instance_entry(cv)
    if entry is None or entry.role not in catalogue.SPLITTER_ROLES:
        return None
    gap = getattr(cv, "gap", 0) if entry.role == "time-folds" else None
    is_subclass = catalogue.lookup_entry(str(type(cv).__module__), type(cv).__name__) is None
    return None if is_subclass else SplitterSpec(entry, getattr(cv, "shuffle", False) is True, gap)


def parse_formula(formula: str, data: Lineage) -> tuple[Lineage, Lineage]:
    """Return the lineage of the target and of the features in `"y ~ a + log(b)"`."""

    def select_terms(side: str) -> Lineage:
        patterns = {name: rf"(?<!\w){re.escape(name)}(?!\w)" for name in data.column_taints}
        return data.select_columns(name for name in patterns if re.search(patterns[name], side))

    left, _, right = formula.partition("~")
    return select_terms(left), select_terms(right)
