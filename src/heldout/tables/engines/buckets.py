"""Hash partitioning of a stream of rows, so that a kernel runs on cache-sized inputs."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from heldout.tables.engines.base import Array, GroupKernel

BUCKET = "bucket_"
BUCKET_COUNT = 256
ROWS_PER_BATCH = 2**17
_ROWS_PER_CALL = 40_000

Columns = dict[str, Array]


def map_buckets(kernel: GroupKernel, batches: Iterable[Columns], thread_count: int) -> Columns:
    """Concatenate the kernel's results. Rows with one BUCKET (a uint8) are in one call."""
    sorted_batches = list(map(_sort_by_bucket, batches))
    stops = np.sum([bounds for _, bounds in sorted_batches], axis=0)
    # Adjacent small buckets share a call.
    edges = np.unique([*np.unique(stops // _ROWS_PER_CALL, return_index=True)[1], BUCKET_COUNT])

    def run_buckets(edge_pair: tuple[int, int]) -> Columns:
        first, last = edge_pair
        parts = [
            {name: values[bounds[first] : bounds[last]] for name, values in batch.items()}
            for batch, bounds in sorted_batches
        ]
        return kernel(_concatenate_columns(parts))

    with ThreadPoolExecutor(thread_count) as pool:
        return _concatenate_columns(list(pool.map(run_buckets, pairwise(edges.tolist()))))


def _sort_by_bucket(batch: Columns) -> tuple[Columns, list[int]]:
    """Return the sorted rows without BUCKET, and the start index of each bucket."""
    buckets = batch.pop(BUCKET)
    order = np.argsort(buckets, kind="stable")
    stops = np.cumsum(np.bincount(buckets, minlength=BUCKET_COUNT)).tolist()
    # One allocation per batch is large enough for huge pages, which saves most page faults.
    block = np.empty((len(batch), len(order)), np.int64)
    columns = {
        name: values.take(
            order, out=row.view(values.dtype) if values.itemsize == 8 else None, mode="clip"
        )
        for row, (name, values) in zip(block, batch.items(), strict=True)
    }
    return columns, [0, *stops]


def _concatenate_columns(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
