import numpy as np
import pandas as pd
import pytest

import heldout
from tests.audit.conftest import filter_findings


@pytest.fixture
def rows():
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(1000, 10)), columns=list("abcdefghij"))
    data.loc[::3, "c"] = None
    return data.assign(y=(data.a + random.normal(size=1000) > 0).astype(int))


def test_duplicates_match_despite_column_order_label_id_and_nulls(rows):
    train = rows[:800].assign(id=range(800))
    test = pd.concat([rows[800:], rows[:7].assign(y=1 - rows.y[:7])]).assign(id=range(207))
    (finding,) = heldout.audit(
        train, "y", test[test.columns[::-1]], score=False
    ).get_failing_findings()
    assert (finding.rule, finding.severity, finding.rows) == ("duplicate-rows", "leak", 7)


def test_one_duplicate_across_a_given_split_is_a_leak(rows):
    report = heldout.audit(rows[:800], "y", rows[799:], score=False)
    assert [(f.severity, f.rows) for f in report.get_failing_findings()] == [("leak", 1)]


def test_duplicates_within_one_side_are_no_leak(rows):
    train = pd.concat([rows[:800], rows[:100]])
    assert heldout.audit(train, "y", rows[800:], score=False).get_failing_findings() == []


def test_missing_values_equal_each_other_and_chance_is_only_a_note():
    train = pd.DataFrame({"p": ["a", "b"], "q": [1, None], "y": [0, 1]}).astype({"p": "category"})
    test = pd.DataFrame({"p": ["b", "c"], "q": [None, 3], "y": [1, 0]}).astype({"p": "category"})
    (finding,) = filter_findings(heldout.audit(train, "y", test, score=False), "duplicate-rows")
    assert (finding.severity, finding.rows) == ("note", 1)


def test_blank_rows_are_no_duplicates(rows):
    rows.iloc[::4, :10] = 0
    assert not heldout.audit(rows, "y", score=False, select="duplicate-rows").get_failing_findings()


@pytest.mark.parametrize("factor_weight", [0, 0.8])
def test_near_duplicates_are_counted_apart_from_exact_ones(rows, factor_weight):
    random = np.random.default_rng(2)
    rows.iloc[:, :10] += factor_weight * random.normal(size=(1000, 1))
    near = rows[:30].copy()
    near.iloc[:, :10] += random.normal(0, 0.005, (30, 10))
    test = pd.concat([rows[800:], near, rows[50:55]])
    report = heldout.audit(rows[:800], "y", test, score=False)
    counts = [(finding.rule, finding.rows) for finding in report.get_failing_findings()]
    assert counts == [("duplicate-rows", 5), ("near-duplicate-rows", 30)]


def test_every_near_duplicate_is_counted_when_there_are_thousands():
    random = np.random.default_rng(3)
    originals = random.normal(size=(1500, 12))
    values = np.repeat(originals, 3, axis=0) + random.normal(0, 0.005, (4500, 12))
    data = pd.DataFrame(values).assign(y=np.repeat(random.integers(2, size=1500), 3))
    (finding,) = heldout.audit(data, "y", score=False).get_failing_findings()
    assert (finding.rule, finding.rows) == ("near-duplicate-rows", 3000)


def test_sentences_from_one_template_are_no_near_duplicates(rows):
    slots = np.random.default_rng(4).integers(40, size=(1000, 4))
    rows["note"] = [
        f"Order of item{a} sent from town{b} to town{c} by van{d} today" for a, b, c, d in slots
    ]
    assert heldout.audit(rows, "y", score=False).get_failing_findings() == []


@pytest.fixture
def answers():
    """So few possible rows that a match alone proves nothing."""
    random = np.random.default_rng(5)
    data = pd.DataFrame(random.integers(2, size=(600, 11))).drop_duplicates()[:400]
    return data.assign(y=random.integers(2, size=400))


def test_low_cardinality_rows_that_all_occur_twice_are_duplicates(answers):
    (finding,) = heldout.audit(
        pd.concat([answers, answers]), "y", score=False
    ).get_failing_findings()
    assert (finding.rule, finding.rows) == ("duplicate-rows", 400)


def test_resampled_low_cardinality_rows_are_duplicates(answers):
    data = answers[:60].sample(900, replace=True, random_state=0)
    (finding,) = heldout.audit(data, "y", score=False).get_failing_findings()
    assert (finding.rule, finding.rows) == ("duplicate-rows", 840)


def test_an_experiment_that_repeats_each_setting_has_no_duplicates(answers):
    data = pd.concat([answers, answers]).assign(y=np.random.default_rng(6).normal(size=800))
    assert heldout.audit(data, "y", score=False).get_failing_findings() == []
