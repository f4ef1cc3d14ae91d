import io
import math
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heldout.core.evidence import ExampleRows, Location
from heldout.core.report import Finding, Report, Scores, ScoreStep, Unchecked
from heldout.render.terminal import render_text
from tests.render.samples import make_full_report


@pytest.fixture(autouse=True)
def _wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


def get_line_words(text, start):
    return next(line for line in text.splitlines() if line.strip().startswith(start)).split()


def test_the_verdict_and_both_scores_come_first():
    assert render_text(make_full_report()).splitlines()[:2] == [
        "1 leak found, 1 suspect to confirm (customer.csv)",
        "ROC AUC is 0.980 as given; the honest score is 0.640 if the findings are confirmed.",
    ]


def test_the_parts_come_in_order_with_the_most_severe_finding_first():
    text = render_text(make_full_report())
    parts = [
        "95% CI",
        "Checklist",
        "LEAK",
        "SUSPECT",
        "NOTE",
        "Verified",
        "No evidence found",
        "Could not check",
    ]
    assert sorted(parts, key=text.index) == parts


def test_each_step_has_its_interval_baseline_and_rows():
    text = render_text(make_full_report())
    row = " ".join(get_line_words(text, "new customer only"))
    assert row == "new customer only * 0.640 0.580 to 0.700 0.510 3,900 1,100"
    assert "* Holds only if the findings" in text
    assert "not scored" in " ".join(get_line_words(text, "later dates only"))


def test_an_unscored_last_step_leaves_no_honest_score():
    scores = Scores("r2", 0, (ScoreStep("as given", 0.9), ScoreStep("later dates only", math.nan)))
    text = render_text(Report("audit", "a.csv", scores=scores))
    assert "R2 is 0.900 as given; the honest score could not be measured." in text


def test_a_narrow_terminal_keeps_every_number_and_whole_commands(monkeypatch):
    monkeypatch.setenv("COLUMNS", "44")
    command = "`heldout audit sales.csv --target y --group customer`"
    reason = f"Code cannot show this, so run {command} or add --time 'order date' to it."
    text = render_text(replace(make_full_report(), unchecked=(Unchecked("group-overlap", reason),)))
    for whole in (command, "--time 'order date'", "3,900", "0.510", "--allow customer"):
        assert whole in text
    too_long = [line for line in text.splitlines()[1:] if len(line) > 44]
    assert all(re.search(r"heldout|\|", line) for line in too_long)


@pytest.mark.parametrize(
    ("location", "expected"),
    [(Location("src/a.py", 7), "src/a.py:7"), (Location("a.ipynb", 2, 3), "a.ipynb:cell 3:2")],
)
def test_a_location_has_the_format_that_editors_parse(location, expected):
    finding = Finding("look-ahead", "leak", "Message.", "Fix.", location=location)
    assert f"LEAK look-ahead {expected}\n" in render_text(Report("lint", ".", (finding,)))


def test_a_shared_reason_is_printed_once():
    unchecked = [Unchecked("group-overlap", "Run audit.", Location(f"{n}.py")) for n in range(500)]
    text = render_text(Report("lint", ".", unchecked=tuple(unchecked)))
    assert text.count("Run audit.") == 1
    assert "and 490 more" in text


def test_wide_characters_stay_aligned():
    examples = ExampleRows("Rows", ("name", "n"), (("東京", "1"), ("Oslo", "2")))
    finding = Finding("duplicate-rows", "leak", "Message.", "Fix.", evidence=(examples,))
    assert "    東京  1\n    Oslo  2\n" in render_text(Report("audit", "a", (finding,)))


@given(st.text(st.sampled_from("a \x1b[2J\r\n\t\x07\x9b\u202e\u2028\udc80`"), min_size=1))
def test_users_text_has_its_control_characters_escaped(name):
    text = render_text(make_full_report(name))
    assert text.replace("\n", "").isprintable()


def test_a_line_break_in_a_name_cannot_forge_a_line():
    assert "\nNo leak found" not in render_text(make_full_report("x\nNo leak found"))


def test_colour_changes_nothing_else():
    coloured = render_text(make_full_report(), colour=True)
    assert "\x1b[1;31mLEAK" in coloured
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == render_text(make_full_report())


def test_what_the_stream_cannot_encode_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert "é\\u6771.csv" in render_text(make_full_report("é東"))


def test_printing_a_report_imports_no_library():
    program = (
        "import sys, heldout.cli.progress, heldout.render.terminal;"
        "print({'rich', 'jinja2', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("value", "baseline", "expected"),
    [
        (0.894, -0.000065, ["0.894", "0.000"]),
        (0.00042, 0.0013, ["0.00042", "0.0013"]),
        (123456.7, 250.25, ["123,457", "250.2"]),
        (3e-9, 2e12, ["3.00e-09", "2.00e+12"]),
    ],
)
def test_numbers_keep_their_significant_digits(value, baseline, expected):
    scores = Scores("rmse", baseline, (ScoreStep("given", value, baseline=baseline),))
    assert get_line_words(render_text(Report("audit", "a", scores=scores)), "given")[1:] == expected


def test_evidence_is_drawn_in_characters():
    text = render_text(make_full_report())
    assert get_line_words(text, "as audited")[2:] == ["#o#o"] * 6
    assert get_line_words(text, "kept together")[2:] == ["####"] * 4 + ["oooo"] * 2
    assert get_line_words(text, "missing") == ["missing", "700", "0"]
    assert "line 12  fitted here  | scaler.fit(customer)" in text


def test_a_reason_on_the_checklist_is_not_repeated():
    report = replace(
        make_full_report(), unchecked=(Unchecked("version-mismatch", "Saved by customer."),)
    )
    assert render_text(report).count("Saved by customer.") == 1
