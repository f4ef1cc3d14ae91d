"""The values of group keys and time keys on a sample."""

import re
from collections.abc import Sequence

import numpy as np

from heldout.keys.factorize import MISSING, factorize_sorted
from heldout.keys.group import GroupKey
from heldout.keys.time import MONTH_NUMBERS, TimeKey
from heldout.profiling.column import ColumnProfile
from heldout.profiling.sample import Sample
from heldout.profiling.significance import combine_codes
from heldout.tables.engines.base import Array


def encode_group_key(key: GroupKey, sample: Sample) -> Array:
    """Return each row's group code: MISSING only where every column of `key` is missing."""
    columns = sample.get_columns(key.columns)
    if not key.strip_patterns:
        return encode_columns(columns)
    texts = columns[0].values.tolist()
    for pattern in map(re.compile, key.strip_patterns):
        texts = [text and pattern.sub("", text) for text in texts]
    return factorize_sorted([text or None for text in texts])


def encode_columns(columns: Sequence[ColumnProfile]) -> Array:
    is_missing = np.all([column.missing for column in columns], axis=0)
    return np.where(is_missing, MISSING, combine_codes(*(column.codes for column in columns)))


def format_group_id(key: GroupKey, sample: Sample, index: int) -> str:
    return key.extract_id(
        ", ".join(column.format_value(index) for column in sample.get_columns(key.columns))
    )


def profile_time_key(key: TimeKey, sample: Sample) -> ColumnProfile:
    parts = sample.get_columns(key.columns)
    if len(parts) == 1:
        return parts[0]
    return ColumnProfile.from_values(
        key.name, np.dot(key.weights, [to_calendar_numbers(part) for part in parts])
    )


def to_calendar_numbers(column: ColumnProfile) -> Array:
    """Return the values of a calendar part, with month names converted to numbers."""
    if not column.is_text:
        return column.numbers
    return np.array([MONTH_NUMBERS.get(str(text)[:3].lower(), np.nan) for text in column.values])
