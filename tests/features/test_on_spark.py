from dataclasses import replace

import narwhals as nw
import pandas as pd
import pytest

from heldout import check_lookahead, features
from heldout.keys.horizon import KNOWN_AT, LabelHorizon
from heldout.keys.partitions import KEY
from heldout.tables.loading import open_table
from heldout.tables.table import PART
from tests.features.test_lookahead import get_reported_columns, make_event_log

pytestmark = pytest.mark.spark

KEYS = {"group": "id", "time": "ts"}


def to_spark(spark, data):
    import pyarrow as pa

    return spark.createDataFrame(pa.table(data))


def test_the_builders_give_the_same_features_on_spark(spark):
    data = make_event_log(400, customers=12, days=40, step="D").sample(frac=1, random_state=0)
    data = data.reset_index(drop=True).assign(id=lambda d: d["id"].mask(d["x"] > 90))

    def get_events(snapshots):
        # Spark reads naive times in the session's zone, and heldout reads them as UTC.
        zone = "UTC" if snapshots is data else spark.conf.get("spark.sql.session.timeZone")
        return data[:100].assign(ts=data["ts"].dt.tz_localize(zone))

    builders = [
        lambda d: features.rolling(d, "nullable", **KEYS, window="7d", stat=["mean", "std"]),
        lambda d: features.peer_mean(d, "x", **KEYS, similar=None, delay="1d"),
        lambda d: features.category_share(d, "kind", **KEYS),
        lambda d: features.asof_join(d, d, **KEYS, columns="x"),
        lambda d: features.rolling(d, "x", **KEYS, window=["2d", None], events=d, stat="max"),
        lambda d: features.event_count(d, **KEYS, events=get_events(d)),
    ]
    for build in builders:
        result, expected = build(to_spark(spark, data)).toPandas(), build(data)
        pd.testing.assert_frame_equal(result, expected, check_dtype=False)


def test_a_spark_function_is_checked_for_look_ahead(spark):
    def build(data):
        return data.selectExpr("*", "lead(x) OVER (PARTITION BY id ORDER BY ts) AS f")

    data = to_spark(spark, make_event_log(200, customers=5)[["id", "ts", "x"]])
    assert get_reported_columns(check_lookahead(build, data, "ts", max_calls=20)) == ["f"]


def test_a_label_horizon_on_spark_is_in_microseconds(spark):
    days = pd.date_range("2024-01-01", periods=40)
    data = pd.DataFrame({"ts": days, "end": days.shift(5), "y": [0, 1] * 20})
    table = open_table(to_spark(spark, data))
    table = replace(table, frame=table.frame.with_columns(nw.lit(0).alias(PART)))
    times = table.engine.to_numpy(LabelHorizon("2d", "end").to_frame(table, "ts"))
    assert set(times[KNOWN_AT] - times[KEY]) == {7 * 86_400 * 10**6}
