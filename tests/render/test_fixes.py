"""The fix that a page shows runs as printed, and removes the finding."""

import csv
import html
import re

import numpy as np
import pytest

import heldout
from heldout.rules import get_rule

pytestmark = pytest.mark.slow

PROGRAM = re.compile(r'<pre class="copy"><code>(.*?)</code></pre>', re.DOTALL)
RULES = [
    "group-overlap",
    "duplicate-rows",
    "near-duplicate-rows",
    "time-overlap",
    "target-leak",
    "identifier-feature",
]


def write_csv(path, table, rename):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(rename, table))
        writer.writerows(
            zip(*(np.asarray(column).tolist() for column in table.values()), strict=True)
        )
    return path


def capture_example_arguments(rule_id, monkeypatch):
    """Return the arguments that the rule's wrong example passes to `audit`."""
    calls = []
    with monkeypatch.context() as patch:
        patch.setattr(heldout, "audit", lambda *args, **keys: calls.append((*args, keys)), False)
        exec(get_rule(rule_id).setup + get_rule(rule_id).wrong, {})
    return calls[0]


@pytest.mark.parametrize("parts", ["one file", "two files"])
@pytest.mark.parametrize(
    "rename", [str, "{} it's \"<&>\\".format], ids=["plain", "special-characters"]
)
@pytest.mark.parametrize("rule_id", RULES)
def test_a_fix_runs_and_removes_the_finding(rule_id, rename, parts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, target, arguments = capture_example_arguments(rule_id, monkeypatch)
    if "test" in arguments:
        data = {name: np.concatenate([data[name], arguments["test"][name]]) for name in data}
    keys = {key: rename(arguments[key]) for key in ("group", "time") if key in arguments}
    options = {"target": rename(target), "score": False, "select": [rule_id], **keys}
    if parts == "one file":
        report = heldout.audit(write_csv("my data.csv", data, rename), **options)
    else:
        held_out = np.random.default_rng(0).random(len(data[target])) < 0.3
        train, test = ({n: c[side] for n, c in data.items()} for side in (~held_out, held_out))
        paths = write_csv("train.csv", train, rename), write_csv("test.csv", test, rename)
        report = heldout.audit(paths[0], test=paths[1], **options)
    assert report.get_failing_findings()

    namespace = {}
    exec(html.unescape(PROGRAM.findall(report.to_html())[0]), namespace)
    fixed = namespace["train"] if "train" in namespace else namespace["data"]
    assert heldout.audit(fixed, test=namespace.get("test"), **options).get_failing_findings() == []
