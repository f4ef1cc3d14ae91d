"""Selects the tracking logic for each traced call."""

from functools import partial
from types import GeneratorType
from typing import Any

from heldout.code import catalogue
from heldout.code.catalogue import operations
from heldout.code.graph.lineage import NO_TAINTS, drop_origins
from heldout.code.runtime import estimators, files, propagation
from heldout.code.runtime.adapters.planning import plan_framework_call
from heldout.code.runtime.calls import CallPlan, TracedCall
from heldout.code.runtime.column_expressions import is_expression
from heldout.code.runtime.declared_calls import plan_declared_call
from heldout.code.runtime.hooks import iter_switches
from heldout.code.runtime.interned import is_interned
from heldout.code.runtime.modelling import plan_modelling_call
from heldout.code.runtime.samples import plan_sample_list
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import has_type

_TRACED_BUILTINS = catalogue.parse_names(
    """list dict zip sorted sum min max abs round float int extend append remove update get index
    copy sort"""
)
_GENERATOR_CONSUMERS = ("concat", "with_columns", "select", "agg")
_MIN_TABLE_LIST_LENGTH = 8


def plan_call(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    """Return the plan for `call`, or None if it needs no tracking."""
    if call.package in operations.DISPLAY_PACKAGES:
        return None
    if call.function is not getattr:
        if plan := plan_declared_call(tracker, call) or plan_framework_call(tracker, call):
            return plan
        if call.package == "builtins" and call.name not in _TRACED_BUILTINS:
            return None
        if call.package != "_operator" and (plan := plan_modelling_call(tracker, call)):
            return plan
        if call.is_user_function:
            return None
        if files.is_writer(call):
            return CallPlan(partial(files.record_write, tracker, call), opaque=True)
    if call.function is zip:
        return CallPlan(partial(_record_zip, tracker, call))
    if call.function is dict and not call.args:
        return None
    if type(call.get_argument(0)) is zip and id(call.args[0]) == tracker.last_zip[0]:
        call.inputs.append((None, ValueState.from_taints(tracker.last_zip[1])))
    if type(call.owner) is list and call.name in ("append", "remove"):
        return _record_column_choice(tracker, call)
    if type(call.get_argument(0)) is GeneratorType and call.name in _GENERATOR_CONSUMERS:
        return _plan_generator_consumer(tracker, call)
    if call.name == "getitem" and not _prepare_lookup(tracker, call):
        return None
    if plan := plan_sample_list(tracker, call):
        return plan
    is_constructor = call.name in operations.CONSTRUCTORS
    if is_constructor and call.args and not tracker.registry.get(call.args[0]):
        tracker.match_recent_lists(call.args[0])
    depth = 0 if call.function is getattr or _is_dict_lookup(call) else 2
    if type(call.owner) is dict and call.name == "get" and not tracker.registry.get(call.owner):
        return None
    is_lookup = call.name in ("index", "get")
    owner = [] if type(call.owner) in (list, dict) and not is_lookup else [call.owner]
    call.inputs += tracker.iter_inputs([*owner, *call.operands[1:]], call.site, depth)
    is_operator = call.package == "_operator" and call.name != "getitem"
    if tracker.interned and (is_operator or call.name in operations.SCALAR_OPERAND_CALLS):
        call.inputs += tracker.iter_interned_inputs(call)
    if fitted_state := next((state for _, state in call.inputs[:1] if state.fit), None):
        return _plan_fitted_access(tracker, call, fitted_state)
    if tracker.tuned_parameters and (
        taints := estimators.get_tuned_parameter_taints(tracker, call)
    ):
        call.inputs.append((None, ValueState.from_taints(taints)))
    is_untracked = not call.inputs and not any(map(is_expression, call.args))
    if is_untracked and call.package in ("_operator", "builtins") and not files.is_reader(call):
        return None
    switches = (s for callback in call.callbacks for s in iter_switches(callback.__code__))
    is_table_call = call.package in operations.FRAME_PACKAGES and call.name != "pipe"
    opaque = is_table_call and not any(switch.has_modelling_call for switch in switches)
    return CallPlan(propagation.prepare_call(tracker, call), opaque)


def _is_dict_lookup(call: TracedCall) -> bool:
    container = call.args[0] if call.name == "getitem" else call.owner
    return isinstance(container, dict) and call.name in ("get", "getitem")


def _record_column_choice(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    """Record a selection by a statistic, as in `if abs(correlation) > 0.1: keep.append(name)`."""
    if is_interned(call.get_argument(0)) and (taints := tracker.get_condition_taints(call)):
        previous = tracker.registry.get(call.owner) or ValueState()
        tracker.register(call.owner, ValueState.from_taints(previous.lineage.base_taints | taints))
    return None


def _record_zip(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    """Record the statistics that a `zip` carries, as in `dict(zip(names, importances))`."""
    states = (state for _, state in tracker.iter_inputs(call.args, call.site, 0))
    summaries = (k.taints for k in states if not k.rows or k.ids.has_only_kinds("summary"))
    tracker.last_zip = id(result), drop_origins(NO_TAINTS.union(*summaries))


def _plan_generator_consumer(tracker: LineageTracker, call: TracedCall) -> CallPlan:
    """Collect the generator's items during the call, then track them as a list argument."""
    items: list[Any] = []

    def collect_item(item: Any) -> Any:
        items.append(item)
        return item

    def record_result(result: Any) -> None:
        call.args = (items, *call.args[1:])
        call.inputs += tracker.iter_inputs(call.operands, call.site)
        propagation.track_result(tracker, call, result)

    return CallPlan(record_result, arguments=(map(collect_item, call.args[0]), *call.args[1:]))


def _prepare_lookup(tracker: LineageTracker, call: TracedCall) -> bool:
    """Return whether `value[key]` needs tracking; a lookup in a plain container does not."""
    value, key = call.args
    if has_type(value, "numpy", "RClass", "CClass"):
        call.name, call.package = "r_" if type(value).__name__ == "RClass" else "c_", "numpy"
    elif type(value) is list:
        if (state := tracker.registry.get(value)) and not state.rows:
            return type(key) is slice
        is_table = len(value) >= _MIN_TABLE_LIST_LENGTH and tracker.registry.get(value[0]) is None
        return type(key) is slice and is_table and bool(tracker.get_table_state(value, call.site))
    elif type(value) is dict:
        return tracker.registry.get(value) is not None
    return type(value) not in (tuple, str)


def _plan_fitted_access(
    tracker: LineageTracker, call: TracedCall, fitted_state: ValueState
) -> CallPlan | None:
    """Propagate a fitted estimator's taints to its attributes and nested estimators."""
    assert fitted_state.fit is not None
    value = call.inputs[0][0]
    if call.name in ("get_params", "set_params"):
        return None
    if value is call.owner and (call.function is not getattr or call.name.endswith("_")):
        call.inputs[0] = value, ValueState.from_taints(fitted_state.fit.fit_taints)
    may_return_part = value is call.owner or call.name in ("getitem", "clone", "deepcopy", "copy")

    def record_result(result: Any) -> None:
        if may_return_part:
            estimators.track_derived_estimator(tracker, call, fitted_state, result)
        propagation.track_result(tracker, call, result)

    return CallPlan(record_result, opaque=call.package in operations.ESTIMATOR_PACKAGES)
