from pathlib import Path

import pytest

from tests.programs.suite import list_programs, read_expected_findings


def get_locations(report, *severities):
    return {
        (item["rule"], Path(item["location"]["path"]).name, item["location"]["line"])
        for item in report["findings"]
        if item["severity"] in severities
    }


@pytest.mark.parametrize("path", list_programs("run"), ids=lambda path: path.stem)
def test_findings_match_the_expect_comments(run_file, path):
    report = run_file(path)
    assert get_locations(report, "leak", "suspect") == read_expected_findings(path)
    assert get_locations(report, "note") >= read_expected_findings(path, "expect-note")
    assert [item for item in report["unchecked"] if item["rule"] == "fit-before-split"] == []
