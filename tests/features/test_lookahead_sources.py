"""`check_lookahead` with `sources=`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from heldout import HeldoutError, check_lookahead, features

START = pd.Timestamp("2024-01-01")


def make_tables(unit="min", snapshot_days=(30, 60, 90)):
    rng, steps = np.random.default_rng(0), pd.Timedelta("120D") // pd.Timedelta(1, unit)
    snapshots = pd.DataFrame(
        [(user, START + pd.Timedelta(days=day)) for day in snapshot_days for user in range(12)],
        columns=["user", "snapshot"],
    )
    events = pd.DataFrame({"user": rng.integers(0, 12, 900), "amount": rng.random(900)})
    return snapshots, events.assign(ts=START + pd.to_timedelta(rng.integers(0, steps, 900), unit))


def check(build, snapshots, events, **options):
    sources = {"events": (events, "ts")}
    return check_lookahead(build, snapshots, "snapshot", sources=sources, max_calls=20, **options)


def merge_all_time_total(table, events):
    return table.merge(
        events.groupby("user")["amount"].sum().rename("total"), on="user", how="left"
    )


def make_window_sum(offset):
    def build(table, events):
        pairs = table.merge(events, on="user")
        known = pairs[pairs["ts"] < pairs["snapshot"] + pd.Timedelta(offset)]
        totals = known.groupby(["user", "snapshot"])["amount"].sum().rename("total")
        return table.merge(totals, on=["user", "snapshot"], how="left")

    return build


@pytest.mark.parametrize("snapshot_days", [(30, 60, 90), (60,)])
@pytest.mark.parametrize("build", [merge_all_time_total, make_window_sum("1D")])
def test_an_aggregate_of_later_events_is_a_leak(build, snapshot_days):
    (finding,) = check(build, *make_tables(snapshot_days=snapshot_days)).findings
    assert (finding.severity, finding.columns) == ("leak", ("total",))
    assert "depends on later rows of events" in finding.message
    assert "events=events, event_time='ts'" in finding.fix


def add_event_count(table, events):
    return features.event_count(
        table, group="user", time="snapshot", events=events, event_time="ts"
    )


def join_latest_amount(table, events):
    # The default sort is unstable, so the order of tied events depends on the other rows.
    keys = {"left_on": "snapshot", "right_on": "ts", "by": "user", "allow_exact_matches": False}
    return pd.merge_asof(table.sort_values("snapshot"), events.sort_values("ts"), **keys)


@pytest.mark.parametrize("build", [make_window_sum("0D"), join_latest_amount, add_event_count])
def test_point_in_time_features_pass(build):
    report = check(build, *make_tables("D"))
    assert (report.findings, report.unchecked, len(report.passed)) == ((), (), 1)


def test_events_of_the_snapshots_own_date_are_a_suspect():
    (finding,) = check(make_window_sum("1s"), *make_tables("D")).findings
    assert (finding.severity, finding.columns) == ("suspect", ("total",))


def test_a_leak_within_the_table_is_not_attributed_to_a_source():
    def build(table, events):
        return table.assign(size=table.groupby("user")["user"].transform("size"))

    (finding,) = check(build, *make_tables()).findings
    assert "size depends on later rows:" in finding.message


def test_a_source_keeps_its_table_type():
    def build(table, events):
        return table.join(events.group_by("user").len(), on="user", how="left")

    report = check(build, *map(pl.from_pandas, make_tables()))
    assert [finding.columns for finding in report.findings] == [("len",)]


def test_invalid_sources_are_errors():
    snapshots, events = make_tables()
    for source, message in [
        (events, "a table and its time column"),
        ((events, "date"), "The source 'events' has no column 'date'"),
        ((events, "amount"), "'snapshot' holds dates, but 'amount'"),
    ]:
        with pytest.raises(HeldoutError, match=message):
            check_lookahead(merge_all_time_total, snapshots, "snapshot", sources={"events": source})
