"""Signal handling for blocking native calls."""

from collections.abc import Callable
from threading import Event, Thread
from typing import TypeVar

Result = TypeVar("Result")


def run_interruptibly(function: Callable[[], Result], interrupt: Callable[[], object]) -> Result:
    """Call `function` in a worker thread, and `interrupt` it if a signal raises in this one."""
    results: list[Result] = []
    errors: list[BaseException] = []
    done = Event()

    def run() -> None:
        try:
            results.append(function())
        except BaseException as error:
            errors.append(error)
        finally:
            done.set()

    worker = Thread(target=run, daemon=True)
    try:
        worker.start()
        while not done.wait(0.1):
            pass
    finally:
        while worker.is_alive() and not done.is_set():
            interrupt()
            done.wait(0.05)
    if errors:
        raise errors[0]
    return results[0]
