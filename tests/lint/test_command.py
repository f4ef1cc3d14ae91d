import json
import subprocess
import sys
from pathlib import Path

import pytest

import heldout
from tests.lint.conftest import LEAKY_SCRIPT, PREAMBLE, SCALING, SCORING, SPLIT, make_notebook


def test_finding_has_location_and_trace(write_file, cli):
    result = cli("lint", write_file("train.py", LEAKY_SCRIPT), "--format", "json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert result.exit_code == 1
    assert finding["location"] == {"path": "train.py", "line": 8, "cell": None}
    assert "unsupervised" in finding["message"]
    steps = [(step["role"], step["location"]["line"]) for step in finding["evidence"][0]["steps"]]
    assert steps == [
        ("fitted here", 8),
        ("split here", 9),
        ("model fitted here", 10),
        ("scored here", 10),
    ]


def test_shuffled_split_suggests_audit_command(write_file):
    code = "table = pd.read_csv('my loans.csv')\ny = table.pop('late')\nX = table\n"
    (unchecked,) = heldout.lint(write_file("a.py", PREAMBLE + code + SPLIT + SCORING)).unchecked
    assert unchecked.rule == "group-overlap"
    assert "heldout audit 'my loans.csv' --target late" in unchecked.reason


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("X = StandardScaler().fit_transform(X)  # heldout: ignore[fit-before-split]", 0),
        (
            "X = PCA().fit_transform(X)  # heldout: ignore[look-ahead, fit-before-split]",
            0,
        ),
        ("X = StandardScaler().fit_transform(X)  # heldout: ignore", 0),
        ("X = StandardScaler().fit_transform(\n    X\n)  # heldout: ignore[fit-before-split]", 0),
        ("X = StandardScaler().fit_transform(X)  # heldout: ignore[look-ahead]", 1),
    ],
)
def test_suppression_comments(write_file, cli, line, status):
    assert (
        cli("lint", write_file("a.py", f"{PREAMBLE}{line}\n{SPLIT}{SCORING}")).exit_code == status
    )


def test_settings_and_exit_status(write_file, cli):
    write_file("a.py", LEAKY_SCRIPT)
    assert cli("lint").exit_code == 1
    assert cli("lint", "--select", "look-ahead").exit_code == 0
    assert cli("lint", "--select", "no-such-rule").exit_code == 2
    assert cli("lint", "b.py").exit_code == 2
    write_file("pyproject.toml", '[tool.heldout]\nignore = ["fit-before-split"]')
    assert cli("lint").exit_code == 0
    write_file("pyproject.toml", '[tool.heldout.lint]\nexclude = ["a.py"]')
    assert cli("lint", "a.py").exit_code == 0


def test_sarif_line_refers_to_notebook_json(write_file, cli):
    def get_sarif_result(*cells):
        path = Path(write_file("my model.ipynb", make_notebook(*cells))).resolve()
        (run,) = json.loads(cli("lint", path, "--format", "sarif").stdout)["runs"]
        (sarif_result,) = run["results"]
        assert run["tool"]["driver"]["rules"][sarif_result["ruleIndex"]]["id"] == "fit-before-split"
        location = sarif_result["locations"][0]["physicalLocation"]
        assert location["artifactLocation"]["uri"] == "my%20model.ipynb"
        assert "fit_transform" in path.read_text().split("\n")[location["region"]["startLine"] - 1]
        return sarif_result

    first = get_sarif_result(PREAMBLE, f"# scale\n{SCALING}", SPLIT, SCORING)
    moved = get_sarif_result("md: Title", PREAMBLE, SCALING, SPLIT, SCORING)
    assert first["message"]["text"].startswith("Cell 2, line 2: ")
    assert first["partialFingerprints"] == moved["partialFingerprints"]


def test_github_annotation_escapes_file_name(write_file, cli):
    lines = cli(
        "lint", write_file("a,b%\n::c.py", LEAKY_SCRIPT), "--format", "github"
    ).stdout.splitlines()
    prefix = "::error title=heldout%3A fit-before-split,file=a%2Cb%25%0A%3A%3Ac.py,line=8::"
    assert lines[0].startswith(prefix)
    assert [line.split()[0] for line in lines] == ["::error", "::notice", "The", "1"]


def test_lint_imports_no_numeric_library(write_file):
    write_file("a.py", LEAKY_SCRIPT)
    command = [sys.executable, "-X", "importtime", "-m", "heldout", "lint", "a.py"]
    process = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 1
    assert "heldout.code.graph" in imported
    assert not imported & {"numpy", "sklearn", "pandas", "scipy", "duckdb"}


def make_call_chain(depth):
    def define_function(level):
        return f"def f{level}(x):\n    return f{level + 1}(x)\n"

    return "".join(map(define_function, range(depth))) + "f0(1)\n"


INPUTS_PAST_LIMITS = {
    "script size": ("big.py", "#" * 1_000_001),
    "notebook code size": ("big.ipynb", make_notebook("#" * 600_000, "#" * 600_000)),
    "syntax errors": ("big.py", "x = = 1\n" * 11),
    "parser depth": ("big.py", "x = " + "-" * 20_000 + "x"),
    "bracket depth": ("big.py", "x = " + "(" * 300 + ")" * 300),
    "expression depth": ("big.py", "x = x.fit(X)" + ".a()" * 900),
    "call depth": ("big.py", make_call_chain(17) + "\nmodel.fit(X)"),
    "evaluations": ("big.py", PREAMBLE + SPLIT + SCORING * 1002),
}


@pytest.mark.parametrize(("name", "content"), INPUTS_PAST_LIMITS.values(), ids=INPUTS_PAST_LIMITS)
def test_input_past_a_limit_exits_with_2_after_the_report(write_file, cli, name, content):
    paths = write_file(name, content), write_file("a.py", LEAKY_SCRIPT)
    result = cli("lint", *paths, "--format", "json", "--select", "fit-before-split")
    assert result.exit_code == 2
    assert name in result.stderr
    assert [item["rule"] for item in json.loads(result.stdout)["findings"]] == ["fit-before-split"]


@pytest.mark.parametrize("code", ["x = = 1\n" * 10, make_call_chain(16)], ids=["errors", "calls"])
def test_input_at_a_limit_is_analyzed(write_file, cli, code):
    assert cli("lint", write_file("a.py", code + LEAKY_SCRIPT)).exit_code == 1
