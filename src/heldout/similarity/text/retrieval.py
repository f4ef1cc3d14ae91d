"""The retrieval kernel for paraphrases: windows that hold a test text's rare words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from heldout.similarity.text.index import HashLookup, TextIndex
from heldout.similarity.text.tokens import MULTIPLIER, Tokens, tokenize_texts
from heldout.tables.engines.base import Array

SCORE_SCALE = 1_000

_MIN_SCORE = 0.25
_MIN_CONTENT_LENGTH = 8
_MAX_TERM_SHARE = 0.04
_MIN_TERM_LIMIT, _MAX_TERM_LIMIT = 10, 200
_MIN_STRIDE, _MAX_STRIDE = 16, 200
_STEM_MASK = np.uint64(2**40 - 1)


@dataclass(frozen=True)
class TermIndex:
    """`weights` is terms by texts: inverse document frequencies, which sum to 1 for each text."""

    terms: HashLookup
    weights: csr_array
    stride: int


def hash_terms(tokens: Tokens) -> Array:
    """Stem ASCII words to their first five letters, and keep other tokens whole."""
    is_ascii = tokens.prefixes & np.uint64(0x8080808080) == 0
    return np.where(is_ascii, tokens.prefixes & _STEM_MASK, tokens.hashes) * MULTIPLIER


def build_term_index(texts: Sequence[str], index: TextIndex) -> TermIndex | None:
    """Return None if no text is long enough. `index` says which tokens belong to templates."""
    tokens = tokenize_texts(texts)
    text_indices = tokens.get_text_indices()
    is_searched = index.is_searchable & (index.content_lengths >= _MIN_CONTENT_LENGTH)
    if not is_searched.any():
        return None
    is_content = (index.weights > 0) & is_searched[text_indices]
    terms, term_indices = np.unique(hash_terms(tokens)[is_content], return_inverse=True)
    entries = np.unique(term_indices * len(texts) + text_indices[is_content])
    term_indices, text_indices = np.divmod(entries, len(texts))
    frequencies = np.bincount(term_indices)[term_indices]
    limit = np.clip(_MAX_TERM_SHARE * len(texts), _MIN_TERM_LIMIT, _MAX_TERM_LIMIT)
    values = np.log1p(len(texts) / frequencies) * (frequencies <= limit)
    values /= np.maximum(np.bincount(text_indices, values), 1e-9)[text_indices]
    weights = csr_array(
        (values.astype(np.float32), (term_indices, text_indices)), (len(terms), len(texts))
    )
    weights.eliminate_zeros()
    stride = np.clip(np.median(index.content_lengths[is_searched]), _MIN_STRIDE, _MAX_STRIDE)
    return TermIndex(HashLookup.from_sorted(terms), weights, int(stride))


def retrieve_windows(index: TermIndex, documents: Sequence[str]) -> dict[str, Array]:
    """Return the best window of each document for each text, if its "score" is high enough.

    A window has two strides of tokens, from "start" to "end", and overlaps the next by one.
    """
    tokens = tokenize_texts(documents)
    positions, terms = index.terms.find_hashes(hash_terms(tokens))
    window_counts = np.maximum((np.diff(tokens.offsets) - 1) // index.stride, 1)
    first_windows = np.cumsum(window_counts) - window_counts
    owners = tokens.get_text_indices()[positions]
    blocks = (positions - tokens.offsets[owners]) // index.stride
    windows = [
        first_windows[owners] + np.clip(blocks - shift, 0, window_counts[owners] - 1)
        for shift in (0, 1)
    ]
    present = csr_array(
        (np.ones(2 * len(terms), bool), (np.concatenate(windows), np.tile(terms, 2))),
        (window_counts.sum(), index.weights.shape[0]),
    )
    scores = present.astype(np.float32) @ index.weights
    entries = np.flatnonzero(scores.data >= _MIN_SCORE)
    entries = entries[np.argsort(-scores.data[entries], kind="stable")]
    window, text = np.searchsorted(scores.indptr, entries, "right") - 1, scores.indices[entries]
    document = np.searchsorted(first_windows, window, "right") - 1
    _, best = np.unique(document * scores.shape[1] + text, return_index=True)
    start = (window - first_windows[document])[best] * index.stride
    return {
        "document": document[best],
        "text": text[best].astype(np.int64),
        "start": start,
        "end": start + 2 * index.stride,
        "score": np.round(scores.data[entries[best]] * SCORE_SCALE).astype(np.int64),
    }
