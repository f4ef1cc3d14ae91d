"""Streaming the training texts through a kernel, on any engine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from heldout.keys.partitions import KEY
from heldout.similarity.text.tokens import iter_chunks
from heldout.tables.engines.base import Array, Engine, Frame
from heldout.tables.table import ROW


def scan_texts(
    engine: Engine,
    frame: Frame,
    fields: Sequence[str],
    kernel: Callable[[list[str]], Mapping[str, Array]],
    names: Sequence[str],
    task: str,
) -> Frame:
    """Return the integer columns `names` of `kernel`, for all texts in the `fields` of `frame`.

    The kernel's "document" indexes its argument. It is returned as KEY, the document's row, and
    "column", an index into `fields`. `task` is the progress message.
    """

    def scan_batch(batch: dict[str, Any]) -> Iterator[dict[str, Array]]:
        batch_rows = np.array(batch[ROW], np.int64)
        for column, field in enumerate(fields):
            texts = [text or "" for text in batch[field]]
            for chunk in iter_chunks(texts):
                result = kernel(texts[chunk])
                rows = batch_rows[chunk][result["document"]]
                yield {KEY: rows, "column": np.full(len(rows), column), **result}

    return engine.map_batches(frame.select(ROW, *fields), scan_batch, [KEY, "column", *names], task)
