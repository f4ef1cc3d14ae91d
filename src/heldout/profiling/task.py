"""Inference of the task type, and metric names. Does not import scikit-learn."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from heldout.core.errors import HeldoutError

Array = NDArray[Any]
Task = Literal["binary", "multiclass", "regression"]

DEFAULT_METRICS: dict[Task, str] = {
    "binary": "roc_auc",
    "multiclass": "accuracy",
    "regression": "r2",
}
METRIC_ALIASES = {
    "ap": "average_precision",
    "auc": "roc_auc",
    "brier": "brier_score",
    "logloss": "log_loss",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "mcc": "matthews_corrcoef",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
    "rmsle": "root_mean_squared_log_error",
}
_REGRESSION_METRIC_SUFFIXES = ("r2", "_error", "_error_score", "_deviance", "explained_variance")

# Integer targets with up to this many distinct values can be class codes.
_MAX_UNBALANCED_CLASSES = 12
_MAX_BALANCED_CLASSES = 30


def normalize_metric_name(metric: str) -> str:
    name = metric.strip().lower().replace("-", "_")
    return METRIC_ALIASES.get(name, name)


def is_regression_metric(metric: str) -> bool:
    return normalize_metric_name(metric).endswith(_REGRESSION_METRIC_SUFFIXES)


def infer_task(target_values: Array, metric: str | None = None) -> Task:
    """Integers are classes if they look like class codes, unless `metric` implies the task."""
    target = np.asarray(target_values)
    if target.dtype.kind in "mM":
        raise HeldoutError("The target holds dates: turn it into a number, such as a day count.")
    if target.dtype.kind not in "biuf":
        return "binary" if len(set(target.tolist())) <= 2 else "multiclass"
    if metric is not None and is_regression_metric(metric):
        return "regression"
    values, counts = np.unique(target, return_counts=True)
    if len(values) <= 2:
        return "binary"
    if not np.isfinite(values).all() or (values != np.round(values)).any():
        return "regression"
    return "multiclass" if metric is not None or _are_class_codes(values, counts) else "regression"


def _are_class_codes(values: Array, counts: Array) -> bool:
    if len(values) > min(_MAX_BALANCED_CLASSES, counts.sum() / 2):
        return False
    if len(values) == 3:
        return True
    if values[0] not in (0, 1) or values[-1] > 1.5 * len(values):
        return False
    if len(values) > _MAX_UNBALANCED_CLASSES:
        return bool(counts.min() >= counts.max() / 4)
    return not _is_unimodal_with_tail(counts)


def _is_unimodal_with_tail(counts: Array) -> bool:
    """Counts and ordinal scales have one mode and a thin tail; class codes do not."""
    peak = int(counts.argmax())
    steps = np.diff(counts) * np.where(np.arange(len(counts) - 1) < peak, 1, -1)
    is_unimodal = (steps >= -2 * np.sqrt(counts[1:])).all()
    return bool(len(counts) >= 6 and is_unimodal and counts[-1] < counts[peak] / 10)
