"""Rebuilds the table behind a score from the columns that its rows had on entering the program."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from operator import or_
from typing import Any

import narwhals as nw
import numpy as np

from heldout.code.catalogue.operations import UNNAMED_COLUMN_PREFIX
from heldout.code.checks.context import EvaluationContext
from heldout.code.graph.lineage import Lineage, ShiftTaint
from heldout.code.runtime.records import LabelSnapshot
from heldout.code.runtime.row_identity import Positions, RowBitmap, RowSource
from heldout.code.runtime.tracker import MAX_TABLE_COLUMNS, LineageTracker
from heldout.code.runtime.values import get_package, take_rows
from heldout.core.errors import HeldoutError

FoldBitmaps = tuple[RowBitmap, RowBitmap]

_SPLIT_COLUMN = "is_test"


@dataclass(frozen=True)
class AuditInput:
    """The arguments for `audit`. `features` are the columns known to have reached a model."""

    data: Any
    columns: list[str]
    target: str
    features: list[str]
    split: dict[str, Any]


def build_audit_input(
    tracker: LineageTracker, contexts: list[EvaluationContext], folds: Sequence[FoldBitmaps]
) -> AuditInput:
    used = reduce(or_, (side for fold in folds for side in fold))
    sources = [source for source in used.bits if source.kind != "synthetic"]
    rows = {source: used.get_positions(source) for source in sources}
    origins = frozenset[str]().union(*(context.fit.features.origins for context in contexts))
    parts = [_get_source_columns(source, origins) for source in rows]
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    if not shared:
        raise HeldoutError("The training rows and the scored rows have no column in common.")
    pairs = list(zip(parts, rows.values(), strict=True))
    columns = {
        name: [_take_column_rows(part[name], kept) for part, kept in pairs] for name in shared
    }
    target, labels = _resolve_target(tracker, contexts, rows, shared)
    if labels is not None:
        columns[target] = [labels]
    features = [
        name
        for name in shared
        if name != target and _is_model_feature(tracker, contexts, name, shared)
    ]
    fold_indices = [(_locate_rows(rows, train), _locate_rows(rows, test)) for train, test in folds]
    split: dict[str, Any] = {"cv": fold_indices}
    if len(folds) == 1 and _SPLIT_COLUMN not in columns:
        is_test = np.zeros(sum(map(len, rows.values())), bool)
        is_test[fold_indices[0][1]] = True
        columns[_SPLIT_COLUMN], split = [is_test], {"split_column": _SPLIT_COLUMN}
    return AuditInput(_build_frame(columns), list(columns), target, features, split)


def _get_source_columns(source: RowSource, origins: frozenset[str]) -> dict[str, Any]:
    matrix = source.matrix() if source.matrix and origins.isdisjoint(source.columns) else None
    if matrix is not None:
        names = (f"{UNNAMED_COLUMN_PREFIX}{index}]" for index in range(matrix.shape[1]))
        return dict(zip(names, matrix.T, strict=True)) | source.columns
    if not source.columns:
        raise HeldoutError(
            "These rows were never all in one frame or dense array of up to "
            f"{MAX_TABLE_COLUMNS} columns."
        )
    return source.columns


def _is_model_feature(
    tracker: LineageTracker, contexts: list[EvaluationContext], name: str, names: Sequence[str]
) -> bool:
    if name.startswith(UNNAMED_COLUMN_PREFIX):
        width = sum(other.startswith(UNNAMED_COLUMN_PREFIX) for other in names)
        return any(tracker.fit_records[context.fit].width == width for context in contexts)
    tables = (context.fit.features for context in contexts)
    return any(
        name in table.origins and not _is_lag_feature(table, name)
        for table in tables
        if table.other_columns != "some" or not table.column_taints
    )


def _is_lag_feature(table: Lineage, name: str) -> bool:
    """Whether `name` is a lag, which the code proves to be available at prediction time."""
    taints = table.column_taints.get(name, ())
    return any(isinstance(taint, ShiftTaint) and not taint.ahead for taint in taints)


def _take_column_rows(column: Any, positions: Positions) -> Any:
    return column if len(positions) == len(column) else take_rows(column, positions)


def _locate_rows(rows: dict[RowSource, Positions], side: RowBitmap) -> Positions:
    indices, start = [], 0
    for source, positions in rows.items():
        indices.append(start + positions.searchsorted(side.get_positions(source)))
        start += len(positions)
    return np.concatenate(indices)


def _resolve_target(
    tracker: LineageTracker,
    contexts: list[EvaluationContext],
    rows: dict[RowSource, Positions],
    names: Sequence[str],
) -> tuple[str, Any]:
    """Return the target's name, and the labels passed to the model (None if incomplete)."""
    fits = [tracker.fit_records[context.fit] for context in contexts]
    scores = [tracker.score_records.get(context.evaluation) for context in contexts]
    snapshots = [record.labels for record in (*fits, *scores) if record and record.labels]
    unsplit = tracker.split_labels.get(contexts[0].fit.target.origins)
    if unsplit and all(labels.values.dtype == unsplit.values.dtype for labels in snapshots):
        snapshots.insert(0, unsplit)
    origins = [name for name in contexts[0].fit.target.origins if name in names]
    label_name = next((labels.name for labels in snapshots if labels.name), None)
    name = label_name if label_name in names else origins[0] if len(origins) == 1 else None
    if snapshots and (values := _gather_labels(rows, snapshots)) is not None:
        return name or label_name or "the target", values
    if name is None:
        raise HeldoutError("The labels of the scored rows were not seen as one column.")
    return name, None


def _gather_labels(rows: dict[RowSource, Positions], snapshots: Sequence[LabelSnapshot]) -> Any:
    """Return the label of each of `rows`, or None if a row is in none of the `snapshots`."""
    *starts, row_count = accumulate((source.size for source in rows), initial=0)
    offsets = dict(zip(rows, starts, strict=True))
    values = np.empty(row_count, np.result_type(*(labels.values.dtype for labels in snapshots)))
    is_filled = np.zeros(row_count, bool)
    for labels in snapshots:
        for source, indices, positions in labels.rows.group_by_source():
            if (offset := offsets.get(source.root)) is not None:
                values[offset + positions] = labels.values[indices]
                is_filled[offset + positions] = True
    selected = np.concatenate([offsets[source] + positions for source, positions in rows.items()])
    return values[selected] if is_filled[selected].all() else None


def _build_frame(columns: dict[str, list[Any]]) -> Any:
    """Build the frame in the library that the columns come from, to preserve their dtypes."""
    libraries = {get_package(part) for parts in columns.values() for part in parts} - {"numpy"}
    if len(libraries) != 1:
        return {name: _concatenate_arrays(parts) for name, parts in columns.items()}
    library: Any = libraries.pop()
    series = {name: _build_series(name, parts, library) for name, parts in columns.items()}
    if library == "pandas":
        return nw.get_native_namespace(next(iter(series.values()))).DataFrame(
            {name: column.to_native().reset_index(drop=True) for name, column in series.items()},
            copy=False,
        )
    return nw.from_dict(series, backend=library).to_native()


def _concatenate_arrays(parts: list[Any]) -> Any:
    return np.concatenate(parts) if parts[1:] else np.asarray(parts[0])


def _build_series(name: str, parts: list[Any], library: Any) -> Any:
    if "numpy" in map(get_package, parts) or len({str(part.dtype) for part in parts}) > 1:
        return nw.new_series(name, _concatenate_arrays(parts), backend=library)
    column = sys.modules[library].concat(parts) if parts[1:] else parts[0]
    return nw.from_native(column, series_only=True).alias(name)
