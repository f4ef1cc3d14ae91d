"""Estimators that return stored outputs, so that any scikit-learn scorer can rescore rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from heldout.profiling.task import Array
from heldout.scoring.outputs import ModelOutputs


class ReplayedRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, outputs: ModelOutputs) -> None:
        self.outputs = outputs

    def predict(self, X: Any) -> Array:
        return self.outputs.predicted


class ReplayedClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, outputs: ModelOutputs, labels: Array) -> None:
        self.outputs = outputs
        self.labels = labels
        self.is_multilabel = outputs.predicted.ndim == 2
        self.classes_ = [labels] * outputs.predicted.shape[1] if self.is_multilabel else labels

    def predict(self, X: Any) -> Array:
        return self.labels[self.outputs.predicted]

    @available_if(lambda self: self.outputs.probability is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        probability: Any = self.outputs.probability
        if self.is_multilabel:
            return [np.c_[1 - positive, positive] for positive in probability.T]
        return probability

    @available_if(lambda self: self.outputs.decision is not None)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array | None:
        return self.outputs.decision
