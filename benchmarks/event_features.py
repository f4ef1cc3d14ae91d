"""Features from an event table, beside a DuckDB range join and Polars, from Arrow to arrays."""

import threading
import time
from collections.abc import Iterator
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.timing import compare_timings, print_table, time_call
from heldout import features

WORKLOADS = {
    "30d sum": ([30], ["sum"]),
    "7d, 30d, 90d; count, sum, max": ([7, 30, 90], ["count", "sum", "max"]),
}
TIMEOUT_CPU_SECONDS_PER_EVENT = 1.8e-6


def make_tables(snapshot_count: int, is_skewed: bool) -> tuple[pa.Table, pa.Table]:
    """Return snapshots and ten times as many events. Skewed ids follow Zipf's law."""
    rng, entity_count = np.random.default_rng(0), snapshot_count // 10

    def make_columns(size: int) -> dict[str, np.ndarray]:
        ids = entity_count ** rng.random(size) if is_skewed else rng.random(size) * entity_count
        seconds = rng.integers(0, 365 * 86_400, size).astype("m8[s]")
        return {"id": ids.astype(np.int64), "ts": np.datetime64("2024-01-01", "us") + seconds}

    amounts = rng.lognormal(3, 1, 10 * snapshot_count).round(2)
    return pa.table(make_columns(snapshot_count)), pa.table(
        {**make_columns(len(amounts)), "x": amounts}
    )


def aggregate_with_heldout(snapshots, events, days, stats):
    windows = [f"{length}d" for length in days]
    result = features.rolling(
        snapshots, "x", group="id", time="ts", window=windows, stat=stats, events=events
    )
    return [column.to_numpy() for column in result.columns[2:]]


def aggregate_with_range_join(snapshots, events, days, stats):
    """Return None on a timeout."""
    connection = duckdb.connect()
    connection.register("s", snapshots.append_column("i", [np.arange(len(snapshots))]))
    connection.register("e", events)
    aggregates = (
        f"{stat}(x)" + f" FILTER (e.ts >= s.ts - INTERVAL {length} DAY)" * (length < max(days))
        for length in days
        for stat in stats
    )
    query = f"""SELECT {", ".join(aggregates)} FROM s LEFT JOIN e ON s.id = e.id AND e.ts < s.ts
        AND e.ts >= s.ts - INTERVAL {max(days)} DAY GROUP BY i ORDER BY i"""
    deadline = time.process_time() + 2 + TIMEOUT_CPU_SECONDS_PER_EVENT * len(events)
    is_done = threading.Event()

    def interrupt_after_deadline():
        while not is_done.wait(0.1):
            if time.process_time() > deadline:
                connection.interrupt()

    threading.Thread(target=interrupt_after_deadline).start()
    try:
        return [column.to_numpy() for column in connection.sql(query).to_arrow_table().columns]
    except duckdb.InterruptException:
        return None
    finally:
        is_done.set()


def aggregate_with_polars(snapshots, events, days, stats):
    """Sums are differences of cumulative sums at two as-of joins; the rest needs `rolling`."""
    queries, log = pl.from_arrow(snapshots).with_row_index("i"), pl.from_arrow(events)
    if stats == ["sum"]:
        totals = log.sort("ts").with_columns(pl.col("x").cum_sum().over("id"))
        queries = queries.sort("ts")

        def get_total_before(length):
            shifted = queries.with_columns(pl.col("ts") - pl.duration(days=length))
            joined = shifted.join_asof(
                totals, on="ts", by="id", allow_exact_matches=False, check_sortedness=False
            )
            return joined.sort("i")["x"].fill_null(0).to_numpy()

        return [get_total_before(0) - get_total_before(length) for length in days]
    filled = {
        "count": pl.col("x").is_not_null().cast(pl.Int32).rolling_sum_by,
        "sum": pl.col("x").fill_null(0).rolling_sum_by,
        "max": pl.col("x").fill_null(0).rolling_max_by,
    }
    aggregates = (
        filled[stat]("ts", f"{length}d", closed="left").over("id").alias(f"{stat}{length}")
        for length in days
        for stat in stats
    )
    rows = pl.concat([queries, log], how="diagonal").sort("id", "ts").select("i", *aggregates)
    return [column.to_numpy() for column in rows.drop_nulls("i").sort("i").drop("i")]


def iter_comparisons(snapshot_count: int) -> Iterator[list[object]]:
    implementations = aggregate_with_heldout, aggregate_with_range_join, aggregate_with_polars
    for is_skewed in (False, True):
        tables = make_tables(snapshot_count, is_skewed)
        aggregate_with_heldout(*(table[:10] for table in tables), [1], ["sum"])
        for workload, arguments in WORKLOADS.items():
            results = {}

            def store_result(implementation, results=results, arguments=(*tables, *arguments)):
                results[implementation] = implementation(*arguments)

            calls = {item: time_call(partial(store_result, item)) for item in implementations}
            timings = compare_timings(calls, 1)
            peers = [item for item in implementations[1:] if results[item] is not None]
            for peer in peers:
                compared = (np.nan_to_num(results[item]) for item in (implementations[0], peer))
                np.testing.assert_allclose(*compared, rtol=1e-6, atol=1e-3)
            own = timings[aggregate_with_heldout]
            yield [
                f"{'Zipf' if is_skewed else 'Uniform'} ids, {workload}",
                *(
                    "timeout" if results[i] is None else timings[i].cpu_seconds
                    for i in implementations
                ),
                min(timings[peer].seconds for peer in peers) / own.seconds,
                min(timings[peer].cpu_seconds for peer in peers) / own.cpu_seconds,
            ]


def print_comparisons(snapshot_count: int) -> None:
    shape = f"{snapshot_count:,} snapshots, {10 * snapshot_count:,} events"
    print_table(
        [shape, "heldout, CPU s", "DuckDB", "Polars", "Times faster", "By CPU time"],
        iter_comparisons(snapshot_count),
    )
