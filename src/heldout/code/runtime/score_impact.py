"""Measures the score impact of a leak by refitting its step and the model inside the split."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from heldout.code.graph import Evaluation
from heldout.code.graph.sites import Site
from heldout.code.runtime.records import LabelSnapshot
from heldout.code.runtime.row_identity import RowIds
from heldout.code.runtime.values import take_rows
from heldout.core.report import Finding, Report, Scores, ScoreStep, Unchecked
from heldout.rules.fit_before_split import FIT_BEFORE_SPLIT
from heldout.rules.labels_before_split import LABELS_BEFORE_SPLIT
from heldout.rules.refit_on_test import REFIT_ON_TEST
from heldout.rules.resample_before_split import RESAMPLE_BEFORE_SPLIT

if TYPE_CHECKING:
    from heldout.code.runtime.tracker import LineageTracker
    from heldout.code.runtime.value_state import ValueState

_REPLAYABLE_RULES = (FIT_BEFORE_SPLIT, LABELS_BEFORE_SPLIT, RESAMPLE_BEFORE_SPLIT, REFIT_ON_TEST)
_MAX_REPLAYED_FOLDS = 10


def clone_unfitted(estimator: Any) -> Any:
    if not hasattr(estimator, "get_params"):
        return None
    from sklearn.base import clone

    return clone(estimator)


@dataclass(frozen=True)
class TransformChain:
    """Describes a value as `rows` of `raw` after `steps`, with no other modification.

    Predictions also have the model's `method`, and the `key` that selected a column of them.
    """

    raw: Any
    rows: RowIds
    steps: tuple[tuple[Any, Site], ...] = ()
    method: str | None = None
    key: Any = ...

    @classmethod
    def start(cls, tracker: LineageTracker, value: Any, state: ValueState) -> TransformChain | None:
        return cls(copy.copy(value), state.ids) if tracker.measure_score_impact else None

    def append_step(self, step: Any, site: Site) -> TransformChain | None:
        clone = None if self.method else clone_unfitted(step)
        return None if clone is None else replace(self, steps=(*self.steps, (clone, site)))

    def with_column_key(self, key: Any) -> TransformChain | None:
        return replace(self, key=key) if self.method and self.key is ... else None

    def make_scorer(
        self, metric: Callable[..., Any], keywords: dict[str, Any]
    ) -> Callable[..., Any]:
        options = {name: value for name, value in keywords.items() if not name.startswith("y_")}
        method, key = str(self.method), self.key
        return lambda model, X, y: metric(y, getattr(model, method)(X)[key], **options)

    def select_rows(self, rows: RowIds, labels: LabelSnapshot) -> tuple[Any, Any]:
        """Return the raw features and the labels of the non-synthetic `rows`."""
        ids = rows.array[np.isin(rows.array, self.rows.array)]
        features = take_rows(self.raw, _find_row_indices(ids, self.rows))
        return features, labels.values[_find_row_indices(ids, labels.rows)]


def _find_row_indices(ids: Any, rows: RowIds) -> Any:
    order = np.argsort(rows.array)
    return order[rows.array[order].searchsorted(ids)]


def add_score_impact(report: Report, tracker: LineageTracker) -> Report:
    findings, unchecked, scores = [], list(report.unchecked), report.scores
    for finding in report.findings:
        if finding.severity != "note" and any(
            finding.rule == rule.id for rule in _REPLAYABLE_RULES
        ):
            try:
                impact = _measure_impact(finding, tracker)
                reason = "only an estimator whose output goes straight to the model can be replayed"
            except Exception as error:
                impact, reason = None, f"the replay failed with {type(error).__name__}"
            if impact is None:
                unchecked.append(Unchecked("price", f"No price: {reason}.", finding.location))
            else:
                original, refitted = (step.value for step in impact.steps)
                summary = f"{impact.metric} is {refitted:.3f}, not {original:.3f}"
                message = f"{finding.message} Refitted inside the split, {summary}."
                finding, scores = replace(finding, message=message), scores or impact
        findings.append(finding)
    return replace(report, findings=tuple(findings), unchecked=tuple(unchecked), scores=scores)


def _measure_impact(finding: Finding, tracker: LineageTracker) -> Scores | None:
    candidates = [e for e in tracker.graph.evaluations if _is_replayable(e, finding, tracker)]
    # A cross-validation loop evaluates at one site, on different rows in each fold.
    by_rows = {id(e.rows): e for e in candidates[::-1] if e.site == candidates[0].site}
    if not (evaluations := list(by_rows.values())[:_MAX_REPLAYED_FOLDS]):
        return None
    with warnings.catch_warnings(action="ignore"):
        refitted = np.mean([score for e in evaluations for score in _replay_scores(e, tracker)])
    records = [tracker.score_records[evaluation] for evaluation in evaluations]
    original, metric = np.mean([record.value or 0.0 for record in records]), records[0].metric
    steps = (
        ScoreStep("as given", float(original)),
        ScoreStep("refitted inside the split", float(refitted)),
    )
    is_loss = metric.endswith(("error", "loss", "deviance")) and not metric.startswith("neg_")
    return Scores(metric, None, steps, not is_loss, evaluations[0].fit.entry.name)


def _is_replayable(evaluation: Evaluation, finding: Finding, tracker: LineageTracker) -> bool:
    training = tracker.fit_records.get(evaluation.fit)
    if not (training and training.transform_chain and training.labels):
        return False
    if not ((record := tracker.score_records.get(evaluation)) and record.transform_chain):
        return False
    if training.model is None or record.value is None or not (record.scorer and record.labels):
        return False
    steps = training.transform_chain.steps + record.transform_chain.steps
    held_out = record.folds if evaluation.folds else evaluation.rows - training.labels.rows
    return bool(held_out) and any(site.location == finding.location for _, site in steps)


def _replay_scores(evaluation: Evaluation, tracker: LineageTracker) -> Iterator[float]:
    training, record = tracker.fit_records[evaluation.fit], tracker.score_records[evaluation]
    assert training.transform_chain and training.labels  # noqa: PT018
    assert record.transform_chain and record.labels and record.scorer  # noqa: PT018
    for train, test in record.folds or [(training.labels.rows, record.labels.rows)]:
        X, y = training.transform_chain.select_rows(train, training.labels)
        X_test, y_test = record.transform_chain.select_rows(test, record.labels)
        for step in (clone_unfitted(step) for step, _ in training.transform_chain.steps):
            if hasattr(step, "fit_resample"):
                X, y = step.fit_resample(X, y)
            else:
                X, X_test = step.fit_transform(X, y), step.transform(X_test)
        yield record.scorer(clone_unfitted(training.model).fit(X, y), X_test, y_test)
