"""The target of a sample, and the share of its variance that one column explains."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from heldout.profiling.column import ColumnProfile
from heldout.profiling.significance import compute_chi_square_p_value
from heldout.profiling.task import Task
from heldout.tables.engines.base import Array

_MAX_CLASSES = 20


@dataclass(frozen=True)
class ExplainedVariance:
    """An adjusted R2 and its p-value."""

    value: float
    p_value: float


@dataclass(frozen=True, eq=False)
class TargetProfile:
    column: ColumnProfile
    task: Task
    _column_scores: dict[str, ExplainedVariance] = field(default_factory=dict, init=False)

    @property
    def is_categorical(self) -> bool:
        return self.task != "regression"

    @cached_property
    def matrix(self) -> Array:
        """Class indicators or normal scores, centred and scaled to a total variance of 1."""
        if self.task == "multiclass":
            frequent_codes = np.argsort(-self.column.counts, kind="stable")[:_MAX_CLASSES]
            encoded = (self.column.codes[:, None] == frequent_codes).astype(float)
        else:
            encoded = compute_normal_scores(self.column)[:, None]
        centred = encoded - encoded.mean(axis=0)
        return centred / max(np.sqrt(centred.var(axis=0).sum()), 1e-12)

    def score_column(self, column: ColumnProfile) -> ExplainedVariance:
        if column.name not in self._column_scores:
            self._column_scores[column.name] = self._compute_best_score(column)
        return self._column_scores[column.name]

    def sort_by_r2(self, columns: Iterable[ColumnProfile]) -> list[ColumnProfile]:
        return sorted(columns, key=lambda column: (-self.score_column(column).value, column.name))

    def score_bins(self, bins: Array) -> ExplainedVariance:
        """Score the prediction of each row by the mean target of its bin."""
        sizes = np.bincount(bins)
        sums = (np.bincount(bins, output) ** 2 / np.maximum(sizes, 1) for output in self.matrix.T)
        dof = int(np.count_nonzero(sizes)) - 1
        return self._adjust_r2(float(sum(map(np.sum, sums))) / len(bins), dof)

    def _compute_best_score(self, column: ColumnProfile) -> ExplainedVariance:
        if column.is_text:
            is_frequent = column.counts[column.codes] >= 3
            return self.score_bins(np.where(is_frequent, column.codes + 1, 0))
        scores = [self.score_bins(assign_bins(column, min(64, int(len(column.codes) ** 0.45))))]
        if self.task != "multiclass":
            target = self.column
            for x, y in ((column.numbers, target.numbers), (column.quantiles, target.quantiles)):
                linear_r2 = compute_correlation(x, y) ** 2
                scores.append(self._adjust_r2(linear_r2 * (1 - column.missing.mean()), 1))
        return max(scores, key=lambda score: score.value)

    def _adjust_r2(self, r2: float, dof: int) -> ExplainedVariance:
        row_count = len(self.matrix)
        if not 0 < dof < row_count - 1:
            return ExplainedVariance(0.0, 1.0)
        value = 1 - (1 - r2) * (row_count - 1) / (row_count - 1 - dof)
        p_value = compute_chi_square_p_value(r2 * row_count / dof, dof)
        return ExplainedVariance(max(value, 0.0), p_value)


def assign_bins(column: ColumnProfile, count: int) -> Array:
    """Return `count` quantile bins and one for missing values, or the codes if they are fewer."""
    if column.distinct_count <= count:
        return column.codes
    return np.where(column.missing, count, (column.quantiles * count).astype(int))


def compute_bin_means(bins: Array, values: Array) -> Array:
    """Return the mean of `values` in each row's bin."""
    return (np.bincount(bins, values) / np.maximum(np.bincount(bins), 1))[bins]


def compute_correlation(x: Array, y: Array) -> float:
    """Return the Pearson correlation over finite pairs; 0 if either input is constant."""
    is_finite = np.isfinite(x) & np.isfinite(y)
    if is_finite.sum() < 3:
        return 0.0
    x, y = (_normalize_vector(values[is_finite]) for values in (x, y))
    return float(x @ y)


def _normalize_vector(values: Array) -> Array:
    # Scaled first, so that huge values do not overflow when squared.
    scaled = values / max(np.abs(values).max(), 1e-300)
    centred = scaled - scaled.mean()
    norm = np.sqrt(centred @ centred)
    return centred / norm if norm > 1e-13 else centred * 0


def compute_normal_scores(column: ColumnProfile) -> Array:
    return np.interp(column.quantiles, *_tabulate_normal_cdf())


@cache
def _tabulate_normal_cdf() -> tuple[Array, Array]:
    scores = np.linspace(-3, 3, 121)
    return np.array([NormalDist().cdf(score) for score in scores]), scores
