"""Handles hook events by updating the tracker. Imported once the program has loaded NumPy."""

import ast
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from heldout.code import catalogue
from heldout.code.catalogue import operations
from heldout.code.runtime import assignments, dispatch
from heldout.code.runtime import loop_tracking as loops
from heldout.code.runtime.accounting import UNKNOWN_MODEL, UNKNOWN_ROWS
from heldout.code.runtime.adapters.datasets import make_batch_recorder
from heldout.code.runtime.calls import CallPlan, TracedCall
from heldout.code.runtime.data_roles import record_argument_roles
from heldout.code.runtime.hooks import OperationHook, get_function_switches
from heldout.code.runtime.observer import HookObserver, is_modelling_function
from heldout.code.runtime.sampling import is_muted
from heldout.code.runtime.tracker import LineageTracker

Iterables = list[loops.ResolvedIterable]

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MAX_TABLE_IDS = 10_000


class HookHandler:
    """Has one method for each event of an `OperationHook`."""

    def __init__(self, observer: HookObserver) -> None:
        self.observer, measure = observer, observer.measure_impact
        self.tracker = LineageTracker(
            observer.untracked, observer.counters, measure_score_impact=measure
        )

    def plan_call(
        self, hook: OperationHook, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], Callable[[Any], Any]] | None:
        """Return the arguments to call with, and a function to pass the result through."""
        call = TracedCall.from_function(hook.site, function, args, kwargs)
        call.syntax_index, call.is_listed_evaluation = hook.syntax_index, hook.is_listed_evaluation
        if switches := get_function_switches(function):
            call.is_user_function = True
            record_argument_roles(self.tracker, call)
            self.tracker.interned.bind_arguments(call)
            inputs = self.tracker.iter_inputs(call.operands, call.site, 1)
            if any(type(value) is not list for value, _ in inputs):
                for switch in switches:
                    switch.resume_tracing()
        if call.package in operations.WORKER_PACKAGES:
            self._record_worker_function(call)
        evaluation_count = len(self.tracker.graph.evaluations)
        plan = dispatch.plan_call(self.tracker, call)
        if len(hook.table_ids) < _MAX_TABLE_IDS:
            hook.table_ids.update(id(value) for value in args if self.observer.has_rows(value))
        if call.is_listed_evaluation and not _is_traced_inside(call):
            plan = self._add_accounting(call, plan, evaluation_count)
        if plan is None:
            return None
        has_table = any(type(value) is not list for value, _ in call.tables)
        if has_table or call.name in operations.MODELLING_NAMES:
            self.observer.activity += 1
        finish = partial(self._finish_call, call, plan)
        if plan.opaque:
            self.observer.suspend_during(finish)
        elif plan.traced_hooks:
            self.observer.restrict_during(finish, plan.traced_hooks)
        return plan.arguments or args, finish

    def _add_accounting(self, call: TracedCall, plan: CallPlan | None, offset: int) -> CallPlan:
        """Extend `plan` to list the call as unknown if it records no evaluation."""
        tracker = self.tracker

        def record_outcome(result: Any) -> Any:
            replacement = plan and plan.record(result)
            if not call.is_accounted and len(tracker.graph.evaluations) == offset:
                model = call.function if call.owner is None else call.owner
                is_known = tracker.registry[model].fit is not None
                tracker.ledger.record_failure(call, UNKNOWN_ROWS if is_known else UNKNOWN_MODEL)
            return replacement

        return plan._replace(record=record_outcome) if plan else CallPlan(record_outcome)

    def _finish_call(self, call: TracedCall, plan: CallPlan, result: Any) -> Any:
        replacement = self.observer.call_guarded(call.site, plan.record, result)
        if plan.replaces_result and replacement is not None:
            return replacement
        return plan.restore(result) if plan.restore else result

    def _record_worker_function(self, call: TracedCall) -> None:
        for function in (*call.args[:1], *map(call.kwargs.get, ("target", "func"))):
            if (switches := get_function_switches(function)) or is_modelling_function(function):
                self.observer.worker_switches[call.site] = switches[:1]

    def record_operand(self, hook: OperationHook, part: str, value: Any) -> Any:
        return assignments.capture_operand(self.tracker, hook, part, value)

    def record_store(self, hook: OperationHook, parts: dict[str, Any]) -> None:
        self.observer.activity += assignments.track_assignment(self.tracker, hook, parts)

    def record_iterable(self, hook: OperationHook, index: int, value: Any) -> Any:
        syntax = hook.detail[0].iterables[index]
        return loops.resolve_iterable(self.tracker, _make_loop_call(hook), syntax, value)

    def wrap_iterable(self, hook: OperationHook, iterables: Iterables, iterable: Any) -> Any:
        switch = hook.detail[1]
        batches = next((resolved.batches for resolved in iterables if resolved.batches), None)
        if switch.sampler and (batches or type(iterable) is range):
            switch.sampler.record_iterable(batches or iterable, is_loader=bool(batches))
        if batches:
            if isinstance(hook.site.node, _COMPREHENSIONS):
                switch.trace_briefly()
            elif switch.sampler:
                switch.reset()
            record_batch = make_batch_recorder(self.tracker, batches)
            return self._map_items(hook, record_batch, iterable, lambda: True)
        if switch.is_exhausted:
            switch.trace_briefly()
        record = loops.make_item_recorder(self.tracker, _make_loop_call(hook, iterable), iterables)
        return record and self._map_items(
            hook, record, iterable, lambda: not (switch.strip or is_muted())
        )

    def wrap_unpacking(self, hook: OperationHook, value: Any) -> Iterator[Any] | None:
        record = loops.make_unpack_recorder(self.tracker, _make_loop_call(hook), value)
        return record and self._map_items(hook, record, value, lambda: True)

    def _map_items(
        self, hook: OperationHook, record: Any, items: Any, is_enabled: Callable[[], bool]
    ) -> Iterator[Any]:
        def pass_item(item: Any) -> Any:
            if is_enabled():
                self.observer.call_guarded(hook.site, record, item)
            return item

        return map(pass_item, items)

    def record_accumulator(
        self, hook: OperationHook, iterables: Iterables, index: int, *values: Any
    ) -> None:
        loop, switch, sites = hook.detail
        call = replace(_make_loop_call(hook), site=sites[index])
        if switch.sampler and switch.sampler.was_sampled:
            loops.record_accumulated_scores(self.tracker, call, iterables, values[0])
        else:
            loops.record_accumulator(
                self.tracker, call, loop.accumulators[index], iterables, *values
            )

    def record_comprehension(self, hook: OperationHook, iterables: Iterables, result: Any) -> None:
        call = _make_loop_call(hook)
        loops.record_comprehension(self.tracker, call, hook.detail[0], iterables, result)

    def release_value(self, hook: OperationHook, value: Any) -> None:
        self.tracker.registry.remove(id(value))


def _is_traced_inside(call: TracedCall) -> bool:
    """Return whether the callee is the program's own code, or is in the standard library."""
    if call.is_user_function:
        return catalogue.lookup_user_entry(call.function.__module__, call.name) is None
    is_user_callable = get_function_switches(getattr(type(call.function), "__call__", None))  # noqa: B004
    return bool(is_user_callable) or (
        call.package in sys.stdlib_module_names and call.package != "__main__"
    )


def _make_loop_call(hook: OperationHook, *args: Any) -> TracedCall:
    index = hook.syntax_index
    return TracedCall(hook.site, None, "getitem", "builtins", None, args, {}, syntax_index=index)
