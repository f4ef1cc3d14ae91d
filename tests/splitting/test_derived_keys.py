"""`split`, `Folds` and `evaluate` take the keys that `audit` suggests."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge

import heldout


def test_unique_file_names_are_grouped_by_embedded_id(cli, tmp_path):
    names = [f"scan-{patient}-{view}.png" for patient in range(30) for view in range(4)]
    pd.DataFrame({"file": names, "x": range(120)}).to_csv(tmp_path / "scans.csv", index=False)
    result = cli("split", tmp_path / "scans.csv", "--out", tmp_path / "out", "--group", "file")
    train, test = (pd.read_csv(tmp_path / f"out/{part}.csv") for part in ("train", "test"))
    assert "id inside file" in result.stdout
    assert list(train.columns) == ["file", "x"]
    assert sorted([*train.file, *test.file]) == sorted(names)
    assert len(test) == 24
    assert not set(train.x // 4) & set(test.x // 4)


def test_composite_group_key_keeps_combinations_together():
    data = pd.DataFrame({"a": [i % 5 for i in range(100)], "b": [i % 4 for i in range(100)]})
    train, test = heldout.split(data.assign(x=range(100)), group="a+b")
    assert list(test.columns) == ["a", "b", "x"]
    assert len(test) == 20
    assert not set(train.x % 20) & set(test.x % 20)


@pytest.mark.parametrize("month", ["%m", "%b", "%j"])
def test_composite_time_key_orders_by_calendar_parts(month):
    days = pd.Series(pd.date_range("2021-01-01", periods=500)).sample(frac=1, random_state=0)
    parts = days.dt.strftime(month)
    data = pd.DataFrame({"y": days.dt.year, "m": parts, "d": days.dt.day, "whole": days})
    data = data if month == "%b" else data.astype({"m": int})
    train, test = heldout.split(data, time="y+m+d")
    assert list(test.columns) == list(data.columns)
    assert (len(train), len(test)) == (400, 100)
    assert train["whole"].max() < test["whole"].min()
    with pytest.raises(heldout.HeldoutError, match="as one column"):
        heldout.split(data, time="y+m+d", gap=7)


@pytest.mark.parametrize("table_type", [pd.DataFrame, pl.DataFrame, pa.table, "file"])
@pytest.mark.parametrize("group", ["file", "ward+bed"])
def test_evaluate_and_folds_accept_derived_keys(table_type, group, tmp_path):
    row = np.random.default_rng(0).permutation(240)
    patient, day = row // 6, row % 6 * 10 + row // 24
    columns = {
        "file": [f"scan-{number // 6}-{number % 6}.png" for number in row],
        "ward": patient // 5,
        "bed": patient % 5,
        "month": day // 12 + 8,
        "day": day % 12 + 1,
        "x": np.sin(row),
        "y": np.cos(row),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "scans.csv", index=False)
    data = tmp_path / "scans.csv" if table_type == "file" else table_type(columns)
    others = ["ward", "bed"] if group == "file" else ["file"]
    actual = heldout.evaluate(Ridge(), data, "y", group, "month+day", cv=3, drop=others)
    expected = heldout.evaluate(
        Ridge(), columns["x"][:, None], columns["y"], cv=compute_folds(data, group, columns)
    )
    np.testing.assert_allclose(actual.predictions, expected.predictions)
    for train, test in compute_folds(data, group, columns):
        assert day[train].max() < day[test].min()
        assert not set(patient[train]) & set(patient[test])
    with pytest.raises(heldout.HeldoutError, match="as one column"):
        heldout.evaluate(Ridge(), data, "y", time="month+day", gap=3)


def compute_folds(data, group, columns):
    cv = heldout.Folds(3, group=group, time="month+day", stratify=True)
    return list(cv.plan(data if hasattr(data, "shape") else columns, columns["y"]).splits())


def test_audit_and_split_order_a_composite_time_alike():
    data = {"season": [1, 1, 1, 2, 2], "round": [5, 120, 300, 1, 2], "y": [0.1, 0.5, 0.2, 0.9, 0.4]}
    train, test = heldout.split(data, time="season+round", test_size=0.4)
    assert test["season"].tolist() == [2, 2]
    options = {"time": "season+round", "score": False, "select": "time-overlap"}
    assert not heldout.audit(train, "y", test, **options).findings
