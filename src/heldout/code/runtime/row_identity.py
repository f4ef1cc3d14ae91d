"""Row identity: every row that enters the program gets a permanent integer id."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from heldout.code.graph.lineage import NO_TAINTS, Lineage, RowSet, Taint, Taints
from heldout.code.graph.sites import Site

Positions = NDArray[np.int64]

# "unknown" rows were first observed in use, and may duplicate rows that have other ids.
# "untracked" rows derive from tracked rows by an operation that could not be traced.
SourceKind = Literal["read", "summary", "synthetic", "unknown", "untracked"]

_IDS_PER_SOURCE = 1 << 36
_SOURCE_STARTS = count(0, _IDS_PER_SOURCE)


@dataclass(eq=False)
class RowSource:
    """Rows that entered the program together. `columns` and `matrix` serve the table checks.

    Sources form a union-find forest through `parent`. Arrays created separately, such as `X` and
    `y`, are merged once they are used row by row.
    """

    # Incremented whenever two sources are merged, which invalidates every cached bitmap.
    merge_count: ClassVar[int] = 0

    size: int
    kind: SourceKind
    site: Site
    start: int = field(default_factory=lambda: next(_SOURCE_STARTS))
    parent: RowSource | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    matrix: Callable[[], Any] | None = None

    @property
    def root(self) -> RowSource:
        return self.parent.root if self.parent else self


@dataclass(frozen=True, slots=True)
class RowAlignment(Taint):
    """Two sources were combined elementwise. They are merged if a model is fitted on the result."""

    source: RowSource
    primary: RowSource


@dataclass(frozen=True, slots=True)
class UntrackedTaint(Taint):
    """The value has an untraceable input, which is reported if the value reaches a model."""

    site: Site
    reason: str


def merge_aligned_sources(taints: Taints) -> None:
    for taint in taints:
        if type(taint) is not RowAlignment or taint.source.parent:
            continue
        if taint.primary.root is not taint.source:
            taint.source.parent = taint.primary.root
            RowSource.merge_count += 1


class RowBitmap:
    """A set of rows, stored as one bitmap per source."""

    _cached_bits: tuple[int, dict[RowSource, int]] = (-1, {})

    def __init__(self, bits: dict[RowSource, int]) -> None:
        self._bits, self.sources = bits, tuple(bits)

    @property
    def bits(self) -> dict[RowSource, int]:
        """The non-zero bitmap of each root source."""
        if self._cached_bits[0] != RowSource.merge_count:
            merged: dict[RowSource, int] = {}
            for source, bits in self._bits.items():
                if bits:
                    merged[source.root] = merged.get(source.root, 0) | bits
            self._cached_bits = RowSource.merge_count, merged
        return self._cached_bits[1]

    @property
    def count(self) -> int:
        return sum(bits.bit_count() for bits in self.bits.values())

    @property
    def files(self) -> frozenset[int]:
        return frozenset(source.start for source in self.sources if source.kind == "read")

    def get_positions(self, source: RowSource) -> Positions:
        packed = self.bits.get(source, 0).to_bytes(source.size // 8 + 1, "little")
        return np.flatnonzero(np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little"))

    def __or__(self, other: Any) -> Any:
        left, right = self.bits, other.bits
        return RowBitmap(left | {key: bits | left.get(key, 0) for key, bits in right.items()})

    def __and__(self, other: Any) -> Any:
        smaller, larger = sorted((self.bits, other.bits), key=len)
        return RowBitmap({source: bits & larger.get(source, 0) for source, bits in smaller.items()})

    def __sub__(self, other: Any) -> Any:
        right = other.bits
        return RowBitmap({key: bits & ~right.get(key, 0) for key, bits in self.bits.items()})

    def __bool__(self) -> bool:
        return any(self._bits.values())


class RowIds(RowBitmap):
    """The row ids of one value, in order."""

    def __init__(self, ids: range | Positions, sources: tuple[RowSource, ...]) -> None:
        self.ids, self.sources = ids, sources

    @classmethod
    def allocate(cls, size: int, kind: SourceKind, site: Site) -> RowIds:
        source = RowSource(size, kind, site)
        return cls(range(source.start, source.start + size), (source,))

    @classmethod
    def concatenate(cls, parts: Sequence[RowIds]) -> RowIds:
        sources = dict.fromkeys(source for part in parts for source in part.sources)
        return cls(np.concatenate([part.array for part in parts]), tuple(sources))

    @property
    def size(self) -> int:
        return len(self.ids)

    @property
    def array(self) -> Positions:
        ids = self.ids
        return np.arange(ids.start, ids.stop, ids.step) if isinstance(ids, range) else ids

    @property
    def complete_source(self) -> RowSource | None:
        """The source of which these are all the rows in order, or None."""
        source, ids = self.sources[0], self.ids
        is_ascending = isinstance(ids, range) and ids.step > 0
        return source if is_ascending and len(ids) == source.size else None

    @property
    def is_summary(self) -> bool:
        return self.has_only_kinds("summary")

    def has_only_kinds(self, *kinds: SourceKind) -> bool:
        return all(source.kind in kinds for source in self.sources)

    def take(self, key: slice | NDArray[Any]) -> RowIds:
        if isinstance(key, slice):
            return RowIds(self.ids[key], self.sources)
        if isinstance(ids := self.ids, range) and key.dtype.kind == "i" and len(key) < len(ids):
            return RowIds(ids.start + ids.step * (key.astype(np.int64) % len(ids)), self.sources)
        return RowIds(self.array[key], self.sources)

    def take_or_allocate(self, positions: Positions, kind: SourceKind, site: Site) -> RowIds:
        """Like `take`, but allocate a new row of `kind` for each negative position."""
        rows, is_new = self.take(positions), positions < 0
        if not is_new.any():
            return rows
        allocated, ids = RowIds.allocate(int(is_new.sum()), kind, site), rows.array
        ids[is_new] = allocated.array
        return RowIds(ids, self.sources + allocated.sources)

    def group_by_source(self) -> Iterator[tuple[RowSource, Positions | slice, Positions]]:
        """Yield each source, the indices of its rows in this value, and their positions in it."""
        ids = self.array
        if len(self.sources) == 1:
            yield self.sources[0], slice(None), ids - self.sources[0].start
        elif len(ids):
            sources = {source.start // _IDS_PER_SOURCE: source for source in self.sources}
            numbers = ids // _IDS_PER_SOURCE
            order = np.argsort(numbers, kind="stable")
            for indices in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
                source = sources[numbers[indices[0]]]
                yield source, indices, ids[indices] - source.start

    def get_membership(self, rows: RowBitmap) -> NDArray[np.bool_]:
        """Return whether each of these rows is in `rows`."""
        mask = np.zeros(self.size, bool)
        for source, indices, positions in self.group_by_source():
            mask[indices] = np.isin(positions, rows.get_positions(source.root))
        return mask

    def get_alignment(self, other: RowIds) -> Taints:
        """Return a `RowAlignment` if `other` has the same positions in an equally long source."""
        source, primary = self.sources[0], other.sources[0]
        if self.sources[1:] or other.sources[1:] or source.parent or source is primary.root:
            return NO_TAINTS
        if source.size != primary.size or source.kind == "summary" or primary.kind == "untracked":
            return NO_TAINTS
        both_complete = self.complete_source and other.complete_source
        is_aligned = both_complete or np.array_equal(
            self.array - source.start, other.array - primary.start
        )
        return frozenset({RowAlignment(source, primary)}) if is_aligned else NO_TAINTS

    def align_with(self, other: RowIds) -> None:
        merge_aligned_sources(self.get_alignment(other))

    def __bool__(self) -> bool:
        return self.size > 0

    @cached_property
    def _bits(self) -> dict[RowSource, int]:  # type: ignore[override]
        ids = self.ids
        if isinstance(ids, range) and ids.step == 1:
            return {self.sources[0]: ((1 << len(ids)) - 1) << (ids.start % _IDS_PER_SOURCE)}
        bits = {}
        for source, _, positions in self.group_by_source():
            present = np.zeros(source.size, bool)
            present[positions] = True
            bits[source] = int.from_bytes(np.packbits(present, bitorder="little"), "little")
        return bits


def get_sources(rows: RowSet) -> set[RowSource]:
    assert isinstance(rows, RowBitmap)
    return set(rows.bits)


def drop_row_order(lineage: Lineage) -> Lineage:
    """Replace row ids with a bitmap, which is far smaller, for storage in the graph."""
    rows = lineage.rows
    return lineage._replace(rows=RowBitmap(rows.bits)) if isinstance(rows, RowIds) else lineage
