"""`heldout split`."""

import errno
import subprocess
import sys
from pathlib import Path

import narwhals as nw
import numpy as np
import pandas as pd
import pytest

import heldout
from heldout.splitting import files, partitioning
from tests.splitting.oracle import make_visits, to_lists


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_visits().to_csv("data.csv", index=False)


@pytest.fixture
def run_split(cli):
    return lambda options, data="data.csv": cli("split", data, "--out", "out", *options.split())


def list_output_files():
    return sorted(path.name for path in Path("out").iterdir())


def test_summary_shows_sizes_class_balance_and_invariants(run_split):
    result = run_split("--group customer --stratify y")
    assert result.exit_code == 0
    assert list_output_files() == ["test.csv", "train.csv"]
    test = pd.read_csv("out/test.csv")
    line = f"test {len(test)} 20.0% {test['customer'].nunique()} {test['y'].mean():.1%}"
    assert line in " ".join(result.stdout.split())
    assert "passed no 'customer' is on both sides" in result.stdout


def test_output_preserves_raw_values(run_split):
    lines = ["id;price;day", *(f"{n // 2:03};{n},50;{n % 28 + 1:02}.01.2024" for n in range(40))]
    Path("local.csv").write_text("\n".join(lines) + "\n")
    run_split("--group id", "local.csv")
    train, test = (Path("out", name).read_text().splitlines() for name in ("train.csv", "test.csv"))
    assert train[0] == test[0] == lines[0]
    assert sorted(train[1:] + test[1:]) == sorted(lines[1:])


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ("--group customer --stratify spend", {"group": "customer", "stratify": "spend"}),
        ("--stratify y", {"stratify": "y"}),
    ],
)
def test_fold_column_matches_folds_splitter(run_split, options, keys):
    run_split(f"{options} --folds 3 --seed 7")
    fold = pd.read_csv("out/folds.csv")["fold"]
    folds = heldout.Folds(3, random_state=7, **keys).split(make_visits())
    assert [np.flatnonzero(fold == n).tolist() for n in range(3)] == [t for _, t in to_lists(folds)]


def test_fold_column_matches_folds_splitter_beyond_max_units(run_split):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(200_000, size=(150_000, 2)), columns=["g", "t"])
    table.to_parquet("big.parquet")
    for option, key, first in (("group", "g", 0), ("time", "t", 1)):
        run_split(f"--{option} {key} --folds 2 --copies ignore", "big.parquet")
        fold = pd.read_parquet("out/folds.parquet")["fold"]
        Path("out/folds.parquet").unlink()
        for number, (_, test) in enumerate(heldout.Folds(2, **{option: key}).split(table), first):
            assert np.array_equal(np.flatnonzero(fold == number), test)


def test_temporal_fold_column_numbers_blocks_and_is_null_without_time(run_split):
    Path("days.csv").write_text("day,fold\n1,a\n1,b\n1,c\n2,d\n,e\n2,f\n3,g\n")
    result = run_split("--time day --folds 2", "days.csv")
    assert pd.read_csv("out/folds.csv")["fold.1"].fillna(-1).tolist() == [0, 0, 0, 1, -1, 1, 2]
    assert "'fold.1'" in result.stdout
    assert "'day' is missing in 1 row" in result.stdout


def test_folds_with_gap_and_window_are_written_as_separate_files(run_split, engine_name):
    result = run_split(
        "--group customer --time date --gap 7d --window 60d --folds 2 --copies ignore "
        f"--engine {engine_name}"
    )
    assert result.exit_code == 0
    cv = heldout.Folds(2, group="customer", time="date", gap="7d", window="60d")
    assert to_lists(cv.plan(make_visits()).splits()) == [
        tuple(pd.read_csv(f"out/fold{n}-{side}.csv")["n"].tolist() for side in ("train", "test"))
        for n in (1, 2)
    ]


def test_existing_file_is_not_overwritten(run_split):
    Path("out").mkdir()
    Path("out/test.csv").write_text("mine")
    result = run_split("")
    assert (result.exit_code, list_output_files()) == (2, ["test.csv"])
    assert Path("out/test.csv").read_text() == "mine"


def test_write_error_removes_partial_output(run_split, monkeypatch):
    def write_dataset(table, selection, path):
        path.write_text("half")
        if "test" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files, "write_dataset", write_dataset)
    result = run_split("")
    assert (result.exit_code, Path("out").exists()) == (2, False)
    assert "No space left" in result.stderr


@pytest.mark.parametrize("options", ["--group customer", "--time date"])
def test_violated_invariant_exits_with_1_and_writes_nothing(run_split, monkeypatch, options):
    original = partitioning.TableInput.assign_parts

    def assign_parts(rows, part):
        return original(rows, part).with_columns(part=nw.col("row") % 2)

    monkeypatch.setattr(partitioning.TableInput, "assign_parts", assign_parts)
    result = run_split(options)
    assert (result.exit_code, Path("out").exists()) == (1, False)
    assert "FAILED" in result.stdout


def test_folds_and_test_size_are_exclusive_and_flags_override_config(run_split):
    assert "not both" in run_split("--folds 3 --test-size 0.5").stderr
    Path("pyproject.toml").write_text("[tool.heldout.split]\nfolds = 3\n")
    run_split("--test-size 0.5")
    assert len(pd.read_csv("out/test.csv")) == 300


def test_command_does_not_import_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "heldout", "split", "data.csv"]
    process = subprocess.run(
        [*command, "--out", "out", "--time", "date"], capture_output=True, text=True
    )
    assert process.returncode == 0
    assert " sklearn" not in process.stderr


@pytest.mark.parametrize("size", ["--test-size 0.2", "--folds 3"])
@pytest.mark.parametrize("keys", ["", "--group customer", "--time date"])
def test_audit_finds_no_overlap_in_output(cli, run_split, keys, size):
    table = make_visits().drop(columns="n")
    table[list("abcdef")] = np.random.default_rng(1).normal(size=(len(table), 6))
    pd.concat([table, table[:100]]).to_csv("copies.csv", index=False)
    run_split(f"{keys} {size}", "copies.csv")
    parts = (
        "out/folds.csv --fold-column fold"
        if "folds" in size
        else "out/train.csv --test out/test.csv"
    )
    rule = {
        "": "duplicate-rows",
        "--group customer": "group-overlap",
        "--time date": "time-overlap",
    }
    options = f"{parts} {keys} --target y --no-score --select duplicate-rows --select {rule[keys]}"
    assert cli("audit", *options.split()).exit_code == 0


def test_label_end_with_columns_named_as_sql_keywords(run_split):
    days = pd.date_range("2024-01-01", periods=13)
    pd.DataFrame({"select": range(10), "from": days[:10], "end": days[3:]}).to_csv("keywords.csv")
    result = run_split("--time from --label-end end", "keywords.csv")
    assert result.exit_code == 0
    assert pd.read_csv("out/train.csv")["select"].tolist() == [0, 1, 2, 3, 4]
    assert pd.read_csv("out/test.csv")["select"].tolist() == [8, 9]
