"""The abstract values that the interpreter binds to names."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

from heldout.code.catalogue import BoundArguments, CatalogueEntry, lookup_entry
from heldout.code.graph import DEFAULT_SPLITTER, Fit, SplitterSpec
from heldout.code.graph.lineage import (
    EMPTY_LINEAGE,
    NO_TAINTS,
    FitTaint,
    Lineage,
    SplitEvent,
    Taints,
    concatenate_lineages,
    drop_origins,
)
from heldout.code.graph.sites import Site
from heldout.code.graph.sources import SourceCell
from heldout.code.static.bounds import Bound
from heldout.code.static.rows import RowPredicate, SymbolicRows

if TYPE_CHECKING:
    from heldout.code.static.calls import CallContext

MAX_ITEMS = 200
Definition = tuple[ast.stmt, "Definition | None"]

DataKind = Literal[
    "plain",
    "row",  # A single row, so its statistics use no other rows.
    "list",  # A column as a Python list, so `+` concatenates rows.
    "index",  # Positions or labels of rows.
    "position",  # One element of an index.
    "membership",  # The result of `position in index`, described by `predicates`.
    "ranking",  # Values in descending order of the counts in `base`.
    "distinct",  # The unique values of `base`: no rows, but a fit depends on all rows of `base`.
    "count",  # The number of rows in `referenced_rows`.
    "offset",  # A count plus or minus a number.
    "loaded",  # A deserialized object, possibly a model.
    "generator",  # A random number generator, whose state changes with each use.
    "object",  # An instance of an unknown library's class.
    "shape",
    "groups",
    "window",
    "loc",
    "iloc",
]


class Origin(NamedTuple):
    """A path or setting, and the unknown operations that were applied to it."""

    path: str
    operations: tuple[str, ...] = ()


class Value:
    __slots__ = ()

    def to_lineage(self) -> Lineage:
        """Return the lineage of this value when it is used as data."""
        return EMPTY_LINEAGE


@dataclass(slots=True, eq=False)
class DataValue(Value):
    """A table, array or unknown object, which is assigned rows when first used as a table.

    `predicates` describe the rows that a mask keeps. `name` is the name of a column or Polars
    expression. `base` is the table that a view modifies. `members` are an object's attributes.
    `origin` identifies the source of an unknown object's rows. `number` is a symbolic row count or
    position, and `span` is the slice that a `range` equals.
    """

    lineage: Lineage = EMPTY_LINEAGE
    kind: DataKind = "plain"
    name: str | None = None
    predicates: tuple[RowPredicate, ...] = ()
    is_negated: bool = False
    is_augmented: bool = False
    key_id: int = 0
    referenced_rows: SymbolicRows | None = None
    base: DataValue | None = None
    estimator: EstimatorValue | None = None
    members: dict[str, Value] | None = None
    origin: Origin | None = None
    number: Bound | None = None
    span: Value | None = None

    @classmethod
    def from_taints(cls, taints: Taints) -> DataValue:
        """Return a value without rows, such as a statistic."""
        return cls(Lineage(base_taints=taints))

    def to_lineage(self) -> Lineage:
        return self.lineage

    @property
    def rows(self) -> SymbolicRows | None:
        return self.lineage.rows  # type: ignore[return-value]  # `cast` would double the cost.

    def with_lineage(self, lineage: Lineage) -> DataValue:
        """Return a value of the same kind and name with `lineage`."""
        kind = self.kind if self.kind in ("row", "index", "position") else "plain"
        return DataValue(lineage, kind, self.name, is_augmented=self.is_augmented)

    def copy(self) -> DataValue:
        return self.with_lineage(self.lineage)

    def with_rows(self, rows: SymbolicRows, event: SplitEvent | None = None) -> DataValue:
        return self.with_lineage(self.lineage.with_rows(rows, event))

    def where(self, *predicates: RowPredicate) -> DataValue:
        """Return this value restricted to the rows that satisfy `predicates`."""
        assert self.rows is not None
        return self.with_rows(self.rows.where(*predicates))

    def to_list(self) -> DataValue:
        result = self.copy()
        if result.kind == "plain" and result.rows:
            result.kind = "list"
        return result


@dataclass(slots=True, eq=False)
class ConstantValue(Value):
    value: object


@dataclass(slots=True, eq=False)
class ContainerValue(Value):
    """A list, tuple, set or dict. Unless `is_exact`, `values` may be incomplete."""

    values: list[Value]
    is_exact: bool = True
    keys: list[Value] | None = None
    rows: SymbolicRows | None = None
    is_sorted: bool = False
    loop_depth: int = 0  # The nesting depth of loops at which the container was created.

    def to_lineage(self) -> Lineage:
        parts: dict[int, Lineage] = {}
        pending = self.values[::-1]
        for _ in range(MAX_ITEMS):  # Bounded, because a list may contain itself.
            if not pending:
                break
            value = pending.pop()
            value = value.features if isinstance(value, DatasetValue) else value
            if (
                isinstance(value, ContainerValue)
                and (value.keys or not self.is_exact)
                and value.is_summary
            ):
                parts[id(value)] = Lineage(
                    SymbolicRows.from_source(self), _get_non_statistic_taints(value)
                )
            elif isinstance(value, ContainerValue) and value.rows is None:
                pending += reversed(value.values)
            elif (part := _get_shallow_lineage(value)) is not EMPTY_LINEAGE:
                parts[id(part)] = part
        combined = (
            concatenate_lineages(parts.values(), stacked=True)
            if len(parts) != 1
            else parts.popitem()[1]
        )
        return combined.with_rows(self.rows) if combined.rows is None and self.rows else combined

    @property
    def is_summary(self) -> bool:
        """Whether this forms a new row: statistics of one signal, file or group, or counters."""
        if len(self.values) > 1 and all(getattr(cell, "number", None) for cell in self.values):
            return True
        cells = (
            cell.lineage for cell in self.values if isinstance(cell, DataValue) and not cell.rows
        )
        return any(
            taint.kind == "statistic" for cell in cells for taint in cell.get_taints(FitTaint)
        )

    def add_item(self, value: Value) -> None:
        if len(self.values) < MAX_ITEMS:
            self.values.append(value)
        else:
            self.is_exact = False

    def find_index(self, key: Value) -> int | None:
        """Return the index in `values` of a constant key or position, or None."""
        if not isinstance(key, ConstantValue):
            return None
        if self.keys is not None:
            matches = (i for i, k in enumerate(self.keys) if get_identity(k) == key.value)
            return next(matches, None)
        size = len(self.values)
        is_in_range = self.is_exact and isinstance(key.value, int) and -size <= key.value < size
        return cast(int, key.value) if is_in_range else None

    def set_item(self, key: Value, value: Value) -> None:
        if (index := self.find_index(key)) is not None:
            self.values[index] = value
            return
        if self.keys is not None and len(self.keys) < MAX_ITEMS:
            self.keys.append(key)
        self.is_exact = self.is_exact and self.keys is not None and isinstance(key, ConstantValue)
        self.add_item(value)


class GeneratorValue(ContainerValue):
    """The values that a generator yields."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class ImportedName(Value):
    """A library module, class or function, by its qualified name."""

    name: str


@dataclass(slots=True, eq=False)
class EstimatorValue(Value):
    """A transformer, sampler or model.

    `bound_data` is passed to the constructor, as in statsmodels, and `input_columns` are named by a
    formula. `fold_loop_depth` is the depth at which a network's weights were initialized.
    `constructor` is None if the parameters may differ from those of the constructing call.
    """

    entry: CatalogueEntry
    parameter_taints: Taints = NO_TAINTS
    components: tuple[EstimatorValue, ...] = ()
    splitter: SplitterSpec = DEFAULT_SPLITTER
    is_known: bool = True
    selects_columns: bool = False
    has_early_stopping: bool = False
    bound_data: tuple[Value | None, ...] = ()
    input_columns: tuple[str, ...] = ()
    fit: Fit | None = None
    scores: Lineage = EMPTY_LINEAGE
    checkpoint_path: Value | None = None
    fold_loop_depth: int | None = None
    is_eval_mode: bool = False
    model_signature: object = field(default_factory=object)
    constructor: CallContext | None = None
    arguments: BoundArguments[Value] | None = None

    def to_lineage(self) -> Lineage:
        return (
            Lineage(base_taints=self.parameter_taints) if self.parameter_taints else EMPTY_LINEAGE
        )


@dataclass(slots=True, eq=False)
class SplitterValue(Value):
    splitter: SplitterSpec
    site: Site


@dataclass(slots=True, eq=False)
class DatasetValue(Value):
    """Features and labels in one object, such as a `DMatrix` or `DataLoader`.

    `parent` is the data set that a subset or loader wraps, and `instance` the object of the
    program's own class. With `reshuffles`, each iteration yields the rows in a new order.
    """

    features: Value
    labels: Value
    entry: CatalogueEntry | None = None
    parent: DatasetValue | None = None
    instance: InstanceValue | None = None
    reshuffles: bool = False

    def to_lineage(self) -> Lineage:
        return self.features.to_lineage()


class BatchValue(ContainerValue):
    """The features and labels that a data set yields, in a tuple or dict of unknown layout."""

    __slots__ = ()

    @classmethod
    def from_dataset(cls, dataset: DatasetValue) -> BatchValue:
        parts = (dataset.features, dataset.labels)
        return cls(
            [part.copy() if type(part) is DataValue and part.rows else part for part in parts]
        )

    def to_lineage(self) -> Lineage:
        return self.values[0].to_lineage()


class LibraryObject(Value):
    """A library's object with its own semantics, such as a trainer. Unknown members are unknown."""

    __slots__ = ()

    def call_method(self, call: CallContext) -> Value:
        return DataValue()

    def get_attribute(self, name: str) -> Value:
        return DataValue()

    def set_attribute(self, name: str, value: Value) -> None:
        pass

    def get_item(self, key: Value) -> Value:
        return DataValue()

    def set_item(self, key: Value, value: Value) -> None:
        pass

    def get_keys(self) -> list[Value]:
        return []


@dataclass(slots=True, eq=False)
class Scope(Value):
    """The namespace of a module, function call, class or instance."""

    names: dict[str, Value] = field(default_factory=dict)
    parent: Scope | None = None
    outer_names: frozenset[str] = frozenset()
    star_imports: tuple[str, ...] = ()
    # The statement that last bound each name, linked to the definition that it replaced.
    definitions: dict[str, Definition] = field(default_factory=dict)
    # For a function's scope: its call, the scope of that call, and the parameters' initial values.
    call: CallContext | None = None
    caller: Scope | None = None
    arguments: dict[str, Value] = field(default_factory=dict)

    def lookup_name(self, name: str) -> Value | None:
        scope: Scope | None = self
        while scope is not None:
            if name in scope.names:
                if type(value := scope.names[name]) is LazyImport:
                    scope.names[name] = DataValue()  # A placeholder for circular imports.
                    value = scope.names[name] = value.load()
                return value
            scope = scope.parent
        return None


@dataclass(slots=True, eq=False)
class FunctionValue(Value):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    cell: SourceCell
    defaults: dict[str, Value]
    owner: ClassValue | None = None

    @property
    def decorators(self) -> list[str]:
        return [ast.unparse(name) for name in getattr(self.node, "decorator_list", ())]


@dataclass(slots=True, eq=False)
class BoundMethod(Value):
    receiver: Value
    name: str


@dataclass(slots=True, eq=False)
class PartialValue(Value):
    function: Value
    args: list[Value]
    keywords: dict[str, Value]


@dataclass(slots=True, eq=False)
class LazyImport(Value):
    """An import that is resolved when its name is first used."""

    load: Callable[[], Value]


@dataclass(slots=True, eq=False)
class ClassValue(Value):
    """A user-defined class. `members.parent` is the namespace of its user-defined base."""

    name: str
    members: Scope
    library_bases: tuple[str, ...]
    fields: tuple[str, ...] = ()

    def find_base_entry(self, *roles: str) -> CatalogueEntry | None:
        """Return the entry of the first library base class that has one of `roles`."""
        entries = (lookup_entry(*name.rpartition(".")[::2]) for name in self.library_bases)
        return next((entry for entry in entries if entry and entry.role in roles), None)


@dataclass(slots=True, eq=False)
class InstanceValue(Value):
    class_value: ClassValue
    members: Scope


def _get_non_statistic_taints(summary: ContainerValue) -> Taints:
    taints = drop_origins(
        NO_TAINTS.union(*(_get_shallow_lineage(cell).taints for cell in summary.values))
    )
    return frozenset(taint for taint in taints if getattr(taint, "kind", None) != "statistic")


def _get_shallow_lineage(value: Value) -> Lineage:
    while isinstance(value, DatasetValue):
        value = value.features
    return Lineage(value.rows) if isinstance(value, ContainerValue) else value.to_lineage()


def get_kind(value: Value | None) -> DataKind | None:
    return value.kind if isinstance(value, DataValue) else None


def get_constant(value: Value | None) -> object:
    return value.value if isinstance(value, ConstantValue) else None


def get_string(value: Value | None) -> str | None:
    constant = get_constant(value)
    return constant if isinstance(constant, str) else None


def get_strings(value: Value | None) -> list[str] | None:
    """Return the strings in a string constant or exact container; None if any is unknown."""
    items = value.values if isinstance(value, ContainerValue) and value.is_exact else [value]
    names = [name for item in items if (name := get_string(item)) is not None]
    return names if len(names) == len(items) else None


def get_string_keys(value: Value | None) -> list[str] | None:
    """Return the keys of a non-empty dict, or None unless all of them are string constants."""
    keys = value.keys if isinstance(value, ContainerValue) else None
    return get_strings(ContainerValue(keys)) if keys else None


def get_identity(value: Value | None) -> Hashable:
    """Return a key that is equal for values that are known to be equal."""
    return value.value if isinstance(value, ConstantValue) else value
