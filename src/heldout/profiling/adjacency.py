"""Whether the test rows of a split lie among its training rows, or apart from them."""

from dataclasses import dataclass

import numpy as np

from heldout.keys.distances import LocationIndex, find_neighbours
from heldout.keys.factorize import Array

# A split is interleaved if it has this share of the adjacent rows that shuffling would give.
_INTERLEAVED_RATIO = 0.65
# With fewer test locations, the borders of blocks can explain any share of adjacent rows.
_MIN_TEST_LOCATIONS = 12


@dataclass(frozen=True)
class Adjacency:
    """`is_adjacent` marks the test rows whose own or nearest location has a training row."""

    is_adjacent: Array
    is_interleaved: bool
    is_conclusive: bool


def measure_adjacency(
    index: LocationIndex, folds: list[tuple[Array, Array]], row_counts: Array
) -> Adjacency:
    """`folds` hold indices into the rows of `index`, each of which stands for `row_counts` rows."""
    is_adjacent = np.zeros(len(index.codes), dtype=bool)
    is_tested = np.zeros(len(index.locations), dtype=bool)
    adjacent_count = shared_count = expected_count = 0.0
    for train, test in folds:
        has_train, has_test = index.find_occupied(train), index.find_occupied(test)
        if not (has_train.any() and has_test.any()):
            continue
        is_used, is_next_to_train = has_train | has_test, has_train.copy()
        if (is_test_only := has_test & ~has_train).any():
            _, nearest = find_neighbours(index.points[:, is_used], index.points[:, is_test_only], 2)
            is_next_to_train[is_test_only] = has_train[is_used][nearest]
        codes, weights = index.codes[test], row_counts[test]
        is_adjacent[test] |= is_next_to_train[codes]
        is_tested |= has_test
        adjacent_count += weights @ is_next_to_train[codes]
        shared_count += weights @ has_train[codes]
        expected_count += (weights @ has_test[codes]) * has_train.sum() / is_used.sum()
    threshold = _INTERLEAVED_RATIO * expected_count
    is_conclusive = bool(is_tested.sum() >= _MIN_TEST_LOCATIONS or shared_count > threshold)
    return Adjacency(is_adjacent, is_conclusive and bool(adjacent_count > threshold), is_conclusive)
