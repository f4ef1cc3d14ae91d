"""Early stopping in XGBoost, LightGBM and CatBoost needs no validation set from the user."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from heldout import evaluate

xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")
catboost = pytest.importorskip("catboost")

LIGHTGBM = {"verbose": -1, "n_jobs": 1, "min_child_samples": 2}
CATBOOST = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "learning_rate": 0.3}
BOOSTERS = {
    "xgboost": lambda: xgboost.XGBClassifier(early_stopping_rounds=3, n_jobs=1),
    "xgboost callback": lambda: xgboost.XGBClassifier(
        callbacks=[xgboost.callback.EarlyStopping(rounds=3)], n_jobs=1
    ),
    "lightgbm": lambda: lightgbm.LGBMClassifier(early_stopping_round=3, **LIGHTGBM),
    "catboost": lambda: catboost.CatBoostClassifier(100, early_stopping_rounds=3, **CATBOOST),
}


@pytest.fixture
def data():
    """`trait` identifies a user, and nothing predicts the label of a new one."""
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(60), 8)
    trait, label = rng.normal(size=60), rng.integers(2, size=60)
    return pd.DataFrame({"user": user, "trait": trait[user], "y": label[user]})


def get_best_iteration(model, X, y):
    model = getattr(model, "best_estimator_", model)
    model = model[-1] if isinstance(model, Pipeline) else model
    return model.best_iteration if hasattr(model, "get_booster") else model.best_iteration_


@pytest.mark.parametrize("name", BOOSTERS)
@pytest.mark.parametrize("is_nested", [False, True])
def test_grouped_validation_stops_memorisation(data, name, is_nested):
    model = BOOSTERS[name]()
    if is_nested:
        pipeline = Pipeline([("scale", StandardScaler()), ("booster", model)])
        model = GridSearchCV(pipeline, {"booster__max_depth": [5, 6]}, cv=2, error_score="raise")
    options = {"cv": 2, "sample_weight": np.linspace(1, 2, len(data))}
    options["scoring"] = lambda model, X, y, sample_weight: get_best_iteration(model, X, y)
    assert evaluate(model, data, "y", "user", **options).value < 10
    assert evaluate(model, data, "y", drop="user", **options).value > 15


def test_lightgbm_callback_in_params(data):
    params = {"callbacks": [lightgbm.early_stopping(3, verbose=False)], "eval_metric": "auc"}
    model = lightgbm.LGBMClassifier(**LIGHTGBM)
    score = evaluate(model, data, "y", "user", scoring=get_best_iteration, params=params, cv=2)
    assert 0 < score.value < 20


def test_catboost_categorical_features(data):
    model = catboost.CatBoostClassifier(20, cat_features=["plan"], od_wait=3, **CATBOOST)
    data["plan"] = np.where(data.y, "paid", "free")
    assert evaluate(model, data, "y", "user", cv=2).value == 1
    assert not model.is_fitted()


@pytest.mark.slow
def test_boosters_in_a_grid_run_in_worker_processes(data):
    grid = {"booster": [BOOSTERS["xgboost"](), BOOSTERS["lightgbm"]()]}
    model = GridSearchCV(Pipeline([("booster", None)]), grid, cv=2, error_score="raise")
    model.estimator.set_params(booster=BOOSTERS["xgboost"]())
    data["signal"] = data.y + np.random.default_rng(0).normal(size=len(data))
    data["time"] = np.tile(np.arange(8), 60)
    assert evaluate(model, data, "y", time="time", drop="user", cv=2, n_jobs=2).value > 0.65
