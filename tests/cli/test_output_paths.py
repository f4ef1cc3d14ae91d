import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
import pytest

import heldout

pytestmark = pytest.mark.usefixtures("project")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX special files")

AUDIT = "audit --target select --no-score"


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@posix_only
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("lint --html train.py", "is a script"),
        ("lint . --html model.ipynb", "is a script"),
        ("lint train.py --html script-link.html", "is input"),
        ("lint no-suffix --html no-suffix", "is input"),
        ("lint --html executable", "is a script"),
        ("lint --html pyproject.toml", "is input"),
        ("demo time --html script-link.html", "is a script"),
        ("run --output model.ipynb train.py", "is a script"),
        ("run --html report --output report train.py", "two outputs"),
        ("check data.csv --test test.csv --html test.csv", "is input"),
        (f"{AUDIT} data.csv --rows-out train.py", "is a script"),
        (f"{AUDIT} data.csv --html symlink.csv", "is input"),
        (f"{AUDIT} symlink.csv --html data.csv", "is input"),
        (f"{AUDIT} data.csv --html hardlink.csv", "is input"),
        (f"{AUDIT} ~/data.csv --html data.csv", "is input"),
        (f"{AUDIT} data.csv --test te*.csv --html test.csv", "is input"),
        (f"{AUDIT} parts/**/*.parquet --html parts/0.parquet", "is input"),
        (f"{AUDIT} parts --rows-out parts/new.parquet", "is input"),
        (f"{AUDIT} parts --html outside.parquet", "is input"),
        (f"{AUDIT} data.csv --html report --rows-out ./report", "two outputs"),
        (f"{AUDIT} data.csv --html missing/report.html", "no directory missing"),
    ],
)
def test_an_output_never_replaces_an_input_or_a_script(cli, monkeypatch, command, message):
    monkeypatch.setenv("HOME", os.getcwd())
    Path("model.ipynb").write_text('{"cells": []}')
    Path("no-suffix").write_text("x = 1")
    Path("executable").write_text("#!/bin/sh")
    Path("pyproject.toml").write_text('[tool.heldout]\nfail-on = "leak"')
    Path("parts").mkdir()
    for name in ("parts/0.parquet", "outside.parquet"):
        pyarrow.parquet.write_table(pyarrow.csv.read_csv("data.csv"), name)
    os.symlink("../outside.parquet", "parts/1.parquet")
    os.symlink("train.py", "script-link.html")
    os.symlink("data.csv", "symlink.csv")
    os.link("data.csv", "hardlink.csv")
    expected = read_files()
    result = cli(*command.split())
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert read_files() == expected


@pytest.mark.parametrize("output", ["data.csv", "train.py"])
def test_python_functions_protect_inputs_and_scripts(project, saved_model, model, output):
    expected = read_files()
    audit_report = heldout.audit("data.csv", "select", score=False)
    check_report = heldout.check(saved_model, "data.csv")
    for write in (
        audit_report.to_html,
        check_report.to_html,
        lambda path: heldout.audit("data.csv", "select", rows_out=path),
        lambda path: heldout.save(model, path, "data.csv"),
    ):
        with pytest.raises(heldout.HeldoutError, match="write to another file"):
            write(output)
    assert read_files() == expected


def test_an_earlier_report_in_a_linted_directory_is_replaced(cli):
    Path("report.html").write_text("earlier")
    assert cli("lint", ".", "--html", "report.html").exit_code == 1
    assert "1 leak found" in Path("report.html").read_text()


@posix_only
@pytest.mark.parametrize(
    ("command", "expected"),
    [("lint --html", "<!doctype html>"), (f"{AUDIT} data.csv --test test.csv --rows-out", "rule,")],
)
def test_a_pipe_is_written_to_and_not_replaced(cli, command, expected):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(reader, True)
    with ThreadPoolExecutor() as pool, open(reader) as stream, open("pipe", "w") as writer:
        content = pool.submit(stream.read)
        with writer:
            cli(*command.split(), "pipe")
        assert content.result().startswith(expected)
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)


@posix_only
def test_a_redirected_stdout_keeps_its_earlier_content():
    log = Path("log.txt")
    log.write_text("earlier\n")
    with log.open("a") as stream:
        command = [sys.executable, "-m", "heldout", "lint", "--html", "/dev/stdout"]
        assert subprocess.run(command, stdout=stream, check=False).returncode == 1
    assert log.read_text().startswith("earlier\n1 leak found")
    assert log.read_text().rstrip().endswith("</html>")
