"""How each boosting library enables early stopping and takes a validation set."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.metrics import log_loss, mean_pinball_loss, mean_squared_error

from heldout.profiling.task import Array

_DEFAULT_VALIDATION_FRACTION = 0.2
# Above this row count, scikit-learn's early_stopping="auto" is enabled.
_AUTO_EARLY_STOPPING_ROWS = 10_000


@dataclass(frozen=True)
class Batch:
    """The arguments of `fit` for a subset of rows."""

    X: Any
    y: Array
    params: dict[str, Any]

    @property
    def weights(self) -> Any:
        return self.params.get("sample_weight")


class BoosterLibrary:
    """The defaults suit libraries with `fit(eval_set=...)`."""

    stopping_parameters: tuple[str, ...] = ("early_stopping_rounds",)

    def clone_booster(self, booster: Any) -> Any:
        return clone(booster)

    def get_validation_fraction(
        self, booster: Any, params: Mapping[str, Any], row_count: int
    ) -> float | None:
        """Return the share of rows to hold out, or None if `fit` needs no validation set."""
        settings = {**booster.get_params(), **params}
        has_callback = any(
            "EarlyStopping" in cls.__name__
            for callback in settings.get("callbacks") or ()
            for cls in type(callback).__mro__
        )
        is_enabled = has_callback or any(map(settings.get, self.stopping_parameters))
        return _DEFAULT_VALIDATION_FRACTION if is_enabled else None

    def fit_with_validation(self, booster: Any, train: Batch, validation: Batch) -> None:
        raise NotImplementedError


class _XGBoost(BoosterLibrary):
    def fit_with_validation(self, booster: Any, train: Batch, validation: Batch) -> None:
        arguments = {"eval_set": [(validation.X, validation.y)], "verbose": False}
        per_row = {"sample_weight": "sample_weight_eval_set", "base_margin": "base_margin_eval_set"}
        booster.fit(
            train.X,
            train.y,
            **arguments | _rename_row_parameters(validation, per_row) | train.params,
        )


class _LightGBM(BoosterLibrary):
    stopping_parameters = (
        "early_stopping_round",
        "early_stopping_rounds",
        "early_stopping",
        "n_iter_no_change",
    )

    def fit_with_validation(self, booster: Any, train: Batch, validation: Batch) -> None:
        arguments = _rename_row_parameters(
            validation, {"sample_weight": "eval_sample_weight", "init_score": "eval_init_score"}
        )
        if "eval_X" in signature(booster.fit).parameters:  # LightGBM 4.7 deprecates eval_set.
            arguments |= {"eval_X": validation.X, "eval_y": validation.y}
        else:
            arguments["eval_set"] = [(validation.X, validation.y)]
        booster.fit(train.X, train.y, **arguments | train.params)


class _CatBoost(BoosterLibrary):
    stopping_parameters = (
        "early_stopping_rounds",
        "od_wait",
        "od_pval",
        "od_type",
        "use_best_model",
    )

    def clone_booster(self, booster: Any) -> Any:
        # `clone` rejects list parameters such as cat_features, because `get_params` copies them.
        return type(booster)(**deepcopy(booster.get_params()))

    def fit_with_validation(self, booster: Any, train: Batch, validation: Batch) -> None:
        from catboost import Pool

        settings = {**booster.get_params(), **validation.params}
        names = ("cat_features", "text_features", "embedding_features", "baseline")
        options = {name: settings.get(name) for name in names}
        pool = Pool(validation.X, validation.y, weight=validation.weights, **options)
        booster.fit(train.X, train.y, eval_set=pool, **train.params)


class _HistGradientBoosting(BoosterLibrary):
    def get_validation_fraction(
        self, booster: Any, params: Mapping[str, Any], row_count: int
    ) -> float | None:
        mode, size = booster.early_stopping, booster.validation_fraction
        if size is None or not (row_count > _AUTO_EARLY_STOPPING_ROWS if mode == "auto" else mode):
            return None
        return float(size if size < 1 else size / row_count)

    def fit_with_validation(self, booster: Any, train: Batch, validation: Batch) -> None:
        booster.set_params(early_stopping=True).fit(
            train.X,
            train.y,
            X_val=validation.X,
            y_val=validation.y,
            sample_weight_val=validation.weights,
            **train.params,
        )


class _GradientBoosting(BoosterLibrary):
    """`fit` takes no validation set, so a `monitor` applies the same stopping rule."""

    def get_validation_fraction(
        self, booster: Any, params: Mapping[str, Any], row_count: int
    ) -> float | None:
        return None if booster.n_iter_no_change is None else float(booster.validation_fraction)

    def fit_with_validation(self, booster: Any, train: Batch, validation: Batch) -> None:
        recent_losses = np.full(booster.n_iter_no_change, np.inf)
        predict = booster.staged_predict_proba if is_classifier(booster) else booster.staged_predict
        # The generator is lazy: each `next` adds the stage that was just fitted.
        stages, user_monitor = predict(validation.X), train.params.get("monitor")

        def should_stop(stage: int, *state: Any) -> bool:
            loss = self._compute_loss(booster, validation, next(stages))
            has_improved = (loss + booster.tol < recent_losses).any()
            recent_losses[stage % len(recent_losses)] = loss
            return bool(user_monitor and user_monitor(stage, *state)) or not has_improved

        booster.set_params(n_iter_no_change=None)
        booster.fit(train.X, train.y, **train.params | {"monitor": should_stop})

    @staticmethod
    def _compute_loss(booster: Any, validation: Batch, predicted: Array) -> float:
        y, options = validation.y, {"sample_weight": validation.weights}
        if is_classifier(booster):
            return float(log_loss(y, predicted, labels=booster.classes_, **options))
        if booster.loss == "squared_error":
            return float(mean_squared_error(y, predicted, **options))
        quantile = booster.alpha if booster.loss == "quantile" else 0.5
        return float(mean_pinball_loss(y, predicted, alpha=quantile, **options))


def _rename_row_parameters(validation: Batch, names: Mapping[str, str]) -> dict[str, Any]:
    """Return the per-row parameters of `validation` under their names for an evaluation set."""
    return {new: [validation.params[old]] for old, new in names.items() if old in validation.params}


_LIBRARIES_BY_PACKAGE = {"xgboost": _XGBoost(), "lightgbm": _LightGBM(), "catboost": _CatBoost()}


def find_booster_library(estimator: Any) -> BoosterLibrary | None:
    """Identify a booster or a subclass of one, without importing optional libraries."""
    if isinstance(estimator, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        return _HistGradientBoosting()
    if isinstance(estimator, GradientBoostingClassifier | GradientBoostingRegressor):
        return _GradientBoosting()
    if not hasattr(type(estimator), "fit"):
        return None
    packages = (cls.__module__.partition(".")[0] for cls in type(estimator).__mro__)
    return next(filter(None, map(_LIBRARIES_BY_PACKAGE.get, packages)), None)
