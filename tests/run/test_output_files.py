import json
import os
from pathlib import Path

import pytest

DATA = "a,b\n1,2\n"
READERS = [
    "open('data.csv').read()",
    "import pandas; pandas.read_csv('data.csv')",
    "import polars; polars.scan_csv('*.csv').collect()",
    "import pyarrow.csv; pyarrow.csv.read_csv('data.csv')",
    "import duckdb; duckdb.sql(\"from 'd*.csv'\").fetchall()",
    "import subprocess, sys; subprocess.run([sys.executable, '-c', 'open(\"data.csv\").read()'])",
    "import os; os.symlink('data.csv', 'link'); open('link').read()",
]


@pytest.fixture
def run_script(cli, run_file):
    def run_script(code, *options):
        Path("train.py").write_text(code)
        return cli("run", "--format", "json", *options, "train.py")

    Path("data.csv").write_text(DATA)
    return run_script


@pytest.mark.parametrize("option", ["--output", "--html"])
@pytest.mark.parametrize("code", READERS)
def test_a_file_that_the_program_read_is_not_replaced(run_script, code, option):
    result = run_script(code, option, "data.csv")
    assert Path("data.csv").read_text() == DATA
    assert result.exit_code == 2
    assert "data.csv is input to this command" in result.stderr
    assert json.loads(result.stdout)["subject"] == "train.py"


def test_a_file_that_the_program_wrote_is_not_replaced(run_script):
    code = "with open('scores.txt', 'w') as file: file.write('0.9')"
    assert run_script(code, "--output", "scores.txt").exit_code == 2
    assert Path("scores.txt").read_text() == "0.9"


def test_a_file_that_the_program_did_not_use_is_replaced(run_script):
    assert run_script("pass", "--output", "data.csv").exit_code == 0
    assert json.loads(Path("data.csv").read_text())["subject"] == "train.py"


def test_without_access_times_only_an_earlier_report_is_replaced(run_script, monkeypatch):
    monkeypatch.setattr(os.stat_result, "st_atime_ns", 0)
    for _ in range(2):
        assert run_script("pass", "--output", "out.json", "--html", "out.html").exit_code == 0
    assert run_script(READERS[0], "--output", "data.csv").exit_code == 2
    assert Path("data.csv").read_text() == DATA
