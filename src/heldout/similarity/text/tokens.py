"""A vectorised tokeniser. A token is a word, or one character of a script without spaces."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from heldout.tables.engines.base import Array

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

# The arrays of one chunk fit in the processor's cache.
_CHUNK_CHARACTERS = 300_000
_PADDING = 8
# Lowers ASCII letters, and maps ASCII separators to zero.
_BYTE_MAP = bytes(
    byte if byte > 127 else ord(chr(byte).lower()) * chr(byte).isalnum() for byte in range(256)
)
_PREFIX_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], np.uint64)
# Code point ranges of scripts without spaces, and the length of one character in words.
_UNSPACED_SCRIPTS = (
    (0x0E00, 0x0EFF, 0.25),  # Thai, Lao
    (0x1000, 0x109F, 0.25),  # Myanmar
    (0x1780, 0x17FF, 0.25),  # Khmer
    (0x3040, 0x30FF, 0.35),  # Kana
    (0x3400, 0x9FFF, 0.6),  # Han
    (0x20000, 0x3FFFF, 0.6),
)


@dataclass(frozen=True)
class Tokens:
    """The tokens of several texts: text `i` has those from `offsets[i]` to `offsets[i + 1]`.

    `starts` and `ends` are byte offsets into `encoded`, which holds the normalised texts.
    `weights` are lengths in words. `prefixes` are the first eight bytes, as little-endian integers.
    """

    hashes: Array
    prefixes: Array
    weights: Array
    offsets: Array
    starts: Array
    ends: Array
    encoded: bytes

    def get_text_indices(self) -> Array:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


def tokenize_texts(texts: Sequence[str], normalize: bool = True) -> Tokens:
    """Ignore case and punctuation. `normalize` also applies NFKC, which moves character offsets."""
    parts = [
        (text if text.isascii() else _fold_text(text, normalize)).encode(errors="replace")
        for text in texts
    ]
    encoded = b" ".join([b"", *parts, b" " * _PADDING])
    data = np.frombuffer(encoded.translate(_BYTE_MAP), np.uint8)
    characters = widths = character_weights = np.zeros(0, int)
    if not encoded.isascii():
        data = data.copy()
        characters, widths, character_weights = _blank_non_word_characters(data)
    is_word = data != 0
    is_word[expand_ranges(characters, widths)] = False
    edges = np.flatnonzero(is_word[1:] != is_word[:-1])
    starts, ends = edges[::2] + 1, edges[1::2] + 1
    weights = np.ones(len(starts), np.float32)
    if len(characters):
        indices = np.searchsorted(starts, characters)
        starts = np.insert(starts, indices, characters)
        ends = np.insert(ends, indices, characters + widths)
        weights = np.insert(weights, indices, character_weights)

    # A token is hashed by its length and its first and last eight bytes.
    blocks = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    lengths = ends - starts
    prefixes = blocks[starts] & _PREFIX_MASKS.take(lengths, mode="clip")
    hashes = prefixes * MULTIPLIER
    long = np.flatnonzero(lengths > 8)
    hashes[long] += (blocks[ends[long] - 8] + lengths[long].astype(np.uint64)) * np.uint64(
        2**32 + 15
    )
    hashes ^= hashes >> np.uint64(29)
    boundaries = np.cumsum([0, *map(len, parts)]) + np.arange(len(parts) + 1)
    offsets = np.searchsorted(starts, boundaries)
    return Tokens(hashes, prefixes, weights, offsets, starts, ends, encoded)


def find_token_spans(text: str) -> tuple[Tokens, Array, Array]:
    """Return the tokens of `text`, and the character offsets at which they start and end."""
    tokens = tokenize_texts([text], normalize=False)
    is_first_byte = np.frombuffer(tokens.encoded, np.uint8) & 0xC0 != 0x80
    character_offsets = np.cumsum(is_first_byte) - 2
    return tokens, character_offsets[tokens.starts], character_offsets[tokens.ends]


def hash_ngrams(hashes: Array, size: int) -> Array:
    """Return the hash of the n-gram that starts at each token, also across text boundaries."""
    ngrams = hashes * MULTIPLIER
    for shift in range(1, size):
        ngrams[:-shift] += hashes[shift:]
        ngrams *= MULTIPLIER
    return ngrams


def expand_ranges(starts: Array, lengths: Array) -> Array:
    """Concatenate `range(start, start + length)` for all pairs."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def iter_chunks(texts: Sequence[str]) -> Iterator[slice]:
    """Divide `texts` into consecutive chunks of about `_CHUNK_CHARACTERS`."""
    chunk_indices = np.cumsum(list(map(len, texts))) // _CHUNK_CHARACTERS
    starts = np.flatnonzero(np.diff(chunk_indices, prepend=-1)).tolist()
    return map(slice, starts, [*starts[1:], len(texts)])


def _fold_text(text: str, normalize: bool) -> str:
    # U+0130 is the only character whose lower case is two characters.
    text = unicodedata.normalize("NFKC", text) if normalize else text
    return text.replace("\u0130", "i").lower()


def _blank_non_word_characters(data: Array) -> tuple[Array, Array, Array]:
    """Zero the non-ASCII separators in `data`.

    Return the byte offset, byte count and weight of each character of a script without spaces.
    """
    offsets = np.flatnonzero(data >= 0xC0)
    leads = data[offsets].astype(np.int64)
    widths = 2 + (leads >= 0xE0) + (leads >= 0xF0)
    code_points = leads & (0x7F >> widths)
    for index in (1, 2, 3):
        extended = code_points << 6 | data[offsets + index] & 0x3F
        code_points = np.where(index < widths, extended, code_points)
    distinct = np.flatnonzero(np.bincount(code_points))
    weight_by_code_point = np.zeros(distinct[-1] + 1, np.float32)
    weight_by_code_point[distinct] = [
        unicodedata.category(chr(code_point))[0] in "LMN" for code_point in distinct.tolist()
    ]
    for first, last, weight in _UNSPACED_SCRIPTS:
        weight_by_code_point[first : last + 1] *= weight
    weights = weight_by_code_point[code_points]
    data[expand_ranges(offsets[weights == 0], widths[weights == 0])] = 0
    is_token = (weights > 0) & (weights < 1)
    return offsets[is_token], widths[is_token], weights[is_token]
