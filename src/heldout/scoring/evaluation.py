"""`heldout.evaluate`: a leakage-free cross-validation score in one call."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from heldout.core.errors import HeldoutError
from heldout.core.text import format_count
from heldout.keys.parsing import to_key_tuple
from heldout.profiling.task import Array
from heldout.scoring.baseline import CONSTANT_BASELINE, compute_baseline
from heldout.scoring.cloning import clone_with_seed
from heldout.scoring.cross_validation import CrossValidationResult, CrossValidationSpec
from heldout.scoring.dataset import load_in_memory, resolve_column, select_features
from heldout.scoring.fit_parameters import (
    check_fit_parameters,
    check_sample_weights,
    find_weight_parameter,
)
from heldout.scoring.inputs import fit_without_columns
from heldout.scoring.intervals import compute_confidence_interval, explain_wide_interval
from heldout.scoring.metrics import Scorer, check_metrics
from heldout.scoring.outer_folds import FoldSpec, OuterFolds, make_outer_folds
from heldout.scoring.rows import take_row_parameters, take_rows
from heldout.scoring.score import Score
from heldout.scoring.steps import iter_estimators
from heldout.scoring.targets import build_target, find_labelled_rows, resolve_target_columns

_MIN_REPORTED_R2_GAP = 0.1


def evaluate(
    model: Any,
    data: Any,
    target: Any,
    group: Any = None,
    time: Any = None,
    scoring: str | Scorer | Sequence[str | Scorer] | Mapping[str, str | Scorer] | None = None,
    *,
    cv: Any = None,
    gap: Any = None,
    coordinates: Any = None,
    buffer: str | None = None,
    label_end: Any = None,
    drop: Any = (),
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
    encoding: str | None = None,
    header: bool | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
) -> Score:
    """Cross-validate `model` on new groups, later times or both, with a 95% confidence interval.

    Every step is fitted afresh in each fold. The keys never reach the model, and each step that
    has a `cv` of its own gets inner folds that respect them. So does the validation set of a
    booster with early stopping.

    Parameters
    ----------
    model : estimator
        A scikit-learn estimator or pipeline. It is cloned, not modified.
    data : path, table or matrix
    target, time : str or array-like
        A column, a level of a pandas index, or one value per row. A multilabel or multi-output
        `target` is a list of columns or a matrix.
    group : str, list of str or array-like, optional
        Rows that share any of these ids stay together.
    scoring : str, callable, list or dict, optional
        A metric name, or a callable `(model, X, y)`. By default roc_auc, accuracy or r2.
        Several metrics share the fits: the result is the first one's, and `score[name]` any one's.
    cv : int, splitter or iterable of (train, test) indices, default=5
    gap : str or number, optional
        The time to leave between training and test rows, such as "7d".
    coordinates : str, pair of str or array-like of shape (n_rows, 2), optional
        The latitude and longitude in degrees, as "lat,lon". Folds are made of spatial blocks.
    buffer : str, optional
        The distance to leave between training and test rows, such as "10km".
    label_end : str or array-like, optional
        When each row's label became known. A row trains only if that precedes the test period.
    drop : str or list of str, optional
        Further columns to withhold from the model.
    sample_weight : str or array-like, optional
        Weights for fitting the final estimator, and for the score. A column is not a feature.
    params : dict, optional
        Keyword arguments of `model.fit`. A value with one item per row is subset in each fold.
    n_jobs : int, optional
        The number of folds that joblib fits in parallel.
    random_state : int, default=0
        Seeds the folds, and every step that has no seed.
    encoding, header, date_format, sheet : optional
        How to read a file; see `heldout.read`.

    Returns
    -------
    Score
        The mean `value`, its bounds `low` and `high`, the baseline and out-of-fold predictions.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> import pandas as pd, heldout
    >>> data = pd.DataFrame({"user": [i // 4 for i in range(40)], "x": range(40)})
    >>> data["y"] = 2.5 * data["x"]
    >>> round(heldout.evaluate(LinearRegression(), data, target="y", group="user").value, 2)
    1.0
    """
    model = clone_with_seed(model, random_state)
    fold_spec = FoldSpec.from_arguments(cv, group, time, gap, random_state)
    fold_spec = fold_spec.with_coordinates(coordinates, buffer)
    if label_end is not None:
        fold_spec = replace(fold_spec, splitter=copy(fold_spec.splitter))
        fold_spec.splitter.label_end = label_end
    options = {"encoding": encoding, "header": header, "date_format": date_format, "sheet": sheet}
    data = load_in_memory(data, [fold_spec.time, fold_spec.label_end], options)
    target_columns = resolve_target_columns(data, target)
    target_names = {column.name for column in target_columns} - {None}
    labelled = find_labelled_rows(target_columns)
    encoded_target = build_target(model, target_columns, labelled, scoring)
    metric, *other_metrics = check_metrics(scoring, encoded_target)
    outer = make_outer_folds(fold_spec, data, labelled, encoded_target.strata)
    for name in target_names.intersection(outer.columns):
        raise HeldoutError(f"{name!r} cannot be both the target and a key.")
    withheld = [
        *outer.columns,
        *(resolve_column(data, name, "column").name for name in to_key_tuple(drop)),
    ]
    params = take_row_parameters(check_fit_parameters(params), labelled.nonzero()[0], len(labelled))
    if sample_weight is not None:
        weight_column = resolve_column(data, sample_weight, "sample_weight")
        weights = check_sample_weights(weight_column.values[labelled])
        encoded_target = replace(encoded_target, weights=weights)
        params.setdefault(find_weight_parameter(model), weights)
        withheld += [weight_column.name] * (weight_column.name is not None)
    data = data if labelled.all() else take_rows(data, np.flatnonzero(labelled))

    def fit(removed: set[Any], masked: set[Any]) -> CrossValidationResult:
        X = select_features(data, {*target_names, *removed} - {None}, masked)
        if len(X.shape) < 2 or not X.shape[1]:
            raise HeldoutError("No column is left for the model, besides the target and the keys.")
        spec = CrossValidationSpec(model, X, encoded_target, metric, outer.keys, n_jobs, data)
        spec = replace(spec, params=params, other_metrics=tuple(other_metrics))
        return spec.cross_validate(outer.folds)

    result = fit_without_columns(set(withheld) - target_names, model, fit)
    score, *others = (
        replace(_build_score(selected, outer, labelled), **_describe_horizon(fold_spec))
        for selected in (result, *map(result.select_metric, other_metrics))
    )
    return replace(score, metrics={s.metric: s for s in (score, *others)}) if others else score


def _describe_horizon(spec: FoldSpec) -> dict[str, Any]:
    """Return `gap` and `label_end` as JSON-compatible values."""
    gap = spec.gap
    if isinstance(gap, timedelta | np.timedelta64):
        gap = f"{np.timedelta64(gap) / np.timedelta64(1, 's'):.15g}s"
    return {
        "gap": gap.item() if isinstance(gap, np.generic) else gap,
        "label_end": spec.label_end if isinstance(spec.label_end, str) else None,
    }


def _build_score(result: CrossValidationResult, outer: OuterFolds, labelled: Array) -> Score:
    metric, classes, keys = result.spec.metric, result.spec.target.classes, outer.keys
    if math.isnan(result.value):
        raise HeldoutError(f"The test rows' target does not vary enough for {metric.name}.")
    groupings = [] if keys.groups is None else [keys.groups]
    bounds = compute_confidence_interval(result, groupings, keys.time)
    low, high = metric.orient_interval(bounds) or (math.nan, math.nan)
    baseline = compute_baseline(result, keys.time)
    notes = [*outer.notes, *_generate_notes(result, labelled)]
    if baseline.name != CONSTANT_BASELINE:
        notes.append(f"The baseline is the {baseline.name}.")
    if cause := explain_wide_interval(result, bounds, groupings, keys.time):
        notes.append(f"The interval is wide because {cause}")
    rows, row_count = np.flatnonzero(labelled)[result.rows], len(labelled)
    fold = np.full(row_count, -1)
    fold[rows] = np.repeat(np.arange(len(result.folds)), [len(test) for _, test in result.folds])
    used = np.zeros(labelled.sum(), dtype=bool)
    for train, test in result.folds:
        used[train] = used[test] = True
    predicted, probability = result.outputs.predicted, result.outputs.probability
    return Score(
        metric=metric.name,
        value=metric.sign * result.value,
        low=low,
        high=high,
        baseline=metric.sign * baseline.value,
        baseline_name=baseline.name,
        higher_is_better=metric.sign > 0,
        fold_scores=metric.sign * result.fold_scores,
        rows=row_count,
        tested_rows=int((fold >= 0).sum()),
        unused_rows=row_count - int(used.sum()),
        group=outer.group,
        time=outer.time,
        coordinates=outer.coordinates,
        notes=tuple(notes),
        predictions=_restore_row_order(
            predicted if classes is None else classes[predicted], rows, fold
        ),
        probabilities=None if probability is None else _restore_row_order(probability, rows, fold),
        classes=classes,
        fold=fold,
    )


def _restore_row_order(values: Array, rows: Array, fold: Array) -> Array:
    shape = (len(fold), *values.shape[1:])
    if fold.min() >= 0:
        ordered = np.empty(shape, values.dtype)
    else:
        ordered = np.full(shape, np.nan if values.dtype.kind in "iuf" else None)
    ordered[rows] = values
    return ordered


def _generate_notes(result: CrossValidationResult, labelled: Array) -> Iterator[str]:
    if missing := int((~labelled).sum()):
        yield f"The target is missing in {format_count(missing, 'row')}, left out of every fold."
    yield from result.notes
    if (
        result.spec.metric.scorer_name == "r2"
        and result.pooled_score - result.value > _MIN_REPORTED_R2_GAP
    ):
        yield (
            "Each fold's r2 is measured against that fold's own mean, and the folds' means differ. "
            f"Over all tested rows together, r2 is {result.pooled_score:.3f}."
        )
    if any(isinstance(step, FrozenEstimator) for step in iter_estimators(result.spec.model)):
        yield "A frozen step was not refitted: the score is honest only if it never saw these rows."
