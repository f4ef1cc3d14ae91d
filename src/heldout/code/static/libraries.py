"""Dispatch calls of library functions and classes by their role in the catalogue."""

import ast
import posixpath
import re
from collections.abc import Callable
from functools import partial, reduce

from heldout.code import catalogue, graph
from heldout.code.catalogue import CatalogueEntry, Role, parse_names
from heldout.code.catalogue.entries import declare
from heldout.code.graph.lineage import EMPTY_LINEAGE
from heldout.code.static import (
    arrays,
    combining,
    containers,
    datasets,
    estimators,
    forecasts,
    hub_datasets,
    joins,
    network_methods,
    optimizers,
    persistence,
    polars,
    ranges,
    splits,
    trainers,
    window_functions,
)
from heldout.code.static.calls import CallContext
from heldout.code.static.indexing import PartKeyTaint
from heldout.code.static.propagation import UnknownCallTaint, combine_elementwise, to_table_lineage
from heldout.code.static.rows import RowPredicate
from heldout.code.static.table_sources import load_array_file, load_source
from heldout.code.static.unseen_values import has_restricted_domain
from heldout.code.static.values import (
    ClassValue,
    ConstantValue,
    ContainerValue,
    DataValue,
    EstimatorValue,
    FunctionValue,
    PartialValue,
    Scope,
    Value,
    get_identity,
    get_kind,
    get_string,
    get_strings,
)

_CONVERSION_FUNCTIONS = parse_names(
    "to_categorical pad_sequences tensor Tensor FloatTensor LongTensor from_numpy reshape clone"
)
_CONVERSION = declare("conversion", "conversion", "data", features="data")[0]
# Keywords with which a reader or generator selects a subset of rows.
_ROW_FILTER_KEYWORDS = parse_names(
    "skiprows sheet_name key subset filters params where start_index end_index"
)
_DATE_FIELDS = ("year", "month", "day", "hour", "minute")
_LOSS_SUFFIXES = ("loss", "entropy", "entropy_with_logits", "eq")


def lookup_entry(qualified_name: str) -> CatalogueEntry | None:
    module, _, name = qualified_name.rpartition(".")
    return catalogue.lookup_entry(module, name)


def call_function(call: CallContext, qualified_name: str) -> Value:
    package = qualified_name.partition(".")[0]
    if has_restricted_domain(call):
        call.interpreter.restricted_domain_calls.append(call)
    if qualified_name == "os.path.join" and (parts := get_strings(ContainerValue(call.args))):
        return ConstantValue(posixpath.join(*parts))
    if package in catalogue.get_packages("display") and not lookup_entry(qualified_name):
        estimators.record_implicit_metric(call, call.all_arguments, display_only=True)
        return DataValue()
    if entry := lookup_entry(qualified_name):
        return call_entry(call, entry)
    is_loss = package in catalogue.get_packages("losses") and call.name.endswith(_LOSS_SUFFIXES)
    if ".metrics." in qualified_name or is_loss:
        estimators.record_implicit_metric(call, call.all_arguments)
    if handler := _HANDLERS_BY_NAME.get(call.name):
        return handler(call)
    if call.name in catalogue.AUGMENTERS and (image := _augment_image(call)):
        return image
    if call.name in catalogue.SINGLE_ROW_READERS and call.interpreter.loop_depth:
        return DataValue(kind="row")
    if qualified_name.endswith(catalogue.MODEL_LOADERS):
        return persistence.load_model(call)
    if qualified_name.endswith(catalogue.MODEL_SAVERS):
        return persistence.save_model(
            call, call.get_argument(0), call.get_argument(1, "file", "filename")
        )
    if call.name in _CONVERSION_FUNCTIONS:
        return arrays.convert_data(call, _CONVERSION)
    filters_rows = package in catalogue.get_packages("row-filters") and _ROW_FILTER_KEYWORDS & set(
        call.keywords
    )
    if package in catalogue.get_packages("elementwise") and not filters_rows:
        return arrays.call_function(call, qualified_name)
    return call_unknown_function(call, qualified_name)


def call_entry(call: CallContext, entry: CatalogueEntry) -> Value:
    entry = call.bind(entry).entry
    return _HANDLERS_BY_ROLE[entry.role](call, entry)


def call_unknown_function(call: CallContext, name: str) -> Value:
    """Model an unknown function, which returns the same subset of rows for equal arguments."""
    if call.name.endswith(catalogue.METRIC_SUFFIXES) and len(call.all_arguments) > 1:
        scores = estimators.record_metric(call)
        if scores is not EMPTY_LINEAGE:
            return DataValue(scores)
    estimators.record_implicit_metric(call, call.all_arguments)
    result = combine_elementwise(
        value for value in call.all_arguments if not getattr(value, "keys", None)
    )
    if result.rows is not None and result.kind != "row":
        other_arguments = (
            get_identity(value) for value in call.all_arguments if not value.to_lineage().rows
        )
        key = (name, *other_arguments)
        rows = ranges.skip_warm_up(result.rows, key).where(RowPredicate(key))
        taints = frozenset({UnknownCallTaint(call.site, call.name or "The function", result.rows)})
        result.lineage = result.lineage.with_rows(rows).with_unknown_columns().add_taints(taints)
    return result


def call_method_on_unknown(call: CallContext, owner: DataValue) -> Value | None:
    """Model methods that identify their receiver, such as a random generator or Optuna study."""
    if owner.lineage is not EMPTY_LINEAGE:
        return None
    reader = catalogue.lookup_table_method(call.name)
    if reader and reader.role == "source" and _has_attribute(call.node, "read"):
        return load_source(call, reader)
    if call.name in arrays.RANDOM_GENERATORS:
        return arrays.generate_synthetic_data(call)
    if call.name in catalogue.AUGMENTERS:
        return _augment_image(call)
    if call.name == "shuffle" and call.args:
        return arrays.shuffle_arrays(call)
    if (method := catalogue.lookup_method(None, call.name)) and method.role == "optimize-method":
        owner.lineage = optimizers.call_optimizer(call, method).to_lineage()
        return owner
    return None


def _has_attribute(node: ast.expr, name: str) -> bool:
    return any(isinstance(part, ast.Attribute) and part.attr == name for part in ast.walk(node))


def _augment_image(call: CallContext) -> DataValue | None:
    image = call.get_argument(0)
    if not isinstance(image, DataValue) or image.kind != "row":
        return None
    return DataValue(image.lineage, "row", is_augmented=True)


def _combine_tables(call: CallContext, entry: CatalogueEntry) -> Value:
    arguments = call.bind(entry)
    first = arguments.get("features") or call.get_or_unknown(0)
    parts = containers.get_parts(first)
    if "other" in entry.data:
        parts = [first, arguments.get("other") or DataValue()]
    if entry.role == "column-stack" or not call.is_along_rows(2 if "other" in entry.data else 1):
        return joins.join_tables(call, parts, entry)
    table = combining.concatenate_rows(call, parts)
    keys = get_strings(arguments.get("keys")) or ()
    part_rows = (part.rows for part in parts if isinstance(part, DataValue))
    tags = (PartKeyTaint(key, rows) for key, rows in zip(keys, part_rows, strict=False) if rows)
    return DataValue(table.lineage.add_taints(frozenset(tags)))


def _call_metric(call: CallContext, entry: CatalogueEntry) -> Value:
    scores = estimators.record_metric(call)
    if "returns-thresholds" in entry.traits:  # Thresholds are predicted values, not scores.
        return ContainerValue([DataValue(scores), DataValue(scores), DataValue()])
    return DataValue(scores)


def _call_backtest(call: CallContext, entry: CatalogueEntry) -> Value:
    arguments = call.bind(entry)
    return forecasts.call_backtest(call, estimators.to_estimator(arguments.get("model")), arguments)


def _make_partial(call: CallContext, entry: CatalogueEntry) -> Value:
    function = call.bind(entry).get("function") or DataValue()
    if "ignores-arguments" in entry.traits:
        return function
    return PartialValue(function, call.args[1:], call.keywords)


def _call_model_metric(call: CallContext, entry: CatalogueEntry) -> Value:
    model, data = map(call.bind(entry).get, ("model", "features"))
    fit = estimators.to_estimator(model).fit
    if not fit or not data:
        return DataValue()
    return DataValue(call.graph.record_score(call.site, fit, to_table_lineage(data)))


def _fit_transform(call: CallContext, entry: CatalogueEntry) -> Value:
    data = call.bind(entry).get("features") or DataValue()
    lineage = to_table_lineage(data)
    if call.is_along_rows(None) and get_kind(data) != "row":
        lineage = graph.apply_transform(graph.create_fit(call.site, entry, lineage), lineage)
    result = data.with_lineage(lineage) if isinstance(data, DataValue) else DataValue(lineage)
    return ContainerValue([result, DataValue()]) if "returns-parameter" in entry.traits else result


def _call_label_statistic(call: CallContext, entry: CatalogueEntry) -> Value:
    fit = graph.create_fit(call.site, entry, to_table_lineage(call.bind(entry).get("features")))
    return DataValue.from_taints(fit.fit_taints)


def _call_resample(call: CallContext, entry: CatalogueEntry) -> Value:
    with_replacement = call.bind(entry).get_constant("replace") is not False
    tables = (DataValue(to_table_lineage(value)) for value in call.args)
    samples: list[Value] = [
        combining.sample_rows(call, t, replace=with_replacement, all_rows=False) for t in tables
    ]
    return samples[0] if len(samples) == 1 else ContainerValue(samples)


def _train_model(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model a function that fits a new model and returns it."""
    arguments = call.bind(entry)
    name = "the booster" if entry.name == "train" and "settings" in entry.data else entry.name
    estimator = estimators.make_estimator(call, entry.with_name(name).with_role("model"))
    data, labels = arguments.get("features"), arguments.get("target")
    estimators.fit_estimator(call, estimator, data, labels, arguments)
    return estimator


def _display_model(call: CallContext, entry: CatalogueEntry) -> Value:
    estimators.record_inspection(call.graph, estimators.to_estimator(call.bind(entry).get("model")))
    return DataValue()


def _make_formula_model(call: CallContext, entry: CatalogueEntry) -> Value:
    arguments = call.bind(entry)
    table = to_table_lineage(arguments.get("features"))
    formula_sides = (get_string(arguments.get("formula")) or "").partition("~")[::2]
    targets, inputs = (
        re.findall(r"\b[^\W\d]\w*\b(?![(.])", formula_side) for formula_side in formula_sides
    )
    features = table.select_columns(inputs) if inputs else table.with_unknown_columns()
    bound_data = (DataValue(features), DataValue(table.select_columns(targets)))
    return EstimatorValue(
        entry.with_role("model"), bound_data=bound_data, input_columns=tuple(inputs)
    )


def _make_date(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model a constant date as its ISO 8601 text, which slices and comparisons can order."""
    fields = [call.get_constant(index, name) for index, name in enumerate(_DATE_FIELDS)]
    integer_count = sum(type(field) is int for field in fields)
    if integer_count != len(call.all_arguments) or not all(fields[:3]):
        return call_unknown_function(call, entry.name)
    return ConstantValue("{:04}-{:02}-{:02} {:02}:{:02}".format(*(field or 0 for field in fields)))


def _make_named_tuple(call: CallContext) -> Value:
    field_names = " ".join(get_strings(call.get_argument(1, "field_names")) or ())
    fields = tuple(field_names.replace(",", " ").split())
    return ClassValue(call.get_string(0) or "", Scope(), (), fields)


def _call_reduce(call: CallContext) -> Value:
    function, values = (call.get_argument(0), containers.get_elements(call.get_or_unknown(1))[0])
    if not isinstance(function, FunctionValue) or not values:
        return call_unknown_function(call, call.name)
    return reduce(partial(call.invoke_callback, function), [*call.args[2:], *values])


_HANDLERS_BY_NAME: dict[str, Callable[[CallContext], Value]] = {
    "namedtuple": _make_named_tuple,
    "reduce": _call_reduce,
}
_HANDLERS_BY_ROLE: dict[Role, Callable[[CallContext, CatalogueEntry], Value]] = {
    **dict.fromkeys(estimators.ESTIMATOR_ROLES, estimators.make_estimator),
    **dict.fromkeys(catalogue.SPLITTER_ROLES, splits.make_splitter),
    "split": splits.split_train_test,
    "cross-validate": splits.cross_validate,
    "cross-predict": splits.cross_validate,
    "train-folds": splits.cross_validate_booster,
    "train": _train_model,
    "formula-model": _make_formula_model,
    "metric": _call_metric,
    "optimizer": optimizers.call_optimizer,
    "backtest": _call_backtest,
    "partial": _make_partial,
    "date": _make_date,
    "shuffle": lambda call, _: arrays.shuffle_arrays(call),
    "window": arrays.make_window_view,
    "elementwise": lambda call, _: combine_elementwise(call.all_arguments),
    "array-file": load_array_file,
    **window_functions.HANDLERS_BY_ROLE,
    "centred-filter": arrays.apply_centred_filter,
    "column-expression": polars.make_column_expression,
    "random-generator": lambda *_: DataValue(kind="generator"),
    "row-source": lambda call, _: DataValue(kind="row" if call.interpreter.loop_depth else "plain"),
    "model-metric": _call_model_metric,
    "fit-transform": _fit_transform,
    "label-statistic": _call_label_statistic,
    "model-display": _display_model,
    "display": lambda *_: DataValue(),
    "conversion": arrays.convert_data,
    "resample": _call_resample,
    **datasets.HANDLERS_BY_ROLE,
    **hub_datasets.HANDLERS_BY_ROLE,
    **network_methods.HANDLERS_BY_ROLE,
    **trainers.HANDLERS_BY_ROLE,
    "source": load_source,
    "stack": _combine_tables,
    "column-stack": _combine_tables,
}
