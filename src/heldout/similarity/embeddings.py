"""The matcher for near-identical embeddings."""

import numpy as np

from heldout.core.progress import report_progress
from heldout.similarity.content import ContentMatcher
from heldout.similarity.vector_index import VectorIndex, normalize_rows, select_top_per_group
from heldout.tables.content.streaming import iter_embeddings
from heldout.tables.engines.base import Array

_MAX_DISTANCE = 0.05
_MAX_RATIO = 0.25
_EXPECTED_CHANCE_PAIRS = 0.01
# A cluster this much tighter than the set's median neighbourhood consists of copies.
_MIN_BACKGROUND_SHARE = 0.002
_NEIGHBOUR_COUNT = 8
_BACKGROUND_RANK = 5
_INDEX_DIMENSION = 96
_REPLICA_COUNT = 4
_BLOCK_ELEMENTS = 1 << 20


class EmbeddingMatcher(ContentMatcher):
    """Matches vectors whose cosine distance is a small share of their further neighbours'."""

    def search_rows(self, rows: Array) -> tuple[Array, Array]:
        rows, vectors = self._read_unit_vectors(rows)
        if len(rows) < 2:
            return rows[:0], rows[:0]
        report_progress(f"Searching {len(rows):,} embeddings for near-duplicates")
        reduced, owners = _reduce_vectors(vectors), np.arange(len(rows), dtype=np.int32)
        index = VectorIndex(reduced, owners, _REPLICA_COUNT)
        hits = index.search(reduced, owners, _NEIGHBOUR_COUNT, -1.5, -1.5)
        distances = _measure_distances(vectors, hits.queries, hits.entries)
        self._distance_table = _tabulate_distances(hits.queries, distances, len(rows))
        is_close = distances < _MAX_DISTANCE
        self._pairs = hits.queries[is_close], hits.entries[is_close], distances[is_close]
        return rows[self._pairs[0]], rows[self._pairs[1]]

    def select_matches(self) -> Array:
        (first, second, distances), table = self._pairs, self._distance_table
        ranks = np.clip(np.isfinite(table).sum(axis=1) - 1, 0, _BACKGROUND_RANK)
        backgrounds = np.minimum(table[np.arange(len(table)), ranks], 2)
        backgrounds = np.maximum(backgrounds, _MIN_BACKGROUND_SHARE * np.median(backgrounds))
        limits = _estimate_ratio(table) * np.minimum(backgrounds[first], backgrounds[second])
        return distances < limits

    def _read_unit_vectors(self, rows: Array) -> tuple[Array, Array]:
        """Return the rows whose vector has a direction, and those vectors at unit length."""
        kept_rows, vectors, count = np.empty(len(rows), np.int64), np.empty((0, 0), np.float32), 0
        for batch_rows, matrix in iter_embeddings(self.table, self.column, rows):
            if not vectors.size:
                vectors = np.empty((len(rows), matrix.shape[1]), np.float32)
            peaks = np.abs(matrix).max(axis=1)
            is_valid = np.isfinite(peaks) & (peaks > 0)
            self.failures.update(
                dict.fromkeys(batch_rows[~is_valid].tolist(), "zero or not finite")
            )
            batch = slice(count, count := count + int(is_valid.sum()))
            kept_rows[batch] = batch_rows[is_valid]
            vectors[batch] = normalize_rows(matrix[is_valid] / peaks[is_valid, None])
        return kept_rows[:count], vectors[:count]


def project_vectors(vectors: Array, max_dimension: int) -> Array:
    """Reduce `vectors` to at most `max_dimension` components by a fixed random projection."""
    if vectors.shape[1] <= max_dimension:
        return vectors
    shape = vectors.shape[1], max_dimension
    return vectors @ np.random.default_rng(0).standard_normal(shape, np.float32)


def _reduce_vectors(vectors: Array) -> Array:
    """Project, and centre, since embeddings often share one dominant direction."""
    vectors = project_vectors(vectors, _INDEX_DIMENSION)
    return normalize_rows(vectors - vectors.mean(axis=0))


def _measure_distances(vectors: Array, first: Array, second: Array) -> Array:
    """Return 1 minus the cosine, from differences, which keep their precision near 0."""
    distances, step = np.empty(len(first), np.float32), max(1, _BLOCK_ELEMENTS // vectors.shape[1])
    for start in range(0, len(first), step):
        batch = slice(start, start + step)
        differences = vectors[first[batch]] - vectors[second[batch]]
        distances[batch] = np.einsum("ij,ij->i", differences, differences) / 2
    return distances


def _tabulate_distances(queries: Array, distances: Array, count: int) -> Array:
    """Return each query's distances in ascending order, padded with infinity."""
    order, ranks = select_top_per_group(queries, -distances, _NEIGHBOUR_COUNT)
    table = np.full((count, _NEIGHBOUR_COUNT), np.inf, np.float32)
    table[queries[order], ranks] = distances[order]
    return table


def _estimate_ratio(table: Array) -> float:
    """Return the share of the background distance that chance pairs in the whole set exceed.

    With intrinsic dimension m, the number of neighbours within a cosine distance d grows as
    d ** (m / 2). The exponent is estimated from the further neighbours, which are no copies.
    """
    near, far = table[:, _BACKGROUND_RANK - 2], table[:, -1]
    is_usable = np.isfinite(far) & (near > 0)
    growth = float(np.median(np.log(far[is_usable] / near[is_usable]))) if is_usable.any() else 1
    inverse_exponent = growth / np.log(_NEIGHBOUR_COUNT / (_BACKGROUND_RANK - 1))
    probability = _EXPECTED_CHANCE_PAIRS / (_BACKGROUND_RANK * len(table))
    return float(min(_MAX_RATIO, probability**inverse_exponent))
