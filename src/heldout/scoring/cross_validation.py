"""The cross-validation loop shared by `evaluate`, the ablation and the overlap curve."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from heldout.profiling.task import Array
from heldout.scoring.default_model import DefaultModel
from heldout.scoring.inner_folds import clone_with_inner_folds
from heldout.scoring.keys import Fold, FoldKeys
from heldout.scoring.metrics import Metric
from heldout.scoring.outputs import ModelOutputs, Target, predict_baseline, predict_outputs
from heldout.scoring.rows import take_row_parameters, take_rows


@dataclass(frozen=True)
class CrossValidationSpec:
    """A model, its data and its metric. `data` is `X` with the key columns.

    A fold's r2 is relative to that fold's variance, which is small for one season or a few groups.
    With `pools_r2` it is relative to the variance of all test rows. `other_metrics` share the fits.
    """

    model: Any
    X: Any
    target: Target
    metric: Metric
    keys: FoldKeys
    n_jobs: int | None = None
    data: Any = None
    pools_r2: bool = False
    params: Mapping[str, Any] = field(default_factory=dict)
    other_metrics: tuple[Metric, ...] = ()

    def cross_validate(self, folds: Sequence[Fold]) -> CrossValidationResult:
        target, metrics = self.target, (self.metric, *self.other_metrics)
        jobs = (
            delayed(_fit_and_predict)(
                clone_with_inner_folds(self.model, train, self.keys, target, self.data),
                (take_rows(self.X, train), target.values[train]),
                take_row_parameters(self.params, train, len(target.values)),
                (take_rows(self.X, test), target.values[test]),
                None if target.weights is None else target.weights[test],
                target.classes,
                metrics,
            )
            for train, test in folds
        )
        # The default model fits faster than a worker process starts.
        prefer = "threads" if isinstance(self.model, DefaultModel) else None
        outputs, scores = zip(*Parallel(self.n_jobs, prefer=prefer)(jobs), strict=True)
        by_name = {name: tuple(fold[name] for fold in scores) for name in scores[0]}
        return CrossValidationResult(self, tuple(folds), ModelOutputs.concatenate(outputs), by_name)

    def cross_validate_baseline(self, folds: Sequence[Fold]) -> CrossValidationResult:
        median = self.metric.prefers_median
        outputs = [predict_baseline(self.target, train, len(test), median) for train, test in folds]
        result = CrossValidationResult(self, tuple(folds), ModelOutputs.concatenate(outputs))
        is_trained = np.zeros(len(self.target.truth), dtype=bool)
        for train, _ in folds:
            is_trained[train] = True
        if is_trained[result.rows].all() and (self.target.classes is not None or result.is_pooled):
            # Training and test means are negatively correlated in a partition, so per-fold
            # constants would score below chance.
            shared = predict_baseline(
                self.target, np.flatnonzero(is_trained), len(result.rows), median
            )
            return CrossValidationResult(self, tuple(folds), shared)
        return result


def _fit_and_predict(
    model: Any,
    train: tuple[Any, Array],
    params: Mapping[str, Any],
    test: tuple[Any, Array],
    test_weights: Array | None,
    classes: Array | None,
    metrics: Sequence[Metric],
) -> tuple[ModelOutputs, dict[str, float]]:
    model.fit(*train, **params)
    with_decision = any(metric.uses_decision_function for metric in metrics)
    outputs = predict_outputs(model, test[0], classes, with_decision, test[1].ndim > 1)
    # A custom scorer may inspect the model, which a worker does not return.
    custom = (metric for metric in metrics if metric.custom_scorer)
    return outputs, {
        metric.name: metric.score_model(model, *test, test_weights) for metric in custom
    }


@dataclass(frozen=True)
class CrossValidationResult:
    """The folds' concatenated outputs. An entry is an index into them; `rows` maps it to a row."""

    spec: CrossValidationSpec
    folds: tuple[Fold, ...]
    outputs: ModelOutputs
    custom_scores: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    # The result that this one was derived from, by `select_metric`.
    source: CrossValidationResult | None = None

    def select_metric(self, metric: Metric) -> CrossValidationResult:
        """Return the same fits, scored by one of the spec's metrics."""
        return replace(self, spec=replace(self.spec, metric=metric), source=self)

    @property
    def scorer_values(self) -> tuple[float, ...] | None:
        return self.custom_scores.get(self.spec.metric.name)

    @cached_property
    def half_result(self) -> CrossValidationResult | None:
        """The same entries, predicted by two models that are each fitted on half as many rows."""
        if self.source is not None:
            shared = self.source.half_result
            return shared and shared.select_metric(self.spec.metric)
        tests = [test for _, test in self.folds]
        half = (len(tests) - 1) // 2
        is_partition = all(len(train) + len(test) == len(self.rows) for train, test in self.folds)
        if not (half and is_partition and np.bincount(self.rows).max() == 1):
            return None
        early, late = np.concatenate(tests[:-half]), np.concatenate(tests[-half:])
        folds = [(np.sort(late), early), (np.sort(np.concatenate(tests[:half])), late)]
        try:
            with warnings.catch_warnings(action="ignore"):
                return self.spec.cross_validate(folds)
        except Exception:
            # Half the rows may be too few for the model.
            return None

    @cached_property
    def rows(self) -> Array:
        return np.concatenate([test for _, test in self.folds])

    @cached_property
    def entries(self) -> list[Array]:
        ends = np.cumsum([len(test) for _, test in self.folds])
        return np.split(np.arange(ends[-1]), ends[:-1])

    def score_entries(self, entries: Array) -> float:
        """Score `entries` together. Return NaN if the scorer needs the fitted model."""
        spec, rows = self.spec, self.rows[entries]
        if spec.metric.scorer_name:
            return float(spec.metric.score_outputs(spec.target, rows, self.outputs[entries]))
        try:
            return spec.metric.score_outputs(
                spec.target, rows, self.outputs[entries], take_rows(spec.X, rows)
            )
        except Exception:
            return math.nan

    def score_period(self, entries: Array) -> float:
        """Score `entries` on the same scale as `value`."""
        if not self._pools_r2:
            return self.score_entries(entries)
        truth = self.spec.target.truth[self.rows]
        return 1 - np.square(truth - self.outputs.predicted)[entries].mean() / truth.var()

    @property
    def _pools_r2(self) -> bool:
        return self.spec.pools_r2 and self.spec.metric.scorer_name == "r2"

    @cached_property
    def fold_scores(self) -> Array:
        return np.array(
            self.scorer_values or [self.score_entries(entries) for entries in self.entries]
        )

    @property
    def can_be_rescored(self) -> bool:
        """Whether the stored outputs give the same scores as the models themselves did."""
        if self.scorer_values is None:
            return True
        recomputed = [self.score_entries(entries) for entries in self.entries]
        return np.allclose(recomputed, self.scorer_values, equal_nan=True)

    @cached_property
    def pooled_score(self) -> float:
        return self.score_entries(np.arange(len(self.rows)))

    @property
    def is_pooled(self) -> bool:
        """Whether folds are scored together: on request, or if most have no defined score."""
        return self._pools_r2 or bool(np.isnan(self.fold_scores).mean() > 0.5)

    @property
    def notes(self) -> list[str]:
        undefined = int(np.isnan(self.fold_scores).sum())
        if not undefined:
            return []
        consequence = (
            "all folds are scored together" if self.is_pooled else "the mean leaves them out"
        )
        return [
            f"In {undefined} of {len(self.folds)} folds the target does not vary enough for "
            f"{self.spec.metric.name}, so {consequence}."
        ]

    @property
    def value(self) -> float:
        return self.pooled_score if self.is_pooled else float(np.nanmean(self.fold_scores))
