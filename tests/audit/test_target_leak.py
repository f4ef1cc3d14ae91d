"""The messages and row counts of target leaks."""

import numpy as np
import pandas as pd
import pytest

import heldout
from benchmarks.planted import CLEAN, LEAKY, generate_table
from tests.audit.conftest import filter_findings, summarize_failures


def audit_table(data, **options):
    return heldout.audit(data, "y", score=False, **options)


def generate_frame(generator, seed=0):
    return pd.DataFrame(generate_table(generator, 1000, seed))


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda y: y, "v equals y."),
        (lambda y: 32 - 1.8 * y, "v is a linear function of y."),
        (lambda y: np.exp(-y / 3), "v is a monotonic function of y."),
    ],
)
def test_exact_relation_is_named(transform, message):
    data = generate_frame(CLEAN["independent_rows"], seed=1)
    (finding,) = audit_table(data.assign(v=transform(data.y))).get_failing_findings()
    assert (finding.severity, finding.message) == ("leak", message)


@pytest.mark.parametrize("has_date", [True, False])
def test_series_that_tracks_the_target_is_only_a_suspect(has_date):
    random = np.random.default_rng(0)
    y = 100 + np.cumsum(random.normal(0.3, 1, 2000))
    data = pd.DataFrame({"low": y - random.exponential(0.5, 2000), "y": y})
    if has_date:
        data["date"] = pd.date_range("2015-01-01", periods=2000)
    (finding,) = filter_findings(audit_table(data), "target-leak")
    assert (finding.severity, finding.message) == ("suspect", "low alone explains 99.9% of y.")


def test_threshold_reports_its_cutoff_and_ties():
    (finding,) = audit_table(generate_frame(LEAKY["threshold_with_ties"][0])).get_failing_findings()
    assert "above 5.5, with no exception apart from ties at 5.5" in finding.message


def test_threshold_tolerates_entry_errors():
    data = generate_frame(CLEAN["independent_rows"])
    data["y"] = (data.x5 > 1) ^ (data.x5.rank(method="first") <= 4)
    (finding,) = audit_table(data).get_failing_findings()
    assert finding.columns == ("x5",)
    assert "with 4 exceptions" in finding.message


@pytest.mark.parametrize("template", ["{}", "[{}]"])
@pytest.mark.parametrize("separator", [" ", ";", ", ", "|"])
def test_item_is_counted_in_any_list_format(separator, template):
    data = generate_frame(LEAKY["item_that_implies_outcome"][0])
    expected_rows = data.v.str.contains("Z515").sum()
    # Z51.5 must match neither Z51x5 nor Z51.50.
    data["v"] = data.v.str.replace("Z515", "Z51.5").str.replace("E101", "Z51x5")
    data["v"] = (
        data.v.str.replace("E102", "Z51.50").str.replace(" ", separator).map(template.format)
    )
    (finding,) = audit_table(data).get_failing_findings()
    assert (finding.rule, finding.rows) == ("target-leak", expected_rows)
    assert finding.message.startswith("Where v lists Z51.5, y is 1 in 100% of rows")


def test_allowed_list_is_not_a_group():
    data = generate_frame(LEAKY["item_that_implies_outcome"][0])
    assert summarize_failures(audit_table(data, allow=["v"])) == []


def test_flag_that_excludes_the_outcome_is_a_suspect():
    data = generate_frame(CLEAN["independent_rows"])
    data["v"] = (data.y == 0) & (data.x5 > 0.5)
    (finding,) = audit_table(data).get_failing_findings()
    assert (finding.columns, finding.rows) == (("v",), data.v.sum())


def test_pure_level_that_other_features_explain_is_valid():
    data = generate_frame(CLEAN["independent_rows"])
    data["v"] = np.where(data.x0 - 0.7 * data.x1 > 2, "large", "small")
    data.loc[data.v == "large", "y"] = 1
    assert summarize_failures(audit_table(data)) == []


def test_follow_up_time_needs_an_event_target():
    data = generate_frame(CLEAN["strong_valid_feature"])
    data["time"] = np.exp(data.x5 - 0.5 * data.y)
    assert summarize_failures(audit_table(data)) == []
    report = heldout.audit(data.rename(columns={"y": "death"}), "death", score=False)
    assert summarize_failures(report) == [("target-leak", "suspect", ("time",))]


def test_strong_column_with_the_target_in_a_compound_name_is_a_suspect():
    data = generate_frame(CLEAN["independent_rows"]).rename(columns={"y": "dth"})
    data["daysdth"] = data.pop("x5") - 2.5 * data.dth
    report = heldout.audit(data, "dth", score=False)
    assert summarize_failures(report) == [("target-leak", "suspect", ("daysdth",))]
    lagged = data.rename(columns={"daysdth": "lagdth"})
    assert summarize_failures(heldout.audit(lagged, "dth", score=False)) == []
