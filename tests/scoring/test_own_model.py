"""Fit parameters, weights, several metrics, several outputs, and scikit-learn's early stopping."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    BaggingRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from heldout import HeldoutError, evaluate
from tests.scoring.spy import Spy, start_recording

FEATURES = ["x", "trait"]


def list_folds(score):
    indices = range(score.fold.max() + 1)
    return [(np.flatnonzero(score.fold != i), np.flatnonzero(score.fold == i)) for i in indices]


class RecordingBooster(HistGradientBoostingRegressor):
    """Column 0 holds row indices."""

    calls = None

    def fit(self, X, y, sample_weight=None, X_val=None, y_val=None, sample_weight_val=None):
        RecordingBooster.calls.append([np.asarray(part)[:, 0].astype(int) for part in (X, X_val)])
        return super().fit(X, y, sample_weight, X_val=X_val, y_val=y_val)


WRAPPERS = {
    "bare": lambda model: model,
    "search": lambda model: GridSearchCV(
        make_pipeline(FunctionTransformer(np.asarray), model),
        {"recordingbooster__max_depth": [1, 2]},
        cv=2,
    ),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("key", ["group", "time"])
def test_validation_set_respects_the_keys(visits, wrapper, key):
    RecordingBooster.calls = calls = []
    model = WRAPPERS[wrapper](RecordingBooster(max_iter=2, early_stopping=True))
    values = visits[{"group": "customer", "time": "day"}[key]].to_numpy()
    evaluate(model, np.c_[np.arange(400), visits.x], visits.amount, cv=2, **{key: values})
    assert len(calls) == {"bare": 2, "search": 10}[wrapper]
    for train, validation in calls:
        assert len(validation)
        assert set(values[train]).isdisjoint(values[validation])
        assert key == "group" or values[train].max() < values[validation].min()
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("booster", [GradientBoostingRegressor, GradientBoostingClassifier])
def test_gradient_boosting_stops_before_it_memorises_groups(visits, booster):
    y = visits.amount if booster is GradientBoostingRegressor else visits.bought
    model = booster(n_estimators=200, n_iter_no_change=3, validation_fraction=0.3, random_state=0)
    X = visits[["trait"]]
    score = evaluate(model, X, y, visits.customer, scoring=lambda m, X, y: m.n_estimators_, cv=2)
    assert score.value < 15 < 25 < model.fit(X, y).n_estimators_


def test_validation_set_with_few_distinct_times(visits):
    RecordingBooster.calls = calls = []
    model, time = RecordingBooster(max_iter=2, early_stopping=True), np.arange(400) % 3
    with pytest.warns(UserWarning, match="too few distinct times"):
        evaluate(model, np.c_[np.arange(400), visits.x], visits.amount, time=time, cv=2)
    times = [[set(time[rows]) for rows in call] for call in calls]
    assert times == [[{0}, {0}], [{0}, {1}]]


def test_resampled_rows_get_a_random_validation_set(amounts):
    booster = HistGradientBoostingRegressor(max_iter=2, early_stopping=True)
    model = BaggingRegressor(make_pipeline(booster), 1)
    with pytest.warns(UserWarning, match="ignores the keys"):
        evaluate(model, amounts, "amount", "customer", drop="day", cv=2)


def test_sample_weight_applies_to_fit_and_score(amounts):
    data = amounts.assign(weight=np.exp(amounts.x))
    model = make_pipeline(FunctionTransformer(), Ridge())
    score = evaluate(
        model, data, "amount", "customer", None, "mae", drop="day", sample_weight="weight"
    )
    for (train, test), actual in zip(list_folds(score), score.fold_scores, strict=True):
        train, test = data.iloc[train], data.iloc[test]
        predicted = Ridge().fit(train[FEATURES], train.amount, train.weight).predict(test[FEATURES])
        assert actual == pytest.approx(
            np.average(abs(test.amount - predicted), weights=test.weight)
        )
    assert score.low < score.value < score.high


def test_params_are_subset_with_the_labelled_rows(amounts):
    X, y, weights = amounts[FEATURES], amounts.amount, np.exp(amounts.x)
    params = {"sample_weight": weights}
    score = evaluate(Ridge(), X, y.where(y.index >= 10), params=params)
    folds = [(train[train >= 10], test) for train, test in list_folds(score)]
    assert score.fold_scores == pytest.approx(
        cross_val_score(Ridge(), X, y, cv=folds, params=params)
    )


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Ridge(), {"params": {"ridge__eval_set": []}}, "Remove 'ridge__eval_set'"),
        (Ridge(), {"sample_weight": "x"}, "non-negative"),
        (KNeighborsRegressor(), {"sample_weight": np.ones(400)}, "does not accept sample_weight"),
        (Ridge(), {"scoring": ["r2", "r2"]}, "distinct names"),
    ],
)
def test_invalid_arguments(amounts, model, options, message):
    with pytest.raises(HeldoutError, match=message):
        evaluate(model, amounts[FEATURES], amounts.amount, **options)


def test_several_metrics_equal_separate_calls(amounts):
    scoring = {"r2": "r2", "error": "rmse", "custom": make_scorer(mean_absolute_error)}
    arguments = Ridge(), amounts.drop(columns="day"), "amount", "customer"
    scores = evaluate(*arguments, scoring=scoring)
    assert scores.value == scores["r2"].value
    assert list(scores.to_dict()["metrics"]) == list(scoring)
    for name, metric in scoring.items():
        actual, expected = scores[name], evaluate(*arguments, scoring=metric)
        for attribute in ("value", "low", "high", "baseline"):
            assert getattr(actual, attribute) == pytest.approx(getattr(expected, attribute))


def test_several_metrics_share_the_fits(amounts):
    log = start_recording()
    scores = evaluate(Spy(), np.arange(400)[:, None], amounts.amount, scoring=["r2", "rmse", "mae"])
    assert len(log) == 5 + 2
    assert scores["rmse"].value > scores["mae"].value


@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (OneVsRestClassifier(LogisticRegression()), "roc_auc"),
        (RandomForestClassifier(3, random_state=0), "average_precision"),
        (RandomForestClassifier(3, random_state=0), "f1_micro"),
        (Ridge(), "r2"),
    ],
)
def test_several_outputs_match_scikit_learn(visits, model, metric):
    labels = pd.DataFrame({"a": visits.bought, "b": visits.x > 0.5, "c": visits.amount > 1})
    data = pd.concat([visits[["customer", *FEATURES]], labels], axis=1)
    score = evaluate(model, data, list(labels), "customer", scoring=metric, cv=2)
    X, y = visits[FEATURES], labels.to_numpy(int)
    assert score.fold_scores == pytest.approx(
        cross_val_score(model, X, y, cv=list_folds(score), scoring=metric)
    )
    assert score.predictions.shape == (400, 3)
    assert score.low < score.value < score.high
    forward = evaluate(model, X, y, time=visits.day, scoring=metric, cv=2)
    assert forward.low < forward.value < forward.high


def test_label_end_purges_unresolved_labels(amounts):
    log = start_recording()
    end = amounts.day + pd.Timedelta("10D")
    data = pd.DataFrame({"row": range(400), "day": amounts.day, "end": end, "y": amounts.amount})
    evaluate(Spy(), data, "y", time="day", label_end="end", cv=3)
    assert len(log) == 3
    for train, test, columns in log:
        assert end[train].max() <= amounts.day[test].min()
        assert columns == ["row"]
