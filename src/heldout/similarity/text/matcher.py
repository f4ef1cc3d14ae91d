"""The matcher for test texts that training texts contain."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import narwhals as nw
import numpy as np

from heldout.keys.partitions import KEY, PartitionFolds
from heldout.similarity.matcher import Matcher, Matches
from heldout.similarity.text.alignment import (
    Alignments,
    align_texts,
    compute_required_lengths,
)
from heldout.similarity.text.index import TextIndex, build_text_index
from heldout.similarity.text.scanning import scan_texts
from heldout.tables.engines.base import Array, Frame
from heldout.tables.table import PART, ROW, Table

# This many different training texts that differ from a test text in one span share its template.
_MIN_TEMPLATE_FILLERS = 3
_TEMPLATE_COVERAGE_MARGIN = 5


class IndexedTexts:
    """The distinct test texts of each column. Entry `i` says that `rows[i]` has `entries[i]`."""

    def __init__(self, frame: Frame, table: Table, columns: Sequence[str]) -> None:
        fields = [table.fields[name] for name in columns]
        arrays = table.engine.to_numpy(frame.select(ROW, *fields))
        order = np.argsort(arrays[ROW])
        indices: dict[tuple[int, str], int] = {}
        links = [
            (row, indices.setdefault((column, text), len(indices)))
            for column, field in enumerate(fields)
            for row, text in zip(arrays[ROW][order].tolist(), arrays[field][order], strict=True)
            if text is not None
        ]
        self.rows, self.entries = np.array(links, np.int64).reshape(-1, 2).T
        self.texts = [text for _, text in indices]
        self.columns = np.array([column for column, _ in indices], np.int64)
        self.column_names = [columns[index] for index in np.unique(self.columns)]
        row_counts = np.bincount(self.entries)
        self.index: TextIndex = build_text_index(self.texts, row_counts, self.columns)


class ContainmentMatcher(Matcher):
    """Matches a test row to each training row that contains one of its texts, in any column.

    Without `folds`, every row is compared with all others. Besides ROW and KEY, `pairs` has
    "text", an index into `test`, "column", an index into `columns`, and the fields of `Alignments`.
    """

    is_directional = True

    def __init__(self, table: Table, columns: Sequence[str], folds: PartitionFolds | None) -> None:
        self.table, self.columns, self.folds = table, list(columns), folds
        self.candidates: Frame
        self.pairs: Frame

    @cached_property
    def test(self) -> IndexedTexts:
        return IndexedTexts(self._select_side(1), self.table, self.columns)

    def get_covered_columns(self) -> list[str]:
        """Return the columns in which a comparison of whole texts would add nothing.

        Nine in ten of their test texts are long enough to be found if edited, or are mostly
        boilerplate, which makes unrelated texts look like near-duplicates.
        """
        lengths = self.test.index.content_lengths
        is_covered = compute_required_lengths(lengths) <= lengths - 1
        is_covered |= self.test.index.is_mostly_boilerplate
        return [
            name
            for column, name in enumerate(self.columns)
            if np.sum(is_covered[self.test.columns == column] - 0.9) > 0
        ]

    def find_candidate_pairs(self) -> Frame:
        index = self.test.index
        self.candidates = self.scan_training_texts(
            lambda documents: align_texts(index, documents)._asdict(),
            Alignments._fields[1:],
            "Looking for test texts in the training texts",
        )
        return self.candidates

    def verify_pairs(self, candidates: Frame) -> Matches | None:
        if matches := self.link_test_rows(_drop_template_matches(candidates)):
            self.pairs = matches.pairs
        return matches

    def scan_training_texts(
        self, kernel: Callable[[list[str]], Mapping[str, Array]], names: Sequence[str], task: str
    ) -> Frame:
        fields = [self.table.fields[name] for name in self.columns]
        return scan_texts(self.table.engine, self._select_side(0), fields, kernel, names, task)

    def link_test_rows(self, matches: Frame) -> Matches | None:
        """Join the test rows of each matched "text", and keep the pairs that a fold separates."""
        engine, rows, entries = self.table.engine, self.test.rows, self.test.entries
        if not self.folds:
            # The first row is enough: every other row with that text contains it.
            entries, first_indices = np.unique(entries, return_index=True)
            rows = rows[first_indices]
        if not engine.count_rows(matches):
            return None
        pairs = matches.join(engine.from_numpy({ROW: rows, "text": entries}), on="text")
        pairs = pairs.filter(nw.col(ROW) != nw.col(KEY))
        if self.folds and len(self.folds.folds) > 1:
            pairs = self.folds.select_separated_pairs(pairs, self.table.frame)
        pairs = engine.cache(pairs)
        return Matches(pairs, is_conclusive=True) if engine.count_rows(pairs) else None

    def _select_side(self, side: int) -> Frame:
        if not self.folds:
            return self.table.frame
        parts = np.unique(np.concatenate([fold[side] for fold in self.folds.folds]))
        return self.table.frame.filter(nw.col(PART).is_in(parts.tolist()))


def _drop_template_matches(matches: Frame) -> Frame:
    """Drop the matches that a template explains, where the test set is too small to reveal it."""
    edited = matches.filter(nw.col("coverage") < 100)
    by_gap = edited.group_by("text", "gap").agg(
        filler_count=nw.col("filler").n_unique(), size=nw.len(), limit=nw.col("coverage").min()
    )
    templates = by_gap.join(edited.group_by("text").agg(total=nw.len()), on="text").filter(
        nw.col("filler_count") >= _MIN_TEMPLATE_FILLERS, nw.col("size") * 2 >= nw.col("total")
    )
    limits = templates.group_by("text").agg(nw.col("limit").max())
    coverage, limit = nw.col("coverage"), nw.col("limit") + _TEMPLATE_COVERAGE_MARGIN
    joined = matches.join(limits, on="text", how="left")
    return joined.filter(limit.is_null() | (coverage > limit) | (coverage >= 100)).drop("limit")
