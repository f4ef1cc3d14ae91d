"""The sentences of a training text that correspond to a test text, and their numbers."""

import re
from itertools import pairwise

import numpy as np

from heldout.similarity.text.index import TextIndex
from heldout.similarity.text.retrieval import hash_terms
from heldout.similarity.text.tokens import find_token_spans

_SENTENCE_END = re.compile(r"[.?!:]['\")]*\s|[\n\u3002\uff01\uff1f]")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?|[a-z]+")
_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
)
_VALUE_BY_WORD = {word: value for value, word in enumerate(_NUMBER_WORDS.split())} | {
    "twice": 2, "double": 2, "thrice": 3, "triple": 3, "dozen": 12, "thirty": 30, "forty": 40,
    "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90, "hundred": 100,
}  # fmt: skip
_MAX_SENTENCE_TOKENS = 60


def extract_content(text: str, index: TextIndex, text_index: int) -> str:
    """Return `text` without the template sentences at its start and its end."""
    _, starts, ends = find_token_spans(text)
    weights = index.weights[index.offsets[text_index] : index.offsets[text_index + 1]]
    content = np.flatnonzero(weights[: len(starts)])
    if not len(content):
        return text
    boundaries = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    first = max(offset for offset in boundaries if offset <= starts[content[0]])
    return text[first : min(offset for offset in boundaries if offset >= ends[content[-1]])]


def find_best_passage(
    query: str, document: str, start: int, end: int
) -> tuple[str, int, int, float]:
    """Return the run of sentences near tokens `start` to `end` that is most similar to `query`.

    Also return its token range, and the Dice coefficient of the two sets of stems.
    """
    query_tokens = find_token_spans(query)[0]
    tokens, starts, _ = find_token_spans(document)
    expected, terms = set(hash_terms(query_tokens).tolist()), hash_terms(tokens)
    margin = len(query_tokens.hashes) // 2
    start = max(min(start, len(terms) - 1) - margin, 0)
    end = min(end + margin, len(terms))
    sentence_ends = _SENTENCE_END.finditer(document, starts[start], starts[end - 1])
    cuts = np.searchsorted(starts, [match.end() for match in sentence_ends]).tolist()
    boundaries = [
        boundary
        for low, high in pairwise([start, *cuts, end])
        for boundary in range(low, high, _MAX_SENTENCE_TOKENS)
    ] + [end]
    sentences = [set(terms[low:high].tolist()) for low, high in pairwise(boundaries)]
    best = (0.0, start, end)
    for first, low in enumerate(boundaries[:-1]):
        present: set[int] = set()
        for sentence, high in zip(sentences[first:], boundaries[first + 1 :], strict=True):
            present |= sentence
            dice = 2 * len(present & expected) / (len(present) + len(expected))
            best = max(best, (dice, low, high))
    dice, start, end = best
    return document[starts[start] : starts[end] if end < len(terms) else None], start, end, dice


def compare_numbers(first: str, second: str) -> float | None:
    """Return the Jaccard similarity of the texts' numbers, or None if neither has any."""
    left, right = _find_numbers(first), _find_numbers(second)
    return len(left & right) / len(left | right) if left | right else None


def _find_numbers(text: str) -> set[float]:
    values = {
        float(word.replace(",", "")) if word[0].isdigit() else _VALUE_BY_WORD.get(word, 1)
        for word in _NUMBER.findall(text.lower())
    }
    # "One" is as often a pronoun, and alternates with "a".
    return values - {1}
