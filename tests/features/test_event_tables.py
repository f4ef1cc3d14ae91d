"""The builders with `events=`, against the row-by-row oracle."""

import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout import HeldoutError, features
from tests.features import oracle
from tests.features.test_builders import (
    KEYS,
    STATS,
    compute_expected,
    delays,
    make_table,
    row_lists,
    windows,
)

window_lists = st.lists(windows, min_size=1, max_size=3, unique=True)
SNAPSHOTS = pd.DataFrame(
    {"id": [7, 7, 8, 9], "day": pd.to_datetime(["2024-03-10", "2024-03-02", *["2024-03-10"] * 2])}
)
EVENTS = pd.DataFrame(
    {
        "id": [7, 7, 7, 8, 5],
        "ts": pd.to_datetime(["2024-03-01", "2024-03-09", "2024-03-10", *["2024-03-03"] * 2]),
        "x": [1.0, 2.0, 4.0, 8.0, 16.0],
    }
)
EXPECTED_SUMS = [3.0, 1.0, 8.0, 0.0]


def make_event_options(rows):
    table = make_table(rows).rename_columns({"id": "user", "t": "ts"})
    return {"events": table, "event_time": "ts", "event_group": "user"}


def get_added_columns(table):
    return [column.to_pylist() for column in table.columns[4:]]


def compute_sums(snapshots, events):
    result = features.rolling(
        snapshots, "x", group="id", time="day", stat="sum", events=events, event_time="ts"
    )
    return nw.from_native(result).lazy().collect()["x_sum"].to_list()


@settings(max_examples=30)
@given(row_lists, row_lists, window_lists, delays, st.booleans())
def test_rolling_matches_the_oracle(rows, events, lengths, delay, has_events):
    options = make_event_options(events) if has_events else {}
    result = features.rolling(
        make_table(rows), "x", **KEYS, window=lengths, delay=delay, stat=STATS, **options
    )
    assert get_added_columns(result) == [
        compute_expected(
            rows,
            ["id"],
            window,
            delay,
            lambda history, _, stat=stat: oracle.compute_statistic(history, stat),
            events if has_events else None,
        )
        for window in lengths
        for stat in STATS
    ]


@settings(max_examples=12)
@given(row_lists, row_lists, window_lists, delays)
def test_the_other_builders_match_the_oracle(rows, events, lengths, delay):
    table, options = make_table(rows), {**KEYS, "delay": delay, **make_event_options(events)}

    def assert_matches(result, feature, keys=("id",), lengths=lengths):
        assert get_added_columns(result) == [
            compute_expected(
                rows, keys, window, delay, lambda h, row, w=window: feature(h, row, w), events
            )
            for window in lengths
        ]

    assert_matches(features.event_count(table, window=lengths, **options), lambda h, *_: len(h))
    assert_matches(
        features.event_frequency(table, window=lengths, **options),
        lambda history, row, window: oracle.compute_frequency(history, row, window, delay),
    )
    assert_matches(
        features.time_since_last(table, **options),
        lambda history, row, _: oracle.compute_time_since_last(history, row),
        lengths=[None],
    )
    assert_matches(
        features.category_share(table, "kind", window=lengths, **options),
        lambda history, row, _: oracle.compute_share(history, row),
    )
    assert_matches(
        features.peer_mean(table, "x", similar="kind", window=lengths, **options),
        lambda history, row, _: oracle.compute_peer_mean(history, row),
        keys=["kind"],
    )
    assert_matches(
        features.asof_join(table, columns="x", window=lengths[0], **options),
        lambda history, *_: oracle.get_latest_x(history),
        lengths=lengths[:1],
    )


@pytest.mark.parametrize("convert_events", [pd.DataFrame, pl.from_pandas, duckdb.from_df])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, duckdb.from_df])
def test_the_two_tables_may_be_of_different_libraries(convert, convert_events):
    assert compute_sums(convert(SNAPSHOTS), convert_events(EVENTS)) == EXPECTED_SUMS


def test_both_tables_may_be_paths(tmp_path):
    SNAPSHOTS.to_csv(tmp_path / "snapshots.csv", index=False)
    EVENTS.to_parquet(tmp_path / "events.parquet")
    assert compute_sums(tmp_path / "snapshots.csv", tmp_path / "events.parquet") == EXPECTED_SUMS


@pytest.mark.parametrize(
    "convert",
    [
        lambda ids: ids.astype(float),
        lambda ids: ids.astype("uint8"),
        lambda ids: ids.astype("category"),
        lambda ids: ids.astype(str),
        lambda ids: ids.astype(str) + " ",
        lambda ids: ids.astype(str).str.zfill(4),
    ],
)
def test_ids_match_across_types(convert):
    assert compute_sums(SNAPSHOTS, EVENTS.assign(id=convert(EVENTS["id"]))) == EXPECTED_SUMS
    assert compute_sums(SNAPSHOTS.assign(id=convert(SNAPSHOTS["id"])), EVENTS) == EXPECTED_SUMS


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_times_are_compared_as_instants(zone):
    events = EVENTS.assign(ts=EVENTS["ts"].dt.tz_localize("UTC").dt.tz_convert(zone))
    assert compute_sums(SNAPSHOTS, events) == EXPECTED_SUMS
    assert compute_sums(SNAPSHOTS, events.assign(ts=events["ts"].astype(str))) == EXPECTED_SUMS


def test_an_empty_event_table_gives_empty_windows():
    assert compute_sums(SNAPSHOTS, EVENTS[:0]) == [0.0] * 4


def test_a_table_of_several_buckets_matches_a_join():
    rng = np.random.default_rng(0)
    snapshots, events = (
        pd.DataFrame(
            {"id": rng.zipf(1.3, size), "t": rng.integers(0, 50, size), "x": rng.random(size)}
        )
        for size in (60, 300_000)
    )
    result = features.rolling(snapshots, "x", **KEYS, window=9, stat="sum", events=events)
    expected = [
        events["x"][(events["id"] == entity) & events["t"].between(time - 9, time - 1)].sum()
        for entity, time in zip(snapshots["id"], snapshots["t"], strict=True)
    ]
    assert result["x_sum_9"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event_time": "ts"}, "need events="),
        ({"events": EVENTS}, "events has no column 'day'"),
        ({"events": EVENTS, "event_time": "x"}, "time holds dates, and the other's numbers"),
        ({"events": EVENTS, "event_time": "ts", "event_group": "id+x"}, "as many columns"),
        ({"window": []}, "empty list"),
        ({"window": ["1d", "2d"], "name": "n"}, "2 features need 2 names"),
    ],
)
def test_invalid_arguments_are_errors(options, message):
    with pytest.raises(HeldoutError, match=message):
        features.event_count(SNAPSHOTS, group="id", time="day", **options)
