import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from heldout.cli import main

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

# Sends the signal when the first output file is complete, but not yet renamed.
SIGNAL_DURING_WRITE = """
import os, pathlib, signal, sys, time
from heldout.cli import main

def send_signal(*args):
    os.kill(os.getpid(), signal.{name})
    time.sleep(30)

signal.signal(signal.SIGINT, signal.default_int_handler)
pathlib.Path.replace = send_signal
main(sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyError("column"), 2, "internal error"),
        (EOFError(), 2, "internal error"),
        (MemoryError(), 2, "MemoryError"),
        (PermissionError(13, "Permission denied", "a.py"), 2, "a.py: Permission denied."),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_no_error_exits_with_the_status_of_a_leak(monkeypatch, error, status, message):
    def raise_error(**options):
        raise error

    monkeypatch.setattr(main.get_command(None, "explain"), "callback", raise_error)
    result = CliRunner().invoke(main, ["explain"])
    assert (result.exit_code, message in result.stderr) == (status, True)


@posix_only
def test_a_closed_pipe_exits_with_2_silently():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as stream:
        command = [sys.executable, "-m", "heldout", "explain"]
        result = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, check=False)
    assert (result.returncode, result.stderr) == (2, b"")


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGINT", 130)])
def test_a_signal_leaves_no_temporary_files(project, monkeypatch, name, status):
    (project / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(project / "tmp"))
    expected = set(project.rglob("*"))
    program = SIGNAL_DURING_WRITE.format(name=name)
    command = [sys.executable, "-c", program, "split", "data.csv", "--out", "parts"]
    assert subprocess.run(command, check=False).returncode == status
    assert set(project.rglob("*")) == expected


@posix_only
def test_a_traced_script_sees_the_default_sigterm_handler(project):
    (project / "train.py").write_text("import signal\nprint(signal.getsignal(15).name)")
    command = [sys.executable, "-m", "heldout", "run", "train.py"]
    assert subprocess.check_output(command, text=True).startswith("SIG_DFL\n")
