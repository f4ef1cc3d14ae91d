"""Selection of the time key, by the effect of respecting each candidate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout.checks.context import CheckContext
from heldout.keys.factorize import MISSING
from heldout.keys.time import TimeKey
from heldout.profiling import column_names, thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.effect import Effect, measure_memorization
from heldout.profiling.key_values import profile_time_key
from heldout.profiling.significance import compute_icc, is_significant
from heldout.profiling.target import compute_bin_means, compute_correlation, compute_normal_scores
from heldout.profiling.time_detection import detect_epoch_unit, is_event_time
from heldout.tables.engines.base import Array


@dataclass(frozen=True)
class TimeEffect:
    """The effect of keeping periods apart. Lagged features can hide it, unless withheld."""

    effect: Effect
    uses_features: bool


def select_time_key(
    context: CheckContext, candidates: Sequence[TimeKey], groups: Array | None
) -> tuple[TimeKey, TimeEffect] | None:
    """Select the candidate in which rows of different `groups` inform each other most."""
    times = {key: profile_time_key(key, context.sample) for key in candidates}
    significant = []
    for key, time in times.items():
        withheld: set[str] = set()
        if is_event := is_event_time(key, time, groups):
            # Withhold correlated keys too: a year feature would absorb the trend in a date.
            correlated = [
                k for k in times if compute_correlation(times[k].quantiles, time.quantiles) > 0.8
            ]
            withheld = {name for other in (key, *correlated) for name in other.columns}
        elif len(key.columns) == 1 and time.distinct_count < thresholds.MIN_GROUPS_SUPPORTED:
            continue
        elif groups is not None and not column_names.is_calendar_part_name(key.name):
            continue  # Elapsed time within a group, such as hours since a dose.
        # Without a year, the effect of the month is a season, which a model may learn.
        has_season = not is_event and len(key.columns) > 1
        seasons = context.sample[key.columns[0]].codes if has_season else None
        if effect := _measure_time_effect(
            context, time, is_event, withheld, groups, seasons, len(times)
        ):
            significant.append((key, effect))
    return max(
        significant,
        key=lambda item: (get_time_priority(item[0]), item[1].effect.correlation),
        default=None,
    )


def _measure_time_effect(
    context: CheckContext,
    time: ColumnProfile,
    is_event: bool,
    withheld: set[str],
    groups: Array | None,
    seasons: Array | None,
    candidate_count: int,
) -> TimeEffect | None:
    """Return the strongest significant effect among short, medium and long periods."""
    row_count = len(context.sample)
    scales = [assign_periods(time, n) for n in (row_count // 4, int(row_count**0.5), 5)]
    min_icc = thresholds.MIN_ICC_TIME if is_event else thresholds.MIN_ICC_SUPPORTED
    min_drop = 0 if is_event else thresholds.MIN_SCORE_DROP
    target = context.target_profile.matrix
    errors = context.surrogate.cross_validate_residuals(scales[0], withheld)
    if seasons is not None:
        errors = errors - np.transpose([compute_bin_means(seasons, output) for output in errors.T])
    models = [(True, errors)]
    if is_event:
        models.append((False, target))
    if is_event and groups is not None:
        # Large differences between groups hide a trend that they share.
        group_means = np.transpose([compute_bin_means(groups, output) for output in target.T])
        models.append((False, target - group_means))
    for uses_features, residuals in models:
        effects = [
            effect
            for effect in (measure_memorization(residuals, periods, groups) for periods in scales)
            if effect.correlation >= min_icc
            and effect.drop > min_drop
            and is_significant(effect.p_value, len(scales) * candidate_count)
        ]
        if effects:
            return TimeEffect(max(effects, key=lambda effect: effect.drop), uses_features)
    return None


def is_out_of_order(key: TimeKey, context: CheckContext) -> bool:
    """Whether a fold has a test row that is strictly earlier than one of its training rows."""
    times = profile_time_key(key, context.sample).numbers
    folds = context.split.get_fold_indices(context.sample.parts) if context.split else []
    return any(
        np.nanmin(times[test], initial=np.inf) < np.nanmax(times[train], initial=-np.inf)
        for train, test in folds
    )


def get_time_priority(time_key: TimeKey) -> int:
    """Rank dates above calendar parts, those above plain numbers, and outcome dates last."""
    name = time_key.name
    if column_names.is_post_outcome_name(name, False) or column_names.is_label_name(name):
        return -1
    return 0 if time_key.is_inferred_from_name else 1 if len(time_key.columns) > 1 else 2


def assign_periods(time: ColumnProfile, count: int) -> Array:
    """Return about `count` periods of equal row counts; equal times share a period."""
    return np.where(time.missing, MISSING, (time.quantiles * count).astype(int))


def find_time_proxies(time_key: TimeKey, context: CheckContext) -> tuple[str, ...]:
    """Return the ids and dates among the features whose order is that of `time_key`."""
    time = profile_time_key(time_key, context.sample)
    others = context.sample.get_columns(n for n in context.features if n not in time_key.columns)
    ordinals = (c for c in others if c.is_identifier or c.is_date or detect_epoch_unit(c))
    return tuple(
        c.name for c in ordinals if abs(compute_correlation(c.quantiles, time.quantiles)) > 0.99
    )


def is_time_series(time_key: TimeKey, context: CheckContext) -> bool:
    """Whether most numeric features are autocorrelated in `time_key`."""
    periods = assign_periods(profile_time_key(time_key, context.sample), len(context.sample) // 4)
    numbers = [c for c in context.measurements if c.is_number and c.name not in time_key.columns]
    scores = (compute_normal_scores(column)[:, None] for column in numbers[:10])
    correlations = [compute_icc(s, periods).correlation for s in scores]
    return bool(correlations and np.median(correlations) > 0.5)
