"""Give boosters with early stopping a validation set that respects the keys."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from heldout.core.errors import HeldoutError
from heldout.keys.factorize import factorize_sorted
from heldout.profiling.task import Array
from heldout.scoring.boosters import Batch, find_booster_library
from heldout.scoring.keys import Fold, FoldKeys
from heldout.scoring.rows import take_row_parameters, take_rows
from heldout.splitting.key_lookup import count_rows

KeyLookup = Callable[[int, Any], FoldKeys | None]


def wrap_boosters(value: Any) -> Any:
    """Return `value` with an `EarlyStoppingAdapter` for each booster. `value` is not modified."""
    if isinstance(value, dict):
        items = {key: wrap_boosters(item) for key, item in value.items()}
        return value if all(items[key] is value[key] for key in value) else items
    if isinstance(value, list | tuple):
        wrapped = [wrap_boosters(item) for item in value]
        is_unchanged = all(new is old for new, old in zip(wrapped, value, strict=True))
        return value if is_unchanged else type(value)(wrapped)
    if isinstance(value, type | FrozenEstimator | EarlyStoppingAdapter):
        return value
    if find_booster_library(value):
        return EarlyStoppingAdapter(value)
    if not hasattr(value, "get_params"):
        return value
    parameters = value.get_params(deep=False)
    changed = {n: new for n, old in parameters.items() if (new := wrap_boosters(old)) is not old}
    return copy(value).set_params(**changed) if changed else value


class EarlyStoppingAdapter:
    """A proxy with the booster's own parameters and attributes, whose `fit` holds out rows.

    `find_keys(row_count, y)` returns the keys of the rows passed to `fit`, or None if they cannot
    be identified. It is None itself if there are no keys.
    """

    def __init__(self, booster: Any, find_keys: KeyLookup | None = None) -> None:
        self.booster = booster
        self.find_keys = find_keys
        self.fitted_booster: Any = None

    def __getattr__(self, name: str) -> Any:
        # `copy` and `pickle` look up attributes before the instance has any.
        if name.startswith("__") or "booster" not in vars(self):
            raise AttributeError(name)
        return getattr(self.booster if self.fitted_booster is None else self.fitted_booster, name)

    def __repr__(self) -> str:
        return repr(self.booster)

    def __sklearn_clone__(self) -> EarlyStoppingAdapter:
        return EarlyStoppingAdapter(self._clone_booster(), self.find_keys)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.booster)

    def __sklearn_is_fitted__(self) -> bool:
        return self.fitted_booster is not None

    def get_params(self, deep: bool = True) -> Any:
        return self.booster.get_params(deep=deep)

    def set_params(self, **parameters: Any) -> EarlyStoppingAdapter:
        self.booster.set_params(**parameters)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> EarlyStoppingAdapter:
        library, booster = find_booster_library(self.booster), self._clone_booster()
        assert library
        row_count = count_rows(X)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        if (fraction := library.get_validation_fraction(booster, params, row_count)) is None:
            booster.fit(X, y, **params)
        else:
            y = np.asarray(y)
            train, validation = (
                Batch(take_rows(X, rows), y[rows], take_row_parameters(params, rows, row_count))
                for rows in self._split_rows(y, fraction)
            )
            library.fit_with_validation(booster, train, validation)
        self.fitted_booster = booster
        return self

    def _clone_booster(self) -> Any:
        library = find_booster_library(self.booster)
        assert library
        return library.clone_booster(self.booster)

    def _split_rows(self, y: Array, fraction: float) -> Fold:
        name = type(self.booster).__name__
        keys = self.find_keys(len(y), y) if self.find_keys else FoldKeys()
        if keys is None:
            warnings.warn(
                f"{name} is fitted on resampled rows, so its validation set for early stopping is "
                "a random sample of them and ignores the keys. It contains no test rows.",
                stacklevel=2,
            )
            keys = FoldKeys()
        classes = factorize_sorted(y) if is_classifier(self) and y.ndim == 1 else None
        try:
            train, validation = _hold_out_rows(keys, len(y), fraction, classes, name)
        except HeldoutError as error:
            raise HeldoutError(f"{name} cannot be given a validation set. {error}") from error
        if classes is not None:
            # Boosters reject a class that is absent from their training rows.
            unseen = np.flatnonzero(~np.isin(classes, classes[train]))
            train, validation = np.union1d(train, unseen), np.setdiff1d(validation, unseen)
        return train, validation


def _hold_out_rows(
    keys: FoldKeys, row_count: int, fraction: float, classes: Array | None, booster_name: str
) -> Fold:
    fold_count = max(round(1 / fraction), 2)
    try:
        # With a time key, the last fold tests the latest rows.
        return keys.make_folds(fold_count, row_count, classes)[-1]
    except HeldoutError:
        if keys.time is None:
            raise
    # The first forward fold often trains on only one or two distinct times.
    steps = factorize_sorted(keys.time)
    is_forward = keys.groups is None and steps.max() > 0
    fallback = "the latest time, with no gap" if is_forward else "chosen without regard to time"
    warnings.warn(
        f"A fold's training rows have too few distinct times for forward folds, so the validation "
        f"set of {booster_name} is {fallback}. It contains no test rows.",
        stacklevel=2,
    )
    if is_forward:
        return np.flatnonzero(steps < steps.max()), np.flatnonzero(steps == steps.max())
    return FoldKeys(keys.groups, spatial=keys.spatial).make_folds(fold_count, row_count, classes)[
        -1
    ]
