import numpy as np
import pytest
from sklearn.linear_model import Ridge

from heldout.keys.components import link_rows
from heldout.scoring.overlap_curve import compute_overlap_curve
from tests.scoring.spy import Spy, start_recording


@pytest.mark.parametrize(("target", "task"), [("amount", "regression"), ("bought", "binary")])
def test_error_falls_as_the_probes_groups_enter_training(visits, target, task):
    features = {name: visits[name].to_numpy() for name in ("customer", "x")}
    groups = link_rows(features["customer"])
    curve = compute_overlap_curve(features, visits[target].to_numpy(), task, groups, "customer")
    assert [point.overlap for point in curve.points] == [0, 0.25, 0.5, 0.75, 1]
    assert curve.points[-1].high < curve.points[0].error
    assert (curve.probe_rows, curve.probe_groups, curve.train_rows) == (120, 40, 200)


def test_a_model_that_cannot_tell_groups_apart_gains_nothing(visits):
    groups = link_rows(visits.customer.to_numpy())
    features = {"customer": groups, "x": visits.x.to_numpy()}
    target = visits.x.to_numpy() + np.random.default_rng(1).normal(size=400)
    first, *others = compute_overlap_curve(
        features, target, "regression", groups, "customer", model=Ridge()
    ).points
    assert [point.error for point in others] == pytest.approx([first.error] * 4, rel=0.02)


@pytest.mark.parametrize("rows", [300, 30_000])
def test_probes_and_training_size_are_the_same_at_every_point(rows):
    groups = np.random.default_rng(0).geometric(0.05, rows)
    log, features = start_recording(), {"row": np.arange(rows)}
    curve = compute_overlap_curve(features, groups + 0.5, "regression", groups, "key", model=Spy())
    for point, *halves in zip(curve.points, log[::2], log[1::2], strict=True):
        shared = []
        for (train, probes, _), (_, first_probes, _) in zip(halves, log, strict=False):
            assert probes.tolist() == first_probes.tolist()
            assert len(set(train)) == len(train) == curve.train_rows <= 2_000
            assert not set(train) & set(probes)
            shared += np.isin(np.unique(groups[probes]), groups[train]).tolist()
        assert np.mean(shared) == point.overlap


@pytest.mark.parametrize("groups", [np.arange(100), np.arange(100) % 5, np.zeros(100, dtype=int)])
def test_no_curve_from_few_or_single_row_groups(groups):
    values = np.arange(100.0)
    assert compute_overlap_curve({"x": values}, values, "regression", groups, "key") is None
