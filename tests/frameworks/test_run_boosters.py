"""`heldout run` on the boosters' native and current APIs."""

import pytest

PRELUDE = """
import numpy as np, xgboost as xgb, lightgbm as lgb, catboost as cb
from sklearn.metrics import r2_score
rng = np.random.default_rng(0)
X, y = rng.normal(size=(300, 3)), rng.normal(size=300)
X_train, X_valid, X_test = np.split(X, [200, 260])
y_train, y_valid, y_test = np.split(y, [200, 260])
A, b = {monitored}
"""
CATBOOST = "iterations=3, verbose=0, thread_count=1, allow_writing_files=False"
LIGHTGBM = "n_estimators=3, verbose=-1, n_jobs=1"


@pytest.mark.parametrize(
    "training",
    [
        "xgb.XGBRegressor(n_estimators=3, early_stopping_rounds=1).fit(X_train, y_train, "
        "eval_set=[(X_train, y_train), (A, b)])",
        "xgb.XGBRegressor(n_estimators=3, callbacks=[xgb.callback.EarlyStopping(rounds=1)])"
        ".fit(X_train, y_train, eval_set=[(A, b)])",
        f"lgb.LGBMRegressor({LIGHTGBM}).fit(X_train, y_train, eval_X=A, eval_y=b, "
        "callbacks=[lgb.early_stopping(1)])",
        "lgb.train({'verbose': -1, 'early_stopping_round': 1}, (data := lgb.Dataset(X_train, "
        "y_train)), 3, [data.create_valid(A, b)])",
        f"cb.CatBoostRegressor({CATBOOST}).fit(X_train, y_train, eval_set=(A, b))",
        f"cb.train(cb.Pool(X_train, y_train), dict({CATBOOST}), eval_set=cb.Pool(A, b))",
    ],
)
@pytest.mark.parametrize(
    ("monitored", "expected"),
    [("X_valid, y_valid", []), ("X_test, y_test", [("tuned-on-test", 40)])],
)
def test_early_stopping(trace_findings, training, monitored, expected):
    for name in ("xgboost", "lightgbm", "catboost"):
        pytest.importorskip(name)
    code = f"model = {training}\nr2_score(y_test, model.predict(X_test))"
    assert trace_findings(PRELUDE.format(monitored=monitored) + code) == expected


def test_saved_booster_keeps_its_training_rows(trace_findings):
    pytest.importorskip("xgboost")
    code = """
xgb.train({}, xgb.DMatrix(X[:280], y[:280]), 2).save_model("model.json")
model = xgb.Booster()
model.load_model("model.json")
r2_score(y_test, model.predict(xgb.DMatrix(X_test)))
"""
    findings = trace_findings(PRELUDE.format(monitored="0, 0") + code)
    assert findings == [("scored-on-training-rows", 20)]
