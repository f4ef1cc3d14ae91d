"""Excerpts of a matched pair of texts, divided into shared and other segments."""

import re
from difflib import SequenceMatcher
from itertools import pairwise

from heldout.similarity.text.tokens import find_token_spans
from heldout.tables.engines.base import Array

_CONTEXT_TOKENS = 12
_MAX_TOKENS = 150
_MAX_ALIGNED_TOKENS = 3_000
_MAX_SEGMENT_LENGTH = 1_500

Segments = tuple[str, ...]


def mark_shared_spans(text: str, document: str, start: int, end: int) -> tuple[Segments, Segments]:
    """Compare `text` with the tokens of `document` from `start` to `end`.

    The odd-numbered segments of each result are shared.
    """
    text_tokens, *text_spans = find_token_spans(text)
    document_tokens, *document_spans = find_token_spans(document)
    # `start` counts normalised tokens, which may be a few more or fewer than these.
    start, end = max(start - _CONTEXT_TOKENS, 0), min(end, start + _MAX_ALIGNED_TOKENS)
    matcher = SequenceMatcher(
        None,
        text_tokens.hashes[:_MAX_ALIGNED_TOKENS].tolist(),
        document_tokens.hashes[start : end + _CONTEXT_TOKENS].tolist(),
        autojunk=False,
    )
    blocks = [block for block in matcher.get_matching_blocks() if block.size > 1]
    text_ranges = [(block.a, block.a + block.size) for block in blocks]
    document_ranges = [(start + block.b, start + block.b + block.size) for block in blocks]
    return (
        _divide_text(text, text_spans[0], text_spans[1], text_ranges, 0),
        _divide_text(document, document_spans[0], document_spans[1], document_ranges, start),
    )


def _divide_text(
    text: str, starts: Array, ends: Array, ranges: list[tuple[int, int]], origin: int
) -> Segments:
    """Cut `text` at the token `ranges`. Without ranges, the excerpt begins at token `origin`."""
    first, last = origin, origin + _MAX_TOKENS
    if ranges:
        first = max(ranges[0][0] - _CONTEXT_TOKENS, 0)
        last = min(ranges[-1][1] + _CONTEXT_TOKENS, first + _MAX_TOKENS)
    cuts = [starts[first] if 0 < first < len(starts) else 0]
    for low, high in ranges:
        if low < last:
            cuts += [starts[low], ends[min(high, last) - 1]]
    cuts.append(ends[last - 1] if last < len(ends) else len(text))
    segments = [
        re.sub(r"\s+", " ", text[low:high])[:_MAX_SEGMENT_LENGTH] for low, high in pairwise(cuts)
    ]
    segments[0] = "... " * bool(cuts[0]) + segments[0]
    segments[-1] += " ..." * bool(cuts[-1] < len(text))
    return tuple(segments)
