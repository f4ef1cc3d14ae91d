"""The containment kernel: seed with 4-grams on one diagonal, then verify with bigrams."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heldout.similarity.text.index import MIN_SHARED_LENGTH, SEED_SIZE, TextIndex, cover_tokens
from heldout.similarity.text.tokens import (
    MULTIPLIER,
    Tokens,
    expand_ranges,
    hash_ngrams,
    tokenize_texts,
)
from heldout.tables.engines.base import Array

_MIN_SEED_COVERAGE = 0.25
_MIN_COVERAGE = 0.7
_MIN_DIAGONAL_TOLERANCE = 8
_WINDOW_MARGIN = 4


class Alignments(NamedTuple):
    """Test text `text` lies in `document`, from about its token `start` to `end`.

    `coverage` is the share of the text's content that is found, in percent; 101 if the whole text
    is. `gap` is the first token of the longest span that is not found, and `filler` is a hash of
    the document's tokens in that position.
    """

    document: Array
    text: Array
    start: Array
    end: Array
    coverage: Array
    gap: Array
    filler: Array


VERBATIM = 101


def align_texts(index: TextIndex, documents: Sequence[str]) -> Alignments:
    """Find the indexed texts that `documents` contain."""
    tokens = tokenize_texts(documents)
    document, text, start, end = _find_windows(index, tokens)
    if not len(text):
        return Alignments(*[text] * len(Alignments._fields))

    # Each array below holds the tokens of every window, or of its test text, in sequence.
    lengths, window_lengths = np.diff(index.offsets)[text], end - start - 1
    firsts, salts = np.cumsum(lengths) - lengths, np.arange(len(text), dtype=np.uint64) * MULTIPLIER
    text_tokens = expand_ranges(index.offsets[text], lengths)
    window_tokens = expand_ranges(start, window_lengths)
    present = tokens.hashes[window_tokens] * MULTIPLIER + tokens.hashes[window_tokens + 1]
    present = present * MULTIPLIER + np.repeat(salts, window_lengths)
    order = np.argsort(present)
    present, expected = present[order], index.bigrams[text_tokens] + np.repeat(salts, lengths)
    matched = np.searchsorted(present[:-1], expected)
    is_found = present[matched] == expected
    is_found[firsts + lengths - 1] = False
    is_covered = cover_tokens(is_found, 2)

    weights, content_lengths = index.weights[text_tokens], index.content_lengths[text]
    shared_lengths = np.add.reduceat(weights * is_covered, firsts, dtype=float)
    is_verbatim = np.add.reduceat(is_found, firsts, dtype=int) == lengths - 1
    is_match = is_verbatim | (shared_lengths >= compute_required_lengths(content_lengths))
    coverage = np.where(is_verbatim, VERBATIM, np.round(100 * shared_lengths / content_lengths))

    gaps = _find_longest_gaps(~is_covered & (weights > 0), firsts, lengths)
    # The filler follows the last bigram that is found before the gap, or precedes the first one.
    found = np.flatnonzero(is_found)
    previous = found[np.maximum(np.searchsorted(found, firsts + gaps) - 1, 0)]
    has_previous = (previous >= firsts) & (previous < firsts + gaps)
    anchors = np.where(has_previous, previous, found[np.searchsorted(found[:-1], firsts)])
    fillers = window_tokens[order[matched[anchors]]] + np.where(has_previous, 2, -2)
    filler = tokens.hashes.take(fillers, mode="clip") * MULTIPLIER
    filler += tokens.hashes.take(fillers + 1, mode="clip")

    origins = tokens.offsets[document]
    columns = (
        document,
        text,
        start - origins,
        end - origins,
        coverage,
        gaps,
        filler.view(np.int64),
    )
    return Alignments(*(column[is_match].astype(np.int64) for column in columns))


def compute_required_lengths(content_lengths: Array) -> Array:
    """Return the words that an edited copy must share. A short text needs a larger share."""
    required = np.maximum(_MIN_COVERAGE * content_lengths, content_lengths / 2 + 4)
    return np.maximum(required, MIN_SHARED_LENGTH)


def _find_windows(index: TextIndex, tokens: Tokens) -> tuple[Array, Array, Array, Array]:
    """Return the document, text and token range of each dense cluster of seed hits."""
    positions, seeds = index.seeds.find_hashes(hash_ngrams(tokens.hashes, SEED_SIZE))
    documents = np.searchsorted(tokens.offsets, positions, "right") - 1
    posting_counts = index.posting_offsets[seeds + 1] - index.posting_offsets[seeds]
    posting_counts *= positions + SEED_SIZE <= tokens.offsets[documents + 1]
    hits = expand_ranges(index.posting_offsets[seeds], posting_counts)
    if not len(hits):
        return hits, hits, hits, hits
    positions, documents = (np.repeat(array, posting_counts) for array in (positions, documents))
    texts = index.posting_texts[hits]
    # A diagonal is the position at which the text would start in the document.
    diagonals = positions - index.postings[hits] + index.offsets[texts]
    pairs = documents * len(index.offsets) + texts
    order = np.lexsort((diagonals, pairs))
    positions, diagonals, pairs, texts = (a[order] for a in (positions, diagonals, pairs, texts))
    lengths = index.offsets[texts + 1] - index.offsets[texts]
    drifts = np.diff(diagonals, prepend=0)
    is_first = np.diff(pairs, prepend=-1) != 0
    is_first |= drifts > np.maximum(lengths // 3, _MIN_DIAGONAL_TOLERANCE)
    steps = np.minimum(np.diff(positions, prepend=0), SEED_SIZE)
    firsts = np.flatnonzero(is_first)
    covered_counts = np.add.reduceat(np.where(is_first | (drifts != 0), SEED_SIZE, steps), firsts)
    is_dense = covered_counts >= _MIN_SEED_COVERAGE * index.seed_counts[texts[firsts]]
    firsts, lasts = firsts[is_dense], np.append(firsts[1:], len(pairs))[is_dense] - 1
    documents = documents[order[firsts]]
    starts = np.maximum(diagonals[firsts] - _WINDOW_MARGIN, tokens.offsets[documents])
    ends = diagonals[lasts] + lengths[firsts] + _WINDOW_MARGIN
    return documents, texts[firsts], starts, np.minimum(ends, tokens.offsets[documents + 1])


def _find_longest_gaps(is_missing: Array, firsts: Array, lengths: Array) -> Array:
    """Return the start of the longest run of `is_missing` in each segment, or 0 without one."""
    positions, origins = np.arange(len(is_missing)), np.repeat(firsts, lengths)
    run_starts = np.maximum.accumulate(np.where(is_missing, origins, positions + 1))
    run_lengths = positions + 1 - run_starts
    scale = lengths.max() + 1
    best = np.maximum.reduceat(run_lengths * scale + (run_starts - origins) * is_missing, firsts)
    return best % scale
