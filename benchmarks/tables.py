"""Opening a table, beside DuckDB's bare reader: `python -m benchmarks.tables [--quick]`."""

import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.timing import compare_timings, print_table, time_command

# Both read every cell once. Parquet can be scanned in place, and text must be loaded.
HELDOUT_SCRIPT = """
import sys
from heldout.tables.loading import engine_for, open_table
with engine_for(None) as engine:
    table = open_table(sys.argv[1], engine=engine)
    hashed = engine.with_hashes(table.frame, {"hash": list(table.fields.values())})
    engine.rows(engine.select(hashed, ["max(hash)"]))
"""
BARE_SCRIPT = """
import sys, duckdb
kept = "VIEW" if sys.argv[1].endswith("parquet") else "TABLE"
duckdb.execute(f"CREATE {kept} t AS FROM '{sys.argv[1]}'")
duckdb.sql("SELECT max(hash(*COLUMNS(*))) FROM t").fetchall()
"""
CELLS = [
    "round(random() * 100, 4)",
    "(random() * 1000)::INT",
    "round(random(), 6)",
    "'kind' || (random() * 20)::INT",
]


def write_table(path: Path, rows: int, width: int) -> None:
    columns = ["TIMESTAMP '2024-01-01' + to_seconds(i) AS time"]
    columns += [f"{CELLS[index % len(CELLS)]} AS x{index}" for index in range(width - 1)]
    duckdb.execute(f"COPY (SELECT {', '.join(columns)} FROM range({rows}) t(i)) TO '{path}'")


def measure_reading(directory: Path, file_format: str, rows: int, width: int) -> list[object]:
    path = directory / f"table.{file_format}"
    write_table(path, rows, width)
    scripts = {"ours": HELDOUT_SCRIPT, "bare": BARE_SCRIPT}
    contenders = {
        name: time_command(sys.executable, "-c", s, path, exit_codes=[0])
        for name, s in scripts.items()
    }
    heldout_result, bare = compare_timings(contenders, repeats=2).values()
    shape = f"{file_format}, {rows:,} x {width:,}"
    return [
        shape,
        heldout_result.seconds,
        bare.seconds,
        heldout_result.cpu_seconds / bare.cpu_seconds,
        heldout_result.megabytes,
    ]


def main() -> None:
    shapes = [(100_000, 21), (200, 500)]
    if "--quick" not in sys.argv:
        shapes = [(1_000, 21), (1_000_000, 21), (2_000, 2_000)]
    cases = [
        (file_format, *shape) for shape in shapes for file_format in ("parquet", "csv", "jsonl")
    ]
    if "--quick" not in sys.argv:
        cases += [("parquet", 10_000_000, 21), ("csv", 10_000_000, 21)]
    with tempfile.TemporaryDirectory() as directory:
        print_table(
            ["Input", "heldout (s)", "Bare DuckDB (s)", "CPU ratio", "Peak MB (target: 2,000)"],
            (measure_reading(Path(directory), *case) for case in cases),
        )


if __name__ == "__main__":
    main()
