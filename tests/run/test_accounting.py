"""Each executed evaluation is followed, or is listed and blocks the pass."""

import sys
from types import ModuleType

import pytest

BASELINE = """
import numpy as np, vendor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
X, y = np.random.default_rng(0).normal(size=(2, 100, 1))
baseline = Ridge().fit(X[:80], y[:80])
print(baseline.score(X[80:], y[80:]))
"""


@pytest.fixture(autouse=True)
def vendor(monkeypatch):
    """Install a library that the catalogue does not describe."""

    class Model:
        def predict(self, rows):
            return rows * 2

    module = ModuleType("vendor")
    module.train_model = lambda features, labels: Model()
    monkeypatch.setitem(sys.modules, "vendor", module)


def test_followed_evaluations_are_counted(run):
    report = run(BASELINE + "print('train', r2_score(y[:80], baseline.predict(X[:80])))")
    expected = {"disjoint": 1, "overlapping": 1, "unknown": 0, "followed": 2, "total": 2}
    assert report["evaluations"] == expected


def test_unknown_model_beside_a_baseline_blocks_the_pass(run):
    report = run(BASELINE + "r2_score(y[80:], vendor.train_model(X, y).predict(X[80:]))")
    (unknown,) = (item for item in report["unchecked"] if item["rule"] == "code")
    assert unknown["reason"] == "This evaluation was not followed: the model is unknown."
    assert unknown["location"]["line"] == 7
    assert (report["evaluations"]["followed"], report["evaluations"]["total"]) == (1, 2)
    assert report["passed"] == []


def test_evaluation_that_is_not_executed_is_not_listed(run):
    report = run(BASELINE + "if len(X) > 100:\n    vendor.train_model(X, y).predict(X)")
    assert report["evaluations"]["total"] == 1
