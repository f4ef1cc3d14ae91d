"""Significance tests, and measures of agreement between rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout.keys.factorize import MISSING, factorize_sorted
from heldout.profiling.column import ColumnProfile
from heldout.profiling.thresholds import (
    CONCLUSIVE_EXPECTED_MATCHES,
    DUPLICATE_FALSE_DISCOVERY_RATE,
    MIN_CONSTANT_KAPPA,
    SIGNIFICANCE_LEVEL,
)
from heldout.tables.engines.base import Array

RowPairs = tuple[Array, Array]


def is_significant(p_value: float, test_count: float) -> bool:
    """Apply a Bonferroni correction for `test_count` tests."""
    return p_value * max(test_count, 1) < SIGNIFICANCE_LEVEL


def compute_chi_square_p_value(ratio: float, dof: float) -> float:
    """Return P(X >= ratio * dof) for chi-square X, by the Wilson-Hilferty approximation."""
    variance = 2 / (9 * max(dof, 1))
    z = (max(ratio, 0) ** (1 / 3) - 1 + variance) / math.sqrt(variance)
    return math.erfc(z / math.sqrt(2)) / 2


def compute_permutation_p_value(counts: Array, log_match_count: float = 0) -> float:
    """Return the probability that shuffled labels with these `counts` match a pattern.

    `log_match_count` is the log of the number of orderings that match.
    """
    log_total = math.lgamma(counts.sum() + 1) - sum(math.lgamma(n + 1) for n in counts.tolist())
    return math.exp(min(log_match_count - log_total, 0))


def select_significant_matches(p_values: Array, test_count: float) -> Array:
    """Return a mask of the significant matches, by the Benjamini-Hochberg procedure."""
    ordered = np.sort(p_values)
    passing = ordered[
        ordered * test_count <= DUPLICATE_FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1)
    ]
    return p_values <= passing.max(initial=-1)


def are_matches_conclusive(p_values: Array, row_count: int) -> bool:
    """Whether the median match is too improbable for an error in its estimate to matter."""
    return bool(
        len(p_values) and np.median(p_values) * row_count * row_count < CONCLUSIVE_EXPECTED_MATCHES
    )


def combine_codes(*codes: Array) -> Array:
    """Return one code per combination of `codes`; MISSING where any part is missing."""
    combined = codes[0]
    for part in codes[1:]:
        is_missing = (combined == MISSING) | (part == MISSING)
        combined = factorize_sorted(
            np.ma.array(combined * (part.max() + 1) + part, mask=is_missing)
        )
    return combined


def pair_within_groups(codes: Array) -> RowPairs:
    """Pair each row with the next row of its group, so that the pair count is linear in size."""
    order = np.argsort(codes, kind="stable")
    same = (codes[order[1:]] == codes[order[:-1]]) & (codes[order[1:]] != MISSING)
    return order[:-1][same], order[1:][same]


def compute_agreement(column: ColumnProfile, pairs: RowPairs) -> float:
    """Return the share of `pairs` with equal values."""
    return float(np.mean(column.codes[pairs[0]] == column.codes[pairs[1]])) if len(pairs[0]) else 0


def compute_kappa(column: ColumnProfile, pairs: RowPairs) -> float:
    """Return the chance-corrected agreement within `pairs`: 0 at chance, 1 if always equal."""
    expected = column.collision_probability
    return (compute_agreement(column, pairs) - expected) / max(1 - expected, 1e-9)


def is_constant_within(column: ColumnProfile, pairs: RowPairs) -> bool:
    return compute_kappa(column, pairs) >= MIN_CONSTANT_KAPPA


def compute_information_shares(columns: Sequence[ColumnProfile]) -> Array:
    """Return, per column, the share of its information that no earlier column provides."""
    shares = np.ones(len(columns))
    for index, earlier in enumerate(columns[:-1]):
        pairs = pair_within_groups(earlier.codes[:3000])
        if len(pairs[0]) < 10:
            continue
        for later, column in enumerate(columns[index + 1 :], index + 1):
            agreement = compute_agreement(column, pairs) - 1 / len(pairs[0])
            if agreement > column.collision_probability > 0:
                share = math.log(agreement) / math.log(column.collision_probability)
                shares[later] = min(shares[later], share)
    return shares


@dataclass(frozen=True)
class IntraclassCorrelation:
    """Covariance within groups, relative to the variance."""

    correlation: float = 0.0
    p_value: float = 1.0


def compute_icc(
    residuals: Array, codes: Array, excluded_codes: Array | None = None
) -> IntraclassCorrelation:
    """Measure the ICC over pairs of rows with equal `codes` and different `excluded_codes`.

    The test uses each row's own squared residual, so it is robust to rare classes and heavy tails.
    """
    centred = residuals - residuals.mean(axis=0)
    squares = np.einsum("ij,ij->i", centred, centred)
    sizes = np.bincount(codes + 1)
    weights = np.where(codes == MISSING, 0, 1 / sizes[codes + 1])
    sums = _sum_over_pairs(centred, squares, codes, weights)
    if excluded_codes is not None:
        sums -= _sum_over_pairs(centred, squares, combine_codes(codes, excluded_codes), weights)
    products, pair_count, variance = sums
    if pair_count < 1e-6 or variance < 1e-18:
        return IntraclassCorrelation()
    covariance = centred.T @ centred
    dimensions = np.trace(covariance) ** 2 / (covariance**2).sum()
    dof = np.count_nonzero(sizes[1:] > 1) * dimensions
    z = products / math.sqrt(2 * variance / dimensions)
    p_value = compute_chi_square_p_value(1 + z * math.sqrt(2 / dof), dof)
    return IntraclassCorrelation(products / pair_count / squares.mean(), p_value)


def _sum_over_pairs(centred: Array, squares: Array, codes: Array, weights: Array) -> Array:
    """Return weighted sums over pairs within groups: of products, ones and squared products."""
    weights = np.where(codes == MISSING, 0, weights)

    def sum_products(values: Array, weight: Array) -> float:
        others = np.bincount(codes + 1, values)[codes + 1] - values
        return float((weight * values) @ others)

    products = sum(sum_products(output, weights) for output in centred.T)
    pair_count = sum_products(np.ones(len(codes)), weights)
    return np.array([products, pair_count, sum_products(squares, weights**2)])
