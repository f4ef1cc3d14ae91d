"""The range of spatial autocorrelation, estimated from a correlogram on a sample of locations."""

from dataclasses import dataclass

import numpy as np

from heldout.keys.distances import chord_to_metres, to_unit_vectors
from heldout.keys.factorize import MISSING, Array, factorize_sorted
from heldout.keys.hashing import splitmix64

MAX_VALUE_COLUMNS = 16
_MAX_SAMPLE_LOCATIONS = 8_000
_MAX_CORRELOGRAM_LOCATIONS = 1_200
_MAX_CLASS_INDICATORS = 4
_MIN_LOCATIONS = 20
_MIN_PAIRS = 20
_MIN_Z_SCORE = 4.0
# The range ends where the correlation falls below this share of its value among close pairs.
_RESIDUAL_CORRELATION_SHARE = 0.1


@dataclass(frozen=True)
class LocationSample:
    """Distinct `locations` in hash order, so that the sample does not depend on the row order.

    `rows` are the indices of all rows at these locations, and `codes` their index in `locations`.
    """

    locations: Array
    rows: Array
    codes: Array
    fraction: float

    @classmethod
    def from_locations(cls, locations: Array) -> "LocationSample":
        hashes, is_located = splitmix64(locations.astype(np.uint64)), locations != MISSING
        ordered = np.sort(hashes[is_located])
        distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        sampled = distinct[:_MAX_SAMPLE_LOCATIONS]
        rows = np.flatnonzero((hashes <= sampled[-1]) & is_located)
        codes = np.searchsorted(sampled, hashes[rows])
        sampled_locations = np.empty(len(sampled), dtype=np.int64)
        sampled_locations[codes] = locations[rows]
        return cls(sampled_locations, rows, codes, len(sampled) / len(distinct))

    def average_by_location(self, values: Array) -> list[Array]:
        """Return the mean of `values` at each location; for text, the shares of top classes."""
        values = values[self.rows]
        if values.dtype.kind in "biuf":
            columns = [np.ma.filled(values.astype(float), np.nan)]
        else:
            classes = factorize_sorted(values)
            frequent = np.argsort(-np.bincount(classes + 1), kind="stable") - 1
            columns = [(classes == code) * 1.0 for code in frequent[:_MAX_CLASS_INDICATORS]]
        means = []
        for column in columns:
            is_finite = np.isfinite(column)
            counts = np.bincount(self.codes, is_finite)
            sums = np.bincount(self.codes, np.where(is_finite, column, 0))
            means.append(sums / np.where(counts, counts, np.nan))
        return means


def estimate_autocorrelation_range(sample: LocationSample, columns: list[Array]) -> float:
    """Return the longest range among `columns` in metres. Each has one value per location.

    The range is 0 if no column is autocorrelated beyond chance, and infinite if it is unknown.
    """
    points = to_unit_vectors(sample.locations[:_MAX_CORRELOGRAM_LOCATIONS])
    count = points.shape[1]
    scores = [z for column in columns if (z := _standardize_ranks(column[:count])) is not None]
    if count < _MIN_LOCATIONS or not scores:
        return np.inf
    is_pair = np.tri(count, k=-1, dtype=bool)
    points = points - points.mean(axis=1, keepdims=True)
    norms = np.square(points).sum(axis=0)
    squared_chords = (norms[:, None] + norms - 2 * points.T @ points)[is_pair]
    # Each bin spans a factor of 2 in squared distance.
    exponents = np.frexp(np.maximum(squared_chords, 1e-16))[1].astype(np.intp)
    bins = exponents - (lowest := exponents.min())
    pair_counts = np.bincount(bins)
    distances = chord_to_metres(np.sqrt(2.0 ** (lowest + np.arange(len(pair_counts)) - 0.5)))
    return max(
        _find_range(np.bincount(bins, np.outer(z, z)[is_pair]), pair_counts, distances)
        for z in scores
    )


def _standardize_ranks(values: Array) -> Array | None:
    """Return mid-ranks with mean 0 and variance 1, or None for a constant. NaN becomes 0."""
    is_finite = np.isfinite(values)
    # Single precision hides the summation order of an engine's means.
    _, codes, counts = np.unique(
        np.clip(values[is_finite], -1e38, 1e38).astype(np.float32),
        return_inverse=True,
        return_counts=True,
    )
    if len(counts) < 2:
        return None
    ranks = np.zeros(len(values))
    ranks[is_finite] = (np.cumsum(counts) - counts / 2)[codes] - len(codes) / 2
    return ranks / ranks.std()


def _find_range(product_sums: Array, pair_counts: Array, distances: Array) -> float:
    cumulative_sums, cumulative_counts = np.cumsum(product_sums), np.cumsum(pair_counts)
    z_scores = cumulative_sums / np.sqrt(np.maximum(cumulative_counts, _MIN_PAIRS))
    best = int(np.argmax(z_scores))
    if z_scores[best] < _MIN_Z_SCORE:
        return 0.0
    threshold = _RESIDUAL_CORRELATION_SHARE * cumulative_sums[best] / cumulative_counts[best]
    is_uncorrelated = (product_sums < threshold * pair_counts) & (pair_counts >= _MIN_PAIRS)
    is_uncorrelated[: best + 1] = False
    return float(distances[np.argmax(is_uncorrelated) if is_uncorrelated.any() else -1])
