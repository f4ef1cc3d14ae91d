"""Statistics, windows and shifts that are computed with table methods or NumPy."""

from heldout.code import graph
from heldout.code.catalogue import (
    BACKWARD_FILLS,
    CORRELATIONS,
    CatalogueEntry,
    lookup_table_method,
    parse_names,
)
from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import (
    BACKWARD_FILL,
    EMPTY_LINEAGE,
    INTERPOLATION,
    NO_TAINTS,
    Lineage,
    ShiftTaint,
    Taints,
    drop_origins,
)
from heldout.code.static import ranges
from heldout.code.static.calls import CallContext
from heldout.code.static.operators import RESIDUAL, RUNNING_SUM
from heldout.code.static.propagation import collect_taints, combine_elementwise, to_table_lineage
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    DataValue,
    FunctionValue,
    ImportedName,
    Value,
    get_strings,
)

ARG_EXTREMA = parse_names("argmax argmin idxmax idxmin nanargmax nanargmin arg_max arg_min")
_AXIS_NOT_FIRST_ARGUMENT = CORRELATIONS | parse_names(
    "quantile percentile nanpercentile nanquantile agg aggregate cov value_counts describe"
)


def compute_statistic(call: CallContext, data: DataValue) -> DataValue:
    """Model a reduction of `data`. The arguments of `call` exclude `data` itself."""
    lineage = data.lineage
    if data.kind == "window":
        return DataValue(_mark_running_sum(call, lineage), name=data.name)
    if RESIDUAL in lineage.taints:
        return DataValue(call.graph.record_metric(call.site, [lineage]))
    if any(map(_is_prediction, lineage.base_taints)):  # Usually an ensemble average.
        return data.with_lineage(lineage)
    is_row_wise = not call.is_along_rows(None if call.name in _AXIS_NOT_FIRST_ARGUMENT else 0)
    if data.kind == "row" or (is_row_wise and not _includes_row_axis(call)):
        return data.with_lineage(
            Lineage(data.rows, _get_row_wise_taints(lineage), history=lineage.history)
        )
    if lineage is EMPTY_LINEAGE:
        if call.interpreter.loop_depth:  # An unknown value that differs in each iteration.
            return DataValue()
        lineage = to_table_lineage(data)
    if call.name == "min" and data.kind == "plain" and ranges.is_time_name(data.name or ""):
        return DataValue()  # The first date is a fixed origin, known before any other row.
    if data.kind == "groups":
        lineage = _select_aggregated_columns(call, data)
    elif call.name in CORRELATIONS and call.args:
        taints = lineage.taints | collect_taints(call.args)
        lineage = Lineage(lineage.rows, taints)
    operation = call.get_string(0) if call.name.startswith("agg") else None
    is_grouped = data.kind == "groups" or call.name == "value_counts"
    spans_all_times = is_grouped and not _is_limited_by_time(data)
    result = graph.apply_statistic(
        call.site, operation or call.name, lineage, spans_all_times=spans_all_times
    )
    windows = (t for t in lineage.get_taints(ShiftTaint) if t.step == ranges.SLIDING_WINDOW)
    if data.rows and data.rows.depends_on_position:  # The statistic is a feature of one window.
        result = result.add_taints(frozenset(windows))
    return DataValue(result, name=data.name)


def transform_groups(call: CallContext, groups: DataValue) -> Value:
    """Model a grouped `transform` or `apply`, which computes each row from its whole group."""
    function = call.get_argument(0, "func")
    if isinstance(function, FunctionValue):
        result = call.invoke_callback(function, DataValue(groups.lineage, name=groups.name))
        return combine_elementwise([result, _strip_columns(groups)])
    if not isinstance(function, ConstantValue | ImportedName):
        return DataValue(groups.lineage.with_unknown_columns())
    operation = (
        function.name.rpartition(".")[2]
        if isinstance(function, ImportedName)
        else str(function.value)
    )
    if operation == "ffill" or lookup_table_method(operation):
        return call.interpreter.invoke_method(
            groups, call.with_args(*call.args[1:], name=operation)
        )
    taints = compute_statistic(call.with_args(name=operation), groups).lineage.base_taints
    return DataValue(_strip_columns(groups).lineage.add_taints(taints), name=groups.name)


def group_rows(call: CallContext, data: DataValue) -> DataValue:
    """Model `groupby`. The result's `base` holds the taints of the grouping keys."""
    lineage = to_table_lineage(data)
    by = call.get_argument(0, "by")
    names = get_strings(by)
    keys = lineage.select_columns(names).taints if names else collect_taints([by] if by else [])
    return DataValue(lineage, "groups", data.name, base=DataValue.from_taints(keys))


def select_best(call: CallContext, scores: Value) -> DataValue:
    """Model `argmax` and similar calls, recording a model selection if they compare scores."""
    lineage = scores.to_lineage()
    if lineage.rows is not None and not any(
        evaluation.scored for evaluation in lineage.get_taints(Evaluation)
    ):
        return combine_elementwise([scores])
    selection_taints = call.graph.record_selection(call.site, "the pick of the best score", lineage)
    return DataValue.from_taints(selection_taints or drop_origins(lineage.taints))


def shift_rows(call: CallContext, data: DataValue, entry: CatalogueEntry) -> DataValue:
    """Model a shift, a window or a cumulative statistic."""
    lineage, arguments = to_table_lineage(data), call.bind(entry)
    if data.kind == "row" or not call.is_along_rows(None):
        return data.with_lineage(lineage)
    if data.kind == "groups" and data.name:
        lineage = lineage._replace(base_taints=lineage.base_taints - _get_key_origins(data))
    operation, ahead = entry.name.replace("_", " "), arguments.has_trait("looks-ahead")
    periods = ranges.get_number(arguments.get("periods"))
    if entry.role == "shift":
        ahead = periods is not None and periods.is_negative
        operation = f"negative {entry.name}" if ahead else entry.name
    elif ahead:
        operation = (
            f"reversed {operation}" if arguments.has_trait("cumulative") else "centred window"
        )
    elif "[::-1]" in call.site.format_receiver(""):
        operation, ahead = f"reversed {operation}", True
    elif entry.role == "window":
        operation = f"{entry.name} window"
    horizon = periods.number if periods and ahead and entry.role == "shift" else None
    shifted = graph.apply_shift(
        call.site,
        operation,
        lineage,
        ahead=ahead,
        includes_current_row=not arguments.has_trait("excludes-current-row"),
        periods=int(-horizon) if horizon else None,
    )
    return DataValue(
        _mark_running_sum(call, shifted), "window" if entry.role == "window" else "plain", data.name
    )


def rank_rows(call: CallContext, data: DataValue) -> DataValue:
    """Model `rank` as a statistic, except within groups, such as the rows of one day."""
    if data.kind != "plain" or data.rows is None or not call.is_along_rows(0):
        return data.copy()
    return data.with_lineage(
        data.lineage.add_taints(graph.apply_statistic(call.site, "rank", data.lineage).base_taints)
    )


def apply_look_ahead(call: CallContext, operation: str, data: DataValue) -> Lineage:
    """Return the lineage of `data` after an `operation` that also reads later rows."""
    lineage = to_table_lineage(data)
    return graph.apply_shift(call.site, operation, lineage, ahead=True, includes_current_row=True)


def get_look_ahead_fill(call: CallContext) -> str | None:
    if not call.is_along_rows(None):
        return None
    if call.name == "interpolate":
        return INTERPOLATION if call.get_constant(0, "method") not in ("pad", "ffill") else None
    method = call.get_constant(None, "method", "strategy")
    return BACKWARD_FILL if BACKWARD_FILLS & {call.name, method} else None


def _mark_running_sum(call: CallContext, lineage: Lineage) -> Lineage:
    return lineage.add_taints(frozenset({RUNNING_SUM})) if call.name.endswith("sum") else lineage


def _is_limited_by_time(groups: DataValue) -> bool:
    """Return whether the groups are keyed by time, or hold rows that were selected by it."""
    keys = (groups.base if groups.base and groups.kind == "groups" else groups).lineage.origins
    is_filtered = groups.rows is not None and groups.rows.is_time_range
    return is_filtered or not keys or any(map(ranges.is_time_name, keys))


def _is_prediction(taint: object) -> bool:
    return isinstance(taint, Evaluation) and not taint.scored


def _includes_row_axis(call: CallContext) -> bool:
    axes = call.get_argument(0, "axis", "dim")
    return isinstance(axes, ContainerValue) and any(
        getattr(axis, "value", 1) == 0 for axis in axes.values
    )


def _get_row_wise_taints(lineage: Lineage) -> Taints:
    keeps_origins = lineage.other_columns == "none" or not lineage.column_taints
    return lineage.taints if keeps_origins else drop_origins(lineage.taints)


def _strip_columns(groups: DataValue) -> DataValue:
    return DataValue(Lineage(groups.rows, history=groups.lineage.history))


def _get_key_origins(groups: DataValue) -> Taints:
    keys = groups.base.lineage.base_taints if groups.base else NO_TAINTS
    return keys - drop_origins(keys)


def _select_aggregated_columns(call: CallContext, groups: DataValue) -> Lineage:
    """Select the columns named in `agg({"y": "mean"})` or `agg(rate=("y", "mean"))`."""
    lineage, first = groups.lineage, call.get_argument(0)
    keys = [
        item.values[0]
        for item in call.keywords.values()
        if isinstance(item, ContainerValue) and item.values
    ]
    if isinstance(first, ContainerValue) and first.keys:
        keys = first.keys
    if keys and not groups.name and (names := get_strings(ContainerValue(keys))):
        return Lineage(groups.rows, lineage.select_columns(names).taints)
    return lineage
