"""Single columns that are the target recoded, rescaled, binned, averaged or with noise."""

import math
from collections.abc import Iterator

import narwhals as nw
import numpy as np

from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.core.text import format_percent
from heldout.profiling import column_names, thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.group_candidates import is_balanced_id, is_id_column
from heldout.profiling.significance import (
    combine_codes,
    compute_permutation_p_value,
    is_significant,
    pair_within_groups,
)
from heldout.profiling.target import TargetProfile, compute_bin_means, compute_correlation


def find_exact_proxies(search: LeakSearch) -> Iterator[LeakSignal]:
    for column in search.measurements:
        if search.get_r2(column) > 0.2 and (signal := _test_exact_proxy(search, column)):
            yield signal


def find_noisy_proxies(search: LeakSearch) -> Iterator[LeakSignal]:
    for column in search.measurements:
        if search.is_categorical and is_balanced_id(column):
            continue  # Ids numbered by class are groups, not proxies.
        if search.is_predictive(column, thresholds.NOISY_PROXY_R2):
            if signal := _test_noisy_proxy(search, column):
                yield signal
        elif search.get_r2(column) > 0 and (signal := _test_target_encoding(search, column)):
            yield signal


def _test_exact_proxy(search: LeakSearch, column: ColumnProfile) -> LeakSignal | None:
    name, target, profile = column.name, search.target, search.profile
    if not profile.is_categorical and _resembles_group_id(search, column):
        return None
    count = len(target.counts)
    if len(column.counts) == count == combine_codes(column.codes, target.codes).max() + 1:
        # An exact match is conclusive on few rows, so it has a looser significance level.
        p_value = compute_permutation_p_value(target.counts, math.lgamma(count + 1))
        if p_value * len(search.columns) < 0.1 and count <= 50:
            reason = f"{name} is {target.name}, recoded"
            return LeakSignal((name,), "leak", reason, _build_mapping_filter(search, column))
    if profile.is_categorical and _has_low_cardinality(search, column):
        score = profile.score_bins(column.codes)
        is_exact = score.value >= thresholds.EXACT_PROXY_R2
        if is_exact and search.is_significant(score.p_value, column):
            reason = f"Each value of {name} stands for one value of {target.name}"
            return LeakSignal((name,), "leak", reason, _build_mapping_filter(search, column))
    is_monotonic = _compute_monotonic_r2(search, column) >= thresholds.EXACT_PROXY_R2
    if is_monotonic and (relation := _describe_exact_relation(column, target)):
        # Any two series that only rise are monotonic functions of each other.
        if not search.follows_target_changes(column):
            return None
        signal = LeakSignal((name,), "leak", f"{name} {relation} {target.name}")
        return signal if search.is_predictive(column) or len(column.finite_values) >= 8 else None
    if not profile.is_categorical and _is_binning(search, target, column):
        return LeakSignal(
            (name,), "suspect", f"Each value of {name} covers one range of {target.name}"
        )
    return None


def _describe_exact_relation(column: ColumnProfile, target: ColumnProfile) -> str | None:
    """Name the relation that holds, up to rounding, in 99% of rows. A high R2 proves none."""
    is_finite = ~np.isnan(column.numbers + target.numbers)
    x, y = column.numbers[is_finite], target.numbers[is_finite]
    if target.is_number and np.isclose(x, y, rtol=1e-6, atol=0).mean() >= 0.99:
        return "equals"
    scaled_x, scaled_y = (values / np.abs(values).max() for values in (x, y))
    centred_x = scaled_x - scaled_x.mean()
    errors = (
        scaled_y - scaled_y.mean() - centred_x * (centred_x @ scaled_y) / (centred_x @ centred_x)
    )
    if np.quantile(np.abs(errors), 0.99) * np.abs(y).max() <= 1e-4 * target.typical_difference:
        return "is a linear function of"
    signed = x * np.sign(compute_correlation(column.quantiles[is_finite], y))
    order = np.lexsort((signed, y))
    inversion_count = np.count_nonzero(np.diff(signed[order]) < 0)
    step_count = min(column.distinct_count, target.distinct_count)
    return "is a monotonic function of" if inversion_count <= 0.02 * step_count else None


def _test_noisy_proxy(search: LeakSearch, column: ColumnProfile) -> LeakSignal | None:
    name, target, r2 = column.name, search.target, search.get_r2(column)
    if column_names.is_lagged_name(name) or not search.follows_target_changes(column):
        return None
    if column.is_text and not _has_low_cardinality(search, column, 50):
        return None
    if _resembles_group_id(search, column):
        return None
    if search.is_categorical:
        if column.distinct_count == target.distinct_count or _shares_labels(column, target):
            if r2 < thresholds.NEAR_PROXY_R2 - 0.1 and _are_mismatches_predictable(search, column):
                return None
            reason = f"{name} matches {target.name}, class for class, in most rows"
            return LeakSignal((name,), "suspect", reason, _build_mapping_filter(search, column))
        # With few rows in a class, a valid column can separate it by chance.
        chance_margin = 1 / target.counts.min()
        if 1 - chance_margin >= thresholds.NEAR_PROXY_R2 and _is_binning(search, column, target):
            reason = f"The classes of {target.name} are ranges of {name}, without exception"
            return LeakSignal((name,), "suspect", reason)
        r2 = max(r2 - chance_margin, _compute_monotonic_r2(search, column))
    if r2 >= thresholds.NEAR_PROXY_R2:
        reason = f"{name} alone explains {format_percent(r2)} of {target.name}"
    elif _is_target_plus_noise(search, column):
        reason = f"{name} is on the scale of {target.name}, and differs from it by unbiased noise"
    else:
        return None
    return LeakSignal((name,), "suspect", reason)


def _test_target_encoding(search: LeakSearch, column: ColumnProfile) -> LeakSignal | None:
    """A target encoding that includes the row's own label equals the mean target of its rows."""
    target = search.target
    if not column.is_number or column.distinct_count < 5 or search.context.task == "multiclass":
        return None
    labels = target.codes if search.is_categorical else target.numbers
    means = compute_bin_means(column.codes, labels)
    # Rows that equal their mean are uninformative: zeros equal the mean of zeros.
    is_informative = np.abs(means - labels) > 1e-9
    tolerance = 0.01 * min(means.std(), column.finite_values.std())
    matches = np.abs(means - column.numbers)[is_informative] <= tolerance
    if len(np.unique(column.codes[is_informative][matches])) < 4 or matches.mean() < 0.9:
        return None
    reason = f"{column.name} is the mean of {target.name} over rows that include the row itself"
    return LeakSignal((column.name,), "leak", reason)


def _has_low_cardinality(search: LeakSearch, column: ColumnProfile, max_count: int = 12) -> bool:
    """Whether `column` has too few values to be the id of groups with a constant target."""
    count, class_count = column.distinct_count, search.target.distinct_count * search.is_categorical
    if count > min(max(max_count, 2 * class_count), len(column.codes) / 3) or is_id_column(column):
        return False
    if search.is_categorical and count <= class_count + 2:
        return True
    if _resembles_group_id(search, column):
        return False
    pairs = pair_within_groups(column.codes)
    numbers = (c for c in search.measurements if c.is_number and c.distinct_count > 2)
    if any((c.codes[pairs[0]] == c.codes[pairs[1]]).all() for c in numbers if c is not column):
        return False
    return all(len(np.unique(codes)) > 2 * count for codes in search.id_codes)


def _resembles_group_id(search: LeakSearch, column: ColumnProfile) -> bool:
    """Whether `column` has many labels of a few rows each, uncorrelated with the target."""
    count = column.distinct_count
    if count < max(
        thresholds.MIN_GROUPS_SUPPORTED, len(column.codes) / thresholds.MIN_CATEGORY_ROWS
    ):
        return False
    if not column.is_nominal or search.context.task == "multiclass":
        return False
    return compute_correlation(column.quantiles, search.target.quantiles) ** 2 < 0.4


def _shares_labels(column: ColumnProfile, target: ColumnProfile) -> bool:
    return target.is_text and set(target.example_texts) <= set(column.example_texts)


def _are_mismatches_predictable(search: LeakSearch, column: ColumnProfile) -> bool:
    """A noisy copy differs from the target at random; a cause, where other features act."""
    others = [other for other in search.measurements if other is not column][:10]
    for code in np.argsort(-search.target.counts)[:3]:
        rows = np.flatnonzero(search.target.codes == code)
        mode = np.bincount(column.codes[rows]).argmax()
        mismatches = ColumnProfile.from_values(column.name, column.codes[rows] != mode)
        profile = TargetProfile(mismatches, "binary")
        scores = (profile.score_column(other.take(rows)) for other in others)
        if any(score.value > 0.05 and is_significant(score.p_value, 30) for score in scores):
            return True
    return False


def _compute_monotonic_r2(search: LeakSearch, column: ColumnProfile) -> float:
    """Return the R2 of a linear fit or, for a numeric target, of a fit on ranks."""
    target = search.target
    if not column.is_number or (target.is_text and target.distinct_count > 2):
        return 0.0
    if len(column.finite_values) < (30 if column.missing.mean() > 0.5 else 4):
        return 0.0
    by_value = compute_correlation(column.numbers, target.numbers) ** 2
    if search.is_categorical:
        return by_value
    quantiles = np.where(column.missing, np.nan, column.quantiles)
    by_rank = compute_correlation(quantiles, target.quantiles) ** 2
    # One extreme outlier makes any line fit, so the ranks must correlate too.
    return max(by_rank, by_value) if by_rank > 0.8 else by_rank


def _is_binning(search: LeakSearch, number: ColumnProfile, label: ColumnProfile) -> bool:
    """Whether each value of `label` covers one contiguous range of `number`."""
    if not number.is_number or label.distinct_count > min(30, number.distinct_count / 2):
        return False
    if column_names.is_calendar_part_name(label.name) or is_id_column(label):
        return False
    is_finite = ~(number.missing | label.missing)
    ordered = label.codes[is_finite][np.argsort(number.codes[is_finite], kind="stable")]
    counts = np.bincount(ordered)
    label_count = np.count_nonzero(counts)
    if np.count_nonzero(np.diff(ordered)) != label_count - 1 or is_finite.mean() < 0.5:
        return False
    p_value = compute_permutation_p_value(counts, math.lgamma(label_count + 1))
    return search.is_significant(p_value, label)


def _is_target_plus_noise(search: LeakSearch, column: ColumnProfile) -> bool:
    """Regressed on the target, a noisy copy has slope 1; a cause has the lower slope R2."""
    target = search.target
    if not column.is_number or (target.is_text and target.distinct_count > 2):
        return False
    is_finite = ~np.isnan(column.numbers + target.numbers)
    x, y = column.numbers[is_finite], target.numbers[is_finite]
    r2 = compute_correlation(x, y) ** 2
    if r2 < thresholds.NOISY_PROXY_R2:
        return False
    slope = np.cov(x, y)[0, 1] / y.var(ddof=1)
    noise = np.std(x - y) / math.sqrt(len(x))
    error = noise / y.std()
    is_unbiased = abs(np.mean(x - y)) < 3 * noise + 0.02 * y.std()
    excludes_cause = (
        search.is_categorical or slope - r2 > 2 * error or r2 > thresholds.LABEL_PROXY_R2 + 0.04
    )
    return bool(is_unbiased and abs(slope - 1) < 3 * error + 0.02 and excludes_cause)


def _build_mapping_filter(search: LeakSearch, column: ColumnProfile) -> nw.Expr | None:
    """Select the rows whose target is the most frequent one for their value of `column`."""
    if column.distinct_count > 50:
        return None
    codes = combine_codes(column.codes, search.target.codes)
    by_frequency = np.argsort(-np.bincount(codes)[codes], kind="stable")
    examples = by_frequency[np.unique(column.codes[by_frequency], return_index=True)[1]]
    equals = search.build_equality_filter
    conditions = (equals(column, row) & equals(search.target, row) for row in examples)
    return nw.any_horizontal(*conditions, ignore_nulls=False)
