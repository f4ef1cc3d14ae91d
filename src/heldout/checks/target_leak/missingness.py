"""Columns that reveal the target by a missing value, a placeholder or a word."""

import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.core.report import Severity
from heldout.core.text import format_percent
from heldout.profiling import thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.target import compute_correlation
from heldout.tables.engines.base import Array

_MIN_PLACEHOLDER_ROWS = 5
_MAX_TEXTS = 2_000
_PLACEHOLDERS = ("", "none", "unknown", "na", "n/a")


def find_informative_missingness(search: LeakSearch) -> Iterator[LeakSignal]:
    for column in search.columns:
        signals = (_test_missing_mask(search, column, *m) for m in _generate_missing_masks(column))
        if signal := next(filter(None, signals), None) or _find_label_word(search, column):
            yield signal


def _generate_missing_masks(column: ColumnProfile) -> Iterator[tuple[Array, bool]]:
    """Yield masks of absent values, and whether absence is certain: a zero can be a value."""
    if column.missing.any():
        infinite = np.isinf(column.values if column.is_number else column.numbers)
        yield from ((mask, True) for mask in (infinite, column.missing & ~infinite))
    if column.distinct_count < 3:
        return
    counts = column.counts[: column.distinct_count]
    mode = int(counts.argmax())
    for code in dict.fromkeys((mode, 0, column.distinct_count - 1)):
        rows = column.codes == code
        if counts[code] < _MIN_PLACEHOLDER_ROWS:
            continue
        if _is_placeholder(column, rows):
            yield rows, True
        elif code == mode and counts[code] > 3 * np.median(counts):
            yield rows, False


def _is_placeholder(column: ColumnProfile, rows: Array) -> bool:
    """Whether `rows` hold a sentinel, such as -1 among counts or 9999 among ages."""
    if column.is_text:
        return column.format_value(int(rows.argmax())).strip(" -?.").lower() in _PLACEHOLDERS
    value, others = column.numbers[rows][0], column.numbers[~rows & ~column.missing]
    distance = max(others.min() - value, value - others.max())
    # Among a few values, one is often far from the rest.
    can_be_sentinel = column.distinct_count >= 8 or set(f"{abs(value):g}") == {"9"}
    negative = value < 0 <= others.min() and column.distinct_count >= 4
    return bool((can_be_sentinel and distance > np.ptp(others)) or negative)


def _test_missing_mask(
    search: LeakSearch, column: ColumnProfile, is_missing: Array, is_certain: bool
) -> LeakSignal | None:
    if min(is_missing.sum(), (~is_missing).sum()) < 2:
        return None
    profile, target, example = search.profile, search.target, int(is_missing.argmax())
    indicator = ColumnProfile.from_values(column.name, is_missing)
    score = profile.score_bins(indicator.codes)
    # The mode of a low-cardinality column is usually an ordinary value.
    is_label_proxy = profile.is_categorical and score.value >= thresholds.LABEL_PROXY_R2
    is_candidate = is_certain or is_label_proxy or column.distinct_count >= 8
    if not (is_candidate and search.is_significant(score.p_value, indicator)):
        return None
    missing_label = column.format_value(example)
    present_label = "filled" if missing_label == "missing" else f"not {missing_label}"
    labels = np.array([present_label, missing_label], object)[is_missing.astype(int)]
    plotted = ColumnProfile.from_values(column.name, labels)
    missing_filter = search.build_equality_filter(column, example)
    sides = [(~is_missing, f"is {present_label}", ~missing_filter)]
    sides += [(is_missing, f"is {missing_label}", missing_filter)] * is_certain
    is_exact = is_certain and score.value >= thresholds.NEAR_PROXY_R2
    severity: Severity = "leak" if is_exact else "suspect"
    if profile.is_categorical and (is_certain or score.value >= thresholds.STRONG_FEATURE_R2):
        for rows, state, row_filter in sides:
            if (row := _find_pure_class_row(search, indicator, rows)) is not None:
                is_pure = (target.codes[rows] == target.codes[row]).all()
                outcome = f"{'always' if is_pure else 'nearly always'} {target.format_value(row)}"
                reason = f"Where {column.name} {state}, {target.name} is {outcome}"
                matching_rows = row_filter & search.build_equality_filter(target, row)
                return LeakSignal((column.name,), severity, reason, matching_rows, plotted)
    is_strong = score.value >= thresholds.STRONG_FEATURE_R2
    separates = _separates_target(search, is_missing)
    # Missingness often marks rows with lower amounts, which is valid if the ranges overlap.
    explains = is_strong if profile.is_categorical else score.value >= thresholds.NOISY_PROXY_R2
    if is_label_proxy or (is_certain and (explains or separates)) or (is_strong and separates):
        share = format_percent(score.value)
        reason = f"Whether {column.name} is {missing_label} explains {share} of {target.name}"
        return LeakSignal((column.name,), severity, reason, plotted=plotted)
    return None


def _find_pure_class_row(search: LeakSearch, indicator: ColumnProfile, rows: Array) -> int | None:
    """Return a row of the class that nearly all `rows` have, if they are 10% of that class."""
    target = search.target
    counts = np.bincount(target.codes[rows], minlength=target.distinct_count)
    best = int(counts.argmax())
    base_rate, exception_count = target.counts[best] / len(rows), int(rows.sum() - counts[best])
    max_exceptions = (1 - thresholds.MIN_CLASS_PURITY) * (1 - base_rate) * rows.sum()
    if exception_count > max_exceptions or counts[best] < 0.1 * target.counts[best]:
        return None
    log_p_value = counts[best] * math.log(base_rate) + exception_count * math.log(20 * math.e)
    significant = search.is_significant(math.exp(min(log_p_value, 0)), indicator)
    return int(np.argmax(target.codes == best)) if significant else None


def _separates_target(search: LeakSearch, is_missing: Array) -> bool:
    """Whether a numeric target is nearly always higher, or always lower, where `is_missing`."""
    if search.is_categorical or not 0.05 <= is_missing.mean() <= 0.95:
        return False
    quantiles = search.target.quantiles
    return bool(abs(quantiles[is_missing].mean() - quantiles[~is_missing].mean()) > 0.495)


def _find_label_word(search: LeakSearch, column: ColumnProfile) -> LeakSignal | None:
    if not (column.is_text and column.distinct_count > 12 and search.is_categorical):
        return None
    texts = column.values[:_MAX_TEXTS].tolist()
    word_sets = [set(re.findall(r"[^\W\d_]+", (text or "")[:1000].lower())) for text in texts]
    labels = search.target.codes[:_MAX_TEXTS]
    counts = Counter(word for words in word_sets for word in words)
    for word in sorted(counts, key=lambda word: (-counts[word], word))[:60]:
        present = np.array([word in words for words in word_sets])
        row = int(np.argmax(labels == np.bincount(labels[present]).argmax()))
        r2 = compute_correlation(present.astype(float), (labels == labels[row]).astype(float)) ** 2
        indicator = ColumnProfile.from_values(f"{word!r} in {column.name}", present)
        if r2 >= thresholds.LABEL_PROXY_R2 and counts[word] >= 15:
            target = search.target
            reason = f"The word {word!r} in {column.name} marks the rows where {target.name} is"
            reason += f" {target.format_value(row)}"
            return LeakSignal((column.name,), "suspect", reason, plotted=indicator)
    return None
