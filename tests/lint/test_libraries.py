"""Row ranges, forecasters, Spark ML, boosters and optimisers, in fragments that are not run."""

import re
from pathlib import Path

import pytest

import heldout

TEXT = Path(__file__).with_name("library_patterns.txt").read_text()
PREAMBLE = TEXT.partition("\n== ")[0]
PATTERNS = re.findall(r"^== (\S+): (.*)\n((?:(?!==).*\n)*)", TEXT, re.MULTILINE)
SCORING = "print(Ridge().fit(train[['a', 'f']], train.y).score(test[['a', 'f']], test.y))\n"


@pytest.mark.parametrize(("outcome", "name", "code"), PATTERNS, ids=[item[1] for item in PATTERNS])
def test_pattern_has_expected_outcome(write_file, outcome, name, code):
    report = heldout.lint(write_file("a.py", PREAMBLE + code.replace("SCORE\n", SCORING)))
    rules = {finding.rule for finding in report.get_failing_findings()}
    assert rules == {outcome} - {"clean", "unknown"}
    assert bool(report.evaluations.unknown) == (outcome == "unknown")
    assert report.evaluations.total
    if outcome == "clean":
        assert [item.reason for item in report.unchecked if item.rule == "code"] == []
