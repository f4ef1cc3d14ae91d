"""Baselines, suppression comments, per-file ignores and the paths in settings."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import heldout
from heldout.cli import main

LEAK = "X = StandardScaler().fit_transform(X)"


@pytest.fixture
def script(project):
    return Path("train.py")


def replace_text(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_baseline_survives_edits_elsewhere_and_a_new_finding_fails(cli, script):
    assert cli("lint", "--write-baseline", "baseline.json").exit_code == 0
    script.write_text("import os\n\n" + script.read_text())
    replace_text(script, LEAK, "X=StandardScaler().fit_transform( X )  # scale")
    assert cli("lint", "--baseline", "baseline.json").exit_code == 0

    Path("other.py").write_text(script.read_text())
    report = heldout.lint(".", baseline="baseline.json")
    assert [finding.location.path for finding in report.findings] == ["other.py"]
    assert report.verdict == "1 leak found (1 suppressed)"


def test_baseline_is_independent_of_the_working_directory(project, monkeypatch):
    Path("pyproject.toml").touch()
    heldout.lint(".", write_baseline="baseline.json")
    monkeypatch.chdir(project.parent)
    assert not heldout.lint(project, baseline=project / "baseline.json").findings


def test_one_baseline_serves_several_commands_and_keeps_reasons(cli, project):
    audit = ["audit", "data.csv", "--test", "test.csv", "--target", "select", "--no-score"]
    cli("lint", "--write-baseline", "baseline.json")
    replace_text(Path("baseline.json"), '"reason": null', '"reason": "until the retraining"')
    cli(*audit, "--write-baseline", "baseline.json")
    cli("lint", "--write-baseline", "baseline.json")
    Path("test.csv").write_text("".join(Path("test.csv").read_text().splitlines(True)[:-2]))

    assert cli(*audit).exit_code == 1
    assert cli(*audit, "--baseline", "baseline.json").exit_code == 0
    (suppressed,) = heldout.lint(".", baseline="baseline.json").suppressed
    assert (suppressed.suppressed_by, suppressed.reason) == ("baseline", "until the retraining")


def test_a_suspect_that_becomes_a_leak_is_new(project):
    options = {"group": "group", "score": False, "select": "group-overlap"}
    before = heldout.audit("data.csv", "select", write_baseline="baseline.json", **options)
    after = heldout.audit("data.csv", "select", "test.csv", baseline="baseline.json", **options)
    assert [finding.severity for finding in before.suppressed] == ["suspect"]
    assert [finding.severity for finding in after.findings] == ["leak"]


@pytest.mark.parametrize("content", [None, "", "[]", '{"baseline": 1, "findings": [{}]}'])
def test_invalid_baseline_is_an_error(cli, project, content):
    if content is not None:
        Path("baseline.json").write_text(content)
    result = cli("lint", "--baseline", "baseline.json")
    assert (result.exit_code, "--write-baseline" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "options",
    [["--write-baseline", "train.py"], ["--baseline", "baseline.json", "--html", "baseline.json"]],
)
def test_baseline_options_replace_no_input(cli, project, options):
    cli("lint", "--write-baseline", "baseline.json")
    content = Path(options[-1]).read_text()
    assert cli("lint", *options).exit_code == 2
    assert Path(options[-1]).read_text() == content


def test_comment_reason_is_in_json_and_sarif(cli, script):
    replace_text(script, LEAK, f"{LEAK}  # heldout: ignore[fit-before-split] -- fixed sensor range")
    report = json.loads(cli("lint", "--format", "json").stdout)
    (suppressed,) = report["suppressed"]
    (result,) = json.loads(cli("lint", "--format", "sarif").stdout)["runs"][0]["results"]
    assert report["findings"] == []
    assert suppressed["reason"] == "fixed sensor range"
    assert result["suppressions"] == [{"kind": "inSource", "justification": "fixed sensor range"}]
    assert result["partialFingerprints"] == {"primaryLocationLineHash": suppressed["fingerprint"]}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("# heldout: ignore[fit-befor-split]", "Did you mean 'fit-before-split'?"),
        ("# heldout: ignore[tuned-on-test]", "no tuned-on-test finding"),
        ("# heldout: ignore", "no finding to suppress"),
        ("# heldout: ingore[fit-before-split]", "suppresses nothing"),
        ("# heldout ignore", "suppresses nothing"),
        ("# heldout: ignore[group-overlap]", None),
        ("; text = '# heldout: ignore[tuned-on-test]'", None),
    ],
)
def test_unused_or_misspelt_comment_is_reported(script, code, expected):
    replace_text(script, "return_X_y=True)", f"return_X_y=True) {code}")
    notes = heldout.lint(script, select="unused-suppression").findings
    assert [(note.location.line, expected in note.message) for note in notes] == (
        [(6, True)] if expected else []
    )


def test_per_file_ignores_apply_to_matching_files_and_prevent_fixes(cli, script):
    content = script.read_text()
    Path("drafts").mkdir()
    Path("drafts/old.py").write_text(content)
    report = heldout.lint(".", per_file_ignores={"drafts/": ["fit-before-split"]})
    assert [finding.location.path for finding in report.findings] == ["train.py"]
    assert cli("lint", "--fix", "--per-file-ignores", "drafts/*:fit-before-split").exit_code == 0
    assert Path("drafts/old.py").read_text() == content != script.read_text()


@pytest.mark.parametrize(
    "setting",
    [
        'exclude = ["/drafts/old.py"]',
        'per-file-ignores = {"drafts/*.py" = ["fit-before-split"]}',
        'baseline = "baseline.json"',
    ],
)
def test_paths_in_settings_are_relative_to_the_settings_file(cli, script, monkeypatch, setting):
    Path("drafts").mkdir()
    script.rename("drafts/old.py")
    Path("pyproject.toml").touch()
    cli("lint", "--write-baseline", "baseline.json")
    monkeypatch.chdir("drafts")
    assert cli("lint").exit_code == 1
    Path("../pyproject.toml").write_text(f"[tool.heldout]\n{setting}\n")
    assert cli("lint").exit_code == 0


def test_standard_input_is_analyzed_instead_of_the_file(script):
    code = script.read_text()
    script.write_text("print(1)\n")
    arguments = ["lint", "-", "--stdin-filename", "train.py"]
    result = CliRunner().invoke(main, [*arguments, "--format", "github"], input=code)
    assert "file=train.py,line=7" in result.stdout

    fixed = CliRunner().invoke(main, [*arguments, "--fix"], input=code)
    assert (fixed.exit_code, script.read_text()) == (0, "print(1)\n")
    assert not heldout.lint("train.py", source=fixed.stdout).findings
    assert heldout.lint("train.py", source=fixed.stdout).passed


def test_notebook_on_standard_input_needs_no_file(script):
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": script.read_text()}]})
    arguments = ["lint", "-", "--stdin-filename", "new.ipynb", "--format", "github"]
    assert "Cell 1, line 7" in CliRunner().invoke(main, arguments, input=notebook).stdout
