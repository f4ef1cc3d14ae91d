import re
from pathlib import Path

import pytest

import heldout
from tests.lint.conftest import SCORING, SPLIT, get_unchecked_code

TEXT = Path(__file__).with_name("patterns.txt").read_text()
PATTERNS = re.findall(r"^== (\S+): (.*)\n((?:(?!==).*\n)*)", TEXT, re.MULTILINE)


@pytest.mark.parametrize(("rule", "name", "code"), PATTERNS, ids=[name for _, name, _ in PATTERNS])
def test_pattern_triggers_expected_rule(write_file, rule, name, code):
    for word, lines in {
        "DATA\n": "X, y = make_classification()\n",
        "SPLIT\n": SPLIT,
        "SCORE\n": SCORING,
    }.items():
        code = code.replace(word, lines)
    report = heldout.lint(write_file("a.py", f"from sklearn.preprocessing import *\n{code}"))
    assert {finding.rule for finding in report.get_failing_findings()} == {rule} - {"clean"}
    assert report.evaluations.total or report.findings
    assert bool(get_unchecked_code(report)) == name.endswith("(not followed)")
