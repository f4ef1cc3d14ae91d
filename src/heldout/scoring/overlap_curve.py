"""Test error as a function of group overlap between training and test rows.

Every point predicts the same probe rows from the same number of training rows. The points differ
only in how many probe groups have their remaining rows in training, where these replace rows of
other groups. Each half of the groups is probed in turn.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.core.report import CurvePoint, OverlapCurve
from heldout.profiling.task import Array, Task
from heldout.scoring.estimator import AuditEstimator
from heldout.scoring.jackknife import get_t_quantile
from heldout.scoring.keys import FoldKeys
from heldout.scoring.metrics import check_metric
from heldout.scoring.outputs import ModelOutputs, Target

OVERLAP_FRACTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)
_MIN_PROBE_GROUPS = 8
_TARGET_GROUP_COUNT = 60
_MAX_ROWS = 4_000


def compute_overlap_curve(
    features: Mapping[str, Array],
    target: Array,
    task: Task,
    groups: Array,
    key: str,
    *,
    model: Any = None,
) -> OverlapCurve | None:
    """Return the curve, or None if the groups are too few or too small, or the model fails.

    The first point's band is for its own error. The other bands are for the paired difference from
    the first point: one that excludes the first point's error shows an effect.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    probe_sets = _make_probe_sets(groups)
    probe_groups = sum(len(probe_set.same_group_rows) for probe_set in probe_sets)
    if probe_groups < _MIN_PROBE_GROUPS:
        return None
    report_progress(f"Measuring the effect of overlap in {key}")
    encoded_target = Target.from_values(target, task)
    metric = check_metric("accuracy" if task == "binary" else None, task)
    folds = [
        (probe_set.get_train_rows(fraction), probe_set.probes)
        for fraction in OVERLAP_FRACTIONS
        for probe_set in probe_sets
    ]
    try:
        result = AuditEstimator(
            model, features, encoded_target, metric, [key], [key]
        ).cross_validate(folds, FoldKeys())
    except HeldoutError:
        return None
    name, errors = _compute_row_errors(task, encoded_target.truth[result.rows], result.outputs)
    errors = errors.reshape(len(OVERLAP_FRACTIONS), -1)
    probed = groups[result.rows[: errors.shape[1]]]
    points = []
    for fraction, error in zip(OVERLAP_FRACTIONS, errors, strict=True):
        mean, margin = (
            float(error.mean()),
            _compute_margin(error - errors[0] if fraction else error, probed),
        )
        overlap = (
            sum(len(probe_set.get_overlapping_rows(fraction)) for probe_set in probe_sets)
            / probe_groups
        )
        points.append(CurvePoint(overlap, mean, max(0.0, mean - margin), mean + margin))
    return OverlapCurve(key, name, tuple(points), len(probed), probe_groups, len(folds[0][0]))


@dataclass(frozen=True)
class _ProbeSet:
    """The probe rows of half of the groups, and the candidates for their training set."""

    probes: Array
    same_group_rows: list[Array]
    other_group_rows: Array

    @classmethod
    def from_groups(cls, probed: list[Array], other_group_rows: Array) -> _ProbeSet:
        cuts = [max(1, len(rows) // 3) for rows in probed]
        probes = np.concatenate([rows[:cut] for rows, cut in zip(probed, cuts, strict=True)])
        return cls(
            probes, [rows[cut:] for rows, cut in zip(probed, cuts, strict=True)], other_group_rows
        )

    def get_overlapping_rows(self, fraction: float) -> list[Array]:
        return self.same_group_rows[: round(fraction * len(self.same_group_rows))]

    def get_train_rows(self, fraction: float) -> Array:
        # Other groups are removed whole, so the number of training groups stays constant too.
        overlapping = self.get_overlapping_rows(fraction)
        return np.sort(
            np.concatenate([*overlapping, self.other_group_rows[sum(map(len, overlapping)) :]])
        )


def _make_probe_sets(groups: Array) -> list[_ProbeSet]:
    members = _sample_groups(groups)
    first, second = _partition_by_budget(members, sum(map(len, members)) // 2)
    size, probe_sets = sum(map(len, first)), []
    for candidates, others in ((first, second), (second, first)):
        if probed := _partition_by_budget([rows for rows in candidates if len(rows) > 1], size)[0]:
            probe_sets.append(_ProbeSet.from_groups(probed, np.concatenate(others)[:size]))
    return probe_sets


def _sample_groups(groups: Array) -> list[Array]:
    """Return each sampled group's rows. Groups and rows are shuffled."""
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(len(groups))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    members = np.split(by_group, np.cumsum(np.bincount(groups))[:-1])
    # Large groups are cut down, so that a bounded sample still holds enough of them.
    max_group_size = _MAX_ROWS // min(len(members), _TARGET_GROUP_COUNT)
    return _partition_by_budget(
        [members[index][:max_group_size] for index in rng.permutation(len(members))], _MAX_ROWS
    )[0]


def _partition_by_budget(members: list[Array], budget: int) -> tuple[list[Array], list[Array]]:
    """Return the groups that greedily fit into `budget` rows, and the rest."""
    selected, rest = [], []
    for rows in members:
        if len(rows) <= budget:
            budget -= len(rows)
            selected.append(rows)
        else:
            rest.append(rows)
    return selected, rest


def _compute_row_errors(task: Task, truth: Array, outputs: ModelOutputs) -> tuple[str, Array]:
    if task == "regression":
        return "mean absolute error", abs(truth - outputs.predicted)
    if outputs.probability is None:
        return "error rate", (truth != outputs.predicted).astype(float)
    residuals = outputs.probability - (truth[:, None] == np.arange(outputs.probability.shape[1]))
    return "Brier score", np.square(residuals).sum(axis=1) / 2


def _compute_margin(values: Array, groups: Array) -> float:
    """Return the 95% margin of error of a mean, clustered by `groups`."""
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    count = len(totals)
    error = np.sqrt(np.square(totals).sum() * count / (count - 1)) / len(values)
    return float(get_t_quantile(count - 1) * error)
