"""Build the input of a user's estimator."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np
from sklearn.compose import ColumnTransformer

from heldout.keys.parsing import split_key
from heldout.profiling.task import Array
from heldout.scoring.encoding import EncodedRows
from heldout.scoring.steps import get_required_columns, iter_estimators
from heldout.splitting.key_lookup import get_column_names, to_array

Result = TypeVar("Result")
MAX_INSPECTED_COLUMNS = 100


def take_numeric_columns(X: Any, rows: Array) -> Array:
    """Return a float matrix of `rows`, for inspection. Missing values become the column median."""
    if isinstance(X, EncodedRows):
        arrays = [numbers[X.indices[rows]] for c in X.columns for numbers in c.numbers]
    elif names := get_column_names(X):
        arrays = [to_array(X[name])[rows] for name in names[:MAX_INSPECTED_COLUMNS]]
    elif isinstance(X, np.ndarray) or hasattr(X, "toarray"):
        matrix = X[rows][:, :MAX_INSPECTED_COLUMNS]
        arrays = list((matrix if isinstance(X, np.ndarray) else matrix.toarray()).T)
    else:
        arrays = []
    columns = []
    for array in arrays[:MAX_INSPECTED_COLUMNS]:
        if array.dtype.kind in "biuf" and array.ndim == 1:
            values = np.ma.filled(array.astype(float), np.nan)
            if not (is_finite := np.isfinite(values)).all():
                values[~is_finite] = np.median(values[is_finite]) if is_finite.any() else 0
            columns.append(values)
    return np.array(columns).reshape(len(columns), len(rows)).T


def build_table(columns: Mapping[str, Array]) -> Any:
    """Return a pandas DataFrame, or a matrix if pandas is not installed."""
    if find_spec("pandas"):
        import pandas as pd

        return pd.DataFrame(dict(columns))
    numeric = all(values.dtype.kind in "biuf" for values in columns.values())
    return np.array(list(columns.values()), dtype=float if numeric else object).T


def mask_values(values: Array) -> Array:
    """Return a constant column of the same dtype, which any transformer accepts."""
    return np.full_like(values, "withheld" if values.dtype.kind in "OU" else 1)


def fit_without_columns(
    columns: Collection[Any], model: Any, fit: Callable[[set[Any], set[Any]], Result]
) -> Result:
    """Call `fit(removed, masked)`, where the two sets partition `columns`.

    A column that the pipeline selects is masked, since removing it would raise an error.
    """
    columns, steps = set(columns), list(iter_estimators(model))
    selected = {name for step in steps for name in get_required_columns(step)}
    selected |= {part for name in selected if isinstance(name, str) for part in split_key(name)}
    masked = columns if any(map(_selects_by_position, steps)) else columns & selected
    try:
        return fit(columns - masked, masked)
    except Exception as error:
        # A custom step can select columns that its parameters do not name.
        required = {name for name in columns - masked if repr(name) in str(error)}
        if not required:
            raise
    return fit_without_columns(
        columns - required, model, lambda removed, masked: fit(removed, masked | required)
    )


def _selects_by_position(step: Any) -> bool:
    return isinstance(step, ColumnTransformer) and any(
        not callable(selected) and not all(isinstance(item, str) for item in np.ravel(selected))
        for _, _, selected in step.transformers
    )
