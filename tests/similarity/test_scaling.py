"""Verdicts and links that must not depend on the size of the table or of a cluster."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier

import heldout

pytestmark = pytest.mark.slow


def add_target(data):
    return data.assign(y=np.random.default_rng(9).integers(2, size=len(data)))


def make_questions(count, seed, word_count=12):
    words = np.random.default_rng(seed).zipf(1.2, size=(count, word_count)) % 50_000
    return pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in words.tolist()]})


def list_findings(report, rule):
    return [(finding.severity, finding.rows) for finding in report.findings if finding.rule == rule]


def audit_rule(rule, train, test=None):
    test = None if test is None else add_target(test)
    report = heldout.audit(add_target(train), "y", test, score=False, select=rule)
    return list_findings(report, rule)


def check_duplicates(train, test, path):
    heldout.save(DummyClassifier().fit(train, np.zeros(len(train))), path, train=train)
    return list_findings(heldout.check(path, test), "duplicate-rows")


@pytest.mark.parametrize(
    ("train_count", "test_count", "duplicate_count"), [(40_000, 1000, 100), (500, 8000, 3)]
)
def test_verbatim_texts_are_a_leak_at_any_size(train_count, test_count, duplicate_count, tmp_path):
    train = make_questions(train_count, 0)
    test = pd.concat([make_questions(test_count, 1), train[:duplicate_count]])
    expected = [("leak", duplicate_count)]
    assert audit_rule("duplicate-rows", train, test) == expected
    assert check_duplicates(train, test, tmp_path / "model") == expected


def test_duplicates_of_one_unrounded_number_are_a_leak_beyond_the_sample_size():
    values = pd.DataFrame({"x": np.random.default_rng(0).normal(size=100_000)})
    assert audit_rule("duplicate-rows", values[:99_000], values[98_900:]) == [("leak", 100)]


def test_texts_from_one_template_collide_by_chance(tmp_path):
    slots = np.random.default_rng(0).integers(20, size=(5000, 4))
    texts = [f"Order of item{a} sent from town{b} to town{c} by van{d} now" for a, b, c, d in slots]
    train, test = pd.DataFrame({"text": texts[:4000]}), pd.DataFrame({"text": texts[4000:]})
    expected_count = test["text"].isin(train["text"]).sum()
    assert audit_rule("duplicate-rows", train, test) == [("note", expected_count)]
    assert check_duplicates(train, test, tmp_path / "model") == []


@pytest.mark.parametrize("cluster_size", [2, 300])
def test_exact_duplicates_are_a_leak_at_any_cluster_size(cluster_size, tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(700, 2)), columns=["a", "b"])
    clusters = [rows[:30]] * cluster_size
    train, test = pd.concat([rows[30:500], *clusters]), pd.concat([rows[500:], *clusters])
    expected = [("leak", 30 * cluster_size)]
    assert audit_rule("duplicate-rows", train, test) == expected
    assert check_duplicates(train, test, tmp_path / "model") == expected


@pytest.mark.parametrize(
    ("cluster_count", "cluster_size", "other_count", "column_count"),
    [(30, 1000, 0, 10), (30, 100, 1000, 6), (1, 500, 1000, 10)],
)
def test_near_duplicates_are_found_in_large_clusters(
    cluster_count, cluster_size, other_count, column_count
):
    random = np.random.default_rng(0)
    originals = random.normal(size=(cluster_count, column_count)).repeat(cluster_size, axis=0)
    edited = originals + random.normal(0, 0.005, originals.shape)
    data = pd.DataFrame(np.vstack([edited, random.normal(size=(other_count, column_count))]))
    expected_count = cluster_count * (cluster_size - 1)
    assert audit_rule("near-duplicate-rows", data) == [
        ("suspect", pytest.approx(expected_count, 0.01))
    ]


def test_near_duplicate_texts_are_found_in_large_clusters():
    originals = [text.split() for text in make_questions(30, 0, word_count=30)["text"]]
    texts = [
        " ".join([*words[: index % 30], f"edit{index}", *words[index % 30 + 1 :]])
        for words in originals
        for index in range(100)
    ]
    findings = audit_rule("near-duplicate-rows", pd.DataFrame({"text": texts}))
    assert findings == [("suspect", pytest.approx(2970, 0.01))]


@pytest.mark.parametrize(("column_count", "spread"), [(10, 1.0), (6, 0.7)])
def test_gaussian_blobs_are_no_near_duplicates(column_count, spread):
    values, _ = make_blobs(3000, column_count, centers=40, cluster_std=spread, random_state=0)
    assert audit_rule("near-duplicate-rows", pd.DataFrame(values)) == []


def make_edit_chains(kind, chain_count, length):
    """Return rows that each differ slightly from the previous row of their chain."""
    random = np.random.default_rng(0)
    size = 10 if kind != "text" else 30
    rows = []
    for row in random.normal(size=(chain_count, size)):
        for step in range(length):
            row = row.copy()
            if kind == "noise":
                row += random.normal(0, 0.03, size)
            else:
                row[random.integers(size) if kind == "text" else step % size] = random.normal()
            rows.append(row)
    if kind == "text":
        return pd.DataFrame({"text": [" ".join(f"w{abs(v) * 1e6:.0f}" for v in r) for r in rows]})
    return pd.DataFrame(rows).add_prefix("x")


@pytest.mark.parametrize("kind", ["text", "noise", "field"])
def test_split_keeps_a_long_chain_of_edits_together(kind):
    data = make_edit_chains(kind, chain_count=20, length=100)
    train, test = heldout.split(data.sample(frac=1, random_state=0), copies="near")
    assert set(train.index // 100).isdisjoint(test.index // 100)
