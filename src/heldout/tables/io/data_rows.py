"""Iteration over data rows. A total or footnote is skipped only on proof that it is not data."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import islice, product, takewhile

from heldout.core.errors import HeldoutError
from heldout.tables.inference.value_formats import get_non_missing_values, parse_number
from heldout.tables.io.dialect import TextRecord
from heldout.tables.io.layout import TableLayout, is_proven_note, may_be_note

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_MAX_FOOTER_ROWS = 5


def iterate_data_rows(
    read_records: Callable[[], Iterable[TextRecord]], layout: TableLayout, source_name: str
) -> Iterator[TextRecord]:
    """Yield the data rows, padded to the full width. Skipped rows are noted in the layout."""
    width, short_count, skipped_count = layout.width, 0, 0
    # Each entry is a record's number, the record, and whether an empty line precedes it.
    tail: deque[tuple[int, TextRecord, bool]] = deque()
    follows_empty_line = False
    for number, record in enumerate(
        islice(read_records(), layout.data_start, None), layout.data_start + 1
    ):
        is_empty = not "".join(record).strip()
        if is_empty or record == layout.repeated_header:
            skipped_count += len(record) > 1 or not is_empty
            follows_empty_line = is_empty
            continue
        if len(record) > width and "".join(record[width:]).strip():
            raise HeldoutError(
                f"Row {number} of {source_name} has {len(record)} cells, but the table has {width} "
                f"columns: quote the cells that hold {layout.dialect.delimiter!r}."
            )
        tail.append((number, record, follows_empty_line))
        follows_empty_line = False
        if len(tail) > _MAX_FOOTER_ROWS:
            short_count += len(tail[0][1]) < width
            yield _pad_record(tail.popleft()[1], width)
    while len(tail) > 1 and may_be_footer(tail[-1][1], width):
        number, record, _ = tail[-1]
        description = f"The row {record[0][:40]!r} at the end of {source_name}"
        if _is_total(record):
            if not _equals_column_sums(
                record, islice(read_records(), layout.data_start, number - 1)
            ):
                layout.notes.append(f"{description} is kept: it is not the sum of the rows above.")
                break
        else:
            footnotes = takewhile(lambda entry: may_be_note(entry[1], width), reversed(tail))
            is_separated = any(follows_empty_line for _, _, follows_empty_line in footnotes)
            if not is_proven_note(record, 0 in layout.typed_columns, is_separated):
                break
        layout.notes.append(f"{description} is skipped.")
        tail.pop()
    short_count += sum(len(record) < width for _, record, _ in tail)
    yield from (_pad_record(record, width) for _, record, _ in tail)
    layout.notes.extend(describe_empty_rows(skipped_count, source_name))
    if short_count:
        layout.notes.append(
            f"{source_name} has rows that end early ({short_count:,}): the rest is missing."
        )


def describe_empty_rows(row_count: int, source_name: str) -> list[str]:
    note = (
        f"In {source_name}, rows that are empty or repeat the header are skipped ({row_count:,})."
    )
    return [note] if row_count else []


def _equals_column_sums(total: TextRecord, records: Iterable[TextRecord]) -> bool:
    """Return whether every value in `total` is its column's sum, under one decimal separator."""
    indices = [
        index for index, cell in enumerate(total) if index and get_non_missing_values([cell])
    ]
    sums = {separator: dict.fromkeys(indices, Decimal()) for separator in ".,"}
    row_count = 0
    for record in records:
        row_count += any(record)
        for separator, index in product(sums, indices):
            if index < len(record):
                sums[separator][index] += parse_number(record[index], separator) or 0

    def is_sum(index: int, separator: str) -> bool:
        value, expected = parse_number(total[index], separator), sums[separator][index]
        if value is None:
            return False
        # A total with decimals may be rounded, and a spreadsheet sums in floating point.
        exponent = int(value.as_tuple().exponent)
        rounding = Decimal(5).scaleb(exponent - 1) if exponent < 0 else 0
        return abs(value - expected) <= max(rounding, abs(expected).scaleb(-12))

    matches = (all(is_sum(index, separator) for index in indices) for separator in sums)
    return row_count > 1 and any(any(column.values()) for column in sums.values()) and any(matches)


def may_be_footer(record: TextRecord, width: int) -> bool:
    return _is_total(record) or may_be_note(record, width)


def _pad_record(record: TextRecord, width: int) -> TextRecord:
    return record if len(record) == width else (record + [""] * width)[:width]


def _is_total(record: TextRecord) -> bool:
    return len(record) > 1 and bool(_TOTAL.fullmatch(record[0].strip()))
