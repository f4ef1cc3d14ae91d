"""Smoothing and recentering of target encodings."""

import numpy as np

from heldout.keys.factorize import Array


def compute_smoothed_means(
    codes: Array, target: Array, category_count: int, smooth: float | str
) -> Array:
    """Return each category's mean, shrunk to the global mean with a prior weight of `smooth`.

    "auto" is the empirical Bayes estimate of Micci-Barreca (2001), as in scikit-learn.
    """
    mean = target.mean()
    deviation = target - mean
    counts = np.bincount(codes, minlength=category_count)
    weights = np.maximum(counts, 1)
    effect = np.bincount(codes, deviation, category_count) / weights
    if isinstance(smooth, str):
        squares = np.bincount(codes, deviation * deviation, category_count)
        variance = np.maximum(squares / weights - effect**2, 0)
        return mean + effect * weights / (weights + variance / (squares.sum() / len(target) or 1))
    return mean + effect * weights / (weights + smooth)


def recenter_means(
    means: Array, center: Array, new_center: Array, bounds: tuple[Array, Array]
) -> Array:
    """Rescale `means` within the target's `bounds`, so that `center` maps to `new_center`.

    The out-of-fold mean is negatively correlated with the fold's own mean. With few groups, that
    correlation would leak the target.
    """
    bound = np.where(means > center, bounds[1], bounds[0])
    fraction = np.divide(
        means - center, bound - center, out=np.zeros_like(means), where=bound != center
    )
    return new_center + fraction * (bound - new_center)
