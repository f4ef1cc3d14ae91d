"""Near-identical vectors in a list column."""

import numpy as np
import pandas as pd
import pytest

import heldout


def audit_vectors(train, test, score=False):
    train, test = (
        pd.DataFrame({"vector": list(x), "y": x[:, 0] > np.median(x)}) for x in (train, test)
    )
    return heldout.audit(train, target="y", test=test, score=score)


def count_rows_by_rule(report):
    return {finding.rule: finding.rows for finding in report.get_failing_findings()}


@pytest.mark.parametrize(("dimension", "offset"), [(32, 0), (384, 0), (384, 5)])
def test_noisy_and_rescaled_copies_are_found(dimension, offset):
    rng = np.random.default_rng(0)
    train, test = rng.normal(offset, size=(2, 1200, dimension))
    test[:20] = 3 * (train[:20] + rng.normal(0, 0.1, (20, dimension)))
    test[20:25] = train[20:25]
    expected = {"duplicate-rows": 5, "near-duplicate-rows": 20}
    assert count_rows_by_rule(audit_vectors(train, test)) == expected


@pytest.mark.parametrize("spread", [0.01, 0.1])
def test_tight_clusters_are_no_finding(spread):
    rng = np.random.default_rng(0)
    centres = np.tile(rng.normal(size=(40, 64)), (10, 1))
    train, test = centres + rng.normal(0, spread, (2, 400, 64))
    assert not audit_vectors(train, test).findings


@pytest.mark.parametrize("intrinsic_dimension", [2, 3, 6, 12])
def test_low_intrinsic_dimension_is_no_finding(intrinsic_dimension):
    rng = np.random.default_rng(0)
    basis = rng.normal(size=(intrinsic_dimension, 32))
    train, test = rng.normal(size=(2, 800, intrinsic_dimension)) @ basis
    assert not audit_vectors(train, test).findings


def test_vectors_without_a_direction_are_listed():
    train, test = np.random.default_rng(0).normal(size=(2, 50, 16))
    train[2], test[4, 3] = 0, np.inf
    report = audit_vectors(train, test)
    assert "near-duplicate-rows" not in [item.rule for item in report.passed]
    assert [x.reason for x in report.unchecked if x.rule == "near-duplicate-rows"] == [
        "2 embeddings in vector could not be compared: row train 3 (zero or not finite), "
        "row test 5 (zero or not finite). No copy was found among the others."
    ]


def test_default_model_scores_the_components():
    train, test = np.random.default_rng(0).normal(size=(2, 300, 16))
    assert audit_vectors(train, test, score=True).scores.steps[0].value > 0.95
