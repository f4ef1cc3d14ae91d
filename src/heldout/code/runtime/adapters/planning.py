"""Selects the adapter for a call."""

from heldout.code.runtime.adapters import checkpoints, datasets, huggingface, networks, trainers
from heldout.code.runtime.calls import CallPlan, TracedCall
from heldout.code.runtime.tracker import LineageTracker

_PLANNERS = (
    networks.plan_network_call,
    checkpoints.plan_checkpoint_call,
    trainers.plan_trainer_call,
    datasets.plan_dataset_call,
    huggingface.plan_dataset_call,
)


def plan_framework_call(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    for planner in _PLANNERS:
        if plan := planner(tracker, call):
            return plan
    return None
