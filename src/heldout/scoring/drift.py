"""Drift statistics of forward folds.

A variance ratio is the between-fold variance of a statistic over its sampling variance within one
fold. Its expected value is 1 on stationary data, and greater under drift.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout.keys.factorize import factorize_sorted
from heldout.profiling.task import Array
from heldout.scoring.cross_validation import CrossValidationResult
from heldout.scoring.inputs import take_numeric_columns
from heldout.scoring.jackknife import (
    ScoreTransform,
    assign_random_blocks,
    assign_time_blocks,
    compute_replicates,
    estimate_variance,
)

TIME_BLOCKS_PER_FOLD = 4
_UNIT_BLOCKS_PER_FOLD = 10
_MAX_COMPONENTS = 20
_MIN_GROUPS_PER_COMPONENT = 5
# The feature slopes have the most degrees of freedom, so their ratio is the least noisy.
_RATIO_WEIGHTS = {"score": 1.0, "residual mean": 0.25, "calibration": 0.5, "feature slopes": 2.25}


@dataclass(frozen=True)
class DriftStatistics:
    """`scores` are the transformed fold scores in time order; `sampling_variance` is one fold's.

    `variance_ratio` is the weighted mean of all variance ratios. `bias_ratio` is the folds' mean
    squared residual mean, over its sampling variance.
    """

    scores: Array
    sampling_variance: float
    variance_ratio: float
    bias_ratio: float
    is_grouped: bool


def measure_drift(
    result: CrossValidationResult, scale: ScoreTransform, units: Sequence[Array], time: Array
) -> DriftStatistics:
    """`units` and `time` have one value per entry of `result`."""
    scored = np.flatnonzero(np.isfinite(result.fold_scores))
    fold_order = sorted(scored, key=lambda fold: np.nanmax(time[result.entries[fold]]))
    folds = _FoldBlocks([result.entries[fold] for fold in fold_order], units, time)
    scores = scale.transform(np.array([result.score_period(entries) for entries in folds.entries]))
    between = float(scores.var(ddof=1))
    within = folds.estimate_score_variance(result, scale) or between
    residuals, predicted = _compute_residuals(result)
    means, mean_variance = folds.compute_means(residuals[:, None])
    centred = folds.center_by_fold(residuals)[:, None]
    features = take_numeric_columns(result.spec.X, result.rows)
    slopes = centred * _whiten_columns(features, folds)
    groups = min(map(factorize_sorted, units), key=np.max)
    if is_grouped := bool(groups.max() + 1 < len(np.unique(result.rows))):
        slopes = _whiten_by_group(slopes, groups)
    ratios = {
        "score": between / within if within else None,
        "calibration": folds.compute_ratio(centred * folds.center_by_fold(predicted)[:, None]),
        "feature slopes": folds.compute_ratio(slopes),
    }
    if mean_variance and len(means) > 2:
        # A linear trend is predictable, and `bias_ratio` accounts for it.
        detrended = means[:, 0] - fit_linear_trend(means[:, 0])
        ratios["residual mean"] = np.square(detrended).sum() / (len(means) - 2) / mean_variance
    defined = {name: ratio for name, ratio in ratios.items() if ratio is not None}
    weights = [_RATIO_WEIGHTS[name] for name in defined]
    return DriftStatistics(
        scores,
        within,
        float(np.average(list(defined.values()), weights=weights)) if defined else 0.0,
        float(np.square(means).mean() / mean_variance) if mean_variance else 0.0,
        is_grouped,
    )


def fit_linear_trend(values: Array) -> Array:
    steps = np.arange(len(values))
    return np.polyval(np.polyfit(steps, values, 1), steps)


def _compute_residuals(result: CrossValidationResult) -> tuple[Array, Array]:
    """Return residuals and predictions: of the last class, or averaged over several outputs."""
    target, outputs = result.spec.target, result.outputs
    truth, predicted = target.truth[result.rows], outputs.predicted
    if target.is_multioutput:
        predicted = predicted if outputs.probability is None else outputs.probability
        truth, predicted = truth.mean(axis=1), predicted.mean(axis=1)
    elif target.classes is not None:
        last = len(target.classes) - 1
        truth = truth == last
        predicted = (
            predicted == last if outputs.probability is None else outputs.probability[:, last]
        )
    return truth - predicted.astype(float), predicted.astype(float)


def _whiten_columns(features: Array, folds: _FoldBlocks) -> Array:
    """Return the leading principal components, with unit variance within folds."""
    features = folds.center_by_fold(features)
    deviations = np.sqrt(np.square(features).mean(axis=0))
    features = features[:, deviations > 1e-12] / deviations[deviations > 1e-12]
    return features @ _compute_whitening_matrix(features)


def _whiten_by_group(values: Array, groups: Array) -> Array:
    """Whiten the columns' sums by group, if there are enough groups to estimate their covariance.

    Otherwise the features that are constant within a group dominate the sampling variance.
    """
    if not 0 < _MIN_GROUPS_PER_COMPONENT * values.shape[1] <= groups.max():
        return values
    sums = np.array([np.bincount(groups, column) for column in values.T]).T
    return values @ _compute_whitening_matrix(sums)


def _compute_whitening_matrix(values: Array) -> Array:
    variances, vectors = np.linalg.eigh(values.T @ values / len(values))
    leading = np.flatnonzero(variances > 1e-6 * variances.max(initial=0))[-_MAX_COMPONENTS:]
    return vectors[:, leading] / np.sqrt(variances[leading])


class _FoldBlocks:
    """Each fold's entries, and their jackknife blocks: by each kind of unit, and by time.

    Every variance is the maximum over those blockings, and 0 if no fold has two blocks.
    """

    def __init__(self, entries: list[Array], units: Sequence[Array], time: Array) -> None:
        self.entries = entries
        self.blockings = [
            *([assign_random_blocks(u[e], _UNIT_BLOCKS_PER_FOLD) for e in entries] for u in units),
            [assign_time_blocks(time[e], TIME_BLOCKS_PER_FOLD) for e in entries],
        ]

    def estimate_score_variance(
        self, result: CrossValidationResult, scale: ScoreTransform
    ) -> float:
        def estimate_fold_variance(entries: Array, blocks: Array) -> float:
            replicates = compute_replicates(result.score_period, entries, blocks)
            return estimate_variance(scale.transform(replicates))

        return self._pool_variances(
            [list(map(estimate_fold_variance, self.entries, b)) for b in self.blockings]
        )

    def compute_means(self, values: Array) -> tuple[Array, float]:
        """Return the column means by fold, and their sampling variance averaged over columns."""

        def estimate_fold_variance(entries: Array, blocks: Array) -> float:
            if not blocks.any():
                return np.nan
            sizes = np.bincount(blocks)
            sums = np.array([np.bincount(blocks, column) for column in values[entries].T]).T
            replicates = (sums.sum(axis=0) - sums) / (len(blocks) - sizes)[:, None]
            return float((len(sizes) - 1) * replicates.var(axis=0).mean())

        variances = [list(map(estimate_fold_variance, self.entries, b)) for b in self.blockings]
        means = np.array([values[entries].mean(axis=0) for entries in self.entries])
        return means, self._pool_variances(variances)

    def compute_ratio(self, values: Array) -> float | None:
        """Return the variance ratio of the column means, or None if it is undefined."""
        if not values.size:
            return None
        means, variance = self.compute_means(values)
        return float(means.var(axis=0, ddof=1).mean() / variance) if variance else None

    def center_by_fold(self, values: Array) -> Array:
        """Subtract each fold's mean. Entries of unscored folds become 0."""
        centred = np.zeros_like(values)
        for entries in self.entries:
            centred[entries] = values[entries] - values[entries].mean(axis=0)
        return centred

    @staticmethod
    def _pool_variances(by_blocking: list[list[float]]) -> float:
        defined = (variances for variances in by_blocking if np.isfinite(variances).any())
        return max((float(np.nanmean(variances)) for variances in defined), default=0.0)
