"""Row selection by slices, which become ranges of rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from heldout.code.graph.lineage import (
    Lineage,
    ShiftTaint,
    SplitEvent,
)
from heldout.code.graph.sites import Site
from heldout.code.static import ranges
from heldout.code.static.bounds import Bound
from heldout.code.static.combining import SELF_CONCATENATION
from heldout.code.static.propagation import get_rows
from heldout.code.static.rows import RowPredicate, SymbolicRows
from heldout.code.static.values import (
    DataValue,
    Value,
    get_constant,
    get_kind,
)

INTERLEAVED_SPLIT = "the interleaved selection"


SliceBound = tuple[Value, Hashable] | None


@dataclass(slots=True, eq=False)
class SliceValue(Value):
    """A slice. Each bound is a pair of its value and a key that identifies it."""

    lower: SliceBound
    upper: SliceBound
    stride: Hashable
    site: Site | None


def slice_table(data: DataValue, span: SliceValue) -> DataValue:
    lineage, rows = data.lineage, get_rows(data.lineage)
    lower = span.lower if span.lower and span.lower[1] != 0 else None
    is_strided = span.stride not in (None, 1, -1)
    if lower is None and span.upper is None and not is_strided:
        return data.with_lineage(lineage)
    assert span.site is not None
    start, stop = _to_bound(lower), _to_bound(span.upper)
    stride = ranges.get_window_stride(start, stop)
    # Inside one row, slices with a stride of 1 are usually the n-grams of one sample.
    if stride and (data.kind != "row" or stride.number != 1):
        lineage = lineage.add_taints(
            frozenset({ShiftTaint(span.site, ranges.SLIDING_WINDOW, False)})
        )
        if data.kind == "row":
            return data.with_lineage(lineage)
    step, is_shuffled = "the slice of shuffled rows", rows.shuffled
    if is_strided:
        offset = start.number if start else 0
        if isinstance(span.stride, int) and offset is not None and 0 <= offset < span.stride:
            partition = ("every", rows.partition_signature, span.stride)
            rows, lower, start = rows.where(RowPredicate(partition, equals=offset)), None, None
            step, is_shuffled = (INTERLEAVED_SPLIT, True) if offset else (step, is_shuffled)
        else:
            rows = rows.where(RowPredicate(("every", span.stride)))
    split = SplitEvent(span.site, step, is_shuffled, input_taints=lineage.taints)
    bound = lower or span.upper
    if bound and (part := _split_concatenation(rows, lower, span.upper)):
        return data.with_lineage(lineage.with_rows(part, split))
    if bound and get_kind(bound[0]) == "count" and _is_self_concatenated(lineage):
        return data.with_lineage(lineage._replace(history=lineage.history[:-1]))
    selected = ranges.slice_dates(rows, lower and lower[1], span.upper and span.upper[1])
    return data.with_lineage(
        lineage.with_rows(selected or ranges.slice_rows(rows, start, stop), split)
    )


def _to_bound(bound: SliceBound) -> Bound | None:
    if bound is None:
        return None
    value, key = bound
    is_opaque = (
        isinstance(value, DataValue)
        and value.kind == "plain"
        and not (value.number or value.origin)
    )
    return (None if is_opaque else ranges.get_number(value)) or Bound.from_symbol(key)


def _is_self_concatenated(lineage: Lineage) -> bool:
    """Return whether the last event appended duplicates, which a slice at `len` removes."""
    return bool(lineage.history) and lineage.history[-1].step == SELF_CONCATENATION


def _split_concatenation(
    rows: SymbolicRows, lower: SliceBound, upper: SliceBound
) -> SymbolicRows | None:
    """Assume that a slice of a concatenation at a row count separates its operands."""
    if rows.first_operand is None:
        return None
    bound = (lower or upper or (None,))[0]
    if get_kind(bound) not in ("count", "offset") and not isinstance(get_constant(bound), int):
        return None
    if lower and upper and isinstance(get_constant(upper[0]), int):
        return ranges.slice_rows(rows - rows.first_operand, _to_bound(lower), _to_bound(upper))
    return rows - rows.first_operand if lower else rows.first_operand
