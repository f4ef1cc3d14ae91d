"""Vectorized hashing that is identical on every platform and in every release.

Saved fingerprints and the row order of samples depend on the output, so it must never change.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Not imported from the engines: `run` loads this module inside the traced program.
Array = NDArray[Any]


def splitmix64(words: Array) -> Array:
    """Apply the SplitMix64 finalizer to an array of uint64."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    return words ^ (words >> np.uint64(31))


def to_float_bits(values: Array) -> Array:
    """Return the bit patterns of float64 `values`, with one pattern for ±0 and one for NaN."""
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)


def hash_codes(codes: Iterable[Array], row_count: int) -> Array:
    """Return one non-negative int64 for each row's combination of integer `codes`."""
    state = np.zeros(row_count, np.uint64)
    for column in codes:
        state = (state + column.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    return (state >> np.uint64(1)).astype(np.int64)
