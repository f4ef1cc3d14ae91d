"""Detection of the titles, header and units row in a sheet or delimited file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from statistics import median_high

from heldout.core.errors import HeldoutError
from heldout.tables.inference.value_formats import (
    classify_cell,
    get_non_missing_values,
    is_typed_value,
)
from heldout.tables.io.dialect import CsvDialect, TextRecord
from heldout.tables.limits import check_column_count
from heldout.tables.table import deduplicate_names

_NOTE = re.compile(
    r"(?:#|\*+|//) |```|©|\(?\d+ (?:rows?|records?)\b|(?:sources?|notes?|copyright)(?::| ©)"
    r"|(?:generated|exported|printed|downloaded)(?::| (?:on|at|by|from) )",
    re.IGNORECASE,
)
_UNIT = (
    r"[$€£¥₹%‰#°1]|°[CF]|deg ?[CF]?|[numµckMG]?(?:m|g|s|[lL]|Hz|Pa|W|Wh|V|A|J|N|B|mol|bar)|hPa|mmHg"
    r"|(?i:usd|eur|gbp|jpy|chf|cad|aud|cny|inr|count|pcs|pct|percent|ppm|ppb|rpm|bpm|mph|psi|kcal"
    r"|lbs?|oz|ft|in|mi|ha|dl|db|min|sec|h|hr|d|yr|t|k|units?|dollars|euros|degrees|meters|metres"
    r"|(?:second|minute|hour|day|week|month|year)s?|utc|[ymdhs]{2,4}(?:[-/.: ][ymdhs]{2,4})+)"
)
_UNIT_POWER = rf"(?:{_UNIT})(?:\^?-?[123²³])?"
_UNIT_CELL = re.compile(rf"\[.+\]|\(.+\)|{_UNIT_POWER}(?:[/*· ]{_UNIT_POWER})*")
_MAX_TITLE_ROWS = 30


@dataclass(frozen=True)
class TableLayout:
    """`data_start` is the index of the first data record, counting empty records."""

    header: TextRecord | None
    width: int
    data_start: int
    dialect: CsvDialect
    typed_columns: Mapping[int, str]
    notes: list[str] = field(default_factory=list)

    @property
    def repeated_header(self) -> TextRecord | None:
        """The header, unless the table is one text column, where a value may equal its name."""
        return self.header if self.width > 1 or self.typed_columns else None

    @property
    def labels(self) -> TextRecord:
        """The header cell of each column, which is empty where the header has none."""
        header = self.header or []
        return [""] * (self.width - len(header)) + header

    @property
    def names(self) -> list[str]:
        if self.header is None:
            return list(map(str, range(self.width)))
        labels = enumerate(self.labels)
        return deduplicate_names(
            header_cell.strip() or f"Unnamed: {index}" for index, header_cell in labels
        )


def detect_layout(
    head: Sequence[TextRecord], header: bool | None, dialect: CsvDialect, source_name: str
) -> TableLayout:
    """Locate the header and the data in the first records. `header=None` detects the header."""
    indices = [index for index, record in enumerate(head) if _count_filled(record)]
    rows = [[cell.strip() for cell in head[index]] for index in indices]
    if not rows:
        raise HeldoutError(f"{source_name} is empty.")
    modal_width = Counter(map(len, rows[1:] or rows)).most_common(1)[0][0]
    check_column_count(max(modal_width, len(rows[0])), source_name)
    start = _find_first_full_row(rows, modal_width)
    typed_columns = _find_typed_columns(rows[start + 1 :], modal_width)
    while _is_above_header(rows[start : start + 2], typed_columns):
        start += 1
    if not (
        _is_header(rows[start], rows[start + 1 :], typed_columns) if header is None else header
    ):
        # Without a header, a sparse first row may be data: a title needs the proof of a footnote.
        candidates = rows[: min(_MAX_TITLE_ROWS, len(rows) - 1)]
        start = len(list(takewhile(lambda row: may_be_note(row, modal_width), candidates)))
        while start and not is_proven_note(
            rows[start - 1], 0 in typed_columns, indices[start] > indices[start - 1] + 1
        ):
            start -= 1
        notes = _describe_title_rows(start, source_name)
        if header is None:
            notes.insert(
                0, f"{source_name} has no header, so its columns are named 0, 1, 2 and so on."
            )
        width = max(map(len, rows[start:]))
        return TableLayout(None, width, indices[start], dialect, typed_columns, notes)
    names, notes = head[indices[start]], _describe_title_rows(start, source_name)
    if len(rows) > start + 2 and _is_units_row(rows[start + 1], typed_columns):
        start += 1
        notes.append(f"The row under the header of {source_name} holds units, and is skipped.")
    # R writes each row's name first, and leaves that column out of the header.
    width = len(names)
    width += modal_width == width + 1 and any(row[-1] for row in rows if len(row) == modal_width)
    return TableLayout(names, width, indices[start] + 1, dialect, typed_columns, notes)


def is_proven_note(record: TextRecord, first_column_is_typed: bool, is_separated: bool) -> bool:
    """Return whether a row with one text cell cannot be a data row with missing values."""
    text = record[0].strip()
    return is_separated or bool(_NOTE.match(text)) or (first_column_is_typed and " " in text)


def _count_filled(record: TextRecord) -> int:
    return sum(map(bool, map(str.strip, record)))


def may_be_note(record: TextRecord, width: int) -> bool:
    """Return whether the record is a single cell of prose, like a title or footnote."""
    if width < 2 or not record or _count_filled(record[1:]) or is_typed_value(record[0].strip()):
        return False
    return len(record) == 1 or (width > 2 and (": " in record[0] or len(record[0].split()) > 3))


def _describe_title_rows(row_count: int, source_name: str) -> list[str]:
    subject = (
        "row above the table is" if row_count == 1 else f"{row_count} rows above the table are"
    )
    return [f"In {source_name}, the {subject} skipped."] if row_count else []


def _find_first_full_row(rows: Sequence[TextRecord], modal_width: int) -> int:
    median_filled = median_high(map(_count_filled, rows[:200]))
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        is_comment = row[0].startswith("#") and len(row) != modal_width
        index_unnamed = len(row) == 2 and not row[0]
        has_row_names = len(row) == 1 and modal_width == 2 and " " not in row[0] and index == 0
        if not is_comment and (2 * _count_filled(row) > median_filled or index_unnamed):
            return index
        if has_row_names and len(rows) > 1 and all(map(is_typed_value, rows[1])):
            return index
    return 0


def _find_typed_columns(rows: Sequence[TextRecord], modal_width: int) -> dict[int, str]:
    """Return the cell type of the first 50 columns that hold numbers, dates or booleans."""
    sample = [row for row in rows[:40] if len(row) == modal_width]
    typed_columns = {}
    for index in range(modal_width):
        values = get_non_missing_values(row[index] for row in sample[2:] or sample[-1:])
        for cell_type, count in Counter(map(classify_cell, values)).items():
            if cell_type and count >= 0.8 * len(values):
                typed_columns[index] = cell_type
        if len(typed_columns) == 50:
            break
    return typed_columns


def _count_typed_cells(row: TextRecord, typed_columns: Mapping[int, str]) -> tuple[int, int]:
    """Return how many of the row's cells in typed columns mismatch their type, and match it."""
    filled = [index for index in typed_columns if get_non_missing_values(row[index : index + 1])]
    match_count = sum(classify_cell(row[index]) == typed_columns[index] for index in filled)
    return len(filled) - match_count, match_count


def _is_increasing_scale(row: TextRecord, typed_columns: Mapping[int, str]) -> bool:
    """Return whether the row could label columns by a numeric scale, such as wavelengths."""
    cells = [row[index] for index in typed_columns if index < len(row)]
    if len(cells) < 10 or not all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell) for cell in cells):
        return False
    return all(a < b for a, b in pairwise(map(float, cells)))


def _is_above_header(pair: Sequence[TextRecord], typed_columns: Mapping[int, str]) -> bool:
    if len(pair) < 2 or _count_filled(pair[1]) <= _count_filled(pair[0]):
        return False
    # A header may lack the name of its index column. Names are distinct, unlike placeholders.
    if all(pair[0][1:]) and len(pair[0]) == len(pair[1]) > 2 and not pair[0][0]:
        return False
    mismatch_count, match_count = _count_typed_cells(pair[1], typed_columns)
    return (
        mismatch_count > 0
        and not match_count
        and mismatch_count == len(typed_columns)
        and len(set(pair[1])) == len(pair[1])
    )


def _is_units_row(row: TextRecord, typed_columns: Mapping[int, str]) -> bool:
    mismatch_count, match_count = _count_typed_cells(row, typed_columns)
    return (
        len(row) > 1
        and mismatch_count > 0
        and not match_count
        and all(map(_UNIT_CELL.fullmatch, get_non_missing_values(row)))
    )


def _is_header(
    row: TextRecord, below: Sequence[TextRecord], typed_columns: Mapping[int, str]
) -> bool:
    below = [other for other in below if other != row]
    if not below:
        return not all(map(is_typed_value, filter(None, row)))
    mismatch_count, match_count = _count_typed_cells(row, typed_columns)
    if mismatch_count or (
        _is_increasing_scale(row, typed_columns)
        and not any(_is_increasing_scale(other, typed_columns) for other in below[:20])
    ):
        return True
    recurring = [
        any(other[index : index + 1] == [cell] for other in below)
        for index, cell in enumerate(row[:50])
        if cell
    ]
    if not match_count:
        return 2 * sum(recurring) <= len(recurring)
    # Columns may be named by number, as pandas does, or by year.
    labels = [row[index] for index in typed_columns if index < len(row) and row[index]]
    if not all(header_cell.isdecimal() and len(header_cell) <= 4 for header_cell in labels):
        return False
    numbers = list(map(int, labels))
    is_consecutive = all(b == a + 1 for a, b in pairwise(numbers))
    if all(1900 <= number <= 2100 for number in numbers):
        return len(numbers) > 1 and is_consecutive and not any(recurring)
    return is_consecutive and numbers[0] == 0 and len(numbers) > 1 + all(recurring)
