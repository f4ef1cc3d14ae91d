"""Targets and model outputs in the representation that all scoring uses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.profiling.task import Array, Task


@dataclass(frozen=True)
class Target:
    """Models are fitted on `values`. `truth` holds them as floats or class indices.

    With several outputs, both have one column per output. Multilabel columns hold 0 and 1.
    """

    values: Array
    task: Task
    truth: Array
    classes: Array | None
    weights: Array | None = None

    @property
    def is_multioutput(self) -> bool:
        return self.truth.ndim > 1

    @cached_property
    def strata(self) -> Target:
        """One column to split by: for a multilabel target, each row's rarest label."""
        if not self.is_multioutput:
            return self
        if self.classes is None:
            return Target.from_values(self.truth.sum(axis=1), self.task)
        ordered = self.truth[:, np.argsort(self.truth.sum(axis=0))]
        return Target.from_values(
            np.where(ordered.any(axis=1), ordered.argmax(axis=1), -1), self.task
        )

    @classmethod
    def from_values(cls, values: Array, task: Task) -> Target:
        if task == "regression":
            return cls(values, task, values.astype(float), None)
        classes = np.array(sorted(set(values.tolist())), dtype=values.dtype)
        return cls(values, task, np.searchsorted(classes, values), classes)

    def filter_trainable_folds(
        self, folds: Sequence[tuple[Array, Array]]
    ) -> list[tuple[Array, Array]]:
        """Return the folds whose training target is not constant."""
        if not np.isfinite(self.truth).all():
            raise HeldoutError("The target holds infinite values, which no model can fit.")
        if not (trainable := [(train, test) for train, test in folds if np.ptp(self.truth[train])]):
            raise HeldoutError("In every fold, all training rows have the same target.")
        return trainable

    def encode_classes(self) -> Target:
        """Return the target with class indices as its values."""
        return Target.from_values(self.truth, self.task)


@dataclass(frozen=True)
class ModelOutputs:
    """`predicted` is coded like `Target.truth`. The others have a column for every class."""

    predicted: Array
    probability: Array | None = None
    decision: Array | None = None

    def _get_arrays(self) -> tuple[Array | None, ...]:
        return self.predicted, self.probability, self.decision

    def __getitem__(self, rows: Array) -> ModelOutputs:
        arrays: list[Any] = [None if part is None else part[rows] for part in self._get_arrays()]
        return ModelOutputs(*arrays)

    @staticmethod
    def concatenate(pieces: Sequence[ModelOutputs]) -> ModelOutputs:
        columns: list[Any] = [
            None if any(part is None for part in parts) else np.concatenate(parts)
            for parts in zip(*(piece._get_arrays() for piece in pieces), strict=True)
        ]
        return ModelOutputs(*columns)


def predict_outputs(
    model: Any, X: Any, classes: Array | None, with_decision: bool, is_multioutput: bool = False
) -> ModelOutputs:
    predicted = np.asarray(model.predict(X))
    predicted = predicted if is_multioutput else predicted.reshape(-1)
    if classes is None:
        return ModelOutputs(predicted.astype(float))
    if is_multioutput:
        return _predict_multilabel_outputs(model, X, predicted.astype(int))
    if not set(predicted.tolist()) <= set(classes.tolist()):
        raise HeldoutError("The model does not predict the target's classes: use a classifier.")
    seen = np.searchsorted(classes, getattr(model, "classes_", classes))
    probability = decision = None
    if hasattr(model, "predict_proba"):
        probability = _expand_to_all_classes(model.predict_proba(X), seen, len(classes), 0.0)
    if hasattr(model, "decision_function") and (with_decision or probability is None):
        decision = np.asarray(model.decision_function(X))
        if len(classes) > 2:
            decision = np.c_[-decision, decision] if decision.ndim == 1 else decision
            decision = _expand_to_all_classes(decision, seen, len(classes), decision.min() - 1)
    return ModelOutputs(np.searchsorted(classes, predicted), probability, decision)


def _predict_multilabel_outputs(model: Any, X: Any, predicted: Array) -> ModelOutputs:
    if not hasattr(model, "predict_proba"):
        has_decision = hasattr(model, "decision_function")
        return ModelOutputs(predicted, None, model.decision_function(X) if has_decision else None)
    probability = model.predict_proba(X)
    if isinstance(probability, list):
        # One matrix per label, with one column if that label was constant in training.
        probability = np.column_stack(
            [p[:, 1] if p.shape[1] > 1 else predicted[:, i] for i, p in enumerate(probability)]
        )
    return ModelOutputs(predicted, np.asarray(probability, dtype=float))


def _expand_to_all_classes(
    columns: Array, seen: Array, class_count: int, fill_value: float
) -> Array:
    expanded = np.full((len(columns), class_count), fill_value)
    expanded[:, seen] = np.asarray(columns)[:, : len(seen)]
    return expanded


def predict_baseline(
    target: Target, train: Array, row_count: int, median: bool = False
) -> ModelOutputs:
    """Predict the best constant for the `train` rows, `row_count` times."""
    truth, shape = target.truth[train], (row_count, *target.truth.shape[1:])
    weights = None if target.weights is None else target.weights[train]
    if median and weights is None:
        return ModelOutputs(np.full(shape, np.median(truth, axis=0)))
    if median:
        middle = np.quantile(truth, 0.5, axis=0, weights=weights, method="inverted_cdf")
        return ModelOutputs(np.full(shape, middle))
    if target.classes is None:
        return ModelOutputs(np.full(shape, np.average(truth, axis=0, weights=weights)))
    if target.is_multioutput:
        probability = np.full(shape, np.average(truth, axis=0, weights=weights))
        return ModelOutputs((probability > 0.5).astype(int), probability)
    class_totals = np.bincount(truth, weights, len(target.classes))
    class_shares = class_totals / class_totals.sum()
    return ModelOutputs(
        np.full(row_count, class_shares.argmax()), np.tile(class_shares, (row_count, 1))
    )
