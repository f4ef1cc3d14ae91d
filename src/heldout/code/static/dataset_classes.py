"""Instances of the program's own `Dataset`, `Sequence` and loader classes."""

import ast
import re
from dataclasses import replace

from heldout.code.graph.lineage import FitTaint, Lineage, ShiftTaint
from heldout.code.graph.role_names import parse_roles
from heldout.code.static import datasets
from heldout.code.static.calls import CallContext
from heldout.code.static.origins import get_path_text, is_filtered, is_text
from heldout.code.static.propagation import get_rows
from heldout.code.static.ranges import collect_samples
from heldout.code.static.rows import RowPredicate, SymbolicRows
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    FunctionValue,
    InstanceValue,
    Origin,
    Value,
    get_identity,
)

# Constructor parameters that change how a row is returned, but not which rows exist.
_ROW_INDEPENDENT_PATTERN = re.compile(
    r"self$|trans|tfm|aug|token|process|shuffle|batch|device|download|workers|max_len|vocab"
)
_BASE_MEMBER = "<base data set>"
_DATASET_ROLES = ("dataset-class", "dataset", "loader", "directory-source", "subset")


def instance_to_dataset(call: CallContext, instance: InstanceValue) -> DatasetValue | None:
    """Return the data set that `instance` is, or None if its class is not a data set.

    The rows are those of the attribute that `__len__` measures. If that is unknown, the
    constructor's arguments identify them.
    """
    if not _is_dataset(call, instance):
        return None
    if base := _get_base_dataset(call, instance):
        return replace(base, instance=instance)
    table, is_whole = _find_row_attribute(call, instance)
    item = _get_item_lineage(call, instance)
    arguments = _get_row_arguments(call, instance)
    lineage = table.to_lineage() if table else item
    if lineage.rows and item.rows and get_rows(item).depends_on_position:
        item = collect_samples(item)  # The first rows of a range are only a window's context.
        lineage = (
            lineage.with_rows(get_rows(item)) if get_rows(item) & get_rows(lineage) else lineage
        )
    if getattr(table, "kind", None) == "index" and item.rows and not get_rows(item).is_synthetic:
        lineage = item._replace(history=tuple(dict.fromkeys(item.history + lineage.history)))
    origin = getattr(table, "origin", None)
    if lineage.rows is None and origin and is_whole and not is_filtered(origin):
        lineage = Lineage(SymbolicRows.from_source(origin))
    elif lineage.rows is None or (
        get_rows(lineage).is_synthetic and any(map(is_text, arguments.values()))
    ):
        lineage = Lineage(SymbolicRows.from_source(_build_origin(instance, table, arguments)))
    elif not _are_rows_complete(call, lineage, is_whole):
        options = [value for value in arguments.values() if not value.to_lineage().rows]
        if options:
            predicate = RowPredicate(tuple(map(get_identity, options)))
            lineage = lineage.with_rows(get_rows(lineage).where(predicate))
    applied = [taint for taint in item.taints if isinstance(taint, FitTaint | ShiftTaint)]
    dataset = datasets.make_dataset(lineage.add_taints(frozenset(applied)))
    parent = instance.members.names.get("dataset")
    return replace(
        dataset, instance=instance, parent=parent if isinstance(parent, DatasetValue) else None
    )


def initialize_base_dataset(call: CallContext, instance: InstanceValue) -> None:
    """Model the constructor of a library's data set, from which the instance's class derives."""
    if entry := instance.class_value.find_base_entry("directory-source", "subset"):
        instance.members.names[_BASE_MEMBER] = datasets.HANDLERS_BY_ROLE[entry.role](call, entry)


def _get_base_dataset(call: CallContext, instance: InstanceValue) -> DatasetValue | None:
    """Return the base class's data set, unless the class may change its rows."""
    if instance.members.lookup_name("__init__") is None:
        initialize_base_dataset(call, instance)
    base = instance.members.names.get(_BASE_MEMBER)
    changes_rows = instance.members.lookup_name("__len__") or any(
        name in instance.members.names for name in ("data", "samples", "imgs", "indices")
    )
    return base if isinstance(base, DatasetValue) and not changes_rows else None


def _is_dataset(call: CallContext, instance: InstanceValue) -> bool:
    class_value = instance.class_value
    if class_value.find_base_entry(*_DATASET_ROLES) or any(
        base.endswith("Dataset") for base in class_value.library_bases
    ):
        return True
    lookup_member = class_value.members.lookup_name
    wraps_dataset = any(isinstance(value, DatasetValue) for value in call.all_arguments)
    is_sequence = lookup_member("__getitem__") and lookup_member("__len__")
    has_data = "data" in class_value.name.lower() or wraps_dataset
    return bool((is_sequence and has_data) or (wraps_dataset and lookup_member("__iter__")))


def _find_row_attribute(call: CallContext, instance: InstanceValue) -> tuple[Value | None, bool]:
    """Return the attribute that holds the rows, and whether `__len__` counts all of them."""
    method, members = instance.members.lookup_name("__len__"), instance.members.names
    nodes = list(ast.walk(method.node)) if isinstance(method, FunctionValue) else []
    names = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    measured = [members[name] for name in names if name in members]
    tables = [value for value in measured if value.to_lineage().rows]
    counted = [getattr(value, "referenced_rows", None) for value in measured]
    tables += (
        value for value in members.values() if value.to_lineage().rows in filter(None, counted)
    )
    if tables:
        return tables[0], not any(isinstance(node, ast.If | ast.IfExp) for node in nodes)
    for value in measured:  # An unknown object, or a list of paths or records.
        for _ in range(2):
            value = value.values[0] if isinstance(value, ContainerValue) and value.values else value
        if isinstance(value, DataValue) and value.origin:
            return value, len(names) == 1
    candidates = [*members.values(), *call.all_arguments]
    tables = [
        value
        for value in candidates
        if (lineage := value.to_lineage()).rows and not get_rows(lineage).is_synthetic
    ]
    # Of several tables that are not all arguments, only `__getitem__` shows which one is used.
    is_ambiguous = len({value.to_lineage().rows for value in tables}) > 1 and not any(
        tables[0].to_lineage().rows == value.to_lineage().rows for value in call.all_arguments
    )
    if not tables or is_ambiguous:
        return None, False
    return tables[0], isinstance(tables[0], DatasetValue) and not nodes


def _get_item_lineage(call: CallContext, instance: InstanceValue) -> Lineage:
    if not isinstance(instance.members.lookup_name("__getitem__"), FunctionValue):
        return Lineage()
    index = DataValue(kind="position")
    item_call = CallContext(call.interpreter, call.node, "__getitem__", [index], {})
    call.interpreter.loop_depth += 1
    try:
        item = call.interpreter.invoke_method(instance, item_call)
    finally:
        call.interpreter.loop_depth -= 1
    if isinstance(item, ContainerValue) and item.values:
        item = item.values[0]
    # A statistic of one window describes that sample alone.
    lineage, table = item.to_lineage(), ContainerValue(list(instance.members.names.values()))
    own = lineage.fit_taints - frozenset().union(*map(_get_fit_taints, table.values))
    per_sample = {taint for taint in own if _is_inside_class(taint, instance)}
    return Lineage(lineage.rows, lineage.taints - per_sample, history=lineage.history)


def _get_fit_taints(value: Value) -> frozenset[object]:
    fit = getattr(value, "fit", None)
    return fit.fit_taints if fit else value.to_lineage().fit_taints


def _is_inside_class(taint: FitTaint, instance: InstanceValue) -> bool:
    method = instance.members.lookup_name("__getitem__")
    assert isinstance(method, FunctionValue)
    location = taint.site.location
    lines = range(method.node.lineno, (method.node.end_lineno or 0) + 1)
    is_same_cell = (location.path, location.cell) == (method.cell.path, method.cell.number)
    return is_same_cell and location.line in lines


def _get_row_arguments(call: CallContext, instance: InstanceValue) -> dict[str, Value]:
    """Return the constructor's arguments that may select rows, by parameter name."""
    initializer = instance.members.lookup_name("__init__")
    names: list[str] = [str(index) for index in range(len(call.args))]
    defaults: dict[str, Value] = {}
    if isinstance(initializer, FunctionValue):
        parameters = [parameter.arg for parameter in initializer.node.args.args[1:]]
        names, defaults = parameters + names[len(parameters) :], initializer.defaults
    arguments = defaults | dict(zip(names, call.args, strict=False)) | call.keywords
    order = {name: index for index, name in enumerate(names)}
    return {
        name: arguments[name]
        for name in sorted(arguments, key=lambda name: (order.get(name, len(order)), name))
        if not _ROW_INDEPENDENT_PATTERN.search(name)
    }


def _are_rows_complete(call: CallContext, lineage: Lineage, is_whole: bool) -> bool:
    """Return whether no unresolved condition in the class can have selected among these rows."""
    is_argument = any(value.to_lineage().rows == lineage.rows for value in call.all_arguments)
    is_filtered = any(region.predicates for region in get_rows(lineage).regions)
    return is_whole and (is_argument or not is_filtered)


def _build_origin(
    instance: InstanceValue, table: Value | None, arguments: dict[str, Value]
) -> Origin:
    texts = {name: _describe_argument(value) for name, value in arguments.items()}
    origin = getattr(table, "origin", None)
    paths = (texts[name] for name, value in arguments.items() if is_text(value))
    path = origin.path if origin else next(paths, f"<{id(instance.class_value)}>")
    if origin and parse_roles(path):  # The path names one split, which the arguments may divide.
        return Origin(path, (f"<{id(instance)}>",))
    operations = (f"{name}={text}" for name, text in texts.items())
    return Origin(path, (*(origin.operations if origin else ()), *operations))


def _describe_argument(value: Value) -> str:
    if isinstance(value, ContainerValue):
        return " ".join(map(get_path_text, value.values))
    return (
        get_path_text(value) if isinstance(value, ConstantValue | DataValue) else f"<{id(value)}>"
    )
