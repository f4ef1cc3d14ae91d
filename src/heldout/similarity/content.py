"""The base of the matchers that compare an image or embedding column on the driver."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path

import narwhals as nw
import numpy as np

from heldout.core.text import format_count
from heldout.keys.partitions import KEY
from heldout.profiling.sample import fetch_rows
from heldout.similarity.matcher import Matcher, Matches
from heldout.tables.content.column import DIGEST
from heldout.tables.content.streaming import get_digests, iter_images
from heldout.tables.engines.base import Array, Frame
from heldout.tables.table import ROW, Table

_CANDIDATE = "candidate"
_MAX_NAMED_ROWS = 10


class ContentMatcher(Matcher):
    """Compares the distinct values of `column`. Of identical values, only the first is read.

    A subclass keeps its candidates in arrays, because calibration needs all of them at once.
    """

    column: str

    def __init__(self, table: Table, column: str) -> None:
        self.table, self.column = table, column
        digests = get_digests(table, column)
        first_rows = digests.group_by(DIGEST).agg(nw.col(ROW).min().alias(KEY))
        repeats = digests.join(first_rows, on=DIGEST).filter(nw.col(ROW) != nw.col(KEY))
        self.failures: dict[int, str] = {}
        self._repeats = table.engine.to_numpy(repeats.select(ROW, KEY))

    @abstractmethod
    def search_rows(self, rows: Array) -> tuple[Array, Array]:
        """Return the first and the second ROW of the candidate pairs among `rows`."""

    @abstractmethod
    def select_matches(self) -> Array:
        """Return the mask of the candidates of `search_rows` that match."""

    def describe_failures(self, format_row_number: Callable[[int], str]) -> str | None:
        """Count the values that the search could not compare, and name the first ones."""
        repeats = zip(self._repeats[ROW].tolist(), self._repeats[KEY].tolist(), strict=True)
        repeated = {row: self.failures[first] for row, first in repeats if first in self.failures}
        if not (failures := self.failures | repeated):
            return None
        rows, modality = sorted(failures)[:_MAX_NAMED_ROWS], self.table.get_modality(self.column)
        paths = fetch_image_paths(self.table, self.column, rows) if modality == "image" else {}
        names = [
            f"{paths.get(row) or f'row {format_row_number(row)}'} ({failures[row]})" for row in rows
        ]
        if len(failures) > len(rows):
            names.append(f"and {len(failures) - len(rows):,} more")
        subject = f"{format_count(len(failures), str(modality))} in {self.column}"
        return f"{subject} could not be compared: {', '.join(names)}."

    def find_candidate_pairs(self) -> Frame:
        engine = self.table.engine
        rows = engine.to_numpy(self.table.frame.select(ROW))[ROW]
        first, second = self.search_rows(np.setdiff1d(rows, self._repeats[ROW]))
        if not len(first):
            return self.table.frame.select(ROW, nw.col(ROW).alias(KEY)).filter(nw.col(ROW) < 0)
        pairs = {ROW: np.maximum(first, second), KEY: np.minimum(first, second)}
        return engine.from_numpy(pairs | {_CANDIDATE: np.arange(len(first))})

    def verify_pairs(self, candidates: Frame) -> Matches | None:
        engine = self.table.engine
        if not engine.count_rows(candidates):
            return None
        if not len(matches := np.flatnonzero(self.select_matches())):
            return None
        pairs = candidates.join(engine.from_numpy({_CANDIDATE: matches}), on=_CANDIDATE)
        return Matches(engine.cache(pairs.select(ROW, KEY).unique()), is_conclusive=True)


def fetch_image_paths(table: Table, column: str, rows: list[int]) -> dict[int, str]:
    """Return the paths as the table has them, for those of `rows` whose image is a file."""
    indices = np.array(rows, np.int64)
    values = dict(zip(rows, fetch_rows(table, indices, [column])[column], strict=True))
    sources = (item for batch in iter_images(table, column, indices) for item in batch)
    return {row: str(values[row]) for row, source in sources if isinstance(source, Path)}
