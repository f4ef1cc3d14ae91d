"""Tracks the rows that a fit scores during training, and the model selection on them."""

from collections.abc import Iterable, Iterator
from typing import Any

from heldout.code.graph import DataRole, Evaluation, Fit
from heldout.code.graph.lineage import Lineage
from heldout.code.runtime.accounting import UNKNOWN_ROWS
from heldout.code.runtime.calls import Arguments, TracedCall
from heldout.code.runtime.introspection import resolve_instance_entry
from heldout.code.runtime.model_inputs import resolve_model_input
from heldout.code.runtime.row_identity import drop_row_order
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.values import get_shape


def track_eval_sets(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, fit: Fit
) -> None:
    eval_sets = list(_iter_eval_sets(arguments))
    # Without an `eval_set`, the call only trains.
    call.is_accounted = True
    for index, value in enumerate(eval_sets, 1):
        if (data := resolve_model_input(tracker, call, value)) is None:
            tracker.ledger.record_failure(call, UNKNOWN_ROWS)
            continue
        is_monitored = index == len(eval_sets) or arguments.has_trait("monitors-every-eval-set")
        is_selection = is_monitored and uses_early_stopping(tracker, call.owner, arguments)
        record_validation(tracker, call, fit, data.lineage, is_selection=is_selection)


def record_validation(
    tracker: LineageTracker,
    call: TracedCall,
    fit: Fit,
    data: Lineage,
    *,
    is_selection: bool,
    role: DataRole | None = None,
) -> Lineage:
    scores = tracker.graph.record_score(call.site, fit, drop_row_order(data), is_eval_set=True)
    if role:
        tracker.graph.roles.update(dict.fromkeys(scores.get_taints(Evaluation), role))
    if is_selection:
        tracker.graph.record_selection(call.site, "early stopping", scores)
    return scores


def _iter_eval_sets(arguments: Arguments) -> Iterator[Any]:
    """Yield the features of each set. A set is a table, a data set or a (features, labels) pair."""
    if (tables := arguments.get("eval_features")) is not None:
        yield from tables if type(tables) is tuple else [tables]
    if (value := arguments.get("eval_set")) is None:
        return
    items = value if type(value) is list and not get_shape(value) else [value]
    is_pair = len(items) == 2 and all(map(get_shape, items)) and len(get_shape(items[1])) == 1
    for item in items[:1] if is_pair else items:
        yield item[0] if type(item) is tuple or (type(item) is list and len(item) == 2) else item


def uses_early_stopping(tracker: LineageTracker, model: Any, arguments: Arguments) -> bool:
    callbacks = arguments.get("callbacks") or getattr(model, "__dict__", {}).get("callbacks")
    return arguments.has_trait("early-stopping") or has_selecting_callback(tracker, callbacks)


def has_selecting_callback(tracker: LineageTracker, callbacks: Iterable[Any] | None) -> bool:
    """Return whether a callback stops training or keeps a checkpoint by a validation score."""
    for callback in callbacks if type(callbacks) in (list, tuple) and callbacks else [callbacks]:
        entry = tracker.registry[callback].entry or resolve_instance_entry(callback)
        monitor = str(getattr(callback, "monitor", ""))
        is_training_metric = monitor.startswith("train") or monitor in ("loss", "accuracy")
        if entry and entry.role == "early-stopping" and not is_training_metric:
            return True
    return False
