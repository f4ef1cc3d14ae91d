"""Locality-sensitive hashing: rows are candidates if they share a bucket in any band."""

from collections.abc import Iterator, Sequence
from functools import cache

import narwhals as nw
import numpy as np

from heldout.keys.hashing import hash_codes
from heldout.keys.partitions import KEY
from heldout.profiling.significance import pair_within_groups
from heldout.similarity.matcher import select_repeats
from heldout.similarity.view import ComparedField, ComparisonView
from heldout.tables.engines.base import Array, Engine, Frame
from heldout.tables.table import ROW

_ROW_BAND_COUNT = 10
_TEXT_BAND_COUNT = 16
_MAX_INITIAL_BAND_SIZE = 12
_MAX_EXHAUSTIVE_BUCKET_SIZE = 16
# The share of rows that may meet an unrelated row in one band. It bounds the candidate count.
_MAX_COLLISION_RATE = 0.03
_BIN_WIDTHS = tuple(3 * 0.75**step for step in range(18))

# The fields that are hashed together, and the width of their bins in typical differences.
Band = tuple[Sequence[ComparedField], float]


def find_bucket_pairs(view: ComparisonView, frame: Frame, row_count: int) -> Frame:
    """Return ROW and KEY: all pairs of a small bucket, and each row with its bucket's first."""
    engine = view.table.engine
    bins = {
        f"band{band}": {
            f"band{band}_{index}": _bin_field(view.table.col(field.column.name), field, width, band)
            for index, field in enumerate(fields)
        }
        for band, (fields, width) in enumerate(_choose_bands(view, row_count))
    }
    binned = frame.select(ROW, **{k: v for band in bins.values() for k, v in band.items()})
    hashed = engine.with_hashes(binned, {name: list(band) for name, band in bins.items()})
    narrowed = ((nw.col(name) % (2**31 - 1)).cast(nw.Int32) for name in bins)
    buckets = engine.cache(hashed.select(ROW, *narrowed))
    # Bands share a query as long as their hash table stays small.
    bands, batch_size = list(bins), max(1, engine.max_aggregation_rows // max(row_count, 1))
    repeats = nw.concat(
        engine.cache(_select_bucket_repeats(engine, buckets, bands[start : start + batch_size]))
        for start in range(0, len(bands), batch_size)
    )
    # In a chain of edits, two rows can match each other and not the first of their bucket.
    small = repeats.filter(nw.col("size") <= _MAX_EXHAUSTIVE_BUCKET_SIZE)
    small = engine.cache(small.select(ROW, first=nw.col(KEY)).unique())
    siblings = small.join(small.rename({ROW: KEY}), on="first").filter(nw.col(KEY) < nw.col(ROW))
    return nw.concat([repeats.select(ROW, KEY), siblings.select(ROW, KEY)]).unique()


def _select_bucket_repeats(engine: Engine, buckets: Frame, bands: Sequence[str]) -> Frame:
    offset = [f"CAST({band} AS BIGINT) + {index << 32}" for index, band in enumerate(bands)]
    bucket = engine.build_explode_sql(offset) if len(bands) > 1 else bands[0]
    stacked = engine.select(buckets, [ROW, f"{bucket} AS bucket"])
    sizes = stacked.group_by("bucket").agg(nw.col(ROW).min().alias(KEY), size=nw.len())
    shared = stacked.join(sizes.filter(nw.col("size") > 1), on="bucket")
    return select_repeats(shared).drop("bucket")


def _bin_field(value: nw.Expr, field: ComparedField, width: float, band: int) -> nw.Expr:
    if field.scale is None:
        return value
    # Each band has its own offset, so a pair that one band separates stays together in the next.
    return (value * (1 / (field.scale * width)) + (band * 0.618 + 0.31) % 1).floor()


def _choose_bands(view: ComparisonView, row_count: int) -> Iterator[Band]:
    """Complementary halves tolerate a changed field; wide bins of many fields tolerate noise."""

    @cache
    def bin_sample(field: ComparedField, width: float) -> Array:
        if field.scale is None:
            return field.column.codes
        scaled = np.nan_to_num(field.column.numbers / (field.scale * width), nan=2e15)
        return np.floor(np.clip(scaled, -2e15, 2e15) + 0.31).astype(np.int64)

    @cache
    def estimate_collision_rate(field: ComparedField, width: float) -> float:
        counts = np.unique(bin_sample(field, width)[:2000], return_counts=True)[1]
        return float(counts @ (counts - 1) + 1) / counts.sum() ** 2

    def is_selective(band: Band) -> bool:
        fields, width = band
        independent_rate = np.prod([estimate_collision_rate(field, width) for field in fields])
        if independent_rate * row_count > _MAX_COLLISION_RATE:
            return False
        # Correlated columns collide more often than their own frequencies predict.
        sample_size = len(fields[0].column.codes)
        buckets = hash_codes((bin_sample(field, width) for field in fields), sample_size)
        unrelated_count = np.count_nonzero(~view.is_near_duplicate(pair_within_groups(buckets)))
        return bool(unrelated_count * row_count <= 3 * _MAX_COLLISION_RATE * sample_size**2)

    random, order, min_size = np.random.default_rng(0), list(view.fields), view.min_band_size
    widths = _BIN_WIDTHS if any(field.scale for field in order) else _BIN_WIDTHS[:1]
    for index in range(_TEXT_BAND_COUNT if view.text_column else _ROW_BAND_COUNT):
        if view.text_column:
            order = order[min_size:] + order[:min_size]
        else:
            order = order[::-1] if index % 2 else [order[i] for i in random.permutation(len(order))]
        uses_all_fields = index >= 6 and not view.text_column
        size = len(order) if uses_all_fields else min_size - index % 2 * (len(order) % 2)
        sizes = range(min(size, _MAX_INITIAL_BAND_SIZE), len(order) + 1)
        bands = ((order[:size], width) for size in sizes for width in widths)
        yield next(filter(is_selective, bands), (order, widths[-1]))
