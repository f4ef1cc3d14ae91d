"""Finds the input position of each result row by index label, value or object identity."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.code.runtime.row_identity import Positions
from heldout.code.runtime.values import get_package, is_pandas
from heldout.keys.hashing import splitmix64, to_float_bits

Hashes = NDArray[np.uint64]


def match_by_index(source: Any, result: Any) -> Positions | None:
    """Match a pandas result that keeps the index, ignoring leading group-by levels."""
    if not (is_pandas(source) and is_pandas(result) and source.index.is_unique):
        return None
    labels = result.index
    if (extra_levels := labels.nlevels - source.index.nlevels) > 0:
        labels = labels.droplevel(list(range(extra_levels)))
    return source.index.get_indexer(labels) if extra_levels >= 0 else None


def match_by_value(source: Any, result: Any, *, allow_ambiguous: bool = True) -> Positions | None:
    """Return each result row's position, negative for a new row. Duplicates match in order.

    Without `allow_ambiguous`, return None if only some of several identical rows were taken.
    """
    if get_package(source) != get_package(result):
        return None
    try:
        source_hashes = _hash_shared_columns(source, result)
        result_hashes = _hash_shared_columns(result, source)
    except TypeError:  # Cells that cannot be hashed, such as lists.
        return None
    if not len(source_hashes):
        return None
    return _match_hashes(source_hashes, result_hashes, allow_ambiguous)


def match_by_identity(source: Sequence[Any], result: Sequence[Any]) -> Positions | None:
    """Match lists that share their items, provided that most items are distinct objects."""
    if not any(item is result[0] for item in source):
        return None
    source_hashes = np.fromiter(map(id, source), np.uint64)
    result_hashes = np.fromiter(map(id, result), np.uint64)
    if len(np.unique(source_hashes)) < len(source_hashes) * 0.9:
        return None
    positions = _match_hashes(source_hashes, result_hashes, allow_ambiguous=True)
    return positions if positions is not None and (positions >= 0).all() else None


def _match_hashes(
    source_hashes: Hashes, result_hashes: Hashes, allow_ambiguous: bool
) -> Positions | None:
    if len(source_hashes) == len(result_hashes) and np.array_equal(source_hashes, result_hashes):
        return np.arange(len(source_hashes))
    order, sorted_hashes = _sort_hashes(source_hashes)
    if (sorted_hashes[1:] == sorted_hashes[:-1]).any():
        return _match_repeated_hashes(source_hashes, result_hashes, allow_ambiguous)
    result_order, result_hashes = _sort_hashes(result_hashes)
    indices = np.minimum(sorted_hashes.searchsorted(result_hashes), len(sorted_hashes) - 1)
    positions = np.empty(len(result_hashes), np.int64)
    positions[result_order] = np.where(sorted_hashes[indices] == result_hashes, order[indices], -1)
    return positions


def _sort_hashes(hashes: Hashes, kind: Any = None) -> tuple[Positions, Hashes]:
    order = np.argsort(hashes, kind=kind)
    return order, hashes[order]


def _match_repeated_hashes(
    source_hashes: Hashes, result_hashes: Hashes, allow_ambiguous: bool
) -> Positions | None:
    order, source_hashes = _sort_hashes(source_hashes, "stable")
    result_order, result_hashes = _sort_hashes(result_hashes, "stable")
    first = source_hashes.searchsorted(result_hashes)
    duplicate_counts = source_hashes.searchsorted(result_hashes, "right") - first
    first_in_result = result_hashes.searchsorted(result_hashes)
    result_counts = result_hashes.searchsorted(result_hashes, "right") - first_in_result
    if not allow_ambiguous and (result_counts < duplicate_counts).any():
        return None
    occurrence = (np.arange(len(result_hashes)) - first_in_result) % np.maximum(duplicate_counts, 1)
    positions = np.empty(len(result_hashes), np.int64)
    matches = order[np.minimum(first + occurrence, len(order) - 1)]
    positions[result_order] = np.where(duplicate_counts, matches, -1)
    return positions


def _hash_shared_columns(table: Any, other: Any) -> Hashes:
    """Hash each row of `table` over the columns that it shares with `other`."""
    package = get_package(table)
    if package in ("pandas", "polars") and len(table.shape) == len(other.shape) == 2:
        if not (shared := sorted(set(table.columns) & set(other.columns), key=str)):
            return np.empty(0, np.uint64)
        table = table[shared]
    if package == "pandas":
        return sys.modules["pandas"].util.hash_pandas_object(table, index=False).to_numpy()
    if package == "polars":
        return (table.hash_rows() if len(table.shape) == 2 else table.hash()).to_numpy()
    if package == "scipy":
        table = table.tocsr().sorted_indices() @ np.random.default_rng(0).random(table.shape[1])
    return _hash_array_rows(np.asarray(table))


def _hash_array_rows(array: NDArray[Any]) -> Hashes:
    rows = array.reshape(len(array), array.size // max(len(array), 1))
    if rows.dtype.kind not in "fiub":
        return np.array([hash(repr(row)) for row in rows.tolist()], np.int64).view(np.uint64)
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        hashes = splitmix64(hashes ^ to_float_bits(column.astype(np.float64)))
    return hashes
