"""The effect test: does the surrogate's score fall, beyond chance, when a remedy is applied?

It needs NumPy only, so it also runs under `--no-score`.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from heldout.keys.factorize import MISSING
from heldout.profiling.significance import combine_codes, compute_icc
from heldout.profiling.surrogate import RidgeSurrogate
from heldout.tables.engines.base import Array


@dataclass(frozen=True)
class Effect:
    """The cross-validated R2 with a leak (`score`) and after its remedy (`honest_score`).

    For a key, `correlation` is the intraclass correlation of the held-out errors. It is the limit
    of `error_share` as groups grow, so it compares keys whose groups differ in size.
    """

    score: float
    honest_score: float
    p_value: float
    correlation: float = 0.0

    @property
    def drop(self) -> float:
        return self.score - self.honest_score

    @property
    def error_share(self) -> float:
        """The share of the honest error that the leak removes, however accurate the model is."""
        return self.drop / max(1 - self.honest_score, 1e-12)


def measure_key_effect(
    surrogate: RidgeSurrogate,
    codes: Array,
    excluded_codes: Array | None = None,
    withheld: Collection[str] = (),
) -> Effect:
    """Compare folds that respect `codes` with a model that has seen each group's other rows.

    Rows with equal `excluded_codes` do not inform each other, as when another key is respected.
    `withheld` columns are features of neither model.
    """
    return measure_memorization(
        surrogate.cross_validate_residuals(codes, withheld), codes, excluded_codes
    )


def measure_memorization(
    residuals: Array, codes: Array, excluded_codes: Array | None = None
) -> Effect:
    """Correct held-out `residuals` by the shrunken mean of their group's other rows.

    Under the null hypothesis the gain depends on the products of residuals within groups only, so
    its p-value is that of the intraclass correlation.
    """
    icc = compute_icc(residuals, codes, excluded_codes)
    honest_score = 1 - float(_compute_losses(residuals).mean())
    if icc.correlation <= 0:
        return Effect(honest_score, honest_score, icc.p_value, icc.correlation)
    centred = residuals - residuals.mean(axis=0)
    values = np.column_stack([np.ones(len(codes)), centred])
    sums = _sum_other_rows(values, codes)
    if excluded_codes is not None:
        sums -= _sum_other_rows(values, combine_codes(codes, excluded_codes))
    prior_count = 1 / min(icc.correlation, 0.999) - 1
    corrected = residuals - sums[:, 1:] / (sums[:, :1] + prior_count)
    score = 1 - float(_compute_losses(corrected).mean())
    return Effect(score, honest_score, icc.p_value, icc.correlation)


def measure_column_effect(
    surrogate: RidgeSurrogate, columns: Collection[str], groups: Array | None = None
) -> Effect:
    """Compare the score with and without `columns`, on the same folds of whole `groups`."""
    rows = np.arange(surrogate.row_count)
    units = rows if groups is None else np.where(groups == MISSING, groups.max() + 1 + rows, groups)
    losses, honest_losses = (
        _compute_losses(surrogate.cross_validate_residuals(units, withheld))
        for withheld in ((), columns)
    )
    gains = honest_losses - losses
    standard_error = np.linalg.norm(np.bincount(units, gains - gains.mean())) / len(gains)
    p_value = math.erfc(gains.mean() / max(float(standard_error), 1e-12) / math.sqrt(2)) / 2
    return Effect(1 - float(losses.mean()), 1 - float(honest_losses.mean()), p_value)


def _compute_losses(residuals: Array) -> Array:
    return np.einsum("ij,ij->i", residuals, residuals)


def _sum_other_rows(values: Array, codes: Array) -> Array:
    """Return, per row, the sum of `values` over the other rows with its code."""
    totals = np.transpose([np.bincount(codes + 1, column) for column in values.T])
    return np.where((codes == MISSING)[:, None], 0, totals[codes + 1] - values)
