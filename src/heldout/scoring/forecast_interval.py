"""The interval for forward folds: a prediction interval for the score in the next period.

Its variance is the sampling variance of the mean fold score, plus a drift variance that grows with
the variance ratio. Its centre moves from the mean fold score to the end of their linear trend as
the drift variance grows. The constants were calibrated with benchmarks/intervals.py.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from heldout.scoring.drift import TIME_BLOCKS_PER_FOLD, DriftStatistics, fit_linear_trend
from heldout.scoring.jackknife import ScoreTransform, get_t_quantile


@dataclass(frozen=True)
class _Calibration:
    # Drift variance starts below the stationary ratio of 1, since the ratio is itself noisy.
    variance_ratio_threshold: float
    # A bias ratio up to this value adds no width.
    bias_ratio_threshold: float
    # Drift variance of a loss, in sampling variances, per unit of ratio above the threshold.
    loss_drift_factor: float
    # Nonzero without drift, because later folds have more training rows.
    min_trend_weight: float


_ROW_CALIBRATION = _Calibration(0.92, 3.0, 1.6, 0.47)
# Group effects add sampling variance, so the same drift gives smaller ratios.
_GROUP_CALIBRATION = _Calibration(0.82, 1.5, 2.0, 0.25)
# Covers drift that is too small to detect, and the variance of the trend estimate.
_SAMPLING_VARIANCE_FACTOR = 1.35
_BOUNDED_DRIFT_FACTOR = 2.5
_LOSS_BIAS_FACTOR = 0.72
_BOUNDED_BIAS_FACTOR = 0.3


def compute_forecast_interval(drift: DriftStatistics, scale: ScoreTransform) -> tuple[float, float]:
    scores, is_loss = drift.scores, math.isinf(scale.worst)
    calibration = _GROUP_CALIBRATION if drift.is_grouped else _ROW_CALIBRATION
    excess_ratio = max(drift.variance_ratio - calibration.variance_ratio_threshold, 0)
    # Quadratic below 1, so that noise in the ratio adds little width on stationary data.
    drift_variance = excess_ratio * min(excess_ratio, 1)
    drift_variance *= calibration.loss_drift_factor if is_loss else _BOUNDED_DRIFT_FACTOR
    trend_weight = (calibration.min_trend_weight + drift_variance) / (1 + drift_variance)
    centre = scores.mean() + trend_weight * (fit_linear_trend(scores)[-1] - scores.mean())
    variance = drift.sampling_variance * (_SAMPLING_VARIANCE_FACTOR / len(scores) + drift_variance)
    margin = get_t_quantile(len(scores) * (TIME_BLOCKS_PER_FOLD - 1)) * math.sqrt(variance)
    # A bias can grow. That only increases a loss, but moves a bounded score in either direction.
    excess_bias_ratio = max(drift.bias_ratio - calibration.bias_ratio_threshold, 0)
    bias = math.sqrt(drift.sampling_variance * excess_bias_ratio)
    lower_margin = margin + bias * (_LOSS_BIAS_FACTOR if is_loss else _BOUNDED_BIAS_FACTOR)
    upper_margin = margin + bias * (0 if is_loss else _BOUNDED_BIAS_FACTOR)
    return (
        scale.inverse_transform(centre - lower_margin),
        scale.inverse_transform(centre + upper_margin),
    )
