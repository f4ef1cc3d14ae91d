"""Whitespace around an id never separates it from the same id, in any input or interface."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import heldout
from heldout.features import event_count

PADDED_IDS = ["C1 ", " C2", "C3\t", "\u00a0C4\u3000"]


def make_table(ids, seed=0):
    values = np.random.default_rng(seed).normal(size=(2, len(ids)))
    return pd.DataFrame({"customer": ids, "x": values[0], "y": values[1]})


TRAIN = make_table([*(f"C{index % 10}" for index in range(40)), " ", ""])
TEST = make_table([*PADDED_IDS, "C 5", "c6", "C70", " ", ""], seed=1)


@pytest.fixture(params=["memory", "csv", "parquet"])
def convert(request, tmp_path):
    def convert_table(table, name):
        if request.param == "memory":
            return table
        path = tmp_path / f"{name}.{request.param}"
        getattr(table, f"to_{request.param}")(path, index=False)
        return path

    return convert_table


def test_audit_and_check_count_the_same_overlap(convert, path):
    train, test = convert(TRAIN, "train"), convert(TEST, "test")
    heldout.save(DummyRegressor().fit(TRAIN[["x"]], TRAIN["y"]), path, train, "y", "customer")
    audit = heldout.audit(train, "y", test, group="customer", score=False)
    for report in (audit, heldout.check(path, test)):
        assert [(item.rule, item.rows) for item in report.get_failing_findings()] == [
            ("group-overlap", 4)
        ]


def test_splits_keep_padded_ids_together_and_unchanged():
    data = make_table([f"C{index % 20}{' ' * (index % 3)}" for index in range(120)])
    parts = heldout.split(data, group="customer")
    assert pd.concat(parts).sort_index().equals(data)
    folds = [(data.iloc[a], data.iloc[b]) for a, b in heldout.Folds(group="customer").split(data)]
    for train, test in [parts, *folds]:
        assert set(train["customer"].str.strip()).isdisjoint(test["customer"].str.strip())


def test_feature_builders_count_padded_ids_as_one():
    data = pd.DataFrame({"customer": ["C1", "C1 ", " C1"], "time": [1, 2, 3]})
    assert event_count(data, group="customer", time="time").iloc[:, -1].tolist() == [0, 1, 2]
