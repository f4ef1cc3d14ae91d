"""Small generated tables, written as files for the programs to read."""

import atexit
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd


def _write_csv(table):
    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory)
    path = Path(directory) / "table.csv"
    table.to_csv(path, index=False)
    return str(path)


def write_loans_csv(seed=0, size=240):
    rng = np.random.default_rng(seed)
    income, debt = rng.normal(50, 12, size), rng.normal(20, 6, size)
    late = (debt - income / 3 + rng.normal(0, 8, size) > 8).astype(int)
    age = np.where(rng.random(size) < 0.15, np.nan, rng.normal(45, 11, size))
    town = rng.choice(list("abcde"), size)
    return _write_csv(
        pd.DataFrame({"income": income, "debt": debt, "age": age, "town": town, "late": late})
    )


def write_demand_csv(size=240):
    rng = np.random.default_rng(1)
    heat = rng.normal(15, 5, size)
    return _write_csv(
        pd.DataFrame({"heat": heat, "load": 100 + 2 * heat + rng.normal(0, 12, size)})
    )
