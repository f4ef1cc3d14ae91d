from pathlib import Path

import pytest

import heldout.rules
from heldout.demo import LESSONS
from heldout.render.rules import render_reference
from heldout.rules import get_rule, get_rule_ids


def test_without_a_rule_all_are_listed(cli):
    assert [line.split()[0] for line in cli("explain").stdout.splitlines()[:-2]] == list(
        get_rule_ids()
    )


@pytest.mark.parametrize("rule_id", get_rule_ids())
def test_meaning_comes_first_then_code_then_bias(cli, rule_id):
    text, rule = cli("explain", rule_id).stdout, get_rule(rule_id)
    assert text.startswith(f"{rule_id}: ")
    parts = [rule.meaning[:20], "\nWrong\n", "\nRight\n", rule.bias[:20]]
    assert sorted(parts, key=text.index) == parts
    assert all(line in text for line in (rule.wrong + rule.right).splitlines())
    assert rule.lesson in LESSONS


def test_rule_id_ignores_case_and_underscores(cli):
    assert cli("explain", "Target_Leak").stdout == cli("explain", "target-leak").stdout


def test_unknown_rule_suggests_the_closest_id(cli):
    result = cli("explain", "lookahead")
    assert result.exit_code == 2
    assert "There is no rule 'lookahead'. Did you mean 'look-ahead'?" in result.stderr


def test_every_rule_file_is_listed():
    modules = {path.stem for path in Path(heldout.rules.__file__).parent.glob("[a-z]*.py")}
    assert modules - {"selection"} == {rule_id.replace("-", "_") for rule_id in get_rule_ids()}


def test_the_reference_is_current():
    page = (Path(__file__).parents[2] / "docs/rules.md").read_text(encoding="utf-8")
    assert page == render_reference() + "\n", "python -m heldout.render.rules > docs/rules.md"
