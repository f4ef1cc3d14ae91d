"""Point-in-time features beside pandas, from a pandas frame to a pandas frame; and saved models."""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import heldout
from benchmarks.event_features import print_comparisons
from benchmarks.timing import HELDOUT, compare_timings, print_table, time_call, time_command
from heldout import features

KEYS = {"group": "customer", "time": "ts"}


def make_events(rows: int, entities: int, text_ids: bool = False) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    ids = rng.integers(0, entities, rows)
    seconds = rng.integers(0, 365 * 86_400, rows).astype("m8[s]")
    return pd.DataFrame(
        {
            "customer": pd.Series(ids).astype(str).radd("C") if text_ids else ids,
            "ts": np.datetime64("2024-01-01", "us") + seconds,
            "spend": rng.lognormal(3, 1, rows).round(2),
            "kind": rng.integers(0, 8, rows),
            "region": ids % 20,
        }
    )


def roll_with_pandas(data: pd.DataFrame, stat: str) -> pd.DataFrame:
    ordered = data.sort_values(["customer", "ts"])
    windows = ordered.groupby("customer").rolling("7D", on="ts", closed="left")["spend"]
    return data.assign(result=pd.Series(windows.agg(stat).to_numpy(), ordered.index))


def roll_with_heldout(data: pd.DataFrame, stat: str) -> pd.DataFrame:
    return features.rolling(data, "spend", **KEYS, window="7d", stat=stat, name="result")


def compare_with_pandas(rows: int, entities: int, text_ids: bool, stat: str) -> list[object]:
    data, results = make_events(rows, entities, text_ids), {}

    def store_result(implementation):
        results[implementation] = implementation(data, stat)["result"]

    implementations = {"heldout": roll_with_heldout, "pandas": roll_with_pandas}
    timings = compare_timings(
        {
            n: time_call(partial(store_result, implementation))
            for n, implementation in implementations.items()
        },
        1 + 2 * (rows <= 10**6),
    )
    np.testing.assert_allclose(*results.values(), rtol=1e-6, atol=1e-3)
    heldout_result, peer_result = timings.values()
    shape = f"{rows:,} rows, {entities:,} {'text ' * text_ids}ids, {stat}"
    ratios = (
        peer_result.seconds / heldout_result.seconds,
        peer_result.cpu_seconds / heldout_result.cpu_seconds,
    )
    return [shape, heldout_result.seconds, peer_result.seconds, *ratios, "2 or more"]


def time_other_builders(rows: int) -> list[list[object]]:
    builders = {
        "event_count": features.event_count,
        "event_frequency": features.event_frequency,
        "time_since_last": features.time_since_last,
        "category_share": partial(features.category_share, column="kind"),
        "peer_mean": partial(features.peer_mean, column="spend", similar="region"),
        "asof_join": lambda data, **keys: features.asof_join(data, data, columns="spend", **keys),
    }
    shapes = make_events(rows, rows // 50), make_events(rows, 1)
    return [
        [name, *(time_call(partial(build, data, **KEYS))().seconds for data in shapes)]
        for name, build in builders.items()
    ]


def time_saved_models(rows: int) -> list[list[object]]:
    rng = np.random.default_rng(0)
    measurements = pd.DataFrame(rng.normal(size=(rows, 16))).add_prefix("x")
    data = pd.concat([make_events(rows, rows // 50, text_ids=True), measurements], axis="columns")
    model = make_pipeline(heldout.DropKeys(["customer", "ts"]), StandardScaler(), Ridge())
    model.fit(data.drop(columns="spend")[:10_000], data["spend"][:10_000])
    with TemporaryDirectory() as directory:
        path, test = Path(directory, "model.heldout"), Path(directory, "test.parquet")
        data[: rows // 5].to_parquet(test)
        steps = {
            "save": time_call(partial(heldout.save, model, path, data, "spend", **KEYS)),
            "load": time_call(partial(heldout.load, path)),
            "heldout check": time_command(HELDOUT, "check", path),
            f"heldout check --test, {rows // 5:,} rows": time_command(
                HELDOUT, "check", path, "--test", test
            ),
        }
        timings = [[name, measure().seconds] for name, measure in steps.items()]
        return [*timings, ["bytes per training row", path.stat().st_size / rows]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="1M rows only")
    parser.add_argument("--events", action="store_true", help="only features from an event table")
    options = parser.parse_args()
    sizes = [10**6] if options.quick else [10**6, 10**7]
    print_comparisons(sizes[-1] // 10)
    if options.events:
        return
    shapes = [
        (rows, entities, text_ids, stat)
        for rows in sizes
        for entities, text_ids, stat in [
            (rows // 50, False, "mean"),
            (rows // 50, True, "mean"),
            (rows // 50, False, "std"),
            (1000, False, "mean"),
            (1000, False, "max"),
            (1, False, "mean"),
        ]
    ]
    print_table(
        ["7-day window", "heldout, s", "pandas, s", "Times faster", "By CPU time", "Target"],
        (compare_with_pandas(*shape) for shape in shapes),
    )
    print_table(["1M rows", "20,000 ids, s", "One id, s"], time_other_builders(10**6))
    print_table(["Saved model, 1M rows by 21 columns", "Seconds"], time_saved_models(10**6))


if __name__ == "__main__":
    main()
