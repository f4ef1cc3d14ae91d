"""Tracks loops and comprehensions over rows as single operations, not item by item."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from types import GeneratorType
from typing import Any, NamedTuple

from heldout.code import graph
from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import NO_TAINTS, Lineage, Taints, combine_elementwise, drop_origins
from heldout.code.runtime import row_selection
from heldout.code.runtime.adapters.datasets import resolve_loader
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.columns import flatten_columns, flatten_without_origins
from heldout.code.runtime.data_roles import record_role
from heldout.code.runtime.interned import is_interned
from heldout.code.runtime.loop_syntax import LoopAccumulator, LoopIterable, LoopSyntax
from heldout.code.runtime.records import BatchTaint
from heldout.code.runtime.row_identity import UntrackedTaint, drop_row_order
from heldout.code.runtime.slices import get_row_state
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_column_names, get_package, get_shape, is_number

# A shorter list of strings is more likely to hold column names than rows.
_MIN_RECORD_COUNT = 50
_UNKNOWN_ROWS_REASON = "It is not known which rows went into the value that is added up here."


class ResolvedIterable(NamedTuple):
    """The runtime value of a `LoopIterable`: table rows, a range, or a loader's batches."""

    syntax: LoopIterable
    table: ValueState | None = None
    is_flat: bool = True
    positions: range | None = None
    batches: BatchTaint | None = None
    evaluation_offset: int = 0
    taints: Taints = NO_TAINTS
    row_shape: tuple[int, ...] = ()

    def get_used_lineage(self, names: set[str]) -> Lineage:
        """Return the lineage of the part of the table that code using `names` reads."""
        assert self.table is not None
        lineage = self.table.lineage
        if not self.syntax.variables & names:
            return Lineage(lineage.rows, history=lineage.history)
        if columns := names & lineage.column_taints.keys():
            return flatten_columns(lineage.select_columns(columns))
        return flatten_columns(lineage) if self.is_flat else flatten_without_origins(lineage)


def resolve_iterable(
    tracker: LineageTracker, call: TracedCall, syntax: LoopIterable, value: Any
) -> ResolvedIterable:
    resolved = _resolve_value(tracker, call, syntax, value)
    return resolved._replace(evaluation_offset=len(tracker.graph.evaluations))


def _resolve_value(
    tracker: LineageTracker, call: TracedCall, syntax: LoopIterable, value: Any
) -> ResolvedIterable:
    if type(value) is range:
        return ResolvedIterable(syntax, positions=value)
    if batches := resolve_loader(tracker, call, value):
        tracker.batch_roles[batches] = record_role(tracker, syntax.node, value)
        return ResolvedIterable(syntax, batches=batches)
    state = tracker.get_state(value, call.site)
    if state is None and _is_record_list(value):
        state = tracker.get_table_state(value, call.site)
    by_columns = get_column_names(value) is not None and not syntax.by_rows
    if state is None or state.rows is None or state.axis != 0 or by_columns:
        taints = state.taints if state and not state.rows else NO_TAINTS
        return ResolvedIterable(syntax, taints=taints)
    has_fields = type(value) is list and type(value[0]) in (dict, list, tuple)
    row_shape = get_shape(value)[1:] if get_package(value) in ("numpy", "torch") else ()
    is_flat = len(get_shape(value)) == 1 and not has_fields
    return ResolvedIterable(syntax, state, is_flat, row_shape=row_shape)


def _is_record_list(value: Any) -> bool:
    is_long = type(value) is list and len(value) >= _MIN_RECORD_COUNT
    return is_long and type(value[0]) in (str, dict, list, tuple)


def make_item_recorder(
    tracker: LineageTracker, call: TracedCall, iterables: Sequence[ResolvedIterable]
) -> Callable[[Any], None] | None:
    """Return a per-item callback for a loop over statistics, array rows or groups."""
    if taints := _get_statistic_taints(iterable.table for iterable in iterables):
        return partial(_record_statistics, tracker, call.without_values(), taints)
    if array := next((iterable for iterable in iterables if iterable.row_shape), None):
        return partial(_record_row, tracker, call.without_values(), array, count())
    (value,) = call.args
    state = tracker.registry.get(value)
    if state is None or state.view != "groups":
        return None
    call.name, call.inputs = "get_group", [(value, state)]

    def record_group(item: Any) -> None:
        if get_shape(item[1]) and (
            group := row_selection.propagate_selection(tracker, call, item[1])
        ):
            tracker.register(item[1], group)

    return record_group


def _get_statistic_taints(tables: Iterable[ValueState | None]) -> Taints:
    summaries = (t for t in tables if t and not t.view and t.ids.has_only_kinds("summary"))
    return drop_origins(NO_TAINTS.union(*(summary.taints for summary in summaries)))


def _record_statistics(
    tracker: LineageTracker, call: TracedCall, taints: Taints, item: Any
) -> None:
    if issubclass(type(item), tuple):
        for part in item:
            _record_statistics(tracker, call, taints, part)
    elif is_number(item) or get_shape(item):
        tracker.register_summary(item, taints, call.site)


def make_unpack_recorder(
    tracker: LineageTracker, call: TracedCall, value: Any
) -> Callable[[Any], None] | None:
    """Return a per-item callback for `low, high = column.quantile([0.01, 0.99])`."""
    state = tracker.registry.get(value)
    taints = _get_statistic_taints([state]) if state and state.rows else NO_TAINTS
    return partial(_record_statistics, tracker, call, taints) if taints else None


def _record_row(
    tracker: LineageTracker,
    call: TracedCall,
    array: ResolvedIterable,
    indices: Iterator[int],
    item: Any,
) -> None:
    assert array.table is not None
    index = next(indices)
    parts = _flatten_tuples(item)
    for row in [part for part in parts if get_shape(part) == array.row_shape][:1]:
        tracker.register(row, get_row_state(call, array.table, index, array.table.lineage))


def _flatten_tuples(item: Any) -> list[Any]:
    if type(item) is not tuple:
        return [item]
    return [inner for part in item for inner in _flatten_tuples(part)]


def _select_row_iterables(iterables: Sequence[ResolvedIterable]) -> list[ResolvedIterable]:
    return [
        iterable
        for iterable in iterables
        if (table := iterable.table) and not table.view
        if not table.ids.has_only_kinds("summary", "untracked")
    ]


def record_comprehension(
    tracker: LineageTracker,
    call: TracedCall,
    loop: LoopSyntax,
    iterables: Sequence[ResolvedIterable],
    result: Any,
) -> None:
    """Record the lineage of a comprehension's result, or of an unstarted generator."""
    items = list(tracker.iter_inputs([result], call.site)) if type(result) is list else []
    tables = (k.rows and k.axis is not None and type(item) is not list for item, k in items)
    if any(tables) or any(state.lineage.get_taints(Evaluation) for _, state in items):
        return
    taints = NO_TAINTS.union(*(drop_origins(state.taints) for _, state in items))
    clauses: list[ast.comprehension] = vars(call.site.node)["generators"]
    keeps_all_rows = not clauses[0].ifs and (not clauses[1:] or type(result) is GeneratorType)
    rows = _select_row_iterables(iterables)
    if rows and keeps_all_rows:
        used = (iterable.get_used_lineage(loop.names) for iterable in rows)
        lineage = combine_elementwise(used).add_taints(taints)
        first = rows[0].table
        if first and (type(result) is GeneratorType or get_shape(result) == (first.ids.size,)):
            tracker.register(result, ValueState(lineage, shuffled=first.shuffled))
    elif rows and type(result) is GeneratorType:
        taint = UntrackedTaint(call.site, _UNKNOWN_ROWS_REASON)
        tracker.register(result, ValueState.from_taints(frozenset({taint})))
    elif not rows and (taints := _get_selection_taints(tracker, call, iterables)):
        tracker.register(result, ValueState.from_taints(taints))


def _get_selection_taints(
    tracker: LineageTracker, call: TracedCall, iterables: Sequence[ResolvedIterable]
) -> Taints:
    """Return the taints of `[name for name, keep in zip(names, selector.support_) if keep]`."""
    taints = tracker.get_condition_taints(call).union(*(iterable.taints for iterable in iterables))
    tables = (iterable.table for iterable in iterables)
    return drop_origins(taints.union(*(t.taints for t in tables if t and not t.view)))


def record_accumulator(
    tracker: LineageTracker,
    call: TracedCall,
    accumulator: LoopAccumulator,
    iterables: Sequence[ResolvedIterable],
    value: Any,
    *indexed: Any,
) -> None:
    """Record the accumulated `value` after a loop. `indexed` are the tables that it indexed."""
    previous = tracker.registry.get(value) or ValueState()
    parts = [
        iterable.get_used_lineage(accumulator.names)
        for iterable in _select_row_iterables(iterables)
        if iterable.syntax.variables & accumulator.names
    ]
    parts += _get_indexed_lineages(tracker, call, iterables, indexed)
    taints = NO_TAINTS
    if parts and not (previous.rows and previous.lineage.get_taints(Evaluation)):
        data = drop_row_order(combine_elementwise(parts))
        taints = tracker.graph.record_metric(call.site, [data]).base_taints or frozenset(
            graph.apply_statistic(call.site, "sum", data).base_taints
            if accumulator.is_unconditional
            else {UntrackedTaint(call.site, _UNKNOWN_ROWS_REASON)}
        )
    _register_total(tracker, call, value, taints)


def record_accumulated_scores(
    tracker: LineageTracker, call: TracedCall, iterables: Sequence[ResolvedIterable], value: Any
) -> None:
    """Record that `value` sums the scores of a loop whose later passes were not traced."""
    offset = max((iterable.evaluation_offset for iterable in iterables), default=0)
    scores = frozenset(item for item in tracker.graph.evaluations[offset:] if item.scored)
    if value is not None and get_package(value) == "torch" and scores:
        tracker.register(value, tracker.registry[value].add_taints(scores))
    else:
        _register_total(tracker, call, value, scores)


def _register_total(tracker: LineageTracker, call: TracedCall, value: Any, taints: Taints) -> None:
    if not taints or type(value) in (list, str):
        return
    previous = tracker.registry[value]
    lineage = previous.lineage.add_taints(taints)
    if is_interned(value) or is_number(value) or isinstance(value, dict) or previous.rows:
        tracker.register_result(call, value, previous.with_lineage(lineage))


def _get_indexed_lineages(
    tracker: LineageTracker,
    call: TracedCall,
    iterables: Sequence[ResolvedIterable],
    indexed: Sequence[Any],
) -> list[Lineage]:
    """Return the lineage of the rows that `x[i]` reads in a loop over a range."""
    span, parts = iterables[0].positions if len(iterables) == 1 else None, []
    for _, state in tracker.iter_inputs(indexed, call.site, 0):
        if span and span.step > 0 and state.rows and state.axis == 0 and not state.names:
            rows = state.ids.take(slice(span.start, span.stop, span.step))
            parts.append(state.lineage.with_rows(rows))
    return parts
