"""Receives hook events, and keeps errors in the tracking code from reaching the program."""

import os
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from threading import get_ident
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from heldout.code.catalogue import operations
from heldout.code.graph import LineageGraph
from heldout.code.graph.sites import Site
from heldout.code.runtime.hooks import BlockSwitch, Hook, OperationHook
from heldout.code.runtime.sampling import PassCounters, is_in_sampled_loop

if TYPE_CHECKING:
    from heldout.code.runtime.hook_handler import HookHandler


PASS_LIMIT_REASON = "This loop or function was followed for its first"


class HookObserver:
    """Imports the handler lazily, because the program may configure NumPy before importing it."""

    def __init__(
        self,
        *,
        measure_impact: bool = False,
        import_context: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self.measure_impact, self._import_context = measure_impact, import_context
        self.activity, self.counters = 0, PassCounters()
        self.untracked: dict[Site, str] = {}
        self.worker_switches: dict[Site, list[BlockSwitch]] = {}
        self._suspended_switches: list[BlockSwitch] = []
        self._trainer_call: tuple[Callable[[], Any], tuple[str, ...]] = lambda: None, ()
        self._opaque: dict[int, Callable[[], Any]] = {}

    @contextmanager
    def activate(self) -> Iterator[None]:
        previous, Hook.observer = Hook.observer, self
        try:
            yield
        finally:
            Hook.observer = previous

    @cached_property
    def handler(self) -> "HookHandler":
        with self._import_context():
            from heldout.code.runtime.hook_handler import HookHandler

        return HookHandler(self)

    @property
    def is_started(self) -> bool:
        return "handler" in vars(self)

    def reset_switches(self) -> None:
        """Restore each block's pass budget, for a new cell or test."""
        while self._suspended_switches:
            self._suspended_switches.pop().reset()

    def clear_events(self) -> None:
        """Discard the recorded evaluations, and keep the state of live values."""
        self.untracked.clear()
        self.worker_switches.clear()
        if self.is_started:
            self.handler.tracker.graph = LineageGraph()
            self.handler.tracker.score_records.clear()
            self.handler.tracker.ledger.clear()

    def has_rows(self, value: Any) -> bool:
        state = self.handler.tracker.registry.get(value)
        return state is not None and state.lineage.rows is not None

    def dispatch_event(self, event: str, hook: OperationHook, *args: Any) -> Any:
        if not self.is_started and "numpy" not in sys.modules and "polars" not in sys.modules:
            return None
        if (opaque_call := self._opaque.get(get_ident())) and opaque_call() is not None:
            return None
        trainer_call, hook_names = self._trainer_call
        if trainer_call() is not None and not _is_inside_function(hook_names):
            return None
        return self.call_guarded(hook.site, lambda: getattr(self.handler, event)(hook, *args))

    def call_guarded(self, site: Site, function: Callable[..., Any], *args: Any) -> Any:
        """Call `function` with tracing suspended, and record any error as an untracked site."""
        thread_id = get_ident()
        previous = self._opaque.get(thread_id)
        marker = self._opaque[thread_id] = lambda: True
        try:
            return function(*args)
        except Exception as error:
            self.record_failure(site, error)
            return None
        finally:
            if self._opaque[thread_id] is marker:
                self._opaque[thread_id] = previous or (lambda: None)

    def suspend_during(self, call: object) -> None:
        """Suspend tracing in this thread until `call` is freed, when it has returned or raised."""
        self._opaque[get_ident()] = weakref.ref(call)

    def restrict_during(self, call: object, hook_names: tuple[str, ...]) -> None:
        """Trace only inside the functions `hook_names` until `call` is freed."""
        self._trainer_call = weakref.ref(call), hook_names

    def record_suspension(self, switch: BlockSwitch, *, exhausted: bool) -> None:
        self._suspended_switches.append(switch)
        if exhausted and switch.busy_count > 1 and not _is_called_per_batch():
            pass_count = switch.busy_count + switch.idle_count - 1
            self.untracked[switch.site] = (
                f"{PASS_LIMIT_REASON} {pass_count:,} passes only. "
                "`heldout lint` reads what the others do."
            )

    def record_failure(self, site: Site, error: Exception) -> None:
        print_debug_traceback(error)
        self.untracked[site] = f"This line could not be followed ({type(error).__name__})."


def _is_inside_function(names: tuple[str, ...]) -> bool:
    return any(frame.f_code.co_name in names for frame, _ in traceback.walk_stack(None))


def _is_called_per_batch() -> bool:
    """Return whether a step of a training loop or a loader is running, whose rows are known."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    is_in_loader = any(name.startswith(operations.BATCH_MODULES) for name in modules)
    return is_in_loader or is_in_sampled_loop() or _is_inside_function(operations.STEP_HOOKS)


def print_debug_traceback(error: Exception) -> None:
    if os.environ.get("HELDOUT_DEBUG"):
        traceback.print_exception(error, limit=-6)


def is_modelling_function(function: Any) -> bool:
    return (
        type(function) in (FunctionType, MethodType)
        and function.__name__ in operations.MODELLING_NAMES
    )
