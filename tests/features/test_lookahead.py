from functools import partial
from itertools import count

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from heldout import HeldoutError, check_lookahead, features

pytestmark = pytest.mark.slow


def make_event_log(rows=1500, customers=60, days=300, step="s", seed=0):
    random = np.random.default_rng(seed)
    seconds = pd.to_timedelta(np.sort(random.integers(0, days * 86_400, rows)), "s")
    return pd.DataFrame(
        {
            "id": np.char.add("c", random.integers(0, customers, rows).astype(str)),
            "ts": (pd.Timestamp("2024-01-01") + seconds).floor(step),
            "x": random.lognormal(3, 1, rows).round(2),
            "nullable": np.where(random.random(rows) < 0.03, np.nan, random.normal(size=rows)),
            "kind": random.choice(["food", "fuel", "toys"], rows),
            "y": (random.random(rows) < 0.01).astype(int),
        }
    )


LOGS = {
    "by second": make_event_log(),
    "by day": make_event_log(step="D", seed=1),
    "unsorted": make_event_log(seed=2).sample(frac=1, random_state=0).reset_index(drop=True),
    "crowded days, unsorted": make_event_log(days=30, step="D", seed=3).sample(
        frac=1, random_state=0
    ),
}


def make_builder(feature):
    def build(data):
        data = data.sort_values("ts")
        return data.assign(honest=np.log(data["x"]), f=feature(data))

    return build


def get_reported_columns(report):
    return [name for finding in report.findings for name in finding.columns]


LEAKY = {
    "next value": lambda d: d.groupby("id")["x"].shift(-1),
    "next rare outcome": lambda d: d.groupby("id")["y"].shift(-1, fill_value=0),
    "next category": lambda d: d.groupby("id")["kind"].shift(-1),
    "time to next": lambda d: d.groupby("id")["ts"].diff(-1),
    "backward fill": lambda d: d["nullable"].bfill(),
    "interpolation": lambda d: d["nullable"].interpolate(),
    "centred window": lambda d: d["x"].rolling(3, center=True).mean(),
    "overall mean": lambda d: d["x"] - d["x"].mean(),
    "mean fill": lambda d: d["nullable"].fillna(d["nullable"].mean()),
    "rank": lambda d: d["x"].rank(),
    "lifetime count": lambda d: d.groupby("id")["x"].transform("size"),
    "rows to come": lambda d: d.groupby("id").cumcount(ascending=False),
    "same-day maximum": lambda d: d.groupby(d["ts"].dt.date)["x"].transform("max"),
    "own same-day maximum": lambda d: d.groupby(["id", d["ts"].dt.date])["x"].transform("max"),
    "rare same-day event": lambda d: d.groupby(d["ts"].dt.date)["y"].transform("max"),
    "own same-day mean": lambda d: d.groupby(["id", d["ts"].dt.date])["x"].transform("mean"),
}
CAUSAL = {
    "last value": lambda d: d.groupby("id")["x"].shift(),
    "last value overall": lambda d: d["x"].shift(),
    "running total": lambda d: d.groupby("id")["x"].cumsum(),
    "forward fill": lambda d: d["nullable"].ffill(),
    "trailing deviation": lambda d: d["x"].rolling(5).std(),
    "decay": lambda d: d.groupby("id")["x"].transform(lambda x: x.ewm(span=3).mean()),
    "rounding": lambda d: d["x"] + d["x"].sum() - d["x"].sum(),
    "single precision": lambda d: (d["x"].astype("f4") * len(d) / len(d)).astype("f4"),
    "calendar": lambda d: d["ts"].dt.day_name(),
}


@pytest.mark.parametrize("data", LOGS)
@pytest.mark.parametrize("feature", LEAKY)
def test_only_the_lookahead_column_is_reported(feature, data):
    report = check_lookahead(make_builder(LEAKY[feature]), LOGS[data], time="ts")
    assert get_reported_columns(report) == ["f"]
    only_ties = "same-day" in feature and "day" in data
    assert report.findings[0].severity == ("suspect" if only_ties else "leak")


@pytest.mark.parametrize("data", LOGS)
@pytest.mark.parametrize("feature", CAUSAL)
def test_causal_feature_passes(feature, data):
    report = check_lookahead(make_builder(CAUSAL[feature]), LOGS[data], time="ts", max_calls=30)
    assert (report.findings, report.verdict) == ((), "No leak found")


@pytest.mark.parametrize("row", [3, 40])
def test_scaling_by_a_maximum_that_comes_early_is_found(row):
    data = make_event_log()
    data.loc[row, "x"] = 10_000
    assert get_reported_columns(
        check_lookahead(make_builder(lambda d: d["x"] / d["x"].max()), data, "ts")
    ) == ["f"]


def test_point_in_time_builders_pass():
    keys = {"group": "id", "time": "ts"}

    def build(data):
        data = features.rolling(data, "x", **keys, window="7d", stat=["mean", "std", "max"])
        data = features.peer_mean(data, "x", **keys, similar="kind", delay="1d")
        data = features.category_share(features.event_count(data, **keys), "kind", **keys)
        data = features.time_since_last(features.event_frequency(data, **keys), **keys)
        return features.asof_join(data, data.groupby(["id", "ts"]).max(), **keys, columns="x")

    report = check_lookahead(build, LOGS["crowded days, unsorted"], time="ts", max_calls=20)
    assert (report.findings, report.verdict) == ((), "No leak found")


def test_the_example_is_a_row_of_the_table_and_calls_are_bounded():
    data, calls = make_event_log(5000).assign(nullable=np.arange(5000.0)), count()
    data.loc[4321, "nullable"] = np.nan

    def build(table):
        next(calls)
        table["nullable"] = table["nullable"].bfill()
        return table.sort_values("id", kind="stable").reset_index(drop=True)

    (finding,) = check_lookahead(build, data, time="ts", max_calls=20).findings
    assert finding.evidence[0].rows == (("4322", str(data["ts"][4321]), "4322", "missing"),)
    assert next(calls) <= 20
    assert data["nullable"].isna().sum() == 1


SHAPES = {
    "features alone": lambda d, f: f(d.sort_values("ts")).to_frame("f"),
    "an array": lambda d, f: f(d.sort_values("ts")).sort_index().to_numpy(),
    "time as index": lambda d, f: make_builder(f)(d).set_index("ts")[["f"]],
    "rows dropped": lambda d, f: make_builder(f)(d).dropna().reset_index(),
    "indicators": lambda d, f: pd.get_dummies(make_builder(f)(d), columns=["id"]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_of_output_is_traced(shape):
    def check(feature):
        return check_lookahead(
            partial(SHAPES[shape], f=feature), LOGS["unsorted"], "ts", max_calls=20
        )

    assert get_reported_columns(check(LEAKY["next value"])) == ["0" if shape == "an array" else "f"]
    assert check(CAUSAL["last value"]).verdict == "No leak found"


def test_resampled_rows_are_checked_at_their_output_times():
    def make_resampler(label):
        return lambda d: d.resample("D", on="ts", label=label)[["x"]].sum().add_prefix("day_")

    assert get_reported_columns(
        check_lookahead(make_resampler("left"), make_event_log(), "ts")
    ) == ["day_x"]
    assert (
        get_reported_columns(check_lookahead(make_resampler("right"), make_event_log(), "ts")) == []
    )


def test_a_filter_that_looks_ahead_is_found():
    report = check_lookahead(
        lambda d: d[d.groupby("id")["y"].transform("max") == 0], make_event_log(), "ts"
    )
    assert report.findings[0].message.startswith("Which rows are kept depends on later rows")


def test_a_target_may_look_ahead():
    def build(data):
        return data.assign(target=data["x"].shift(-1)).dropna()

    assert get_reported_columns(check_lookahead(build, make_event_log(), "ts")) == ["target"]
    assert check_lookahead(build, make_event_log(), "ts", allow="target").verdict == "No leak found"


def test_nondeterministic_column_is_unchecked_and_others_are_checked():
    def build(data):
        return data.assign(noise=np.random.default_rng().random(len(data)), f=data["x"].shift(-1))

    report = check_lookahead(build, make_event_log(), "ts")
    assert get_reported_columns(report) == ["f"]
    assert "not deterministic: noise" in report.unchecked[0].reason


def test_a_function_that_needs_every_row_is_still_checked():
    def build(data):
        assert len(data) == 1500
        return data.assign(f=data["x"].shift(-1))

    report = check_lookahead(build, make_event_log(), "ts")
    assert get_reported_columns(report) == ["f"]
    assert "AssertionError" in report.unchecked[0].reason


def shift_with_polars(data, steps):
    return data.sort("id", "ts").with_columns(f=pl.col("x").shift(steps).over("id"))


def shift_with_sql(data, steps):
    return data.project(f"*, lag(x, {steps}) OVER (PARTITION BY id ORDER BY ts) AS f")


TABLE_TYPES = {
    "polars": (pl.from_pandas, shift_with_polars),
    "lazy polars": (lambda d: pl.from_pandas(d).lazy(), shift_with_polars),
    "duckdb": (lambda d: duckdb.from_arrow(pa.table(d)), shift_with_sql),
    "arrow": (pa.table, lambda d, steps: shift_with_polars(pl.from_arrow(d), steps).to_arrow()),
    "arrays": (
        lambda d: {name: d[name].to_numpy() for name in ("ts", "x")},
        lambda d, steps: {**d, "f": pd.Series(d["x"]).shift(steps)},
    ),
    "dates as text": (
        lambda d: d.assign(ts=d["ts"].astype(str)),
        lambda d, steps: d.assign(ts=pd.to_datetime(d["ts"]), f=d["x"].shift(steps)),
    ),
    "zoned index": (
        lambda d: d.set_index("ts").tz_localize("Asia/Tokyo"),
        lambda d, steps: d.assign(f=d["x"].shift(steps).to_numpy()),
    ),
}


@pytest.mark.parametrize("kind", TABLE_TYPES)
def test_every_table_type_is_supported(kind):
    convert, build = TABLE_TYPES[kind]
    data = convert(LOGS["by day"])
    assert get_reported_columns(
        check_lookahead(partial(build, steps=-1), data, "ts", max_calls=20)
    ) == ["f"]
    assert check_lookahead(partial(build, steps=1), data, "ts").verdict == "No leak found"


@pytest.mark.parametrize(
    ("build", "data", "message"),
    [
        (lambda d: None, make_event_log(), "must return a table"),
        (lambda d: d, make_event_log().assign(ts=1), "two different times"),
        (lambda d: d.groupby("kind")[["x"]].mean(), make_event_log(), "cannot be traced"),
        (lambda d: d.sort_values("ts")[["x"]].to_numpy(), LOGS["unsorted"], "cannot be traced"),
    ],
)
def test_uncheckable_input_raises(build, data, message):
    with pytest.raises(HeldoutError, match=message):
        check_lookahead(build, data, "ts")


@pytest.mark.parametrize("table_type", [pd.DataFrame, pl.DataFrame])
def test_composite_time_is_supported(table_type):
    months = np.random.default_rng(0).permutation(60)
    data = table_type({"year": 2020 + months // 12, "month": months % 12 + 1, "x": months**0.5})

    def build(table):
        table = features.rolling(table, "x", group=None, time="year+month")
        return features.rolling(table, "x", group=None, time="month", name="f")

    report = check_lookahead(build, data, "year+month", max_calls=20)
    assert get_reported_columns(report) == ["f"]
