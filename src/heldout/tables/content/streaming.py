"""Streaming of images, embeddings and frames to the driver, in bounded batches."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np

from heldout.tables.content.column import DIGEST, ContentSegment
from heldout.tables.content.values import decode_vectors, resolve_source
from heldout.tables.engines.base import Array, Engine, Frame
from heldout.tables.table import ROW, Table

_BATCH_BYTES = 16 * 2**20
_MAX_BATCH_ROWS = 8_192


def iter_images(
    table: Table, name: str, rows: Array | None = None
) -> Iterator[list[tuple[int, Path | bytes]]]:
    """Yield batches of (ROW, path or bytes), in order, for `rows` or all rows of the frame."""
    for segment, row_indices, values in _iter_selected_values(table, name, rows):
        sources = (resolve_source(value, segment.directory) for value in values.to_pylist())
        pairs = zip(row_indices.tolist(), sources, strict=True)
        if batch := [(row, source) for row, source in pairs if source is not None]:
            yield batch


def iter_embeddings(
    table: Table, name: str, rows: Array | None = None
) -> Iterator[tuple[Array, Array]]:
    """Yield batches of ROW values and their float32 matrix, like `iter_images`."""
    for segment, row_indices, values in _iter_selected_values(table, name, rows):
        indices, matrix = decode_vectors(values, segment.dimension or 0, name)
        if len(indices):
            yield row_indices[indices], matrix


def get_digests(table: Table, name: str) -> Frame:
    """Return ROW and DIGEST for the rows of the frame that have a value in the column `name`."""
    digests = nw.concat(
        segment.digests.select(nw.col(ROW) + segment.first_row, DIGEST)
        for segment in table.contents[name].segments
    )
    return digests.drop_nulls(DIGEST).join(table.frame.select(ROW), on=ROW, how="semi")


def iter_batches(engine: Engine, frame: Frame) -> Iterator[Any]:
    """Yield `frame` as PyArrow record batches. The engine stays free for other queries."""
    paths = engine.write_parquet(frame, engine.new_temporary_path())
    try:
        yield from iter_parquet_batches(paths)
    finally:
        for path in paths:
            path.unlink(missing_ok=True)


def iter_parquet_batches(paths: Sequence[Path], column: str | None = None) -> Iterator[Any]:
    """Yield record batches of about `_BATCH_BYTES`, with one `column` or all."""
    import pyarrow.parquet as pq

    for path in paths:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                row_limit = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
                batch_size = min(max(row_limit, 1), _MAX_BATCH_ROWS)
                columns = None if column is None else [column]
                yield from file.iter_batches(batch_size, [index], columns, use_threads=False)


def _iter_selected_values(
    table: Table, name: str, rows: Array | None
) -> Iterator[tuple[ContentSegment, Array, Any]]:
    from heldout.tables.io.parquet import take_values

    selected = np.unique(
        table.engine.to_numpy(table.frame.select(ROW))[ROW] if rows is None else rows
    )
    segments = table.contents[name].segments
    ends = [*(segment.first_row for segment in segments[1:]), np.inf]
    for segment, end in zip(segments, ends, strict=True):
        start = segment.first_row
        pending = selected[(selected >= start) & (selected < end)].astype(np.int64)
        batches = segment.read_values()
        while len(pending) and (values := next(batches, None)) is not None:
            batch_size = len(values)
            count = int(np.searchsorted(pending, start + batch_size))
            if count:
                if count < batch_size:
                    values = take_values(values, pending[:count] - start)
                yield segment, pending[:count], values
            start, pending = start + batch_size, pending[count:]
