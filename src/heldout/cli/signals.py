"""Orderly shutdown on SIGTERM."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGTERM_EXIT_STATUS = 128 + signal.SIGTERM


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into `SystemExit`, so that temporary files are removed.

    A handler that is already installed, such as a traced script's, is kept.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def handle_signal(*_: object) -> None:
        # `timeout` sends the signal twice, and the second must not abort the cleanup.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.exit(_SIGTERM_EXIT_STATUS)

    signal.signal(signal.SIGTERM, handle_signal)
    try:
        yield
    finally:
        # An interrupted DuckDB query replaces the `SystemExit` with an error of its own.
        if signal.getsignal(signal.SIGTERM) == signal.SIG_IGN:
            sys.exit(_SIGTERM_EXIT_STATUS)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
