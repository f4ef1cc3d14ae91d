"""Large train and test files with 50 shared-group rows, 50 duplicates and 50 near-duplicates."""

from pathlib import Path

import numpy as np
import polars as pl

PLANTED = 50
SHAPES = (
    "plain",
    "string ids",
    "long text",
    "one giant group",
    "mostly duplicates",
    "520 columns",
    "2,000 columns",
)


def write_pair(
    directory: Path, rows: int, shape: str = "plain", suffix: str = "parquet"
) -> list[Path]:
    """Customers are new and times later in the test file, but for the planted rows."""
    paths = [
        directory / f"{shape}-{rows}-{part}.{suffix}".replace(" ", "_")
        for part in ("train", "test")
    ]
    if not all(path.exists() for path in paths):
        table, train_size = _make_table(rows, shape), rows * 4 // 5
        for path, part in zip(paths, (table[:train_size], table[train_size:]), strict=True):
            part.write_csv(path) if suffix == "csv" else part.write_parquet(path)
    return paths


def _make_table(rows: int, shape: str) -> pl.DataFrame:
    rng, train_size, customers = np.random.default_rng(rows), rows * 4 // 5, rows // 20
    customer = np.append(
        rng.integers(customers * 4 // 5, size=train_size),
        rng.integers(customers * 4 // 5, customers, rows - train_size),
    )
    if shape == "one giant group":
        customer[:train_size][rng.random(train_size) < 0.6] = 0
    width = {"520 columns": 514, "2,000 columns": 1_994}.get(shape, 15)
    features = {f"x{index}": rng.normal(size=rows).round(5) for index in range(width)}
    features["amount"] = rng.lognormal(3, 1, rows).round(2)
    features["visits"] = rng.poisson(6, rows)
    features["plan"] = np.array(["basic", "plus", "pro", "team"])[rng.integers(4, size=rows)]
    if shape == "long text":
        words = pl.Series([f"w{index:x}" for index in range(20_000)])
        tokens = words.gather(rng.zipf(1.2, rows * 80) % len(words)).reshape((rows, 80))
        features["plan"] = tokens.arr.to_list().list.join(" ").to_numpy()
    if shape == "mostly duplicates":
        sources = np.append(
            rng.integers(train_size // 10, size=train_size), np.arange(train_size, rows)
        )
        features = {name: values[sources] for name, values in features.items()}
    odds = features["x0"] - features["x1"] * features["x2"] + rng.normal(size=customers)[customer]
    target = (rng.logistic(size=rows) < odds).astype(np.int64)

    shared, copies, near = rng.choice(np.arange(train_size, rows), (3, PLANTED), replace=False)
    originals = rng.choice(train_size, (3, PLANTED), replace=False)
    customer[shared] = customer[originals[0]]
    for name, values in (*features.items(), ("y", target)):
        values[copies], values[near] = values[originals[1]], values[originals[2]]
        if name.startswith("x"):
            values[near] += rng.normal(0, 0.01, PLANTED)
    seconds = np.append(
        rng.integers(3 * 10**7, size=train_size), 3 * 10**7 + np.arange(rows - train_size)
    )
    times = np.datetime64("2024-01-01", "ms") + seconds * 1000
    table = pl.DataFrame({"customer": customer, "ts": times, **features, "y": target})
    if shape == "string ids":
        table = table.with_columns(
            pl.format("cust-{}-eu", pl.col("customer").hash()).alias("customer")
        )
    return table
