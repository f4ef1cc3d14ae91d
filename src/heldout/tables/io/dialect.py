"""CSV dialects: detection with DuckDB's sniffer, and parsing with Python's reader."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb

from heldout.tables.inference.value_formats import is_typed_value

TextRecord = list[str]

DELIMITER_HINT = re.compile(r'\ufeff?"?sep=(.)')
_QUOTING: dict[str, dict[str, Any]] = {
    "standard": {},
    "backslash": {"escapechar": "\\"},
    "none": {"quoting": csv.QUOTE_NONE},
}
_MAX_SAMPLE_LENGTH = 50_000
# The strict mode fails on footers and ragged rows.
_SNIFFER_MODES = ("strict_mode = true", "ignore_errors = true", "null_padding = true")


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str = ","
    quoting: str = "standard"  # Or "backslash", or "none".
    skip_initial_space: bool = False
    encoding: str = "utf-8"
    newline: str = "\n"


def detect_dialect(lines: Sequence[str], encoding: str | None, sample_path: Path) -> CsvDialect:
    """Detect the dialect of a file from its first `lines`, which are copied to `sample_path`."""
    lines = lines[:100]
    text = "".join(lines)
    newline = re.search(r"\r\n|\r|\n", text)
    has_bom = text.startswith("\ufeff") and (encoding or "utf8").lower() in ("utf8", "utf-8")
    default = CsvDialect(
        encoding="utf-8-sig" if has_bom else encoding or "utf-8",
        newline=newline[0] if newline else "\n",
    )
    # The sniffer rejects mixed line endings, and is slow on long lines.
    sample = re.sub(r"\r\n?", "\n", text[:_MAX_SAMPLE_LENGTH])
    sample_path.write_text(sample[: sample.rfind("\n") + 1] or sample, "utf-8", newline="")
    candidates = [
        replace(
            default,
            delimiter=delimiter,
            quoting=quoting,
            skip_initial_space=f'{delimiter} "' in text,
        )
        for delimiter, quoting in _sniff_dialects(sample_path, text)
    ]
    scores = {dialect: _score_dialect(lines, dialect) for dialect in candidates}
    best = max(scores, key=scores.__getitem__, default=None)
    if best and scores[best][1]:
        return best
    # The sniffer does not consider columns that are aligned with spaces.
    aligned = replace(default, delimiter=" ", skip_initial_space=True)
    rows = [row for row in parse_head(lines, aligned) if row]
    is_aligned = len({len(row) for row in rows}) == 1 and any(map(is_typed_value, rows[-1]))
    is_single_value = is_typed_value(lines[-1].strip())
    return aligned if is_aligned and len(rows[0]) > 1 and not is_single_value else default


def _sniff_dialects(path: Path, text: str) -> Iterator[tuple[str, str]]:
    """Yield each delimiter for which the sniffer finds several columns, with possible quotings."""
    hint = DELIMITER_HINT.match(text)
    # Left to choose, the sniffer splits at decimal commas, so each delimiter is tried in turn.
    delimiters = [hint[1]] if hint else [delimiter for delimiter in "\t;|," if delimiter in text]
    if len(delimiters) == 1 and _is_unquoted_rectangle(text, delimiters[0]):
        yield delimiters[0], "standard"
        return
    with duckdb.connect(config={"threads": 1}) as connection:
        for delimiter in delimiters:
            for mode in _SNIFFER_MODES:
                query = f"FROM sniff_csv(?, delim = ?, all_varchar = true, {mode})"
                with suppress(duckdb.Error):
                    (result,) = connection.execute(query, [str(path), delimiter]).fetchall()
                    _, quote, escape, _, _, _, _, columns, *_ = result
                    if len(columns) > 1:
                        yield delimiter, "standard"
                        has_nonstandard_quotes = '"' in text and quote != '"'
                        if has_nonstandard_quotes or escape == "\\":
                            yield delimiter, "backslash"
                        if delimiter == "\t" and has_nonstandard_quotes:
                            yield delimiter, "none"
                        break


def _is_unquoted_rectangle(text: str, delimiter: str) -> bool:
    """Return whether all lines have equally many delimiters, and nothing that may quote them."""
    delimiter_counts = {line.count(delimiter) for line in text.splitlines()}
    return len(delimiter_counts) == 1 and delimiter in text and not re.search(r"[\"'\\#]", text)


def _score_dialect(lines: Sequence[str], dialect: CsvDialect) -> tuple[int, int]:
    """Score by how early records have several cells, then by how many have the modal width."""
    widths = [len(record) for record in parse_head(lines, dialect) if record]
    modal_width, count = Counter(widths[1:] or widths or [1]).most_common(1)[0]
    if modal_width == 1:
        return -len(lines), 0
    start = next(i for i in range(len(widths) + 1) if min(widths[i : i + 3], default=2) > 1)
    return -start, count + (widths[0] == modal_width)


def create_reader(lines: Iterable[str], dialect: CsvDialect) -> Any:
    stripped = (re.sub(r'" +(?=[\r\n]*$)', '"', line) if '" ' in line else line for line in lines)
    first = next(stripped, "").removeprefix("\ufeff")
    rows: Iterable[str] = (line for part in ([first], stripped) for line in part)
    if dialect.delimiter == " ":
        rows = (line.strip() for line in rows)
    return csv.reader(
        rows,
        delimiter=dialect.delimiter,
        skipinitialspace=dialect.skip_initial_space,
        strict=True,
        **_QUOTING[dialect.quoting],
    )


def parse_head(lines: Sequence[str], dialect: CsvDialect) -> list[TextRecord]:
    """Return the records before the first parse error, which truncation may have caused."""
    records: list[TextRecord] = []
    with suppress(csv.Error):
        records.extend(create_reader(lines, dialect))
    return records
