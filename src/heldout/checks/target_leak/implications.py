"""Conditions that imply the outcome in one direction: a level, a flag or an item in a list.

Classes of objects have such conditions too (a mushroom's odour), but there the other features imply
the same class. So a condition counts only against the exceptions that the other features predict.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import narwhals as nw
import numpy as np

from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.core.text import format_names, format_percent
from heldout.profiling import column_names, thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.group_candidates import is_id_column
from heldout.profiling.item_lists import build_item_pattern, find_item_rows
from heldout.profiling.surrogate import RidgeSurrogate
from heldout.profiling.target import TargetProfile
from heldout.tables.engines.base import Array

_MIN_ROWS = 8
_MAX_LEVELS = 30
_MAX_PAIR_COLUMNS = 30
_MAX_TESTED_COLUMNS = 6
_SCREENING_ROWS = 200
_RARE_OUTCOME_SHARE = 0.25
_MIN_OUTCOME_COVERAGE = 0.05


@dataclass(frozen=True, eq=False)
class ConditionFamily:
    """Alternative conditions on `columns`. `template` formats the labels of `rows_by_label`."""

    columns: tuple[ColumnProfile, ...]
    template: str
    rows_by_label: dict[str, Array]
    is_item_list: bool = False


@dataclass(frozen=True, eq=False)
class Implication:
    """The conditions `labels` select the rows of `mask`, where `outcome` nearly always holds."""

    family: ConditionFamily
    labels: Sequence[str]
    mask: Array
    outcome: Array


def find_implications(search: LeakSearch) -> Iterator[LeakSignal]:
    if not (outcomes := _list_outcomes(search)):
        return
    families = list(_generate_families(search))
    test_count = len(outcomes) * (len(search.columns) + sum(len(f.rows_by_label) for f in families))
    candidates = [
        implication
        for family in families
        for outcome in outcomes
        if (implication := _screen_family(search, family, outcome, test_count))
    ]
    # Many columns with pure levels are the attributes of well-separated classes.
    suspects = {candidate.family.columns for candidate in candidates}
    if len(suspects) > _MAX_TESTED_COLUMNS:
        return
    reported = set[ColumnProfile]()
    for candidate in candidates:
        is_new = reported.isdisjoint(candidate.family.columns)
        if is_new and (signal := _verify_implication(search, candidate, suspects, test_count)):
            reported.update(candidate.family.columns)
            yield signal


def _list_outcomes(search: LeakSearch) -> list[Array]:
    """Return a mask for each frequent class, or for the zeros of a zero-inflated quantity."""
    target = search.target
    if search.is_categorical:
        return [target.codes == code for code in np.argsort(-target.counts, kind="stable")[:6]]
    is_zero = target.numbers == 0
    return [is_zero] if 0.1 <= is_zero.mean() <= 0.9 else []


def _generate_families(search: LeakSearch) -> Iterator[ConditionFamily]:
    columns = [c for c in search.columns if not column_names.is_lagged_name(c.name)]
    for column in columns:
        if items := find_item_rows(column, _MIN_ROWS):
            yield ConditionFamily((column,), f"{column.name} lists {{}}", items, is_item_list=True)
        elif column.is_measurement and not column_names.is_calendar_part_name(column.name):
            # A significant level makes its whole column significant, and that is already known.
            is_associated = search.profile.score_column(column).p_value < 0.01
            yield from _generate_level_families(column) if is_associated else ()
    amounts = [c for c in columns if c.is_number and c.is_measurement and c.distinct_count > 30]
    for first, second in combinations(amounts[:_MAX_PAIR_COLUMNS], 2):
        head, other_head = first.numbers[:_SCREENING_ROWS], second.numbers[:_SCREENING_ROWS]
        if len(set(head[head == other_head].tolist())) >= 15:
            difference = first.numbers - second.numbers
            masks = {"equals": difference == 0, "differs from": np.abs(difference) > 0}
            rows = {label: np.flatnonzero(mask) for label, mask in masks.items()}
            yield ConditionFamily((first, second), f"{first.name} {{}} {second.name}", rows)


def _generate_level_families(column: ColumnProfile) -> Iterator[ConditionFamily]:
    template = f"{column.name} is {{}}"
    if column.is_number and column.distinct_count > 2:
        is_zero = column.numbers == 0
        if is_zero.mean() >= 0.1:
            masks = {"0": is_zero, "not 0": ~is_zero & ~column.missing}
            rows = {label: np.flatnonzero(mask) for label, mask in masks.items()}
            yield ConditionFamily((column,), template, rows)
    is_discrete = column.is_text or (column.is_integer and column.distinct_count <= 12)
    if is_discrete and column.distinct_count <= _MAX_LEVELS and not is_id_column(column):
        levels = (np.flatnonzero(column.codes == code) for code in range(column.distinct_count))
        rows = {column.format_value(level[0]): level for level in levels if len(level)}
        yield ConditionFamily((column,), template, rows)


def _screen_family(
    search: LeakSearch, family: ConditionFamily, outcome: Array, test_count: int
) -> Implication | None:
    """Select the conditions of `family` whose purity the base rate of `outcome` cannot explain."""
    base_rate = float(outcome.mean())
    max_ratio = _get_max_exception_ratio(family, base_rate)
    labels, mask = [], np.zeros(len(outcome), bool)
    for label, rows in family.rows_by_label.items():
        exception_count = len(rows) - int(np.count_nonzero(outcome[rows]))
        if len(rows) < _MIN_ROWS or exception_count > max_ratio * (1 - base_rate) * len(rows):
            continue
        p_value = _bound_binomial_tail(exception_count, len(rows), 1 - base_rate)
        if search.is_significant(p_value, family.columns[0], test_count):
            labels.append(label)
            mask[rows] = True
    if np.count_nonzero(mask & outcome) < _MIN_OUTCOME_COVERAGE * np.count_nonzero(outcome):
        return None
    # Many pure levels are groups with a constant target, or an ordinary strong category.
    if len(labels) > max(3, len(family.rows_by_label) / 5):
        return None
    labels.sort(key=lambda label: (-len(family.rows_by_label[label]), label))
    return Implication(family, labels, mask, outcome) if labels else None


def _get_max_exception_ratio(family: ConditionFamily, base_rate: float) -> float:
    if base_rate > _RARE_OUTCOME_SHARE:
        return thresholds.MAX_EXCEPTION_RATIO * (3 if family.is_item_list else 1)
    return thresholds.MAX_EXCEPTION_RATIO_RARE * (2 if family.is_item_list else 1)


def _verify_implication(
    search: LeakSearch,
    implication: Implication,
    suspects: set[tuple[ColumnProfile, ...]],
    test_count: int,
) -> LeakSignal | None:
    family, mask, outcome = implication.family, implication.mask, implication.outcome
    row_count, exception_count = int(mask.sum()), int((mask & ~outcome).sum())
    expected_rate = float(_predict_outcome(search, implication, suspects)[mask].mean())
    expected_exceptions = (1 - expected_rate) * row_count
    max_ratio = _get_max_exception_ratio(family, float(outcome.mean()))
    if exception_count > 1.5 * max_ratio * expected_exceptions:
        return None
    # A linear model overestimates small probabilities, so it must expect many exceptions.
    if 1 - expected_rate < thresholds.MIN_UNEXPLAINED_SHARE * (1 - outcome.mean()):
        return None
    p_value = _bound_binomial_tail(exception_count, row_count, 1 - expected_rate)
    if not search.is_significant(p_value, family.columns[0], test_count):
        return None
    if _is_tail_of_trend(implication):
        return None
    target, example = search.target, int(outcome.argmax())
    labels = format_names(implication.labels, 5).replace(" and ", " or ")
    condition = family.template.replace("{}", labels)
    share = format_percent(1 - exception_count / row_count)
    reason = (
        f"Where {condition}, {target.name} is {target.format_value(example)} in {share} of rows; "
        f"the other features predict {format_percent(expected_rate)}"
    )
    states = np.array(["otherwise", condition], object)[mask.astype(int)]
    names = search.get_ordered_names(family.columns)
    plotted = ColumnProfile.from_values(", ".join(names), states)
    row_filter = _build_row_filter(search, implication)
    return LeakSignal(names, "suspect", reason, row_filter, plotted, expand_to_correlated=False)


def _predict_outcome(
    search: LeakSearch, implication: Implication, suspects: set[tuple[ColumnProfile, ...]]
) -> Array:
    """Predict the outcome from the other features, except `suspects` that restate the condition."""
    condition = TargetProfile(ColumnProfile.from_values("", implication.mask), "binary")
    others = [
        column
        for column in search.profile.sort_by_r2(search.context.measurements)[:40]
        if column not in implication.family.columns
        and not (
            (column,) in suspects
            and condition.score_column(column).value >= thresholds.LABEL_PROXY_R2
        )
    ]
    outcome = implication.outcome
    profile = TargetProfile(ColumnProfile.from_values("", outcome), "binary")
    residuals = RidgeSurrogate(profile, others).residuals[:, 0]
    return np.clip(outcome - residuals * outcome.std(), 0, 1)


def _is_tail_of_trend(implication: Implication) -> bool:
    """Whether the next value of an ordered column is nearly as pure: a dose, not a flag."""
    column, mask, outcome = implication.family.columns[0], implication.mask, implication.outcome
    if len(implication.family.columns) > 1 or not column.is_number or column.distinct_count < 3:
        return False
    selected = np.unique(column.codes[mask])
    others = np.flatnonzero(~mask & ~column.missing)
    distances = np.minimum(*(np.abs(column.codes[others] - code) for code in selected[[0, -1]]))
    nearest = others[distances <= np.sort(distances)[:30].max(initial=0)]
    return bool(len(nearest) and (~outcome[nearest]).mean() < 0.4 * (~outcome).mean())


def _build_row_filter(search: LeakSearch, implication: Implication) -> nw.Expr:
    family, table = implication.family, search.context.table
    first, *others = (table.col(column.name) for column in family.columns)
    if others:
        return first == others[0] if implication.labels == ["equals"] else first != others[0]
    if implication.labels == ["not 0"]:
        return first.cast(nw.Float64) != 0
    conditions = (
        first.str.contains(build_item_pattern(label))
        if family.is_item_list
        else search.build_equality_filter(family.columns[0], int(family.rows_by_label[label][0]))
        for label in implication.labels
    )
    return nw.any_horizontal(*conditions, ignore_nulls=False)


def _bound_binomial_tail(count: int, trial_count: int, probability: float) -> float:
    """Return the Chernoff bound on P(X <= `count`) for a binomial X."""
    rate, probability = count / trial_count, min(probability, 1 - 1e-9)
    if rate >= probability:
        return 1.0
    divergence = (1 - rate) * math.log((1 - rate) / (1 - probability))
    divergence += rate * math.log(rate / probability) if count else 0
    return math.exp(-trial_count * divergence)
