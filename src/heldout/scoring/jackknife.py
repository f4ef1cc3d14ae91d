"""Block jackknife estimates of a score's sampling variance."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from heldout.keys.factorize import factorize_sorted
from heldout.profiling.task import Array

Statistic = Callable[[Array], float]
BLOCK_COUNT = 30
_MIN_UNITS_FOR_APPROXIMATION = 3_000


@dataclass(frozen=True)
class ScoreTransform:
    """Maps scores between `worst` and `best` to a scale with roughly symmetric errors."""

    worst: float
    best: float

    def transform(self, scores: Array | float) -> Array:
        scores = np.asarray(scores)
        if math.isinf(self.best):
            return scores
        if math.isinf(self.worst):
            loss = self.best - scores
            # Clip, since a loss of zero would map to infinity.
            return -np.log(np.maximum(loss, np.nan_to_num(loss).mean() / 100 + 1e-300))
        return np.arcsin(np.sqrt(np.clip((scores - self.worst) / (self.best - self.worst), 0, 1)))

    def inverse_transform(self, value: float) -> float:
        if math.isinf(self.best):
            return value
        if math.isinf(self.worst):
            return self.best - math.exp(min(-value, 700))
        fraction = math.sin(min(max(value, 0), math.pi / 2)) ** 2
        return self.worst + (self.best - self.worst) * fraction


def assign_random_blocks(units: Array, max_blocks: int) -> Array:
    """Assign whole `units`, such as groups, to at most `max_blocks` blocks."""
    codes = factorize_sorted(units)
    return np.random.default_rng(0).permutation(codes.max() + 1)[codes] % max_blocks


def assign_time_blocks(time: Array, max_blocks: int) -> Array:
    """Assign times to at most `max_blocks` contiguous blocks. Missing times go to the first."""
    order = np.maximum(factorize_sorted(time), 0)
    return factorize_sorted(order * max_blocks // (order.max() + 1))


def compute_replicates(statistic: Statistic, entries: Array, blocks: Array) -> Array:
    """Compute `statistic` of `entries` with each block left out."""
    if not blocks.any():
        return np.array([math.nan])
    return np.array([statistic(entries[blocks != block]) for block in range(blocks.max() + 1)])


def has_many_units(units: Array) -> bool:
    """Return whether `approximate_replicates` is accurate for blocks of these `units`."""
    return int(np.count_nonzero(np.bincount(units))) >= _MIN_UNITS_FOR_APPROXIMATION


def approximate_replicates(statistic: Statistic, entries: Array, blocks: Array) -> Array:
    """Approximate `compute_replicates` in one pass, as means of large blocks' statistics."""
    sizes = np.bincount(blocks)
    parts = np.split(entries[np.argsort(blocks.astype(np.uint8), kind="stable")], sizes.cumsum())
    block_statistics = np.array([statistic(part) for part in parts[:-1]])
    if np.isnan(block_statistics).any():
        return compute_replicates(statistic, entries, blocks)
    return (block_statistics @ sizes - block_statistics * sizes) / (sizes.sum() - sizes)


def estimate_variance(replicates: Array) -> float:
    """Return the jackknife variance, or NaN with fewer than two finite `replicates`."""
    replicates = replicates[np.isfinite(replicates)]
    return float((len(replicates) - 1) * replicates.var()) if len(replicates) > 1 else math.nan


def get_t_quantile(degrees_of_freedom: float) -> float:
    return float(stdtrit(max(degrees_of_freedom, 1), 0.975))
