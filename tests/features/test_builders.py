import subprocess
import sys
from datetime import datetime, timedelta

import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heldout import HeldoutError, features
from tests.features import oracle

STATS = ["count", "sum", "mean", "min", "max", "std"]
SCHEMA = pa.schema({"id": pa.string(), "kind": pa.int64(), "t": pa.int64(), "x": pa.float64()})
KEYS = {"group": "id", "time": "t"}

row_lists = st.lists(
    st.fixed_dictionaries(
        {
            "id": st.sampled_from(["a", "a", "a", "b", "c", None]),
            "kind": st.sampled_from([1, 1, 2, None]),
            "t": st.sampled_from([*range(-3, 12), None]),
            "x": st.sampled_from([None, 0.0, 0.1, -2.5, 7.0, 1e18, 3e-9, 1e9 + 0.5]),
        }
    ),
    max_size=40,
)
windows = st.sampled_from([None, 1, 2.5, 7])
delays = st.sampled_from([0, 0, 1, 3])


def make_table(rows):
    return pa.Table.from_pylist(rows, SCHEMA)


def get_last_column(table):
    return table.column(table.num_columns - 1).to_pylist()


def compute_expected(rows, key_columns, window, delay, feature, candidates=None):
    history = [
        oracle.select_window(rows, row, key_columns, window, delay, candidates) for row in rows
    ]
    values = [None if s is None else feature(s, row) for s, row in zip(history, rows, strict=True)]
    return [v if v is None else pytest.approx(v, rel=1e-12, abs=0) for v in values]


@given(row_lists, windows, delays, st.sampled_from([["id"], ["id", "kind"], []]))
def test_rolling_matches_the_oracle(rows, window, delay, group):
    result = features.rolling(
        make_table(rows),
        "x",
        group=group,
        time="t",
        window=window,
        delay=delay,
        stat=STATS,
        name=STATS,
    )
    for stat in STATS:
        expected = compute_expected(
            rows, group, window, delay, lambda s, _, k=stat: oracle.compute_statistic(s, k)
        )
        assert result[stat].to_pylist() == expected


@given(row_lists, windows, delays)
def test_count_frequency_recency_and_share_match_the_oracle(rows, window, delay):
    table, window_options = make_table(rows), {"window": window, "delay": delay}
    assert get_last_column(
        features.event_count(table, **KEYS, **window_options)
    ) == compute_expected(rows, ["id"], window, delay, lambda history, _: len(history))
    assert get_last_column(
        features.event_frequency(table, **KEYS, **window_options)
    ) == compute_expected(
        rows,
        ["id"],
        window,
        delay,
        lambda history, row: oracle.compute_frequency(history, row, window, delay),
    )
    assert get_last_column(
        features.time_since_last(table, **KEYS, delay=delay)
    ) == compute_expected(rows, ["id"], None, delay, oracle.compute_time_since_last)
    assert get_last_column(
        features.category_share(table, "kind", **KEYS, **window_options)
    ) == compute_expected(rows, ["id"], window, delay, oracle.compute_share)


@given(row_lists, windows, delays, st.sampled_from([["kind"], []]))
def test_peer_mean_matches_the_oracle(rows, window, delay, similar):
    result = features.peer_mean(
        make_table(rows), "x", **KEYS, similar=similar, window=window, delay=delay
    )
    assert get_last_column(result) == compute_expected(
        rows, similar, window, delay, oracle.compute_peer_mean
    )


@given(row_lists, row_lists, windows, delays)
def test_asof_join_matches_the_oracle(rows, others, window, delay):
    result = features.asof_join(
        make_table(rows), make_table(others), **KEYS, columns="x", window=window, delay=delay
    )
    assert result.column_names == ["id", "kind", "t", "x", "x_right"]
    assert get_last_column(result) == compute_expected(
        rows,
        ["id"],
        window,
        delay,
        lambda history, _: oracle.get_latest_x(history),
        candidates=others,
    )


PURCHASES = {
    'who\'s "it"': ["b", "a", "a", "a", "a"],
    "when.utc": [datetime(2024, 1, day) for day in (5, 9, 1, 2, 2)],
    "spend; --": [9.0, 8.0, 1.0, 3.0, 5.0],
}
TABLE_TYPES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": pa.table,
    "duckdb": lambda columns: duckdb.from_arrow(pa.table(columns)),
}


@pytest.mark.parametrize("kind", TABLE_TYPES)
def test_table_type_column_names_and_row_order_are_preserved(kind):
    data, (group, time, spend) = TABLE_TYPES[kind](PURCHASES), PURCHASES
    result = features.rolling(data, spend, group=group, time=time, window="7d")
    assert type(result) is type(data)
    assert nw.from_native(result).lazy().collect().to_arrow().to_pydict() == {
        **PURCHASES,
        "spend; --_mean_7d": [None, 4.0, None, 1.0, 1.0],
    }


def test_a_pandas_index_is_kept_and_the_input_is_untouched():
    data = pd.DataFrame({"id": [1, 1, 1], "t": [3, 1, 2]}, index=["x", "x", "y"])
    result = features.event_count(data, **KEYS)
    assert result["event_count"].to_dict() == {"x": 0, "y": 1}
    assert (list(result.index), list(data)) == (["x", "x", "y"], ["id", "t"])


def test_durations_are_elapsed_time_across_time_zones_and_dst():
    times = pd.to_datetime(["2024-03-30 12:00", "2024-03-31 12:00"]).tz_localize("Europe/Berlin")
    data = pd.DataFrame({"id": 1, "t": times})
    assert features.time_since_last(data, **KEYS, unit="1h")["time_since_last"][1] == 23
    # Half an hour before and after the first row.
    quotes = pd.to_datetime(["2024-03-30 06:30", "2024-03-30 07:30"]).tz_localize("US/Eastern")
    other = pd.DataFrame({"account": "1", "at": quotes, "price": ["low", "high"]})
    joined = features.asof_join(data, other, **KEYS, other_group="account", other_time="at")
    assert joined["price"].tolist() == ["low", "high"]
    assert joined["t"].dtype == data["t"].dtype


def test_dates_as_text_and_arrays_work():
    data = {"id": np.array([7, 7]), "t": np.array(["2024-01-03", "2024-01-01"])}
    result = features.event_frequency(data, **KEYS, window=timedelta(days=4), per="1w")
    assert result["event_frequency_4d"].tolist() == [1.75, 0]


@pytest.mark.parametrize("huge", [1e300, np.inf, -1e17])
def test_result_is_bitwise_independent_of_values_outside_the_window(huge):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"id": np.arange(300) % 3, "t": range(300), "x": random.normal(size=300)})
    with_outlier = data.assign(x=data["x"].mask(data["t"].isin([0, 150]), huge))
    is_unaffected = ~(data["t"].between(0, 30) | data["t"].between(150, 180)) | (data["id"] > 0)
    before, after = (
        features.rolling(d, "x", **KEYS, window=30, stat=STATS) for d in (data, with_outlier)
    )
    pd.testing.assert_frame_equal(before[is_unaffected], after[is_unaffected], check_exact=True)
    before, after = (features.peer_mean(d, "x", **KEYS, similar=None) for d in (data, with_outlier))
    is_first_entity = data["id"] == 0
    np.testing.assert_array_equal(
        before["x_peer_mean"][is_first_entity], after["x_peer_mean"][is_first_entity]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 7}, "needs a unit"),
        ({"window": "0d"}, "longer than zero"),
        ({"delay": -1}, "zero or more"),
        ({"stat": "meen"}, "Did you mean 'mean'"),
        ({"stat": ["min", "max"], "name": "x"}, "need 2 names"),
        ({"name": "spend"}, "already has a column 'spend'"),
        ({"column": "id"}, "holds text"),
        ({"group": "idd"}, "Did you mean 'id'"),
        ({"group": np.array([1])}, "name or position"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(options, message):
    data = pd.DataFrame({"id": ["a"], "t": [datetime(2024, 1, 1)], "spend": [1.0]})
    with pytest.raises(HeldoutError, match=message):
        features.rolling(data, **{"column": "spend", **KEYS, **options})


def test_builders_do_not_import_sklearn():
    script = "import sys, heldout.features; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_adjacent_integer_times_stay_ordered_over_a_large_range():
    ticks = np.r_[2**60, np.arange(999)[::-1]]
    counts = features.event_count({"t": ticks}, group=None, time="t")["event_count"]
    assert counts.tolist() == list(range(1000))[::-1]


MONTHLY = {"year": [2024, 2023, 2024], "month": [2, 12, 1], "x": [1.0, 2.0, 4.0]}


@pytest.mark.parametrize("table_type", TABLE_TYPES)
def test_composite_time_orders_rows_across_years(table_type):
    data = TABLE_TYPES[table_type](MONTHLY)
    result = features.rolling(data, "x", group=None, time="year+month", stat="sum")
    columns = nw.from_native(result).lazy().collect().to_arrow().to_pydict()
    assert columns == {**MONTHLY, "x_sum": [6.0, 0.0, 2.0]}


def test_asof_join_compares_composite_keys_on_one_scale():
    data = pd.DataFrame({"a": 1, "b": [1, 1, 2], "year": 2024, "day": [5, 50, 50]})
    other = pd.DataFrame({"a": 1, "b": 1, "y": [2023, 2024], "d": [300, 10], "price": [9, 12]})
    result = features.asof_join(data, other, group="a+b", time="year+day", other_time="y+d")
    assert list(result) == [*data, "price"]
    assert result["price"].fillna(0).tolist() == [9, 12, 0]


@pytest.mark.parametrize(
    ("builder", "options"),
    [
        (features.event_count, {"window": 2}),
        (features.event_count, {"delay": 1}),
        (features.event_frequency, {}),
        (features.time_since_last, {}),
    ],
)
def test_composite_time_rejects_durations(builder, options):
    with pytest.raises(HeldoutError, match="an order but no durations"):
        builder(MONTHLY, group=None, time="year+month", **options)
