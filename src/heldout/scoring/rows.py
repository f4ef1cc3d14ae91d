"""Row subsets of tables, matrices and fit parameters."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import narwhals as nw
import numpy as np

from heldout.profiling.task import Array


def take_rows(X: Any, rows: Array) -> Any:
    if isinstance(X, Mapping):
        return {name: values[rows] for name, values in X.items()}
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.take(rows) if hasattr(X, "iloc") or nw.dependencies.is_pyarrow_table(X) else X[rows]


def take_row_parameters(params: Mapping[str, Any], rows: Array, row_count: int) -> dict[str, Any]:
    """Subset the values that have `row_count` rows. Copy lists, since callbacks have state."""

    def take_value(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return take_rows(value, rows) if len(value) == row_count else deepcopy(value)
        is_per_row = hasattr(value, "shape") and np.shape(value)[:1] == (row_count,)
        return take_rows(value, rows) if is_per_row else value

    return {name: take_value(value) for name, value in params.items()}
