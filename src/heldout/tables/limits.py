"""Limits on input size, which are checked before the input is loaded."""

import re

from heldout.core.errors import HeldoutError

MAX_COLUMNS = 10_000
MAX_LINE_BYTES = 16 * 2**20
MAX_SHEET_CELLS = 50_000_000


def check_column_count(column_count: int, source_name: str) -> None:
    if column_count > MAX_COLUMNS:
        raise HeldoutError(
            f"{source_name} has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}."
        )


def make_line_length_error(source_name: str) -> HeldoutError:
    return HeldoutError(
        f"{source_name} has a line or cell larger than the limit of {MAX_LINE_BYTES >> 20} MB."
    )


def parse_byte_size(size: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?)b?|b)", size.strip().lower())
    if not match or not float(match[1]):
        raise HeldoutError(f"--memory-limit takes a size such as 500MB or 4GB, not {size!r}.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))
