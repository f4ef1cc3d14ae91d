"""Folds beside scikit-learn's splitters for speed and balance, and the command beside DuckDB."""

import argparse
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from benchmarks.timing import HELDOUT, compare_timings, print_table, time_call, time_command
from heldout import Folds

# Writes the same two files, with no balancing, no search for copies and no check.
BARE_SPLIT = """
import duckdb, sys
for name, test in (("train", "<>"), ("test", "=")):
    rows = duckdb.sql(f"from '{sys.argv[1]}' where hash(customer) % 5 {test} 0")
    rows.write_parquet(f"{sys.argv[2]}/{name}.parquet")
"""


def make_uneven_groups(rows: int, groups: int, classes: int, seed: int) -> tuple[Any, Any]:
    """Log-normal group sizes, and a class mix of its own for each group."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 1, groups)
    sampled_groups = rng.choice(groups, rows - groups, p=weights / weights.sum())
    group = rng.permutation(np.append(np.arange(groups), sampled_groups))
    class_shares = rng.dirichlet(np.arange(1, classes + 1) * 0.3, groups).cumsum(axis=1)
    return group, (rng.random(rows)[:, None] > class_shares[group, :-1]).sum(axis=1)


def measure_imbalance(splitter: Any, group: Any, y: Any) -> tuple[float, float]:
    """The worst fold's error in a class's share, and in its size as a share of the right size."""
    overall = np.bincount(y) / len(y)
    tests = [test for _, test in splitter.split(group, y, group) if len(test)]
    class_shares = np.array(
        [np.bincount(y[test], minlength=len(overall)) / len(test) for test in tests]
    )
    sizes = np.array([len(test) for test in tests]) * splitter.get_n_splits() / len(y)
    return float(np.abs(class_shares - overall).max()), float(np.abs(sizes - 1).max())


def measure_speed(rows: int) -> Iterator[list[object]]:
    group, y = make_uneven_groups(rows, rows // 20, 2, seed=0)
    text = np.char.add("customer-", group.astype(str))
    cases = {
        "stratified, whole-number ids": (group, True),
        "whole-number ids": (group, False),
        "scattered 64-bit ids": (np.random.default_rng(0).integers(2**62, size=rows)[group], False),
        "NumPy text ids": (text, False),
        "Python text ids": (text.astype(object), False),
        "pandas text ids": (pd.Series(text, dtype="str"), False),
    }
    for name, (ids, stratify) in cases.items():

        def time_splitter(splitter: Any, ids: Any = ids) -> Callable[[], Any]:
            return time_call(lambda: sum(1 for _ in splitter.split(group, y, ids)))

        peer_result = StratifiedGroupKFold(5) if stratify else GroupKFold(5)
        peer_seconds = compare_timings(
            {"theirs": time_splitter(peer_result)}, 1 if stratify else 2
        )["theirs"].cpu_seconds
        heldout_result = compare_timings({"ours": time_splitter(Folds(5, stratify=stratify))})[
            "ours"
        ].cpu_seconds
        yield [
            name,
            f"{heldout_result:.3f}",
            f"{peer_seconds:.3f}",
            peer_seconds / heldout_result,
            50 if stratify else 2,
        ]


def measure_balance(tables: int, rows: int) -> Iterator[list[object]]:
    for groups, classes in ((10, 2), (20, 2), (20, 4), (50, 2), (50, 4), (200, 3)):
        data = [make_uneven_groups(groups * 10, groups, classes, seed) for seed in range(tables)]
        heldout_result, peer_result = (
            np.array([measure_imbalance(splitter, *table) for table in data])
            for splitter in (Folds(5, stratify=True), StratifiedGroupKFold(5))
        )
        means = np.column_stack([heldout_result.mean(axis=0), peer_result.mean(axis=0)]).ravel()
        worse = int((heldout_result[:, 0] > peer_result[:, 0] + 1e-9).sum())
        yield [groups, classes, *(f"{mean:.4f}" for mean in means), f"{worse} of {tables}"]
    class_share_error, size = measure_imbalance(
        Folds(5, stratify=True), *make_uneven_groups(rows, rows // 20, 2, seed=0)
    )
    yield [rows // 20, 2, f"{class_share_error:.6f}", "target: 0.001", f"{size:.6f}", "", ""]


def measure_spatial_speed(row_counts: Sequence[int]) -> Iterator[list[object]]:
    """Uniform points on 10 by 10 degrees. verde gets blocks of 1 degree, and as many as `Folds`."""
    rng = np.random.default_rng(0)
    for row_count in row_counts:
        points = rng.uniform((40, 0), (50, 10), (row_count, 2))
        y = np.sin(5 * points).prod(axis=1) + rng.normal(0, 0.3, row_count)
        splitters = [Folds(coordinates=(0, 1), buffer=buffer) for buffer in (None, "1km")]
        block_count = splitters[0].plan(points, y).blocks.count
        if find_spec("verde") and row_count == row_counts[-1]:
            from verde import BlockKFold

            spacings = (1, 10 / block_count**0.5)
            splitters += [BlockKFold(spacing, shuffle=True, random_state=0) for spacing in spacings]
        timers = (time_call(lambda s=s, X=points, y=y: list(s.split(X, y))) for s in splitters)
        seconds = [timer().cpu_seconds for timer in timers]
        yield [row_count, block_count, *seconds, *["skipped"] * (4 - len(seconds))]


def measure_command(rows: int) -> Iterator[list[object]]:
    group, y = make_uneven_groups(rows, rows // 20, 2, seed=0)
    rng = np.random.default_rng(0)
    table = {f"x{number}": rng.normal(size=rows) for number in range(18)}
    seconds = rng.integers(10**8, size=rows).astype("M8[s]")
    with tempfile.TemporaryDirectory() as directory:
        path, run_numbers = Path(directory, "data.parquet"), iter(range(100))
        duckdb.from_df(
            pd.DataFrame({"customer": group, "ts": seconds, "y": y, **table})
        ).write_parquet(str(path))
        bare = compare_timings(
            {"bare": time_command(sys.executable, "-c", BARE_SPLIT, path, directory)}
        )["bare"]
        for options in ("--stratify y", "--stratify y --copies ignore", "--time ts --gap 7d"):

            def time_split(options: str = options) -> Any:
                arguments = (
                    "--group",
                    "customer",
                    *options.split(),
                    "--out",
                    f"{directory}/{next(run_numbers)}",
                )
                return time_command(HELDOUT, "split", path, *arguments, exit_codes=(0,))()

            timing = compare_timings({"ours": time_split}, 2)["ours"]
            yield [
                options,
                timing.cpu_seconds,
                timing.cpu_seconds / bare.cpu_seconds,
                timing.megabytes,
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rows, tables = (100_000, 5) if parser.parse_args().quick else (1_000_000, 40)
    warnings.simplefilter("ignore")
    print_table(
        [f"5 folds of {rows:,} rows", "CPU s", "scikit-learn", "ratio", "target"],
        measure_speed(rows),
    )
    print_table(
        ["points", "blocks", "CPU s", "1km buffer", "verde, 100 blocks", "verde, as many blocks"],
        measure_spatial_speed([rows // 4, rows]),
    )
    errors = ["class share error", "scikit-learn", "size error", "scikit-learn"]
    print_table(
        ["groups", "classes", *errors, "tables with a worse share"], measure_balance(tables, rows)
    )
    print_table(
        ["split --group customer", "CPU s", "times bare DuckDB", "MB"], measure_command(rows)
    )


if __name__ == "__main__":
    main()
