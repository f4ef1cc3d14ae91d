"""Reference implementations of the invariants of a split, and test tables."""

import warnings

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from heldout.splitting.request import SplitWarning


def make_visits(rows=600, customers=60, days=200, lifetime=None, seed=0):
    """Each customer is active for `lifetime` days, or by default for the whole period."""
    rng = np.random.default_rng(seed)
    customer = rng.integers(customers, size=rows)
    day = rng.integers(lifetime or days, size=rows)
    if lifetime:
        day += customer * (days - lifetime) // customers
    return pd.DataFrame(
        {
            "n": np.arange(rows),
            "customer": [f"c{number:03}" for number in customer],
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "spend": rng.gamma(2, 50, rows).round(2),
            "y": (rng.random(rows) < 0.3).astype(int),
        }
    )


@st.composite
def generate_sparse_tables(draw):
    """Tables with many ties and missing values. `n` is the row number."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    rows, missing_rate = draw(st.sampled_from([3, 12, 60, 150])), draw(st.sampled_from([0, 0.15]))

    def draw_column(values):
        return np.where(rng.random(rows) < missing_rate, np.nan, rng.integers(values, size=rows))

    day = draw_column(draw(st.sampled_from([3, 12, 60])))
    return pd.DataFrame(
        {
            "n": np.arange(rows),
            "a": draw_column(draw(st.sampled_from([2, 9, 80]))),
            "b": [None if np.isnan(value) else f"é{value}" for value in draw_column(400)],
            "day": day,
            "end": day + draw_column(4),
            "y": draw_column(draw(st.sampled_from([2, 5, 1000]))),
        }
    )


def find_groups(table, keys):
    """Sets of row numbers, merged until none shares an id with another."""
    groups = []
    for row, values in enumerate(table[keys].itertuples(index=False) if keys else ()):
        ids = {(key_index, value) for key_index, value in enumerate(values) if not pd.isna(value)}
        rows = {row}
        for other in [group for group in groups if group[0] & ids]:
            groups.remove(other)
            ids, rows = ids | other[0], rows | other[1]
        groups.append((ids, rows))
    return [rows for _, rows in groups]


def assert_valid_split(
    table, train, test, *, group=(), time=None, gap=None, window=None, label_end=None
):
    assert len(train) > 0
    assert len(test) > 0
    assert not set(train) & set(test)
    for rows in find_groups(table, list(group)):
        assert not (rows & set(train) and rows & set(test))
    if time is None:
        assert sorted([*train, *test]) == list(range(len(table)))
        return
    start = table[time].iloc[test].min(skipna=False)
    for known in filter(None, (time, label_end)):
        assert (table[known].iloc[train] + (gap or 0) < start).all()
    if window:
        assert np.ptp(table[time].iloc[train]) < window


def call_with_warnings(function):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function()
    return result, " ".join(str(w.message) for w in caught if w.category is SplitWarning)


def to_lists(folds):
    return [(train.tolist(), test.tolist()) for train, test in folds]
