"""The n-gram index of the test texts, without the tokens of their shared templates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout.similarity.text.tokens import MULTIPLIER, Tokens, hash_ngrams, tokenize_texts
from heldout.tables.engines.base import Array

SEED_SIZE = 4
# Lengths in words. Shorter phrases recur by chance.
MIN_VERBATIM_LENGTH = 6
MIN_SHARED_LENGTH = 8
_MIN_VERBATIM_CONTENT = 2
_MAX_SEED_FREQUENCY = 20
# A bigram, or a whole text, in this share of a column's rows is boilerplate.
_BOILERPLATE_SHARE = 0.05
_MIN_BOILERPLATE_COUNT = 8


@dataclass(frozen=True)
class HashLookup:
    """Sorted distinct hashes, behind a bitmap that rejects most other hashes without a search."""

    hashes: Array
    bitmap: Array
    shift: np.uint64

    @classmethod
    def from_sorted(cls, hashes: Array) -> "HashLookup":
        bit_count = len(hashes).bit_length() + 4
        bitmap, shift = np.zeros(2**bit_count, bool), np.uint64(64 - bit_count)
        bitmap[hashes >> shift] = True
        return cls(hashes, bitmap, shift)

    def find_hashes(self, queries: Array) -> tuple[Array, Array]:
        """Return the indices of the `queries` that are present, and their indices in `hashes`."""
        positions = np.flatnonzero(self.bitmap.take((queries >> self.shift).view(np.int64)))
        indices = np.searchsorted(self.hashes[:-1], queries[positions])
        is_found = self.hashes[indices] == queries[positions]
        return positions[is_found], indices[is_found]


@dataclass(frozen=True)
class TextIndex:
    """Text `i` has the tokens from `offsets[i]` to `offsets[i + 1]`.

    `weights` are zero for template tokens, and `content_lengths` sums them by text. Seed `j` starts
    at the tokens `postings[posting_offsets[j] : posting_offsets[j + 1]]`, one per text.
    """

    bigrams: Array
    weights: Array
    offsets: Array
    content_lengths: Array
    is_searchable: Array
    is_mostly_boilerplate: Array
    seeds: HashLookup
    posting_offsets: Array
    postings: Array
    posting_texts: Array
    seed_counts: Array


def build_text_index(texts: Sequence[str], row_counts: Array, columns: Array) -> TextIndex:
    """Index distinct `texts`. Each has a number of rows, and the index of its column."""
    tokens = tokenize_texts(texts)
    text_indices, text_count = tokens.get_text_indices(), len(texts)
    column_sizes = np.bincount(columns)[columns]
    # Frequencies are by column: a prompt column may repeat the question column.
    salts = (columns.astype(np.uint64) * MULTIPLIER)[text_indices]
    seeds, bigrams = hash_ngrams(tokens.hashes, SEED_SIZE), hash_ngrams(tokens.hashes, 2)
    seed_limits = np.clip(column_sizes / 200, np.clip(column_sizes, 2, 4), _MAX_SEED_FREQUENCY)
    bigram_limits = np.maximum(column_sizes * _BOILERPLATE_SHARE, _MIN_BOILERPLATE_COUNT)
    seed_frequencies, is_first = _count_texts(tokens, seeds + salts, SEED_SIZE)
    bigram_frequencies, _ = _count_texts(tokens, bigrams + salts, 2)
    is_frequent = seed_frequencies >= seed_limits[text_indices]
    is_boilerplate = cover_tokens(bigram_frequencies >= bigram_limits[text_indices], 2)
    is_template = is_boilerplate | cover_tokens(is_frequent, SEED_SIZE)
    weights = np.where(is_template, np.float32(0), tokens.weights)

    content_lengths = np.bincount(text_indices, weights, text_count)
    max_row_counts = np.bincount(columns, row_counts)[columns] * _BOILERPLATE_SHARE
    is_searchable = (
        (np.bincount(text_indices, tokens.weights, text_count) >= MIN_VERBATIM_LENGTH)
        & (content_lengths >= _MIN_VERBATIM_CONTENT)
        & (row_counts < np.maximum(max_row_counts, _MIN_BOILERPLATE_COUNT))
    )
    has_content = cover_tokens(~is_template[::-1], SEED_SIZE)[::-1]
    postings = np.flatnonzero(is_first & has_content & is_searchable[text_indices])
    postings = postings[np.argsort(seeds[postings])]
    distinct_seeds, first_postings = np.unique(seeds[postings], return_index=True)
    return TextIndex(
        bigrams,
        weights,
        tokens.offsets,
        content_lengths,
        is_searchable,
        np.bincount(text_indices, is_boilerplate - 0.5, text_count) > 0,
        HashLookup.from_sorted(distinct_seeds),
        np.append(first_postings, len(postings)),
        postings,
        text_indices[postings],
        np.bincount(text_indices[postings], minlength=text_count),
    )


def cover_tokens(is_start: Array, size: int) -> Array:
    """Return which tokens belong to an n-gram of `size` tokens that starts at `is_start`."""
    is_covered = is_start.copy()
    for shift in range(1, size):
        is_covered[shift:] |= is_start[:-shift]
    return is_covered


def _count_texts(tokens: Tokens, ngrams: Array, size: int) -> tuple[Array, Array]:
    """Return the number of texts with each n-gram, and whether it is its text's first such."""
    text_indices = tokens.get_text_indices()
    positions = np.flatnonzero(np.arange(len(ngrams)) + size <= tokens.offsets[text_indices + 1])
    positions = positions[np.argsort(ngrams[positions], kind="stable")]
    is_new_ngram = np.ones(len(positions), bool)
    is_new_ngram[1:] = np.diff(ngrams[positions]) != 0
    is_new_text = is_new_ngram | (np.diff(text_indices[positions], prepend=-1) != 0)
    ngram_indices = np.cumsum(is_new_ngram) - 1
    frequencies, is_first = np.zeros(len(ngrams), np.int32), np.zeros(len(ngrams), bool)
    frequencies[positions] = np.bincount(ngram_indices, is_new_text)[ngram_indices]
    is_first[positions] = is_new_text
    return frequencies, is_first
