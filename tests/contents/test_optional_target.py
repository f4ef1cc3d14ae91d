"""Audits without a target, with a text as the target, and of tables with different columns."""

import numpy as np
import pandas as pd
import pytest

import heldout
from tests.contents.helpers import count_duplicates, make_text


def make_rows(seeds):
    return pd.DataFrame({"text": [*map(make_text, seeds)]})


def test_rules_that_need_a_target_are_unchecked():
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.normal(size=(90, 4)), columns=["a", "b", "lat", "lon"])
    data["user_id"], data["day"] = np.arange(90) % 30, pd.date_range("2024", periods=90)
    report = heldout.audit(data[30:], test=data[:30], group="user_id", time="day")
    assert [(f.rule, f.rows) for f in report.findings] == [
        ("group-overlap", 30),
        ("time-overlap", 30),
    ]
    assert {entry.rule for entry in report.unchecked} >= {
        "target-leak", "identifier-feature", "too-good", "spatial-overlap", "score"
    }  # fmt: skip
    assert not heldout.audit(data).get_failing_findings()


def test_declared_keys_cv_and_fix_need_no_target():
    data = pd.DataFrame({"user": np.arange(60) % 20, "lat": np.arange(60) / 2, "lon": 5.0})
    (finding,) = heldout.audit(data, cv=3, group="user").findings
    assert (finding.rule, finding.rows) == ("group-overlap", 60)
    report = heldout.audit(data[:50], test=data[50:], coordinates="lat,lon", buffer="120km")
    assert [(f.rule, f.rows) for f in report.findings] == [("spatial-overlap", 2)]
    assert not heldout.audit(data, group="user", fix="fixed").findings


def test_per_row_scores_without_a_target():
    test = make_rows([*range(10), *range(100, 140)]).assign(correct=[1] * 10 + [0, 1] * 20)
    report = heldout.audit(make_rows(range(60)), test=test, predictions="correct")
    steps = report.scores.steps
    assert [(s.value, s.test_rows) for s in (steps[0], steps[-1])] == [(0.6, 50), (0.5, 40)]


def test_a_text_target_is_compared():
    train, test = (
        make_rows(seeds).assign(audio=[f"{name}/{seed}.wav" for seed in seeds])
        for name, seeds in (("train", range(40)), ("test", [3, 7, 100, 101]))
    )
    report = heldout.audit(train, "text", test)
    assert [(f.rule, f.rows) for f in report.findings] == [("text-contamination", 2)]


def test_equal_ids_in_different_tables_are_no_duplicates():
    corpus = make_rows(range(40)).assign(id=range(40), url="a")
    questions = make_rows([100, 101, 102]).set_axis(["question"], axis=1).assign(id=range(3))
    report = heldout.audit(corpus, test=questions)
    assert report.findings == ()
    assert "Not compared, because only one table has it: url." in report.facts


def test_declared_columns_are_paired():
    corpus = make_rows(range(40)).assign(title=[make_text(seed) for seed in range(200, 240)])
    questions = pd.DataFrame({"text": ["a", "b"], "question": [make_text(5), make_text(100)]})
    assert count_duplicates(corpus, test=questions, text="text=question") == [("leak", 1)]
    with pytest.raises(heldout.HeldoutError, match="needs --test"):
        heldout.audit(corpus, text="text=question")


def test_rows_out_has_the_counterpart_with_a_split_column():
    data = make_rows([7, *range(40), 30]).assign(split=["test", *["train"] * 40, "test"])
    count_duplicates(data, split_column="split", rows_out="rows.csv")
    rows = pd.read_csv("rows.csv")[["part", "row", "match_row"]].values.tolist()
    assert rows == [["test", 1, 9], ["test", 42, 32]]
