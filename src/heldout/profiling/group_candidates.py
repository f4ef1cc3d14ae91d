"""Candidate group keys, generated without the target."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from heldout.keys.group import GroupKey
from heldout.profiling import column_names
from heldout.profiling.column import ColumnProfile
from heldout.profiling.item_lists import is_item_list
from heldout.profiling.sample import Sample, hash_row_contents
from heldout.profiling.significance import (
    RowPairs,
    combine_codes,
    compute_agreement,
    compute_chi_square_p_value,
    compute_kappa,
    is_significant,
    pair_within_groups,
)
from heldout.profiling.thresholds import MIN_CONSTANT_KAPPA, MIN_GROUPS_ID, MIN_GROUPS_SUPPORTED

_WORD, _SEPARATOR = "[A-Za-z0-9]", "[^A-Za-z0-9]"
# Patterns that strip a counter or an extension from an id; valid on every engine.
_STRIP_PATTERNS = (
    (f"{_SEPARATOR}*[0-9]+[^0-9]*$",),
    (f"{_SEPARATOR}*[0-9]+[^0-9]+[0-9]+[^0-9]*$",),
    (f"{_SEPARATOR}+{_WORD}*$",),
    (f"{_SEPARATOR}+{_WORD}+{_SEPARATOR}+{_WORD}*$",),
    ("[A-Za-z]+$",),
    *(
        (f"^{_SEPARATOR}*({_WORD}+{_SEPARATOR}+){{{skip}}}", f"{_SEPARATOR}.*$")
        for skip in range(6)
    ),
    *((f"^[^0-9]*([0-9]+[^0-9]+){{{skip}}}", "[^0-9].*$") for skip in range(4)),
)
_AMOUNT = re.compile(r"[\d.,]+ [A-Za-z]{1,4}")
# An abbreviation such as hhid or famid, but not a word such as paid, acid, valid or lipid.
_ID_SUFFIX = re.compile(r"(?<![aeiouy])(?<!ac|al|ol|ip|ap|um|ov|ig|br)id$")
_MAX_EMBEDDED_KEYS = 5
_MAX_VALUE_KEYS = 30
_MAX_COMPOSITE_COLUMNS = 40
_MAX_COMPOSITE_SEEDS = 6


def is_id_column(column: ColumnProfile) -> bool:
    """Whether the name or the value format suggests an id."""
    if not (column.is_text or column.is_integer) or column_names.is_calendar_part_name(column.name):
        return False
    if column_names.is_id_name(column.name):
        return not (column.is_text and all(map(_AMOUNT.fullmatch, column.example_texts)))
    has_codes = column.has_alphanumeric_codes and not _contains_quantities(column)
    has_id_suffix = _ID_SUFFIX.search(column.name.lower()) and column.is_nominal
    is_candidate = has_codes or bool(has_id_suffix) or column_names.is_cluster_name(column.name)
    return (
        is_candidate
        and column.distinct_count >= MIN_GROUPS_SUPPORTED
        and not column_names.is_category_name(column.name)
    )


def is_balanced_id(column: ColumnProfile) -> bool:
    """Whether the values are labels with about equal row counts, like a study's subjects."""
    if column.distinct_count < MIN_GROUPS_SUPPORTED or not column.is_nominal:
        return False
    if column_names.is_time_name(column.name) or column_names.is_calendar_part_name(column.name):
        return False
    return are_sizes_balanced(column.counts[: column.distinct_count])


def are_sizes_balanced(sizes: np.ndarray) -> bool:
    """Whether `sizes` are significantly less dispersed than Poisson counts."""
    dispersion = sizes.var() / max(sizes.mean() - 1, 1e-9)
    significant = is_significant(1 - compute_chi_square_p_value(dispersion, len(sizes) - 1), 1)
    return bool(sizes.mean() >= 1.5 and dispersion < 0.3 and significant)


def generate_id_keys(columns: Sequence[ColumnProfile]) -> Iterator[GroupKey]:
    for column in columns:
        if column.distinct_count >= MIN_GROUPS_ID and is_id_column(column):
            yield GroupKey((column.name,))
        is_varied = column.distinct_count > 0.3 * len(column.codes)
        if column.is_text and is_varied and not (column.is_free_text or is_item_list(column)):
            yield from generate_embedded_id_keys(column)


def generate_value_keys(
    sample: Sample, columns: Sequence[ColumnProfile], allow_composite: bool
) -> Iterator[GroupKey]:
    """Yield columns with repeated values and, if `allow_composite`, combinations of them."""
    repeating = [c for c in columns if c.varies and _has_enough_repeats(c.codes, sample.fraction)]
    repeating.sort(key=lambda column: (column.collision_probability, column.name))
    for column in repeating[:_MAX_VALUE_KEYS]:
        if column.distinct_count >= MIN_GROUPS_SUPPORTED:
            yield GroupKey((column.name,))
    candidates = repeating[: _MAX_COMPOSITE_COLUMNS * allow_composite]
    seeds = candidates[:_MAX_COMPOSITE_SEEDS]
    composites = (_grow_composite_key(seed, candidates, sample.fraction) for seed in seeds)
    for composite in dict.fromkeys(composites):
        if composite:
            yield GroupKey(tuple(name for name in sample.columns if name in composite))


def _contains_quantities(column: ColumnProfile) -> bool:
    """Whether the texts are quantities such as 10-20, 12:30 or 5kg."""
    pattern = r"\d+(\.\d+)?[a-z]{1,3}|\d\d?:\d\d.*"
    ranges = (re.fullmatch(r"(\d+)-(\d+)", text) for text in column.example_texts)
    if column.distinct_count < 30 and all(span and int(span[1]) < int(span[2]) for span in ranges):
        return True
    return all(re.fullmatch(pattern, text) for text in column.example_texts)


def generate_embedded_id_keys(column: ColumnProfile) -> Iterator[GroupKey]:
    """Yield keys that extract an id from a text, such as scan-17 from scan-17-3.png."""
    texts = column.example_texts
    structured_count = sum(
        bool(re.search(r"\d|[_/\\]", text)) and len(text) < 300 for text in texts
    )
    if structured_count < 0.9 * len(texts) or _contains_quantities(column):
        return
    seen = {tuple(range(len(texts)))} if column.distinct_count <= 10 * len(texts) else set()
    keys = []
    for patterns in _STRIP_PATTERNS:
        key = GroupKey((column.name,), patterns)
        stems = [key.extract_id(text) for text in texts]
        first_indices: dict[str, int] = {}
        grouping = tuple(first_indices.setdefault(stem, index) for index, stem in enumerate(stems))
        stripped_count = sum(
            0 < len(stem) < len(text) for stem, text in zip(stems, texts, strict=True)
        )
        # If no two stems are equal, distinguish the patterns by the stems' total length.
        signature = grouping if len(first_indices) < len(texts) else (-1, len("".join(stems)))
        # The first word of a name with spaces in it, such as a brand, is a category.
        is_category = " " in texts[0] and np.mean([not re.search(r"\d", s) for s in stems]) > 0.5
        if (
            not is_category
            and len(first_indices) >= MIN_GROUPS_ID
            and stripped_count > 0.9 * len(texts)
            and signature not in seen
        ):
            seen.add(signature)
            keys.append(key)
    yield from keys[:_MAX_EMBEDDED_KEYS]


def _has_enough_repeats(codes: np.ndarray, fraction: float) -> bool:
    """Whether the sample implies that at least 15% of the table's rows repeat a code."""
    min_pairs = max(0.15 * fraction * len(codes), MIN_GROUPS_SUPPORTED)
    return len(pair_within_groups(codes)[0]) >= min_pairs


def _grow_composite_key(
    seed: ColumnProfile, columns: Sequence[ColumnProfile], fraction: float
) -> frozenset[str]:
    """Greedily add the columns that agree most within the current groups, while significant."""
    selected, codes = [seed], seed.codes
    while others := [column for column in columns if column not in selected]:
        pairs = pair_within_groups(codes)
        kappas = {
            c: compute_kappa(c, pairs) for c in others if _has_significant_agreement(c, pairs)
        }
        best = max(kappas.values(), default=0)
        if not kappas or (best < 0.5 and _exceeds_independent_agreement(selected, codes)):
            break
        added = [c for c, kappa in kappas.items() if kappa >= min(best, MIN_CONSTANT_KAPPA)]
        refined_codes = combine_codes(codes, *(column.codes for column in added))
        if not _has_enough_repeats(refined_codes, fraction):
            break
        selected, codes = selected + added, refined_codes
    is_key = _exceeds_independent_agreement(selected, codes) and _are_mutually_determined(selected)
    return frozenset(column.name for column in selected if is_key)


def _are_mutually_determined(columns: Sequence[ColumnProfile]) -> bool:
    """Whether rows equal in all other columns mostly agree on each, unlike correlated data."""
    kappas = []
    for column in columns[:8]:
        others = [other for other in columns if other is not column]
        pairs = pair_within_groups(hash_row_contents(others, len(column.codes)))
        kappas.append(compute_kappa(column, pairs))
    return bool(min(kappas) >= 0.15 and (np.mean(kappas) >= 0.5 or len(columns) <= 3))


def _has_significant_agreement(column: ColumnProfile, pairs: RowPairs) -> bool:
    expected = column.collision_probability * len(pairs[0])
    excess = compute_agreement(column, pairs) * len(pairs[0]) - expected
    return bool(excess > 3 * np.sqrt(expected * (1 - column.collision_probability) + 1))


def _exceeds_independent_agreement(columns: Sequence[ColumnProfile], codes: np.ndarray) -> bool:
    """Whether rows agree on all `columns` three times as often as independence implies."""
    sizes = np.bincount(codes)
    observed = sizes @ (sizes - 1) / len(codes) ** 2
    return bool(observed > 3 * np.prod([column.collision_probability for column in columns]))
