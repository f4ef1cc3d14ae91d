import pytest

import heldout
from tests.programs.suite import get_locations, list_programs, read_expected_findings


@pytest.mark.parametrize("path", list_programs("lint"), ids=lambda path: path.stem)
def test_program_has_expected_findings(path):
    report = heldout.lint(path)
    assert get_locations(report.get_failing_findings()) == read_expected_findings(path)
    assert get_locations(report.findings) >= read_expected_findings(path, "expect-note")
    is_followed = "# lint cannot prove" not in path.read_text()
    assert bool(report.passed) == is_followed
    assert any(item.rule == "code" for item in report.unchecked) != is_followed
