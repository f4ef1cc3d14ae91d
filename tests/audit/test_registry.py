"""A new rule needs only its rule module, its check and one registry line."""

import ast
import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.linear_model import LinearRegression

import heldout
from heldout import rules
from heldout.checks.context import CheckResult, Mitigation
from heldout.checks.registry import TABLE_CHECKS, TableCheck
from heldout.core.report import Finding, Passed
from heldout.render.rules import render_reference

RULE_MODULE = """
from heldout.rules import Rule

TOY_RULE = Rule(
    "toy-rule", "A feature is named wait", ("audit", "run", "check"),
    "Meaning.", "setup = 1", "wrong = 1", "right = 1", "Bias.", "identity",
)
"""
SCRIPT = """
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

data = pd.read_csv("visits.csv")
train, test = train_test_split(data, random_state=0)
model = LinearRegression().fit(train[["spend", "wait"]], train["y"])
print(model.score(test[["spend", "wait"]], test["y"]))
"""


def check_toy_rule(context, discovery):
    if "wait" not in context.features:
        return [CheckResult(Passed("toy-rule", "No feature is named wait."))]
    finding = Finding("toy-rule", "leak", "A feature is named wait.", "Drop it.", ("wait",))
    return [CheckResult(finding, mitigation=Mitigation("without wait", ("wait",)))]


def register_toy_rule(directory):
    Path(directory, "toy_rule.py").write_text(RULE_MODULE)
    rules.__path__.append(str(directory))
    rules.get_rules.cache_clear()
    rule = importlib.import_module("heldout.rules.toy_rule").TOY_RULE
    TABLE_CHECKS.append(TableCheck(rule, check_toy_rule, inspects_features=True))


@pytest.fixture
def toy_rule(tmp_path):
    register_toy_rule(tmp_path)
    yield
    TABLE_CHECKS.pop()
    rules.__path__.pop()
    rules.get_rules.cache_clear()
    del sys.modules["heldout.rules.toy_rule"]


def test_new_rule_appears_in_audit_and_its_ablation(toy_rule, visits):
    report = heldout.audit(visits, "y", select="toy-rule")
    assert [(f.rule, f.columns) for f in report.findings] == [("toy-rule", ("wait",))]
    assert [step.name for step in report.scores.steps] == ["as given", "without wait"]
    assert "A feature is named wait" in report.to_html()
    report = heldout.audit(visits, "y", drop="wait", score=False)
    assert "toy-rule" in [entry.rule for entry in report.passed]


def test_new_rule_appears_in_explain_and_the_reference(toy_rule, cli):
    assert "toy-rule" in cli("explain").stdout
    assert cli("explain", "toy-rule").stdout.startswith("toy-rule: A feature is named wait")
    assert "## toy-rule" in render_reference()


def test_new_rule_appears_in_check(toy_rule, visits, tmp_path):
    train, test, path = visits[:500], visits[500:], tmp_path / "model.heldout"
    model = LinearRegression().fit(train[["spend", "wait"]], train["y"])
    heldout.save(model, path, train=train, target="y")
    assert "toy-rule" in [finding.rule for finding in heldout.check(path, test).findings]
    assert "toy-rule" in [entry.rule for entry in heldout.check(path).unchecked]


def test_new_rule_appears_in_run(visits, tmp_path):
    visits.to_csv(tmp_path / "visits.csv", index=False)
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "rules").mkdir()
    launcher = (
        f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); "
        "from tests.audit.test_registry import register_toy_rule; register_toy_rule('rules'); "
        "from heldout.cli import main; main()"
    )
    arguments = ["run", "--format", "json", "--output", "report.json", "train.py"]
    command = [sys.executable, "-c", launcher, *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    findings = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert [f["location"]["line"] for f in findings if f["rule"] == "toy-rule"] == [8]


def test_registry_has_one_check_per_audit_rule():
    assert sorted(check.rule for check in TABLE_CHECKS) == sorted(rules.get_rules("audit"))


def test_rule_id_literals_occur_only_in_rule_modules():
    package = Path(heldout.__file__).parent
    rule_ids = rules.get_rule_ids()
    occurrences = [
        f"{path.relative_to(package)}:{node.lineno}"
        for path in package.rglob("*.py")
        if path.parent.name != "rules"
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and node.value in rule_ids
    ]
    assert occurrences == []
