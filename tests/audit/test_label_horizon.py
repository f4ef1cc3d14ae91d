"""`gap` and `label_end` in `audit`, `run`, `save` and `check`."""

import json
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression

import heldout
from heldout.cli import main
from heldout.store import unseen_rows

TIME_ONLY = {"time": "day", "select": "time-overlap", "score": False}


@pytest.fixture
def data():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=100)
    ends = days + pd.Timedelta(days=10)
    return pd.DataFrame({"day": days, "end": ends, "x": rng.random(100), "y": rng.random(100)})


# Each horizon, and the number of test rows that are not later than the last training label.
HORIZONS = [
    ({"gap": "7d"}, 7),
    ({"gap": timedelta(hours=36)}, 1),
    ({"label_end": "end"}, 10),
    ({"label_end": "end", "gap": "2d"}, 12),
]


@pytest.mark.parametrize(("horizon", "row_count"), HORIZONS)
def test_audit_reports_late_labels_and_its_fix_removes_them(
    data, horizon, row_count, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    train, test = data[:70], data[70:]
    (finding,) = heldout.audit(train, "y", test, **TIME_ONLY, **horizon).findings
    assert (finding.rule, finding.severity, finding.rows) == ("time-overlap", "leak", row_count)
    assert f"the outcome of {row_count} training label" in finding.message
    namespace = {"data": train, "test": test}
    exec(finding.code, namespace)
    fixed = heldout.audit(namespace["train"], "y", namespace["test"], **TIME_ONLY, **horizon)
    assert (fixed.findings, [item.basis for item in fixed.passed]) == ((), ["exact"])


def test_numeric_times_take_a_numeric_gap(data):
    data["day"] = np.arange(100)
    assert heldout.audit(data[:70], "y", data[70:], **TIME_ONLY, gap=12).findings[0].rows == 12
    assert not heldout.audit(data[:58], "y", data[70:], **TIME_ONLY, gap="12").findings


def test_a_missing_label_end_does_not_pass(data):
    train = data[:50].assign(end=data["end"].mask(data.index == 3))
    report = heldout.audit(train, "y", data[70:].drop(columns="end"), **TIME_ONLY, label_end="end")
    assert [item.reason for item in report.unchecked] == ["end is missing in 1 training row."]


class DistanceRegressor(RegressorMixin, BaseEstimator):
    """Predicts the number of steps from its last training row to its first test row."""

    def fit(self, X, y):
        assert list(X.columns) == ["step"]
        self.last_step_ = X["step"].max()
        return self

    def predict(self, X):
        return np.full(len(X), X["step"].min() - self.last_step_)


@pytest.mark.parametrize(("horizon", "distance"), [({}, 11), ({"gap": "5d"}, 16)])
def test_the_honest_score_purges_late_labels(data, horizon, distance, monkeypatch):
    monkeypatch.setattr("heldout.checks.time_overlap.find_time_proxies", lambda *_: [])
    data = data.assign(step=np.arange(100), y=data["y"] * 1e-6).drop(columns="x")
    options = {**TIME_ONLY, "score": True, "model": DistanceRegressor(), "metric": "mae"}
    report = heldout.audit(data[:70], "y", data[70:], **options, label_end="end", **horizon)
    values = [step.value for step in report.scores.steps]
    assert values == pytest.approx([1, distance], abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": "7d"}, "gap needs a time column"),
        ({"time": "day", "gap": 7}, "needs a unit"),
        ({"time": "day", "label_end": "x"}, "must both hold dates"),
        ({"time": "day", "label_end": "day"}, "cannot be both"),
    ],
)
def test_an_invalid_horizon_is_an_error(data, options, message):
    with pytest.raises(heldout.HeldoutError, match=message):
        heldout.audit(data, "y", **options)


def save_model(train, path, features=("x",), **options):
    model = LinearRegression().fit(train[list(features)], train["y"])
    heldout.save(model, path / "model.heldout", train, "y", time="day", **options)
    return path / "model.heldout"


@pytest.mark.parametrize(("horizon", "row_count"), HORIZONS)
def test_check_uses_the_saved_horizon(data, tmp_path, horizon, row_count):
    path, test = save_model(data[:70], tmp_path, **horizon), data[70:].drop(columns="end")
    (finding,) = heldout.check(path, test).findings
    assert (finding.rule, finding.rows) == ("time-overlap", row_count)
    assert heldout.check(path, unseen_rows(path, test)).checklist[-1].status == "passed"


def test_check_takes_a_horizon_that_was_not_saved(data, tmp_path):
    path = save_model(data[:70], tmp_path)
    (finding,) = heldout.check(path, data[70:], gap="3d").findings
    namespace = {"test": data[70:]}
    exec(finding.code, namespace)
    assert (finding.rows, len(namespace["test"])) == (3, 27)
    assert heldout.check(path, data[70:], label_end="end").checklist[-1].status == "unknown"


def test_a_label_end_that_reaches_the_model_is_a_target_leak(data, tmp_path):
    data = data.assign(day=np.arange(100), end=np.arange(100) + data["y"])
    (finding,) = heldout.check(save_model(data, tmp_path, ["x", "end"], label_end="end")).findings
    assert (finding.rule, finding.columns) == ("target-leak", ("end",))


def test_check_lists_the_skipped_rows_of_a_test_file(data, tmp_path):
    path, test = save_model(data[:70], tmp_path), tmp_path / "test.csv"
    test.write_text("Monthly export\n\n" + data[70:].to_csv(index=False))
    commands = ["check", str(path), "--test", str(test)], ["audit", str(test), "--target", "y"]
    for command in commands:
        output = CliRunner().invoke(main, [*command, "--select", "time-overlap"]).output
        assert "the row above the table is skipped" in " ".join(output.split())


@pytest.mark.slow
def test_run_reports_late_labels(data, tmp_path):
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "train.py").write_text(
        "import pandas as pd\nfrom sklearn.linear_model import Ridge\n"
        "data = pd.read_csv('data.csv')\ntrain, test = data[:70], data[70:]\n"
        "Ridge().fit(train[['x']], train['y']).score(test[['x']], test['y'])\n"
    )
    options = ["--format", "json", "--time", "day", "--label-end", "end", "--gap", "2d"]
    command = [sys.executable, "-m", "heldout", "run", *options, "train.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert [(f["rule"], f["rows"]) for f in json.loads(output)["findings"]] == [
        ("time-overlap", 12)
    ]
