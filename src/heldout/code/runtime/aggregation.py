"""Lineage of calls that combine rows: statistics, lags, windows, and selections among scores."""

from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from typing import Any
from weakref import ref

from heldout.code import catalogue, graph
from heldout.code.catalogue import BoundArguments, operations
from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import (
    BACKWARD_FILL,
    INTERPOLATION,
    NO_TAINTS,
    Lineage,
    Taints,
    combine_elementwise,
    drop_origins,
    filter_fit_taints,
)
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.columns import flatten_columns, flatten_without_origins
from heldout.code.runtime.combining import propagate_elementwise
from heldout.code.runtime.exemptions import GroupByTaint, add_group_scope, add_skipped_nulls
from heldout.code.runtime.forecasts import SeriesRows
from heldout.code.runtime.row_identity import RowIds, drop_row_order
from heldout.code.runtime.tracker import LineageTracker, create_source_state
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_column_names, get_shape, has_type, is_integer, to_list

LineageEffect = Callable[[Lineage], Lineage]

_SHIFT_CALLS = catalogue.get_names("shift", "window", "window-statistic")
_JOINT_CALLS = operations.JOINT_STATISTICS | operations.MATRIX_PRODUCTS
_BROADCAST_CALLS = operations.RANKINGS | {"transform", "apply", "svd"}


def _is_across_columns(call: TracedCall) -> bool:
    axis = call.kwargs.get("axis", call.kwargs.get("dim"))
    if axis is None and call.name in ("mean", "sum", "std", "var", "min", "max", "median"):
        axis = call.get_option()
    if axis is None and call.package == "numpy" and call.name == "diff":
        axis = -1
    axes = axis if type(axis) is tuple else (axis,)
    table, state = call.tables[0]
    ndim = len(get_shape(table)) or 2
    if type(axis) is str:
        return axis == "columns"
    return all(is_integer(axis) and axis % ndim != state.axis for axis in axes)


def get_shift_effect(call: TracedCall) -> LineageEffect | None:
    """Return the effect of a lag, lead, window or backward fill, or None for another call."""
    step, fills = "shift" if call.name == "roll" else call.name, catalogue.BACKWARD_FILLS
    entry = catalogue.lookup_table_method(step, call.kwargs, call.package)
    is_fill = any(call.has_keyword_value(key, *fills) for key in ("method", "strategy"))
    if is_fill or (entry and entry.role == "backward-fill"):
        return _bind_shift(call, BACKWARD_FILL, ahead=True, inclusive=True)
    if step == "interpolate" and not call.has_keyword_value("method", "pad", "ffill"):
        return _bind_shift(call, INTERPOLATION, ahead=True, inclusive=True)
    if step in operations.SMOOTHERS and {len(get_shape(item[0])) for item in call.tables} <= {1}:
        return _bind_shift(call, "centred window", ahead=True, inclusive=True)
    if entry is None or entry.effect not in ("shift", "window"):
        return None
    arguments = BoundArguments(entry, call.options, call.kwargs)
    periods: Any = arguments.get_parameter(*entry.data.get("periods", ()), "shift")
    ahead = arguments.has_trait("looks-ahead") or bool(is_integer(periods) and periods < 0)
    if ahead and entry.effect == "window" and not arguments.has_trait("cumulative"):
        step = "centred window"
    effect = _bind_shift(call, step, ahead, not arguments.has_trait("excludes-current-row"))
    if not (ahead and entry.role == "shift" and is_integer(periods)):
        return effect
    is_grouped = has_type(call.owner, "pandas", "SeriesGroupBy", "DataFrameGroupBy")
    groups = call.owner.ngroup().fillna(-1).to_numpy(int) if is_grouped else None
    return partial(_apply_lead, partial(effect, periods=-periods), groups)  # type: ignore[call-arg]


def _apply_lead(effect: LineageEffect, groups: Any, lineage: Lineage) -> Lineage:
    """Apply `effect`, whose taint then keeps the order and the groups of the rows."""
    if not isinstance(rows := lineage.rows, RowIds):
        return effect(lineage)
    return effect(lineage.with_rows(SeriesRows(rows, groups))).with_rows(rows)


def _bind_shift(call: TracedCall, step: str, ahead: bool, inclusive: bool) -> LineageEffect:
    return partial(graph.apply_shift, call.site, step, ahead=ahead, includes_current_row=inclusive)


def get_callback_effect(call: TracedCall) -> LineageEffect | None:
    """Infer the effect of a function passed to `transform` or `apply` from the names it uses."""
    for code in (function.__code__ for function in call.callbacks):
        if steps := sorted(_SHIFT_CALLS.intersection(code.co_names)):
            if "shift" not in steps:
                return _bind_shift(call, steps[0], ahead=False, inclusive=True)
            ahead = any(type(constant) is int and constant < 0 for constant in code.co_consts)
            return _bind_shift(call, "shift", ahead, inclusive=False)
    return None


def propagate_shift(call: TracedCall, result: Any) -> ValueState | None:
    table = call.tables[0][1]
    effect = get_shift_effect(call)
    if effect is None and table.view == "groups":
        effect = get_callback_effect(call)
    if effect is None or table.axis is None:
        return None
    if _is_across_columns(call) or call.has_keyword_value("axis", 1):
        return None
    if not get_shape(result):
        base = table.base or ref(call.tables[0][0])
        return table.with_lineage(effect(table.lineage), view="window", base=base)
    state = propagate_elementwise(call, result)
    return state and state.with_lineage(effect(state.lineage))


def _get_statistic_name(call: TracedCall, table: ValueState) -> str | None:
    if call.name in operations.MATRIX_PRODUCTS:
        return "matrix product" if table.axis == 1 and len(call.tables) > 1 else None
    group_statistics = operations.GROUP_STATISTICS if table.view == "groups" else frozenset()
    if call.name in ("transform", "apply", "agg", "aggregate"):
        if table.view != "groups" and not table.names:
            return None
        func = call.get_option("func")
        candidates = [func] if type(func) is str else [getattr(func, "__name__", "")]
        candidates += [name for function in call.callbacks for name in function.__code__.co_names]
        statistics = operations.STATISTICS | group_statistics
        return next((name for name in (*candidates, call.name) if name in statistics), None)
    if call.name in operations.RANKINGS:
        return call.name if _estimates_parameters(call) else None
    if call.name in operations.STATISTICS or call.name in group_statistics:
        return call.name
    module = str(getattr(call.function, "__module__", ""))
    is_statistic = module.startswith(("scipy.stats", "statistics")) and call.owner is None
    return call.name if is_statistic else None


def _estimates_parameters(call: TracedCall) -> bool:
    """Whether the bin edges or the power are estimated from the data, rather than passed."""
    if call.name == "cut":
        return is_integer(call.get_argument(1, "bins"))
    return call.name not in ("boxcox", "yeojohnson") or call.get_argument(1, "lmbda") is None


def _get_aggregated_lineage(call: TracedCall) -> Lineage:
    data = combine_elementwise(state.lineage for _, state in call.inputs)
    if call.name == "size":
        return data.select_columns(())
    if call.name == "pivot_table":
        items = (item for operand in call.operands for item in to_list(operand))
        names = (item for item in items if type(item) is str)
        return data.select_columns(name for name in names if name in data.column_taints)
    if call.package == "scipy":  # A statistical test may compare two subsets of the rows.
        return data.with_rows(reduce(or_, (state.ids for _, state in call.tables)))
    return data


def propagate_aggregation(
    tracker: LineageTracker, call: TracedCall, result: Any
) -> ValueState | None:
    table = call.tables[0][1]
    step = _get_statistic_name(call, table)
    if not step or table.view == "window" or table.axis is None or _is_across_columns(call):
        return None
    if call.package == "builtins" and call.args[1:]:
        return None
    data = _get_aggregated_lineage(call)
    may_be_metric = data.origins and not data.column_taints
    if may_be_metric and (scores := tracker.graph.record_metric(call.site, [data]).base_taints):
        return _create_summary_state(call, result, scores)
    is_joint = table.view == "groups" or call.name in _JOINT_CALLS
    key_taints = table.keys if table.view == "groups" or not data.column_taints else NO_TAINTS

    def compute_taints(lineage: Lineage) -> Taints:
        lineage = flatten_columns(lineage) if is_joint else lineage
        inputs = drop_row_order(lineage).add_taints(key_taints)
        taints = graph.apply_statistic(call.site, step, inputs).base_taints
        keys = (taint.column for taint in table.keys if isinstance(taint, GroupByTaint))
        input_taints = lineage.taints | table.keys
        if step in catalogue.STATISTICS and not call.tables[1:] and not any(call.callbacks):
            taints = add_skipped_nulls(taints, input_taints, call.tables[0][0], table.ids)
        return add_group_scope(taints, input_taints, keys)

    broadcast = call.name in _BROADCAST_CALLS and propagate_elementwise(call, result)
    columns = [name for name in get_column_names(result) or () if name in data.column_taints]
    if not columns or call.name in operations.JOINT_STATISTICS:
        taints = compute_taints(data)
        if not broadcast:
            return _create_summary_state(call, result, taints)
        if any(call.callbacks) or call.name in operations.RANKINGS:
            return broadcast.add_taints(taints)
        # A broadcast group mean does not contain the row's own value.
        return broadcast.with_lineage(flatten_without_origins(broadcast.lineage).add_taints(taints))
    column_taints = {name: compute_taints(data.get_column(name)) for name in columns}
    if broadcast:
        column_taints = {name: column_taints[name] | data.column_taints[name] for name in columns}
        return broadcast.with_lineage(broadcast.lineage._replace(column_taints=column_taints))
    summary = _create_summary_state(call, result, NO_TAINTS)
    extra = [name for name in get_column_names(result) or () if name not in column_taints]
    column_taints |= dict.fromkeys(extra, compute_taints(data))
    lineage = summary.lineage._replace(column_taints=column_taints, other_columns="none")
    return summary.with_lineage(lineage)


def _create_summary_state(call: TracedCall, result: Any, taints: Taints) -> ValueState:
    if get_shape(result):
        return create_source_state(result, call.site, "summary", taints)
    return ValueState.from_taints(drop_origins(taints))


def track_model_selection(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    """Record a model selection if the call compares scores on the same rows, or takes the best."""
    by_key = call.name in ("max", "min") and "key" in call.kwargs
    is_argmax = call.name in operations.ARGMAX_CALLS and call.function is not getattr
    is_comparison = call.name in operations.COMPARISONS and len(call.inputs) > 1
    if not (by_key or is_argmax or (is_comparison and not call.site.source.startswith("assert"))):
        return
    evaluations = [taint for taint in call.taints if isinstance(taint, Evaluation) and taint.scored]
    if len(evaluations) == 1 and get_shape(result):  # An argmax over classes, not over models.
        return
    if is_comparison and (len(evaluations) < 2 or evaluations[0].rows - evaluations[1].rows):
        return
    if evaluations:
        step = "the comparison" if is_comparison else f"the {call.name}"
        tracker.graph.record_selection(call.site, step, Lineage(base_taints=frozenset(evaluations)))


def track_comparison(tracker: LineageTracker, call: TracedCall) -> None:
    """Record a condition on a supervised statistic, such as `abs(correlation) > 0.1`."""
    if call.name in operations.COMPARISONS and not call.tables:
        supervised = frozenset(
            taint
            for taint in filter_fit_taints(call.taints)
            if taint.kind in ("labels", "model") or len(taint.columns) > 1
        )
        if supervised and not any(isinstance(taint, Evaluation) for taint in call.taints):
            tracker.comparison_taints[call.site.node] = supervised
