"""The report's closing command cures its findings, and keeps the split and the keys."""

import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import heldout
from benchmarks.detection import TABLES
from heldout.cli import main
from tests.audit.conftest import filter_findings, summarize_failures

pytestmark = pytest.mark.slow

MANIFEST = TABLES / "manifest.json"
LABELLED = json.loads(MANIFEST.read_text())["tables"] if MANIFEST.exists() else []


@pytest.mark.parametrize("table", LABELLED, ids=lambda table: table["file"])
def test_the_command_cures_a_real_table(table, tmp_path, monkeypatch):
    path = (TABLES / table["file"]).absolute()
    monkeypatch.chdir(tmp_path)
    report = heldout.audit(path, table["target"], score=False)
    cured = {(finding.rule, finding.columns) for finding in report.get_failing_findings()}
    assert bool(report.fix_command) == bool(cured)
    if cured:
        result = CliRunner().invoke(main, [*shlex.split(report.fix_command)[1:], "--format=json"])
        findings = json.loads(result.stdout)["findings"]
        assert not cured & {
            (f["rule"], tuple(f["columns"])) for f in findings if f["severity"] != "note"
        }


def test_a_time_split_keeps_its_test_rows(visits, tmp_path):
    data = visits.assign(copy=2 * visits.y)
    report = heldout.audit(data[:475], "y", data[475:], time="day", score=False, fix=tmp_path)
    train, test = (heldout.read(tmp_path / f"{name}.parquet") for name in ("train", "test"))
    assert list(test.y) == list(data.y[475:])
    assert "copy" not in train
    assert summarize_failures(report) == []


def test_a_shared_group_leaves_the_training_rows(visits, tmp_path):
    heldout.audit(visits[:475], "y", visits[475:], "customer", score=False, fix=tmp_path)
    assert [len(heldout.read(tmp_path / f"{n}.parquet")) for n in ("train", "test")] == [470, 125]
    with pytest.raises(heldout.HeldoutError, match="never overwritten"):
        heldout.audit(visits, "y", group="customer", score=False, fix=tmp_path)


def test_a_time_series_splitter_on_unordered_rows_is_a_leak(visits):
    shuffled = visits.sample(frac=1, random_state=0)
    report = heldout.audit(shuffled, "y", cv=TimeSeriesSplit(3), score=False)
    assert [finding.severity for finding in filter_findings(report, "time-overlap")] == ["leak"]


def test_a_splitter_gets_the_whole_composite_key(visits):
    data = visits.assign(a=visits.customer % 2, b=visits.customer // 2)
    report = heldout.audit(data, "y", group="a+b", cv=GroupKFold(5), score=False)
    assert ("group-overlap", "exact") in [(item.rule, item.basis) for item in report.passed]


def test_an_id_that_is_reissued_each_year_is_keyed_with_the_year():
    random, entity = np.random.default_rng(0), np.arange(1200) // 5
    x, noise, level = random.normal(size=(3, 1200))
    data = {"subject": entity % 60, "year": 2020 + entity // 60, "x": x}
    report = heldout.audit(data | {"y": x + noise + 2 * level[entity]}, "y", score=False)
    assert [f.columns for f in filter_findings(report, "group-overlap")] == [("subject", "year")]
