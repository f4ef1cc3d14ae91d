"""A ridge regression on linear splines, the model of the effect test.

It is refitted for every candidate key, and runs under `--no-score`, where importing scikit-learn
would take longer than the whole audit.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from heldout.keys.factorize import MISSING
from heldout.profiling.column import ColumnProfile
from heldout.profiling.column_names import is_calendar_part_name
from heldout.profiling.target import TargetProfile, compute_normal_scores
from heldout.tables.engines.base import Array

_MAX_TERMS = 160
_ROWS_PER_TERM = 5
_MAX_CATEGORIES = 16
_RIDGE_PENALTY = 2.0
_FOLD_COUNT = 5


class RidgeSurrogate:
    def __init__(self, target: TargetProfile, columns: Sequence[ColumnProfile]) -> None:
        self._target = target.matrix.astype(np.float32)
        self.row_count = row_count = len(self._target)
        max_terms = min(_MAX_TERMS, max(row_count // _ROWS_PER_TERM, 4))
        terms, self._term_columns = list[Array](), list[str]()
        for column in target.sort_by_r2(columns):
            if len(terms) + 1 >= max_terms:
                break
            basis = _build_basis(column)
            terms += basis
            self._term_columns += [column.name] * len(basis)
        # Centring replaces the intercept. One fitted per fold would shift all errors of that fold
        # together, which looks like an effect of its groups.
        self._design = np.array(terms, np.float32).reshape(-1, row_count).T
        self._design -= self._design.mean(axis=0)
        self._gram, self._moments = _compute_normal_equations(self._design, self._target)

    @cached_property
    def residuals(self) -> Array:
        return self.compute_residuals(())

    def compute_residuals(self, excluded_columns: Collection[str]) -> Array:
        """Return the in-sample residuals of a fit without `excluded_columns`."""
        weights = self._fit_weights(self._gram, self._moments, excluded_columns)
        return (self._target - self._design @ weights).astype(float)

    def cross_validate_residuals(self, groups: Array, withheld: Collection[str] = ()) -> Array:
        """Return each row's residual under a fit without its group and the `withheld` columns."""
        folds = np.where(groups == MISSING, np.arange(len(groups)), groups) % _FOLD_COUNT
        residuals = np.empty(self._target.shape)
        for fold in range(_FOLD_COUNT):
            design, target = self._design[folds == fold], self._target[folds == fold]
            gram, moments = _compute_normal_equations(design, target)
            weights = self._fit_weights(self._gram - gram, self._moments - moments, withheld)
            residuals[folds == fold] = target - design @ weights
        return residuals

    def compute_r2(self, excluded_columns: Collection[str] = ()) -> float:
        row_count = len(self._target)
        term_count = sum(name not in excluded_columns for name in self._term_columns)
        squared_error = float((self.compute_residuals(excluded_columns) ** 2).sum())
        return max(1 - squared_error / max(row_count - term_count - 1, 1), 0.0)

    def _fit_weights(self, gram: Array, moments: Array, withheld: Collection[str]) -> Array:
        is_used = np.array([name not in withheld for name in self._term_columns], bool)
        weights = np.zeros_like(moments, np.float32)
        weights[is_used] = _solve_ridge(gram[is_used][:, is_used], moments[is_used])
        return weights


def _compute_normal_equations(design: Array, target: Array) -> tuple[Array, Array]:
    return (design.T @ design).astype(float), (design.T @ target).astype(float)


def _solve_ridge(gram: Array, moments: Array) -> Array:
    return np.linalg.solve(gram + _RIDGE_PENALTY * np.eye(len(gram)), moments).astype(np.float32)


def _build_basis(column: ColumnProfile) -> list[Array]:
    is_cyclic = is_calendar_part_name(column.name) and column.numbers.max() <= 12
    if column.is_text or column.distinct_count <= 3 or is_cyclic:
        frequent_codes = np.argsort(-column.counts, kind="stable")[1:_MAX_CATEGORIES]
        return [column.codes == code for code in frequent_codes if column.counts[code] >= 3]
    scores = compute_normal_scores(column)
    knots = (-1.0, 0.0, 1.0) if len(scores) >= 400 else (0.0,)
    hinges = [np.maximum(scores - knot, 0) for knot in knots]
    return [scores, *hinges, *([column.missing] if column.missing.any() else [])]
