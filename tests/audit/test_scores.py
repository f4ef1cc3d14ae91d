"""The ablation scores of an audit."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import heldout
from tests.audit.conftest import filter_findings

EXAMPLE = Path(__file__).parents[2] / "examples/customers.csv"


def test_proven_leaks_go_first_and_suspects_are_marked(visits):
    report = heldout.audit(visits.assign(twice=2 * visits.y), "y", drop="day")
    steps = report.scores.steps
    assert [(step.name, step.if_confirmed) for step in steps] == [
        ("as given", False),
        ("without twice", False),
        ("new customer groups only", True),
    ]
    assert steps[0].value > 0.98
    assert steps[1].value > 0.8
    assert steps[2].value < 0.3
    assert all(step.low <= step.value <= step.high for step in steps)
    errors = [point.error for point in report.overlap_curve.points]
    assert errors[0] > 1.5 * errors[-1]


def test_the_same_input_gives_the_same_output():
    assert (
        heldout.audit(EXAMPLE, "churned").to_dict() == heldout.audit(EXAMPLE, "churned").to_dict()
    )


def test_small_score_gap_does_not_lower_severity(visits):
    visits["y"] = visits.spend + np.random.default_rng(1).normal(size=600)
    report = heldout.audit(visits[::2], "y", visits[1::2], "customer", drop="day")
    assert abs(report.scores.steps[0].value - report.scores.steps[-1].value) < 0.15
    assert filter_findings(report, "group-overlap")[0].severity == "leak"
    with pytest.raises(heldout.LeakError, match="group-overlap"):
        report.raise_for_leaks()


def test_the_users_model_is_scored_without_the_keys(visits):
    train, test, columns = visits[:500], visits[500:], ["height", "spend", "wait"]
    report = heldout.audit(train, "y", test, "customer", "day", model=LinearRegression())
    expected = LinearRegression().fit(train[columns], train.y).score(test[columns], test.y)
    assert [step.value for step in report.scores.steps] == [pytest.approx(expected)]


def test_a_near_perfect_score_with_no_cause_is_a_note():
    x = np.random.default_rng(0).integers(3, size=(1500, 6))
    data = {f"x{i}": x[:, i] for i in range(6)} | {"y": ((x == 0).sum(axis=1) > 1).astype(int)}
    report = heldout.audit(data, "y")
    assert filter_findings(report, "too-good")[0].severity == "note"
    assert not report.get_failing_findings()


@pytest.mark.parametrize(
    ("file", "options", "min_given_score", "honest_range"),
    [
        ("parkinsons_updrs.data", {"target": "total_UPDRS", "group": "subject#"}, 0.98, (-2, 0.2)),
        ("heart.csv", {"target": "target"}, 0.99, (0.83, 0.9)),
        (
            "bike_day.csv",
            {"target": "cnt", "time": "dteday", "drop": ["casual", "registered"]},
            0.85,
            (-1, 0.7),
        ),
    ],
)
def test_ablation_lowers_scores_on_real_tables(
    real_tables, file, options, min_given_score, honest_range
):
    steps = heldout.audit(real_tables / file, **options).scores.steps
    assert steps[0].value > min_given_score
    assert honest_range[0] < steps[-1].value < honest_range[1]


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], {"sklearn", "duckdb", "numpy"}),
        (["audit", str(EXAMPLE), "--target=churned", "--no-score"], {"sklearn", "scipy", "pandas"}),
    ],
)
def test_a_command_imports_only_what_it_uses(arguments, forbidden_modules):
    command = [sys.executable, "-X", "importtime", "-m", "heldout", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in imported
    assert not forbidden_modules & imported
