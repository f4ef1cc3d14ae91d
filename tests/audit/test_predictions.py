"""`audit --predictions`, `--model` and a repeated `--target`."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import f1_score, roc_auc_score

from heldout import HeldoutError, audit
from heldout.cli import main

OPTIONS = {"group": "user", "select": ["group-overlap", "target-leak"], "predictions": "p"}


@pytest.fixture
def tables():
    """Test users below 40 are in training, and the predictions are perfect for them."""
    rng = np.random.default_rng(0)
    train, test = (
        pd.DataFrame({"user": users, "x": rng.normal(size=200), "y": rng.integers(2, size=200)})
        for users in (np.arange(200) % 40, 20 + np.arange(200) % 50)
    )
    return train, test.assign(p=np.where(test.user < 40, 0.1 + 0.8 * test.y, rng.random(200)))


def test_scores_all_affected_and_clean_rows(tables):
    train, test = tables
    report = audit(train, "y", test, **OPTIONS)
    given, affected, clean = report.scores.steps
    assert [finding.columns for finding in report.findings] == [("user",)]
    assert (given.test_rows, affected.test_rows, clean.test_rows) == (200, 80, 120)
    assert (affected.name, affected.value) == ("rows with group-overlap (user)", 1)
    for step, rows in ((given, test), (clean, test[test.user >= 40])):
        assert step.value == pytest.approx(roc_auc_score(rows.y, rows.p))
        assert step.low < step.value < step.high
    assert clean.low < 0.5 < clean.high
    assert "may differ in difficulty" in " ".join(report.scores.notes)


def test_predicted_class_names(tables):
    train, test = (table.assign(y=table.y.map({0: "no", 1: "yes"})) for table in tables)
    test["p"] = np.where(test.p > 0.5, "yes", "no")
    scores = audit(train, "y", test, metric="f1", **OPTIONS).scores
    assert scores.steps[0].value == pytest.approx(f1_score(test.y, test.p, pos_label="yes"))
    test.loc[:9, "p"] = "unsure"
    scores = audit(train, "y", test, **OPTIONS).scores
    assert (scores.metric, scores.steps[0].value) == ("accuracy", (test.y == test.p).mean())


def test_per_row_scores_and_missing_values(tables):
    train, test = tables
    test["p"] = test.p.where(test.index >= 5)
    scores = audit(train, "y", test, metric="mean", **OPTIONS).scores
    assert scores.steps[-1].value == pytest.approx(test.p[test.user >= 40].mean())
    assert "Left out 5 test rows with no p." in scores.notes


def test_too_few_clean_rows(tables):
    train, test = tables
    report = audit(train, "y", test[test.user < 42], **OPTIONS)
    assert math.isnan(report.scores.steps[-1].value)
    assert "Too few clean rows are left for an honest score: 8 of 88" in report.unchecked[0].reason


def test_a_leaking_feature_leaves_no_clean_rows(tables):
    train, test = (table.assign(copy=table.y) for table in tables)
    scores = audit(train, "y", test, **OPTIONS).scores
    assert scores.steps[-1].test_rows == 0
    assert "If the model used copy" in " ".join(scores.notes)


def test_perfect_predictions_are_not_a_target_leak(tables):
    data = tables[0].assign(p=tables[0].y)
    report = audit(data, "y", predictions="p", select="target-leak")
    assert (report.findings, report.scores.steps[-1].value) == ((), 1)


@pytest.mark.parametrize(
    ("values", "metric", "message"),
    [("text", None, "is a class of the target"), (2.5, "log_loss", "outside 0 to 1")],
)
def test_invalid_predictions(tables, values, metric, message):
    with pytest.raises(HeldoutError, match=message):
        audit(tables[0], "y", tables[1].assign(p=values), metric=metric, **OPTIONS)


@pytest.mark.slow
def test_predictions_do_not_import_scikit_learn(tables, tmp_path):
    tables[1].to_csv(tmp_path / "data.csv", index=False)
    code = "import heldout, sys; heldout.audit('data.csv', 'y', predictions='p').scores.steps"
    code += "; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_model_from_a_file(tables, tmp_path):
    path = tmp_path / "model_factory.py"
    path.write_text("from sklearn.dummy import DummyClassifier as D\ndef build(): return D()")
    scores = audit(tables[0], "y", model=f"{path}:build", features="x").scores
    assert (scores.model, scores.steps[0].value) == ("DummyClassifier", 0.5)
    with pytest.raises(HeldoutError, match="has no attribute 'missing'"):
        audit(tables[0], "y", model=f"{path}:missing")


def test_repeated_target_is_an_error():
    result = CliRunner().invoke(main, ["audit", "data.csv", "--target", "a", "--target=b"])
    assert result.exit_code == 2
    assert "--target was given more than once" in result.output
