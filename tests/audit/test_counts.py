"""Overlap counts against a brute-force oracle, and their invariance."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heldout
from benchmarks.planted import LEAKY, generate_table
from tests.audit.conftest import filter_findings

pytestmark = pytest.mark.slow

RULES = ["group-overlap", "time-overlap", "duplicate-rows"]
ROW = st.tuples(
    st.none() | st.integers(0, 9),
    st.integers(0, 6),
    st.sampled_from(["p", "q", None]),
    st.integers(0, 2),
)


def count_flagged_rows(report, rule):
    return sum(finding.rows for finding in filter_findings(report, rule))


@given(st.lists(ROW, min_size=6, max_size=30), st.randoms())
def test_counts_match_the_oracle_for_any_folds(rows, random):
    rows = [(0, 0, "p", 0), *rows]
    data = pd.DataFrame(rows, columns=["g", "t", "a", "b"]).assign(y=np.arange(len(rows)) % 2)
    folds = []
    for _ in range(random.randint(1, 3)):
        used = random.sample(range(len(rows)), random.randint(4, len(rows)))
        boundary = random.randint(1, len(used) - 1)
        folds.append((used[:boundary], used[boundary:]))
    if len({row % 2 for fold in folds for side in fold for row in side}) < 2:
        return

    def count_overlapping(is_related):
        return len(
            {
                i
                for train, test in folds
                for i in test
                for j in train
                if is_related(rows[i], rows[j])
            }
        )

    keyed = heldout.audit(data, "y", group="g", time="t", cv=folds, score=False, select=RULES[:2])
    assert count_flagged_rows(keyed, "group-overlap") == count_overlapping(
        lambda i, j: i[0] is not None and i[0] == j[0]
    )
    assert count_flagged_rows(keyed, "time-overlap") == count_overlapping(lambda i, j: i[1] <= j[1])
    unkeyed = heldout.audit(data[["a", "b", "y"]], "y", cv=folds, score=False, select=RULES[2])
    assert count_flagged_rows(unkeyed, "duplicate-rows") == count_overlapping(
        lambda i, j: i[2:] == j[2:]
    )


@settings(max_examples=20)
@given(
    st.sampled_from(sorted(LEAKY)),
    st.integers(0, 99),
    st.sampled_from(["csv", "tsv", "parquet", "jsonl"]),
)
def test_row_order_column_order_and_format_change_no_count(generator_name, seed, suffix):
    data = pd.DataFrame(generate_table(LEAKY[generator_name][0], 300, seed))
    shuffled = data.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)

    def summarize_findings(table):
        findings = heldout.audit(table, "y", score=False).findings
        return sorted((f.rule, f.severity, f.rows, sorted(f.columns)) for f in findings)

    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"table.{suffix}")
        if suffix == "parquet":
            shuffled.to_parquet(path, index=False)
        elif suffix == "jsonl":
            shuffled.to_json(
                path, orient="records", lines=True, date_format="iso", double_precision=15
            )
        else:
            shuffled.to_csv(path, sep="," if suffix == "csv" else "\t", index=False)
        assert summarize_findings(path) == summarize_findings(data)


def test_a_table_larger_than_the_sample_is_counted_exactly(tmp_path):
    from benchmarks.large_tables import write_pair

    train, test = write_pair(tmp_path, 60_000, "string ids")
    report = heldout.audit(train, "y", test, time="ts")
    assert [(f.rule, f.rows) for f in report.get_failing_findings()] == [
        ("duplicate-rows", 50),
        ("near-duplicate-rows", 50),
        ("group-overlap", 50),
    ]
    assert "of the 60,000 rows, as whole groups" in report.scores.notes[0]
