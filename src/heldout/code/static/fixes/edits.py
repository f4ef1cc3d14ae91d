"""Text edits that preserve the rest of a script or notebook byte for byte."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from heldout.code.graph.sources import LINE_END, SourceCell, SourceFile

TextPosition = tuple[int, int]
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]')


class TextEdit(NamedTuple):
    """A replacement of a range. As in `ast`, lines start at 1 and columns count UTF-8 bytes."""

    cell: SourceCell
    start: TextPosition
    end: TextPosition
    text: str


def get_span(node: ast.expr | ast.stmt) -> tuple[TextPosition, TextPosition]:
    return (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)


def get_source_text(cell: SourceCell, node: ast.expr | ast.stmt) -> str:
    start, end = (_get_offset(cell, position) for position in get_span(node))
    return LINE_END.sub("\n", cell.text[start:end])


def apply_edits(source: SourceFile, edits: Iterable[TextEdit]) -> str:
    """Return the text of the whole file after `edits`."""
    texts: dict[SourceCell, str] = {}
    for cell, start, end, text in sorted(edits, key=lambda edit: edit[1:3], reverse=True):
        line_ending = match[0] if (match := LINE_END.search(cell.text)) else "\n"
        old_text = texts.get(cell, cell.text)
        new_text = text.replace("\n", line_ending)
        texts[cell] = (
            old_text[: _get_offset(cell, start)] + new_text + old_text[_get_offset(cell, end) :]
        )
    if not source.is_notebook:
        return texts[source.cells[0]]
    notebook_json, spans = source.text, find_source_spans(source.text)
    for cell in sorted(texts, key=lambda cell: cell.number or 0, reverse=True):
        start_offset, end_offset = spans[cell.number or 0]
        notebook_json = (
            notebook_json[:start_offset]
            + _encode_cell_source(texts[cell], notebook_json[start_offset:end_offset])
            + notebook_json[end_offset:]
        )
    return notebook_json


def find_source_spans(notebook: str) -> dict[int, tuple[int, int]]:
    """Return the offsets of each cell's source in the notebook's JSON text, by cell number."""
    decoder, spans = json.JSONDecoder(), {}
    for number, start in _iter_source_keys(notebook):
        value = re.compile(r"\s*:\s*").match(notebook, start)
        assert value is not None
        spans[number] = (value.end(), decoder.raw_decode(notebook, value.end())[1])
    return spans


def _iter_source_keys(notebook: str) -> Iterator[tuple[int, int]]:
    open_keys: list[str] = []  # The key of each open array or object.
    key, number = "", 0
    for token in _JSON_TOKEN.finditer(notebook):
        if token[0] in "[{":
            number += open_keys[-1:] == ['"cells"'] and len(open_keys) in (2, 4)
            open_keys.append(key)
            key = ""
        elif token[0] in "]}":
            open_keys.pop()
            key = ""
        elif notebook[token.end() : token.end() + 8].lstrip().startswith(":"):
            key = token[0]
            is_in_cell = open_keys[-2:-1] == ['"cells"'] and len(open_keys) in (3, 5)
            if is_in_cell and key in ('"source"', '"input"'):
                yield number, token.end()


def _encode_cell_source(text: str, old_json: str) -> str:
    """Serialize `text` with the same layout and escaping as `old_json`."""
    is_ascii_escaped = old_json.isascii() and "\\u" in old_json
    if not old_json.startswith("["):
        return json.dumps(text, ensure_ascii=is_ascii_escaped)
    inner = old_json[1:-1]
    opening, closing = inner[: -len(inner.lstrip())], inner[len(inner.rstrip()) :]
    lines = (
        json.dumps(line, ensure_ascii=is_ascii_escaped) for line in re.findall(r".*\n|.+", text)
    )
    return f"[{opening}{(',' + (opening or ' ')).join(lines)}{closing}]"


def _get_offset(cell: SourceCell, position: TextPosition) -> int:
    line, column = position
    starts = [0, *(end.end() for end in LINE_END.finditer(cell.text))]
    if line > len(starts):
        return len(cell.text)
    return starts[line - 1] + len(cell.lines[line - 1].encode()[:column].decode(errors="ignore"))
