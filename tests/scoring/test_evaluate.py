import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import heldout
from heldout import HeldoutError, evaluate
from tests.scoring.spy import Spy, start_recording

FEATURES = ["x", "trait"]
KEYS = {"group": "customer", "time": "day"}


def test_a_pipeline_is_refitted_in_every_fold():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(200, 6))
    X[rng.random(X.shape) < 0.1] = np.nan
    y, absent = (X[:, 0] > 0).astype(int), np.isnan(X[:, 0])
    y[absent] = rng.integers(0, 2, absent.sum())
    model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    score = evaluate(model, X, y, scoring="accuracy", cv=StratifiedKFold(5))
    assert score.fold_scores.tolist() == [0.875, 0.775, 0.95, 0.9, 0.875]
    assert score.value == pytest.approx(0.875)
    assert not hasattr(model[-1], "coef_")


def test_selection_inside_the_folds_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 5_000)), rng.integers(0, 2, 100)
    score = evaluate(make_pipeline(SelectKBest(k=20), LogisticRegression()), X, y)
    assert score.low < score.baseline == 0.5 < score.high


@pytest.mark.parametrize(
    "scoring",
    [
        *("roc_auc", "accuracy", "neg_log_loss", "f1", "average_precision", "neg_brier_score"),
        *("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "explained_variance"),
        *("neg_mean_absolute_error", "neg_median_absolute_error"),
        make_scorer(fbeta_score, beta=2),
    ],
)
def test_scores_and_predictions_equal_scikit_learns(visits, scoring):
    quantity = scoring == "r2" or str(scoring).endswith(("_error", "_variance"))
    model, target = (Ridge(), "amount") if quantity else (LogisticRegression(), "bought")
    oracle = {"X": visits[FEATURES], "y": visits[target], "groups": visits["customer"]}
    oracle["cv"] = heldout.Folds(4, stratify=True)
    data = visits[[*FEATURES, "customer", target]]
    score = evaluate(model, data, target, "customer", scoring=scoring, cv=4)
    expected = cross_val_score(model, scoring=scoring, **oracle)
    assert score.fold_scores == pytest.approx(expected)
    assert score.low < score.value == pytest.approx(expected.mean())
    assert score.value < score.high
    assert score.predictions == pytest.approx(cross_val_predict(model, **oracle))


def test_a_plain_name_for_an_error_is_positive(amounts):
    plain, negated = (
        evaluate(Ridge(), amounts, "amount", "customer", scoring=name, drop="day")
        for name in ("RMSE", "neg_root_mean_squared_error")
    )
    assert (plain.metric, plain.higher_is_better) == ("rmse", False)
    assert (plain.low, plain.value, plain.high) == (-negated.high, -negated.value, -negated.low)
    assert 0 < plain.low < plain.value < plain.baseline


def test_groups_remove_the_gain_from_memorising(amounts):
    data, model = amounts[["customer", "trait", "amount"]], KNeighborsRegressor()
    assert evaluate(model, data, "amount", drop="customer").low > 0.5
    assert evaluate(model, data, "amount", group="customer").high < 0.1


def test_keys_never_reach_the_model_and_test_rows_are_new_and_later(amounts):
    amounts.insert(0, "row", range(400))
    log = start_recording()
    score = evaluate(Spy(), amounts, "amount", **KEYS, gap="3d")
    for train, test, columns in log:
        assert columns == ["row", "x", "trait"]
        assert not set(amounts.customer[train]) & set(amounts.customer[test])
        assert amounts.day[train].max() + pd.Timedelta("3D") < amounts.day[test].min()
    tested = np.unique(np.concatenate([test for _, test, _ in log]))
    trained = np.concatenate([train for train, _, _ in log])
    assert score.predictions[tested].tolist() == tested.tolist()
    assert np.isnan(np.delete(score.predictions, tested)).all()
    assert np.flatnonzero(score.fold >= 0).tolist() == tested.tolist()
    assert score.unused_rows == 400 - len(np.union1d(trained, tested)) > 0
    assert f"{score.unused_rows} of 400 rows" in repr(score)


def make_file_writer(name, write):
    def convert(data, directory):
        getattr(data, write)(directory / name, index=False)
        return directory / name

    return convert


KINDS = {
    "csv": make_file_writer("visits.csv", "to_csv"),
    "parquet": make_file_writer("visits.parquet", "to_parquet"),
    "index": lambda data, _: data.set_index(["customer", "day"]),
    "text dates": lambda data, _: data.assign(day=data.day.dt.strftime("%d/%m/%Y")),
    "category": lambda data, _: data.astype({"customer": "category"}),
    "polars": lambda data, _: pl.from_pandas(data),
    "lazy": lambda data, _: pl.from_pandas(data).lazy(),
    "arrow": lambda data, _: pa.Table.from_pandas(data),
    "duckdb": lambda data, _: duckdb.from_df(data),
    "dict": lambda data, _: {name: data[name].to_numpy() for name in data},
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_one_score(amounts, kind, tmp_path):
    expected = evaluate(Ridge(), amounts, "amount", **KEYS)
    score = evaluate(Ridge(), KINDS[kind](amounts, tmp_path), " Amount", "CUSTOMER", "day")
    assert (score.low, score.value) == pytest.approx((expected.low, expected.value))
    assert (score.group, score.time) == (("customer",), "day")


@pytest.mark.parametrize("matrix", [np.array, sparse.coo_array])
def test_a_matrix_takes_its_target_and_keys_as_values(amounts, matrix):
    expected = evaluate(Ridge(), amounts, "amount", "customer", drop="day")
    X, y = matrix(amounts[FEATURES].to_numpy()), amounts.amount.tolist()
    score = evaluate(Ridge(), X, y, group=amounts.customer.tolist())
    assert score.value == pytest.approx(expected.value, abs=1e-3)


def test_a_column_passed_as_values_still_leaves_the_features(amounts):
    expected = evaluate(Ridge(), amounts, "amount", **KEYS)
    score = evaluate(Ridge(), amounts, amounts.amount, amounts.customer, amounts.day)
    assert score.value == expected.value


def test_the_keys_of_folds_are_keys(amounts):
    expected = evaluate(Ridge(), amounts, "amount", **KEYS, cv=3, gap="2d")
    cv = heldout.Folds(3, **KEYS, gap="2d", stratify=True)
    assert evaluate(Ridge(), amounts, "amount", cv=cv).to_dict() == expected.to_dict()


def test_folds_that_group_duplicates_count_each_row_once(amounts):
    single = amounts[[*FEATURES, "amount"]]
    model, cv = KNeighborsRegressor(1), heldout.Folds(copies="exact")
    once, fourfold = (evaluate(model, pd.concat([single] * n), "amount", cv=cv) for n in (1, 4))
    assert fourfold.value < 0.5
    assert fourfold.high - fourfold.low > 0.7 * (once.high - once.low)


@pytest.mark.parametrize(
    "step",
    [
        heldout.DropKeys("customer"),
        make_column_transformer(("drop", ["customer"]), remainder="passthrough"),
        make_column_transformer((OneHotEncoder(), ["customer"]), remainder="passthrough"),
        make_column_transformer(("passthrough", [1, 2])),
        FunctionTransformer(lambda X: X.drop(columns="customer")),
    ],
)
def test_a_pipeline_that_names_a_key_works_and_learns_nothing_from_it(amounts, step):
    data = amounts.drop(columns="day")
    score = evaluate(make_pipeline(step, Ridge()), data, "amount", "customer")
    assert score.value == pytest.approx(evaluate(Ridge(), data, "amount", "customer").value)


def test_text_labels_and_rows_without_a_target(purchases):
    expected = evaluate(LogisticRegression(), purchases[3:], "bought", "customer", scoring="f1")
    purchases["bought"] = purchases.bought.map({0: "no", 1: "yes"}).mask(purchases.index < 3)
    score = evaluate(LogisticRegression(), purchases, "bought", "customer", scoring="f1")
    assert score.value == expected.value
    assert score.predictions[:3].tolist() == [None] * 3
    assert (score.predictions[3:] == "yes").tolist() == (score.probabilities[3:, 1] > 0.5).tolist()
    assert (score.classes.tolist(), score.unused_rows) == (["no", "yes"], 3)
    assert "The target is missing in 3 rows" in repr(score)


def test_a_class_that_some_fold_never_saw(purchases):
    purchases.loc[purchases.customer == "c00", "bought"] = -1
    score = evaluate(LogisticRegression(), purchases, "bought", "customer", scoring="log_loss")
    assert (score.probabilities[purchases.customer == "c00", 0] == 0).all()
    assert score.probabilities.sum(axis=1) == pytest.approx(1)
    assert np.isfinite(score.fold_scores).all()


def test_folds_of_one_class_are_scored_together(purchases):
    purchases["bought"] = (purchases.trait > 0).astype(int)
    score = evaluate(LinearSVC(), purchases, "bought", "customer", cv=LeaveOneGroupOut())
    assert np.isnan(score.fold_scores).all()
    assert (score.value > 0.95, score.baseline) == (True, 0.5)
    assert "all folds are scored together" in repr(score)


def test_a_first_period_of_one_class_is_left_out(visits):
    visits.loc[visits.day < "2024-01-22", "bought"] = 0
    score = evaluate(LogisticRegression(), visits[["x", "day", "bought"]], "bought", time="day")
    assert len(score.fold_scores) == 4
    assert "Left out 1 of 5 folds" in repr(score)


def test_a_scorer_may_inspect_the_model(amounts):
    def slope(model, X, y):
        return model.coef_[0]

    score = evaluate(Ridge(), amounts, "amount", "customer", scoring=slope, drop="day")
    assert score.metric == "slope"
    assert score.low < 1 < score.high < 1.5


def test_the_same_call_gives_the_same_score_in_any_number_of_processes(amounts):
    model = RandomForestRegressor(3)
    one, two = (evaluate(model, amounts, "amount", **KEYS, n_jobs=n).to_dict() for n in (1, 2))
    assert one == two == json.loads(json.dumps(two, allow_nan=False))
    assert model.random_state is None


def test_other_splitters_are_used_where_they_respect_the_keys(amounts):
    oracle = {"X": amounts[FEATURES], "y": amounts.amount, "groups": amounts.customer}
    folds = list(GroupKFold(3).split(**oracle))
    for cv in (GroupKFold(3), folds):
        score = evaluate(Ridge(), amounts, "amount", "customer", cv=cv, drop=["day"])
        assert score.fold_scores == pytest.approx(cross_val_score(Ridge(), **oracle, cv=folds))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": "amont"}, "no column 'amont'. Did you mean 'amount'"),
        ({"group": "client"}, "no column 'client'"),
        ({"target": [1, 2]}, "one value for each of the 400 rows"),
        ({"target": np.ones(400)}, "The target has 1 value"),
        ({"target": np.r_[np.inf, 1:400]}, "infinite values"),
        ({"data": pd.DataFrame([[1, 2]], columns=["a", "a"])}, "columns share a name"),
        ({"scoring": "rmsle"}, "rmsle cannot be computed"),
        ({"model": LinearSVC(), "target": np.arange(400) % 3, "scoring": "auc"}, "predict_proba"),
        ({"target": "customer"}, "use a classifier"),
        ({"group": "amount"}, "both the target and a key"),
        ({"model": LogisticRegression()}, "use a regressor"),
        ({"model": Ridge}, "not the class Ridge"),
        ({"model": StandardScaler()}, "estimator that predicts"),
        ({"scoring": "rsme"}, "no metric 'rsme'. Did you mean"),
        ({"scoring": "auc"}, "does not suit a regression target"),
        ({"scoring": 3}, "one name or one scorer"),
        ({"cv": 50, "time": None}, "50 folds from 40 groups"),
        ({"cv": 0.2}, "cv is a number"),
        ({"cv": [([0], [400])]}, "positions among 400 rows"),
        ({"cv": [([0, 1], [1])]}, "1 of 1 test rows are also training rows"),
        ({"cv": KFold(2).split(range(400))}, "200 of 200 test rows share their customer"),
        ({"cv": KFold(2), "group": None}, "not later in day"),
        ({"time": None, "gap": "1d"}, "gap needs a time"),
        ({"drop": FEATURES}, "No column is left"),
    ],
)
def test_bad_input_gets_one_sentence(amounts, changes, message):
    with pytest.raises(HeldoutError, match=message):
        evaluate(**{"model": Ridge(), "data": amounts, "target": "amount", **KEYS, **changes})
