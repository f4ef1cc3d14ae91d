"""Give every nested cross-validating step inner folds that respect the keys.

The keys are not in X, and a pipeline may transform X arbitrarily. So inner folds are precomputed
for each row subset that a step can be fitted on, and the step's splitter identifies the subset by
its length.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import TargetEncoder

from heldout.core.errors import HeldoutError
from heldout.features.encoder import TargetEncoder as KeyedEncoder
from heldout.keys.components import link_rows
from heldout.keys.parsing import to_key_tuple
from heldout.profiling.task import Array
from heldout.scoring.early_stopping import EarlyStoppingAdapter
from heldout.scoring.jackknife import assign_time_blocks
from heldout.scoring.keys import DEFAULT_FOLD_COUNT, Fold, FoldKeys
from heldout.scoring.outputs import Target
from heldout.scoring.spatial_keys import SpatialKeys
from heldout.scoring.steps import iter_estimators, iter_top_level_estimators
from heldout.scoring.target_encoder_folds import enable_splitter
from heldout.splitting.folds import Folds
from heldout.splitting.key_lookup import (
    count_rows,
    find_column_values,
    find_group_ids,
    find_time_values,
)


def clone_with_inner_folds(
    model: Any, train: Array, keys: FoldKeys, target: Target, data: Any
) -> Any:
    """Clone `model` for fitting on the rows `train`, in that order.

    `data` has every column, for steps that name their own keys.
    """
    model = clone(model)
    if keys.groups is not None or keys.time is not None:
        _InnerFoldBinder(keys, target, data).bind_folds(model, [train])
    return model


@dataclass(frozen=True, repr=False, eq=False)
class InnerFolds:
    """A splitter of precomputed folds: maps a subset's row count to its target and folds."""

    step: str
    folds_by_row_count: dict[int, tuple[Array, list[Fold]]]
    n_splits: int
    knows_keys = True

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        rows = count_rows(X)
        if rows not in self.folds_by_row_count or not _matches_target(
            y, self.folds_by_row_count[rows][0]
        ):
            raise HeldoutError(
                f"{self.step} cannot be given folds that respect the keys, because a step before "
                "it resamples the rows: put that step inside it."
            )
        return iter(self.folds_by_row_count[rows][1])

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def __sklearn_clone__(self) -> InnerFolds:
        return self

    def __repr__(self) -> str:
        return f"InnerFolds({self.n_splits})"


def _matches_target(y: Any, truth: Array) -> bool:
    """Return whether `y` can be `truth` after recoding or monotonic rescaling."""
    if y is None or truth.ndim > 1 or np.size(y) != len(truth):
        return True
    order = np.argsort(truth)
    actual, truth = np.asarray(y).reshape(-1)[order], truth[order]
    if truth.dtype.kind == "f":
        return bool((actual[1:] >= actual[:-1]).all() or (actual[1:] <= actual[:-1]).all())
    return bool(((actual[1:] == actual[:-1]) | (truth[1:] != truth[:-1])).all())


@dataclass(frozen=True)
class _InnerFoldBinder:
    keys: FoldKeys
    target: Target
    data: Any

    def bind_folds(self, value: Any, row_sets: Sequence[Array]) -> None:
        for step in iter_top_level_estimators(value):
            if isinstance(step, FrozenEstimator):
                continue
            if isinstance(step, EarlyStoppingAdapter):
                subsets = {len(r): (self.target.truth[r], self.keys[r]) for r in row_sets}
                step.find_keys = partial(_find_subset_keys, subsets)
                continue
            parameters = step.get_params(deep=False)
            if not _has_inner_cv(step):
                self.bind_folds(parameters, row_sets)
                continue
            folds = self._make_folds(step, row_sets)
            nested = any(map(_needs_keys, iter_estimators(parameters)))
            inner_sets = _make_lengths_distinct(row_sets, folds) if nested else []
            folds_by_row_count = {
                len(rows): (self.target.truth[rows], subset_folds)
                for rows, subset_folds in zip(row_sets, folds, strict=True)
            }
            enable_splitter(step)
            step.set_params(cv=InnerFolds(type(step).__name__, folds_by_row_count, len(folds[0])))
            self.bind_folds(parameters, inner_sets)

    def _make_folds(self, step: Any, row_sets: Sequence[Array]) -> list[list[Fold]]:
        count, keys = _get_fold_count(step.cv), self._get_step_keys(step)
        if isinstance(step, KeyedEncoder):
            return [keys[rows].make_cross_fitting_folds(count, len(rows)) for rows in row_sets]
        while True:
            try:
                folds = [
                    self._make_subset_folds(step, keys[rows], rows, count) for rows in row_sets
                ]
            except HeldoutError as error:
                name = type(step).__name__
                raise HeldoutError(f"{name} cannot be given inner folds. {error}") from error
            if (min_count := min(map(len, folds))) == count:
                return folds
            count = min_count

    def _get_step_keys(self, step: Any) -> FoldKeys:
        """Return the outer keys, merged with those that `step` declares."""
        keys = self.keys
        for source in (step, step.cv):
            if not isinstance(source, Folds | KeyedEncoder):
                continue
            ids = [
                keys.groups,
                *(find_group_ids(self.data, name) for name in to_key_tuple(source.group)),
            ]
            ids = [values for values in ids if values is not None]
            overrides: dict[str, Any] = {"groups": link_rows(*ids) if ids else None}
            if source.time is not None:
                overrides["time"] = (
                    find_time_values(self.data, source.time) if keys.time is None else keys.time
                )
                overrides |= {
                    name: getattr(source, name, None)
                    for name in ("gap", "window", "cutoff", "horizon")
                }
            if source.label_end is not None:
                overrides["label_end"] = find_column_values(self.data, source.label_end)
            keys = replace(
                keys, **{name: actual for name, actual in overrides.items() if actual is not None}
            )
        if isinstance(step.cv, Folds) and step.cv.coordinates is not None and not keys.spatial:
            blocks = SpatialKeys.from_splitter(step.cv, self.data, self.target.truth)
            keys = keys.with_blocks(blocks)
        return keys

    def _make_subset_folds(self, step: Any, keys: FoldKeys, rows: Array, count: int) -> list[Fold]:
        if _predicts_every_row(step):
            groups = keys.groups
            if groups is None and keys.time is not None:
                groups = assign_time_blocks(keys.time, count)
            keys = FoldKeys(groups, spatial=keys.spatial and keys.spatial.keep_test_rows())
        classes = None if self.target.classes is None else self.target.strata.truth[rows]
        return keys.make_folds(count, len(rows), classes)


def _needs_keys(step: Any) -> bool:
    return isinstance(step, EarlyStoppingAdapter) or _has_inner_cv(step)


def _find_subset_keys(
    subsets: dict[int, tuple[Array, FoldKeys]], row_count: int, y: Any
) -> FoldKeys | None:
    if row_count not in subsets or not _matches_target(y, subsets[row_count][0]):
        return None
    return subsets[row_count][1]


def _has_inner_cv(step: Any) -> bool:
    cv = step.get_params(deep=False).get("cv", "prefit")
    return not (isinstance(cv, str) and cv == "prefit")


def _get_fold_count(cv: Any) -> int:
    count = getattr(cv, "n_splits", cv)
    return max(2, int(count)) if isinstance(count, int | np.integer) else DEFAULT_FOLD_COUNT


def _predicts_every_row(step: Any) -> bool:
    """Such steps reject forward folds, which never predict the first period."""
    if isinstance(step, StackingClassifier | StackingRegressor | TargetEncoder):
        return True
    frozen = isinstance(getattr(step, "estimator", None), FrozenEstimator)
    return frozen or getattr(step, "ensemble", None) is False


def _make_lengths_distinct(row_sets: Sequence[Array], folds: list[list[Fold]]) -> list[Array]:
    """Return all nested row subsets, trimming training sets until their lengths differ."""
    by_length = {len(rows): rows for rows in row_sets}
    for rows, subset_folds in zip(row_sets, folds, strict=True):
        for index, (train, test) in enumerate(subset_folds):
            while len(train) in by_length:
                train = train[1:]
            by_length[len(train)] = rows[train]
            subset_folds[index] = train, test
    return list(by_length.values())
