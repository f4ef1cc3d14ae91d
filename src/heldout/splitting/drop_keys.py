"""The pipeline step that removes key columns before the model."""

from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from heldout.core.errors import HeldoutError
from heldout.keys.factorize import Array
from heldout.keys.parsing import to_key_tuple
from heldout.splitting.key_lookup import (
    check_in_memory,
    format_missing_key,
    get_column_index,
    get_column_names,
    get_index_names,
    get_key_columns,
)


class DropKeys(TransformerMixin, BaseEstimator):
    """Drop key columns, so that `Folds` can read them from X and the model cannot.

    Parameters
    ----------
    keys : str, int, list or Folds, default=()
        The keys, or the `Folds` that names them. In `fit` each must be a column or an index
        level, so that a typo cannot leave an id among the features. `transform` accepts tables
        without them.

    Attributes
    ----------
    dropped_ : list of int
        Indices of the dropped columns in the X given to `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> from heldout import DropKeys
    >>> DropKeys(0).fit_transform(np.array([[101, 5], [102, 7]])).tolist()
    [[5], [7]]
    """

    def __init__(self, keys: Any = ()) -> None:
        self.keys = keys

    def fit(self, X: Any, y: Any = None) -> Self:
        X = to_indexable(X)
        validate_data(self, X, skip_check_array=True)
        keys = self.keys.keys if hasattr(self.keys, "get_n_splits") else to_key_tuple(self.keys)
        self.dropped_ = get_key_indices(X, keys)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        X = to_indexable(X)
        if hasattr(self, "feature_names_in_") and (names := get_column_names(X)):
            keys = set(self.feature_names_in_[self.dropped_])
            return drop_columns(X, [index for index, name in enumerate(names) if name in keys])
        validate_data(self, X, skip_check_array=True, reset=False)
        return drop_columns(X, self.dropped_)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.delete(check_input_features(self, input_features), self.dropped_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.no_validation = True
        return tags


def to_indexable(X: Any) -> Any:
    """Convert X to a type that supports column selection, without changing its values."""
    check_in_memory(X)
    if hasattr(X, "tocsr"):
        return X.tocsr()
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        return np.array(X, dtype=object)
    return X if hasattr(X, "shape") else np.asarray(X)


def get_key_indices(X: Any, keys: Any) -> list[int]:
    """Return the sorted column indices of `keys`. Index levels are accepted and omitted."""
    indices = {name: get_column_index(X, name) for key in keys for name in get_key_columns(X, key)}
    for name, index in indices.items():
        if index is None and name not in get_index_names(X):
            raise HeldoutError(format_missing_key(name, X))
    return sorted({index for index in indices.values() if index is not None})


def drop_columns(X: Any, indices: list[int]) -> Any:
    if not indices:
        return X
    if names := get_column_names(X):
        return nw.from_native(X).drop([names[index] for index in indices]).to_native()
    return X[:, np.delete(np.arange(X.shape[1]), indices)]


def check_input_features(estimator: Any, input_features: Any) -> Array:
    """Validate or generate the input names for `get_feature_names_out`, as scikit-learn does."""
    fitted_names, count = getattr(estimator, "feature_names_in_", None), estimator.n_features_in_
    if input_features is None:
        input_features = [f"x{i}" for i in range(count)] if fitted_names is None else fitted_names
    if fitted_names is not None and not np.array_equal(input_features, fitted_names):
        raise ValueError("input_features is not equal to feature_names_in_")
    if len(input_features) != count:
        raise ValueError(f"input_features should have length equal to {count}")
    return np.asarray(input_features, dtype=object)
