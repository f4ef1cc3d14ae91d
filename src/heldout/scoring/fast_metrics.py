"""NumPy implementations of common scorers.

A confidence interval rescores its rows many times, and scikit-learn's input validation costs more
than the arithmetic. These also stay defined when a class is absent.
"""

import math
from collections.abc import Callable

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.profiling.task import Array
from heldout.scoring.outputs import ModelOutputs

NO_PROBABILITIES_MESSAGE = "This metric needs probabilities, and the model has no predict_proba."


def _get_probabilities(outputs: ModelOutputs) -> Array:
    if outputs.probability is None:
        raise HeldoutError(NO_PROBABILITIES_MESSAGE)
    return outputs.probability


def _compute_roc_auc(truth: Array, outputs: ModelOutputs) -> float:
    ranking = _get_probabilities(outputs)[:, 1] if outputs.decision is None else outputs.decision
    positives, negatives = np.sort(ranking[truth == 1]), np.sort(ranking[truth == 0])
    if not (len(positives) and len(negatives)):
        return math.nan
    rank_sums = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    return float(rank_sums.mean() / (2 * len(negatives)))


def _compute_log_loss(truth: Array, outputs: ModelOutputs) -> float:
    true_class_probability = _get_probabilities(outputs)[np.arange(len(truth)), truth]
    return float(-np.log(np.maximum(true_class_probability, np.finfo(float).eps)).mean())


def _compute_mse(truth: Array, outputs: ModelOutputs) -> float:
    return float(np.square(truth - outputs.predicted).mean())


def _compute_r2(truth: Array, outputs: ModelOutputs) -> float:
    return 1 - _compute_mse(truth, outputs) / float(truth.var()) if np.ptp(truth) else math.nan


FAST_METRICS: dict[str, Callable[[Array, ModelOutputs], float]] = {
    "accuracy": lambda truth, outputs: float((truth == outputs.predicted).mean()),
    "neg_log_loss": lambda truth, outputs: -_compute_log_loss(truth, outputs),
    "neg_mean_absolute_error": lambda truth, outputs: -abs(truth - outputs.predicted).mean(),
    "neg_mean_squared_error": lambda truth, outputs: -_compute_mse(truth, outputs),
    "neg_root_mean_squared_error": lambda truth, outputs: -(_compute_mse(truth, outputs) ** 0.5),
    "r2": _compute_r2,
    "roc_auc": _compute_roc_auc,
}
