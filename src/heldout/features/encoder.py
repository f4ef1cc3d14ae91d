"""Target encoding that is cross-fitted by group and time."""

from collections.abc import Iterable
from typing import Any, Self

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pyarrow_table
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from heldout.core.errors import HeldoutError
from heldout.features.smoothing import compute_smoothed_means, recenter_means
from heldout.keys.factorize import MISSING, Array, factorize_sorted, get_unique_values
from heldout.keys.parsing import to_key_tuple
from heldout.splitting.cross_fitting import make_cross_fitting_folds
from heldout.splitting.drop_keys import check_input_features, get_key_indices, to_indexable
from heldout.splitting.in_memory import build_array_input
from heldout.splitting.key_lookup import (
    find_column_values,
    format_missing_key,
    get_column_index,
    get_column_names,
    get_key_columns,
    to_array,
)
from heldout.splitting.request import SplitRequest
from heldout.splitting.stratification import MAX_INTEGER_CLASSES


class TargetEncoder(TransformerMixin, BaseEstimator):
    """Replace categories by the target's smoothed mean, cross-fitted by group and time.

    `fit_transform`, which a pipeline calls, encodes each row from other groups' earlier rows.
    `transform` is for new rows, and uses all training rows. Key columns are not in the output.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns to encode; the others are passed through. By default, all but the keys.
    group, time, gap, label_end : optional
        As in `Folds`.
    cv : int or splitter, default=5
        The maximum number of folds, or a splitter to use instead of the keys.
    smooth : "auto" or float, default="auto"
        As in scikit-learn's `TargetEncoder`.
    target_type : {"auto", "binary", "multiclass", "continuous"}, default="auto"
        With "auto", a numeric target is continuous unless it has at most 20 distinct integers.
    random_state : int, default=0
        The seed of the folds.

    Examples
    --------
    >>> from heldout import TargetEncoder
    >>> encoder = TargetEncoder(smooth=0).fit([["a"], ["a"], ["b"]], [0, 1, 1])
    >>> encoder.transform([["a"], ["b"]]).tolist()
    [[0.5], [1.0]]
    """

    def __init__(
        self,
        columns: Any = None,
        *,
        group: Any = None,
        time: Any = None,
        gap: Any = None,
        label_end: Any = None,
        cv: Any = 5,
        smooth: float | str = "auto",
        target_type: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.columns = columns
        self.group = group
        self.time = time
        self.gap = gap
        self.label_end = label_end
        self.cv = cv
        self.smooth = smooth
        self.target_type = target_type
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit on all rows. To encode the same rows, use `fit_transform`."""
        self._fit(self._validate_input(X, reset=True), y)
        return self

    def fit_transform(self, X: Any, y: Any, groups: Any = None) -> Any:
        """Fit on all rows, and return their out-of-fold encodings."""
        X = self._validate_input(X, reset=True)
        codes, targets = self._fit(X, y)
        folds = list(self._make_folds(X, y, groups))
        is_forward = _is_forward_chaining(folds, len(codes)) or self.time is not None
        encoded = np.full((*codes.shape, targets.shape[1]), np.nan)
        bounds = targets.min(axis=0), targets.max(axis=0)
        for train, test in folds:
            encodings = self._compute_encodings(codes[train], targets[train])
            if not is_forward:
                encodings = [
                    recenter_means(table, table[-1], self.target_mean_, bounds)
                    for table in encodings
                ]
            encoded[test] = _lookup_encodings(encodings, codes[test])
        if (is_unencoded := np.isnan(encoded[:, 0, 0])).any():
            encoded[is_unencoded] = targets[is_unencoded].mean(axis=0)
        return self._append_passthrough(encoded, X)

    def transform(self, X: Any) -> Any:
        """Encode new rows with the encodings fitted on all training rows."""
        check_is_fitted(self)
        X = self._validate_input(X, reset=False)
        pairs = zip(self.encoded_, self.categories_, strict=True)
        codes = np.column_stack(
            [
                _encode_categories(self._get_column(X, index), categories)
                for index, categories in pairs
            ]
        )
        return self._append_passthrough(_lookup_encodings(self.encodings_, codes), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        names = check_input_features(self, input_features)
        encoded = list(names[self.encoded_])
        if self.classes_ is not None and self.target_type_ == "multiclass":
            encoded = [f"{name}_{label}" for name in encoded for label in self.classes_]
        return np.array([*encoded, *names[self.passed_]], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _validate_input(self, X: Any, reset: bool) -> Any:
        if not get_column_names(X):
            return validate_data(
                self, to_indexable(X), reset=reset, dtype=None, ensure_all_finite=False
            )
        # At transform time the key columns are optional.
        by_name = not reset and hasattr(self, "feature_names_in_")
        return X if by_name else validate_data(self, X, reset=reset, skip_check_array=True)

    def _get_column(self, X: Any, index: int) -> Array:
        names = get_column_names(X)
        by_name = names and hasattr(self, "feature_names_in_")
        key = self.feature_names_in_[index] if by_name else names[index] if names else index
        if (values := find_column_values(X, key)) is None:
            raise HeldoutError(format_missing_key(key, X))
        return values

    def _fit(self, X: Any, y: Any) -> tuple[Array, Array]:
        """Return the category codes, and the targets with one column per encoded class."""
        if self.smooth != "auto" and (isinstance(self.smooth, str) or not self.smooth >= 0):
            raise HeldoutError(f"smooth is 'auto' or a number from 0, not {self.smooth!r}.")
        self._choose_columns(X)
        targets = self._encode_target(y)
        if len(targets) != X.shape[0] or not len(targets):
            raise HeldoutError(f"X has {X.shape[0]:,} rows, and y has {len(targets):,}.")
        columns = [self._get_column(X, index) for index in self.encoded_]
        column_codes = [factorize_sorted(column) for column in columns]
        self.categories_ = [
            get_unique_values(*pair) for pair in zip(columns, column_codes, strict=True)
        ]
        codes = np.column_stack(
            [np.where(code == MISSING, code.max() + 1, code) for code in column_codes]
        )
        self.target_mean_ = targets.mean(axis=0)
        self.encodings_ = self._compute_encodings(codes, targets)
        return codes, targets

    def _choose_columns(self, X: Any) -> None:
        keys = {
            get_column_index(X, part)
            for key in self._make_split_request().keys
            for part in get_key_columns(X, key)
        }
        others = [index for index in range(X.shape[1]) if index not in keys]
        if self.columns is None:
            ids = {get_column_index(X, key) for key in to_key_tuple(self.group)}
            self.encoded_ = others or [index for index in range(X.shape[1]) if index in ids]
        else:
            self.encoded_ = get_key_indices(X, to_key_tuple(self.columns))
        if not self.encoded_:
            raise HeldoutError("X has no column to encode.")
        self.passed_ = [index for index in others if index not in self.encoded_]

    def _encode_target(self, y: Any) -> Array:
        if y is None:
            raise HeldoutError("TargetEncoder requires y to be passed, but the target y is None.")
        if self.target_type not in ("auto", "binary", "multiclass", "continuous"):
            raise HeldoutError(f"target_type cannot be {self.target_type!r}.")
        values = to_array(y)
        codes = factorize_sorted(values := values if values.ndim == 1 else column_or_1d(values))
        if missing_count := int((codes == MISSING).sum()):
            raise HeldoutError(f"y is missing (NaN) in {missing_count:,} rows: leave them out.")
        classes = get_unique_values(values, codes)
        kind = _infer_target_type(classes) if self.target_type == "auto" else self.target_type
        if kind == "binary" and len(classes) > 2:
            raise HeldoutError(f"A binary target cannot have {len(classes):,} classes.")
        self.target_type_, self.classes_ = kind, None if kind == "continuous" else classes
        if kind == "multiclass":
            return (codes[:, None] == np.arange(len(classes))).astype(float)
        return np.asarray(codes if kind == "binary" else values, dtype=float)[:, None]

    def _compute_encodings(self, codes: Array, targets: Array) -> list[Array]:
        """Return per column the encodings of its categories, then of missing and unseen values."""
        return [
            np.column_stack(
                [
                    compute_smoothed_means(column, y, len(categories) + 2, self.smooth)
                    for y in targets.T
                ]
            )
            for column, categories in zip(codes.T, self.categories_, strict=True)
        ]

    def _make_folds(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Array, Array]]:
        if not hasattr(self.cv, "split"):
            return make_cross_fitting_folds(
                *build_array_input(self._make_split_request(), X, None, groups)
            )
        # heldout.evaluate supplies a splitter that already holds the keys.
        if self._make_split_request().keys and not getattr(self.cv, "knows_keys", False):
            raise HeldoutError("Give TargetEncoder its keys or a splitter as cv, not both.")
        return self.cv.split(X, y) if groups is None else self.cv.split(X, y, groups)

    def _make_split_request(self) -> SplitRequest:
        return SplitRequest(
            folds=2 if hasattr(self.cv, "split") else self.cv,
            groups=to_key_tuple(self.group),
            time=self.time,
            label_end=self.label_end,
            gap=self.gap,
            seed=self.random_state,
        )

    def _append_passthrough(self, encoded: Array, X: Any) -> Any:
        encoded = encoded.reshape(len(encoded), -1)
        passthrough = [_fill_masked(self._get_column(X, index)) for index in self.passed_]
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        has_names = isinstance(frame, nw.DataFrame) and hasattr(self, "feature_names_in_")
        # set_output cannot convert an Arrow table.
        if not (
            has_names and any(column.dtype == object for column in passthrough)
        ) or is_pyarrow_table(X):
            return np.column_stack([encoded, *passthrough])
        # An array that includes text would have dtype object, so return a frame.
        names = list(self.get_feature_names_out())
        pairs = zip(names, encoded.T, strict=False)
        added = (nw.new_series(*pair, backend=frame.implementation) for pair in pairs)
        return frame.with_columns(*added).select(names).to_native()


def _infer_target_type(classes: Array) -> str:
    values = np.array(classes.tolist())
    if values.dtype.kind in "iuf" and (len(values) > MAX_INTEGER_CLASSES or (values % 1).any()):
        return "continuous"
    return "binary" if len(values) <= 2 else "multiclass"


def _is_forward_chaining(folds: list[tuple[Array, Array]], row_count: int) -> bool:
    return sum(len(test) for _, test in folds) < row_count


def _encode_categories(values: Array, categories: Array) -> Array:
    codes = factorize_sorted(values)
    index_by_category = {category: index for index, category in enumerate(categories.tolist())}
    indices = [
        index_by_category.get(value, -1) for value in get_unique_values(values, codes).tolist()
    ]
    return np.array([*indices, len(categories)])[codes]


def _lookup_encodings(tables: list[Array], codes: Array) -> Array:
    return np.stack([table[code] for table, code in zip(tables, codes.T, strict=True)], axis=1)


def _fill_masked(values: Array) -> Array:
    dtype = float if values.dtype.kind in "biuf" else object
    return np.ma.filled(values.astype(dtype), np.nan)
