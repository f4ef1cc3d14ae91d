"""Each rule's wrong example is caught by that rule, and its right example passes."""

import json
import subprocess
import sys

import pytest

import heldout
from heldout.rules import get_rule, get_rule_ids

pytestmark = pytest.mark.slow

API_RULE_IDS = [item for item in get_rule_ids() if "import heldout" in get_rule(item).setup]
CODE_RULE_IDS = [item for item in get_rule_ids() if item not in API_RULE_IDS]
NOTE_RULE_IDS = ["too-good", "unused-suppression"]


@pytest.fixture(params=["wrong", "right"])
def side(request):
    return request.param


@pytest.fixture
def script(rule_id, side, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "example.py"
    path.write_text(get_rule(rule_id).setup + getattr(get_rule(rule_id), side))
    return path


def assert_expected_severity(report, rule_id, side):
    found = {finding["rule"]: finding["severity"] for finding in report["findings"]}
    if side == "wrong":
        assert found.get(rule_id) in (["note"] if rule_id in NOTE_RULE_IDS else ["leak", "suspect"])
    else:
        assert rule_id not in found
        assert set(found.values()) <= {"note"}


@pytest.mark.parametrize("rule_id", API_RULE_IDS)
def test_report_printed_by_example(rule_id, side, script):
    printed = []
    exec(script.read_text(), {"print": printed.append})
    assert_expected_severity(printed[-1].to_dict(), rule_id, side)


@pytest.mark.parametrize("rule_id", CODE_RULE_IDS)
def test_example_under_lint(rule_id, side, script):
    assert_expected_severity(heldout.lint(script).to_dict(), rule_id, side)


@pytest.mark.parametrize("rule_id", [i for i in CODE_RULE_IDS if "run" in get_rule(i).commands])
def test_example_under_run(rule_id, side, script):
    command = [sys.executable, "-m", "heldout", "run", "--format", "json", "--output", "out.json"]
    result = subprocess.run([*command, script], capture_output=True, text=True)
    assert result.returncode == (1 if side == "wrong" else 0), result.stderr
    assert_expected_severity(json.loads(script.with_name("out.json").read_text()), rule_id, side)
