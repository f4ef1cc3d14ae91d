"""Sets of post-outcome columns that leak only together, such as a balance and its payments."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.core.text import format_names, format_percent
from heldout.profiling import column_names, thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.effect import measure_column_effect
from heldout.profiling.significance import is_significant
from heldout.profiling.surrogate import RidgeSurrogate
from heldout.profiling.target import assign_bins, compute_correlation
from heldout.tables.engines.base import Array

_MIN_ROWS = 60
_MAX_SEEDS = 8
_MAX_PARTNERS = 5
_MAX_OTHER_COLUMNS = 60
_MAX_MODEL_COLUMNS = 15
_MAX_DERIVED_COLUMNS = 3
_SCREENING_ROWS = 1_000

DerivedColumn = tuple[ColumnProfile, tuple[ColumnProfile, ColumnProfile]]


def find_joint_leaks(search: LeakSearch) -> Iterator[LeakSignal]:
    """Withhold the columns whose names suggest a later state, with their ratios and differences."""
    named = [c for c in search.measurements if _has_later_name(c)][:_MAX_SEEDS]
    if not named or len(search.target.codes) < _MIN_ROWS:
        return
    others = [c for c in search.measurements if c not in named]
    model_columns = [*others[:_MAX_MODEL_COLUMNS], *named]
    additive = RidgeSurrogate(search.profile, model_columns)
    pairs = _select_pairs(named, others[:_MAX_OTHER_COLUMNS])
    derived = _select_derived_columns(pairs, additive.residuals)
    derived_columns = [column for column, _ in derived]
    operands = {operand for _, pair in derived for operand in pair}
    if not (leaking := _select_members(search, additive, named, operands)):
        return
    model_columns += [c for c in others[_MAX_MODEL_COLUMNS:] if c in operands]
    surrogate = RidgeSurrogate(search.profile, [*derived_columns, *model_columns])
    groups = search.id_codes[0] if search.id_codes else None
    effect = measure_column_effect(surrogate, [c.name for c in leaking + derived_columns], groups)
    if effect.score < thresholds.MIN_JOINT_R2 or not is_significant(effect.p_value, 1):
        return
    # A balance or a payment can precede the outcome. So unless two names say otherwise, only what
    # the set adds to its best column counts.
    is_named_twice = sum(column_names.is_post_outcome_name(c.name, False) for c in leaking) >= 2
    gain = effect.drop - (0 if is_named_twice else max(map(search.get_r2, leaking)))
    if gain < thresholds.MIN_JOINT_SHARE * effect.score:
        return
    names = search.get_ordered_names(leaking)
    through = f" (as in {derived_columns[0].name})" if derived else ""
    reason = (
        f"With {format_names(names)}{through}, a simple model explains "
        f"{format_percent(effect.score)} of {search.target.name}, and without "
        f"{'them' if len(names) > 1 else 'it'} {format_percent(max(effect.honest_score, 0))}. "
        f"{'Their names suggest' if len(names) > 1 else 'Its name suggests'} a later state"
    )
    plotted = derived_columns[0] if derived else leaking[0]
    yield LeakSignal(names, "suspect", reason, plotted=plotted, expand_to_correlated=False)


def _has_later_name(column: ColumnProfile) -> bool:
    if column_names.is_post_outcome_name(column.name, target_is_event=False):
        return column.is_number or column.distinct_count <= 12
    return column.is_number and column_names.is_running_total_name(column.name)


def _is_amount(column: ColumnProfile) -> bool:
    # A ratio of a column that is mostly 0 only restates where it is 0.
    return column.is_number and column.distinct_count > 12 and column.collision_probability < 0.6


def _select_pairs(
    named: Sequence[ColumnProfile], others: Sequence[ColumnProfile]
) -> list[tuple[ColumnProfile, ColumnProfile]]:
    """Pair each named amount with the others, and with the amounts that set its scale."""
    seeds, partners = ([c for c in columns if _is_amount(c)] for columns in (named, others))
    pairs = list(combinations(seeds, 2))
    for seed in seeds:
        correlations = {partner: _correlate_ranks(seed, partner) for partner in partners}
        closest = sorted(partners, key=lambda partner: -correlations[partner])[:_MAX_PARTNERS]
        pairs += [(seed, partner) for partner in closest if correlations[partner] > 0.3]
    return pairs


def _correlate_ranks(first: ColumnProfile, second: ColumnProfile) -> float:
    return abs(compute_correlation(*(c.quantiles[:_SCREENING_ROWS] for c in (first, second))))


def _select_derived_columns(
    pairs: Sequence[tuple[ColumnProfile, ColumnProfile]], residuals: Array
) -> list[DerivedColumn]:
    """Return the ratios and differences that best explain the additive model's `residuals`."""
    scored = []
    bin_count = min(40, int(len(residuals) ** 0.45))
    for pair in pairs:
        first, second = (column.numbers for column in pair)
        with np.errstate(all="ignore"):
            candidates = {"/": first / second, "-": first - second}
        for sign, values in candidates.items():
            column = ColumnProfile.from_values(f"{pair[0].name} {sign} {pair[1].name}", values)
            bins = assign_bins(column, bin_count)
            sizes = np.maximum(np.bincount(bins), 1)
            explained = sum((np.bincount(bins, r) ** 2 / sizes).sum() for r in residuals.T)
            scored.append((explained / (residuals**2).mean(axis=0).sum(), column, pair))
    scored.sort(key=lambda item: -item[0])
    # Under the null hypothesis each statistic is about chi-square with `bin_count` degrees.
    best = scored[:_MAX_DERIVED_COLUMNS]
    return [(column, pair) for statistic, column, pair in best if statistic > 4 * bin_count]


def _select_members(
    search: LeakSearch,
    surrogate: RidgeSurrogate,
    named: Sequence[ColumnProfile],
    operands: set[ColumnProfile],
) -> list[ColumnProfile]:
    """Keep the named columns that predict the target, or could replace one that does."""
    names = {column.name for column in named}
    full_r2, reduced_r2 = surrogate.compute_r2(), surrogate.compute_r2(names)

    def compute_gain(name: str) -> float:
        """Return the larger gain in R2: as the first named column to enter, or as the last."""
        first_gain = surrogate.compute_r2(names - {name}) - reduced_r2
        return max(first_gain, full_r2 - surrogate.compute_r2([name]))

    members = [
        c
        for c in named
        if c in operands
        or search.is_predictive(c)
        or compute_gain(c.name) > thresholds.MIN_JOINT_R2 / 2
    ]
    amounts = [c for c in members if c.is_number]
    return [
        column
        for column in named
        if column in members
        or (column.is_number and any(_correlate_ranks(column, c) > 0.5 for c in amounts))
    ]
