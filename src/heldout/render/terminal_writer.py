"""Terminal output. All text passes through here, and its control characters are escaped."""

import re
import shutil
import sys
import unicodedata
from collections.abc import Collection, Sequence
from itertools import accumulate

from heldout.core.text import escape_unprintable
from heldout.render.formatting import split_code_lines

Cells = Sequence[Sequence[str]]

_MAX_WIDTH = 100
_ANSI_CODES = {
    "bold": "1",
    "dim": "2",
    "code": "36",
    "leak": "1;31",
    "failed": "1;31",
    "suspect": "1;33",
    "unknown": "1;33",
    "note": "1;34",
    "passed": "1;32",
}
# A line never breaks within backticks, or between an option and its value.
_WORD = re.compile(r"""(?:`[^`]*`|--[a-z-]+ (?:'[^']*'|"[^"]*"|(?=[^\s-]))|[^ ])+""")


class TerminalWriter:
    """Collects styled lines; `str()` returns them."""

    def __init__(self, *, colour: bool = False) -> None:
        self.colour = colour
        self.width = min(shutil.get_terminal_size((_MAX_WIDTH, 24)).columns, _MAX_WIDTH)
        self._lines: list[str] = []

    def __str__(self) -> str:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return "\n".join(self._lines).encode(encoding, "backslashreplace").decode(encoding)

    def write_blank_line(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def write_heading(self, *parts: tuple[str, str]) -> None:
        """Write a blank line, then one unwrapped line of (text, style) parts."""
        self.write_blank_line()
        styled = (self._apply_style(escape_unprintable(text), style) for text, style in parts)
        self._lines.append(" ".join(styled))

    def write_paragraph(self, text: str, indent: int = 0, style: str = "", label: str = "") -> None:
        """Write wrapped `text`. If `label` is given, `style` applies to the label only."""
        label = escape_unprintable(label)
        prefix = " " * indent + (self._apply_style(label, style) + " " if label else "")
        hanging_indent = indent + 2 * bool(label)
        first_width = self.width - indent - (_measure_width(label) + 1 if label else 0)
        for line in _wrap_text(escape_unprintable(text), first_width, self.width - hanging_indent):
            self._lines.append((prefix + self._apply_style(line, "" if label else style)).rstrip())
            prefix = " " * hanging_indent

    def write_code(self, code: str, indent: int) -> None:
        for line in split_code_lines(code):
            self._lines.append(" " * indent + self._apply_style(line, "code") if line else "")

    def write_table(
        self, rows: Cells, indent: int, styles: Sequence[str] = (), numeric: Collection[int] = ()
    ) -> None:
        """Write unwrapped rows. `styles` is by row; `numeric` columns are right-aligned."""
        widths = _measure_column_widths(rows)
        for row_index, row in enumerate(rows):
            cells = []
            for column, cell in enumerate(map(escape_unprintable, row)):
                padding = " " * (widths[column] - _measure_width(cell))
                cells.append(padding + cell if column in numeric else cell + padding)
            style = styles[row_index] if row_index < len(styles) else ""
            self._lines.append(" " * indent + self._apply_style("  ".join(cells).rstrip(), style))

    def count_fitting_columns(self, rows: Cells, indent: int) -> int:
        right_edges = accumulate(width + 2 for width in _measure_column_widths(rows))
        return sum(indent + edge - 2 <= self.width for edge in right_edges)

    def _apply_style(self, text: str, style: str) -> str:
        if self.colour and style and text:
            return f"\x1b[{_ANSI_CODES[style]}m{text}\x1b[0m"
        return text


def _wrap_text(text: str, first_width: int, later_width: int) -> list[str]:
    if _measure_width(text) <= first_width:
        return [text]
    lines: list[list[str]] = [[]]
    remaining = first_width
    for word in _WORD.findall(text):
        width = _measure_width(word)
        if width > remaining and (lines[-1] or remaining < later_width):
            lines.append([])
            remaining = later_width
        lines[-1].append(word)
        remaining -= width + 1
    return [" ".join(words) for words in lines]


def _measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def _measure_column_widths(rows: Cells) -> list[int]:
    columns = zip(*rows, strict=True)
    return [max(_measure_width(escape_unprintable(cell)) for cell in cells) for cells in columns]
