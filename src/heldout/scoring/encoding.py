"""Encode columns as numbers for the default model. Encodings are fitted per training set."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from heldout.profiling.task import Array

# Trees separate this many ordinal codes. More categories need target encoding.
MAX_ORDINAL_LEVELS = 32
_WORD = re.compile(r"\w+")
_MAX_TEXT_LENGTH = 2_000
_PRIOR_ROWS = 3
_CROSS_FIT_FOLDS = 4
_MAX_OUTCOMES = 12
_SCREENING_ROWS = 2_000


@dataclass(frozen=True)
class EncodedColumn:
    """The unsupervised encoding of a column.

    `levels` are ordinal codes. Each sparse matrix in `tokens` holds the rows' categories or words.
    """

    numbers: tuple[Array, ...] = ()
    levels: Array | None = None
    tokens: tuple[Any, ...] = ()


def encode_columns(
    features: Mapping[str, Array], ids: Collection[str] = ()
) -> dict[str, EncodedColumn]:
    """Encode `features`. The numeric columns in `ids` are also encoded as categories."""
    return {name: _encode_column(values, name in ids) for name, values in features.items()}


def _encode_column(values: Array, is_id: bool) -> EncodedColumn:
    if values.dtype.kind in "OUST":
        return _encode_text_column(values)
    if values.dtype.kind == "M":
        seconds = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return EncodedColumn(_drop_constant(seconds, (seconds // 86_400 + 3) % 7, seconds % 86_400))
    numbers = values.astype(float)
    numbers[np.isinf(numbers)] = np.nan
    if is_id and not (numbers % 1 > 0).any():
        return EncodedColumn(
            _drop_constant(numbers),
            None,
            _encode_one_hot(np.unique(numbers, return_inverse=True)[1]),
        )
    return EncodedColumn(_drop_constant(numbers))


def _drop_constant(*candidates: Array) -> tuple[Array, ...]:
    return tuple(x for x in candidates if not (x == x[0]).all() and not np.isnan(x).all())


def _encode_text_column(values: Array) -> EncodedColumn:
    cells = values.tolist()
    levels = sorted(set(cells) - {None}, key=str)
    index_of = {level: index for index, level in enumerate([*levels, None])}
    codes = np.array([index_of[cell] for cell in cells])
    if len(levels) <= MAX_ORDINAL_LEVELS:
        return EncodedColumn(levels=codes if np.ptp(codes) else None)
    # Alphabetical order preserves the signal in an id's prefix or sequence number.
    order = np.where(codes < len(levels), codes, np.nan)
    return EncodedColumn(
        (order,), None, _encode_one_hot(codes) + _encode_words([*map(str, levels), ""], codes)
    )


def _encode_one_hot(codes: Array) -> tuple[Any, ...]:
    if codes.max() + 1 == len(codes):
        return ()
    return (sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))),)


def _encode_words(texts: list[str], codes: Array) -> tuple[Any, ...]:
    words = [dict.fromkeys(_WORD.findall(text[:_MAX_TEXT_LENGTH].lower())) for text in texts]
    counts = np.array([len(document) for document in words])
    if counts.mean() < 1.5:
        return ()
    index_of = {word: index for index, word in enumerate(dict.fromkeys(chain(*words)))}
    indices = [index_of[word] for word in chain(*words)]
    weights = np.repeat(np.maximum(counts, 1) ** -0.5, counts)
    return (sparse.csr_array((weights, indices, np.r_[0, counts.cumsum()]))[codes],)


@dataclass(frozen=True)
class EncodedRows:
    """A row subset of encoded columns. Cross-fitting keeps the rows of one unit together."""

    columns: tuple[EncodedColumn, ...]
    units: Array
    indices: Array

    @classmethod
    def from_columns(cls, columns: Collection[EncodedColumn], units: Array) -> EncodedRows:
        return cls(tuple(columns), units, np.arange(len(units)))

    def __getitem__(self, rows: Array) -> EncodedRows:
        return replace(self, indices=self.indices[rows])

    def __len__(self) -> int:
        return len(self.indices)


class MatrixEncoder:
    """Target-encodes and screens columns. `outcomes` has one column, or one per class."""

    def __init__(self, max_columns: int) -> None:
        self.max_columns = max_columns
        self.encodings: dict[tuple[int, int], Array] = {}
        self.selected_columns: Array | slice = slice(None)

    def fit_transform(self, rows: EncodedRows, outcomes: Array) -> Array:
        centred = outcomes - outcomes.mean(axis=0)
        if centred.shape[1] > _MAX_OUTCOMES:
            projection = np.random.default_rng(0).normal(size=(centred.shape[1], _MAX_OUTCOMES))
            centred = centred @ projection
        matrix = self._build_matrix(rows, centred)
        if matrix.shape[1] > self.max_columns:
            self.selected_columns = np.sort(
                np.argsort(-_compute_relevance(matrix, centred))[: self.max_columns]
            )
        return matrix[:, self.selected_columns]

    def transform(self, rows: EncodedRows) -> Array:
        return self._build_matrix(rows, None)[:, self.selected_columns]

    def _build_matrix(self, rows: EncodedRows, centred: Array | None) -> Array:
        """Fit the encodings if `centred` is given; otherwise apply the fitted ones."""
        encoded: list[Array] = [np.empty((0, len(rows)))]
        for index, column in enumerate(rows.columns):
            encoded += [numbers[rows.indices] for numbers in column.numbers]
            if column.levels is not None:
                levels = column.levels[rows.indices]
                if centred is not None:
                    self.encodings[index, -1] = _rank_levels(levels, centred)
                encoded.append(self.encodings[index, -1][levels])
            for token_index, tokens in enumerate(column.tokens):
                token_matrix = tokens[rows.indices]
                if centred is None:
                    encoded.append((token_matrix @ self.encodings[index, token_index]).T)
                else:
                    self.encodings[index, token_index] = _compute_token_effects(
                        token_matrix, centred
                    )
                    encoded.append(
                        _cross_fit_token_effects(token_matrix, centred, rows.units[rows.indices]).T
                    )
        return np.vstack(encoded).T


def _rank_levels(levels: Array, centred: Array) -> Array:
    """Rank categories by mean outcome, so that one tree split separates high from low."""
    outcome = centred @ np.arange(1, centred.shape[1] + 1)
    totals = np.bincount(levels, outcome, MAX_ORDINAL_LEVELS + 1)
    means = totals / (np.bincount(levels, minlength=MAX_ORDINAL_LEVELS + 1) + _PRIOR_ROWS)
    return means.argsort(kind="stable").argsort().astype(float)


def _compute_token_effects(tokens: Any, centred: Array) -> Array:
    return (tokens.T @ centred) / (tokens.sum(axis=0)[:, None] + _PRIOR_ROWS)


def _cross_fit_token_effects(tokens: Any, centred: Array, units: Array) -> Array:
    fold_indices = np.random.default_rng(0).permutation(units.max() + 1)[units] % _CROSS_FIT_FOLDS
    encoded = np.zeros_like(centred)
    for fold in range(_CROSS_FIT_FOLDS):
        is_held_out = fold_indices == fold
        encoded[is_held_out] = tokens[is_held_out] @ _compute_token_effects(
            tokens[~is_held_out], centred[~is_held_out]
        )
    return encoded


def _compute_relevance(matrix: Array, centred: Array) -> Array:
    """Return each column's best correlation with an outcome: of value, deviation or missingness."""
    stride = -(-len(matrix) // _SCREENING_ROWS)
    matrix, centred = matrix[::stride], centred[::stride]
    is_missing = np.isnan(matrix)
    means = np.nansum(matrix, axis=0) / np.maximum((~is_missing).sum(axis=0), 1)
    deviations = np.where(is_missing, 0, matrix - means)
    best = np.zeros(matrix.shape[1])
    for view in (deviations, abs(deviations), is_missing):
        view = view - view.mean(axis=0)
        strength = np.linalg.norm(centred.T @ view, axis=0)
        best = np.maximum(best, strength / (np.linalg.norm(view, axis=0) + 1e-300))
    return best
