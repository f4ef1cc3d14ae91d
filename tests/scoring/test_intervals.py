import math

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

from benchmarks.intervals import Scenario
from heldout import evaluate


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("roc_auc", 60, 1.5, "flexible"),
        Scenario("r2", 15, 1.5, "blind"),
        Scenario("r2", days=300, weight_drift=0.6),
        Scenario("roc_auc", days=300, weight_drift=1.2),
    ],
    ids=str,
)
def test_interval_covers_the_true_score_at_bounded_width(scenario):
    low, value, high, truth = np.array([scenario.run_once(seed) for seed in range(40)]).T
    assert ((low <= truth) & (truth <= high)).sum() >= 35
    assert np.mean(high - low) < 2 * (2 * np.quantile(abs(value - truth), 0.95))


@pytest.mark.parametrize("rows", [1_000, 20_000])
def test_a_fixed_model_gets_about_the_textbook_interval(rows):
    y = np.random.default_rng(0).normal(size=rows)
    model = DummyRegressor(strategy="constant", constant=0)
    score = evaluate(model, np.zeros((rows, 1)), y, scoring="mae")
    assert 0.8 < (score.high - score.low) / (2 * 1.96 * abs(y).std() / math.sqrt(rows)) < 1.4


def test_a_perfect_score_has_a_lower_bound_below_one():
    y = np.arange(60) % 2
    score = evaluate(LogisticRegression(), y[:, None], y, scoring="accuracy")
    assert (score.low, score.value, score.high) == (0.95, 1, 1)


def test_one_test_group_gives_no_interval():
    rows = np.arange(20)
    cv = [(rows[:10], rows[10:])]
    score = evaluate(DummyRegressor(), rows[:, None], rows + 0.5, group=rows // 10, cv=cv)
    assert score.to_dict()["low"] is None
    assert "no interval" in repr(score)
