"""The tracked state of each live value, stored without extending the value's lifetime."""

from __future__ import annotations

import sys
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from heldout.code.catalogue import CatalogueEntry
from heldout.code.graph import DataRole, Fit
from heldout.code.graph.lineage import EMPTY_LINEAGE, NO_TAINTS, Lineage, SplitEvent, Taints
from heldout.code.runtime.row_identity import RowIds
from heldout.code.runtime.values import ColumnNames, get_shape, is_number

if TYPE_CHECKING:
    from heldout.code.runtime.score_impact import TransformChain
    from heldout.code.runtime.slices import SliceTaint


@dataclass(slots=True)
class ValueState:
    lineage: Lineage = EMPTY_LINEAGE
    # The row axis; None for a single row.
    axis: int | None = 0
    # The column names in order. An array inherits them from its frame.
    names: ColumnNames | None = None
    # Whether the values are random, and whether the row order is.
    random: bool = False
    shuffled: bool = False
    # For the indices that a splitter yields: their split.
    split: SplitEvent | None = None
    # For a single row: its position in its table.
    row_origin: SliceTaint | None = None
    # The split shared by all row selections of this value, keyed by whether they shuffle.
    implicit_splits: dict[bool, SplitEvent] = field(default_factory=dict)
    # For an indexer, group-by, window or lazy frame: its kind, and a reference to its frame.
    view: Literal["loc", "iloc", "groups", "window", "lazy", "other"] | None = None
    base: Callable[[], Any] | None = None
    # The taints of the group-by keys or of the selection mask.
    keys: Taints = NO_TAINTS
    # For a lazy frame: the column operations that are not yet applied.
    pending_effects: tuple[Callable[[Lineage], Lineage], ...] = ()
    # For an estimator, its fit; for a data set wrapper, the lineage of its labels.
    fit: Fit | None = None
    target: Lineage = EMPTY_LINEAGE
    transform_chain: TransformChain | None = None
    # For a callback: the entry of the call that created it.
    entry: CatalogueEntry | None = None
    role: DataRole | None = None

    @classmethod
    def from_taints(cls, taints: Taints) -> ValueState:
        """Return the state of a value that holds no rows, such as a statistic."""
        return cls(Lineage(base_taints=taints))

    @property
    def taints(self) -> Taints:
        return self.lineage.taints

    @property
    def rows(self) -> RowIds | None:
        rows = self.lineage.rows
        return rows if isinstance(rows, RowIds) else None

    @property
    def ids(self) -> RowIds:
        assert self.rows is not None
        return self.rows

    def is_row_compatible(self, other: ValueState) -> bool:
        """Whether this holds data rows, or summary rows of the same sources as `other`."""
        if self.rows is None or other.rows is None:
            return False
        return not self.rows.is_summary or self.rows.sources == other.rows.sources

    def add_taints(self, taints: Taints) -> ValueState:
        return self.with_lineage(self.lineage.add_taints(taints))

    def with_lineage(self, lineage: Lineage, **changes: Any) -> ValueState:
        """Return a copy with `lineage`, without the fields that are specific to this value."""
        state = ValueState(lineage, self.axis, self.names, self.random, self.shuffled, self.split)
        state.row_origin = self.row_origin
        return replace(state, **changes) if changes else state


def collect_taints(inputs: Iterable[tuple[Any, ValueState]]) -> Taints:
    return NO_TAINTS.union(*(state.taints for _, state in inputs))


class ValueRegistry:
    """Maps live values to their state, by `id` and weak reference.

    Lists, dicts and numbers do not support weak references. They have no finalizer, so they are
    held strongly and released once nothing else refers to them.
    """

    def __init__(self) -> None:
        self._states: dict[int, ValueState] = {}
        self._weak_refs: dict[int, weakref.ref[Any]] = {}
        self._strong_refs: dict[int, Any] = {}
        self._list_snapshots: dict[int, list[Any]] = {}
        self._sweep_countdown = 0

    def get(self, value: Any) -> ValueState | None:
        return self._states.get(id(value))

    def __getitem__(self, value: Any) -> ValueState:
        """Return the state of `value`, or an empty state if it is not tracked."""
        return self.get(value) or ValueState()

    def set(self, value: Any, state: ValueState) -> ValueState:
        key = id(value)
        if type(value) in (list, dict, defaultdict) or is_number(value):
            self._sweep_unreferenced()
            self._strong_refs[key] = value
            if type(value) is list and state.rows:
                self._list_snapshots[key] = value[:]
        elif key not in self._weak_refs:
            if not type(value).__weakrefoffset__ or isinstance(value, type):
                return state
            self._weak_refs[key] = weakref.ref(value, lambda _: self.remove(key))
        self._states[key] = state
        return state

    def remove(self, key: int) -> None:
        for table in (self._states, self._weak_refs, self._strong_refs, self._list_snapshots):
            table.pop(key, None)

    def is_stale(self, value: Any, state: ValueState) -> bool:
        """Whether an untraced operation has changed the rows of `value`."""
        if state.rows is None or state.axis is None or not (shape := get_shape(value)):
            return False
        if shape[state.axis : state.axis + 1] != (state.rows.size,):
            return True
        snapshot = self._list_snapshots.get(id(value), ())
        sample = range(0, len(snapshot), len(snapshot) // 8 + 1)
        return any(value[position] is not snapshot[position] for position in sample)

    def iter_recent_lists(self) -> Iterator[tuple[list[Any], ValueState]]:
        """Yield the snapshot and the state of the 12 most recently registered lists."""
        for key in list(self._list_snapshots)[:-13:-1]:
            yield self._list_snapshots[key], self._states[key]

    def _sweep_unreferenced(self) -> None:
        self._sweep_countdown -= 1
        if self._sweep_countdown < 0:
            for key in list(self._strong_refs):
                if sys.getrefcount(self._strong_refs.get(key)) <= 2:
                    self.remove(key)
            self._sweep_countdown = 8 + len(self._strong_refs) // 2
