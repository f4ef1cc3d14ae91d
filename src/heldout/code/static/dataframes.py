"""Abstract semantics of table and array methods in pandas, Polars and NumPy."""

import ast
from collections.abc import Callable

from heldout.code import graph
from heldout.code.catalogue import (
    STATISTICS,
    CatalogueEntry,
    Role,
    lookup_table_method,
    parse_names,
)
from heldout.code.graph.lineage import NO_TAINTS, Lineage
from heldout.code.static import (
    estimators,
    joins,
    operators,
    polars,
    splits,
    statistics,
    window_functions,
)
from heldout.code.static.calls import CallContext
from heldout.code.static.column_assignment import (
    assign_columns,
    assign_named_column,
    insert_column,
    pop_column,
    set_index,
    update_table,
)
from heldout.code.static.combining import (
    concatenate_rows,
    drop_duplicates,
    merge_tables,
    repeat_rows,
    sample_rows,
)
from heldout.code.static.indexing import (
    assign_column,
    get_subscript,
    propagate_to_base,
    transpose_table,
)
from heldout.code.static.propagation import (
    combine_elementwise,
    get_column_taints,
    get_rows,
    to_table_lineage,
)
from heldout.code.static.rows import RowPredicate
from heldout.code.static.table_filters import (
    filter_by_condition,
    filter_table,
    is_row_filter,
    take_row_range,
)
from heldout.code.static.values import (
    BoundMethod,
    ContainerValue,
    DataValue,
    FunctionValue,
    ImportedName,
    Value,
    get_identity,
    get_string,
    get_string_keys,
    get_strings,
)

# These methods keep every column and take no taints from their arguments.
_LINEAGE_PRESERVING_METHODS = parse_names(
    """copy clone astype cast dropna drop_nulls reset_index to_numpy to_pandas
    as_matrix toarray todense tocsr reshape ravel flatten squeeze round abs lazy
    collect ffill to_frame to_series float long to numpy detach cpu item view batch prefetch"""
)
_FILL_METHODS = parse_names(
    "fillna fill_null fill_nan replace clip where mask bfill backfill backward_fill interpolate"
)
_DISPLAY_METHODS = parse_names("plot hist info boxplot nunique n_unique keys")
_MASK_METHODS = parse_names(
    "isnull isna is_null notnull notna is_not_null isin is_in between contains"
)
_GROUP_COUNT_METHODS = parse_names("count size len first last")


def call_method(call: CallContext, data: DataValue) -> Value:
    name = call.name
    if handler := _METHOD_HANDLERS.get(name):
        result = handler(call, data)
    elif name in _DISPLAY_METHODS:
        return DataValue()
    elif name in _LINEAGE_PRESERVING_METHODS:
        result = data.copy()
    elif name in STATISTICS or (name in _GROUP_COUNT_METHODS and data.kind == "groups"):
        return _call_statistic(call, data)
    elif (entry := lookup_table_method(name, call.keywords)) and entry.role in _HANDLERS_BY_ROLE:
        result = _HANDLERS_BY_ROLE[entry.role](call, data, entry)
    elif name == "where" and is_row_filter(call):
        result = filter_by_condition(call, data, call.args[0])
    elif name in statistics.ARG_EXTREMA:
        return statistics.select_best(call, data)
    elif name in _FILL_METHODS:
        result = _fill_values(call, data)
    else:
        result = _call_generic_method(call, data)
    if isinstance(result, DataValue) and call.get_constant(None, "inplace") is True:
        data.lineage = result.lineage
        propagate_to_base(data)
    return result


def _call_generic_method(call: CallContext, data: DataValue) -> DataValue:
    result = combine_elementwise([data, *call.all_arguments])
    result.lineage = result.lineage.with_unknown_columns()
    if call.name in _MASK_METHODS and result.rows is not None:
        is_positive = "not" not in call.name
        result.predicates = (
            RowPredicate((result.lineage.origins, *map(get_identity, call.args)), is_positive),
        )
        if predicates := _get_membership_predicates(data, call.get_argument(0)):
            result.predicates, result.kind = predicates, "plain"
    return result


def _get_membership_predicates(keys: DataValue, members: Value | None) -> tuple[RowPredicate, ...]:
    """Return the predicates of the subset that `table.id.isin(subset.id)` selects."""
    if isinstance(members, DataValue) and members.kind == "distinct":
        members = members.base
    if not isinstance(members, DataValue) or not members.rows or not keys.rows:
        return ()
    same_column = keys.name is not None and keys.name == members.name and keys.rows & members.rows
    if keys.kind != "index" and not same_column:
        return ()
    return tuple(members.rows.regions[0].predicates - keys.rows.regions[0].predicates)


def _call_statistic(call: CallContext, data: DataValue) -> Value:
    expressions = [value for value in call.all_arguments if isinstance(value, DataValue)]
    if data.kind == "groups" and expressions:
        column_taints = (
            polars.resolve_expression_taints(value, data.lineage) for value in expressions
        )
        return DataValue.from_taints(NO_TAINTS.union(*column_taints))
    return statistics.compute_statistic(call, data)


def _fill_values(call: CallContext, data: DataValue) -> DataValue:
    lineage, first = data.lineage, call.get_argument(0, "value")
    if operation := statistics.get_look_ahead_fill(call):
        return data.with_lineage(statistics.apply_look_ahead(call, operation, data))
    if (strategy := call.get_constant(None, "strategy")) in STATISTICS:
        statistic = statistics.compute_statistic(call.with_args(name=str(strategy)), data)
        return data.with_lineage(lineage.add_taints(statistic.lineage.base_taints))
    names = get_string_keys(first) if call.name == "fillna" else None
    if names and isinstance(first, ContainerValue) and lineage.other_columns != "some":
        result = data.copy()
        for name, value in zip(names, first.values, strict=True):
            fill_taints = get_column_taints(value.to_lineage())
            assign_column(result, name, lineage.get_column(name).base_taints | fill_taints)
        return result
    return combine_elementwise([data, *call.all_arguments])


def _drop_labels(call: CallContext, data: DataValue) -> Value:
    lineage = to_table_lineage(data)
    labels = call.get_or_unknown(0, "columns", "labels", "index")
    is_variadic = len(call.args) > 1 and get_string(call.args[1]) != "columns"
    positional_labels = ContainerValue(call.args) if is_variadic else None
    if (names := get_strings(positional_labels) or get_strings(labels)) is not None:
        return data.with_lineage(lineage.drop_columns(names))
    if "columns" in call.keywords or not call.is_along_rows(1):
        return get_subscript(
            data.with_lineage(lineage), labels if not labels.to_lineage().rows else DataValue()
        )
    rows, index = get_rows(lineage), labels.to_lineage()
    if index.rows and (remaining := rows - rows.select_by_index(get_rows(index))):
        history = tuple(dict.fromkeys(lineage.history + index.history))
        return data.with_lineage(lineage._replace(rows=remaining, history=history))
    return data.with_lineage(lineage.with_unknown_columns())


def _write_table(call: CallContext, data: DataValue) -> Value:
    """Count predictions that are written to a file as predictions for a whole table."""
    call.graph.ad_hoc_predictions.difference_update(data.lineage.get_taints(graph.Evaluation))
    return DataValue()


def _pivot_table(call: CallContext, data: DataValue) -> Value:
    groups = statistics.group_rows(call.with_args(call.get_or_unknown(1, "index")), data)
    cells = get_subscript(groups, call.get_or_unknown(0, "values"))
    operation = call.get_string(3, "aggfunc") or "mean"
    assert isinstance(cells, DataValue)
    return statistics.compute_statistic(call.with_args(name=operation), cells)


def _compare_equal(call: CallContext, data: DataValue) -> Value:
    estimators.record_implicit_metric(call, [data, *call.args])
    return _call_generic_method(call, data)


def _apply_function(call: CallContext, data: DataValue) -> Value:
    function = call.get_argument(0, "func", "arg", "function")
    if data.kind == "groups":
        return statistics.transform_groups(call, data)
    if data.kind == "window" or not isinstance(
        function, FunctionValue | BoundMethod | ImportedName
    ):
        return _call_generic_method(call, data)
    if call.name == "pipe":
        return call.interpreter.invoke(function, call.with_args(data, *call.args[1:]))
    by_column = call.name in ("apply", "transform") and data.name is None and call.is_along_rows(1)
    lineage = data.lineage
    if by_column and data.kind != "row" and (lineage.column_taints or not lineage.origins):
        result = call.invoke_callback(function, data.copy())
        return combine_elementwise([result, data.with_lineage(Lineage(data.rows))])
    result = call.invoke_callback(function, DataValue(lineage, "row", data.name))
    is_single_column = not lineage.column_taints and call.is_along_rows(1)
    input_taints = lineage.base_taints if is_single_column else NO_TAINTS
    taints = get_column_taints(result.to_lineage()) | input_taints
    return data.with_lineage(Lineage(data.rows, taints, history=data.lineage.history))


def _call_sample(call: CallContext, data: DataValue) -> Value:
    replace = call.get_constant(None, "replace", "with_replacement", "withReplacement") is True
    replace |= call.get_constant(0) is True
    all_rows = call.get_constant(None, "frac", "fraction") == 1
    return sample_rows(call, data, replace=replace, all_rows=all_rows)


def _reorder_rows(call: CallContext, data: DataValue) -> Value:
    if data.rows is None:
        return data.copy()
    return data.with_rows(data.rows.reorder(shuffled=call.name == "shuffle"))


def _subtract_rows(call: CallContext, data: DataValue, entry: CatalogueEntry) -> Value:
    """Model the set difference of two tables. On the same rows, `subtract` is arithmetic."""
    other = (call.bind(entry).get("other") or DataValue()).to_lineage()
    if (
        data.rows
        and other.rows
        and data.rows & get_rows(other)
        and (rows := data.rows - get_rows(other))
    ):
        return data.with_lineage(data.lineage._replace(rows=rows, history=other.history))
    return _call_generic_method(call, data)


def _rename_columns(call: CallContext, data: DataValue) -> Value:
    names = call.get_argument(0, "columns", "mapping")
    old_names = get_string_keys(names)
    new_names = get_strings(ContainerValue(getattr(names, "values", [])))
    if not old_names or not new_names or data.rows is None or data.name is not None:
        return _call_generic_method(call, data)
    result = data.with_lineage(data.lineage.drop_columns(old_names))
    for old_name, name in zip(old_names, new_names, strict=True):
        assign_column(result, name, data.lineage.get_column(old_name).base_taints)
    return result


_HANDLERS_BY_ROLE: dict[Role, Callable[[CallContext, DataValue, CatalogueEntry], Value]] = {
    **dict.fromkeys(("shift", "window", "window-statistic"), statistics.shift_rows),
    "weighted-split": splits.split_by_weights,
    "column-assignment": assign_named_column,
    "difference": _subtract_rows,
    "stack": lambda call, data, _: concatenate_rows(call, [data, *call.args[:1]]),
    "column-stack": lambda call, data, entry: joins.join_tables(
        call, [data, call.bind(entry).get("other") or DataValue()], entry
    ),
    "conversion": lambda _, data, __: data.copy(),
    "display": lambda *_: DataValue(),
}
_METHOD_HANDLERS: dict[str, Callable[[CallContext, DataValue], Value]] = {
    name: handler
    for names, handler in {
        "drop": _drop_labels,
        "difference": lambda call, data: (
            _drop_labels if data.kind == "index" else _call_generic_method
        )(call, data),
        "tolist to_list": lambda _, data: data.to_list(),
        "pop": pop_column,
        "assign with_columns select": assign_columns,
        "insert": insert_column,
        "update": update_table,
        "eq": _compare_equal,
        "unique": lambda _, data: DataValue(kind="distinct", base=data),
        "to_csv write_csv to_parquet write_parquet": _write_table,
        "pivot_table": _pivot_table,
        "repeat": lambda call, data: (
            repeat_rows if data.kind == "index" else _call_generic_method
        )(call, data),
        "apply map applymap transform pipe map_elements": _apply_function,
        "sample sampleBy": _call_sample,
        "sub": lambda call, data: operators.apply_binary_operator(
            ast.Sub, data, call.get_or_unknown(0, "other")
        ),
        "cumcount ngroup": lambda _, data: DataValue(
            Lineage(data.rows, history=data.lineage.history)
        ),
        "head tail slice limit nlargest nsmallest skip": take_row_range,
        "sort_values sort_index sort orderBy shuffle": _reorder_rows,
        "filter query": filter_table,
        "set_index": set_index,
        "rename": _rename_columns,
        "transpose": lambda _, data: transpose_table(data),
        "rank": statistics.rank_rows,
        "groupby group_by groupBy resample": statistics.group_rows,
        "append vstack": lambda call, data: concatenate_rows(call, [data, *call.args[:1]]),
        "join hstack": lambda call, data: merge_tables(call, [data, *call.args[:1]]),
        "get_column get take gather": lambda call, data: get_subscript(
            data, call.get_or_unknown(0)
        ),
        "over": window_functions.apply_frame,
        "alias": lambda call, data: DataValue(data.lineage, name=call.get_string(0)),
        "drop_duplicates": drop_duplicates,
        "iterrows items iteritems": lambda _, data: ContainerValue(
            [ContainerValue([DataValue(kind="position"), DataValue(data.lineage, "row")])],
            is_exact=False,
        ),
        "align": lambda call, data: ContainerValue(
            [combine_elementwise([data]), combine_elementwise(call.args[:1])]
        ),
        "format": lambda *_: DataValue(),
    }.items()
    for name in names.split()
}
