"""Decides which passes of a training loop are traced.

A loop that runs a network is traced for as long as its passes reach new rows. It is then muted:
its operations run without tracking, except one that has rarely run (a validation branch) or that
receives a new table or loader. So every statement is traced, at a cost that does not grow with the
number of steps.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from threading import get_ident

# The number of executions for which an operation or a loop is traced, even in a muted pass.
MIN_TRACED_EXECUTIONS = 3
# The number of passes without new rows after which a loop is muted: at first, and once it is known.
_INITIAL_STALE_PASSES = 20
_REPEATED_STALE_PASSES = 2

MUTED_THREADS: set[int] = set()


@dataclass(slots=True)
class PassCounters:
    """`forward_count` counts traced forward passes, and `progress` those that reached new rows."""

    forward_count: int = 0
    progress: int = 0


@dataclass(slots=True)
class _LoopExecution:
    """`was_muted` is the state to restore, and `is_skipped` means that an outer loop is muted."""

    was_muted: bool
    is_skipped: bool
    stale_limit: int
    forward_count: int
    progress: int
    stale_count: int = 0
    is_sampled: bool = False


_EXECUTIONS: defaultdict[int, list[_LoopExecution]] = defaultdict(list)


def is_muted() -> bool:
    return get_ident() in MUTED_THREADS


def is_in_sampled_loop() -> bool:
    return any(execution.is_sampled for execution in _EXECUTIONS[get_ident()])


def set_muted(muted: bool) -> None:
    (MUTED_THREADS.add if muted else MUTED_THREADS.discard)(get_ident())


def resume_tracing() -> None:
    """Trace all running loops of this thread again, because new data has reached one."""
    set_muted(False)
    for execution in _EXECUTIONS[get_ident()]:
        execution.was_muted = execution.is_skipped = False
        execution.stale_count = 0


class LoopSampler:
    """The sampling state of one `for` or `while` statement."""

    def __init__(self) -> None:
        self.traced_count = 0
        self.has_settled = self.has_loader = False
        # Whether the latest execution ran inside a muted pass, and whether it muted its own passes.
        self.was_skipped = self.was_sampled = False
        self._iterables: set[Hashable] = set()

    def start(self, counters: PassCounters) -> None:
        was_muted = is_muted()
        is_skipped = was_muted and self.traced_count >= MIN_TRACED_EXECUTIONS
        self.traced_count += not is_skipped
        limit = _REPEATED_STALE_PASSES if self.has_settled else _INITIAL_STALE_PASSES
        execution = _LoopExecution(
            was_muted, is_skipped, limit, counters.forward_count, counters.progress
        )
        _EXECUTIONS[get_ident()].append(execution)
        set_muted(is_skipped)

    def stop(self) -> None:
        if executions := _EXECUTIONS[get_ident()]:
            execution = executions.pop()
            self.was_skipped, self.was_sampled = execution.is_skipped, execution.is_sampled
            set_muted(execution.was_muted)

    def record_iterable(self, key: Hashable, *, is_loader: bool) -> None:
        """Record the loader or the range of this execution. A new one is traced."""
        is_new = key not in self._iterables
        if executions := _EXECUTIONS[get_ident()]:
            if is_new and is_loader and is_muted():
                resume_tracing()
            if is_loader:
                executions[-1].stale_limit, executions[-1].is_sampled = _REPEATED_STALE_PASSES, True
            elif is_new and isinstance(key, range) and self.has_settled:
                # The new rows of a longer range come after the rows that are already known.
                executions[-1].stale_limit = min(len(key), 10_000)
        if is_loader or self.has_settled or len(self._iterables) < 8:
            self._iterables.add(key)
        self.has_loader |= is_loader

    def begin_pass(self, counters: PassCounters) -> bool:
        """Mute or unmute the next pass. Return whether the loop is sampled."""
        if not (executions := _EXECUTIONS[get_ident()]):
            return False
        execution = executions[-1]
        if execution.is_skipped:
            return self.has_settled
        if not execution.is_sampled and execution.forward_count == counters.forward_count:
            return False
        execution.is_sampled = True
        if execution.progress != counters.progress:
            execution.progress, execution.stale_count = counters.progress, 0
        is_settled = execution.stale_count >= execution.stale_limit
        execution.stale_count += 1
        self.has_settled |= is_settled
        set_muted(is_settled)
        return True
