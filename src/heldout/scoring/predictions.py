"""Score subsets of a column of predictions, or of per-row scores, without fitting a model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.factorize import factorize_ids
from heldout.profiling.task import Array, Task, normalize_metric_name
from heldout.scoring.jackknife import (
    BLOCK_COUNT,
    ScoreTransform,
    approximate_replicates,
    assign_random_blocks,
    compute_replicates,
    estimate_variance,
    get_t_quantile,
    has_many_units,
)
from heldout.scoring.metrics import Metric, check_metric
from heldout.scoring.outputs import ModelOutputs, Target, predict_baseline

MEAN_METRIC = "mean"


@dataclass(frozen=True)
class PredictionScorer:
    """Without a `target`, `outputs.predicted` holds per-row scores. `content` is for display."""

    metric: Metric
    target: Target | None
    outputs: ModelOutputs
    content: str

    def score_rows(self, rows: Array) -> float:
        if self.target is None:
            return float(self.outputs.predicted[rows].mean())
        return float(self.metric.score_outputs(self.target, rows, self.outputs[rows]))

    def score_baseline(self, rows: Array) -> float | None:
        if self.target is None:
            return None
        outputs = predict_baseline(self.target, rows, len(rows), self.metric.prefers_median)
        return self.metric.sign * float(self.metric.score_outputs(self.target, rows, outputs))

    def compute_interval(
        self, rows: Array, groupings: Sequence[Array]
    ) -> tuple[float, float] | None:
        """Return the envelope of the 95% jackknife intervals over rows and over each grouping."""
        scale, value = ScoreTransform(*self._get_limits()), self.score_rows(rows)
        candidates = []
        for units in [groups[rows] for groups in groupings] or [rows]:
            replicate = approximate_replicates if has_many_units(units) else compute_replicates
            blocks = assign_random_blocks(units, BLOCK_COUNT)
            replicates = scale.transform(replicate(self.score_rows, rows, blocks))
            if math.isnan(variance := estimate_variance(replicates)):
                return None
            margin = get_t_quantile(len(replicates) - 1) * math.sqrt(variance)
            centre = float(scale.transform(value))
            candidates += [scale.inverse_transform(centre + side * margin) for side in (-1, 1)]
        if math.isfinite(scale.worst):
            # Rule of three: a score at either limit has zero variance.
            margin = min(3 / len(rows), scale.best - scale.worst)
            candidates += [min(value, scale.best - margin), max(value, scale.worst + margin)]
        return self.metric.orient_interval((min(*candidates, value), max(*candidates, value)))

    def _get_limits(self) -> tuple[float, float]:
        if self.target is None and _is_in_unit_interval(self.outputs.predicted):
            return 0.0, 1.0
        return self.metric.limits


def build_prediction_scorer(
    column: str, values: Array, labels: Array | None, task: Task | None, metric: str | None
) -> PredictionScorer:
    """Infer whether `values` are predicted values, classes, class scores or per-row scores."""
    is_numeric = values.dtype.kind in "biuf"
    if is_numeric and not np.isfinite(values).all():
        raise HeldoutError(f"The predictions column {column!r} holds infinite values.")
    is_mean = metric is not None and normalize_metric_name(metric) == MEAN_METRIC
    if labels is None or task is None or is_mean:
        if metric is not None and not is_mean:
            raise HeldoutError(f"The metric {metric!r} needs a target: give --target.")
        return _build_mean_scorer(column, values)
    target = Target.from_values(labels, task)
    if target.classes is None:
        _require_numbers(column, values, "the target is numeric")
        outputs = ModelOutputs(values.astype(float))
        return PredictionScorer(check_metric(metric, task), target, outputs, "predicted values")
    indices = _find_class_indices(values, target.classes)
    is_ambiguous = task == "multiclass" and is_numeric and metric is None
    if is_ambiguous and (_is_in_unit_interval(values) or (indices < 0).mean() > 0.5):
        return _build_mean_scorer(column, values)
    resolved = check_metric(metric or "accuracy", task)
    if task == "binary" and is_numeric and ((indices < 0).any() or not resolved.uses_hard_labels):
        return _build_binary_scorer(column, values.astype(float), target, metric)
    if (indices < 0).all():
        raise HeldoutError(
            f"No value of {column!r}, such as {values[:1].tolist()[0]!r}, is a class of the "
            f"target. For per-row scores, give --metric {MEAN_METRIC}."
        )
    _require_hard_label_metric(column, resolved)
    if (indices < 0).any() and resolved.scorer_name != "accuracy":
        raise HeldoutError(
            f"{(indices < 0).sum():,} values of {column!r} are not classes of the target, so "
            f"{resolved.name} is undefined. With --metric accuracy they count as errors."
        )
    content = (
        "predicted classes" + f" (for per-row scores, give `--metric {MEAN_METRIC}`)" * is_numeric
    )
    return PredictionScorer(resolved, target, ModelOutputs(indices), content)


def _build_mean_scorer(column: str, values: Array) -> PredictionScorer:
    _require_numbers(column, values, "per-row scores are averaged")
    outputs = ModelOutputs(values.astype(float))
    return PredictionScorer(Metric(MEAN_METRIC, None), None, outputs, "per-row scores")


def _build_binary_scorer(
    column: str, values: Array, target: Target, metric: str | None
) -> PredictionScorer:
    assert target.classes is not None
    resolved, positive = check_metric(metric, "binary"), repr(target.classes.tolist()[-1])
    if _is_in_unit_interval(values):
        outputs = ModelOutputs((values > 0.5).astype(int), np.c_[1 - values, values])
        return PredictionScorer(resolved, target, outputs, f"probabilities of class {positive}")
    if not resolved.uses_decision_function:
        raise HeldoutError(
            f"{column!r} has values outside 0 to 1, and {resolved.name} needs probabilities or "
            "classes: give --metric roc_auc or average_precision."
        )
    outputs = ModelOutputs((values > 0).astype(int), decision=values)
    return PredictionScorer(resolved, target, outputs, f"decision scores for class {positive}")


def _find_class_indices(values: Array, classes: Array) -> Array:
    """Return each value's index in `classes`, or -1."""
    codes = factorize_ids(np.concatenate([classes.astype(object), values.astype(object)]))
    index_by_code = np.full(codes.max() + 2, -1)
    index_by_code[codes[: len(classes)]] = np.arange(len(classes))
    return index_by_code[codes[len(classes) :]]


def _is_in_unit_interval(values: Array) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def _require_numbers(column: str, values: Array, reason: str) -> None:
    if values.dtype.kind not in "biuf":
        raise HeldoutError(f"The predictions column {column!r} must hold numbers, since {reason}.")


def _require_hard_label_metric(column: str, metric: Metric) -> None:
    if not metric.uses_hard_labels:
        raise HeldoutError(
            f"{metric.name} needs probabilities, and {column!r} holds classes: "
            "give --metric accuracy or f1."
        )
