"""Lineage of calls that write columns, and of the Polars expressions that define them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any
from weakref import ref

import numpy as np

from heldout.code import catalogue, graph
from heldout.code.catalogue import operations
from heldout.code.graph.lineage import NO_TAINTS, Lineage, Taint, Taints, drop_origins
from heldout.code.runtime.aggregation import LineageEffect, get_callback_effect, get_shift_effect
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.columns import (
    align_columns,
    flatten_columns,
    flatten_without_origins,
    write_columns,
)
from heldout.code.runtime.exemptions import add_group_scope, filter_source_columns
from heldout.code.runtime.row_identity import RowAlignment, UntrackedTaint
from heldout.code.runtime.row_matching import match_by_value
from heldout.code.runtime.row_selection import create_untracked_state
from heldout.code.runtime.tracker import LineageTracker, create_source_state, find_column_candidates
from heldout.code.runtime.value_state import ValueState, collect_taints
from heldout.code.runtime.values import get_column_names, get_package, get_shape, has_type

ColumnEvaluator = Callable[[Lineage, str], Taints]


@dataclass(frozen=True, slots=True, eq=False)
class ExpressionTaint(Taint):
    """A Polars expression. `evaluate(frame, name)` returns the taints of its output column."""

    evaluate: ColumnEvaluator


def is_expression(value: Any) -> bool:
    module = str(type(value).__module__)
    return module.startswith(("polars.expr", "polars.selectors"))


def _get_evaluator(value: Any, state: ValueState | None) -> ColumnEvaluator:
    if state and (expressions := state.lineage.get_taints(ExpressionTaint)):
        return expressions[0].evaluate
    if not is_expression(value):
        taints = state.taints if state else NO_TAINTS
        return lambda frame, name: taints
    meta = getattr(value, "meta", None)
    roots = None if meta is None or meta.has_multiple_outputs() else meta.root_names()
    return lambda frame, name: frame.select_columns([name] if roots is None else roots).taints


def propagate_expression(call: TracedCall, result: Any) -> ValueState:
    operands = [value for value in call.operands if is_expression(value) or call.get_state(value)]
    parts = [_get_evaluator(value, call.get_state(value)) for value in operands]
    if not any(map(is_expression, operands)):
        parts.append(_get_evaluator(result, None))
    effect, site = get_shift_effect(call), call.site
    step = call.kwargs.get("strategy", call.name)

    def evaluate(frame: Lineage, name: str) -> Taints:
        column = Lineage(frame.rows, NO_TAINTS.union(*(part(frame, name) for part in parts)))
        if keys:
            input_taints = NO_TAINTS.union(*frame.column_taints.values())
            return add_group_scope(column.taints, input_taints, filter_source_columns(keys, frame))
        if effect or step not in catalogue.STATISTICS:
            return (effect(column) if effect else column).taints
        taints = graph.apply_statistic(site, step, column).taints
        return taints | column.taints if is_fill else taints

    is_fill = step != call.name
    keys = [key for key in call.args if type(key) is str and step == "over"]
    return ValueState.from_taints(frozenset({ExpressionTaint(evaluate)}))


def _get_output_names(frame: Any, expr: Any) -> list[str]:
    if not expr.meta.has_multiple_outputs():
        return [expr.meta.output_name()]
    # Polars may call a user-defined function to resolve its output names.
    runs_python = "python_udf" in str(expr)
    return [] if runs_python else frame.lazy().select(expr).collect_schema().names()


def _get_lambda_evaluator(
    call: TracedCall, function: FunctionType, tracker: LineageTracker
) -> ColumnEvaluator:
    """Infer the lineage of `assign(total=lambda d: d.a + d.b)` from the names in the lambda."""
    code, site = function.__code__, call.site
    mentioned = [name for name in (*code.co_names, *code.co_consts) if type(name) is str]
    closure_taints = collect_taints(tracker.iter_inputs([function], site))
    effect = get_callback_effect(TracedCall(site, None, "", "", None, (function,), {}))
    step = next((name for name in mentioned if name in catalogue.STATISTICS), None)

    def evaluate(frame: Lineage, name: str) -> Taints:
        column = frame.select_columns(name for name in mentioned if name in frame.column_taints)
        if effect:
            return effect(column).taints | closure_taints
        if step and "axis" not in repr(code.co_consts):
            return graph.apply_statistic(site, step, column).taints | closure_taints
        return column.taints | closure_taints

    return evaluate


def _iter_written_columns(
    tracker: LineageTracker, call: TracedCall, frame: Any
) -> Iterator[tuple[str, ColumnEvaluator]]:
    if call.name == "insert":
        column = call.get_argument(2, "value")
        yield str(call.get_argument(1, "column")), _get_evaluator(column, call.get_state(column))
        return
    for argument in call.args:
        for value in argument if type(argument) in (list, tuple) else [argument]:
            evaluator = _get_evaluator(value, tracker.registry.get(value))
            if is_expression(value):
                yield from ((name, evaluator) for name in _get_output_names(frame, value))
            elif has_type(value, "polars", "Series"):
                yield value.name, evaluator
    for name, value in call.kwargs.items():
        if type(value) is FunctionType:
            yield name, _get_lambda_evaluator(call, value, tracker)
        else:
            yield name, _get_evaluator(value, call.get_state(value))


def _get_write_effect(tracker: LineageTracker, call: TracedCall, frame: Any) -> LineageEffect:
    columns = list(_iter_written_columns(tracker, call, frame))
    is_sequential = call.name == "assign"

    def apply_writes(lineage: Lineage) -> Lineage:
        original = lineage
        for name, evaluator in columns:
            taints = evaluator(lineage if is_sequential else original, name)
            lineage = write_columns(lineage, [(name, taints)])
        return lineage

    return apply_writes


def propagate_column_writes(
    tracker: LineageTracker, call: TracedCall, result: Any
) -> ValueState | None:
    """Return the state after `assign`, `insert`, or Polars' `with_columns`, `select` or `agg`."""
    table = call.get_state(call.owner)
    if table is None or table.rows is None or get_column_names(result) is None:
        return None
    frame = table.base() if table.base else call.owner
    alignments = (other.ids.get_alignment(table.ids) for _, other in call.tables[1:])
    lineage = _get_write_effect(tracker, call, frame)(table.lineage)
    lineage = lineage.add_taints(NO_TAINTS.union(*alignments))
    if table.view == "groups" or len(result) != table.ids.size:
        rows = create_source_state(result, call.site, "summary").ids
        return ValueState(lineage._replace(rows=rows, history=()))
    reordering_calls = operations.SORT_CALLS | operations.SAMPLING_CALLS | {"reverse"}
    if call.name == "select" and any(f".{name}(" in str(call.args) for name in reordering_calls):
        return create_untracked_state(call, result)
    return table.with_lineage(lineage, names=None)


def propagate_row_function(call: TracedCall, row_state: ValueState, result: Any) -> ValueState:
    """Return the state after `apply(f, axis=1)` or `eval("a + b")`, from the columns they name."""
    function = call.get_option()
    external_taints = collect_taints(call.inputs[1:])
    if type(function) is str and "@" in function:
        external_taints |= {UntrackedTaint(call.site, "`@` variables are not traced.")}
    if len(get_shape(result)) > 1 or type(function) not in (str, FunctionType):
        return row_state.add_taints(external_taints)
    names = {argument for argument in call.args if type(argument) is str}
    names.update(
        re.findall(r"\w+", function) if type(function) is str else find_column_candidates(function)
    )
    frame = call.tables[0][1].lineage
    lineage = flatten_without_origins(frame)
    if columns := row_state.lineage.column_taints.keys() & names:
        lineage = flatten_columns(frame.select_columns(columns))
    lineage = lineage.with_rows(row_state.ids).add_taints(drop_origins(external_taints))
    return row_state.with_lineage(lineage)


def propagate_fillna(call: TracedCall, table: ValueState, values: dict[Any, Any]) -> ValueState:
    """Return the state after `fillna({"age": mean})`, which affects only the named columns."""
    column_taints = dict(table.lineage.column_taints)
    for name, value in values.items():
        state = call.get_state(value) or call.get_state(values)
        if state and str(name) in column_taints:
            column_taints[str(name)] |= drop_origins(state.taints)
    return table.with_lineage(table.lineage._replace(column_taints=column_taints))


def propagate_dict_constructor(call: TracedCall, result: Any, row_state: ValueState) -> ValueState:
    """Return the state of a frame constructed from a dict of columns."""
    empty = Lineage(row_state.rows, other_columns="none", history=row_state.lineage.history)
    columns = (
        (str(name), _get_evaluator(column, call.get_state(column))(empty, ""))
        for name, column in call.get_argument(0, "data").items()
    )
    lineage = write_columns(empty, columns)
    lineage = lineage.add_taints(frozenset(row_state.lineage.get_taints(RowAlignment)))
    return row_state.with_lineage(lineage, names=None, random=False)


def propagate_lazy_call(
    tracker: LineageTracker, call: TracedCall, result: Any
) -> ValueState | None:
    """Track a Polars lazy frame, and on `collect` match its rows to those of its base frame."""
    previous = call.get_state(call.owner) or ValueState()
    if previous.view != "lazy":
        base = ref(call.owner) if previous.rows else None
        return ValueState(previous.lineage, names=previous.names, view="lazy", base=base)
    if not get_shape(result):
        state = previous.with_lineage(previous.lineage, view="lazy", base=previous.base)
        state.pending_effects = previous.pending_effects
        if call.name in operations.COLUMN_WRITERS:
            state.pending_effects += (_get_write_effect(tracker, call, call.owner),)
        state.shuffled |= call.name in operations.ROW_SELECTION_CALLS
        state.random |= call.name in operations.MERGE_CALLS | operations.GROUP_BY_CALLS
        return state
    frame, rows = previous.base() if previous.base else None, None
    if frame is not None and not previous.random:
        if not previous.shuffled and len(frame) == len(result):
            rows = previous.ids.take(np.arange(len(frame)))
        elif (positions := match_by_value(frame, result, allow_ambiguous=False)) is not None:
            rows = previous.ids.take_or_allocate(positions, "untracked", call.site)
    kind: Any = "untracked" if previous.random or previous.rows else "unknown"
    lineage = previous.lineage.with_rows(rows or create_source_state(result, call.site, kind).ids)
    if not lineage.column_taints:
        lineage = align_columns(lineage, None, get_column_names(result) or ())
    for effect in previous.pending_effects:
        lineage = effect(lineage)
    return ValueState(lineage)


def is_lazy(value: Any) -> bool:
    return get_package(value) == "polars" and type(value).__name__.startswith("Lazy")
