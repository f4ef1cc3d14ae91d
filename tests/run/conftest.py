import json
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from heldout.code.runtime.import_hooks import is_user_file
from heldout.code.runtime.observer import HookObserver


@pytest.fixture
def run_file(cli, tmp_path, monkeypatch):
    """Run `heldout run` in this process, to avoid importing scikit-learn in each test."""

    def fail(observer, site, error):
        pytest.fail(f"tracing failed at {site.location}: {error!r}")

    monkeypatch.setattr(HookObserver, "record_failure", fail)
    monkeypatch.setattr(sys, "argv", sys.argv)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.chdir(tmp_path)

    def run(path, *options):
        initial_modules = set(sys.modules)
        result = cli("run", "--format", "json", "--output", "report.json", *options, path)
        for name in set(sys.modules) - initial_modules:
            if is_user_file(getattr(sys.modules[name], "__file__", None)):
                del sys.modules[name]
        assert result.exit_code != 2, result.output
        return json.loads(Path("report.json").read_text())

    return run


@pytest.fixture
def run(run_file):
    def run(code, *options):
        Path("train.py").write_text(dedent(code).lstrip("\n"))
        return run_file("train.py", *options)

    return run


@pytest.fixture
def process(tmp_path):
    """Run a new Python process in the test's directory."""

    def run_python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run_python


@pytest.fixture
def trace_findings(run):
    """Run a program, require that it is followed, and return its (rule, row count) pairs."""

    def trace(code, *options):
        report = run(code, "--ignore=too-good", *options)
        assert [
            item for item in report["unchecked"] if item["rule"] in ("code", "look-ahead")
        ] == []
        assert report["evaluations"]["followed"] == report["evaluations"]["total"] > 0
        findings = (item for item in report["findings"] if item["severity"] != "note")
        return [(item["rule"], item["rows"]) for item in findings]

    return trace
