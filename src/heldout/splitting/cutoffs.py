"""The choice of cutoffs: the times at which test periods start."""

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.factorize import Array
from heldout.splitting.inputs import ValueCounts
from heldout.splitting.request import SplitRequest


def choose_fold_cutoffs(times: ValueCounts, request: SplitRequest, gap: float) -> Array:
    """Cut time into `request.folds + 1` blocks of about equal row count."""
    fold_count, total = request.folds or 1, times.counts.sum()
    earlier = _count_earlier_rows(times, request)
    # If the gap would remove most of the first block, testing starts later.
    trainable = earlier[np.searchsorted(times.values + gap, times.values)]
    min_index = np.searchsorted(trainable - (total - earlier) / (2 * fold_count), 0) if gap else 0
    first = max(_find_nearest(earlier, total / (fold_count + 1)), int(min_index), 1)
    return divide_remaining_rows(times, min(first, len(earlier) - fold_count), fold_count)


def divide_remaining_rows(times: ValueCounts, first_index: int, fold_count: int) -> Array:
    """Return the starts of `fold_count` periods of about equal row count from `first_index` on."""
    total, earlier = times.counts.sum(), np.cumsum(times.counts) - times.counts
    indices = [first_index]
    for remaining in range(fold_count, 1, -1):
        previous = indices[-1]
        index = _find_nearest(earlier, earlier[previous] + (total - earlier[previous]) / remaining)
        indices.append(min(max(index, previous + 1), len(earlier) - remaining + 1))
    return times.values[indices]


def choose_holdout_cutoffs(times: ValueCounts, request: SplitRequest) -> Array:
    """Return the cutoff for `request.test_size`; with groups, also earlier and later candidates."""
    earlier, test_size = _count_earlier_rows(times, request), request.test_size
    shares = np.array([test_size])
    if request.groups or request.coordinates:
        larger_shares = test_size + (1 - test_size) * np.linspace(0, 0.9, 19) ** 1.5
        shares = np.append(larger_shares, test_size * np.array([0.3, 0.5, 0.7, 0.85]))
    indices = [max(_find_nearest(earlier, times.counts.sum() * (1 - share)), 1) for share in shares]
    return times.values[np.unique(indices)]


def _count_earlier_rows(times: ValueCounts, request: SplitRequest) -> Array:
    if len(times.values) < (min_count := (request.folds or 1) + 1):
        raise HeldoutError(
            f"Cannot make {request.description} in time order: that takes {min_count} distinct "
            f"times, and {request.time!r} has {len(times.values)}."
        )
    return np.cumsum(times.counts) - times.counts


def _find_nearest(values: Array, target: float) -> int:
    return int(np.argmin(np.abs(values - target)))
