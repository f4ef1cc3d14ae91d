"""`heldout.split`, on each table type and each engine."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import heldout
from tests.engines import on_spark
from tests.splitting.oracle import call_with_warnings, make_visits

pytestmark = pytest.mark.filterwarnings("ignore::heldout.splitting.request.SplitWarning")

REQUEST = {"group": "customer", "time": "date", "gap": "2d", "stratify": "y"}
TABLE_CONVERTERS = {
    "polars": (pl.from_pandas, lambda part: part["n"].to_list()),
    "lazy": (lambda rows: pl.from_pandas(rows).lazy(), lambda part: part.collect()["n"].to_list()),
    "arrow": (pa.Table.from_pandas, lambda part: part["n"].to_pylist()),
    "duckdb": (duckdb.from_df, lambda part: part.df()["n"].tolist()),
    "index": (lambda rows: rows.set_index(["customer", "date"]), lambda part: part["n"].tolist()),
}


def get_expected_rows(options):
    return [part["n"].tolist() for part in heldout.split(make_visits(), **options)]


@pytest.mark.parametrize("table_type", TABLE_CONVERTERS)
def test_split_preserves_table_type_and_selects_same_rows(table_type):
    make, numbers = TABLE_CONVERTERS[table_type]
    parts = heldout.split(data := make(make_visits()), **REQUEST)
    assert [type(part) for part in parts] == [type(data)] * 2
    assert [numbers(part) for part in parts] == get_expected_rows(REQUEST)


@on_spark
def test_spark_selects_same_rows(spark, tmp_path):
    options = {"group": "customer", "stratify": "spend", "copies": "ignore"}
    make_visits().to_parquet(tmp_path / "visits.parquet")
    parts = heldout.split(spark.read.parquet(str(tmp_path / "visits.parquet")), **options)
    assert [[row["n"] for row in part.collect()] for part in parts] == get_expected_rows(options)


def test_row_counts_are_exact_beyond_max_units():
    train, test = heldout.split({"n": np.arange(200_000)}, test_size=0.3, copies="ignore")
    assert (len(train["n"]), len(test["n"])) == (140_000, 60_000)
    assert test["n"].mean() == pytest.approx(100_000, rel=0.01)


def test_many_small_classes_preserve_test_size():
    table = {"y": np.repeat(np.arange(500), 2).astype(str).astype(object) + "x"}
    assert len(heldout.split(table, stratify="y", copies="ignore")[1]["y"]) > 185


def test_assignment_is_unbiased_by_group_size():
    sizes = np.arange(1, 31)
    table = {"g": np.repeat(sizes, sizes)}
    tests = [
        set(heldout.split(table, "g", copies="ignore", random_state=seed)[1]["g"])
        for seed in range(12)
    ]
    assert len(set(map(frozenset, tests))) == 12
    assert 12 < np.mean([size for test in tests for size in test]) < 19


@pytest.mark.parametrize(("lifetime", "max_unused_share"), [(None, 0.47), (10, 0.04)])
def test_unused_rows_are_bounded_and_reported(lifetime, max_unused_share):
    table = make_visits(6000, 300, lifetime=lifetime)
    (train, test), notes = call_with_warnings(lambda: heldout.split(table, "customer", "date"))
    unused = len(table) - len(train) - len(test)
    assert len(test) / (len(train) + len(test)) == pytest.approx(0.2, abs=0.01)
    assert unused / len(table) < max_unused_share
    assert f"{unused:,} of 6,000 rows" in notes


def make_measurements(rows=300):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 8)), columns=list("abcdefgh"))


def test_duplicates_stay_together_by_default():
    train, test = heldout.split(pd.concat([make_measurements(), make_measurements()]))
    assert not set(train.index) & set(test.index)
    assert len(test) == 120


def test_copies_near_keeps_near_duplicates_together():
    table = pd.concat([make_measurements(), make_measurements()[:60] + 1e-4])
    train, test = heldout.split(table, copies="near")
    assert not set(train.index) & set(test.index)


def test_coincidentally_equal_rows_are_not_linked():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(1000, 3)), columns=list("abc"))
    _, test = heldout.split(table)
    assert (len(test), len(test.drop_duplicates())) == (200, 8)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (600, {"test_size": 20}, "between 0 and 1"),
        (600, {"stratify": True}, "name of a column"),
        (1, {}, "from 1 row"),
        (0, {}, "0 rows|no rows"),
    ],
)
def test_invalid_parameters_raise(rows, options, message):
    with pytest.raises(heldout.HeldoutError, match=message):
        heldout.split(make_visits()[:rows], **options)


@pytest.mark.parametrize("as_dates", [True, False])
def test_label_end_purges_training_rows_with_columns_named_as_sql_keywords(
    request, engine_name, as_dates
):
    days = np.datetime64("2024-01-01", "us") + np.arange(13) * np.timedelta64(1, "D")
    times = days if as_dates else np.arange(13)
    data = pd.DataFrame({"select": range(10), "from": times[:10], "end": times[3:], "order": 1})
    options = {"group": "select", "time": "from", "label_end": "end", "stratify": "order"}
    if is_spark := engine_name == "spark":
        data = request.getfixturevalue("spark").createDataFrame(data)
    parts = heldout.split(data, copies="ignore", **options)
    train, test = (sorted((part.toPandas() if is_spark else part)["select"]) for part in parts)
    assert max(train) + 3 == min(test) - 1
    assert train == list(range(len(train)))
    assert test == list(range(min(test), 10))


def test_many_group_keys_give_the_split_of_their_linked_groups():
    # A query plan that doubles with each key would never finish on 30 keys.
    rows = np.arange(120)
    keys = {f"key{n}": np.where(rows % 30 == n + 1, rows - 1, rows) for n in range(29)}
    data = pd.DataFrame({"n": rows, **keys})
    train, test = heldout.split(data, group=list(keys), test_size=0.25, copies="ignore")
    assert len(train) == 90
    assert test["n"].tolist() in rows.reshape(4, 30).tolist()
