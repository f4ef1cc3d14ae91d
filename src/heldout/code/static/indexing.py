"""Row and column selection and assignment through subscripts and attributes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import count

from heldout.code.catalogue import CORRELATIONS, parse_names
from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import (
    EMPTY_LINEAGE,
    NO_TAINTS,
    FitTaint,
    Lineage,
    OriginTaint,
    ResampleEvent,
    SplitEvent,
    Taint,
    Taints,
    drop_origins,
)
from heldout.code.graph.sites import Site
from heldout.code.static import ranges
from heldout.code.static.bounds import Bound, Length
from heldout.code.static.propagation import get_column_taints, get_rows, to_table_lineage
from heldout.code.static.rows import RowPredicate, SymbolicRows
from heldout.code.static.slicing import SliceValue, slice_table
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    Value,
    get_constant,
    get_identity,
    get_kind,
    get_string,
    get_strings,
)

_DATA_ATTRIBUTES = parse_names("values str dt cat A array real codes days na rdd")
_METADATA_ATTRIBUTES = parse_names(
    "columns dtypes dtype ndim name size feature_names target_names DESCR schema"
)
_KEY_IDS = count(1)
_BUNCH_FEATURES = ("data", "images", "frame")


class MultiAxisKey(ContainerValue):
    """A subscript key with several axes, as in `[rows, columns]`."""

    __slots__ = ()


@dataclass(frozen=True, slots=True, eq=False)
class ConstantColumnTaint(Taint):
    """A column that equals `value` in all of `rows`, such as an `is_train` flag."""

    value: object
    rows: SymbolicRows


@dataclass(frozen=True, slots=True, eq=False)
class PartKeyTaint(Taint):
    """The label under which `rows` were concatenated, which `loc` selects them by."""

    key: str
    rows: SymbolicRows


@dataclass(frozen=True, slots=True, eq=False)
class SplitMaskTaint(Taint):
    """A mask on this value scatters rows, as random noise or the remainder of a position does.

    `splits` lets both sides of a table share one event.
    """

    site: Site
    step: str
    splits: dict[Taints, SplitEvent] = field(default_factory=dict)


def get_attribute(data: DataValue, name: str) -> Value:
    if name in ("loc", "at", "ix", "iloc", "iat"):
        return DataValue(
            to_table_lineage(data), "iloc" if name in ("iloc", "iat") else "loc", base=data
        )
    if name in ("shape", "height"):
        row_count = count_rows(data)
        row_count.kind = "shape" if name == "shape" else "count"
        return row_count
    if name == "T":
        return transpose_table(data)
    if name in _DATA_ATTRIBUTES:
        return data.copy()
    if name == "index" and data.rows is None and _is_value_counts(data.lineage):
        return DataValue(kind="ranking", base=data)
    if name in _METADATA_ATTRIBUTES or (name == "index" and data.rows is None):
        if data.rows is not None:
            return DataValue()
        return DataValue.from_taints(_get_selection_taints(data.lineage))
    if name == "index":
        return DataValue(Lineage(data.rows, history=data.lineage.history), "index")
    if data.lineage is EMPTY_LINEAGE:
        data.members = data.members or {}
        return data.members.setdefault(name, DataValue())
    return _select_column(data, name)


def count_rows(table: Value | None) -> DataValue:
    """Return the value of `len(table)`."""
    is_table = isinstance(table, DataValue | DatasetValue)
    rows = (
        get_rows(lineage) if table and is_table and (lineage := table.to_lineage()).rows else None
    )
    length = (
        ranges.get_length(rows)
        if rows and get_kind(table) != "row"
        else Bound.from_symbol(Length(table))
    )
    # The length of a table of scores is the number of rounds that early stopping selected.
    fits = table.lineage.fit_taints if isinstance(table, DataValue) and not rows else ()
    lineage = EMPTY_LINEAGE.add_taints(frozenset(fit for fit in fits if fit.kind == "selection"))
    return DataValue(lineage, "count", referenced_rows=rows, number=length)


def get_subscript(data: DataValue, key: Value) -> Value:
    if data.kind == "shape":
        row_count = replace(data, kind="count")
        return row_count if get_constant(key) == 0 else DataValue()
    if data.kind == "ranking":
        return DataValue(data.base.lineage) if data.base and get_constant(key) == 0 else DataValue()
    if data.rows is None and data.lineage.taints:
        return _index_statistic(data, key)
    if data.rows is None and not _is_table_key(key):
        # As in `X.columns[selector.support_]`.
        selection_taints = _get_selection_taints(key.to_lineage())
        return DataValue.from_taints(selection_taints) if selection_taints else DataValue()
    to_table_lineage(data)
    if isinstance(key, MultiAxisKey):
        return _select_columns(_select_rows(data, key.values[0]), key.values[-1])
    if data.kind in ("loc", "iloc") or _is_row_key(data, key):
        return _select_rows(data, key)
    return _select_columns(data, key)


def set_subscript(data: DataValue, key: Value, value: Value) -> None:
    table = data.base if data.base and data.kind in ("loc", "iloc") else data
    row_key: Value | None = None
    columns: Value | None = key
    if isinstance(key, MultiAxisKey):
        row_key, columns = key.values[0], key.values[-1]
    elif table is not data or _is_row_key(data, key):
        row_key, columns = key, None
    value_lineage = value.to_lineage()
    key_taints = get_column_taints(row_key.to_lineage()) if row_key else NO_TAINTS
    if table.rows is None and value_lineage.rows is not None:
        _adopt_rows(table, value_lineage, row_key)
    if (names := get_strings(columns)) is None:
        taints = drop_origins(value_lineage.taints | key_taints)
        table.lineage = (
            table.lineage.add_taints(taints).with_unknown_columns() if taints else table.lineage
        )
    for name in names or ():
        taints = (
            value_lineage.column_taints.get(name, get_column_taints(value_lineage)) | key_taints
        )
        if row_key and not _is_full_slice(row_key):
            taints |= table.lineage.get_column(name).base_taints
        elif isinstance(value, ConstantValue) and table.rows:
            taints |= {ConstantColumnTaint(value.value, table.rows)}
        assign_column(table, name, taints)
    propagate_to_base(table)


def assign_column(table: DataValue, name: str, taints: Taints) -> None:
    if not any(type(taint) is OriginTaint for taint in taints):
        taints |= {OriginTaint(name)}
    table.lineage = table.lineage.assign_column(name, taints)


def propagate_to_base(column: DataValue) -> None:
    """Propagate an in-place change of `df[name]` to `df`."""
    if (table := column.base) and column.kind == "plain":
        if column.name is not None:
            assign_column(table, column.name, column.lineage.taints)
        else:
            table.lineage = table.lineage.add_taints(drop_origins(column.lineage.taints))


def transpose_table(data: DataValue) -> DataValue:
    """Transpose `data`. Rows that were just stacked become columns, so they are not duplicates."""
    history = data.lineage.history
    stacked = history and isinstance(history[-1], ResampleEvent)
    return data.with_lineage(
        data.lineage._replace(history=history[:-1]) if stacked else data.lineage
    )


def filter_rows(data: DataValue, mask: Value) -> DataValue:
    """Select the rows that `mask` keeps; an unknown `mask` becomes an opaque predicate."""
    rows = get_rows(to_table_lineage(data))
    if isinstance(mask, DataValue):
        if mask.referenced_rows and (tagged := rows & mask.referenced_rows):
            return data.with_rows(tagged)
        if mask.predicates:
            split = None
            for taint in mask.lineage.get_taints(SplitMaskTaint)[:1]:
                taints = data.lineage.taints
                split = taint.splits.setdefault(
                    taints,
                    SplitEvent(taint.site, taint.step, shuffled=True, input_taints=taints),
                )
            return data.with_rows(rows.where(*mask.predicates), split)
    return data.where(RowPredicate(get_identity(mask)))


def _adopt_rows(table: DataValue, value_lineage: Lineage, row_key: Value | None) -> None:
    """Give an empty table the rows of the assigned value, unless a subset of it is assigned."""
    if row_key is None or _is_full_slice(row_key) or get_kind(row_key) == "position":
        table.lineage = table.lineage._replace(
            rows=value_lineage.rows, history=value_lineage.history
        )


def _is_full_slice(key: Value) -> bool:
    return isinstance(key, SliceValue) and key.lower is None and key.upper is None


def _is_table_key(key: Value) -> bool:
    return (
        isinstance(key, SliceValue | ContainerValue)
        or get_string(key) is not None
        or bool(key.to_lineage().rows)
    )


def _is_row_key(data: DataValue, key: Value) -> bool:
    if isinstance(key, ConstantValue):
        is_array = data.lineage.other_columns == "some" and data.kind != "row"
        return is_array and isinstance(key.value, int)
    if isinstance(key, DataValue):
        is_array = key.rows is not None and key.kind != "row"
        return is_array or bool(key.predicates) or key.kind in ("position", "count", "offset")
    return isinstance(key, SliceValue) or key.to_lineage().rows is not None


def _select_rows(data: DataValue, key: Value) -> DataValue:
    lineage, rows = data.lineage, get_rows(data.lineage)
    key = getattr(key, "span", None) or key
    if isinstance(key, SliceValue):
        return slice_table(data, key)
    if data.kind == "row" or get_constant(key) is ...:
        return data.with_lineage(lineage)
    if isinstance(key, ConstantValue) and isinstance(key.value, int):
        return DataValue(lineage.with_rows(ranges.select_row(rows, key.value)), "row", data.name)
    for part in lineage.get_taints(PartKeyTaint) if get_string(key) else ():
        if part.key == get_string(key) and rows & part.rows:
            return data.with_rows(rows & part.rows)
    index = key.to_lineage()
    positions = key.values[0] if isinstance(key, ContainerValue) and key.values else key
    is_one_position = get_kind(positions) == "position" and getattr(key, "is_exact", True)
    if is_one_position and (
        row := ranges.select_position(rows, getattr(positions, "number", None))
    ):
        return DataValue(lineage.with_rows(row), "row" if positions is key else "plain", data.name)
    if get_kind(key) == "position":
        selected = rows.select_by_index(get_rows(index)) if index.rows else rows
        return DataValue(lineage.with_rows(selected), "row", data.name)
    if get_kind(positions) not in ("index", "position") or index.rows is None:
        return filter_rows(data, key)
    selected = rows.select_by_index(get_rows(index))
    # Repeated indices duplicate the rows that they select.
    events = (
        replace(event, rows=selected)
        if isinstance(event, ResampleEvent) and not event.rows & rows
        else event
        for event in index.history
    )
    history = tuple(dict.fromkeys((*lineage.history, *events)))
    return data.with_lineage(lineage._replace(rows=selected, history=history))


def _select_columns(data: DataValue, key: Value) -> DataValue:
    lineage = data.lineage
    if (name := get_string(key)) is not None:
        return _select_column(data, name)
    if _is_full_slice(key) or (isinstance(key, ConstantValue) and not isinstance(key.value, int)):
        return data.with_lineage(lineage)
    if data.kind in ("groups", "window"):
        return replace(data, lineage=lineage.with_unknown_columns())
    if names := get_strings(key):
        return data.with_lineage(lineage.select_columns(names))
    taints = drop_origins(lineage.taints)
    if isinstance(key, ConstantValue):
        return data.with_lineage(
            Lineage(data.rows, taints | {OriginTaint(f"<{key.value}>")}, history=lineage.history)
        )
    taints |= _get_selection_taints(key.to_lineage()) | {OriginTaint(f"<{_get_key_id(key)}>")}
    selected = Lineage(data.rows, taints, history=lineage.history)
    return DataValue(selected, "row" if data.kind == "row" else "plain", base=data)


def _get_key_id(key: Value) -> object:
    """Return an identifier for an unknown key, which may select rows or columns."""
    if isinstance(key, DataValue):
        key.key_id = key.key_id or next(_KEY_IDS)
        return f"key {key.key_id}"
    if isinstance(key, ContainerValue) and all(
        isinstance(element, ConstantValue) for element in key.values
    ):
        return [get_constant(element) for element in key.values]
    return "some"


def _select_column(data: DataValue, name: str) -> DataValue:
    lineage = data.lineage
    if data.rows is None:
        return _index_statistic(data, ConstantValue(name))
    if data.kind in ("groups", "window"):
        keys = data.base.lineage.base_taints if data.base else NO_TAINTS
        return replace(data, lineage=lineage.get_column(name).add_taints(keys), name=name)
    may_be_bunch = lineage.other_columns == "some" and name not in lineage.column_taints
    if may_be_bunch and name in _BUNCH_FEATURES:
        return data.with_lineage(lineage)
    if data.kind == "row":
        return DataValue(lineage.get_column(name), "row", name)
    return DataValue(lineage.get_column(name), name=name, base=data)


def _index_statistic(data: DataValue, key: Value) -> DataValue:
    """Index a table's statistic, which identifies the column that it was computed from."""
    taints, name = data.lineage.taints, get_string(key)
    if name is not None and name not in data.lineage.column_taints:
        taints = frozenset(
            replace(taint, columns=frozenset({name}))
            if isinstance(taint, FitTaint) and taint.kind == "statistic" and not taint.columns
            else taint
            for taint in taints
        )
    if key.to_lineage().rows is not None:  # A per-row lookup in a table of statistics.
        return DataValue(key.to_lineage().add_taints(taints))
    return DataValue.from_taints(taints | drop_origins(key.to_lineage().taints))


def _is_value_counts(lineage: Lineage) -> bool:
    return any(taint.step == "value_counts" for taint in lineage.get_taints(FitTaint))


def _get_selection_taints(lineage: Lineage) -> Taints:
    """Return the taints that matter in column selection: fits, scores and correlations."""
    return frozenset(
        taint
        for taint in lineage.taints
        if isinstance(taint, Evaluation)
        or (
            isinstance(taint, FitTaint)
            and (taint.kind != "statistic" or taint.step in CORRELATIONS)
        )
    )
