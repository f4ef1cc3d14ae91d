"""Sums, differences, products and ratios of columns that equal a numeric target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any

import narwhals as nw
import numpy as np

from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.profiling.column import ColumnProfile
from heldout.tables.engines.base import Array

_MAX_FIT_ROWS = 1_000
_MAX_TERMS = 30
_MAX_FACTORS = 24
# Bounds on the 90th percentile of the error, in typical differences of the target. Valid
# low-noise linear data is close to some formula, so free weights have the strictest bound.
_PRODUCT_TOLERANCE = 0.15
_UNIT_WEIGHT_TOLERANCE = 0.05
_FREE_WEIGHT_TOLERANCE = 0.003

# A product of powers of columns.
Term = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class TargetFormula:
    terms: Sequence[Term]
    weights: Sequence[float]
    constant: float

    def evaluate(self, get_column: Any) -> Any:
        """`get_column` maps a name to an array or an expression."""
        parts = zip(self.terms, self.weights, strict=True)
        return sum(
            (_evaluate_term(term, get_column) * weight for term, weight in parts), self.constant
        )

    @property
    def tolerance(self) -> float:
        if len(self.terms) == 1 and self.constant == 0:
            return _PRODUCT_TOLERANCE
        has_unit_weights = all(abs(weight) == 1 for weight in self.weights)
        return _UNIT_WEIGHT_TOLERANCE if has_unit_weights else _FREE_WEIGHT_TOLERANCE

    def __str__(self) -> str:
        text = ""
        weighted_terms = zip(self.weights, self.terms, strict=True)
        for weight, term in sorted(weighted_terms, key=lambda item: item[0] < 0):
            factors = [f"{abs(weight):.4g}"] * (abs(weight) != 1)
            factors += [name + f"^{power}" * (power > 1) for name, power in term if power > 0]
            divisors = [name + f"^{-power}" * (power < -1) for name, power in term if power < 0]
            text += f" {'+-'[weight < 0]} " + " / ".join([" * ".join(factors) or "1", *divisors])
        text += f" {'+-'[self.constant < 0]} {abs(self.constant):.4g}" * bool(self.constant)
        return text.removeprefix(" + ").strip()


def find_target_formula(search: LeakSearch) -> Iterator[LeakSignal]:
    target = search.target
    usable = [c for c in search.measurements if c.is_number and c.missing.mean() < 0.5]
    if not target.is_number or target.distinct_count < 4 or len(usable) < 2:
        return
    values = {column.name: column.numbers[:_MAX_FIT_ROWS] for column in usable}
    target_values = target.numbers[:_MAX_FIT_ROWS]
    with np.errstate(all="ignore"):
        for terms, max_terms in _generate_term_sets(usable, values, target_values):
            selected = _select_terms(terms, values, target_values, max_terms)
            formula = _fit_formula(selected, values, target_values)
            if formula and (signal := _verify_formula(search, formula)):
                yield signal
                return


def _generate_term_sets(
    columns: Sequence[ColumnProfile], values: dict[str, Array], target_values: Array
) -> Iterator[tuple[list[Term], int]]:
    """Yield candidate terms and the maximum number to select, simplest first."""
    singles: list[Term] = [((column.name, 1),) for column in columns]
    yield singles, _MAX_TERMS
    factors = [column.name for column in columns[:_MAX_FACTORS]]
    products: list[Term] = [((a, 1), (b, 1)) for a, b in combinations(factors, 2)]
    ratios: list[Term] = [((a, 1), (b, -1)) for a, b in permutations(factors, 2)]
    yield singles[:_MAX_FACTORS] + products + ratios, 5
    # In logarithms a longer product is a sum, whose weights are the powers.
    logs = {name: np.log(np.abs(column)) for name, column in values.items()}
    log_target = np.log(np.abs(target_values))
    if powers := _fit_formula(_select_terms(singles, logs, log_target, 8), logs, log_target):
        rounded = zip(powers.terms, map(round, powers.weights), strict=True)
        yield [tuple((term[0][0], power) for term, power in rounded if 0 < abs(power) < 4)], 1


def _evaluate_term(term: Term, get_column: Any) -> Any:
    value: Any = 1.0
    for name, power in term:
        for _ in range(abs(power)):
            value = value * get_column(name) if power > 0 else value / get_column(name)
    return value


def _select_terms(
    terms: Sequence[Term], values: dict[str, Array], target_values: Array, max_terms: int
) -> list[Term]:
    """Run forward selection on the rows where every selected term is finite."""
    terms = [term for term in terms if term]
    rows = np.flatnonzero(np.isfinite(target_values))[: 300 if len(terms) > 200 else _MAX_FIT_ROWS]
    if not terms or len(rows) < 12:
        return []
    row_values = {name: column[rows] for name, column in values.items()}
    matrix = np.array([_evaluate_term(term, row_values.__getitem__) for term in terms])
    is_finite, row_mask = np.isfinite(matrix), np.ones(len(rows), bool)
    matrix, selected = np.where(is_finite, matrix, 0), list[int]()
    expected, max_terms = target_values[rows][None], min(max_terms, len(terms))
    (residual,) = _normalize_rows(expected, row_mask[None])
    basis = _normalize_rows(matrix, is_finite)
    while len(selected) < min(max_terms, row_mask.sum() // 4) and residual @ residual > 1e-12:
        squared_norms = np.einsum("ij,ij->i", basis, basis)
        gains = np.where(squared_norms > 1e-9, (basis @ residual) ** 2 / squared_norms, 0)
        best = int(gains.argmax())
        if squared_norms[best] <= 1e-9:
            break
        selected.append(best)
        pending = [best]
        if not is_finite[best][row_mask].all():
            row_mask &= is_finite[best]
            (residual,) = _normalize_rows(expected, row_mask[None])
            basis = _normalize_rows(matrix, is_finite & row_mask)
            pending = selected
        for index in pending:
            direction = basis[index] / max(np.linalg.norm(basis[index]), 1e-12)
            residual = residual - (residual @ direction) * direction
            basis = basis - np.outer(basis @ direction, direction)
    return [terms[index] for index in selected] if residual @ residual < 0.1 else []


def _normalize_rows(matrix: Array, is_finite: Array) -> Array:
    """Scale each row to mean 0 and norm 1, with 0 where it is not finite."""
    means = (matrix * is_finite).sum(axis=1, keepdims=True) / is_finite.sum(axis=1, keepdims=True)
    centred = np.where(is_finite, matrix - means, 0)
    return np.nan_to_num(centred / np.linalg.norm(centred, axis=1, keepdims=True))


def _fit_formula(
    terms: list[Term], values: dict[str, Array], target_values: Array
) -> TargetFormula | None:
    """Fit least squares trimmed to the best 90% of rows, with backward elimination of terms."""
    while terms:
        matrix = np.column_stack([_evaluate_term(term, values.__getitem__) for term in terms])
        is_finite = np.isfinite(matrix).all(axis=1) & np.isfinite(target_values)
        if is_finite.sum() < 4 * len(terms) + 8:
            return None
        matrix, expected = matrix[is_finite], target_values[is_finite]
        row_mask = np.ones(len(expected), bool)
        scales = np.maximum(matrix.std(axis=0), 1e-300)
        design = np.column_stack([(matrix - matrix.mean(axis=0)) / scales, np.ones(len(expected))])
        for _ in range(3):
            solution = np.linalg.lstsq(design[row_mask], expected[row_mask])[0]
            errors = np.abs(expected - design @ solution)
            row_mask = errors <= np.quantile(errors, 0.9)
        partial_scales = 1 / np.sqrt(np.diag(np.linalg.pinv(design.T @ design / len(design))))[:-1]
        contributions = np.abs(solution[:-1]) * partial_scales
        if contributions.min() > max(errors[row_mask].max(), 1e-6 * expected.std()):
            weights = solution[:-1] / scales
            weights = np.where(np.abs(np.abs(weights) - 1) < 0.01, np.sign(weights), weights)
            constant = float(np.median(expected - matrix @ weights))
            negligible = abs(constant) <= max(errors[row_mask].max(), 1e-9 * expected.std())
            return TargetFormula(terms, weights.tolist(), 0.0 if negligible else constant)
        weakest = int(contributions.argmin())
        terms = terms[:weakest] + terms[weakest + 1 :]
    return None


def _verify_formula(search: LeakSearch, formula: TargetFormula) -> LeakSignal | None:
    sample, target, table = search.context.sample, search.target, search.context.table
    used = {name for term in formula.terms for name, _ in term}
    values = formula.evaluate(lambda name: sample[name].numbers)
    errors = np.abs(values - target.numbers)
    # Exclude the target's mode: matching a very frequent value proves nothing.
    is_not_mode = target.codes != target.counts.argmax()
    errors = errors[np.isfinite(errors) & is_not_mode]
    if len(used) < 2 or len(errors) < 10:
        return None
    error = np.quantile(errors, 0.9) / target.typical_difference
    tolerance = formula.tolerance
    if error > tolerance:
        return None
    computed = formula.evaluate(lambda name: table.col(name).cast(nw.Float64))
    row_filter = (computed - table.col(target.name)).abs() <= tolerance * target.typical_difference
    is_exact = error < _FREE_WEIGHT_TOLERANCE < tolerance
    return LeakSignal(
        tuple(name for name in sample.columns if name in used),
        "leak" if is_exact else "suspect",
        f"{target.name} {'=' if is_exact else 'is very nearly'} {formula}",
        row_filter,
        ColumnProfile.from_values(str(formula), values),
    )
