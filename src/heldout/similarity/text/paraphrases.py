"""The matcher for paraphrases: retrieve by rare words, then verify by numbers and embeddings."""

from collections.abc import Iterator
from typing import NamedTuple

import narwhals as nw
import numpy as np

from heldout.keys.partitions import KEY
from heldout.profiling.sample import fetch_rows
from heldout.similarity.matcher import Matcher, Matches
from heldout.similarity.text.encoder import SentenceEncoder
from heldout.similarity.text.matcher import ContainmentMatcher
from heldout.similarity.text.passages import compare_numbers, extract_content, find_best_passage
from heldout.similarity.text.retrieval import SCORE_SCALE, build_term_index, retrieve_windows
from heldout.tables.engines.base import Frame

_NAMES = ("text", "start", "end", "score")
# Each text's best few windows are verified, and more of them if they score high.
_TOP_WINDOW_COUNT = 3
_MAX_WINDOW_COUNT = 50
_HIGH_SCORE = 0.5 * SCORE_SCALE
_FETCHED_ROW_COUNT = 5_000
_MIN_NUMBER_AGREEMENT = 0.6
_MIN_OVERLAP = 0.35
# Equal numbers and shared stems are evidence too, so with them a lower cosine is enough.
_MIN_COSINE = 0.82
_MIN_COSINE_WITH_NUMBERS = 0.7
_MIN_COSINE_PLUS_OVERLAP = 1.25


class Candidate(NamedTuple):
    row: int
    column: int
    text: int
    start: int
    end: int
    query: str
    passage: str
    overlap: float
    number_agreement: float | None


class ParaphraseMatcher(Matcher):
    """Matches a test row to training rows that restate one of its texts without containing it.

    `containment` has already run. `pairs` is like its own, with the cosine as "coverage".
    """

    is_directional = True

    def __init__(self, containment: ContainmentMatcher, model: str | None) -> None:
        self.containment, self._encoder = containment, SentenceEncoder(model)
        self._index = build_term_index(containment.test.texts, containment.test.index)
        self.pairs: Frame

    @property
    def has_searchable_texts(self) -> bool:
        return self._index is not None

    def find_candidate_pairs(self) -> Frame:
        containment, index = self.containment, self._index
        assert index
        windows = containment.scan_training_texts(
            lambda documents: retrieve_windows(index, documents),
            _NAMES,
            "Looking for paraphrases in the training texts",
        )
        windows = windows.join(containment.candidates, on=["text", KEY], how="anti")
        # The row breaks ties, so that every engine selects the same windows.
        ordered = windows.with_columns(order=nw.col(KEY) - nw.col("score") * 2**40)
        ranked = ordered.with_columns(rank=nw.col("order").rank("min").over("text"))
        is_high = (nw.col("score") >= _HIGH_SCORE) & (nw.col("rank") <= _MAX_WINDOW_COUNT)
        return ranked.filter(is_high | (nw.col("rank") <= _TOP_WINDOW_COUNT))

    def verify_pairs(self, candidates: Frame) -> Matches | None:
        plausible = [item for item in self._extract_passages(candidates) if _is_plausible(item)]
        if not plausible:
            return None
        texts = list(dict.fromkeys(t for item in plausible for t in (item.query, item.passage)))
        vectors = dict(zip(texts, self._encoder.embed_texts(texts), strict=True))
        cosines = np.array([vectors[item.query] @ vectors[item.passage] for item in plausible])
        is_match = cosines >= [_get_min_cosine(item) for item in plausible]
        if not is_match.any():
            return None
        values = np.array([item[:5] for item in plausible], np.int64)[is_match].T
        columns = dict(zip((KEY, "column", "text", "start", "end"), values, strict=True))
        columns["coverage"] = np.round(100 * cosines[is_match]).astype(np.int64)
        containment = self.containment
        matches = containment.link_test_rows(containment.table.engine.from_numpy(columns))
        if matches:
            self.pairs = matches.pairs
        return matches

    def _extract_passages(self, candidates: Frame) -> Iterator[Candidate]:
        table, test = self.containment.table, self.containment.test
        names = self.containment.columns
        windows = sorted(table.engine.fetch_rows(candidates.select(KEY, "column", *_NAMES[:3])))
        queries = {
            text: extract_content(test.texts[text], test.index, text)
            for text in {window[2] for window in windows}
        }
        for first in range(0, len(windows), _FETCHED_ROW_COUNT):
            batch = windows[first : first + _FETCHED_ROW_COUNT]
            documents = fetch_rows(table, np.array([window[0] for window in batch]), names)
            for index, (row, column, text, start, end) in enumerate(batch):
                query, document = queries[text], documents[names[column]][index]
                passage, start, end, overlap = find_best_passage(query, document, start, end)
                agreement = compare_numbers(query, passage)
                yield Candidate(row, column, text, start, end, query, passage, overlap, agreement)


def _is_plausible(candidate: Candidate) -> bool:
    agreement = candidate.number_agreement
    has_other_numbers = agreement is not None and agreement < _MIN_NUMBER_AGREEMENT
    return candidate.overlap >= _MIN_OVERLAP and not has_other_numbers


def _get_min_cosine(candidate: Candidate) -> float:
    minimum = _MIN_COSINE if candidate.number_agreement is None else _MIN_COSINE_WITH_NUMBERS
    return max(minimum, _MIN_COSINE_PLUS_OVERLAP - candidate.overlap)
