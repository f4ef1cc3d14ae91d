"""Timing helpers. Contenders are interleaved, so that noise affects them equally."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

HELDOUT = str(Path(sys.executable).with_name("heldout"))

# A child's peak memory starts at its parent's, so commands are started by this small process.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_DUP2, 2, 1)]
pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(pid, 0)
seconds, cpu = time.perf_counter() - start, used.ru_utime + used.ru_stime
print(seconds, cpu, used.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float | None = None


def time_command(*arguments: object, exit_codes: Sequence[int] = (0, 1)) -> Callable[[], Timing]:
    """Return a timer for a subprocess, which must exit with one of `exit_codes`."""

    def measure() -> Timing:
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        process = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        *timing, status = map(float, process.stdout.split())
        if status not in exit_codes or "Traceback (most recent" in process.stderr:
            raise RuntimeError(f"{arguments} exited with {status:.0f}:\n{process.stderr[-2000:]}")
        return Timing(*timing)

    return measure


def time_call(function: Callable[[], object]) -> Callable[[], Timing]:
    """Return a timer for an in-process call of `function`."""

    def measure() -> Timing:
        start, cpu_start = time.perf_counter(), time.process_time()
        function()
        return Timing(time.perf_counter() - start, time.process_time() - cpu_start)

    return measure


def compare_timings(
    contenders: Mapping[str, Callable[[], Timing]], repeats: int = 3
) -> dict[str, Timing]:
    """Return each contender's fastest timing out of `repeats` runs."""
    repetitions = [
        {name: measure() for name, measure in contenders.items()} for _ in range(repeats)
    ]
    return {
        name: min((t[name] for t in repetitions), key=lambda timing: timing.seconds)
        for name in contenders
    }


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header)):
        print("| " + " | ".join(row) + " |")
    for row in rows:
        cells = (f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
