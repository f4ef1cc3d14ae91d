"""The naive and seasonal naive baselines, and the note on a wide interval."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

from heldout import audit, evaluate


@pytest.fixture
def panel():
    """Six series, identified by store and item together, with a weekly season."""
    rng = np.random.default_rng(0)
    data = pd.MultiIndex.from_product(
        [list("ab"), list("xyz"), range(120)], names=["store", "item", "day"]
    ).to_frame(index=False)
    season = 20 * rng.normal(size=(6, 7))[data.index // 120, data.day % 7]
    return data.assign(sales=season + rng.normal(size=720)).sample(frac=1, random_state=0)


def compute_fold_mae(score, errors):
    return errors[score.fold >= 0].abs().groupby(score.fold[score.fold >= 0]).mean().mean()


def test_without_lag_features_only_training_rows_are_known(panel):
    score = evaluate(DummyRegressor(), panel, "sales", time="day", scoring="mae")
    values = panel.set_index(["store", "item", "day"]).sales
    origin = panel.day.groupby(score.fold).transform("min")
    source_days = panel.day - 7 * ((panel.day - origin) // 7 + 1)
    expected = values.reindex(list(zip(panel.store, panel["item"], source_days, strict=True)))
    assert score.baseline == pytest.approx(compute_fold_mae(score, panel.sales - expected.values))
    assert "seasonal naive forecast with period 7, from the last training rows" in repr(score)


def test_lag_features_set_the_horizon(panel):
    panel = panel.sort_values(["store", "item", "day"])
    panel["sales"] = np.random.default_rng(0).normal(size=720).cumsum()
    panel["earlier"] = panel.groupby(["store", "item"]).sales.shift(3)
    score = evaluate(DummyRegressor(), panel, "sales", time="day", scoring="mae")
    assert score.baseline_name == "naive forecast, 3 steps ahead"
    assert score.baseline == pytest.approx(compute_fold_mae(score, panel.sales - panel.earlier))


def test_new_groups_have_no_history(panel):
    score = evaluate(DummyRegressor(), panel.assign(x=0), "sales", "store+item", "day", cv=2)
    assert score.baseline_name == "constant prediction"


def test_independent_values_keep_the_constant(panel):
    panel["sales"] = np.random.default_rng(0).normal(size=720)
    score = evaluate(DummyRegressor(), panel, "sales", time="day")
    assert (score.baseline_name, score.baseline) == ("constant prediction", score.value)


def test_audit_names_the_baseline(panel):
    scores = audit(panel, "sales", time="day", metric="mae", select="time-overlap").scores
    assert scores.baseline < 1.3
    assert "is the seasonal naive forecast with period 7" in " ".join(scores.notes)


@pytest.mark.parametrize(
    ("row_count", "drift", "cause"),
    [(900, 1.0, "errors differ between periods"), (36, 0, "test data: 30 rows"), (900, 0, None)],
)
def test_wide_interval_is_explained(row_count, drift, cause):
    rng = np.random.default_rng(1)
    X, time = rng.normal(size=(row_count, 3)), np.arange(row_count)
    weights = 0.6 + drift * np.sin(time[:, None] / 150 + np.arange(3))
    y = (X * weights).sum(axis=1) + rng.normal(size=row_count)
    notes = [note for note in evaluate(Ridge(), X, y, time=time).notes if "is wide" in note]
    assert [cause in note for note in notes] == [True] * bool(cause)


@pytest.mark.parametrize("has_lag", [False, True])
def test_audit_of_a_sample_uses_the_whole_history(panel, monkeypatch, has_lag):
    monkeypatch.setattr("heldout.profiling.sample.get_sample_size", lambda *arguments: 250)
    if has_lag:
        panel["lag"] = panel.sort_values("day").groupby(["store", "item"]).sales.shift(2)
    scores = audit(panel, "sales", time="day", metric="mae", select="time-overlap").scores
    assert scores.steps[0].test_rows < 300
    assert scores.baseline < 1.3
    assert scores.steps[-1].baseline_name.endswith("2 steps ahead" if has_lag else "training rows")
