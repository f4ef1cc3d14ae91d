"""Progress on standard error, so that standard output holds only the result."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from heldout.core.early_findings import subscribe_to_early_findings
from heldout.core.progress import subscribe_to_progress
from heldout.core.report import Finding
from heldout.core.text import escape_unprintable

# Work that ends sooner shows nothing and does not import Rich.
_SPINNER_DELAY_SECONDS = 0.4
_LOG_INTERVAL_SECONDS = 10.0
_ERASE_LINE = "\r\x1b[2K"


@contextmanager
def show_progress(*, show_findings: bool = False) -> Iterator[None]:
    """Show progress messages: with a spinner on a terminal, otherwise as periodic log lines.

    With `show_findings`, findings that precede the report are printed as soon as they are known.
    """
    display = _ProgressDisplay()
    target = display.run_spinner if sys.stderr.isatty() else display.log_messages
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    try:
        with (
            subscribe_to_progress(display.set_message),
            subscribe_to_early_findings(display.print_findings) if show_findings else nullcontext(),
        ):
            yield
    finally:
        display.stopped.set()
        thread.join()


class _ProgressDisplay:
    def __init__(self) -> None:
        self.stopped = threading.Event()
        self._message = ""
        self._output_lock = threading.Lock()

    def print_findings(self, findings: Sequence[Finding]) -> None:
        lines = [
            "Found so far; the scores and the full report follow.",
            *(f"  {item.severity.upper()} {item.rule}: {item.message}" for item in findings),
        ]
        text = "\n".join(map(escape_unprintable, lines))
        with self._output_lock:
            # The spinner occupies one line, and draws itself again below the findings.
            print(_ERASE_LINE * sys.stderr.isatty() + text + "\n", file=sys.stderr, flush=True)

    def set_message(self, message: str) -> None:
        self._message = escape_unprintable(message)

    def log_messages(self) -> None:
        last_logged = ""
        while not self.stopped.wait(_LOG_INTERVAL_SECONDS):
            if self._message != last_logged:
                last_logged = self._message
                print(f"heldout: {last_logged}", file=sys.stderr, flush=True)

    def run_spinner(self) -> None:
        while not self.stopped.wait(_SPINNER_DELAY_SECONDS):
            if self._message:
                self._animate_until_stopped()

    def _animate_until_stopped(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("line")
        # Redirecting would send what the user's own code prints to the wrong stream.
        with Live(
            spinner,
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as live:
            while not self.stopped.is_set():
                spinner.update(text=Text(self._message))
                with self._output_lock:
                    live.refresh()
                self.stopped.wait(0.12)
