"""The fields on which two rows are compared, and how many of them a near-duplicate may change."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np

from heldout.keys.components import find_components
from heldout.profiling.column import ColumnProfile
from heldout.profiling.sample import draw_sample
from heldout.profiling.significance import RowPairs
from heldout.profiling.thresholds import NEAR_DUPLICATE_TOLERANCE
from heldout.tables.engines.base import Array
from heldout.tables.table import PART, ROW, Table

REFERENCE_ROW_COUNT = 1_500
_MAX_FIELDS = 40
_MIN_FIELDS = 3
_SIGNATURE_LENGTH = 32
# Near-duplicate texts share a third of their word bigrams: up to one word in four is changed.
_MAX_CHANGED_MINHASHES = 21
_MAX_CHAIN_SHARE = 0.1
_MIN_LARGE_CLUSTER_SIZE = 10


@dataclass(frozen=True, eq=False)
class ComparedField:
    """`scale` is the typical difference of a numeric column. Others are compared for equality."""

    column: ColumnProfile
    scale: float | None

    @classmethod
    def from_column(cls, column: ColumnProfile) -> "ComparedField":
        is_continuous = column.is_number and column.distinct_count > 12
        return cls(column, column.typical_difference if is_continuous else None)

    def is_changed(self, pairs: RowPairs, tolerance: float = NEAR_DUPLICATE_TOLERANCE) -> Array:
        first, second = pairs
        differs = self.column.codes[first] != self.column.codes[second]
        if self.scale is None:
            return differs
        differences = np.abs(self.column.numbers[first] - self.column.numbers[second])
        return differs & ~(differences <= tolerance * self.scale)


@dataclass(frozen=True, eq=False)
class ComparisonView:
    """`fields` hold a sample of `table`. With `text_column`, they are its MinHash signature."""

    table: Table
    fields: Sequence[ComparedField]
    max_changed_fields: int
    min_band_size: int
    text_column: str | None = None

    def is_near_duplicate(self, pairs: RowPairs) -> Array:
        return _count_changes(self.fields, pairs) <= self.max_changed_fields


def build_row_view(table: Table, columns: Sequence[ColumnProfile]) -> ComparisonView | None:
    """Return None if too few of `columns` can be compared."""
    usable = [c for c in columns if c.varies and not (c.is_date or c.is_free_text)]
    usable.sort(key=lambda column: (column.collision_probability, column.name))
    fields = [ComparedField.from_column(column) for column in _drop_recodings(usable[:_MAX_FIELDS])]
    if len(fields) < _MIN_FIELDS:
        return None
    max_changed_fields = 0 if len(fields) < 5 else max(1, len(fields) // 8)
    return ComparisonView(table, fields, max_changed_fields, (len(fields) + 1) // 2)


def _drop_recodings(columns: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """Keep one of several discrete columns with the same partition: they agree as one field."""
    by_partition: dict[object, ColumnProfile] = {}
    for column in columns:
        key: object = column.name
        if column.distinct_count <= 12:
            last_rows = np.zeros(len(column.counts), int)
            last_rows[column.codes] = np.arange(len(column.codes))
            key = last_rows[column.codes].tobytes()
        by_partition.setdefault(key, column)
    return list(by_partition.values())


def build_text_view(table: Table, name: str, row_count: int) -> ComparisonView:
    """Each MinHash field of two texts is equal with the Jaccard similarity of their bigrams."""
    aliases = [f"sketch{index}" for index in range(_SIGNATURE_LENGTH)]
    frame = table.engine.with_minhashes(table.frame, table.fields[name], aliases)
    narrowed = ((nw.col(alias) % (2**31 - 1)).cast(nw.Int32) for alias in aliases)
    frame = table.engine.cache(frame.select(ROW, PART, *narrowed).drop_nulls(aliases[0]))
    signatures = replace(table, frame=frame, fields={alias: alias for alias in aliases})
    columns = draw_sample(signatures, row_count, 5_000).columns.values()
    fields = [ComparedField(column, None) for column in columns]
    return ComparisonView(signatures, fields, _MAX_CHANGED_MINHASHES, 2, name)


def collapse_large_clusters(view: ComparisonView) -> tuple[ComparisonView, float]:
    """Keep one reference row of each large, tight cluster. Also return the fraction of rows kept.

    Otherwise the cluster would be its own background, and would look less unusual as it grows.
    """
    informative = [field for field in view.fields if field.column.collision_probability <= 0.2]
    if len(informative) < _MIN_FIELDS:
        return view, 1.0
    rows = np.arange(min(len(informative[0].column.codes), REFERENCE_ROW_COUNT))
    max_changes = len(informative) // (2 if view.text_column else 3)
    tolerance = NEAR_DUPLICATE_TOLERANCE / 4
    changes = _count_changes(informative, (rows[:, None], rows), tolerance)
    first, second = np.nonzero(changes <= max_changes)
    is_tight = (
        _count_changes(view.fields, (first, second), tolerance) <= 2 * view.max_changed_fields
    )
    first, second = first[is_tight], second[is_tight]
    roots = find_components(len(rows), first, second)
    sizes = np.bincount(roots)
    large = np.flatnonzero(sizes >= _MIN_LARGE_CLUSTER_SIZE)
    # In a smooth distribution, unlike in a tight cluster, four times the tolerance reaches at
    # least four times the rows.
    neighbour_counts = (_count_changes(informative, (large[:, None], rows)) <= max_changes).sum(1)
    is_separated = np.bincount(first)[large] >= neighbour_counts / 2
    is_chain = [
        sizes[root] <= _MAX_CHAIN_SHARE * len(rows)
        and _is_chain(changes[np.ix_(roots == root, roots == root)], len(informative), max_changes)
        for root in large
    ]
    collapsed = large[is_separated | np.array(is_chain, bool)]
    kept = rows[(roots == rows) | ~np.isin(roots, collapsed)]
    fields = [replace(field, column=field.column.take(kept)) for field in view.fields]
    return replace(view, fields=fields), len(kept) / len(rows)


def _is_chain(changes: Array, field_count: int, max_changes: int) -> bool:
    """Return whether far more pairs are close than in a cloud with independent fields.

    `changes` is the square matrix of changed field counts within one component.
    """
    counts = changes[np.triu_indices(len(changes), 1)]
    rate = counts.mean() / field_count
    levels = np.arange(max_changes + 1)
    binomial = [
        math.comb(field_count, k) * rate**k * (1 - rate) ** (field_count - k) for k in levels
    ]
    observed = (counts[:, None] <= levels).sum(axis=0)
    return bool((observed >= 3 * len(counts) * np.cumsum(binomial) + len(changes) / 4).any())


def _count_changes(
    fields: Sequence[ComparedField], pairs: RowPairs, tolerance: float = NEAR_DUPLICATE_TOLERANCE
) -> Array:
    counts = np.zeros(np.broadcast(*pairs).shape, np.int8)
    for field in fields:
        counts += field.is_changed(pairs, tolerance)
    return counts
