"""Any scikit-learn scorer, applied to stored outputs, so that rows can be scored again."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError, suggest_name
from heldout.profiling.task import (
    DEFAULT_METRICS,
    METRIC_ALIASES,
    Array,
    Task,
    is_regression_metric,
    normalize_metric_name,
)
from heldout.scoring.fast_metrics import FAST_METRICS, NO_PROBABILITIES_MESSAGE
from heldout.scoring.outputs import ModelOutputs, Target

Scorer = Callable[[Any, Any, Any], float]

_MULTICLASS_VARIANTS = {
    "f1": "f1_macro",
    "jaccard": "jaccard_macro",
    "precision": "precision_macro",
    "recall": "recall_macro",
    "roc_auc": "roc_auc_ovr",
}
_UNIT_INTERVAL_METRICS = ("accuracy", "precision", "recall", "f1", "jaccard", "roc_auc")
_HARD_LABEL_METRICS = re.compile("(balanced_)?accuracy|precision|recall|f1|jaccard|matthews")


@dataclass(frozen=True)
class Metric:
    """Scores are greater for better models; `sign` converts one to the reported number.

    Either `custom_scorer` or `scorer_name` is set. scikit-learn is imported only when needed.
    """

    name: str
    custom_scorer: Scorer | None
    scorer_name: str | None = None
    sign: int = 1

    @property
    def limits(self) -> tuple[float, float]:
        """The worst and best possible score."""
        name = self.scorer_name or ""
        if name.endswith("likelihood_ratio") or not name:
            return -math.inf, math.inf
        if name.startswith("neg_"):
            return -math.inf, 0.0
        if name == "matthews_corrcoef":
            return -1.0, 1.0
        return (0.0 if any(prefix in name for prefix in _UNIT_INTERVAL_METRICS) else -math.inf), 1.0

    @property
    def uses_decision_function(self) -> bool:
        """Whether it prefers `decision_function`, whose ranking does not saturate."""
        return self.scorer_name in (None, "roc_auc", "average_precision", "top_k_accuracy")

    @property
    def uses_hard_labels(self) -> bool:
        """Whether it scores predicted classes, not probabilities."""
        return bool(_HARD_LABEL_METRICS.match(self.scorer_name or ""))

    @property
    def prefers_median(self) -> bool:
        """Whether the best constant prediction is the median, not the mean."""
        return "absolute" in (self.scorer_name or "")

    def orient_interval(self, bounds: tuple[float, float] | None) -> tuple[float, float] | None:
        return bounds if bounds is None or self.sign > 0 else (-bounds[1], -bounds[0])

    def score_outputs(
        self, target: Target, rows: Array, outputs: ModelOutputs, X: Any = None
    ) -> float:
        """Score the `outputs` of `rows`. Return NaN if the metric is undefined on them."""
        truth, weights = (
            target.truth[rows],
            None if target.weights is None else target.weights[rows],
        )
        fast_metric = FAST_METRICS.get(self.scorer_name or "")
        if fast_metric and weights is None and not target.is_multioutput:
            return fast_metric(truth, outputs)
        if (weights is not None and not weights.any()) or (
            self.scorer_name == "r2" and not np.ptp(truth)
        ):
            return math.nan
        try:
            with warnings.catch_warnings(action="ignore"):
                model, y = self._replay_outputs(target.classes, truth, outputs)
                return self.score_model(model, X, y, weights)
        except AttributeError as error:
            raise HeldoutError(NO_PROBABILITIES_MESSAGE) from error
        except ValueError as error:
            if target.classes is not None and len(np.unique(truth)) < len(target.classes):
                return math.nan
            raise HeldoutError(f"{self.name} cannot be computed: {error}") from error

    def score_model(self, model: Any, X: Any, y: Array, weights: Array | None) -> float:
        from sklearn import config_context
        from sklearn.metrics import get_scorer

        scorer: Any = self.custom_scorer or get_scorer(self.scorer_name)
        if weights is None:
            return float(scorer(model, X, y))
        # With metadata routing enabled, a scorer ignores or rejects weights it did not request.
        with config_context(enable_metadata_routing=False):
            return float(scorer(model, X, y, sample_weight=weights))

    def _replay_outputs(
        self, classes: Array | None, truth: Array, outputs: ModelOutputs
    ) -> tuple[Any, Array]:
        from heldout.scoring.replay import ReplayedClassifier, ReplayedRegressor

        if classes is None:
            return ReplayedRegressor(outputs), truth
        labels = self._get_labels(classes)
        return ReplayedClassifier(outputs, labels), labels[truth]

    def _get_labels(self, classes: Array) -> Array:
        # Named scorers take 1 for the positive class: without one, that is the last class.
        keep = self.scorer_name is None or 1 in classes.tolist()
        return classes if keep else np.arange(len(classes))


def check_metrics(scoring: Any, target: Target) -> list[Metric]:
    """Resolve one metric, a list of metrics, or a mapping from display names to metrics."""
    task, is_multilabel = target.task, target.is_multioutput and target.classes is not None
    if isinstance(scoring, Mapping):
        named = scoring.items()
        metrics = [replace(check_metric(m, task, is_multilabel), name=name) for name, m in named]
    elif isinstance(scoring, list | tuple | set):
        items = sorted(scoring, key=str) if isinstance(scoring, set) else scoring
        metrics = [check_metric(metric, task, is_multilabel) for metric in items]
    else:
        metrics = [check_metric(scoring, task, is_multilabel)]
    names = [metric.name for metric in metrics]
    if not names or len(set(names)) < len(names):
        raise HeldoutError(f"scoring must hold one or more metrics with distinct names: {names}.")
    return metrics


def check_metric(metric: str | Scorer | None, task: Task, is_multilabel: bool = False) -> Metric:
    """Resolve `metric`, and raise `HeldoutError` if it does not support `task`."""
    if callable(metric):
        return Metric(getattr(metric, "__name__", None) or repr(metric), metric)
    if not isinstance(metric, str | None):
        raise HeldoutError(f"A metric is one name or one scorer, not {metric!r}.")
    metric = metric or ("f1_macro" if is_multilabel else DEFAULT_METRICS[task])
    name = normalize_metric_name(metric)
    scorer_names = _list_scorer_names(name, task)
    display_name = metric.strip().lower() if f"neg_{name}" in scorer_names else name
    if (
        task == "multiclass"
        and name in _MULTICLASS_VARIANTS
        and not (is_multilabel and name == "roc_auc")
    ):
        name = display_name = _MULTICLASS_VARIANTS[name]
    scorer_name, sign = (name, 1) if name in scorer_names else (f"neg_{name}", -1)
    if scorer_name not in scorer_names:
        names = [
            *METRIC_ALIASES,
            *scorer_names,
            *(item.removeprefix("neg_") for item in scorer_names),
        ]
        raise HeldoutError(f"There is no metric {metric!r}.{suggest_name(metric, names)}")
    if not (_supports_task(name, task) or (is_multilabel and name.endswith("_samples"))):
        raise HeldoutError(
            f"The metric {metric!r} does not suit a {task} target: try {DEFAULT_METRICS[task]!r}."
        )
    return Metric(display_name, None, scorer_name, sign)


def _list_scorer_names(name: str, task: Task) -> list[str]:
    """List scikit-learn's scorer names, unless `name` is computed without scikit-learn."""
    is_fast = name in FAST_METRICS or f"neg_{name}" in FAST_METRICS
    if is_fast and not (task == "multiclass" and name in _MULTICLASS_VARIANTS):
        return list(FAST_METRICS)
    from sklearn.metrics import get_scorer_names

    return list(get_scorer_names())


def _supports_task(name: str, task: Task) -> bool:
    if name.endswith("_samples") or (name.endswith("likelihood_ratio") and task != "binary"):
        return False
    return is_regression_metric(name) == (task == "regression")
