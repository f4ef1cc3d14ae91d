"""Objects that instrumented code calls: one hook per operation, and one switch per block.

Both are constants of the code object, so user namespaces gain no name. Each operation is started by
C code from the user's frame, so tracebacks, warnings, `super()`, `locals()` and `df.query("@x")`
see the same frames as under plain Python.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from threading import get_ident
from types import CodeType, FunctionType, MethodType
from typing import Any, ClassVar, Protocol

from heldout.code.graph.sites import Site
from heldout.code.runtime.sampling import (
    MIN_TRACED_EXECUTIONS,
    MUTED_THREADS,
    LoopSampler,
    PassCounters,
    resume_tracing,
    set_muted,
)
from heldout.code.runtime.syntax_index import SyntaxIndex

# The number of passes through a block after which it runs uninstrumented.
MAX_IDLE_PASSES = 50
MAX_BUSY_PASSES = 300
MAX_MODELLING_PASSES = 5000
BRIEF_PASSES = 2


class ObserverProtocol(Protocol):
    activity: int
    counters: PassCounters

    def has_rows(self, value: Any) -> bool: ...
    def dispatch_event(self, event: str, hook: "OperationHook", *args: Any) -> Any: ...
    def record_suspension(self, switch: "BlockSwitch", *, exhausted: bool) -> None: ...
    def record_failure(self, site: Site, error: Exception) -> None: ...


class Hook(bytearray):
    """Base class. It pickles and marshals as empty `bytes`, whose `strip` attribute is truthy.

    A function that is saved or sent to a worker therefore runs uninstrumented, without heldout.
    """

    __slots__ = ("site",)
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__
    __ne__ = object.__ne__

    observer: ClassVar[ObserverProtocol | None] = None

    def __init__(self, site: Site) -> None:
        self.site = site

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return bytes, ()


class BlockSwitch(Hook):
    """Selects the original block (if `strip` is true) or its instrumented copy.

    A loop statement has a `sampler`. A block that runs a network stays instrumented.
    """

    __slots__ = ("__dict__", "strip")  # `strip` is read in every pass of a hot loop.

    def __init__(self, site: Site, has_modelling_call: bool) -> None:
        super().__init__(site)
        self.strip: bool = False  # type: ignore[assignment]
        self.has_modelling_call, self.is_disabled = has_modelling_call, False
        self.sampler: LoopSampler | None = None
        self.remaining_passes: int | None = None
        self.idle_count = self.busy_count = self.activity = self.forward_count = 0
        self.runs_network = False

    def start_loop(self) -> None:
        if self.sampler and Hook.observer:
            self.sampler.start(Hook.observer.counters)

    def stop_loop(self) -> None:
        if self.sampler and Hook.observer:
            self.sampler.stop()

    def enter(self) -> None:
        observer = Hook.observer
        if self.remaining_passes is not None:
            self.remaining_passes -= 1
            self.strip = self.remaining_passes <= 0
            return
        if observer and self._is_network_pass(observer.counters):
            self.activity, self.idle_count = observer.activity, 0
            return
        if observer and observer.activity != self.activity:
            self.activity, self.idle_count = observer.activity, 0
            self.busy_count += 1
        else:
            self.idle_count += 1
        if self.has_modelling_call:
            self.strip = exhausted = self.busy_count + self.idle_count > MAX_MODELLING_PASSES
        else:
            exhausted = self.busy_count > MAX_BUSY_PASSES
            self.strip = exhausted or self.idle_count > MAX_IDLE_PASSES
        if self.strip and observer:
            observer.record_suspension(self, exhausted=exhausted)

    def _is_network_pass(self, counters: PassCounters) -> bool:
        if self.sampler and self.sampler.begin_pass(counters):
            return True
        if not (MUTED_THREADS and get_ident() in MUTED_THREADS):
            self.runs_network = counters.forward_count != self.forward_count
            self.forward_count = counters.forward_count
        return self.runs_network

    def disable(self) -> None:
        """Run the block as written, because its effect is known without tracing."""
        self.strip = self.is_disabled = True

    def reset(self) -> None:
        self.strip, self.idle_count, self.busy_count, self.remaining_passes = False, 0, 0, None

    @property
    def is_exhausted(self) -> bool:
        return self.busy_count > MAX_BUSY_PASSES and not self.has_modelling_call

    def trace_briefly(self) -> None:
        """Trace `BRIEF_PASSES` passes of a restarted loop, as a sample of the others."""
        self.strip, self.remaining_passes = False, BRIEF_PASSES

    def resume_tracing(self) -> None:
        """Trace an idle block again, because tracked data is about to reach it."""
        is_idle = self.strip and not (self.has_modelling_call or self.is_disabled)
        if is_idle and self.busy_count <= MAX_BUSY_PASSES:
            self.strip, self.idle_count = False, 0
            self.busy_count += 1


def iter_switches(code: CodeType) -> Iterator[BlockSwitch]:
    for constant in code.co_consts:
        if isinstance(constant, BlockSwitch):
            yield constant
        elif isinstance(constant, CodeType):
            yield from iter_switches(constant)


def get_function_switches(function: Any) -> list[BlockSwitch]:
    """Return the switches of an instrumented function or method; otherwise an empty list."""
    function = function.__func__ if type(function) is MethodType else function
    return list(iter_switches(function.__code__)) if type(function) is FunctionType else []


def is_instrumented(code: CodeType) -> bool:
    return any(True for _ in iter_switches(code))


class OperationHook(Hook):
    """`detail` holds an operator's function, a store's kind, or a loop's syntax and switch."""

    __slots__ = (
        "detail",
        "is_listed_evaluation",
        "pending_parts",
        "syntax_index",
        "table_ids",
        "traced_count",
    )

    def __init__(self, site: Site, syntax_index: SyntaxIndex, detail: Any = None) -> None:
        super().__init__(site)
        self.syntax_index, self.detail = syntax_index, detail
        self.pending_parts: dict[int, dict[Any, Any]] = {}
        self.is_listed_evaluation, self.traced_count = False, 0
        # The `id` of each table that a traced execution has received.
        self.table_ids: set[int] = set()

    def prepare_call(self, function: Any, /, *args: Any, **kwargs: Any) -> Callable[[], Any]:
        """Return a callable without arguments that performs the call from the user's frame."""
        is_muted = MUTED_THREADS and get_ident() in MUTED_THREADS
        if not is_muted or self._needs_tracing(args):
            self.traced_count += 1
            plan = self._dispatch("plan_call", function, args, kwargs)
            if not plan and get_ident() in MUTED_THREADS and get_function_switches(function):
                # A function that a settled loop rarely calls is traced in full.
                set_muted(False)
                plan = args, _mute_after_call
            if plan:
                arguments, finish = plan
                start = partial(operator.call, function, *arguments, **kwargs)
                return map(finish, map(operator.call, [start])).__next__
        if type(function) in (FunctionType, MethodType):
            # On Python 3.11, `operator.call` counts towards the recursion limit.
            return partial(function, *args, **kwargs)
        return partial(operator.call, function, *args, **kwargs)

    def _needs_tracing(self, args: tuple[Any, ...]) -> bool:
        """Return whether this execution in a muted pass may add information."""
        if self.traced_count < MIN_TRACED_EXECUTIONS:
            return True
        for value in args if self.table_ids else ():
            if id(value) not in self.table_ids and Hook.observer and Hook.observer.has_rows(value):
                resume_tracing()
                return True
        return False

    def prepare_operator(self, *operands: Any) -> Callable[[], Any]:
        return self.prepare_call(self.detail, *operands)

    def record_operand(self, part: str, value: Any) -> Any:
        """Record the target, key or value of `target[key] = value`, and return it unchanged."""
        self._get_parts()[part] = self._notify("record_operand", part, value)
        return value

    def record_unpacked_operand(self, index: int, values: Any) -> Any:
        """Record `values[index]` as the value to be stored, and return `values`."""
        is_sequence = issubclass(type(values), tuple | list) and index < len(values)
        self.record_operand("value", values[index] if is_sequence else values)
        return values

    def record_store(self) -> None:
        self._notify("record_store", self.pending_parts.pop(get_ident(), {}))
        self.traced_count += 1

    def record_iterable(self, index: int, value: Any) -> Any:
        """Record one of a loop's iterables, and return it unchanged."""
        self._get_parts()[index] = self._notify_loop("record_iterable", index, value)
        return value

    def wrap_iterable(self, iterable: Any) -> Any:
        items = self._notify_loop("wrap_iterable", self._get_iterables(), iterable)
        return iterable if items is None else items

    def wrap_unpacking(self, value: Any) -> Any:
        items = self._notify("wrap_unpacking", value)
        self.traced_count += 1
        return value if items is None else items

    def record_accumulator(self, index: int, *values: Any) -> None:
        if not ((sampler := self.detail[1].sampler) and sampler.was_skipped):
            self._dispatch("record_accumulator", self._get_iterables(), index, *values)

    def record_comprehension(self, result: Any) -> Any:
        self._notify("record_comprehension", self._get_iterables(), result)
        self.traced_count += 1
        return result

    def release_value(self, value: Any) -> Any:
        self._dispatch("release_value", value)
        return value

    def _get_parts(self) -> dict[Any, Any]:
        return self.pending_parts.setdefault(get_ident(), {})

    def _get_iterables(self) -> list[Any]:
        return list(filter(None, self._get_parts().values()))

    def _notify(self, event: str, *args: Any) -> Any:
        is_muted = MUTED_THREADS and get_ident() in MUTED_THREADS
        if is_muted and self.traced_count >= MIN_TRACED_EXECUTIONS:
            return None
        return self._dispatch(event, *args)

    def _notify_loop(self, event: str, *args: Any) -> Any:
        """A loader is always resolved, because it may be a new one."""
        if (sampler := self.detail[1].sampler) is None:
            return self._notify(event, *args)
        is_traced = sampler.has_loader or get_ident() not in MUTED_THREADS
        return self._dispatch(event, *args) if is_traced else None

    def _dispatch(self, event: str, *args: Any) -> Any:
        return Hook.observer.dispatch_event(event, self, *args) if Hook.observer else None


def _mute_after_call(result: Any) -> Any:
    set_muted(True)
    return result
