"""Predictive features that a name, a bound, an earlier date or a known leak links to the target.

R2 alone cannot separate these from valid features, so each needs such additional evidence.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.core.text import format_names, format_percent
from heldout.profiling import column_names, thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.group_candidates import is_id_column
from heldout.profiling.target import assign_bins, compute_bin_means, compute_correlation
from heldout.tables.engines.base import Array

_MAX_DATE_COLUMNS = 8
_MICROSECONDS_PER_DAY = 86_400e6


def find_post_outcome_names(search: LeakSearch) -> Iterator[LeakSignal]:
    target = search.target.name
    for column in _select_predictive_columns(search, thresholds.DOMINANT_FEATURE_R2):
        if column_names.is_named_after_target(column.name, target):
            hint = f"it is named after {target}"
        elif _contains_event_name(search, column):
            hint = f"its name contains {target}"
        elif column_names.is_post_outcome_name(column.name, search.is_categorical):
            hint = "its name suggests that it is known only afterwards"
        elif column_names.is_label_name(column.name) and _resembles_label(search, column):
            hint = "its name suggests that it is a label too"
        else:
            continue
        if search.get_r2(column) >= thresholds.STRONG_FEATURE_R2 or _is_dominant(search, column):
            reason = f"{_describe_r2(search, column)}, and {hint}"
            yield LeakSignal((column.name,), "suspect", reason)


def find_follow_up_times(search: LeakSearch) -> Iterator[LeakSignal]:
    """Find the time until the target event, which need not dominate: the event ends it."""
    target = search.target
    if not search.is_categorical or target.distinct_count > 4:
        return
    for column in _select_predictive_columns(search, thresholds.MIN_FOLLOW_UP_R2):
        if column.is_number and column_names.is_follow_up_name(column.name, target.name):
            hint = f"its name suggests a time that {target.name} ends"
            reason = f"{_describe_r2(search, column)}, and {hint}"
            yield LeakSignal((column.name,), "suspect", reason, expand_to_correlated=False)


def find_post_outcome_dates(search: LeakSearch) -> Iterator[LeakSignal]:
    """Find a date whose distance from an earlier date predicts the target."""
    context = search.context
    dated = (c for c in context.sample.get_columns(context.columns) if c.is_date and c.varies)
    dates = [column for column in dated if not column_names.is_birth_date_name(column.name)]
    for start, end in permutations(dates[:_MAX_DATE_COLUMNS], 2):
        differences = (end.numbers - start.numbers) / _MICROSECONDS_PER_DAY
        days = ColumnProfile.from_values(f"{end.name} - {start.name}", differences)
        if end not in search.columns or days.finite_values.sum() <= 0:
            continue
        score = context.target_profile.score_column(days)
        if context.task == "multiclass" and days.distinct_count <= len(days.codes) / 4:
            score = context.target_profile.score_bins(days.codes)
        # If either date alone predicts as well, the cause is a trend.
        single_date_r2 = max(search.get_r2(start), search.get_r2(end))
        min_r2 = max(thresholds.NOISY_PROXY_R2, 1.5 * single_date_r2)
        if score.value >= min_r2 and search.is_significant(score.p_value, days):
            share = f"{format_percent(score.value)} of {search.target.name}"
            reason = f"The time from {start.name} to {end.name} explains {share}"
            yield LeakSignal((end.name,), "suspect", reason, plotted=days)
            return


def find_correlated_features(
    search: LeakSearch, leaks: Sequence[ColumnProfile]
) -> Iterator[LeakSignal]:
    """Find features that correlate with one of `leaks`, conditional on the target."""
    bins = assign_bins(search.target, 30)
    for column in _select_predictive_columns(search, thresholds.STRONG_FEATURE_R2):
        for leak in leaks:
            residuals = (c.quantiles - compute_bin_means(bins, c.quantiles) for c in (column, leak))
            if column.is_number and leak.is_number and abs(compute_correlation(*residuals)) > 0.75:
                reason = f"{_describe_r2(search, column)}, and it correlates with {leak.name}"
                yield LeakSignal((column.name,), "suspect", reason, expand_to_correlated=False)
                break


def find_target_components(search: LeakSearch) -> Iterator[LeakSignal]:
    """Find summands of the target: amounts that never exceed it, although shuffled ones would."""
    target, values = search.target, search.target.numbers
    if search.is_categorical or target.finite_values.min() < 0 or len(target.codes) < 50:
        return
    total, parts = np.zeros(len(values)), list[str]()
    for column in _select_predictive_columns(search, thresholds.DOMINANT_FEATURE_R2):
        if not column.is_number or column_names.is_lagged_name(column.name):
            continue
        # Summands are not negative, and those of a count are integers.
        if column.finite_values.min() < 0 or (target.is_integer and not column.is_integer):
            continue
        subtotal = total + np.nan_to_num(column.numbers)
        if (subtotal > values * (1 + 1e-9)).any():
            continue
        is_additive = _has_unit_slope(subtotal, values) and _is_bound_significant(subtotal, values)
        is_strong = search.get_r2(column) >= thresholds.NOISY_PROXY_R2
        if is_additive or (is_strong and _is_heteroscedastic(column.numbers, values)):
            total, parts = subtotal, [*parts, column.name]
    r2 = max(compute_correlation(total, values), 0) ** 2
    if r2 >= thresholds.STRONG_FEATURE_R2 and _is_bound_significant(total, values):
        subject = f"The sum of {format_names(parts)}" if len(parts) > 1 else parts[0]
        reason = f"{subject} explains {format_percent(r2)} of {target.name}"
        reason += " and, like a component, never exceeds it"
        plotted = ColumnProfile.from_values(" + ".join(parts), total)
        yield LeakSignal((*parts,), "suspect", reason, plotted=plotted, expand_to_correlated=False)


def find_dominant_feature(search: LeakSearch) -> Iterator[LeakSignal]:
    for column in _select_predictive_columns(search, thresholds.STRONG_FEATURE_R2)[:1]:
        if _is_dominant(search, column) and not search.is_constant_within_id(column):
            reason = f"{_describe_r2(search, column)}, more than any other"
            yield LeakSignal((column.name,), "note", reason)


def _select_predictive_columns(search: LeakSearch, min_r2: float) -> list[ColumnProfile]:
    predictive = (c for c in search.measurements if search.is_predictive(c, min_r2))
    return [c for c in predictive if not is_id_column(c) and search.follows_target_changes(c)]


def _resembles_label(search: LeakSearch, column: ColumnProfile) -> bool:
    return search.is_categorical and search.get_r2(column) >= thresholds.NOISY_PROXY_R2


def _contains_event_name(search: LeakSearch, column: ColumnProfile) -> bool:
    """Short names match by accident, so this needs a binary target and a strong column."""
    is_strong = search.get_r2(column) >= thresholds.STRONG_FEATURE_R2
    is_binary = search.context.task == "binary"
    return (
        is_strong and is_binary and column_names.has_affixed_name(column.name, search.target.name)
    )


def _describe_r2(search: LeakSearch, column: ColumnProfile) -> str:
    share = format_percent(search.get_r2(column))
    return f"{column.name} alone explains {share} of {search.target.name}"


def _is_dominant(search: LeakSearch, column: ColumnProfile) -> bool:
    candidates = [
        c for c in search.measurements if c.is_number or c.distinct_count < 0.02 * len(c.codes)
    ]
    if search.get_r2(column) < 0.6 * max(map(search.get_r2, candidates), default=0):
        return False
    collinear = [
        c.name
        for c in candidates[:20]
        if abs(compute_correlation(c.quantiles, column.quantiles)) > 0.9
    ]
    surrogate = search.context.surrogate
    reduced_r2 = surrogate.compute_r2(excluded_columns=[column.name, *collinear])
    return reduced_r2 <= (1 - thresholds.DOMINANT_FEATURE_SHARE) * surrogate.compute_r2()


def _is_bound_significant(part: Array, total: Array) -> bool:
    """Whether a random pairing of the rows would often violate `part <= total`."""
    expected_violations = np.searchsorted(np.sort(total), part).mean()
    return bool(expected_violations >= max(5, 0.01 * len(total)))


def _has_unit_slope(part: Array, total: Array) -> bool:
    """Whether the regression of `total` on `part` has a slope of 1."""
    slope = np.cov(part, total)[0, 1] / part.var(ddof=1)
    error = np.std(total - part) / part.std() / np.sqrt(len(part))
    return bool(abs(slope - 1) < 0.1 + 3 * error)


def _is_heteroscedastic(part: Array, total: Array) -> bool:
    """Whether the residuals grow with `total`, as when `part` is a varying share of it."""
    is_finite = ~np.isnan(part)
    part, total = part[is_finite], total[is_finite]
    residuals = np.abs(part - np.polyval(np.polyfit(total, part, 1), total))
    return compute_correlation(residuals, total) > 0.25 and compute_correlation(part, total) > 0
