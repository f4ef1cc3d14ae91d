"""Categorical targets that are thresholds on a formula, or ranges of several columns."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, permutations

import numpy as np

from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.core.text import format_names
from heldout.profiling import thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.significance import compute_permutation_p_value, is_significant
from heldout.profiling.target import assign_bins, compute_bin_means
from heldout.tables.engines.base import Array

_SCREENING_ROWS_PER_CLASS = 30
_MIN_CLASS_ROWS = 20
_MAX_PAIR_COLUMNS = 30
_MAX_LONG_FORMULA_COLUMNS = 8
_MAX_MARGIN = 4
_MIN_ORDINAL_CLASSES = 4
_MIN_ORDINAL_CLASS_ROWS = 100

CandidateExpression = tuple[str, Callable[..., Array], tuple[ColumnProfile, ...]]


def find_thresholded_formula(search: LeakSearch) -> LeakSignal | None:
    target = search.target
    if target.counts.min() < _MIN_CLASS_ROWS:
        return None
    formulas = list(_generate_expressions(_select_numeric_columns(search)))
    if not is_significant(compute_permutation_p_value(target.counts), len(formulas)):
        return None
    classes = [np.flatnonzero(target.codes == code) for code in np.argsort(-target.counts)]
    screening_rows = np.concatenate(
        [rows[:_SCREENING_ROWS_PER_CLASS] for rows in classes[:_MIN_ORDINAL_CLASSES]]
    )
    first_count, second_end = np.cumsum([len(c[:_SCREENING_ROWS_PER_CLASS]) for c in classes[:2]])
    is_ordinal = (
        target.distinct_count >= _MIN_ORDINAL_CLASSES
        and target.counts.min() >= _MIN_ORDINAL_CLASS_ROWS
    )
    with np.errstate(all="ignore"):
        for template, compute, columns in formulas:
            values = compute(*(column.numbers[screening_rows] for column in columns))
            if not is_ordinal and _have_overlapping_ranges(
                values[:first_count], values[first_count:second_end]
            ):
                continue
            if _compute_misordered_share(values, target.codes[screening_rows]) > 0.1 * is_ordinal:
                continue
            name = template.format(*(column.name for column in columns))
            result = ColumnProfile.from_values(name, compute(*(c.numbers for c in columns)))
            if not _compute_misordered_share(result.numbers, target.codes):
                is_clustered = max(map(search.get_r2, columns)) > thresholds.STRONG_FEATURE_R2
                other_rows = np.concatenate(classes[1:])
                if is_clustered and not _has_narrow_margin(result, classes[0], other_rows):
                    continue
                qualifier = "without exception"
            elif is_ordinal and _compute_binned_r2(search, result) >= thresholds.LABEL_PROXY_R2:
                qualifier = "with few exceptions"
            else:
                continue
            relation = "a threshold on" if target.distinct_count == 2 else "cut from"
            reason = f"{target.name} is {relation} {name}, {qualifier}"
            return LeakSignal(search.get_ordered_names(columns), "suspect", reason, plotted=result)
    return None


def find_range_rule(search: LeakSearch) -> LeakSignal | None:
    """Find a class that consists of exactly the rows within a range on two or three columns."""
    target, columns = search.target, _select_numeric_columns(search)
    if target.distinct_count != 2 or target.counts.min() < _MIN_CLASS_ROWS * 0.75:
        return None
    for code in (0, 1):
        inside = target.codes == code
        outside = {c: ~_mask_within_range(c, inside) for c in columns if not c.missing.any()}
        selected, unexplained = list[ColumnProfile](), ~inside
        while outside and unexplained.any() and len(selected) < 3:
            selected.append(max(outside, key=lambda column: (outside[column] & unexplained).sum()))
            unexplained = unexplained & ~outside[selected[-1]]
        if unexplained.any() or len(selected) <= 1:
            continue
        violates_one_range = np.sum([outside[column] for column in selected], axis=0) == 1
        has_narrow_margins = all(
            (rows := outside[c] & violates_one_range).sum() >= 3
            and _has_narrow_margin(c, inside, rows)
            for c in selected
        )
        test_count = (len(columns) * len(inside) ** 2) ** len(selected)
        p_value = compute_permutation_p_value(target.counts)
        if has_narrow_margins and is_significant(p_value, test_count):
            names = search.get_ordered_names(selected)
            label = target.format_value(int(inside.argmax()))
            reason = f"{target.name} is {label} just where {format_names(names)} are within limits"
            return LeakSignal(names, "suspect", f"{reason}, without exception")
    return None


def _select_numeric_columns(search: LeakSearch) -> list[ColumnProfile]:
    numbers = [c for c in search.measurements if c.is_number and c.distinct_count > 4]
    # Columns that each nearly separate the classes can do so together by chance.
    max_r2 = thresholds.NOISY_PROXY_R2 + 0.2 * (len(search.target.codes) >= 200)
    return [column for column in numbers[:_MAX_PAIR_COLUMNS] if search.get_r2(column) < max_r2]


def _mask_within_range(column: ColumnProfile, rows: Array) -> Array:
    return (column.codes >= column.codes[rows].min()) & (column.codes <= column.codes[rows].max())


def _has_narrow_margin(column: ColumnProfile, inside_rows: Array, outside_rows: Array) -> bool:
    """Whether rows lie close to the boundary, as for a threshold; clusters leave a margin."""
    inside, outside = column.numbers[inside_rows], column.numbers[outside_rows]
    margin = np.nanmin(np.abs(outside[:, None] - [np.nanmin(inside), np.nanmax(inside)]))
    spacing = np.median(np.diff(np.unique(column.finite_values)))
    max_margin = _MAX_MARGIN * column.typical_difference / len(column.finite_values) ** 0.5
    return bool(margin <= max(max_margin, spacing))


def _generate_expressions(columns: Sequence[ColumnProfile]) -> Iterator[CandidateExpression]:
    for sign, operation in zip("+-*/", (np.add, np.subtract, np.multiply, np.divide), strict=True):
        for pair in combinations(columns, 2):
            yield f"{{}} {sign} {{}}", operation, pair
    strongest = columns[:_MAX_LONG_FORMULA_COLUMNS]
    for pair in permutations(strongest, 2):
        yield "{} / {}^2", lambda a, b: a / b**2, pair
    for count in (3, 4):
        for terms in combinations(strongest, count):
            yield " + ".join(["{}"] * count), lambda *parts: np.sum(parts, axis=0), terms


def _have_overlapping_ranges(first: Array, second: Array) -> bool:
    """A quick rejection of most formulas. False if any value is not finite."""
    bounds = first.min(), first.max(), second.min(), second.max()
    return all(map(math.isfinite, bounds)) and bool(bounds[0] < bounds[3] and bounds[2] < bounds[1])


def _compute_misordered_share(values: Array, labels: Array) -> float:
    """Return the share of rows that prevent each class from being one range of `values`."""
    is_finite = np.isfinite(values)
    if is_finite.mean() < 0.5:
        return 1.0
    values, labels = values[is_finite], labels[is_finite]
    mean_ranks = compute_bin_means(labels, np.argsort(np.argsort(values)))
    # A tie between two classes is a violation, so ties are sorted in reverse.
    ordered = mean_ranks[np.lexsort((-mean_ranks, values))]
    return float(np.mean(ordered != np.sort(ordered))) if np.ptp(ordered) else 1.0


def _compute_binned_r2(search: LeakSearch, column: ColumnProfile) -> float:
    return search.profile.score_bins(assign_bins(column, len(column.codes) // 10)).value
