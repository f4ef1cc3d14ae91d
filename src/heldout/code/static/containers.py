"""Abstract semantics of Python's built-in functions and containers."""

import ast
from collections.abc import Callable
from copy import copy

from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import EMPTY_LINEAGE, Lineage, SplitEvent, drop_origins
from heldout.code.static import arrays, combining, ranges, splits, statistics
from heldout.code.static.calls import CallContext
from heldout.code.static.indexing import count_rows, get_subscript
from heldout.code.static.networks import has_network_output
from heldout.code.static.origins import (
    ITERATION,
    derive_member,
    get_default_string,
    restrict_origin,
)
from heldout.code.static.propagation import combine_elementwise, get_rows, select_most_informative
from heldout.code.static.rows import RowPredicate, SymbolicRows, SyntheticSource
from heldout.code.static.slicing import SliceValue
from heldout.code.static.values import (
    BatchValue,
    ConstantValue,
    ContainerValue,
    DataKind,
    DatasetValue,
    DataValue,
    GeneratorValue,
    ImportedName,
    InstanceValue,
    LibraryObject,
    Scope,
    SplitterValue,
    Value,
    get_constant,
    get_identity,
    get_kind,
)

_MAX_UNROLLED_RANGE = 3
_ALL_INDICES = SymbolicRows.from_source(SyntheticSource(grid=True))


def get_elements(value: Value) -> tuple[list[Value], bool]:
    """Return the values that iterating over `value` yields, and whether they are complete."""
    if isinstance(value, ContainerValue):
        return (value.values if value.keys is None else value.keys)[:], value.is_exact
    if isinstance(value, DatasetValue):
        return [BatchValue.from_dataset(value)], False
    if isinstance(value, LibraryObject):
        return value.get_keys(), False
    if isinstance(value, DataValue) and value.origin and value.lineage is EMPTY_LINEAGE:
        return [derive_member(value, ConstantValue(ITERATION), DataValue())], False
    if isinstance(value, SplitterValue):  # Before scikit-learn 0.18, splitters were iterable.
        split = SplitEvent(value.site, value.splitter.entry.name, value.splitter.shuffled)
        return [splits.make_fold(value, _ALL_INDICES, split)], False
    if not isinstance(value, DataValue) or value.lineage.other_columns != "some":
        return [DataValue()], False
    if value.kind == "groups":
        return [ContainerValue([DataValue(), DataValue(value.lineage)])], False
    if value.rows is None:
        return [DataValue(value.lineage)], False
    kind: DataKind = "position" if value.kind == "index" else "row"
    return [DataValue(value.lineage, kind, number=value.number)], False


def get_parts(value: Value) -> list[Value]:
    """Return the tables in a list of them, or the one table that `value` is."""
    return value.values if isinstance(value, ContainerValue) else [value]


def unpack_value(value: Value, count: int) -> list[Value]:
    """Unpack `value` into `count` values. The parts of a table are assumed to be disjoint."""
    if isinstance(value, DatasetValue):
        value = BatchValue.from_dataset(value)
    if isinstance(value, BatchValue):
        return [value.values[index == 1] for index in range(count)]
    if isinstance(value, InstanceValue) and value.class_value.fields:  # A named tuple.
        value = ContainerValue(
            [value.members.lookup_name(name) or DataValue() for name in value.class_value.fields]
        )
    if isinstance(value, ContainerValue) and value.keys is None and value.values:
        if len(value.values) == count:
            return value.values[:]
        if not value.is_exact:
            return [select_most_informative(value.values)] * count
    if not isinstance(value, DataValue):
        return [DataValue() for _ in range(count)]
    if (
        value.rows is None
        or value.kind == "row"
        or value.lineage.get_taints(Evaluation)
        or has_network_output([value])
    ):
        return [value.copy() for _ in range(count)]
    predicates = (RowPredicate((value, index)) for index in range(count))
    return [value.where(predicate) for predicate in predicates]


def get_item(items: ContainerValue, key: Value) -> Value | None:
    """Return the item at `key`, or None if the list should be indexed as a table."""
    if (index := items.find_index(key)) is not None:
        return items.values[index]
    if isinstance(key, SliceValue) and items.is_exact and key.stride is None:
        lower, upper = (bound and bound[1] for bound in (key.lower, key.upper))
        if isinstance(lower, int | None) and isinstance(upper, int | None):
            return ContainerValue(items.values[lower:upper])
    if not items.values or (items.keys is None and _contains_rows(items)):
        return None
    selects_rows = isinstance(key, SliceValue) or key.to_lineage().rows is not None
    if selects_rows and items.keys is None and getattr(items.values[0], "origin", None):
        return None  # A list of paths or records.
    if isinstance(key, SliceValue):
        return ContainerValue(
            [_slice_element(value, key) for value in items.values], is_exact=False
        )
    selected = select_most_informative(items.values)
    if isinstance(selected, ConstantValue | DataValue):
        return DataValue(selected.to_lineage().add_taints(drop_origins(key.to_lineage().taints)))
    return selected


def _slice_element(value: Value, key: SliceValue) -> Value:
    """Restrict the rows of `value`, which represents every element of a sliced list."""
    if isinstance(value, ContainerValue):
        return ContainerValue(
            [_slice_data(cell, key) for cell in value.values], value.is_exact, value.keys
        )
    return _slice_data(value, key)


def _slice_data(value: Value, key: SliceValue) -> Value:
    return get_subscript(value, key) if isinstance(value, DataValue) and value.rows else value


def call_method(call: CallContext, items: ContainerValue) -> Value:
    name, first = call.name, call.get_or_unknown(0)
    is_unconditional = not (call.interpreter.branch_depth or call.interpreter.loop_depth)
    if name in ("append", "add", "insert") and call.args:
        _append_item(call, items, call.args[-1])
        items.is_exact &= is_unconditional and name != "insert"
    elif name == "update" and isinstance(first, ContainerValue) and first.keys:
        for key, value in zip(first.keys, first.values, strict=True):
            items.set_item(key, value)
    elif name == "extend" and items.keys is None:
        values, is_exact = get_elements(first)
        for value in values:
            _append_item(call, items, value)
        items.is_exact &= is_exact and is_unconditional
    elif name in ("remove", "pop", "clear"):
        return _remove_item(call, items)
    elif name in ("items", "values", "keys") and items.keys is not None:
        pairs: list[Value] = [
            ContainerValue([*pair]) for pair in zip(items.keys, items.values, strict=True)
        ]
        return ContainerValue(
            {"items": pairs, "values": items.values, "keys": items.keys}[name][:], items.is_exact
        )
    elif name == "sort":
        items.is_sorted = True
    elif name == "copy":
        return ContainerValue(items.values[:], items.is_exact, copy(items.keys), items.rows)
    elif name == "get":
        return get_item(items, first) or DataValue()
    elif name == "index":
        return statistics.select_best(call, items) if first.to_lineage().taints else DataValue()
    return DataValue()


def _contains_rows(items: ContainerValue) -> bool:
    first = items.values[0]
    return not items.is_exact and get_kind(first) in ("row", "position")


def _append_item(call: CallContext, items: ContainerValue, value: Value) -> None:
    if isinstance(value, ConstantValue) and (prediction := call.interpreter.branch_prediction):
        items.add_item(DataValue(prediction, "row"))  # The constant is the predicted class.
        return
    items.add_item(_track_augmented_copy(call, items, _filter_appended_rows(call, value)))


def _filter_appended_rows(call: CallContext, value: Value) -> Value:
    """Restrict the rows of `value` if it is appended conditionally in a loop."""
    lineage = value.to_lineage()
    if call.interpreter.branch_depth and call.interpreter.loop_depth:
        value = restrict_origin(value, call.node)
    if not (call.interpreter.branch_depth and call.interpreter.loop_depth and lineage.rows):
        return value
    cells = value.values if isinstance(value, ContainerValue) else [value]
    kinds = [cell.kind for cell in cells if isinstance(cell, DataValue) and cell.rows]
    if kinds and kinds[0] in ("row", "position"):
        return DataValue(
            lineage.with_rows(get_rows(lineage).where(RowPredicate(call.site))), kinds[0]
        )
    return value


def _track_augmented_copy(call: CallContext, items: ContainerValue, value: Value) -> Value:
    """Record a resampling if a loop appends one row twice, or a changed copy of it."""
    if not isinstance(value, DataValue) or value.kind != "row" or call.interpreter.branch_depth:
        return value
    originals = [
        item for item in items.values if isinstance(item, DataValue) and item.kind == "row"
    ]
    is_augmented = value.is_augmented and any(
        item.rows == value.rows and not item.is_augmented for item in originals
    )
    is_repeated = False
    if value.rows and call.interpreter.loop_depth > items.loop_depth:
        appended = call.interpreter.appended_rows.setdefault((id(items), value.rows), [])
        origins = value.lineage.origins
        is_repeated = any(other <= origins for other in appended)
        appended.append(origins)
    if not (is_augmented or is_repeated) or value.lineage.get_taints(Evaluation):
        return value
    rows = value.rows or SymbolicRows.from_source()
    return combining.resample_rows(call, "Augmentation", value, rows)


def _remove_item(call: CallContext, items: ContainerValue) -> Value:
    key = call.get_argument(0) or ConstantValue(-1)
    index = items.find_index(key)
    if call.name == "remove":
        identities = [*map(get_identity, items.values)]
        index = identities.index(get_identity(key)) if get_identity(key) in identities else None
    if index is None or call.name == "clear":
        items.is_exact = False
        return DataValue()
    if items.keys is not None:
        del items.keys[index]
    return items.values.pop(index)


def _call_range(call: CallContext) -> Value:
    bounds = [get_constant(bound) for bound in call.args]
    numbers = [bound for bound in bounds if type(bound) is int]
    if 0 < len(numbers) == len(bounds) < 3 and not range(*numbers)[_MAX_UNROLLED_RANGE:]:
        return ContainerValue([ConstantValue(number) for number in range(*numbers)])
    covers_all_rows = len(call.args) == 1 and get_kind(call.args[0]) == "count"
    predicate = RowPredicate(tuple(map(get_identity, call.args)))
    rows = _ALL_INDICES if covers_all_rows else _ALL_INDICES.where(predicate)
    indices = DataValue(Lineage(rows), "index", number=ranges.make_counter(call.args))
    if not covers_all_rows and len(call.args) in (1, 2):
        lower, upper = [None, *((value, get_identity(value)) for value in call.args)][-2:]
        indices.span = SliceValue(lower, upper, None, call.site)
    return indices


def _call_enumerate(call: CallContext) -> Value:
    values, is_exact = get_elements(call.get_or_unknown(0))
    has_constant_indices = is_exact and len(call.all_arguments) == 1
    indices = (
        ConstantValue(position) if has_constant_indices else DataValue(kind="position")
        for position in range(len(values))
    )
    return ContainerValue(
        [ContainerValue([*pair]) for pair in zip(indices, values, strict=True)], is_exact
    )


def _call_zip(call: CallContext) -> Value:
    columns = [get_elements(value) for value in call.args]
    if not all(values for values, _ in columns):
        return DataValue()
    lengths = [len(values) for values, is_exact in columns if is_exact]
    rows = (
        ContainerValue([values[min(index, len(values) - 1)] for values, _ in columns])
        for index in range(min(lengths, default=1))
    )
    return ContainerValue(list(rows), len(lengths) == len(columns))


def _call_reduction(call: CallContext) -> Value:
    """Model `max`, `min` and `sum`."""
    if len(call.args) != 1:
        return combine_elementwise(call.args)
    first = call.args[0]
    if key := call.get_argument(None, "key"):
        values = get_elements(first)[0] or [DataValue()]
        selected = statistics.select_best(
            call, ContainerValue([call.invoke_callback(key, value) for value in values])
        )
        return selected if isinstance(values[-1], ConstantValue | DataValue) else values[-1]
    if isinstance(first, ContainerValue) and any(
        isinstance(value, ContainerValue) for value in first.values
    ):
        statistics.select_best(call, first)
        return first.values[-1]
    return arrays.reduce_array(call, first)


def _call_sequence_constructor(call: CallContext) -> Value:
    first = call.get_argument(0)
    if isinstance(first, ContainerValue):
        values, is_exact = get_elements(first)
        preserves_order = call.name in ("list", "tuple", "iter")
        return ContainerValue(
            values, is_exact and preserves_order, rows=first.rows, is_sorted=call.name == "sorted"
        )
    return first.to_list() if isinstance(first, DataValue) else first or ContainerValue([])


def _call_dict(call: CallContext) -> Value:
    if call.args:
        return combine_elementwise(call.all_arguments)
    return ContainerValue(
        list(call.keywords.values()), keys=[ConstantValue(name) for name in call.keywords]
    )


def _call_numeric_conversion(call: CallContext) -> Value:
    first = call.get_or_unknown(0)
    return arrays.round_number(first) if call.name != "abs" else combine_elementwise([first])


def _call_next(call: CallContext) -> Value:
    """Model `next`. Each call on a generator returns different rows."""
    source = call.get_or_unknown(0)
    value = (get_elements(source)[0] or [DataValue()])[0]
    if not isinstance(source, GeneratorValue):
        return value
    predicate = RowPredicate(object())

    def restrict_rows(part: Value) -> Value:
        if isinstance(part, DataValue) and part.rows and part.kind != "index":
            return part.where(predicate)
        return part

    if isinstance(value, ContainerValue):
        return ContainerValue([*map(restrict_rows, value.values)], value.is_exact, value.keys)
    return restrict_rows(value)


def _call_map(call: CallContext) -> Value:
    function, values = (call.get_or_unknown(0), get_elements(call.get_or_unknown(1))[0])
    return ContainerValue(
        [call.invoke_callback(function, value) for value in values], is_exact=False
    )


def _call_getattr(call: CallContext) -> Value:
    owner, name = call.get_argument(0), call.get_string(1)
    if isinstance(owner, ImportedName | Scope) and not name:
        name = get_default_string(call.get_argument(1)) or "unknown"
    return call.interpreter.get_attribute(owner, name) if owner and name else DataValue()


def _call_print(call: CallContext) -> Value:
    """Record the text that is printed with one score.

    Formatting discards taints, so the scores are found through the names in the call.
    """
    if call.graph.evaluations:
        nodes = list(ast.walk(call.node))
        printed_values = (
            call.interpreter.scope.names.get(node.id) for node in nodes if type(node) is ast.Name
        )
        numbers = (value.lineage for value in printed_values if isinstance(value, DataValue))
        scores = [e for number in numbers for e in number.get_taints(Evaluation) if e.scored]
        if len({evaluation.site for evaluation in scores}) == 1:
            caption = " ".join(str(node.value) for node in nodes if type(node) is ast.Constant)
            call.graph.captions |= dict.fromkeys(scores, caption)
    return DataValue()


BUILTINS: dict[str, Callable[[CallContext], Value]] = {
    name: handler
    for names, handler in {
        "len": lambda call: count_rows(call.get_argument(0)),
        "range xrange": _call_range,
        "enumerate": _call_enumerate,
        "zip": _call_zip,
        "max min sum": _call_reduction,
        "list tuple set sorted reversed iter": _call_sequence_constructor,
        "dict": _call_dict,
        "int float round abs": _call_numeric_conversion,
        "map": _call_map,
        "next": _call_next,
        "str": lambda call: combine_elementwise(call.args),
        "open": lambda call: DataValue(name=call.get_string(0, "file")),
        "getattr": _call_getattr,
        "print": _call_print,
        "display isinstance type hasattr repr": lambda _: DataValue(EMPTY_LINEAGE),
    }.items()
    for name in names.split()
}
