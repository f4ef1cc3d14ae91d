import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import BaggingRegressor, StackingClassifier, StackingRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

import heldout
from heldout import HeldoutError, evaluate
from tests.scoring.spy import Spy, start_recording


def make_search(estimator, cv=3):
    return GridSearchCV(estimator, {}, cv=cv, error_score="raise", scoring="neg_max_error")


def make_matrix_converter():
    return FunctionTransformer(np.asarray)


NESTS = {
    "a number": lambda: make_search(Spy()),
    "no cv": lambda: make_search(Spy(), None),
    "plain folds": lambda: make_search(Spy(), KFold(2, shuffle=True)),
    "in a pipeline": lambda: make_pipeline(make_matrix_converter(), make_search(Spy())),
    "three deep": lambda: make_search(
        make_pipeline(make_matrix_converter(), make_search(make_search(Spy(), 2), 2)), 2
    ),
    "in a grid": lambda: GridSearchCV(
        Pipeline([("m", Ridge())]), {"m": [make_search(Spy())]}, cv=2
    ),
    "a new scale": lambda: TransformedTargetRegressor(
        make_search(Spy()), transformer=preprocessing.StandardScaler()
    ),
}


@pytest.mark.parametrize("nest", NESTS)
@pytest.mark.parametrize(
    ("group", "time"), [("customer", None), (None, "day"), ("customer", "day")]
)
def test_inner_folds_respect_the_keys_at_any_depth(nest, group, time):
    rng = np.random.default_rng(0)
    draws = {name: rng.integers(1_000, size=2_000) for name in ("customer", "day", "amount")}
    amounts = pd.DataFrame({"row": range(2_000), **draws})
    log = start_recording()
    evaluate(NESTS[nest](), amounts, "amount", group, time, cv=2, drop=["customer", "day"])
    assert len(log) >= 6
    for train, test, _ in log:
        assert not (group and set(amounts.customer[train]) & set(amounts.customer[test]))
        assert not time or amounts.day[train].max() < amounts.day[test].min()


def test_eight_rows_in_four_groups():
    data = pd.DataFrame({"row": range(8), "g": np.arange(8) // 2, "y": np.arange(8.0) % 2})
    log = start_recording()
    assert len(evaluate(make_search(Spy(), 2), data, "y", "g", cv=2).fold_scores) == 2
    assert [len(train) for train, _, _ in log] == [2, 2, 4] * 2
    assert not any(set(train // 2) & set(test // 2) for train, test, _ in log)


def test_a_steps_own_keys_are_added_to_the_outer_ones(amounts):
    amounts.insert(0, "row", range(400))
    log = start_recording()
    inner = heldout.Folds(2, time="day", gap="5d")
    model = make_search(make_pipeline(heldout.DropKeys(["customer", "day"]), Spy()), inner)
    evaluate(model, amounts, "amount", "customer", cv=2)
    for train, test, _ in log[:2]:
        assert not set(amounts.customer[train]) & set(amounts.customer[test])
        assert amounts.day[train].max() + pd.Timedelta("5D") < amounts.day[test].min()
    assert inner.group is None


def test_a_search_no_longer_prefers_the_model_that_memorises(amounts):
    chosen = []

    def note_the_choice(model, X, y):
        chosen.append(model.best_params_["n_neighbors"])
        return 0.0

    model = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [3, 100]}, cv=3)
    data = amounts[["customer", "trait", "amount"]]
    evaluate(model, data, "amount", scoring=note_the_choice, drop="customer")
    evaluate(model, data, "amount", "customer", scoring=note_the_choice)
    assert (chosen[:5], chosen[-5:]) == ([3] * 5, [100] * 5)


@pytest.mark.parametrize(
    "encoder",
    [
        heldout.TargetEncoder("card"),
        heldout.TargetEncoder("card", group="customer"),
        make_column_transformer((preprocessing.TargetEncoder(), ["card"]), ("passthrough", ["x"])),
    ],
)
@pytest.mark.parametrize("searched", [False, True])
def test_an_encoder_does_not_leak_the_target_through_an_id(amounts, encoder, searched):
    data = amounts[["customer", "x", "amount"]].assign(card=amounts.customer)
    model = make_pipeline(encoder, Ridge())
    model = make_search(model) if searched else model

    def trust(fitted, X, y):
        return getattr(fitted, "best_estimator_", fitted)[-1].coef_[0]

    assert evaluate(model, data, "amount", "customer", scoring=trust).value < 0.2


@pytest.mark.parametrize("keys", [{"group": "customer"}, {"time": "day"}])
@pytest.mark.parametrize(
    "model",
    [
        RidgeCV(),
        LassoCV(alphas=3),
        RFECV(Ridge(), cv=2),
        StackingRegressor([("lasso", LassoCV(alphas=2, cv=2))], cv=2),
        StackingClassifier([("logistic", LogisticRegression())], cv=2),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        CalibratedClassifierCV(LogisticRegression(), cv=2, ensemble=False),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_own_cross_validating_steps_run(visits, model, keys):
    target = "bought" if "Classifier" in type(model).__name__ else "amount"
    score = evaluate(model, visits[["x", "trait", target, *keys.values()]], target, **keys, cv=3)
    assert score.value > score.baseline


def test_rows_resampled_ahead_of_a_search_are_refused(amounts):
    model = BaggingRegressor(make_search(Ridge()))
    with pytest.raises(HeldoutError, match="a step before it resamples the rows"):
        evaluate(model, amounts, "amount", "customer", drop="day")


def test_too_few_groups_for_inner_folds():
    data = pd.DataFrame({"x": range(8), "g": np.arange(8) // 4, "y": np.arange(8.0)})
    with pytest.raises(HeldoutError, match=r"GridSearchCV cannot be given inner folds.* 1 group"):
        evaluate(make_search(Ridge()), data, "y", "g", cv=2)
