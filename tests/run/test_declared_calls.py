"""`run` follows the calls that `[[tool.heldout.calls]]` declares, and not their bodies."""

from pathlib import Path

import pytest

SETTINGS = """
[tool.heldout]
calls = [
  { name = "load", effect = "source", signature = "name", path = "name" },
  { name = "divide", effect = "split", signature = "rows, labels" },
  { name = "Trainer.infer", effect = "predict", signature = "rows", features = "rows" },
  { name = "Trainer.run", effect = "train", signature = "epochs, rows, holdout=None", \
features = "rows", eval_set = "holdout", early_stopping = true },
]
"""
PROGRAM = """
import numpy as np
from sklearn.metrics import r2_score
def load(name):
    return np.random.default_rng(0).normal(size=(100, 3))
def divide(rows, labels):
    return [np.array(part.tolist()) for part in (rows[:80], rows[80:], labels[:80], labels[80:])]
class Trainer:
    def run(self, epochs, rows, holdout=None):
        self.mean = rows.mean()
    def infer(self, rows):
        return np.full(len(rows), self.mean)
table = load("orders")
X_train, X_test, y_train, y_test = divide(table[:, :2], table[:, 2])
trainer = Trainer()
trainer.run({arguments})
r2_score(y_test, trainer.infer(rows=X_test))
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("3, X_train", []),
        ("3, load('orders')[:, :2]", [("scored-on-training-rows", 20)]),
        ("3, X_train, X_test", [("tuned-on-test", 20)]),
    ],
)
def test_declared_trainer(trace_findings, arguments, expected):
    Path("pyproject.toml").write_text(SETTINGS)
    assert trace_findings(PROGRAM.format(arguments=arguments)) == expected
