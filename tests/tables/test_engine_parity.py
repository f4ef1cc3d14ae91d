"""Findings, splits and features do not depend on the engine, nor on column names."""

import numpy as np
import pandas as pd
import pytest

import heldout

pytestmark = pytest.mark.spark

GROUP, TIME, SPEND, PLAN, LATE, Y = 'who."id"', "`when`", "x[0]", "a; DROP TABLE t --", "row", "c0"


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    size = 600
    group_ids = rng.integers(0, 60, size)
    y = (rng.normal(size=60)[group_ids] + rng.normal(size=size) > 0).astype(int)
    table = pd.DataFrame(
        {
            GROUP: [f"{number:03d}" for number in group_ids],
            TIME: pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 900, size), "h"),
            SPEND: np.where(rng.random(size) < 0.05, np.nan, rng.normal(50, 9, size).round(3)),
            PLAN: rng.choice(["basic", "pro", "it's"], size),
            LATE: np.where(y == 1, rng.normal(9, 1, size).round(2), np.nan),
            **{f"n.{index}": rng.normal(size=size).round(4) for index in range(4)},
            Y: y,
        }
    )
    near = table[30:50].assign(**{SPEND: table[SPEND][30:50] + 0.01})
    return pd.concat([table, table[:30], near], ignore_index=True)


@pytest.fixture
def on_spark(spark, data, tmp_path):
    data.to_parquet(tmp_path / "data.parquet")
    return spark.read.parquet(str(tmp_path / "data.parquet"))


def summarise_report(report):
    return (
        [(f.rule, f.severity, f.columns, f.rows, f.message) for f in report.findings],
        [entry.rule for entry in report.passed],
        [entry.rule for entry in report.unchecked],
    )


def test_a_pair_of_files_with_declared_keys(spark, data, tmp_path):
    data[:500].to_csv(tmp_path / "train.csv", index=False)
    data[500:].to_parquet(tmp_path / "test.parquet")
    duckdb_result, spark_result = (
        heldout.audit(
            tmp_path / "train.csv", Y, tmp_path / "test.parquet", GROUP, TIME,
            score=False, engine=engine, rows_out=tmp_path / f"{engine}.csv",
        )
        for engine in ("duckdb", "spark")
    )  # fmt: skip
    assert {finding.rule for finding in duckdb_result.findings} >= {
        "group-overlap", "time-overlap", "duplicate-rows", "target-leak"
    }  # fmt: skip
    assert summarise_report(spark_result) == summarise_report(duckdb_result)
    assert (tmp_path / "spark.csv").read_text() == (tmp_path / "duckdb.csv").read_text()


def test_discovery_and_scores(data, on_spark):
    duckdb_result, spark_result = heldout.audit(data, Y), heldout.audit(on_spark, Y)
    assert duckdb_result.findings
    assert summarise_report(spark_result) == summarise_report(duckdb_result)
    values = [
        [step.value for step in report.scores.steps] for report in (duckdb_result, spark_result)
    ]
    assert values[1] == pytest.approx(values[0])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options", [{"group": GROUP, "stratify": Y}, {"group": GROUP, "time": TIME, "gap": "1d"}]
)
def test_splits(data, on_spark, options):
    parts = zip(heldout.split(data, **options), heldout.split(on_spark, **options), strict=True)
    for duckdb_result, spark_result in parts:
        pd.testing.assert_frame_equal(
            spark_result.toArrow().to_pandas(), duckdb_result.reset_index(drop=True)
        )


def test_the_split_command(spark, cli, data, tmp_path):
    data.to_csv(tmp_path / "data.csv", index=False, sep=";", decimal=",")
    written = []
    for engine in "duckdb", "spark":
        options = "--folds", 3, "--group", GROUP, "--engine", engine
        assert (
            cli("split", tmp_path / "data.csv", "--out", tmp_path / engine, *options).exit_code == 0
        )
        written.append({path.name: path.read_text() for path in (tmp_path / engine).iterdir()})
    assert written[0]
    assert written[1] == written[0]


def test_features(data, on_spark):
    def build(table):
        features, keys = heldout.features, {"group": GROUP, "time": TIME}
        events = table
        table = features.rolling(table, SPEND, window="7d", **keys)
        table = features.category_share(table, PLAN, **keys)
        table = features.peer_mean(table, SPEND, similar=PLAN, delay="1d", **keys)
        return features.asof_join(table, events, columns=[SPEND, PLAN], **keys)

    pd.testing.assert_frame_equal(build(on_spark).toArrow().to_pandas(), build(data))
