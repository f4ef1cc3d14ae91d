"""Tracks metric functions, and attaches scores to their results."""

from typing import Any

from heldout.code.catalogue import operations
from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import NO_TAINTS, FitTaint, Lineage, Taints
from heldout.code.runtime import propagation
from heldout.code.runtime.accounting import UNKNOWN_PREDICTIONS
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.records import BatchTaint, ScoreRecord
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import is_number


def track_metric(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    inputs = list(tracker.iter_inputs(call.operands, call.site))
    scores = tracker.graph.record_metric(call.site, [get_scored_lineage(s) for _, s in inputs])
    if not scores.base_taints and call.name in operations.JOINT_STATISTICS:
        call.inputs += inputs
        return propagation.track_result(tracker, call, result)
    score_record = ScoreRecord(metric=call.name.removesuffix("_score"))
    truth, predicted = call.get_argument(0, "y_true"), call.get_argument(1, "y_pred", "y_score")
    prediction = tracker.registry.get(predicted)
    if prediction and prediction.lineage.get_taints(Evaluation):
        score_record.labels = tracker.snapshot_labels(truth, prediction.rows)
        if (chain := prediction.transform_chain) and chain.method:
            score_record.transform_chain = chain
            score_record.scorer = chain.make_scorer(call.function, call.kwargs)
    taints = NO_TAINTS.union(*(state.taints for _, state in inputs))
    if not scores.base_taints and _is_from_untraced_model(prediction, taints):
        tracker.ledger.record_failure(call, UNKNOWN_PREDICTIONS)
    scored = (taint for taint in taints if isinstance(taint, Evaluation) and taint.scored)
    return track_score(tracker, call, scores.add_taints(frozenset(scored)), result, score_record)


def get_scored_lineage(state: ValueState) -> Lineage:
    """Return the lineage of a metric's operand. Batches stand for all rows of their loader."""
    lineage = state.lineage
    return lineage._replace(rows=None) if lineage.get_taints(BatchTaint) else lineage


def track_score(
    tracker: LineageTracker, call: TracedCall, scores: Lineage, result: Any, record: ScoreRecord
) -> None:
    if is_number(result):
        record.value = float(result)
    for evaluation in scores.get_taints(Evaluation):
        tracker.score_records.setdefault(evaluation, record)
    tracker.register_summary(result, scores.base_taints, call.site)


def _is_from_untraced_model(predicted: ValueState | None, taints: Taints) -> bool:
    """Return whether `predicted` has an unknown model. A constant or raw column is a baseline."""
    if any(isinstance(taint, Evaluation) for taint in taints):
        return False
    if predicted is None or predicted.rows is None or predicted.ids.has_only_kinds("summary"):
        return False
    fit_taints = predicted.lineage.get_taints(FitTaint)
    fitting_steps = {"matrix product", *operations.JOINT_STATISTICS}
    return predicted.ids.has_only_kinds("unknown", "untracked") or any(
        taint.step in fitting_steps for taint in fit_taints
    )
