import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from heldout import Folds, HeldoutError
from tests.splitting.oracle import call_with_warnings, make_visits, to_lists


def test_equal_timestamps_stay_together():
    days = {"day": np.array([3, 1, 2, 1, 2, 1])}
    assert to_lists(Folds(2, time="day").split(days)) == [
        ([1, 3, 5], [2, 4]),
        ([1, 2, 3, 4, 5], [0]),
    ]


def test_time_key_alone_allows_entities_on_both_sides():
    table = pd.DataFrame({"country": list("aaabbb"), "year": [2020, 2021, 2022] * 2})
    assert to_lists(Folds(2, time="year").split(table)) == [
        ([0, 3], [1, 4]),
        ([0, 1, 3, 4], [2, 5]),
    ]


def test_fewer_groups_than_folds_raises():
    with pytest.raises(ValueError, match="5 folds from 3 groups"):
        Folds(5, group="g").split({"g": np.array([1, 1, 2, 2, 3, 3])})


def test_missing_ids_are_singleton_groups_and_warn():
    table = pd.DataFrame({"g": [1, 1, 2, None, None]})
    folds, notes = call_with_warnings(lambda: to_lists(Folds(4, group="g").split(table)))
    assert sorted(test for _, test in folds) == [[0, 1], [2], [3], [4]]
    assert "'g' is missing in 2 rows" in notes
    assert "a group of its own" in notes


def test_all_missing_group_key_raises():
    with pytest.raises(HeldoutError, match="0 rows have an id"):
        Folds(2, group="g").split({"g": np.full(4, np.nan)})


def test_unique_group_key_adds_note():
    assert "keeps nothing together" in Folds(2, group="g").plan({"g": ["a1", "a2", "b1"]}).notes[0]
    assert Folds(2, group="g").plan({"g": ["a", "a", "b", "b"]}).notes == []


@pytest.mark.parametrize("gap", ["2d", "48h", "1 day 24 hours", timedelta(2), pd.Timedelta("2D")])
def test_gap_and_window_accept_duration_formats(gap):
    table = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=18)})
    plan = Folds(2, time="t", gap=gap, window="3d").plan(table)
    assert to_lists(plan.splits()) == [
        ([1, 2, 3], list(range(6, 12))),
        ([7, 8, 9], list(range(12, 18))),
    ]
    assert plan.unused == 3


def test_late_or_missing_label_end_is_purged():
    table = pd.DataFrame({"t": range(9), "end": [2, 3, None, 6, 4, 5, 6, 7, 8]})
    folds = Folds(2, time="t", label_end="end").plan(table).splits()
    assert [train for train, _ in to_lists(folds)] == [[0], [0, 1, 4, 5]]


def test_long_gap_delays_first_cutoff():
    (train, test), *_ = Folds(5, time="t", gap=30).split({"t": np.arange(100)})
    assert (train.tolist(), test[0]) == ([0, 1, 2, 3, 4, 5, 6], 37)


def test_gap_does_not_overflow_int8():
    folds = Folds(2, time="t", gap=20).plan({"t": np.arange(127, dtype=np.int8)}).splits()
    assert [train[-1] for train, _ in folds] == [21, 63]


def test_time_zones_are_compared_in_utc():
    texts = ["2024-01-01T12:00:00+09:00", "2024-01-01T06:00:00+00:00", "2024-01-01T04:00:00-05:00"]
    for times in (texts, [pd.Timestamp(text) for text in texts]):
        table = pd.DataFrame({"t": pd.Series(times, dtype=object)})
        assert to_lists(Folds(2, time="t").split(table)) == [([0], [1]), ([0, 1], [2])]


def test_date_strings_are_sorted_chronologically():
    table = pd.DataFrame({"t": ["01/02/2024", "31/12/2023", "15/01/2024"]})
    assert to_lists(Folds(2, time="t").split(table)) == [([1], [2]), ([1, 2], [0])]


TABLE_CONVERTERS = {
    "index": lambda table: table.set_index(["customer", "date"]),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "arrays": lambda table: {name: table[name].to_numpy() for name in table},
    "records": lambda table: table.to_records(),
    "categories": lambda table: table.assign(
        customer=pd.Categorical(table["customer"], sorted(set(table["customer"]), reverse=True))
    ),
    "periods": lambda table: table.assign(date=table["date"].dt.to_period("D")),
    "dates": lambda table: table.assign(date=table["date"].dt.date),
    "zoned": lambda table: table.assign(date=table["date"].dt.tz_localize("Asia/Tokyo")),
}


@pytest.mark.parametrize("table_type", TABLE_CONVERTERS)
def test_folds_are_equal_for_all_table_types(table_type):
    table, cv = make_visits(), Folds(3, group="customer", time="date", gap="3d", stratify="y")
    assert to_lists(cv.plan(TABLE_CONVERTERS[table_type](table)).splits()) == to_lists(
        cv.plan(table).splits()
    )


def test_nullable_int64_ids_keep_precision():
    table = pl.DataFrame({"g": [2**60, 2**60 + 1, 2**60 + 2, None]})
    assert len(list(Folds(4, group="g").plan(table).splits())) == 4


def test_seed_gives_stable_folds():
    groups = np.repeat(np.arange(9), 2)

    def get_test_groups(seed):
        cv = Folds(3, random_state=seed)
        return [sorted(set(groups[test].tolist())) for _, test in cv.split(groups, groups=groups)]

    assert get_test_groups(0) == [[4, 6, 8], [0, 3, 5], [1, 2, 7]]
    assert get_test_groups(1) != get_test_groups(0)


def test_spanning_groups_are_each_tested_once():
    table = pd.DataFrame([(g, t) for g in range(20) for t in range(10)], columns=["g", "t"])
    folds = list(Folds(4, group="g", time="t").plan(table).splits())
    assert sorted(g for _, test in folds for g in set(table["g"][test])) == list(range(20))
    assert [len(train) for train, _ in folds] == [30, 60, 90, 120]


def test_short_lived_groups_test_all_new_groups_and_keep_training_rows():
    table = make_visits(lifetime=10)
    by_time = Folds(4, time="date").split(table)
    both = Folds(4, group="customer", time="date").plan(table).splits()
    for (earlier, period), (train, test) in zip(by_time, both, strict=True):
        new = ~table["customer"][period].isin(table["customer"][earlier])
        assert (train.tolist(), test.tolist()) == (earlier.tolist(), period[new].tolist())


def make_uneven_groups(groups, seed):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), rng.lognormal(2, 1, groups).astype(int) + 1)
    return group, (rng.random(len(group)) < rng.beta(1, 3, groups)[group]).astype(int)


def compute_share_error(cv, group, y):
    return max(abs(y[test].mean() - y.mean()) for _, test in cv.split(group, y, group))


def test_class_share_error_is_below_0_001_on_large_table():
    assert compute_share_error(Folds(5, stratify=True), *make_uneven_groups(70_000, 0)) < 0.001


@pytest.mark.filterwarnings("ignore:The largest group")
@pytest.mark.parametrize("groups", [15, 60])
def test_class_share_error_is_at_most_that_of_stratified_group_kfold(groups):
    actual, expected = (
        np.mean([compute_share_error(cv, *make_uneven_groups(groups, seed)) for seed in range(10)])
        for cv in (Folds(5, stratify=True), StratifiedGroupKFold(5))
    )
    assert actual <= expected


def test_stratification_is_exact_with_many_classes():
    y = np.repeat(np.arange(100), 5)
    for _, test in Folds(5, stratify=True).split(y, y):
        assert y[test].tolist() == list(range(100))


def test_continuous_label_is_stratified_by_decile():
    y = np.random.default_rng(0).lognormal(size=500)
    for _, test in Folds(5, stratify=True).split(y, y):
        assert np.histogram(y[test], np.quantile(y, np.linspace(0, 1, 11)))[0].tolist() == [10] * 10


def test_rare_class_is_distributed_and_warns():
    y = np.array(["rare"] * 3 + ["common"] * 97)
    folds, notes = call_with_warnings(lambda: list(Folds(5, stratify=True).split(y, y)))
    assert sorted((y[test] == "rare").sum() for _, test in folds) == [0, 0, 1, 1, 1]
    assert "the rarest is in 3 rows" in notes


def test_oversized_group_stays_together_and_warns():
    groups = np.append(np.zeros(900), np.arange(1, 101))
    folds, notes = call_with_warnings(lambda: list(Folds(5).split(groups, groups=groups)))
    assert sorted(len(test) for _, test in folds) == [25, 25, 25, 25, 900]
    assert "900 of 1,000 rows" in notes


def test_copies_exact_keeps_duplicates_together():
    X = np.random.default_rng(0).normal(size=(100, 6))
    for train, test in Folds(4, copies="exact").split(np.vstack([X, X])):
        assert not set(train % 100) & set(test % 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_splits": 1}, "2 or more"),
        ({"group": "custmer"}, "Did you mean 'customer'"),
        ({"group": np.arange(600)}, "groups="),
        ({"gap": "7d"}, "needs a time column"),
        ({"time": "date", "gap": 7}, "needs a unit"),
        ({"time": "date", "gap": "3M"}, "Cannot read the gap"),
        ({"time": "date", "gap": timedelta(-1)}, "zero or more"),
        ({"time": "date", "gap": "1y"}, "0 training rows: the gap of 1y"),
        ({"time": "n", "gap": "7d"}, "plain numbers"),
        ({"time": "y"}, "takes 6 distinct times, and 'y' has 2"),
        ({"time": "customer"}, "not a date"),
        ({"time": "date", "label_end": "n"}, "both hold dates"),
        ({"stratify": True}, "needs y"),
        ({}, r"group=\[\]"),
        ({"time": ["date", "n"]}, "one column's name, not a list"),
        ({"stratify": np.arange(600)}, "True, for y"),
        ({"group": "customer", "random_state": "a"}, "seed must be"),
        ({"copies": True}, "'exact' or 'near'"),
    ],
)
def test_invalid_parameters_raise(options, message):
    with pytest.raises(HeldoutError, match=message):
        Folds(**options).split(make_visits())


def test_diagram_uses_synthetic_data_before_first_split():
    cv = Folds(3, group="customer", time="date")
    assert "illustration" in cv._repr_html_()
    html = cv.show(make_visits())._repr_html_()
    assert "illustration" not in html
    assert "600 rows" in html
    assert "2024-01-01" in html


def test_diagram_escapes_column_names():
    name = "<script>alert(1)</script>"
    html = Folds(2, time=name).show({name: np.array([1, 2, 3, np.nan])})._repr_html_()
    assert "<svg" in html
    assert "<script" not in html


def test_repr_omits_default_parameters():
    assert repr(Folds(3, time="date", gap="7d")) == "Folds(n_splits=3, time='date', gap='7d')"


def test_pickle_is_unchanged_by_splitting():
    before = pickle.dumps(Folds(time="date"))
    assert pickle.dumps(Folds(time="date").show(make_visits())) == before
