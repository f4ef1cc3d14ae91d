"""Conversion of each kind of split to a PART column and `PartitionFolds`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from heldout.core.errors import HeldoutError
from heldout.core.text import format_names
from heldout.keys.factorize import factorize_sorted
from heldout.keys.partitions import KEY, PartitionFolds
from heldout.keys.time import TimeKey
from heldout.profiling.column import format_cell
from heldout.tables.engines.base import Array
from heldout.tables.table import PART, ROW, Table

_MAX_FOLDS = 1_000
_SPLIT_LABELS = (
    ("train", "training", "tr", "fit", "learn"),
    ("val", "valid", "validation", "validate", "dev", "eval", "evaluation", "tune"),
    ("test", "testing", "te", "holdout", "heldout", "oot"),
)


@dataclass(frozen=True)
class PartitionedTable:
    """`table` has PART, and only the rows that the split uses."""

    table: Table
    split: PartitionFolds | None
    facts: tuple[str, ...] = ()


def assign_single_partition(table: Table) -> PartitionedTable:
    fact = "No split was given, so the audit judges the usual one: shuffled rows."
    frame = table.frame.with_columns(nw.lit(0).alias(PART))
    return PartitionedTable(replace(table, frame=frame), None, (fact,))


def partition_by_file(table: Table) -> PartitionedTable:
    return PartitionedTable(table, _build_forward_folds(table, [0, 1]))


def partition_by_split_column(table: Table, name: str) -> PartitionedTable:
    """Validation rows are tested against training rows, and test rows against both."""
    values, facts = _fetch_distinct_values(table, name)
    sides = _classify_split_values(name, values)
    if len(set(sides)) < 2:
        raise HeldoutError(
            f"{name} holds only {_format_values(values)}: it must mark training and test rows."
        )
    table = _add_part_column(table, name, values, sides)
    test_values = [value for value, side in zip(values, sides, strict=True) if side > min(sides)]
    fact = f"Rows where {name} is {_format_values(test_values)} are the test rows."
    return PartitionedTable(table, _build_forward_folds(table, sorted(set(sides))), (fact, *facts))


def partition_by_fold_column(table: Table, name: str) -> PartitionedTable:
    values, facts = _fetch_distinct_values(table, name)
    if len(values) < 2:
        raise HeldoutError(
            f"{name} holds only {_format_values(values)}: it must name two folds or more."
        )
    parts = np.arange(len(values))
    table = _add_part_column(table, name, values, parts.tolist())
    split = PartitionFolds([(parts[parts != part], parts[[part]]) for part in parts], table.engine)
    fact = f"Each of the {len(values)} folds in {name} is tested against the others."
    return PartitionedTable(table, split, (fact, *facts))


def convert_time_blocks_to_forward_folds(
    partitioned: PartitionedTable, time_key: TimeKey
) -> PartitionedTable:
    """Treat folds that are consecutive blocks of time as forward validation."""
    table = partitioned.table
    bounds = nw.col(KEY).min().alias("first"), nw.col(KEY).max().alias("last")
    spans = time_key.to_frame(table).group_by(PART).agg(*bounds).sort("first")
    parts, starts, ends = zip(*table.engine.fetch_rows(spans) or [(0, 0, 0)], strict=True)
    if len(parts) < 2 or any(end > start for end, start in zip(ends, starts[1:], strict=False)):
        return partitioned
    fact = "The folds are blocks of time, so each is tested with the earlier ones as training."
    return PartitionedTable(
        table, _build_forward_folds(table, parts), (fact, *partitioned.facts[1:])
    )


def partition_by_indices(
    table: Table, folds: Sequence[tuple[Any, Any]], row_count: int
) -> PartitionedTable:
    """Assign rows with the same role in every fold to one part."""
    if not folds:
        raise HeldoutError("cv gave no folds.")
    masks = [[_build_row_mask(side, row_count) for side in fold] for fold in folds]
    parts, is_used = np.zeros(row_count, np.int64), np.zeros(row_count, bool)
    for train, test in masks:
        if overlap_count := np.count_nonzero(train & test):
            raise HeldoutError(
                f"A fold of cv has {overlap_count:,} rows in both training and test."
            )
        parts, is_used = factorize_sorted(parts * 3 + train + 2 * test), is_used | train | test
    assignments = table.engine.from_numpy({ROW: np.flatnonzero(is_used), PART: parts[is_used]})
    frame = table.frame.join(assignments, on=ROW)
    fold_parts = [
        (np.flatnonzero(np.bincount(parts[train])), np.flatnonzero(np.bincount(parts[test])))
        for train, test in masks
    ]
    split = PartitionFolds(fold_parts, table.engine)
    return PartitionedTable(replace(table, frame=table.engine.cache(frame)), split)


def _build_row_mask(side: Any, row_count: int) -> Array:
    indices = np.asarray(side)
    if indices.dtype == bool and len(indices) == row_count:
        indices = np.flatnonzero(indices)
    if not len(indices):
        raise HeldoutError("A fold of cv has no training rows or no test rows.")
    if indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= row_count:
        raise HeldoutError(f"The folds of cv must be row positions from 0 to {row_count - 1}.")
    return np.bincount(indices.astype(np.intp), minlength=row_count) > 0


def _build_forward_folds(table: Table, parts: Sequence[int]) -> PartitionFolds:
    folds = [(np.array(parts[:i]), np.array([parts[i]])) for i in range(1, len(parts))]
    return PartitionFolds(folds, table.engine)


def _fetch_distinct_values(table: Table, name: str) -> tuple[list[Any], list[str]]:
    counts = table.frame.group_by(table.fields[name]).agg(nw.len()).head(_MAX_FOLDS + 1)
    sizes = dict(table.engine.fetch_rows(counts))
    if len(sizes) > _MAX_FOLDS:
        raise HeldoutError(f"{name} has over {_MAX_FOLDS:,} values: did you mean `--group`?")
    count = sizes.pop(None, 0)
    return sorted(sizes), [f"{count:,} rows have no {name} and were left out."] if count else []


def _classify_split_values(name: str, values: Sequence[Any]) -> list[int]:
    """Map each value to 0 (training), 1 (validation) or 2 (test)."""
    words = [re.sub(r"[\W_]|set$", "", format_cell(value).lower()) for value in values]
    sides = [
        next((i for i, side in enumerate(_SPLIT_LABELS) if word in side), -1) for word in words
    ]
    if -1 not in sides:
        return sides
    if len(values) == 2 and max(sides) >= 0:
        return [side if side >= 0 else 2 * (max(sides) == 0) for side in sides]
    flags = [word in ("1", "true", "yes", "y") for word in words]
    if len(values) <= 2 and set(words) <= {"0", "1", "true", "false", "yes", "no", "y", "n"}:
        return [2 * (flag != ("train" in name.lower())) for flag in flags]
    raise HeldoutError(
        f"{name} holds {_format_values(values)}, which does not say which rows are the test rows: "
        "use the values train and test, or give it as `--fold-column`."
    )


def _add_part_column(table: Table, name: str, values: Sequence[Any], parts: Sequence[int]) -> Table:
    part = table.col(name).replace_strict(values, parts, default=None, return_dtype=nw.Int32)
    frame = table.frame.filter(~table.col(name).is_null()).with_columns(part.alias(PART))
    return replace(table, frame=frame)


def _format_values(values: Sequence[Any]) -> str:
    return format_names([repr(format_cell(value)) for value in values], 4) or "missing values"
