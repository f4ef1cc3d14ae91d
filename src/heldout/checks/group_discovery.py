"""Tests of which candidate keys identify entities that a model can recognise."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np

from heldout.checks.context import CheckContext
from heldout.keys.components import link_rows
from heldout.keys.factorize import MISSING
from heldout.keys.group import GroupKey
from heldout.keys.partitions import KEY
from heldout.profiling import column_names, thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.effect import Effect, measure_memorization
from heldout.profiling.group_candidates import are_sizes_balanced, is_balanced_id
from heldout.profiling.key_values import encode_group_key
from heldout.profiling.sample import get_sample_size, hash_to_uniform, load_sample
from heldout.profiling.significance import (
    RowPairs,
    combine_codes,
    compute_icc,
    compute_information_shares,
    is_constant_within,
    is_significant,
    pair_within_groups,
)
from heldout.profiling.target import assign_bins, compute_bin_means, compute_correlation
from heldout.similarity.view import build_row_view
from heldout.tables.engines.base import Array
from heldout.tables.table import ROW

_MIN_PAIRS = 300
_PREDICTION_BINS = 5
_MAX_CATEGORICAL_COLUMNS = 8


@dataclass(frozen=True, eq=False)
class Grouping:
    """A group key, with the `context` whose sample it was tested on; no `effect` if declared."""

    key: GroupKey
    constant_features: tuple[str, ...]
    context: CheckContext
    effect: Effect | None = None
    is_declared: bool = False
    uses_features: bool = True

    @property
    def strength(self) -> float:
        """The ICC, weighted by the share of rows in groups of two or more."""
        codes = encode_group_key(self.key, self.context.sample)
        is_grouped = (codes != MISSING) & (np.bincount(codes + 1)[codes + 1] > 1)
        coverage = is_grouped.mean() if self.context.sample.fraction == 1 else 1
        return float(self.effect.correlation * coverage) if self.effect else 0.0


def profile_declared_key(context: CheckContext, key: GroupKey) -> Grouping:
    context = resample_whole_groups(context, key)
    pairs = pair_within_groups(encode_group_key(key, context.sample))
    return Grouping(key, _find_constant_features(context, key, pairs), context, is_declared=True)


def link_groupings(context: CheckContext, groupings: Sequence[Grouping]) -> Array | None:
    """Return the connected components of the sample's rows under all of `groupings`."""
    codes = [encode_group_key(grouping.key, context.sample) for grouping in groupings]
    return link_rows(*codes) if codes else None


def find_groupings(
    context: CheckContext,
    keys: Iterable[GroupKey],
    known: Sequence[Grouping],
    periods: Array | None,
    are_ids: bool,
    panel_entities: Collection[str] = (),
) -> list[Grouping]:
    """Return one grouping per entity. Pairs of rows within one of `periods` are excluded."""
    keys = list(keys)
    contexts = {key: resample_whole_groups(context, key) if are_ids else context for key in keys}
    test_count, selected = len(keys), list[Grouping]()
    while keys:
        others = [*known, *selected]
        evaluated = (
            _evaluate_id(contexts[key], key, others, key.name in panel_entities, test_count)
            if are_ids
            else _evaluate_value_key(context, key, periods, test_count)
            for key in keys
        )
        if not (groupings := [grouping for grouping in evaluated if grouping]):
            break
        selected.append(_select_best_grouping(groupings))
        # Only another id can be a second entity; other keys just correlate with the first.
        used_columns = set(selected[-1].key.columns)
        keys = [g.key for g in groupings if are_ids and used_columns.isdisjoint(g.key.columns)]
    return selected


def choose_groupings(by_id: Sequence[Grouping], by_value: Sequence[Grouping]) -> list[Grouping]:
    """Add a key found `by_value` only if it is another entity, 1.5 times as strong as any id."""
    if not (by_id and by_value):
        return [*by_id, *by_value]
    grouping, sample = by_value[0], by_value[0].context.sample
    first, second = pair_within_groups(encode_group_key(grouping.key, sample))
    id_codes = link_rows(*(encode_group_key(other.key, sample) for other in by_id))
    is_attribute = np.mean(id_codes[first] == id_codes[second]) > 0.5
    is_stronger = all(grouping.strength >= 1.5 * other.strength for other in by_id)
    return [grouping, *by_id] if is_stronger and not is_attribute else list(by_id)


def resample_whole_groups(context: CheckContext, key: GroupKey) -> CheckContext:
    """Resample by `key` if the row sample has too few pairs within its groups."""
    sample, table = context.sample, context.table
    if sample.fraction == 1:
        return context
    if len(pair_within_groups(encode_group_key(key, sample))[0]) >= _MIN_PAIRS:
        return context
    keyed = key.to_frame(table)
    seeds = keyed.filter(hash_to_uniform(nw.col(ROW)) < 1000 / context.row_count).select(KEY)
    members = keyed.join(seeds, on=KEY, how="semi").sort(ROW).head(get_sample_size(table))
    members = table.engine.cache(members.select(ROW, KEY))
    counts = members.select(nw.len(), nw.col(KEY).n_unique())
    ((row_count, group_count),) = table.engine.fetch_rows(counts)
    if row_count - group_count < thresholds.MIN_GROUPS_SUPPORTED:
        return context
    labelled = table.frame
    if context.target is not None:
        labelled = labelled.filter(~table.col(context.target).is_null())
    frame = labelled.join(members, on=ROW, how="semi")
    return replace(context, sample=load_sample(table, frame, row_count / context.row_count))


def _evaluate_id(
    context: CheckContext,
    key: GroupKey,
    known: Sequence[Grouping],
    is_panel_entity: bool,
    test_count: int,
) -> Grouping | None:
    """Test a key that its name, its format or a panel marks as an id."""
    codes = encode_group_key(key, context.sample)
    if not (group_count := _count_testable_groups(codes)):
        return None
    # A few codes with a neutral name can be categories.
    has_id_name = column_names.is_id_name(key.name) or column_names.is_cluster_name(key.name)
    is_doubtful = known or not (
        has_id_name or key.strip_patterns or group_count >= thresholds.MIN_GROUPS_UNSUPPORTED
    )
    min_icc = thresholds.MIN_ICC_SUPPORTED if is_doubtful else thresholds.MIN_ICC_ID
    excluded_codes = link_groupings(context, known)
    residuals = context.surrogate.cross_validate_residuals(codes)
    effect = _measure_effect(context, key, codes, residuals, excluded_codes, test_count)
    uses_features = bool(effect and effect.correlation >= min_icc)
    if not uses_features:
        # Lagged and slowly changing features identify a panel's entities, and so hide their effect.
        if not (is_panel_entity or _is_numbered_by_class(context, key, codes)):
            return None
        effect = _measure_target_effect(context, codes, excluded_codes, test_count)
    if not effect:
        return None
    constant_features = _find_constant_features(context, key, pair_within_groups(codes))
    return Grouping(key, constant_features, context, effect, uses_features=uses_features)


def _evaluate_value_key(
    context: CheckContext, key: GroupKey, periods: Array | None, test_count: int
) -> Grouping | None:
    """Test a key that only repeats, and so can also be a category or a measurement."""
    codes = encode_group_key(key, context.sample)
    is_balanced = len(key.columns) == 1 and is_balanced_id(context.sample[key.columns[0]])
    if not _count_testable_groups(codes) or not (is_balanced or _passes_screening(context, codes)):
        return None
    pairs, sizes = pair_within_groups(codes), np.bincount(codes + 1)[1:]
    constant_features = _find_constant_features(context, key, pairs)
    if _is_numbered_by_class(context, key, codes) and (
        effect := _measure_target_effect(context, codes, periods, test_count)
    ):
        return Grouping(key, constant_features, context, effect, uses_features=False)
    min_icc = _get_min_icc(context, key, constant_features, sizes[sizes > 0], pairs)
    if min_icc > 1:
        return None
    residuals = context.surrogate.cross_validate_residuals(codes)
    is_placeholder = _has_dominant_group(sizes) & (codes == sizes.argmax())
    tested_codes = np.where(is_placeholder, MISSING, codes)
    effect = _measure_effect(context, key, tested_codes, residuals, periods, test_count)
    if not effect or effect.correlation < min_icc or effect.drop < thresholds.MIN_SCORE_DROP:
        return None
    if _has_smooth_effect(context, key, codes, residuals, effect):
        return None
    if _are_near_duplicates(context, pairs):
        return None
    return Grouping(key, constant_features, context, effect)


def _count_testable_groups(codes: Array) -> int:
    """Return the number of groups with several rows; 0 if they are few or one holds most rows."""
    sizes = np.bincount(codes + 1)[1:]
    count = int(np.count_nonzero(sizes > 1))
    return count if count >= thresholds.MIN_GROUPS_ID and sizes.max() <= 0.6 * len(codes) else 0


def _is_numbered_by_class(context: CheckContext, key: GroupKey, codes: Array) -> bool:
    """Whether each id has one class. As a feature, such an id can leave no errors to test."""
    target = context.target_profile
    return (
        target.is_categorical
        and len(key.columns) == 1
        and is_balanced_id(context.sample[key.columns[0]])
        and is_constant_within(target.column, pair_within_groups(codes))
    )


def _measure_effect(
    context: CheckContext,
    key: GroupKey,
    codes: Array,
    residuals: Array,
    excluded_codes: Array | None,
    test_count: int,
) -> Effect | None:
    """Return the stronger significant effect: of the group, or of its interaction with features."""
    effects = [measure_memorization(residuals, codes, excluded_codes)]
    if len(key.columns) == 1 and (
        column_names.is_id_name(key.name) or is_balanced_id(context.sample[key.columns[0]])
    ):
        effects.append(_measure_interaction(context, codes, residuals, excluded_codes))
    significant = (e for e in effects if e.drop > 0 and is_significant(e.p_value, test_count))
    return max(significant, key=lambda effect: effect.correlation, default=None)


def _measure_target_effect(
    context: CheckContext, codes: Array, excluded_codes: Array | None, test_count: int
) -> Effect | None:
    """Return the effect on a model without features, if it is strong."""
    effect = measure_memorization(context.target_profile.matrix, codes, excluded_codes)
    is_strong = effect.correlation >= thresholds.MIN_ICC_UNSUPPORTED
    return effect if is_strong and is_significant(effect.p_value, test_count) else None


def _has_dominant_group(sizes: Array) -> bool:
    """Whether one group, such as a placeholder's, is three times as large as any other."""
    return bool(sizes.max() > 3 * np.sort(sizes)[-2])


def _measure_interaction(
    context: CheckContext, codes: Array, residuals: Array, excluded_codes: Array | None
) -> Effect:
    """Measure the effect among rows with similar predictions.

    This detects an interaction, such as a speaker's own pronunciation of each vowel.
    """
    predicted = context.target_profile.matrix - residuals
    if predicted.shape[1] > 1:
        bins = predicted.argmax(axis=1)
    else:
        bins = assign_bins(ColumnProfile.from_values("", predicted[:, 0]), _PREDICTION_BINS)
    bin_means = np.transpose([compute_bin_means(bins, output) for output in residuals.T])
    return measure_memorization(residuals - bin_means, combine_codes(codes, bins), excluded_codes)


def _passes_screening(context: CheckContext, codes: Array) -> bool:
    """Skip the refit if neither the target nor the in-sample residuals correlate in groups."""
    matrices = context.target_profile.matrix, context.surrogate.residuals
    return any(
        compute_icc(m, codes).correlation > thresholds.MIN_ICC_SUPPORTED / 2 for m in matrices
    )


def _find_constant_features(
    context: CheckContext, key: GroupKey, pairs: RowPairs
) -> tuple[str, ...]:
    """Return the features that are constant within groups, and so identify them."""
    if not len(pairs[0]):
        return ()
    columns = (c for c in context.sample.get_columns(context.features) if c.name not in key.columns)
    informative = (c for c in columns if (1 - c.collision_probability) * len(pairs[0]) >= 10)
    return tuple(c.name for c in informative if is_constant_within(c, pairs))


def _get_min_icc(
    context: CheckContext,
    key: GroupKey,
    constant_features: Sequence[str],
    sizes: Array,
    pairs: RowPairs,
) -> float:
    """Return the ICC that a key with no id name or format needs; infinite for a category."""
    columns = context.sample.get_columns(key.columns)
    is_full_table = context.sample.fraction == 1
    equal_sizes = is_full_table and are_sizes_balanced(sizes)
    constant_target = is_constant_within(context.target_profile.column, pairs)
    # Categories and rounded measurements have a few very common values; entities do not.
    is_skewed = sizes @ sizes / sizes.sum() > 2.5 * sizes.mean()
    if len(columns) > 1:
        # Categorical columns often determine each other in valid tables.
        continuous_count = sum(c.is_number and c.distinct_count > 12 for c in columns)
        is_supported = continuous_count >= 2 or equal_sizes
        if not (continuous_count or equal_sizes or _has_sparse_combinations(columns, pairs)):
            return np.inf
    else:
        features = context.sample.get_columns(constant_features)
        attribute_count = sum(not _is_recoding(feature, columns[0]) for feature in features)
        is_supported = attribute_count >= 2 or (_has_excess_precision(columns[0]) and not is_skewed)
    typical_sizes = sizes[sizes < sizes.max()] if _has_dominant_group(sizes) else sizes
    if is_full_table and typical_sizes[typical_sizes > 1].sum() < 0.6 * typical_sizes.sum():
        return np.inf
    is_supported = is_supported or equal_sizes or constant_target
    # A number with repeated values is a measurement, unless the table's structure says otherwise.
    if len(columns) == 1 and not columns[0].is_nominal and (is_skewed or not is_supported):
        return np.inf
    if is_supported and len(sizes) >= thresholds.MIN_GROUPS_SUPPORTED:
        return thresholds.MIN_ICC_UNSUPPORTED if is_skewed else thresholds.MIN_ICC_SUPPORTED
    is_arbitrary = len(columns) == 1 and _has_arbitrary_codes(columns[0])
    is_category = is_skewed and not is_arbitrary
    is_category |= any(column_names.is_category_name(c.name) for c in columns if len(columns) == 1)
    is_small = (
        sizes.sum() <= thresholds.SMALL_TABLE_ROWS and sizes.mean() <= thresholds.MIN_CATEGORY_ROWS
    )
    min_groups = thresholds.MIN_GROUPS_SUPPORTED if is_small else thresholds.MIN_GROUPS_UNSUPPORTED
    return np.inf if is_category or len(sizes) < min_groups else thresholds.MIN_ICC_UNSUPPORTED


def _has_sparse_combinations(columns: Sequence[ColumnProfile], pairs: RowPairs) -> bool:
    """Whether few combinations occur, although the columns are pairwise independent."""
    rows = np.setdiff1d(np.arange(len(columns[0].codes)), pairs[1])
    columns = [column.take(rows) for column in columns]
    if not 3 <= len(columns) <= _MAX_CATEGORICAL_COLUMNS:
        return False
    possible_count = np.prod([1 / max(c.collision_probability, 1 / len(rows)) for c in columns])
    return bool(compute_information_shares(columns).min() >= 0.7 and possible_count > 5 * len(rows))


def _has_arbitrary_codes(column: ColumnProfile) -> bool:
    """Whether values are integers with no dominant or round value and no smooth frequencies."""
    counts = column.counts[: column.distinct_count]
    if not (column.is_integer and column.is_nominal) or counts.max() > 0.2 * counts.sum():
        return False
    autocorrelation = compute_correlation(np.log(counts[1:]), np.log(counts[:-1]))
    return autocorrelation < 0.3 and np.mean(column.finite_values % 5 == 0) < 0.5


def _has_excess_precision(column: ColumnProfile) -> bool:
    """Whether values are sparse at their precision, so that rounding does not explain ties."""
    steps = np.diff(np.unique(column.finite_values))
    return column.is_number and bool(len(steps) and np.median(steps) > 5 * steps.min())


def _is_recoding(feature: ColumnProfile, key: ColumnProfile) -> bool:
    """Whether `feature` is nearly monotonic in `key`, as an age band is in age."""
    return key.is_number and abs(compute_correlation(feature.quantiles, key.quantiles)) > 0.8


def _has_smooth_effect(
    context: CheckContext, key: GroupKey, codes: Array, residuals: Array, effect: Effect
) -> bool:
    """Whether adjacent values have correlated residuals too, as in a measurement."""
    if len(key.columns) > 1 or not context.sample[key.columns[0]].is_number:
        return False
    merged = (np.where(codes == MISSING, MISSING, (codes + shift) // 2) for shift in (0, 1))
    adjacent_icc = np.mean([compute_icc(residuals, pair, codes).correlation for pair in merged])
    return bool(adjacent_icc > effect.correlation / 2)


def _are_near_duplicates(context: CheckContext, pairs: RowPairs) -> bool:
    """Whether every column is unchanged in most `pairs`, unlike repeated measurements."""
    view = build_row_view(context.table, context.measurements)
    return view is not None and all(field.is_changed(pairs).mean() < 0.5 for field in view.fields)


def _select_best_grouping(groupings: Sequence[Grouping]) -> Grouping:
    """Among keys of similar strength, prefer an id-like column, then a composite key."""
    strengths = {grouping: grouping.strength for grouping in groupings}
    best = max(strengths.values())

    def get_priority(grouping: Grouping) -> tuple[bool, ...]:
        column, *other_columns = grouping.context.sample.get_columns(grouping.key.columns)
        is_close = strengths[grouping] >= 0.85 * best
        is_id_like = not other_columns and (column.is_nominal or column.name.lower().endswith("id"))
        # A composite key always gains a little by subdividing an id's groups.
        is_in_composite = any(
            column.name in g.key.columns for g in groupings if len(g.key.columns) > 1
        )
        is_competitive = is_close or (is_in_composite and strengths[grouping] >= 0.5 * best)
        is_whole_column = not grouping.key.strip_patterns
        has_id_name = column_names.is_id_name(column.name)
        return (
            is_id_like and is_competitive,
            is_close,
            is_whole_column,
            has_id_name,
            bool(other_columns),
        )

    return max(groupings, key=lambda grouping: (get_priority(grouping), strengths[grouping]))
