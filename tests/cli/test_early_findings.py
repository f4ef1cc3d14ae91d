"""`audit` prints its findings to standard error before it computes the scores."""

import json
import sys

import pytest

from heldout.auditing import score_impact

SCORING_MARKER = "scoring started"


@pytest.fixture
def run_audit(cli, tmp_path, monkeypatch):
    def skip_scoring(*args):
        print(SCORING_MARKER, file=sys.stderr, flush=True)
        return None, None, []

    monkeypatch.setattr(score_impact, "measure_score_impact", skip_scoring)
    monkeypatch.chdir(tmp_path)
    rows = (
        f"{i % 20},{i * 7 % 100},{i // 3 % 2},{'test' if i > 79 else 'train'}" for i in range(100)
    )
    (tmp_path / "rows.csv").write_text("\n".join(["customer,x,y,part", *rows]))
    keys = ["--target", "y", "--group", "customer", "--split-column", "part"]
    return lambda *options: cli("audit", "rows.csv", *keys, *options)


def test_findings_precede_scoring_and_stay_in_the_report(run_audit):
    result = run_audit()
    early_output, marker, _ = result.stderr.partition(SCORING_MARKER)
    assert marker
    assert "LEAK group-overlap: All 20 test rows share their customer" in early_output
    assert "Found so far" not in result.stdout
    assert "LEAK group-overlap" in result.stdout


def test_early_findings_are_redacted(run_audit):
    stderr = run_audit("--redact").stderr
    assert "It affects 20 rows." in stderr
    assert "share their customer" not in stderr


def test_suppressed_findings_are_not_printed_early(run_audit):
    for options in (
        ["--write-baseline", "baseline.json"],
        ["--baseline", "baseline.json"],
        ["--select", "time-overlap"],
    ):
        assert "group-overlap" not in run_audit(*options).stderr


def test_json_has_no_early_findings_without_a_terminal(run_audit):
    result = run_audit("--format", "json")
    assert "group-overlap" not in result.stderr
    assert "group-overlap" in [item["rule"] for item in json.loads(result.stdout)["findings"]]
