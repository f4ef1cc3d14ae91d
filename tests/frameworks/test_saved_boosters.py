"""`load` restores XGBoost's and LightGBM's estimators without `trusted=`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import heldout

X = pd.DataFrame({"x": np.arange(120.0), "kind": pd.Categorical(["a", "b", "c"] * 40)})
y = (np.arange(120) > 50).astype(int)
BOOSTERS = [
    ("xgboost", "XGBClassifier", {"enable_categorical": True}),
    ("xgboost", "XGBRegressor", {"enable_categorical": True}),
    ("lightgbm", "LGBMClassifier", {"verbose": -1}),
    ("lightgbm", "LGBMRegressor", {"verbose": -1}),
]


def fit_booster(package, name, options):
    return getattr(pytest.importorskip(package), name)(n_estimators=3, **options).fit(X, y)


@pytest.mark.parametrize("booster", BOOSTERS)
def test_a_booster_predicts_the_same_after_loading(booster, tmp_path):
    model = make_pipeline(FunctionTransformer(), fit_booster(*booster))
    heldout.save(model, tmp_path / "model.heldout")
    assert (heldout.load(tmp_path / "model.heldout").predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    "get_reference", [type, lambda model: model.predict, lambda _: np.array(["save_model"])]
)
def test_a_reference_to_a_boosters_class_or_method_needs_trust(get_reference, tmp_path):
    model = fit_booster(*BOOSTERS[0])
    reference = get_reference(fit_booster(*BOOSTERS[0]))
    model.reference_ = reference
    heldout.save(model, tmp_path / "model.heldout")
    with pytest.raises(heldout.HeldoutError, match=r"pass trusted=.*XGBClassifier"):
        heldout.load(tmp_path / "model.heldout")
