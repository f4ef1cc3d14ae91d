"""A 95% confidence interval for the score on new rows of the model fitted on all rows.

The constants here and in `forecast_interval` were calibrated with benchmarks/intervals.py.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from heldout.core.text import format_count
from heldout.profiling.task import Array
from heldout.scoring.cross_validation import CrossValidationResult
from heldout.scoring.drift import measure_drift
from heldout.scoring.forecast_interval import compute_forecast_interval
from heldout.scoring.jackknife import (
    BLOCK_COUNT,
    ScoreTransform,
    approximate_replicates,
    assign_random_blocks,
    assign_time_blocks,
    compute_replicates,
    estimate_variance,
    get_t_quantile,
    has_many_units,
)
from heldout.scoring.keys import rank_times

Bounds = tuple[float, float]

_TIME_BLOCK_COUNT = 12
# The folds' models share training rows, so their errors do not average out as new rows' would.
# What halving the training set does to each block's score measures that, up to a limit.
_INSTABILITY_WEIGHT = 1.5
_MAX_INSTABILITY = 2.0
_DEFAULT_INSTABILITY = 0.5
# Few groups seldom include a rare bad one, so the lower bound has fewer degrees of freedom.
_LOWER_BOUND_DF_DIVISOR = 3
# An interval is wide if it spans this share of the range from a constant's score to the best.
_WIDE_INTERVAL_SHARE = 0.6
_DRIFT_VARIANCE_RATIO = 1.7
_DRIFT_BIAS_RATIO = 6.0


def compute_confidence_interval(
    result: CrossValidationResult, groupings: Sequence[Array], time: Array | None
) -> Bounds | None:
    """Return bounds that respect `groupings` and `time`, or None if test units are too few."""
    scale = ScoreTransform(*result.spec.metric.limits)
    units = [groups[result.rows] for groups in groupings] or [result.rows]
    order = None if time is None else rank_times(time)
    if not result.can_be_rescored:
        candidates = [_compute_nadeau_bengio_interval(result)]
    elif order is not None and _has_forward_folds(result, order):
        drift = measure_drift(result, scale, units, order[result.rows])
        candidates = [compute_forecast_interval(drift, scale)]
    else:
        half_result = result.half_result
        blockings = [
            (assign_random_blocks(unit, BLOCK_COUNT), has_many_units(unit)) for unit in units
        ]
        if order is not None:
            blockings.append((assign_time_blocks(order[result.rows], _TIME_BLOCK_COUNT), False))
        candidates = [
            _compute_jackknife_interval(result, half_result, scale, *blocking)
            for blocking in blockings
        ]
    if np.isnan(candidates[0]).any():
        return None
    low, high = np.nanmin(candidates), np.nanmax(candidates)
    if math.isfinite(scale.worst):
        # Rule of three: a perfect score has zero variance, but allows 3 errors in as many rows.
        low = min(low, max(scale.worst, scale.best - 3 / len(result.rows)))
    return float(min(low, result.value)), float(max(high, result.value))


def explain_wide_interval(
    result: CrossValidationResult,
    bounds: Bounds | None,
    groupings: Sequence[Array],
    time: Array | None,
) -> str | None:
    """Return the cause of the width of `bounds` as a clause, if they are too wide to use."""
    scale = ScoreTransform(*result.spec.metric.limits)
    if bounds is None or math.isinf(scale.best):
        return None
    score_range = scale.best - result.spec.cross_validate_baseline(result.folds).value
    if not bounds[1] - bounds[0] > _WIDE_INTERVAL_SHARE * score_range:
        return None
    units = [groups[result.rows] for groups in groupings] or [result.rows]
    unit_count = min(len(np.unique(unit)) for unit in units)
    sample = format_count(len(np.unique(result.rows)), "row")
    sample += f" in {format_count(unit_count, 'group')}" * bool(groupings)
    order = None if time is None else rank_times(time)
    if order is not None and _has_forward_folds(result, order):
        drift = measure_drift(result, scale, units, order[result.rows])
        if drift.variance_ratio > _DRIFT_VARIANCE_RATIO or drift.bias_ratio > _DRIFT_BIAS_RATIO:
            return (
                "the model's errors differ between periods by more than sampling error explains, "
                f"so the next period can differ too. The test data is {sample}."
            )
        sample += f" at {format_count(len(np.unique(order[result.rows])), 'distinct time')}"
    target = result.spec.target
    if target.task == "binary":
        sample += f", {np.bincount(target.truth[result.rows]).min():,} in the rarer class"
    return f"the score has a large sampling error on the test data: {sample}."


def _has_forward_folds(result: CrossValidationResult, order: Array) -> bool:
    is_forward = all(
        np.nan_to_num(order[train], nan=-1).max() < np.nan_to_num(order[test], nan=np.inf).min()
        for train, test in result.folds
    )
    return is_forward and np.isfinite(result.fold_scores).sum() > 1


def _compute_jackknife_interval(
    result: CrossValidationResult,
    half_result: CrossValidationResult | None,
    scale: ScoreTransform,
    blocks: Array,
    approximate: bool,
) -> Bounds:
    entries = np.arange(len(result.rows))
    replicate = approximate_replicates if approximate else compute_replicates
    replicates = scale.transform(replicate(result.score_entries, entries, blocks))
    variance = estimate_variance(replicates)
    instability = _DEFAULT_INSTABILITY * variance * (len(result.folds) > 1)
    if half_result is not None:
        measured = estimate_variance(
            replicates - scale.transform(replicate(half_result.score_entries, entries, blocks))
        )
        instability = float(np.fmin(measured, _MAX_INSTABILITY * variance))
    # A label that flips at a threshold mostly does so on its own, and such flips do average out.
    weight = _INSTABILITY_WEIGHT / (2 if result.spec.metric.uses_hard_labels else 1)
    standard_error = math.sqrt(variance + weight * instability)
    # In a fold of few groups a ratio such as r2 is biased; a ranking is biased across folds.
    centre = float(
        scale.transform(result.pooled_score if math.isinf(scale.worst) else result.value)
    )
    degrees_of_freedom = len(replicates) - 1
    return (
        scale.inverse_transform(
            centre - get_t_quantile(degrees_of_freedom / _LOWER_BOUND_DF_DIVISOR) * standard_error
        ),
        scale.inverse_transform(centre + get_t_quantile(degrees_of_freedom) * standard_error),
    )


def _compute_nadeau_bengio_interval(result: CrossValidationResult) -> Bounds:
    """Correct the variance of the fold scores for the training rows that folds share."""
    scores = result.fold_scores[np.isfinite(result.fold_scores)]
    if len(scores) < 2:
        return math.nan, math.nan
    test_share = np.mean([len(test) / len(train) for train, test in result.folds])
    margin = get_t_quantile(len(scores) - 1) * math.sqrt(
        scores.var(ddof=1) * (1 / len(scores) + test_share)
    )
    return result.value - margin, result.value + margin
