import io
import sys
import time

import pytest

from heldout.cli import progress
from heldout.core.progress import report_progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def wait_for_text(text, stream):
    deadline = time.monotonic() + 30
    while text not in stream.getvalue() and time.monotonic() < deadline:
        time.sleep(0.01)


def test_quick_work_shows_nothing(capsys):
    with progress.show_progress():
        report_progress("Counting")
    assert tuple(capsys.readouterr()) == ("", "")


def test_long_work_is_logged_once_per_activity(monkeypatch):
    monkeypatch.setattr(progress, "_LOG_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    with progress.show_progress():
        report_progress("Reading \x1b[2J.csv")
        wait_for_text("Reading", log)
        time.sleep(0.05)
    assert log.getvalue() == "heldout: Reading \\x1b[2J.csv\n"


def test_a_terminal_gets_a_spinner_and_its_cursor_back_after_an_error(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())

    def raise_interrupt():
        report_progress("Reading [bold]a.csv")
        wait_for_text("Reading", terminal)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.show_progress():
        raise_interrupt()
    assert "Reading [bold]a.csv" in terminal.getvalue()
    assert "\x1b[?25h" in terminal.getvalue()
