"""The matcher for edited copies of images."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from heldout.core.progress import report_progress
from heldout.similarity.content import ContentMatcher
from heldout.similarity.images.candidates import find_candidates
from heldout.similarity.images.decoding import (
    THUMBNAIL_SIZE,
    UnreadableImageError,
    decode_thumbnail,
)
from heldout.similarity.images.verification import verify_candidates
from heldout.tables.content.streaming import iter_images
from heldout.tables.engines.base import Array

_CHUNK_SIZE = 16
_MAX_THREADS = 16


class ImageMatcher(ContentMatcher):
    """Matches images that are equal after an affine alignment and a change of contrast."""

    def search_rows(self, rows: Array) -> tuple[Array, Array]:
        rows, self._thumbnails, aspect_ratios = self._decode_rows(rows)
        if len(rows) < 2:
            return rows[:0], rows[:0]
        # The matrices are small, so BLAS threads would only spin.
        with threadpool_limits(1, "blas"):
            self._candidates = find_candidates(self._thumbnails, aspect_ratios)
        return rows[self._candidates.sources], rows[self._candidates.copies]

    def select_matches(self) -> Array:
        with threadpool_limits(1, "blas"):
            return verify_candidates(self._thumbnails, self._candidates)

    def _decode_rows(self, rows: Array) -> tuple[Array, Array, Array]:
        """Return the rows that have a readable image, their thumbnails and their aspect ratios."""
        thumbnails = np.empty((len(rows), THUMBNAIL_SIZE, THUMBNAIL_SIZE), np.uint8)
        decoded_rows: list[int] = []
        aspect_ratios = []
        executor = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
        try:
            for batch in iter_images(self.table, self.column, rows):
                chunks = (batch[i : i + _CHUNK_SIZE] for i in range(0, len(batch), _CHUNK_SIZE))
                for results in executor.map(self._decode_chunk, chunks):
                    for row, thumbnail, aspect_ratio in results:
                        thumbnails[len(decoded_rows)] = thumbnail
                        decoded_rows.append(row)
                        aspect_ratios.append(aspect_ratio)
                    report_progress(f"Decoding images: {len(decoded_rows):,} of {len(rows):,}")
        finally:
            executor.shutdown(cancel_futures=True)
        count = len(decoded_rows)
        return np.array(decoded_rows, np.int64), thumbnails[:count], np.array(aspect_ratios)

    def _decode_chunk(
        self, chunk: Sequence[tuple[int, Path | bytes]]
    ) -> list[tuple[int, Array, float]]:
        results = []
        for row, source in chunk:
            try:
                results.append((row, *decode_thumbnail(source)))
            except UnreadableImageError as error:
                self.failures[row] = str(error)
        return results
