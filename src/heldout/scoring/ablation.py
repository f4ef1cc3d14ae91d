"""The audit's scores: as given, then after each mitigation, ending in the honest score."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.core.report import Scores, ScoreStep
from heldout.core.text import format_names
from heldout.keys.components import link_rows
from heldout.profiling.task import Array, Task
from heldout.scoring.baseline import CONSTANT_BASELINE, compute_baseline
from heldout.scoring.estimator import AuditEstimator
from heldout.scoring.intervals import compute_confidence_interval, explain_wide_interval
from heldout.scoring.keys import DEFAULT_FOLD_COUNT, Fold, FoldKeys, rank_times
from heldout.scoring.metrics import check_metric as check_metric
from heldout.scoring.naive_forecast import ForecastSeries
from heldout.scoring.outputs import Target
from heldout.scoring.spatial_keys import SpatialKeys

_POOLED_R2_NOTE = "A step that splits the rows again takes R2 over all of its test rows together."


@dataclass(frozen=True)
class AblationStep:
    """Columns to `drop`, `groups` or `spatial` blocks to keep together, or a `time` to split by.

    `known_at` is the time at which each row's label is known; it must precede the test rows.
    """

    name: str
    drop: tuple[str, ...] = ()
    groups: Array | None = None
    time: Array | None = None
    if_confirmed: bool = False
    known_at: Array | None = None
    spatial: SpatialKeys | None = None


def run_ablation(
    features: Mapping[str, Array],
    target: Array,
    task: Task,
    user_folds: Sequence[Fold] | None,
    mitigations: Sequence[AblationStep],
    *,
    groups: Array | None = None,
    time: Array | None = None,
    known_at: Array | None = None,
    spatial: SpatialKeys | None = None,
    model: Any = None,
    metric: str | None = None,
    keys: Sequence[str] = (),
    panel: ForecastSeries | None = None,
) -> tuple[Scores | None, list[str]]:
    """Return the scores, and the reasons for the steps that could not be scored.

    `user_folds` respect `groups`, `time` and `spatial`; None means shuffled folds. `mitigations`
    accumulate. A step that cannot be scored has a NaN value. The rows may be a sample of `panel`.
    """
    resolved_metric = check_metric(metric, task)
    as_given = AblationStep("as given", (), groups, time, known_at=known_at, spatial=spatial)
    plan = [as_given, *mitigations]
    plan = [step if step.time is None else _rank_step_times(step, step.time) for step in plan]
    ids = [name for step in mitigations if step.groups is not None for name in step.drop]
    estimator = AuditEstimator(
        model, features, Target.from_values(target, task), resolved_metric, keys, ids
    )
    score_steps, reasons, notes = [], [], []
    for index, step in enumerate(plan):
        report_progress(f"Scoring: {step.name}")
        try:
            score_step, step_notes = _score_step(estimator, user_folds, plan, index, panel)
            score_steps.append(score_step)
            notes += step_notes
        except HeldoutError as error:
            score_steps.append(ScoreStep(step.name, math.nan, if_confirmed=step.if_confirmed))
            reasons.append(f"No score for {step.name!r}: {error}")
    if all(math.isnan(step.value) for step in score_steps):
        return None, reasons[:1]
    scores = Scores(
        resolved_metric.name, score_steps[-1].baseline, tuple(score_steps), resolved_metric.sign > 0
    )
    pooled = resolved_metric.scorer_name == "r2" and _needs_new_split(mitigations)
    notes = [*[_POOLED_R2_NOTE] * pooled, *_describe_baselines(score_steps), *notes]
    return replace(scores, model=estimator.name, notes=tuple(notes)), reasons


def _describe_baselines(steps: Sequence[ScoreStep]) -> list[str]:
    notes = []
    for name in dict.fromkeys(step.baseline_name for step in steps):
        matching = [repr(step.name) for step in steps if step.baseline_name == name]
        scope = f" of {format_names(matching)}" * (len(matching) < len(steps))
        notes += [f"The baseline{scope} is the {name}."] * (name not in (None, CONSTANT_BASELINE))
    return notes


def _score_step(
    estimator: AuditEstimator,
    user_folds: Sequence[Fold] | None,
    plan: Sequence[AblationStep],
    index: int,
    panel: ForecastSeries | None,
) -> tuple[ScoreStep, list[str]]:
    applied, metric = plan[: index + 1], estimator.spec.metric
    groupings = _drop_none(step.groups for step in applied)
    keys = FoldKeys(link_rows(*groupings) if groupings else None, _get_last_time(applied))
    known_at = _drop_none(step.known_at for step in applied)
    keys = replace(keys, label_end=known_at[-1]) if known_at else keys
    keys = keys.with_blocks(next((step.spatial for step in applied if step.spatial), None))
    resplit = _needs_new_split(applied[1:])
    folds = _get_usable_folds(None if resplit else user_folds, keys, estimator.spec.target)
    dropped = {name for step in applied for name in step.drop}
    # Shuffled folds each have the whole table's variance, and later steps are compared with them.
    result = estimator.cross_validate(folds, keys, dropped, pools_r2=resplit)
    if math.isnan(result.value):
        raise HeldoutError(f"the test rows' target does not vary enough for {metric.name}.")
    all_groupings, time = _drop_none(step.groups for step in plan), _get_last_time(plan)
    all_groupings += [step.spatial.unit_codes for step in plan if step.spatial]
    bounds = compute_confidence_interval(result, all_groupings, time)
    low, high = metric.orient_interval(bounds) or (None, None)
    baseline, notes = compute_baseline(result, time, panel), []
    if index == len(plan) - 1 and (
        cause := explain_wide_interval(result, bounds, all_groupings, time)
    ):
        notes.append(f"The interval of {applied[-1].name!r} is wide because {cause}")
    score_step = ScoreStep(
        applied[-1].name,
        metric.sign * result.value,
        low,
        high,
        baseline=metric.sign * baseline.value,
        train_rows=round(sum(len(train) for train, _ in folds) / len(folds)),
        test_rows=len(np.unique(result.rows)),
        if_confirmed=applied[-1].if_confirmed,
        baseline_name=baseline.name,
    )
    return score_step, notes


def _rank_step_times(step: AblationStep, time: Array) -> AblationStep:
    """Replace each time by its rank, and `known_at` by the rank of the last time up to it."""
    known_at = step.known_at
    if known_at is not None:
        known_at = np.searchsorted(np.unique(time), known_at, side="right") - 1.0
    return replace(step, time=rank_times(time), known_at=known_at)


def _get_usable_folds(folds: Sequence[Fold] | None, keys: FoldKeys, target: Target) -> list[Fold]:
    """Return the folds with test rows and a non-constant training target."""
    if folds is None:
        classes = None if target.classes is None else target.truth
        folds = keys.make_folds(DEFAULT_FOLD_COUNT, len(target.truth), classes)
    folds = [(np.asarray(train), np.asarray(test)) for train, test in folds]
    folds = [(train, test) for train, test in folds if len(train) and len(test)]
    if not folds:
        raise HeldoutError("the split leaves no training rows, or no test rows.")
    return target.filter_trainable_folds(folds)


def _needs_new_split(score_steps: Iterable[AblationStep]) -> bool:
    return any(
        step.groups is not None or step.time is not None or step.spatial for step in score_steps
    )


def _drop_none(arrays: Iterable[Array | None]) -> list[Array]:
    return [array for array in arrays if array is not None]


def _get_last_time(score_steps: Sequence[AblationStep]) -> Array | None:
    return next((step.time for step in reversed(score_steps) if step.time is not None), None)
