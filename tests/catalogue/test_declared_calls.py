import json
import subprocess
import sys

import pytest

import heldout

LIBRARY = """\
import numpy as np

class Trainer:
    def run(self, epochs, rows, labels, holdout=None):
        self.level = float(np.sum(labels.tolist()) / len(rows))
        return self

    def infer(self, rows):
        return np.full(len(rows), self.level)

def train_model(config, rows, labels):
    return Trainer().run(1, rows, labels)
"""
PROGRAM = """\
from sklearn.datasets import make_regression
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from acme import Trainer
X, y = make_regression(60, 3, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
trainer = Trainer()
trainer.run(3, {training_arguments})
print(r2_score(y_test, trainer.infer(X_test)))
"""
SETTINGS = """\
[[tool.heldout.calls]]
name = "acme:Trainer.run"
effect = "train"
signature = "epochs, rows, labels, holdout=None"
features = "rows"
target = "labels"
eval_set = "holdout"
early_stopping = true

[[tool.heldout.calls]]
name = "acme:Trainer.infer"
effect = "predict"
signature = "rows"
features = "rows"
"""
DECLARATION = {
    "name": "vendor.models:train_model",
    "effect": "train",
    "signature": "config, rows, labels",
    "features": "rows",
    "target": "labels",
}


@pytest.mark.parametrize("command", ["lint", pytest.param("run", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("training_arguments", "expected"),
    [
        ("X_train, y_train", []),
        ("labels=y, rows=X", ["scored-on-training-rows"]),
        ("X_train, y_train, X_test", ["tuned-on-test"]),
    ],
)
def test_declared_trainer_is_followed(tmp_path, command, training_arguments, expected):
    (tmp_path / "acme.py").write_text(LIBRARY)
    (tmp_path / "pyproject.toml").write_text(SETTINGS)
    (tmp_path / "train.py").write_text(PROGRAM.format(training_arguments=training_arguments))
    arguments = [sys.executable, "-m", "heldout", command, "--format", "json", "train.py"]
    output = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True).stdout
    report = json.loads(output[output.index("{") :])
    assert [item["rule"] for item in report["findings"] if item["severity"] != "note"] == expected
    assert "fit-before-split" in {item["rule"] for item in report["passed"]}


def test_declared_function_of_an_installed_package_is_followed(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "from vendor.models import train_model\n"
        "X, y = make_classification()\n"
        "X_train, X_test, y_train, y_test = train_test_split(X, y)\n"
        "print(train_model({}, X, y).score(X_test, y_test))\n"
    )
    findings = heldout.lint(script, calls=[DECLARATION]).findings
    assert [finding.rule for finding in findings] == ["scored-on-training-rows"]
    assert heldout.lint(script).evaluations.unknown == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"effect": "learn"}, "has the effect 'learn'"),
        ({"feature": "rows"}, "has no key 'feature'.*features"),
        ({"features": "data"}, "features = 'data', which its signature lacks"),
        ({"signature": "rows=open('x')"}, "expected parameters with literal defaults"),
        ({"signature": "rows: 1) + (lambda"}, "expected parameters with literal defaults"),
        ({"name": "vendor.models.train_model"}, "is not MODULE:FUNCTION"),
        ({"early_stopping": "yes"}, "needs a bool"),
    ],
)
def test_invalid_declaration_raises(tmp_path, changes, message):
    with pytest.raises(heldout.HeldoutError, match=message):
        heldout.lint(tmp_path, calls=[DECLARATION | changes])
