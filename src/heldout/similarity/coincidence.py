"""The probability that an independent row equals a given row."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from heldout.keys.factorize import factorize_sorted
from heldout.profiling.column import ColumnProfile
from heldout.profiling.sample import Sample, fetch_rows, hash_row_contents
from heldout.profiling.significance import compute_information_shares
from heldout.profiling.thresholds import DUPLICATE_FALSE_DISCOVERY_RATE
from heldout.tables.engines.base import Array
from heldout.tables.table import Table

MAX_TESTED_ROWS = 3_000
_MAX_COLUMNS = 30
_MIN_TOKENS = 6
_SEGMENT_COUNT = 3
_MIN_LONG_TEXT_LENGTH = 200
_MAX_LONG_TEXT_ROWS = 2_000
# Thai, Lao, Japanese and Chinese have no spaces between words.
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")


def select_informative_columns(columns: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """Return the varying `columns` whose values collide least often."""
    varying = (column for column in columns if column.varies)
    return sorted(varying, key=lambda c: (c.collision_probability, c.name))[:_MAX_COLUMNS]


class CoincidenceModel:
    """Match probabilities of the table's `rows`, as products of value frequencies in `sample`."""

    def __init__(self, table: Table, sample: Sample, names: Sequence[str], rows: Array) -> None:
        sample = _subsample_long_texts(sample, names)
        columns = sample.get_columns(names)
        hashes = hash_row_contents(columns, len(sample))
        self._distinct_indices = np.sort(np.unique(hashes, return_index=True)[1])
        self._fraction = sample.fraction
        self._columns = {
            part.name: part for c in columns if c.varies for part in _segment_column(c, c)
        }
        distinct = [column.take(self._distinct_indices) for column in self._columns.values()]
        self._distinct = select_informative_columns(distinct)
        used = [c for c in columns if any(d.name[1:] == c.name for d in self._distinct)]
        values = fetch_rows(table, rows, [column.name for column in used])
        queries = (
            _segment_column(ColumnProfile.from_values(c.name, values[c.name]), c) for c in used
        )
        self._queries = {part.name: part for parts in queries for part in parts}
        self._row_count = len(rows)

    def estimate_probabilities(self) -> Array:
        """Use the frequencies among all rows, apart from the row and one duplicate of it."""
        return self._multiply_frequencies([self._columns[c.name] for c in self._distinct], 2)

    def estimate_after_deduplication(self, pair_count: float, distinct_pair_count: float) -> Array:
        """Count each cluster once, so that a larger cluster is no weaker evidence.

        The result is scaled to `pair_count` comparisons. Deduplication also understates values
        that are simply common, so a row gets 1 unless it is significant on its own.
        """
        expected = self._multiply_frequencies(self._distinct, 1) * distinct_pair_count
        return np.where(expected <= DUPLICATE_FALSE_DISCOVERY_RATE, expected / pair_count, 1.0)

    @cached_property
    def _weights(self) -> Array:
        return compute_information_shares(self._distinct)

    def _multiply_frequencies(self, columns: Sequence[ColumnProfile], excluded_count: int) -> Array:
        probabilities, is_blank = np.ones(self._row_count), np.ones(self._row_count, bool)
        for column, distinct, weight in zip(columns, self._distinct, self._weights, strict=True):
            query, size = self._queries[column.name], len(column.codes)
            codes = factorize_sorted(np.concatenate([column.values, query.values])) + 1
            counts = np.bincount(codes[:size], minlength=codes.max() + 1)[codes[size:]]
            floor = _estimate_singleton_frequency(distinct, self._fraction)
            factors = np.maximum((counts - excluded_count) / size, floor) ** weight
            is_unused_segment = query.missing & (not column.name.startswith("0"))
            probabilities *= np.where(is_unused_segment, 1.0, factors)
            is_blank &= query.missing | ((query.numbers == 0) if query.is_number else False)
        # Empty rows are equal for one reason, however many columns they have.
        return np.where(is_blank, 1.0, probabilities)


def _subsample_long_texts(sample: Sample, names: Sequence[str]) -> Sample:
    """Segmenting long texts is slow, and a small sample already shows that they are rare."""
    lengths = (np.median([*map(len, c.example_texts)] or [0]) for c in sample.get_columns(names))
    if len(sample) <= _MAX_LONG_TEXT_ROWS or max(lengths, default=0) < _MIN_LONG_TEXT_LENGTH:
        return sample
    fraction = sample.fraction * _MAX_LONG_TEXT_ROWS / len(sample)
    return replace(sample.take(np.arange(_MAX_LONG_TEXT_ROWS)), fraction=fraction)


def _segment_column(column: ColumnProfile, reference: ColumnProfile) -> list[ColumnProfile]:
    """Split long texts into consecutive segments. Each name gets its segment's index as a prefix.

    A sample of n rows cannot show a frequency below 1 / n**2, which is too high to rule out
    coincidence in a single column. The frequencies of several segments multiply.
    """
    lengths = [len(_tokenize_text(text)) for text in reference.example_texts]
    if np.median(lengths or [0]) < _MIN_TOKENS:
        return [ColumnProfile(f"0{column.name}", column.values, column.codes, column.missing)]
    segments = np.full((_SEGMENT_COUNT, len(column.values)), None, object)
    for row, text in enumerate(column.values.tolist()):
        tokens = _tokenize_text(text or "")
        if len(tokens) < _MIN_TOKENS:
            segments[0, row] = text
            continue
        for index in range(_SEGMENT_COUNT):
            start, end = (len(tokens) * i // _SEGMENT_COUNT for i in (index, index + 1))
            segments[index, row] = " ".join(tokens[start:end])
    return [ColumnProfile.from_values(f"{i}{column.name}", s) for i, s in enumerate(segments)]


def _tokenize_text(text: str) -> Sequence[str]:
    return text if not text.isascii() and _UNSPACED_SCRIPT.search(text) else text.split()


def _estimate_singleton_frequency(column: ColumnProfile, sample_fraction: float) -> float:
    """Return the Good-Turing estimate for a value that was seen once."""
    singletons, doubletons = (int(np.sum(column.counts == count)) for count in (1, 2))
    # Without any collision only the prior remains. It is one collision in the whole table, not in
    # the sample, unless the values are rounded and so must collide in a large enough table.
    prior = sample_fraction**2 if not doubletons and _is_unrounded(column) else 1
    return min(1.0, (2 * doubletons + prior) / max(singletons, 1)) / len(column.codes)


def _is_unrounded(column: ColumnProfile) -> bool:
    if column.is_text:
        return True
    with np.errstate(over="ignore"):
        values = column.finite_values
        has_more_digits = (values != values.astype(np.float32)) & (values != values.round(12))
    return bool(has_more_digits.sum() > len(values) / 2)
