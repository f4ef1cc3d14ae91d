"""The audit beside its peers and the bare DuckDB queries, on small, large and irregular tables."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import heldout
from benchmarks.detection import TABLES
from benchmarks.large_tables import SHAPES, write_pair
from benchmarks.timing import HELDOUT, compare_timings, print_table, time_call, time_command

KEYS = ("--target", "y", "--group", "customer", "--time", "ts")
EXACT = ("--no-score", "--ignore", "near-duplicate-rows")
BARE = """
import duckdb, sys
for name, path in zip(("train", "test"), sys.argv[1:]):
    duckdb.execute(f"CREATE {'TABLE' if path.endswith('csv') else 'VIEW'} {name} AS FROM '{path}'")
row = "hash(*COLUMNS(* EXCLUDE (customer, ts, y)))"
for query in (
    "count(*) FROM test WHERE customer IN (SELECT customer FROM train)",
    f"count(*) FROM (SELECT {row} AS h FROM test) WHERE h IN (SELECT {row} FROM train)",
    "count(*) FROM test WHERE ts <= (SELECT max(ts) FROM train)",
):
    duckdb.sql(f"SELECT {query}").fetchall()
"""


def compare_with_peers(train, test, repeats, slow_peer):
    audit_call = (HELDOUT, "audit", train, "--test", test, *KEYS)
    contenders = {
        "exact": time_command(*audit_call, *EXACT),
        "no-score": time_command(*audit_call, "--no-score"),
        "whole": time_command(*audit_call),
        "bare": time_command(sys.executable, "-c", BARE, train, test),
    }
    if shutil.which("leaklens"):
        contenders["leaklens"] = time_command(
            "leaklens", train, "--test", test, *KEYS, exit_codes=(0, 1, 2)
        )
    timings = compare_timings(contenders, repeats)
    if slow_peer and shutil.which("ml-leakproof"):
        arguments = ("ml-leakproof", "audit-data", "--train", train, "--test", test, *KEYS)
        timings["ml-leakproof"] = time_command(*arguments, exit_codes=(0, 1, 2, 3))()
    report = subprocess.run(
        [*map(str, audit_call), "--no-score", "--format", "json"], capture_output=True
    )
    rows = {finding["rule"]: finding["rows"] for finding in json.loads(report.stdout)["findings"]}
    row_counts = (
        rows.get(rule, 0) for rule in ("group-overlap", "duplicate-rows", "near-duplicate-rows")
    )
    names = ("exact", "no-score", "whole", "leaklens", "ml-leakproof", "bare")
    formatted = (
        f"{c.seconds:.2f} s, {c.cpu_seconds:.2f} CPU s, {c.megabytes:,.0f} MB" if c else "not run"
        for c in map(timings.get, names)
    )
    return [*formatted, ", ".join(map(str, row_counts))]


def benchmark_command(directory, quick):
    large = 100_000 if quick else 1_000_000
    inputs = [(5_000, "plain", "csv"), (large, "plain", "parquet"), (large, "plain", "csv")]
    smaller = {"long text": large // 5, "520 columns": large // 50, "2,000 columns": large // 50}
    inputs += [(smaller.get(shape, large), shape, "parquet") for shape in SHAPES[1:]]
    inputs += [(10 * large, "plain", "parquet")]

    def measure_row(rows, shape, suffix):
        is_standard = shape == "plain" and rows <= large
        paths = write_pair(directory, rows, shape, suffix)
        cells = compare_with_peers(
            *paths, 3 if is_standard else 1, is_standard and (suffix == "parquet" or rows < large)
        )
        return [f"{rows:,} rows, {shape}, {suffix}", *cells]

    header = ["Input", "Exact checks", "--no-score", "Whole audit", "leaklens", "ml-leakproof"]
    print_table(
        [*header, "Bare DuckDB", "Found, of 50 each"], (measure_row(*case) for case in inputs)
    )


def benchmark_python_api(directory, quick):
    import pandas as pd
    import polars as pl

    def measure_row(rows, read):
        train, test = map(read, write_pair(directory, rows))

        def audit_call(**options):
            return time_call(lambda: heldout.audit(train, "y", test, "customer", "ts", **options))

        timings = compare_timings(
            {"exact": audit_call(score=False, ignore=EXACT[-1]), "whole": audit_call()}, 2
        )
        return [
            f"{rows:,} rows, {type(train).__module__.split('.')[0]}",
            *(c.seconds for c in timings.values()),
        ]

    sizes = (5_000, 100_000 if quick else 1_000_000)
    lines = (
        measure_row(rows, read) for rows in sizes for read in (pd.read_parquet, pl.read_parquet)
    )
    print_table(["heldout.audit", "Exact checks, s", "Whole audit, s"], lines)


def benchmark_real_tables():
    tables = json.loads((TABLES / "manifest.json").read_text())["tables"]
    audits = {
        t["file"]: time_command(HELDOUT, "audit", TABLES / t["file"], "--target", t["target"])
        for t in tables
    }
    seconds = sorted((timing.seconds, name) for name, timing in compare_timings(audits, 1).items())
    print_table(
        ["Real tables", "Median, s", "Slowest, s", "Slowest table"],
        [[len(seconds), seconds[len(seconds) // 2][0], *seconds[-1]]],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as directory:
        benchmark_command(Path(directory), quick)
        benchmark_python_api(Path(directory), quick)
    if TABLES.is_dir():
        benchmark_real_tables()
    else:
        print(f"Real tables skipped: there is no {TABLES}.\n")


if __name__ == "__main__":
    main()
