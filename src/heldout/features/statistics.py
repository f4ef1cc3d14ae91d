"""Window statistics that are independent of values outside the window, even in rounding."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from heldout.features.windows import Array, RowWindows

# Sums of up to 2**31 digits of this width fit in 64 bits.
_DIGIT_BITS = 32

# Means, and sums of squared deviations from them.
Moments = tuple[Array, Array]


def compute_count(values: Array, windows: RowWindows, excluded: RowWindows | None = None) -> Array:
    """`windows` holds no missing value; `excluded` is a subset of each window to leave out."""
    return windows.count_members() - (excluded.count_members() if excluded else 0)


def compute_sum(values: Array, windows: RowWindows, excluded: RowWindows | None = None) -> Array:
    """Subtract cumulative sums as integers, which avoids floating-point cancellation."""
    if excluded is None:
        ordered = _sum_exactly(values[windows.members], partial(_sum_windows, windows=windows))
        return windows.to_row_order(ordered)

    def sum_digits(digits: Array) -> Array:
        whole, part = (
            w.to_row_order(_sum_windows(digits[w.members], w)) for w in (windows, excluded)
        )
        return whole - part

    return _sum_exactly(values, sum_digits)


def compute_mean(values: Array, windows: RowWindows, excluded: RowWindows | None = None) -> Array:
    return divide_or_nan(
        compute_sum(values, windows, excluded), compute_count(values, windows, excluded)
    )


def compute_extreme(reducer: np.ufunc, values: Array, windows: RowWindows) -> Array:
    """Compute minima or maxima with a sparse table: two blocks of 2**k rows cover any window."""
    blocks, results = values[windows.members], np.full(len(windows.start), np.nan)
    levels = np.frexp(windows.stop - windows.start)[1].astype(np.int8) - 1
    for level in range(int(levels.max(initial=-1)) + 1):
        size, covered = 1 << level, np.flatnonzero(levels == level)
        results[covered] = reducer(
            blocks[windows.start[covered]], blocks[windows.stop[covered] - size]
        )
        blocks = reducer(blocks[:-size], blocks[size:])
    return windows.to_row_order(results)


def compute_std(values: Array, windows: RowWindows) -> Array:
    """Compute the sample standard deviation, from one block per set bit of a window's length."""
    lengths = windows.stop - windows.start
    means, squares = np.zeros(len(lengths)), np.zeros(len(lengths))
    blocks = values[windows.members], np.zeros(len(windows.members))
    for level in range(int(lengths.max(initial=0)).bit_length()):
        size = 1 << level
        selected = np.flatnonzero(lengths & size != 0)
        covered = lengths[selected] & (size - 1)
        moments, block = (means[selected], squares[selected]), windows.start[selected] + covered
        means[selected], squares[selected] = _merge_moments(
            moments, covered, _take_moments(blocks, block), size
        )
        blocks = _merge_moments(
            _take_moments(blocks, np.s_[:-size]), size, _take_moments(blocks, np.s_[size:]), size
        )
    return np.sqrt(windows.to_row_order(divide_or_nan(squares, lengths - 1)))


def divide_or_nan(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator > 0, denominator, np.nan)


STATISTICS: dict[str, Callable[[Array, RowWindows], Array]] = {
    "count": compute_count,
    "sum": compute_sum,
    "mean": compute_mean,
    "min": partial(compute_extreme, np.minimum),
    "max": partial(compute_extreme, np.maximum),
    "std": compute_std,
}


def _sum_windows(numbers: Array, windows: RowWindows) -> Array:
    cumulative = np.zeros(len(numbers) + 1, np.int64)
    np.cumsum(numbers, out=cumulative[1:])
    return cumulative[windows.stop] - cumulative[windows.start]


def _sum_exactly(values: Array, sum_digits: Callable[[Array], Array]) -> Array:
    finite = np.isfinite(values)
    parts = _split_into_digits(np.where(finite, values, 0.0))
    result = sum(np.ldexp(sum_digits(digits), power) for digits, power in parts)
    if not finite.all():
        for infinity in (np.inf, -np.inf):
            result = result + np.where(sum_digits(values == infinity) > 0, infinity, 0.0)
    return np.asarray(result)


def _split_into_digits(remainder: Array) -> Iterator[tuple[Array, int]]:
    """Split floats exactly into integers times powers of two. Overwrites `remainder`."""
    largest = np.abs(remainder).max(initial=0)
    while True:
        power = (int(np.frexp(largest)[1]) - 1) // _DIGIT_BITS * _DIGIT_BITS
        digits = np.ldexp(remainder, -power).astype(np.int64)
        yield digits, power
        remainder -= np.ldexp(digits, power)
        if not (largest := max(remainder.max(initial=0), -remainder.min(initial=0))):
            return


def _merge_moments(
    left: Moments, left_size: Array | int, right: Moments, right_size: int
) -> Moments:
    """Apply Chan, Golub and LeVeque's pairwise update."""
    delta = right[0] - left[0]
    shift = delta * (right_size / (left_size + right_size))
    return left[0] + shift, left[1] + right[1] + left_size * shift * delta


def _take_moments(moments: Moments, indices: Array | slice) -> Moments:
    return moments[0][indices], moments[1][indices]
