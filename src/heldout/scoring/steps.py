"""Inspect an estimator through its public parameters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator

from heldout.features.encoder import TargetEncoder
from heldout.keys.parsing import to_key_tuple
from heldout.splitting.drop_keys import DropKeys
from heldout.splitting.folds import Folds


def iter_estimators(value: Any) -> Iterator[Any]:
    """Yield the estimators in `value` at any depth, including those in a search grid."""
    for estimator in iter_top_level_estimators(value):
        yield estimator
        if not isinstance(estimator, FrozenEstimator):
            yield from iter_estimators(estimator.get_params(deep=False))


def iter_top_level_estimators(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_top_level_estimators(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value


def get_required_columns(step: Any) -> list[Any]:
    """Return the columns that `step` selects by name."""
    if isinstance(step, DropKeys):
        return list(step.keys.keys if isinstance(step.keys, Folds) else to_key_tuple(step.keys))
    if isinstance(step, TargetEncoder):
        references = (step.columns, step.group, step.time, step.label_end)
        return [name for names in references for name in to_key_tuple(names)]
    if isinstance(step, ColumnTransformer):
        selections = (np.ravel(columns).tolist() for _, _, columns in step.transformers)
        return [name for names in selections for name in names if isinstance(name, str)]
    return []
