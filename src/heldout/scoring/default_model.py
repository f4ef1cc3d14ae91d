"""The default model: gradient boosting, small enough for an ablation to take seconds."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from threadpoolctl import ThreadpoolController

from heldout.profiling.task import Array
from heldout.scoring.encoding import EncodedRows, MatrixEncoder
from heldout.scoring.outputs import Target

# Boosting fits one tree per class and iteration, so a forest is used for more classes than this.
_MAX_BOOSTED_CLASSES = 12
_MAX_COLUMNS = 100


def get_default_model_name(target: Target) -> str:
    return "random forest" if _count_classes(target) > _MAX_BOOSTED_CLASSES else "gradient boosting"


def _count_classes(target: Target) -> int:
    return 0 if target.classes is None else len(target.classes)


def make_default_model(target: Target) -> DefaultModel:
    """Size the model by the whole table, so that all ablation steps use the same one."""
    return DefaultModel(_count_classes(target), len(target.values))


class DefaultModel(BaseEstimator):
    """Fits `EncodedRows` to numbers (`class_count` is 0) or to class indices."""

    def __init__(self, class_count: int, table_row_count: int) -> None:
        self.class_count = class_count
        self.table_row_count = table_row_count

    def fit(self, X: EncodedRows, y: Array) -> DefaultModel:
        self.classes_ = np.unique(y)
        self.encoder_ = MatrixEncoder(_MAX_COLUMNS)
        matrix = self.encoder_.fit_transform(X, self._encode_target(y))
        self.nonempty_columns_ = ~np.isnan(matrix).all(axis=0)
        # The boosted classifier treats a single class as binary.
        self.is_constant_ = len(self.classes_) == 1
        if not self.is_constant_:
            with _limit_to_one_thread(), config_context(skip_parameter_validation=True):
                self.trees_ = self._make_trees(len(y)).fit(self._drop_empty_columns(matrix), y)
        return self

    def predict(self, X: EncodedRows) -> Array:
        if self.class_count:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return (
            np.full(len(X), self.classes_[0])
            if self.is_constant_
            else self._call_trees("predict", X)
        )

    def predict_proba(self, X: EncodedRows) -> Array:
        return np.ones((len(X), 1)) if self.is_constant_ else self._call_trees("predict_proba", X)

    def _call_trees(self, method: str, X: EncodedRows) -> Array:
        with _limit_to_one_thread():
            return getattr(self.trees_, method)(
                self._drop_empty_columns(self.encoder_.transform(X))
            )

    def _drop_empty_columns(self, matrix: Array) -> Array:
        return (
            matrix[:, self.nonempty_columns_]
            if self.nonempty_columns_.any()
            else np.zeros((len(matrix), 1))
        )

    def _encode_target(self, y: Array) -> Array:
        if self.class_count <= 2:
            return y[:, None].astype(float)
        return (y[:, None] == self.classes_).astype(float)

    def _make_trees(self, row_count: int) -> Any:
        if self.class_count > _MAX_BOOSTED_CLASSES:
            return RandomForestClassifier(
                20, max_leaf_nodes=1_000, max_samples=min(row_count, 3_000), random_state=0
            )
        iteration_count = 30 if self.class_count <= 2 else max(8, 60 // self.class_count)
        booster_class = (
            HistGradientBoostingClassifier if self.class_count else HistGradientBoostingRegressor
        )
        return booster_class(
            max_iter=iteration_count,
            learning_rate=0.25 if self.class_count <= 2 else 0.4,
            max_leaf_nodes=16 if self.class_count <= 2 else 8,
            min_samples_leaf=int(np.clip(self.table_row_count // 20, 2, 20)),
            l2_regularization=1.0,
            max_bins=63,
            categorical_features=None,
            early_stopping=False,
            random_state=0,
        )


@cache
def _get_openmp_controller() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _limit_to_one_thread() -> Any:
    """Folds run in parallel instead: on small trees, OpenMP threads only busy-wait."""
    return _get_openmp_controller().limit(limits=1)
