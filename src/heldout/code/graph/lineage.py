"""The lineage of a value: the source rows that it holds, and the taints of each column."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

from heldout.code.graph.sites import Site


class RowSet(Protocol):
    """A set of source rows. It is truthy only if it is known to be non-empty."""

    @property
    def count(self) -> int | None: ...
    @property
    def files(self) -> frozenset[Hashable]:
        """The sources of these rows whose loading was observed."""

    def __or__(self, other: Self) -> Self: ...
    def __and__(self, other: Self) -> Self: ...
    def __sub__(self, other: Self) -> Self: ...
    def __bool__(self) -> bool: ...


@runtime_checkable
class OrderedRows(Protocol):
    """A row set that knows its position in the order of its source."""

    @property
    def is_time_range(self) -> bool:
        """Whether the rows were selected by their time."""

    def get_gap(self, later: Self) -> float | None:
        """Return the number of rows between these and the `later` ones, or None if unknown."""


@runtime_checkable
class SeriesOrder(Protocol):
    """A row set that knows the exact order of its rows within each series."""

    def measure_gap(self, earlier: Any, later: Any) -> int | None:
        """Return the least number of rows between an `earlier` row and a `later` one after it."""


class Taint:
    """A dependency of a value. Taints other than `OriginTaint` compare by identity."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class OriginTaint(Taint):
    """The value derives from source column `column` of the same row.

    An unnamed array gets an internal name in angle brackets. Training and test files share their
    column names, so `files` is excluded from comparison.
    """

    column: str
    files: frozenset[Hashable] = field(default=frozenset(), compare=False)


FitKind = Literal["unsupervised", "categories", "labels", "statistic", "model", "selection"]


@dataclass(frozen=True, slots=True, eq=False)
class FitTaint(Taint):
    """`step` was fitted on `rows`. A statistic also lists its source `columns`.

    `spans_all_times` is true for an aggregate per entity that no time limits.
    """

    site: Site
    step: str
    kind: FitKind
    rows: RowSet
    columns: frozenset[str] = frozenset()
    spans_all_times: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class ShiftTaint(Taint):
    """The value derives from earlier rows or, if `ahead` is true, from later rows.

    If it is known, `periods` is how many rows ahead it reads, among `rows`.
    """

    site: Site
    step: str
    ahead: bool
    periods: int | None = None
    rows: RowSet | None = None


@dataclass(frozen=True, slots=True, eq=False)
class SplitEvent:
    """A split of rows. `input_taints` are the taints of the data at the time of the split.

    For folds in time order, `gap` is the number of rows between training and test rows.
    """

    site: Site
    step: str
    shuffled: bool
    grouped: bool = False
    input_taints: frozenset[Taint] = frozenset()
    gap: float | None = None


@dataclass(frozen=True, slots=True, eq=False)
class ResampleEvent:
    """`rows`, the output of `step`, include duplicated or interpolated rows."""

    site: Site
    step: str
    rows: RowSet


# Steps that are also applied to tables that have no time order.
FILL_STEPS = BACKWARD_FILL, INTERPOLATION = "backward fill", "interpolation"
Taints = frozenset[Taint]
TaintT = TypeVar("TaintT", bound=Taint)
NO_TAINTS: Taints = frozenset()
_NO_COLUMNS: Mapping[str, Taints] = MappingProxyType({})


class Lineage(NamedTuple):
    """The rows and the per-column taints of one value.

    `rows` is None for a statistic, a score or a fitted estimator. `column_taints` covers the
    columns known by name, and `base_taints` all others. `other_columns` says which others exist:
    "all" of the source's except `dropped`, "none", or "some" unknown subset (then a named column
    may be absent too). `history` lists the splits and resamplings of the rows.
    """

    rows: RowSet | None = None
    base_taints: Taints = NO_TAINTS
    column_taints: Mapping[str, Taints] = _NO_COLUMNS
    other_columns: Literal["all", "some", "none"] = "some"
    dropped: frozenset[str] = frozenset()
    history: tuple[SplitEvent | ResampleEvent, ...] = ()

    @property
    def taints(self) -> Taints:
        return (
            self.base_taints.union(*self.column_taints.values())
            if self.column_taints
            else self.base_taints
        )

    def get_taints(self, kind: type[TaintT]) -> list[TaintT]:
        return [taint for taint in self.taints if isinstance(taint, kind)]

    @property
    def fit_taints(self) -> frozenset[FitTaint]:
        return filter_fit_taints(self.taints)

    @property
    def origins(self) -> frozenset[str]:
        return frozenset(origin.column for origin in self.get_taints(OriginTaint))

    @property
    def files(self) -> frozenset[Hashable]:
        return frozenset() if self.rows is None else self.rows.files

    def with_rows(self, rows: RowSet, event: SplitEvent | ResampleEvent | None = None) -> Lineage:
        """Return the same columns for `rows`, with `event` appended to the history."""
        history = (*self.history, event) if event else self.history
        return Lineage(rows, *self[1:5], history)

    def add_taints(self, taints: Taints) -> Lineage:
        """Return a copy with `taints` added to every column."""
        if not taints:
            return self
        column_taints = {name: current | taints for name, current in self.column_taints.items()}
        return Lineage(self.rows, self.base_taints | taints, column_taints, *self[3:])

    def get_column(self, name: str) -> Lineage:
        return Lineage(self.rows, self._get_column_taints(name), history=self.history)

    def select_columns(self, names: Iterable[str]) -> Lineage:
        column_taints = {name: self._get_column_taints(name) for name in names}
        return Lineage(self.rows, NO_TAINTS, column_taints, "none", history=self.history)

    def drop_columns(self, names: Iterable[str]) -> Lineage:
        dropped = frozenset(names)
        column_taints = {
            name: taints for name, taints in self.column_taints.items() if name not in dropped
        }
        return self._replace(column_taints=column_taints, dropped=self.dropped | dropped)

    def assign_column(self, name: str, taints: Taints) -> Lineage:
        """Return a copy in which column `name` replaces the source column of that name."""
        return self._replace(
            column_taints={**self.column_taints, name: taints}, dropped=self.dropped | {name}
        )

    def with_unknown_columns(self) -> Lineage:
        """Return the lineage after a column selection that cannot be resolved."""
        return self if self.other_columns == "some" else self._replace(other_columns="some")

    def _get_column_taints(self, name: str) -> Taints:
        if name in self.column_taints:
            return self.column_taints[name]
        # A transformer's output column may derive from any of its input columns.
        taints = self.taints if self.other_columns == "none" else self.base_taints
        return drop_origins(taints) | {OriginTaint(name, self.files)}


EMPTY_LINEAGE = Lineage()


def filter_fit_taints(taints: Iterable[Taint]) -> frozenset[FitTaint]:
    return frozenset([taint for taint in taints if isinstance(taint, FitTaint)])


def drop_origins(taints: Taints) -> Taints:
    return frozenset([taint for taint in taints if type(taint) is not OriginTaint])


def combine_elementwise(parts: Iterable[Lineage]) -> Lineage:
    """Return the lineage of an elementwise result: the first table, with the taints of all."""
    operands = [part for part in parts if part is not EMPTY_LINEAGE]
    if not operands:
        return EMPTY_LINEAGE
    first = next((part for part in operands if part.rows is not None), EMPTY_LINEAGE)
    return first.add_taints(
        NO_TAINTS.union(*(part.taints for part in operands if part is not first))
    )


def concatenate_lineages(parts: Iterable[Lineage], *, stacked: bool) -> Lineage:
    """Concatenate tables by columns (with the rows of the first) or, if `stacked`, by rows."""
    operands = list(parts)
    tables = [part for part in operands if part.rows is not None]
    if len(tables) < 2:
        return combine_elementwise(operands)
    base_taints = NO_TAINTS.union(*(part.base_taints for part in operands))
    by_column: dict[str, list[Taints]] = {}
    for part in tables:
        for name, taints in part.column_taints.items():
            by_column.setdefault(name, []).append(taints)
    column_taints = {name: NO_TAINTS.union(*groups) for name, groups in by_column.items()}
    first = tables[0]
    kinds = {part.other_columns for part in tables}
    complete_tables = [part for part in tables if part.other_columns == "all"]
    other_columns: Literal["all", "some", "none"] = (
        "some" if "some" in kinds else "all" if complete_tables else "none"
    )
    dropped = frozenset[str]().union(*(part.dropped for part in complete_tables))
    if not stacked:
        return Lineage(
            first.rows, base_taints, column_taints, other_columns, dropped, first.history
        )
    rows = reduce(or_, (part.rows for part in tables))
    history = tuple(dict.fromkeys(event for part in tables for event in part.history))
    return Lineage(rows, base_taints, column_taints, other_columns, dropped, history)
