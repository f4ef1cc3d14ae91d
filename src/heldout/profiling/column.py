"""The profile of one column of a sample."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heldout.core.text import truncate_text
from heldout.keys.factorize import MISSING, factorize_sorted
from heldout.profiling import column_names
from heldout.tables.engines.base import Array

_ALPHANUMERIC_CODE = re.compile(r"(?!\d\d?:\d\d)(?=.*\d)[A-Za-z0-9][\w#:./\\-]*|\S+@\S+\.\w+")
_MIN_WORDS_LONG_TEXT = 8
_MIN_WORDS_SHORT_TEXT = 6


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """`codes` ranks the distinct values; missing and infinite values share the last code."""

    name: str
    values: Array
    codes: Array
    missing: Array

    @classmethod
    def from_values(cls, name: str, values: Array) -> "ColumnProfile":
        is_float = values.dtype.kind == "f"
        codes = factorize_sorted(np.where(np.isinf(values), np.nan, values) if is_float else values)
        missing = codes == MISSING
        return cls(name, values, np.where(missing, codes.max(initial=-1) + 1, codes), missing)

    def take(self, indices: Array) -> "ColumnProfile":
        codes = factorize_sorted(self.codes[indices])
        return ColumnProfile(self.name, self.values[indices], codes, self.missing[indices])

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind in "OUS"

    @property
    def is_date(self) -> bool:
        return self.values.dtype.kind == "M"

    @property
    def is_number(self) -> bool:
        return not (self.is_text or self.is_date)

    @cached_property
    def is_integer(self) -> bool:
        return self.is_number and bool((self.finite_values == np.round(self.finite_values)).all())

    @cached_property
    def numbers(self) -> Array:
        """Floats in the order of the values; NaN where missing."""
        values = self.codes if self.is_text else self.values
        floats = (values.astype(np.int64) if self.is_date else values).astype(float)
        return np.where(self.missing, np.nan, floats)

    @cached_property
    def finite_values(self) -> Array:
        return self.numbers[~np.isnan(self.numbers)]

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes)

    @cached_property
    def distinct_count(self) -> int:
        """The number of distinct values, excluding missing ones."""
        return len(self.counts) - bool(self.missing.any())

    @property
    def varies(self) -> bool:
        return len(self.counts) > 1

    @cached_property
    def collision_probability(self) -> float:
        """The probability that two different rows have equal values."""
        row_count = len(self.codes)
        return float(self.counts @ (self.counts - 1)) / max(row_count * (row_count - 1), 1)

    @cached_property
    def quantiles(self) -> Array:
        """Each row's mid-rank, scaled to [0, 1]; 0.5 where missing."""
        counts = self.counts[: self.distinct_count]
        mid_ranks = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
        return np.append(mid_ranks, 0.5)[self.codes]

    @cached_property
    def typical_difference(self) -> float:
        """The median non-zero difference between rows: robust to outliers and to many zeros."""
        differences = np.abs(np.diff(self.finite_values[:4000]))
        return float(np.median(differences[differences > 0])) if differences.any() else 1.0

    @cached_property
    def example_texts(self) -> list[str]:
        """The distinct texts among the first 400 values."""
        return list(dict.fromkeys(self.values[~self.missing][:400])) if self.is_text else []

    @cached_property
    def has_alphanumeric_codes(self) -> bool:
        """Whether the texts are codes such as C-0412, file names or email addresses."""
        code_count = sum(bool(_ALPHANUMERIC_CODE.fullmatch(text)) for text in self.example_texts)
        return code_count > 0.9 * len(self.example_texts)

    @cached_property
    def is_free_text(self) -> bool:
        """Whether the texts are varied sentences. Short repeated ones come from a template."""
        word_count = np.median([len(text[:400].split()) for text in self.example_texts] or [0])
        distinct_share = self.distinct_count / max((~self.missing).sum(), 1)
        return bool(
            word_count >= _MIN_WORDS_SHORT_TEXT
            and distinct_share > (0.2 if word_count >= _MIN_WORDS_LONG_TEXT else 0.9)
        )

    @cached_property
    def is_identifier(self) -> bool:
        """Whether the column is a row id: nearly unique, and named or formatted like one."""
        distinct_share = self.distinct_count / max((~self.missing).sum(), 1)
        is_discrete = self.is_text or self.is_integer
        if not is_discrete or self.missing.mean() > 0.5 or self.distinct_count < 3:
            return False
        if column_names.is_id_name(self.name) or column_names.is_counter_name(self.name):
            return bool(distinct_share > 0.6)
        return bool(distinct_share > 0.95 and (self.has_alphanumeric_codes or self._is_row_counter))

    @cached_property
    def is_measurement(self) -> bool:
        """Whether the column varies and is neither an id nor a date."""
        is_entity_id = (
            self.is_integer and self.distinct_count > 4 and column_names.is_id_name(self.name)
        )
        return self.varies and not (self.is_identifier or self.is_date or is_entity_id)

    @cached_property
    def is_nominal(self) -> bool:
        """Text, or integers that count from 0 or 1 or are too sparse for a measurement."""
        if not self.is_integer or not self.distinct_count:
            return self.is_text
        span, count, origin = (
            np.ptp(self.finite_values) + 1,
            self.distinct_count,
            self.finite_values.min(),
        )
        has_round_origin = origin <= 1 or origin % 100 <= 1
        return bool((span < 1.2 * count and has_round_origin) or span > 10 * count)

    @property
    def _is_row_counter(self) -> bool:
        """Whether values are uniform, with fewer ties than random draws from their range."""
        if not self.is_integer or self.distinct_count < 8:
            return False
        values, span = self.finite_values, np.ptp(self.finite_values) + 1
        deviation = np.abs((values - values.min()) / span - self.quantiles[~self.missing]).max()
        expected_ties = len(values) ** 2 / (2 * span)
        return bool(deviation < 0.1 and len(values) - self.distinct_count < expected_ties / 4 - 1)

    def format_value(self, index: int) -> str:
        return format_cell(self.values[index])


def format_cell(value: object) -> str:
    if value is None or value != value:
        return "missing"
    if isinstance(value, np.datetime64):
        return str(value.astype("datetime64[s]")).replace("T", " ").removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        number = float(value)
        return f"{number:.0f}" if number.is_integer() and abs(number) < 1e18 else f"{number:.6g}"
    return truncate_text(str(value), 120)
