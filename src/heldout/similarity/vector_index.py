"""An inverted-file index for approximate nearest neighbours by cosine similarity."""

from dataclasses import dataclass

import numpy as np

from heldout.tables.engines.base import Array

_BLOCK_ELEMENTS = 1 << 20
_KMEANS_ITERATIONS = 4
_KMEANS_ROWS_PER_LIST = 24


@dataclass(frozen=True)
class Hits:
    """Parallel arrays: the index of a query, the index of a stored vector, and their cosine."""

    queries: Array
    entries: Array
    cosines: Array


def normalize_rows(vectors: Array) -> Array:
    """Scale the last axis to unit length. A zero vector stays zero."""
    norms = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return vectors / np.maximum(norms, 1e-20)[..., None]


def select_top_per_group(groups: Array, scores: Array, count: int) -> tuple[Array, Array]:
    """Return the indices of each group's `count` highest scores, and their ranks from 0."""
    order = np.lexsort((-scores, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[ranks < count], ranks[ranks < count]


class VectorIndex:
    """Stores each unit vector in the lists of its `replica_count` nearest k-means centroids.

    A query scans one list. A vector never matches a query with the same owner.
    """

    def __init__(self, vectors: Array, owners: Array, replica_count: int) -> None:
        self._vectors, self._owners = vectors, owners
        is_small = len(vectors) <= 256 * replica_count
        self._centroids = _fit_centroids(
            vectors, 1 if is_small else int(np.sqrt(len(vectors) * replica_count))
        )
        lists = _assign_lists(vectors, self._centroids, 1 if is_small else replica_count)
        self._lists = [
            members // lists.shape[1] for members in _group_indices(lists, len(self._centroids))
        ]

    def search(
        self, queries: Array, owners: Array, count: int, min_cosine: float, next_cosine: float
    ) -> Hits:
        """Return up to `count` neighbours of each query.

        The first needs `min_cosine`. The search continues after a hit of at least `next_cosine`.
        """
        found = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))]
        lists = _assign_lists(queries, self._centroids, 1)
        for entries, members in zip(
            self._lists, _group_indices(lists, len(self._lists)), strict=True
        ):
            if not (len(entries) and len(members)):
                continue
            vectors, entry_owners = self._vectors[entries].T, self._owners[entries]
            step = max(1, _BLOCK_ELEMENTS // len(entries))
            for start in range(0, len(members), step):
                rows = members[start : start + step]
                cosines = queries[rows] @ vectors
                np.copyto(cosines, -2, where=owners[rows, None] == entry_owners)
                for _ in range(count):
                    best = cosines.argmax(axis=1)
                    values = cosines[np.arange(len(rows)), best]
                    is_hit, has_next = values >= min_cosine, values >= next_cosine
                    found.append((rows[is_hit], entries[best[is_hit]], values[is_hit]))
                    if not has_next.any():
                        break
                    cosines[np.arange(len(rows)), best] = -2
                    if not has_next.all():
                        rows, cosines = rows[has_next], cosines[has_next]
        return Hits(*map(np.concatenate, zip(*found, strict=True)))


def _fit_centroids(vectors: Array, count: int) -> Array:
    order = np.random.default_rng(0).permutation(len(vectors))
    sample = vectors[order[: count * _KMEANS_ROWS_PER_LIST]]
    centroids = sample[:count]
    for _ in range(_KMEANS_ITERATIONS):
        sums = np.zeros_like(centroids)
        np.add.at(sums, _assign_lists(sample, centroids, 1)[:, 0], sample)
        centroids = normalize_rows(sums)
    return centroids


def _assign_lists(vectors: Array, centroids: Array, count: int) -> Array:
    """Return the indices of each vector's `count` nearest centroids."""
    lists = np.empty((len(vectors), count), np.int32)
    step = max(1, _BLOCK_ELEMENTS // 4 // len(centroids))
    for start in range(0, len(vectors), step):
        cosines = vectors[start : start + step] @ centroids.T
        for rank in range(count):
            lists[start : start + step, rank] = best = cosines.argmax(axis=1)
            cosines[np.arange(len(best)), best] = -2
    return lists


def _group_indices(lists: Array, list_count: int) -> list[Array]:
    """Return, for each list, the flat indices of its occurrences in `lists`."""
    order = np.argsort(lists, axis=None, kind="stable")
    return np.split(order, np.cumsum(np.bincount(lists.ravel(), minlength=list_count))[:-1])
