"""Every option of every command runs, on a table whose column names are SQL keywords."""

import shlex
import sys
from pathlib import Path

import click
import pandas as pd
import pytest

from heldout.cli import main
from tests.engines import on_spark

AUDIT = "audit data.csv --target select"
SPLIT = "split data.csv --out parts"
DECONTAMINATE = "decontaminate data.csv --out clean.csv"
CHECK = "check model.heldout --test test.csv"
READ_OPTIONS = "--encoding latin-1 --header --date-format %Y-%m-%d"
REPORT_OPTIONS = "--format json --html report.html --ignore too-good --fail-on leak --redact"
BASELINE_OPTIONS = "--baseline baseline.json --write-baseline baseline.json"
FILE_IGNORE = "--per-file-ignores train.py:fit-before-split"

# The command line, its exit status, and a part of its output.
CASES = [
    (f"{AUDIT} --group group --time from --metric accuracy", 1, "Accuracy is"),
    (f"{AUDIT} --no-score --test test.csv --rows-out rows.csv {REPORT_OPTIONS}", 1, '"rows": 30'),
    (f"{AUDIT} --no-score --split-column table --group group+case", 1, "LEAK group-overlap"),
    (f"{AUDIT} --no-score --fold-column case --time end", 1, "LEAK time-overlap"),
    (f"{AUDIT} --no-score --allow order --drop end --select target-leak", 0, "No leak found"),
    (f"{AUDIT} --no-score --engine duckdb --memory-limit 1GB {READ_OPTIONS}", 0, "120 rows"),
    (f"{AUDIT} --features order --model sklearn.naive_bayes:GaussianNB", 0, "Model: GaussianNB"),
    (f"{AUDIT} --test test.csv --predictions order", 1, "No model was fitted"),
    (f"{AUDIT} --no-score --time from --gap 2d --label-end end", 1, "time-overlap"),
    (f"{CHECK} --gap 2d --label-end end --select time-overlap", 1, "time-overlap"),
    (f"{AUDIT} --no-score --coordinates case,order --buffer 1km", 0, "By case and order"),
    (f"{AUDIT} --no-score --group group --fix fixed", 0, "train.parquet"),
    ("audit data.xlsx --target select --no-score --sheet where", 0, "120 rows"),
    (f"{SPLIT} --group group --stratify select --test-size 0.3 --seed 1", 0, "test.csv"),
    (f"{SPLIT} --time from --gap 2d --window 60d --label-end end", 0, "test.csv"),
    (f"{SPLIT} --folds 3 --copies near --group group+table", 0, "folds.csv"),
    (f"{SPLIT} --engine duckdb --memory-limit 1GB {READ_OPTIONS}", 0, "120 rows"),
    (f"{SPLIT} --time from --cutoff 2020-03-01 --horizon 7d", 0, "test.csv"),
    (f"{SPLIT} --coordinates case,order --buffer 1km", 0, "within 1km"),
    (f"{AUDIT} --no-score --text order", 2, "--text names 'order'"),
    (f"{AUDIT} --no-score --image order", 2, "--image names 'order'"),
    (f"{AUDIT} --no-score --embedding order", 2, "--embedding names 'order'"),
    (f"{AUDIT} --no-score --semantic --semantic-model model", 0, "120 rows"),
    (f"{SPLIT} --text order --image order --embedding order", 2, "--embedding names 'order'"),
    (f"{SPLIT} --semantic --semantic-model model", 0, "120 rows"),
    (f"{DECONTAMINATE} --test test.csv --target select --drop end {READ_OPTIONS}", 0, "Removed"),
    (f"{DECONTAMINATE} --split-column table --select duplicate-rows --ignore too-good", 0, "Wrote"),
    (f"{DECONTAMINATE} --text order --image order --embedding order", 2, "--embedding names"),
    (
        f"{DECONTAMINATE} --test test.csv --semantic --semantic-model model --memory-limit 1GB",
        0,
        "Removed",
    ),
    ("decontaminate data.xlsx --sheet where --split-column table --out clean.xlsx", 0, "Wrote"),
    (f"{SPLIT} --no-header", 0, "121 rows"),
    ("split data.xlsx --out parts --sheet where", 0, "test.xlsx"),
    (f"lint --select fit-before-split {REPORT_OPTIONS}", 1, '"fit-before-split"'),
    ("lint --format sarif", 1, '"startLine": 7'),
    ("lint --format github", 1, "file=train.py,line=7"),
    ("lint --exclude train.py", 0, "No script or notebook"),
    ("lint --jobs 2", 1, "followed 1 of 1 evaluations"),
    ("lint --diff", 1, "-X = StandardScaler()"),
    ("lint --fix", 0, "No leak found"),
    (f"run --select fit-before-split {REPORT_OPTIONS} train.py", 1, '"fit-before-split"'),
    ("run -m train", 1, "LEAK fit-before-split"),
    ("run --module train", 1, "LEAK fit-before-split"),
    ("run --price --output report.txt train.py", 1, "0.97"),
    ("run --group group --time from --allow order table.py", 1, "LEAK group-overlap"),
    ("run --time from --gap 2d --label-end end table.py", 1, "time-overlap"),
    ("run --coordinates case,order --buffer 1km --select spatial-overlap table.py", 0, "1km"),
    (f"{CHECK} {READ_OPTIONS} {REPORT_OPTIONS}", 1, '"rows": 30'),
    ("check model.heldout --test data.xlsx --sheet where --select group-overlap", 1, "120"),
    (f"{CHECK} --fingerprints model.heldout.fingerprints", 1, "group-overlap"),
    (f"{AUDIT} --no-score --test test.csv {BASELINE_OPTIONS}", 0, "suppressed)"),
    (f"{CHECK} {BASELINE_OPTIONS}", 0, "suppressed)"),
    (f"lint {BASELINE_OPTIONS} {FILE_IGNORE}", 0, "(1 suppressed)"),
    (f"run {BASELINE_OPTIONS} {FILE_IGNORE} train.py", 0, "(1 suppressed)"),
    ("lint - --stdin-filename empty.py", 0, "empty.py"),
    (f"report lint.json --select fit-before-split {REPORT_OPTIONS}", 1, '"reports"'),
    (f"report lint.json {BASELINE_OPTIONS}", 0, "(1 suppressed)"),
    ("explain group-overlap", 0, "Wrong"),
    ("demo pipeline --html report.html", 0, "0.875"),
]
SPARK_CASES = [
    (f"{AUDIT} --no-score --group group --engine spark --master local", 1, "group-overlap"),
    (f"{SPLIT} --time from --label-end end --engine spark --master local", 0, "test.csv"),
    (f"{DECONTAMINATE} --test test.csv --engine spark --master local", 0, "Removed"),
]
TABLE_SCRIPT = """\
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

data = pd.read_csv("data.csv", parse_dates=["from"])
train, test = train_test_split(data, random_state=0)
model = LogisticRegression().fit(train[["order"]], train["select"])
print(model.score(test[["order"]], test["select"]))
"""


@pytest.fixture
def check_case(cli, project, request, monkeypatch):
    # `run` replaces these for the script.
    monkeypatch.setattr(sys, "argv", sys.argv)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])

    def check(command, status, expected):
        if "model.heldout" in command:
            request.getfixturevalue("saved_model")
        if "data.xlsx" in command:
            pd.read_csv("data.csv").to_excel("data.xlsx", sheet_name="where", index=False)
        if "lint.json" in command:
            Path("lint.json").write_text(cli("lint", "--format", "json").stdout)
        if "table.py" in command:
            Path("table.py").write_text(TABLE_SCRIPT)
        arguments = shlex.split(command)
        result = cli(*arguments)
        assert result.exit_code == status, result.output
        assert expected in (result.stderr if status == 2 else result.stdout)
        for name in {"report.html", "report.txt", "rows.csv"}.intersection(arguments):
            assert Path(name).stat().st_size

    return check


@pytest.mark.parametrize(("command", "status", "expected"), CASES, ids=[case[0] for case in CASES])
def test_options(check_case, command, status, expected):
    check_case(command, status, expected)


@on_spark
@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize(
    ("command", "status", "expected"), SPARK_CASES, ids=["audit", "split", "decontaminate"]
)
def test_spark_options(check_case, command, status, expected):
    check_case(command, status, expected)


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_option_has_a_case(name):
    commands = [shlex.split(case[0]) for case in CASES + SPARK_CASES]
    tested = {argument for command in commands if command[0] == name for argument in command}
    options = [p for p in main.get_command(None, name).params if isinstance(p, click.Option)]
    assert name in tested
    assert [option.opts for option in options if tested.isdisjoint(option.opts)] == []
