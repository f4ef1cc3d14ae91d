"""Resolve the `target` argument of `evaluate`: one column, or several outputs."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from heldout.core.errors import HeldoutError
from heldout.core.text import format_count
from heldout.keys.factorize import MISSING, factorize_sorted
from heldout.profiling.task import Array, infer_task
from heldout.scoring.dataset import DatasetColumn, resolve_column, resolve_columns
from heldout.scoring.outputs import Target
from heldout.splitting.key_lookup import find_column_values, get_column_names


def resolve_target_columns(data: Any, target: Any) -> list[DatasetColumn]:
    """Resolve a column, a list of column names, or a table or matrix with one column per output."""
    is_list = isinstance(target, list | tuple) and len(target) > 0
    if is_list and np.ndim(target[0]):
        target = np.array(target)
    shape: tuple[int, ...] = getattr(target, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        names = get_column_names(target)
        return [
            DatasetColumn(
                key if names and isinstance(key, str) else None,
                resolve_column(data, find_column_values(target, key), "target").values,
            )
            for key in names or range(shape[1])
        ]
    if is_list and all(isinstance(item, str) for item in target):
        return resolve_columns(data, target, "target")
    return [resolve_column(data, target, "target")]


def find_labelled_rows(columns: list[DatasetColumn]) -> Array:
    return np.all([factorize_sorted(column.values) != MISSING for column in columns], axis=0)


def build_target(model: Any, columns: list[DatasetColumn], labelled: Array, scoring: Any) -> Target:
    arrays = [_unbox_numbers(np.asarray(column.values)[labelled]) for column in columns]
    if len(arrays) > 1 and any(array.dtype.kind not in "biuf" for array in arrays):
        raise HeldoutError("Each of several target columns must hold numbers or booleans.")
    distinct_count = max(int(factorize_sorted(a).max(initial=MISSING)) + 1 for a in arrays)
    if distinct_count < 2:
        raise HeldoutError(
            f"The target has {format_count(distinct_count, 'value')}: nothing to predict."
        )
    has_tags = hasattr(model, "__sklearn_tags__")
    hint = scoring if isinstance(scoring, str) else None
    if has_tags and (is_classifier(model) or is_regressor(model)):
        hint = "accuracy" if is_classifier(model) else "r2"
    task = infer_task(np.concatenate(arrays), hint)
    if hint == "r2" and task != "regression":
        raise HeldoutError("The target holds text, and the model is a regressor: use a classifier.")
    if hint == "accuracy" and task == "regression":
        raise HeldoutError("The target holds fractions, not classes: use a regressor.")
    if len(arrays) == 1:
        return Target.from_values(arrays[0], task)
    values = np.column_stack(arrays)
    if task == "regression":
        return Target.from_values(values, task)
    if not np.isin(values, (0, 1)).all():
        raise HeldoutError("Each column of a multilabel target must hold 0 and 1, or booleans.")
    return Target(values.astype(int), "multiclass", values.astype(int), np.arange(2))


def _unbox_numbers(values: Array) -> Array:
    """Numbers and booleans have dtype object where some were missing."""
    converted = np.array(values.tolist()) if values.dtype == object else values
    return converted if converted.dtype.kind in "biuf" else values
