"""Symbolic row sets: unions of regions, each a data source with a conjunction of predicates."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from heldout.code.static.bounds import Bound, Position, is_presumably_less

_MAX_REGIONS = 8
_MAX_PREDICATES = 12


class ValuePartition(NamedTuple):
    """The order of rows by the values of `columns`, or by their index if there is none."""

    columns: frozenset[str]
    is_time: bool


class RowPredicate(NamedTuple):
    """Membership in a binary `partition` of rows, or in its complement.

    A random partition is independent of all others. With `upper_bound`, the partition is an order,
    and the rows inside have a position or value below the bound. With `equals`, they have that
    value.
    """

    partition: Hashable
    is_inside: bool = True
    is_random: bool = False
    upper_bound: Bound | None = None
    equals: Hashable = None

    def negate(self) -> RowPredicate:
        return RowPredicate(self.partition, not self.is_inside, *self[2:])

    @property
    def is_ordered(self) -> bool:
        return self.upper_bound is not None or self.equals is not None

    def implies(self, other: RowPredicate) -> bool:
        if self == other or self.partition != other.partition:
            return self == other
        if self.equals is not None:
            return self.is_inside and other._contains_value(self.equals)
        if self.upper_bound is None or other.upper_bound is None:
            return other.equals is not None and other.negate().implies(self.negate())
        margin = other.upper_bound - self.upper_bound
        return (
            self.is_inside == other.is_inside
            and (margin if self.is_inside else -margin).is_non_negative
        )

    def overlaps(self, other: RowPredicate) -> bool:
        """Return whether two bounds of one order presumably leave rows between them."""
        if (
            self.upper_bound is None
            or other.upper_bound is None
            or self.partition != other.partition
        ):
            return False
        lower, upper = (other, self) if self.is_inside else (self, other)
        assert lower.upper_bound is not None
        assert upper.upper_bound is not None
        return self.is_inside == other.is_inside or is_presumably_less(
            lower.upper_bound, upper.upper_bound
        )

    def _contains_value(self, value: Hashable) -> bool:
        if self.equals is not None:
            return (self.equals == value) == self.is_inside
        bound = self.upper_bound.number if self.upper_bound else None
        return (
            bound is not None
            and isinstance(value, int | float)
            and (value < bound) == self.is_inside
        )


RowPredicates = frozenset[RowPredicate]


class SyntheticSource:
    """The source of generated rows: random noise, a range or a grid."""

    __slots__ = ("grid",)

    def __init__(self, *, grid: bool) -> None:
        self.grid = grid


class FutureSource(SyntheticSource):
    """The source of a forecast's rows, which follow the rows that its model was fitted on."""

    __slots__ = ()


class AnonymousSource:
    """The source of a table without a path. `example` is true for a library's dataset."""

    __slots__ = ("example",)

    def __init__(self, *, example: bool) -> None:
        self.example = example


class PathSource(NamedTuple):
    """A directory, or a file with a non-constant path, and the requested `part` of it."""

    path: Hashable
    part: Hashable


_FILE_SOURCES = (str, AnonymousSource, PathSource)


class FoldPartition(NamedTuple):
    """The partition of a k-fold split, in which each row is held out in exactly one fold."""

    partition: Hashable


class RowRegion(NamedTuple):
    source: Hashable
    predicates: RowPredicates = frozenset()

    def add_predicates(self, predicates: Iterable[RowPredicate]) -> RowRegion:
        """Add `predicates`. Above `_MAX_PREDICATES`, they are merged into an opaque one."""
        merged = self.predicates.union(predicates)
        if len(bounds := [item for item in merged if item.upper_bound]) > 1:
            merged -= {
                weak
                for weak in bounds
                for strong in bounds
                if strong is not weak and strong.implies(weak)
            }
        if len(merged) > _MAX_PREDICATES:
            kept = frozenset(predicate for predicate in merged if predicate.is_random)
            kept = kept if len(kept) < _MAX_PREDICATES else frozenset()
            merged = kept | {RowPredicate(hash(merged))}
        return RowRegion(self.source, merged)

    def get_missing_predicates(self, other: RowRegion) -> list[RowPredicate]:
        """Return the predicates of `other` that this region does not imply."""
        candidates = other.predicates - self.predicates
        return [predicate for predicate in candidates if not self._implies(predicate)]

    def contradicts(self, predicates: Iterable[RowPredicate]) -> bool:
        return any(map(self._implies, map(RowPredicate.negate, predicates)))

    def _implies(self, predicate: RowPredicate) -> bool:
        if not predicate.is_ordered:
            return predicate in self.predicates
        return any(known.implies(predicate) for known in self.predicates)

    def intersects(self, other: RowRegion) -> bool:
        """Return whether the regions provably overlap. Unrelated filters prove no overlap."""
        if self.source != other.source or self.contradicts(other.predicates - self.predicates):
            return False
        extra = [p for p in other.get_missing_predicates(self) if not p.is_random]
        other_extra = [p for p in self.get_missing_predicates(other) if not p.is_random]
        return all(a.overlaps(b) for a in extra for b in other_extra)

    def subtract(self, other: RowRegion) -> list[RowRegion]:
        if not self.intersects(other):
            return [self]
        return [
            RowRegion(self.source, self.predicates | {predicate.negate()})
            for predicate in self.get_missing_predicates(other)
            if not self._presumably_implies(predicate)
        ]

    def _presumably_implies(self, predicate: RowPredicate) -> bool:
        """Return whether, for example, the last rows of a table lie after its first rows."""
        return predicate.upper_bound is not None and any(
            is_presumably_less(predicate.upper_bound, known.upper_bound)
            for known in self.predicates
            if known.upper_bound
            and known.partition == predicate.partition
            and not (known.is_inside or predicate.is_inside)
        )


class SymbolicRows:
    """A union of regions. After a concatenation, `first_operand` holds the leading rows."""

    __slots__ = ("first_operand", "regions", "shuffled")
    count = None

    def __init__(
        self,
        regions: Iterable[RowRegion],
        first_operand: SymbolicRows | None = None,
        shuffled: bool = False,
    ) -> None:
        self.regions = tuple(dict.fromkeys(regions))[:_MAX_REGIONS]
        self.first_operand, self.shuffled = first_operand, shuffled

    @classmethod
    def from_source(cls, source: Hashable = None) -> SymbolicRows:
        """Return all rows of `source`, or of a new unique source if it is None."""
        return cls([RowRegion(object() if source is None else source)])

    def __or__(self, other: SymbolicRows) -> SymbolicRows:
        if other is self or len(self.regions) == _MAX_REGIONS or not (added := other - self):
            return self
        return SymbolicRows(self.regions + added.regions, first_operand=SymbolicRows(self.regions))

    def __and__(self, other: SymbolicRows) -> SymbolicRows:
        if self.regions == other.regions:
            return self
        return SymbolicRows(
            RowRegion(region.source, region.predicates | other_region.predicates)
            for region in self.regions
            for other_region in other.regions
            if region.intersects(other_region)
        )

    def __sub__(self, other: SymbolicRows) -> SymbolicRows:
        remaining = [region for region in self.regions if region not in other.regions]
        for other_region in other.regions:
            parts = [part for region in remaining for part in region.subtract(other_region)]
            remaining = parts[:_MAX_REGIONS]
        return SymbolicRows(remaining)

    def __bool__(self) -> bool:
        return bool(self.regions)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SymbolicRows) and self.regions == other.regions

    def __hash__(self) -> int:
        return hash(self.regions)

    @property
    def is_synthetic(self) -> bool:
        return all(isinstance(region.source, SyntheticSource) for region in self.regions)

    @property
    def is_future(self) -> bool:
        return all(isinstance(region.source, FutureSource) for region in self.regions)

    @property
    def is_example(self) -> bool:
        return self.is_synthetic or all(
            getattr(region.source, "example", False) for region in self.regions
        )

    @property
    def is_table(self) -> bool:
        """Whether the rows come from a known loader or from a random split."""
        return any(
            isinstance(region.source, _FILE_SOURCES)
            or any(predicate.is_random for predicate in region.predicates)
            for region in self.regions
        )

    @property
    def files(self) -> frozenset[Hashable]:
        return frozenset(
            region.source for region in self.regions if isinstance(region.source, _FILE_SOURCES)
        )

    @property
    def depends_on_position(self) -> bool:
        """Whether a bound of these rows moves with the counter of a loop."""
        return any(
            item.upper_bound.has_symbol(Position)
            for item in self._iter_predicates()
            if item.upper_bound
        )

    @property
    def is_time_range(self) -> bool:
        return any(getattr(item.partition, "is_time", False) for item in self._iter_predicates())

    def get_gap(self, later: SymbolicRows) -> float | None:
        """Return the number of rows between these and the `later` ones, or None if unknown."""
        gaps = [
            (start.upper_bound - stop.upper_bound).number
            for stop in self._iter_predicates()
            for start in later._iter_predicates()
            if stop.upper_bound
            and start.upper_bound
            and stop.partition == start.partition
            and stop.is_inside > start.is_inside
            # Between two different dates, the number of rows is unknown.
            and (
                type(stop.partition) is not ValuePartition
                or (stop.partition.is_time and stop.upper_bound == start.upper_bound)
            )
        ]
        known = [gap for gap in gaps if gap is not None and gap >= 0]
        return max(known) if gaps and len(known) == len(gaps) and not later.shuffled else None

    def _iter_predicates(self) -> Iterator[RowPredicate]:
        return (predicate for region in self.regions for predicate in region.predicates)

    @property
    def is_grid(self) -> bool:
        return all(getattr(region.source, "grid", False) for region in self.regions)

    @property
    def partition_signature(self) -> int:
        """A hash that is equal for tables with the same predicates, such as `X` and `y`."""
        return hash(self.regions[0].predicates) if self.regions else 0

    def shares_source(self, other: SymbolicRows) -> bool:
        return any(a.source == b.source for a in self.regions for b in other.regions)

    def where(self, *predicates: RowPredicate) -> SymbolicRows:
        """Filter by `predicates`. A contradiction implies a reused mask, and is ignored."""
        consistent = [region for region in self.regions if not region.contradicts(predicates)]
        if not consistent:
            return self
        regions = (region.add_predicates(predicates) for region in consistent)
        return SymbolicRows(
            regions, self.first_operand and self.first_operand.where(*predicates), self.shuffled
        )

    def select_by_index(self, index: SymbolicRows) -> SymbolicRows:
        """Return the rows that an array of positions or labels selects."""
        sources = {region.source for region in self.regions}
        if all(region.source in sources for region in index.regions) and (shared := self & index):
            return shared
        selected = self.where(*index.regions[0].predicates) if index else self
        return SymbolicRows(selected.regions, shuffled=self.shuffled or index.shuffled)

    def union_over_folds(self) -> SymbolicRows:
        """Return the union of these rows over all iterations of a loop over folds."""
        return SymbolicRows(
            RowRegion(
                source, frozenset(p for p in predicates if type(p.partition) is not FoldPartition)
            )
            for source, predicates in self.regions
        )

    def reorder(self, *, shuffled: bool) -> SymbolicRows:
        return SymbolicRows(self.regions, shuffled=shuffled)
