import csv

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import heldout

SCRIPT = """\
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

X, y = load_iris(return_X_y=True)
X = StandardScaler().fit_transform(X)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
"""


def make_columns(row_count=120):
    """Every column name is an SQL keyword."""
    rng = np.random.default_rng(0)
    index = np.arange(row_count)
    dates = np.datetime64("2020-01-13") + index
    return {
        "group": [f"C{number}" for number in index // 4],
        "from": dates,
        "end": dates + 2,
        "table": np.where(index % 4, "train", "test"),
        "case": index % 3,
        "order": rng.normal(size=row_count).round(3),
        "select": rng.integers(0, 2, row_count),
    }


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working directory with data.csv, test.csv and train.py. Its name has glob characters."""
    directory = tmp_path / "project[1]"
    directory.mkdir()
    monkeypatch.chdir(directory)
    columns = make_columns()
    rows = list(zip(*columns.values(), strict=True))
    for name, part in (("data.csv", rows), ("test.csv", rows[-30:])):
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows([columns, *part])
    (directory / "train.py").write_text(SCRIPT)
    return directory


@pytest.fixture
def model():
    columns = make_columns()
    return LogisticRegression().fit(columns["order"].reshape(-1, 1), columns["select"])


@pytest.fixture
def saved_model(project, model):
    heldout.save(model, "model.heldout", "data.csv", "select", group="group", time="from")
    return "model.heldout"
