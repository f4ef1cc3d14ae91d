"""Records where a window or a single row was cut from, for the lists of samples built in loops."""

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout.code.graph.lineage import Lineage, Taint
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import is_integer

_LOOPS = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp)
_FUNCTIONS = (ast.FunctionDef, ast.Lambda)


@dataclass(frozen=True, slots=True, eq=False)
class SliceTaint(Taint):
    """The value derives from positions `start` to `stop` of `series`, whose length is `length`.

    `series` is a table, or a single row that holds a whole signal. `loop` is the outermost loop.
    """

    series: ValueState
    start: int
    stop: int
    length: int
    loop: ast.AST | None


def find_outermost_loop(call: TracedCall) -> ast.AST | None:
    loop = None
    for node in call.syntax_index.iter_ancestors(call.site.node):
        if isinstance(node, _FUNCTIONS):
            return loop or node
        loop = node if isinstance(node, _LOOPS) else loop
    return loop


def is_integer_slice(key: Any) -> bool:
    ends = (key.start, key.stop) if type(key) is slice else ("",)
    return all(end is None or is_integer(end) for end in ends)


def add_table_slice(call: TracedCall, table: ValueState, key: slice, lineage: Lineage) -> Lineage:
    """Return `lineage` of `table[key]`, with its position if a loop or function takes the slice."""
    if key.step not in (None, 1) or (loop := find_outermost_loop(call)) is None:
        return lineage
    start, stop, _ = key.indices(table.ids.size)
    taint = SliceTaint(table.with_lineage(table.lineage), start, stop, table.ids.size, loop)
    for outer in table.lineage.get_taints(SliceTaint):
        if outer.series.axis is not None and _holds_slice(table, outer):
            offset = outer.start
            taint = SliceTaint(outer.series, offset + start, offset + stop, outer.length, loop)
    return drop_slices(lineage).add_taints(frozenset({taint}))


def _holds_slice(table: ValueState, outer: SliceTaint) -> bool:
    ids = outer.series.ids.ids[outer.start : outer.stop]
    if isinstance(ids, range) and isinstance(table.ids.ids, range):
        return ids == table.ids.ids
    return np.array_equal(ids, table.ids.ids)


def add_row_slice(
    call: TracedCall, row: ValueState, shape: tuple[int, ...], key: Any
) -> ValueState:
    """Return the state of `signal[key]`, where the single `row` has `shape`."""
    if row.lineage.get_taints(SliceTaint) or (loop := find_outermost_loop(call)) is None:
        return row
    for part, length in zip(key if type(key) is tuple else [key], shape, strict=False):
        if is_integer_slice(part) and part.stop is not None:
            start, stop, _ = part.indices(length)
            return row.add_taints(frozenset({SliceTaint(row, start, stop, length, loop)}))
    return row


def get_row_state(call: TracedCall, table: ValueState, index: int, lineage: Lineage) -> ValueState:
    """Return the state of row `index` of `table`, with the columns of `lineage`."""
    index %= table.ids.size
    origin = SliceTaint(table, index, index + 1, table.ids.size, find_outermost_loop(call))
    rows = table.ids.take(slice(index, index + 1))
    return ValueState(lineage.with_rows(rows), axis=None, row_origin=origin)


def drop_slices(lineage: Lineage) -> Lineage:
    if not (slices := lineage.get_taints(SliceTaint)):
        return lineage
    columns = {name: taints.difference(slices) for name, taints in lineage.column_taints.items()}
    return lineage._replace(
        base_taints=lineage.base_taints.difference(slices), column_taints=columns
    )
