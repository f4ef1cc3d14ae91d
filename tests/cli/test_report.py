"""`heldout report` and `--redact`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heldout
from heldout.reports.loading import load_report
from tests.render.samples import make_full_report


@pytest.fixture
def reports(cli, saved_model):
    commands = {
        "data.json": ["audit", "data.csv", "--target", "select", "--group", "group", "--no-score"],
        "code.json": ["lint", "train.py"],
        "model.json": ["check", saved_model],
    }
    for name, arguments in commands.items():
        Path(name).write_text(cli(*arguments, "--format", "json").stdout)
    return list(commands)


def test_reports_merge_into_markdown_and_one_page(cli, reports):
    result = cli("report", *reports, "--html", "review.html")
    page = Path("review.html").read_text()
    assert result.exit_code == 1
    assert result.stdout.startswith("## heldout: 1 leak found")
    assert "| lint | train.py | 1 leak found |" in result.stdout
    for text in ("group-overlap", "fit-before-split", "Checklist"):
        assert text in page
        assert text in result.stdout
    assert page.count("<html") == page.count("<footer") == 1


def test_every_key_survives_loading(tmp_path):
    stored = make_full_report().to_dict()
    (tmp_path / "report.json").write_text(json.dumps(stored))
    assert load_report(tmp_path / "report.json").to_dict() == stored


def test_markdown_keeps_user_text_as_text(cli, project):
    message = "<img src=x> [a](https://example.com) @team | **b**\n# c"
    report = heldout.Report("audit", "a|b.csv", (heldout.Finding("too-good", "note", message, ""),))
    Path("report.json").write_text(json.dumps(report.to_dict()))
    markdown = cli("report", "report.json").stdout
    assert r"| audit | a\|b.csv |" in markdown
    assert (
        r"\<img src=x\> \[a\](https:&#8288;//example.com) @&#8288;team \| \*\*b\*\*\\n\#&#8288; c"
    ) in markdown


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1 leak found", "not a heldout report"),
        ("[]", "not a heldout report"),
        ('{"schema": 1, "command": "lint", "subject": "a", "findings": [3]}', "not a heldout"),
        ('{"schema": 2}', "upgrade heldout"),
    ],
)
def test_invalid_report_is_an_error(cli, project, content, expected):
    Path("report.json").write_text(content)
    result = cli("report", "report.json")
    assert (result.exit_code, expected in result.stderr) == (2, True)


def test_page_does_not_replace_a_report(cli, reports):
    assert cli("report", *reports, "--html", reports[0]).exit_code == 2


@pytest.mark.parametrize("output_format", ["text", "json"])
def test_redacted_formats_hold_no_cell_value(cli, project, output_format):
    rng = np.random.default_rng(0)
    outcome = rng.choice(["SECRET-yes", "SECRET-no"], 200)
    table = {
        "user_id": [f"SECRET{index // 4}" for index in range(200)],
        "date": pd.date_range("1987-01-01", periods=200),
        "refund": np.where(outcome == "SECRET-yes", 424242 + rng.random(200), np.nan),
        "part": np.where(np.arange(200) % 4, "train", "test"),
        "y": outcome,
    }
    pd.DataFrame(table).to_csv("private.csv", index=False)
    audit = ["audit", "private.csv", "--target", "y", "--split-column", "part", "--no-score"]
    audit += ["--group", "user_id", "--time", "date"]
    plain = cli(*audit, "--format", "json").stdout
    Path("plain.json").write_text(plain)
    assert all(value in plain for value in ("SECRET", "1987"))

    for arguments in (audit, ["report", "plain.json"]):
        result = cli(*arguments, "--redact", "--format", output_format, "--html", "page.html")
        output = result.output + Path("page.html").read_text()
        assert result.exit_code == 1
        assert [
            value for value in ("SECRET", "1987-", "424242", "424,242") if value in output
        ] == []
        assert all(name in result.stdout for name in ("user_id", "refund", "time-overlap"))
