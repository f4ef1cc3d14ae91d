"""Declared keys, and item kind of split."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import heldout
from tests.audit.conftest import filter_findings, summarize_failures


def run_audit(data, **options):
    return heldout.audit(data, "y", score=False, **options)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_group_overlap_is_counted_in_each_table_type(visits, convert):
    train, test = visits[:497], visits[497:].reset_index(drop=True)
    (finding,) = run_audit(
        convert(train), test=convert(test), group="customer"
    ).get_failing_findings()
    assert (finding.rule, finding.severity, finding.rows) == ("group-overlap", "leak", 3)


def test_with_no_split_an_overlap_is_a_suspect(visits):
    assert summarize_failures(run_audit(visits, group="customer", time="day")) == [
        ("group-overlap", "suspect", ("customer",)),
        ("time-overlap", "suspect", ("day",)),
    ]


def test_a_test_row_at_the_last_training_time_is_not_later(visits):
    visits.loc[500, "day"] = visits.day[499]
    (finding,) = run_audit(visits[:500], test=visits[500:], time="day").get_failing_findings()
    assert (finding.rule, finding.rows) == ("time-overlap", 1)


@pytest.mark.parametrize(
    ("cv", "keys", "expected"),
    [
        (GroupKFold(5), {"group": "customer"}, []),
        (heldout.Folds(3, group="customer", time="day"), {"group": "customer", "time": "day"}, []),
        (TimeSeriesSplit(5), {"time": "day"}, []),
        (KFold(3), {"time": "day"}, [("time-overlap", 400)]),
        (KFold(5, shuffle=True, random_state=0), {"group": "customer"}, [("group-overlap", 600)]),
        (7, {"group": "customer"}, [("group-overlap", 50)]),
        ([(np.arange(15), np.arange(15, 40))], {"group": "customer"}, [("group-overlap", 5)]),
    ],
)
def test_overlap_counts_for_each_kind_of_cv(visits, cv, keys, expected):
    assert [
        (f.rule, f.rows) for f in run_audit(visits, cv=cv, **keys).get_failing_findings()
    ] == expected


def test_folds_that_are_blocks_of_time_are_read_as_forward(visits):
    report = run_audit(visits.assign(f=visits.customer // 12), fold_column="f", time="day")
    assert report.get_failing_findings() == []
    mixed = run_audit(visits.assign(f=visits.customer % 5), fold_column="f", time="day")
    assert summarize_failures(mixed) == [("time-overlap", "leak", ("day",))]


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [("set", "Train", "TEST"), ("is_test", 0, 1), ("is_train", True, False), ("s", "train", "b")],
)
def test_split_column_value_formats(visits, name, train, test):
    visits[name] = [train] * 497 + [test] * 103
    assert (
        run_audit(visits, split_column=name, group="customer").get_failing_findings()[0].rows == 3
    )


def test_validation_and_test_rows_are_both_held_out(visits):
    visits["part"] = ["train"] * 397 + ["valid"] * 101 + ["test"] * 102
    assert (
        run_audit(visits, split_column="part", group="customer").get_failing_findings()[0].rows
        == 3 + 2
    )


def test_an_allowed_group_is_no_finding():
    data = pd.DataFrame({"country": ["a", "b"] * 3, "year": [1, 1, 2, 2, 3, 3]})
    data = data.assign(x=[3.1, 0.2, 5.5, 1.7, 2.9, 4.4], y=[1.0, 4.0, 2.0, 6.0, 5.0, 3.0])
    keys = {"test": data[4:], "group": "country", "time": "year"}
    assert summarize_failures(run_audit(data[:4], **keys)) == [
        ("group-overlap", "leak", ("country",))
    ]
    assert run_audit(data[:4], allow="country", **keys).findings == ()


def test_missing_ids_overlap_with_nothing_and_are_reported():
    data = pd.DataFrame({"g": [1, 1, 2, None, None], "x": range(5), "y": [0, 1, 1, 0, 1]})
    report = run_audit(data, group="g")
    assert filter_findings(report, "group-overlap")[0].rows == 2
    assert any("2 rows have no g" in fact for fact in report.facts)


@pytest.mark.parametrize("side", [slice(0, 499), slice(500, 599)])
def test_key_missing_on_one_side_is_unchecked(visits, side):
    visits.loc[side, ["customer", "day"]] = None
    report = run_audit(visits[:500], test=visits[500:], group="customer", time="day")
    assert {"group-overlap", "time-overlap"} <= {item.rule for item in report.unchecked}


def test_rows_with_no_target_are_counted_and_left_out(visits):
    visits.loc[497:498, "y"] = None
    report = run_audit(visits[:497], test=visits[497:], group="customer")
    assert report.get_failing_findings()[0].rows == 1
    assert any("2 rows have a missing or infinite y" in fact for fact in report.facts)


def test_a_test_file_with_no_target_is_still_checked(visits):
    report = heldout.audit(visits[:497], "y", visits[497:].drop(columns="y"), "customer")
    assert (report.get_failing_findings()[0].rows, report.scores) == (3, None)
    assert "score" in {item.rule for item in report.unchecked}


def test_the_command_gives_json_an_exit_status_and_the_offending_rows(cli, visits, tmp_path):
    train, test, rows_path = (tmp_path / f"{name}.csv" for name in ("train", "test", "out"))
    visits[:497].to_csv(train, index=False)
    visits[497:].to_csv(test, index=False)
    arguments = (
        "audit",
        train,
        "--test",
        test,
        "--target",
        " Y",
        "--group",
        "CUSTOMER",
        "--no-score",
    )
    result = cli(*arguments, "--format", "json", "--rows-out", rows_path)
    document = json.loads(result.stdout)
    assert (result.exit_code, document["schema"], document["scores"]) == (1, 1, None)
    assert document["findings"][0]["columns"] == ["customer"]
    written = pd.read_csv(rows_path)[["rule", "part", "row", "customer"]].values.tolist()
    assert written == [["group-overlap", "test", row, 49] for row in (1, 2, 3)]
    assert cli(*arguments, "--ignore", "group-overlap").exit_code == 0
    assert cli("audit", train, "--target", "y", "--no-score", "--fail-on", "leak").exit_code == 0


def test_options_are_read_from_pyproject(cli, visits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visits.to_csv("data.csv", index=False)
    settings = tmp_path / "pyproject.toml"
    settings.write_text('[tool.heldout]\ntarget = "y"\nno-score = true\nallow = "customer"\n')
    assert cli("audit", "data.csv", "--drop", "day").exit_code == 0
    settings.write_text('[tool.heldout]\ntraget = "y"\n')
    assert "Did you mean 'target'?" in cli("audit", "data.csv").stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--target", "spent"], "Did you mean 'spend'?"),
        (["--target", "one"], "single class"),
        (["--target", "y", "--group", "y"], "is the target"),
        (["--target", "y", "--split-column", "one"], "must mark training and test"),
        (["--target", "y", "--split-column", "customer"], "--fold-column"),
        (["--target", "y", "--fold-column", "one", "--test", "data.csv"], "one way"),
        (["--target", "y", "--rows-out", "data.csv"], "is input"),
        (["--target", "y", "--html", "./data.csv"], "is input"),
        (["--target", "y", "--select", "group-overlaps"], "Did you mean 'group-overlap'?"),
        (["--target", "y", "--metric", "nonsense"], "nonsense"),
    ],
)
def test_invalid_input_exits_with_a_one_line_error(
    cli, visits, tmp_path, monkeypatch, arguments, expected_message
):
    monkeypatch.chdir(tmp_path)
    visits.assign(one=1).to_csv("data.csv", index=False)
    before = (tmp_path / "data.csv").read_bytes()
    result = cli("audit", "data.csv", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_message in result.stderr.splitlines()[-1]
    assert (tmp_path / "data.csv").read_bytes() == before
