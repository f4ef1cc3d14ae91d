"""Text columns whose cells are lists of items, such as the diagnosis codes of a stay."""

import re
from collections import Counter, defaultdict

import numpy as np

from heldout.profiling.column import ColumnProfile
from heldout.tables.engines.base import Array

_DELIMITER = re.compile(r"[;,|]")
_WHITESPACE = re.compile(r"\s+")
_ENCLOSING_CHARACTERS = " []{}()'\""
_MAX_TEXT_LENGTH = 2_000


def is_item_list(column: ColumnProfile) -> bool:
    """Whether cells hold several items from one vocabulary, with no fixed position for each."""
    return _detect_separator(column) is not None


def find_item_rows(column: ColumnProfile, min_rows: int) -> dict[str, Array]:
    """Return the indices of the rows that list each item. Empty if `column` is not a list."""
    if (separator := _detect_separator(column)) is None:
        return {}
    rows_by_item = defaultdict(list)
    for row, text in enumerate(column.values.tolist()):
        for item in _split_items(text or "", separator):
            rows_by_item[item].append(row)
    return {item: np.array(rows) for item, rows in rows_by_item.items() if len(rows) >= min_rows}


def build_item_pattern(item: str) -> str:
    """Return a regular expression, valid on every engine, for a cell that lists `item`."""
    boundary = r"""[\s;,|\[\]{}()'"]"""
    escaped = re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", item)
    return f"(^|{boundary}){escaped}($|{boundary})"


def _detect_separator(column: ColumnProfile) -> re.Pattern[str] | None:
    texts = column.example_texts[:100]
    if len(texts) < 20:
        return None
    is_delimited = sum(bool(_DELIMITER.search(text)) for text in texts) >= len(texts) / 2
    separator = _DELIMITER if is_delimited else _WHITESPACE
    lists = [_split_items(text, separator) for text in texts]
    counts = Counter(item for items in lists for item in items)
    if counts.total() < 1.5 * len(texts):
        return None
    # Prose has separators too, but its clauses do not repeat and its words are not codes.
    code_count = sum(bool(re.fullmatch(r"\S*\d\S*|[A-Z_]+|\w+_\w+", item)) for item in counts)
    if code_count < 0.8 * len(counts) and not (is_delimited and len(counts) < counts.total() / 2):
        return None
    # The fields of a record, such as "scan 17 left", each keep their position.
    positions = {(item, index) for items in lists for index, item in enumerate(items)}
    repeat_count = counts.total() - len(counts)
    return separator if len(positions) - len(counts) > 0.05 * repeat_count else None


def _split_items(text: str, separator: re.Pattern[str]) -> list[str]:
    items = (item.strip(_ENCLOSING_CHARACTERS) for item in separator.split(text[:_MAX_TEXT_LENGTH]))
    return list(dict.fromkeys(filter(None, items)))
