"""The `params` and `sample_weight` arguments of `evaluate`."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from heldout.core.errors import HeldoutError
from heldout.profiling.task import Array

_VALIDATION_SET_PARAMETERS = {"eval_set", "eval_X", "eval_y", "X_val", "y_val"}


def check_fit_parameters(params: Any) -> dict[str, Any]:
    if not isinstance(params, Mapping | None):
        raise HeldoutError(f"params must be a dict of fit arguments, not {type(params).__name__}.")
    for name in params or {}:
        if name.rpartition("__")[2] in _VALIDATION_SET_PARAMETERS:
            raise HeldoutError(
                f"Remove {name!r} from params: one validation set for all folds can contain their "
                "test rows. Each fold gets its own, from its training rows."
            )
    return dict(params or {})


def check_sample_weights(values: Array) -> Array:
    weights = np.ma.filled(values.astype(float), np.nan) if values.dtype.kind in "biuf" else None
    if weights is None or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise HeldoutError(
            "sample_weight must hold finite, non-negative numbers, with none missing and not all 0."
        )
    return weights


def find_weight_parameter(model: Any) -> str:
    """Return the name under which `model.fit` passes sample weights to its final estimator."""
    if get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if isinstance(model, Pipeline):
        name, final_step = model.steps[-1]
        return f"{name}__{find_weight_parameter(final_step)}"
    if isinstance(model, TransformedTargetRegressor) and model.regressor is not None:
        return find_weight_parameter(model.regressor)
    parameters = signature(model.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()):
        inner = getattr(model, "estimator", None)
        return "sample_weight" if inner is None else find_weight_parameter(inner)
    raise HeldoutError(f"{type(model).__name__}.fit does not accept sample_weight.")
