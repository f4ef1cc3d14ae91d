"""Files written by released versions. Never regenerate them: they stand for those of users."""

import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import heldout
from heldout.reports.loading import load_report

SAMPLES = Path(__file__).with_name("samples")
ESTIMATOR_SAMPLES = ["format-1-estimators.heldout", "format-2.heldout"]

INDEX = np.arange(120)
TRAIN = pd.DataFrame(
    {
        "customer": [f"C-{index // 2}" for index in INDEX],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(INDEX, "D"),
        "city": [f"city {index % 4}" for index in INDEX],
        "spend": INDEX * 37 % 101 + 0.25,
        "visits": INDEX * 13 % 47,
    }
)
TARGET = 10 * (INDEX % 4) + TRAIN["spend"] / 10 + INDEX % 3
NEW_ROWS = pd.DataFrame(
    {
        "customer": ["C-3", "C-900", "C-901", "C-902"],
        "day": pd.to_datetime(["2025-01-01", "2024-01-05", "2025-01-02", "2025-01-03"]),
        "city": ["city 0", "city 3", "new city", None],
        "spend": [0.5, 12.3, 3.0, 4.0],
        "visits": [1, 2, 3, 4],
    }
)
TEST = pd.concat([NEW_ROWS, TRAIN[10:12]])


def count_rows_by_rule(report):
    return {finding.rule: finding.rows for finding in report.findings}


def test_format_1_fingerprints_match_every_column_type():
    rows = pd.DataFrame(
        {
            "customer": ["C-3", "C-900", "C-901"],
            "day": pd.to_datetime(["2025-01-01", "2024-01-05", "2025-01-02"]),
            "spend": [0.5, 12.3, 3.0],
            "account": [1, 2**60 + 4, 1],
            "opened": pd.to_datetime(["2020-01-01", "2020-01-05", None]),
            "plan": ["a", "plan 4", None],
        }
    )
    model = heldout.load(SAMPLES / "format-1.heldout", allow_version_mismatch=True)
    assert model.predict(rows).tolist() == pytest.approx([2, 25.6, 7])
    report = heldout.check(SAMPLES / "format-1.heldout", rows, ignore="version-mismatch")
    assert count_rows_by_rule(report) == {
        "group-overlap": 1,
        "duplicate-rows": 1,
        "time-overlap": 1,
    }


@pytest.mark.parametrize("name", ESTIMATOR_SAMPLES)
def test_stored_estimators_predict_split_and_refit(name):
    search = heldout.load(SAMPLES / name, allow_version_mismatch=True)
    drop_keys, encoder, _ = search.best_estimator_
    expected_types = (heldout.Folds, heldout.DropKeys, heldout.TargetEncoder)
    assert (type(search.cv), type(drop_keys), type(encoder)) == expected_types
    expected = [0.905168, 31.806535, 16.093302, 16.199127, 27.991764, 30.877516]
    assert search.predict(TEST).tolist() == pytest.approx(expected)
    assert search.best_estimator_[:2].get_feature_names_out().tolist() == list(TRAIN)[2:]
    folds = heldout.Folds(2, group="customer", time="day", gap=timedelta(days=1))
    np.testing.assert_equal(list(search.cv.plan(TRAIN).splits()), list(folds.plan(TRAIN).splits()))
    assert clone(search).fit(TRAIN, TARGET).predict(TEST).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", ESTIMATOR_SAMPLES)
def test_stored_record_and_fingerprints_answer_every_checklist_item(name):
    report = heldout.check(SAMPLES / name, TEST, ignore="version-mismatch")
    assert [item.status for item in report.checklist] == ["passed"] * 5 + ["failed"] * 3
    assert "0.932" in report.checklist[3].evidence
    assert count_rows_by_rule(report) == {
        "group-overlap": 3,
        "duplicate-rows": 2,
        "time-overlap": 3,
    }
    assert heldout.store.unseen_rows(SAMPLES / name, TEST)["visits"].tolist() == [3, 4]


def assert_contains(actual, expected):
    """Schema 1 may gain keys, and never loses one."""
    if isinstance(expected, dict):
        for key in expected:
            assert_contains(actual[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == expected


def test_schema_1_report_round_trips_with_every_key():
    stored = json.loads((SAMPLES / "report-schema-1.json").read_text(encoding="utf-8"))
    report = load_report(SAMPLES / "report-schema-1.json")
    assert_contains(report.to_dict(), stored)
    assert (report.count("leak"), report.count("suspect"), report.count("note")) == (1, 1, 1)


def test_folds_without_the_newer_attributes_still_split():
    cv = heldout.Folds(2, time="day")
    for name in ("cutoff", "horizon", "coordinates", "buffer"):
        del vars(cv)[name]
    assert repr(cv) == "Folds(n_splits=2, time='day')"
    assert [test.tolist() for _, test in cv.split({"day": [1, 2, 3]})] == [[1], [2]]


def test_format_1_never_passes_duplicates_in_nested_columns():
    test = pd.DataFrame(TEST)
    test["visits"] = [[value, value] for value in test["visits"]]
    report = heldout.check(SAMPLES / "format-1-estimators.heldout", test, select="duplicate-rows")
    assert [item.status for item in report.checklist] == ["unknown"]
    assert "Save the model again" in report.checklist[0].evidence
