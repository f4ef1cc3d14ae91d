"""Combinations of columns that determine a categorical target."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.checks.target_leak.thresholding import find_range_rule, find_thresholded_formula
from heldout.core.text import format_names, format_percent
from heldout.profiling import thresholds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.significance import (
    combine_codes,
    compute_kappa,
    compute_permutation_p_value,
    is_significant,
    pair_within_groups,
)
from heldout.tables.engines.base import Array

_SCREENING_ROWS = 200
_MAX_PAIR_COLUMNS = 30
_MAX_TRIPLE_COLUMNS = 14
_MAX_FLAGS = 8


def find_class_combinations(search: LeakSearch) -> Iterator[LeakSignal]:
    if search.is_categorical and (
        signal := _find_coarser_labels(search)
        or _find_flag_union(search)
        or _find_lookup_rule(search)
        or find_thresholded_formula(search)
        or find_range_rule(search)
    ):
        yield signal


def _find_coarser_labels(search: LeakSearch) -> LeakSignal | None:
    """Find columns that the target determines, as a diagnosis determines its chapter."""
    target = search.target
    parts = [
        column
        for column in search.measurements
        if 2 <= column.distinct_count < target.distinct_count
        and _determines_labels(target.codes, column.codes)
        and search.is_predictive(column)
    ]
    if not parts:
        return None
    names, codes = search.get_ordered_names(parts), combine_codes(*(part.codes for part in parts))
    if _determines_labels(codes, target.codes):
        reason = f"{target.name} is the combination of {format_names(names)}"
        return LeakSignal(names, "leak", reason, plotted=_concatenate_columns(parts))
    # Many columns that are constant within a class are valid class attributes.
    pairs, min_kappa = pair_within_groups(target.codes), thresholds.MIN_CONSTANT_KAPPA - 0.1
    if sum(compute_kappa(column, pairs) >= min_kappa for column in search.measurements) > 2:
        return None
    reason = f"{target.name} determines {format_names(names)}: a coarser form of the classes"
    return LeakSignal(names, "suspect", reason)


def _find_flag_union(search: LeakSearch) -> LeakSignal | None:
    """Find flags that each imply a minority class, and together cover those rows."""
    target = search.target
    flag_masks = {
        column: column.codes != column.counts.argmax()
        for column in search.measurements
        if column.counts.max() > len(column.codes) / 2
    }
    majority_code = int(target.counts.argmax())
    is_minority = target.codes != majority_code
    flags = [
        column
        for column, rows in flag_masks.items()
        if rows.sum() >= 3
        and not (rows & ~is_minority).any()
        and is_significant(is_minority.mean() ** rows.sum(), 1)
    ]
    if len(flags) < 2:
        return None
    covered = np.any([flag_masks[flag] for flag in flags], axis=0)
    indicator = ColumnProfile.from_values(flags[0].name, covered)
    p_value = search.profile.score_bins(indicator.codes).p_value
    # Many rare flags cover a class by their number alone, as the words of spam do.
    test_count = len(flag_masks) ** len(flags)
    if len(flags) > _MAX_FLAGS or not search.is_significant(p_value, indicator, test_count):
        return None
    if covered.sum() < thresholds.MIN_CLASS_PURITY * is_minority.sum():
        return None
    names = search.get_ordered_names(flags)
    majority_label = target.format_value(int(is_minority.argmin()))
    reason = (
        f"Where any of {format_names(names)} is set, {target.name} is never {majority_label}, "
        f"and that covers {format_percent(covered.sum() / is_minority.sum())} of such rows"
    )
    labels = np.array(["none set", "any set"], object)[covered.astype(int)]
    plotted = ColumnProfile.from_values(", ".join(names), labels)
    return LeakSignal(names, "suspect", reason, plotted=plotted)


def _find_lookup_rule(search: LeakSearch) -> LeakSignal | None:
    """Find the smallest set of up to three low-cardinality columns that determines the target."""
    target = search.target
    discrete = [c for c in search.measurements if len(c.counts) <= 12][:_MAX_PAIR_COLUMNS]
    singles = [(c,) for c in discrete if _determines_labels(c.codes, target.codes)]
    discrete = [c for c in discrete if (c,) not in singles]
    triple_columns = [c for c in discrete if len(c.counts) <= 4][:_MAX_TRIPLE_COLUMNS]
    candidates = [*singles, *combinations(discrete, 2), *combinations(triple_columns, 3)]
    for columns in candidates:
        codes = np.asarray(sum(column.codes * 12**index for index, column in enumerate(columns)))
        if not all(
            _determines_labels(codes[:n], target.codes[:n]) for n in (_SCREENING_ROWS, None)
        ):
            continue
        count = len(np.unique(codes))
        p_value = compute_permutation_p_value(
            target.counts, count * math.log(target.distinct_count)
        )
        indicator = ColumnProfile.from_values(columns[0].name, codes)
        if count <= len(codes) / 8 and search.is_significant(p_value, indicator, len(candidates)):
            names = search.get_ordered_names(columns)
            verb = "together decide" if len(names) > 1 else "decides"
            reason = f"{format_names(names)} {verb} {target.name}, without exception"
            return LeakSignal(names, "suspect", reason, plotted=_concatenate_columns(columns))
    return None


def _determines_labels(codes: Array, labels: Array) -> bool:
    """Whether rows with equal `codes` always have equal `labels`."""
    label_by_code = np.zeros(codes.max() + 1, labels.dtype)
    label_by_code[codes] = labels
    return bool((label_by_code[codes] == labels).all())


def _concatenate_columns(columns: Sequence[ColumnProfile]) -> ColumnProfile:
    codes = combine_codes(*(column.codes for column in columns))
    examples = np.unique(codes, return_index=True)[1]
    labels = np.array([", ".join(c.format_value(row) for c in columns) for row in examples], object)
    return ColumnProfile.from_values(", ".join(column.name for column in columns), labels[codes])
