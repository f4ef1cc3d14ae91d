import numpy as np
import pytest

import heldout

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def get_rule_columns(report):
    return [(finding.rule, finding.columns, finding.rows) for finding in report.findings]


@pytest.mark.parametrize("score", [False, True])
def test_rows_with_an_infinite_target_are_excluded_and_reported(visits, score):
    expected = heldout.audit(visits.drop(index=[3, 4]), "y", group="customer", score=False)
    visits.loc[[3, 4], "y"] = [np.inf, -np.inf]
    report = heldout.audit(visits, "y", group="customer", score=score)
    assert "2 rows have a missing or infinite y and were left out." in report.facts
    assert get_rule_columns(report) == get_rule_columns(expected)
    assert not score or all(np.isfinite(step.value) for step in report.scores.steps)


def test_an_infinite_label_does_not_make_a_binary_target_a_regression(visits):
    visits["y"] = (visits["y"] > 0).astype(float)
    visits.loc[3, "y"] = np.inf
    assert "(binary)" in heldout.audit(visits, "y", cv=3, score=False).facts[0]


def test_a_target_without_finite_values_is_rejected(visits):
    with pytest.raises(heldout.HeldoutError, match="no finite value in y"):
        heldout.audit(visits.assign(y=np.inf), "y")


@pytest.mark.parametrize("column", ["spend", "customer", "day"])
@pytest.mark.parametrize(("step", "score"), [(600, False), (7, True), (1, False)])
def test_infinite_features_and_keys_do_not_hide_a_leak(visits, column, step, score):
    table = visits.assign(day=np.arange(600), proxy=2 * visits["y"]).astype(float)
    table.loc[::step, column] = np.inf
    table.loc[:: 2 * step, column] = -np.inf
    for keys in [{"group": "customer", "time": "day", "score": score}, {"score": False}]:
        report = heldout.audit(table, "y", **keys)
        assert ("target-leak", ("proxy",), 600) in get_rule_columns(report)
        assert not report.scores or np.isfinite(report.scores.steps[-1].value)


def test_a_feature_that_is_infinite_for_one_class_is_target_leakage(visits):
    visits["y"] = np.arange(600) % 3 == 0
    visits["ratio"] = visits["wait"].mask(np.arange(600) % 7 == 1).mask(visits["y"], np.inf)
    del visits["wait"]
    (finding,) = [
        f
        for f in heldout.audit(visits, "y", score=False).get_failing_findings()
        if f.rule == "target-leak"
    ]
    assert (finding.severity, finding.columns) == ("leak", ("ratio",))
    assert finding.message == "Where ratio is not inf, y is always False (400 of 600 rows)."


def test_duplicates_with_infinite_values_are_counted_exactly(visits):
    train = visits.drop(columns=["customer", "day"])
    train.loc[:19, "spend"] = np.inf
    test = train[:30].copy()
    test.loc[:4, "spend"] = -np.inf
    report = heldout.audit(train, "y", test, select="duplicate-rows", score=False)
    assert [(f.severity, f.rows) for f in report.findings] == [("leak", 25)]
