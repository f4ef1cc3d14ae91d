"""`cutoff` and `horizon`."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import heldout
from heldout import Folds, HeldoutError

pytestmark = pytest.mark.filterwarnings("ignore::heldout.splitting.request.SplitWarning")


def make_sales():
    days = pd.date_range("2024-01-01", "2024-06-30")
    data = pd.DataFrame({"day": days.repeat(10), "store": np.tile(np.arange(10), len(days))})
    data["x"] = np.random.default_rng(0).normal(size=len(data))
    return data.assign(y=2 * data["x"], known=data["day"] + timedelta(3)).sample(frac=1)


def format_span(days):
    return f"{days.min():%m-%d} {days.max():%m-%d}"


@pytest.mark.parametrize(
    ("options", "train", "test"),
    [
        ({"cutoff": "2024-06-01"}, "01-01 05-31", "06-01 06-30"),
        ({"cutoff": date(2024, 5, 1), "horizon": "7d"}, "01-01 04-30", "05-01 05-07"),
        ({"cutoff": "2024-02", "horizon": "1mo"}, "01-01 01-31", "02-01 02-29"),
        ({"cutoff": "2024-06-01T01:00+02:00"}, "01-01 05-31", "06-01 06-30"),
        ({"horizon": "28d"}, "01-01 06-02", "06-03 06-30"),
        ({"horizon": "2mo"}, "01-01 04-30", "05-01 06-30"),
        ({"horizon": timedelta(10), "gap": "5d", "window": "10d"}, "06-06 06-15", "06-21 06-30"),
        ({"cutoff": "2024-06-21", "gap": "5d", "window": "10d"}, "06-06 06-15", "06-21 06-30"),
        ({"cutoff": pd.Timestamp(2024, 6, 1), "label_end": "known"}, "01-01 05-28", "06-01 06-30"),
    ],
)
def test_split_periods(options, train, test):
    parts = heldout.split(make_sales(), time="day", **options)
    assert [format_span(part["day"]) for part in parts] == [train, test]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"horizon": "7d"}, ["06-10 06-16", "06-17 06-23", "06-24 06-30"]),
        ({"cutoff": "2024-03-01", "horizon": "1mo"}, ["03-01 03-31", "04-01 04-30", "05-01 05-31"]),
        ({"cutoff": "2024-06-01"}, ["06-01 06-10", "06-11 06-20", "06-21 06-30"]),
    ],
)
def test_fold_periods(options, expected):
    data = make_sales()
    cv = Folds(3, time="day", **options)
    folds = [[data["day"].iloc[rows] for rows in fold] for fold in cv.split(data)]
    assert [format_span(test) for _, test in folds] == expected
    assert all(train.max() + timedelta(1) == test.min() for train, test in folds)
    score = heldout.evaluate(Ridge(), data, "y", cv=cv, drop="known")
    assert [format_span(data["day"][score.fold == index]) for index in range(3)] == expected


@pytest.mark.parametrize("step", [1, 0.5])
def test_horizon_ends_at_the_last_of_many_numeric_times(step):
    data = {"t": np.arange(140_000) * step}
    expected = list(range(139_990, 140_000))
    assert list(Folds(2, time="t", horizon=10 * step).split(data))[-1][1].tolist() == expected
    assert (heldout.split(data, time="t", horizon=10 * step)[1]["t"] / step).tolist() == expected


def test_groups_that_span_the_cutoff_are_divided_by_test_size():
    train, test = heldout.split(make_sales(), "store", "day", 0.3, horizon="7d")
    assert (len(train), len(test)) == (7 * 175, 3 * 7)
    assert set(train["store"]).isdisjoint(test["store"])


def test_command(cli, tmp_path, engine_name):
    make_sales().to_csv(tmp_path / "sales.csv", index=False)
    options = f"--time day --cutoff 2024-06-01 --horizon 7d --engine {engine_name}".split()
    result = cli("split", str(tmp_path / "sales.csv"), "--out", str(tmp_path / "out"), *options)
    assert "230 of 1,820 rows (12.6%) are unused, because of the horizon" in result.stdout
    test = pd.read_csv(tmp_path / "out" / "test.csv", parse_dates=["day"])
    assert format_span(test["day"]) == "06-01 06-07"


def test_incomplete_last_period_has_a_note():
    notes = [
        Folds(2, time="day", cutoff=cutoff, horizon="10d").plan(make_sales()).notes
        for cutoff in ("2024-06-11", "2024-06-16")
    ]
    assert notes == [[], ["The data covers about 51% of the last horizon of 10d."]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": "2024-01-01"}, "no training rows: 'day' runs from 2024-01-01 to 2024-06-30"),
        ({"cutoff": "2025-01-01"}, "leaves no test rows"),
        ({"cutoff": "01/06/2024"}, "must be a date such as"),
        ({"cutoff": 5}, "must be a date such as"),
        ({"cutoff": "2024-06-01", "time": "store"}, "must be a number"),
        ({"cutoff": "2024-06-29"}, "2 distinct times"),
        ({"cutoff": "2024-06-01", "horizon": "28d"}, "enough for 2"),
        ({"horizon": "90d"}, "leaves no training rows"),
        ({"horizon": "0d"}, "more than zero"),
        ({"horizon": "1h"}, "no 'day' lies within its horizon"),
        ({"horizon": 7}, "needs a unit"),
        ({"horizon": "7d", "time": None}, "horizon needs a time column"),
    ],
)
def test_invalid_options_are_errors(options, message):
    with pytest.raises(HeldoutError, match=message):
        Folds(3, **{"time": "day", **options}).split(make_sales())
