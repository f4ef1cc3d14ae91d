"""Label horizons, event aggregates and time-series folds."""

import pytest

PRELUDE = """
import numpy as np, pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
rng = np.random.default_rng(0)
days = pd.date_range("2024-01-01", periods=100)
table = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "sales"])
table["day"], table["store"] = np.tile(days, 3), np.repeat([0, 1, 2], 100)
def score(train, test, features=["x"], target="sales"):
    return Ridge().fit(train[features], train[target]).score(test[features], test[target])
"""
SELECTION = ("--select=time-overlap", "--select=look-ahead")


@pytest.mark.parametrize("order", ["store", "day"])
@pytest.mark.parametrize(("gap", "expected"), [(11, [("time-overlap", None)]), (12, [])])
def test_shifted_target_needs_a_gap_in_each_series(trace_findings, order, gap, expected):
    code = f"""
table = table.sort_values({order!r}, kind="stable")
table["future"] = table.groupby("store")["sales"].shift(-12)
table = table.dropna()
score(table[table.day < days[{70 - gap}]], table[table.day >= days[70]], target="future")
"""
    assert trace_findings(PRELUDE + code, *SELECTION) == expected


@pytest.mark.parametrize(("gap", "expected"), [(0, [("time-overlap", None)]), (12, [])])
def test_shifted_target_needs_a_gap_in_folds(trace_findings, gap, expected):
    code = f"""
table = table[table.store == 0].assign(future=table.sales.shift(-12)[:100]).dropna()
cross_val_score(Ridge(), table[["x"]], table.future, cv=TimeSeriesSplit(3, gap={gap}))
"""
    assert trace_findings(PRELUDE + code, *SELECTION) == expected


EVENTS = """
events = pd.DataFrame(rng.normal(size=(4, 1)), columns=["amount"])
events["shop"], events["ts"] = [0, 0, 1, 2], days[[0, 40, 0, 10]]
"""


@pytest.mark.parametrize(
    ("join", "expected"),
    [
        (
            "table = table.merge(events.groupby('shop').agg(total=('amount', 'sum'))"
            ".reset_index(), left_on='store', right_on='shop')",
            [("look-ahead", 50)],
        ),
        (
            "table['total'] = table.store.map(events.groupby('shop').amount.sum())",
            [("look-ahead", 50)],
        ),
        (
            "past = events[events.ts <= days[0]].groupby('shop').amount.sum()\n"
            "table['total'] = table.store.map(past).fillna(0)",
            [],
        ),
    ],
    ids=["merge", "map", "earlier events"],
)
def test_aggregate_of_later_events(trace_findings, join, expected):
    code = f"{join}\nscore(table[table.day < days[70]], table[table.day >= days[70]], ['total'])"
    assert trace_findings(PRELUDE + EVENTS + code, "--time=day", *SELECTION) == expected


@pytest.mark.parametrize(("order", "expected"), [("store", ["time-overlap"]), ("day", [])])
def test_time_series_split_needs_rows_in_time_order(trace_findings, order, expected):
    code = f"""
table = table.sort_values({order!r}, kind="stable")
cross_val_score(Ridge(), table[["x"]], table.sales, cv=TimeSeriesSplit(3))
"""
    assert [rule for rule, _ in trace_findings(PRELUDE + code, *SELECTION)] == expected
