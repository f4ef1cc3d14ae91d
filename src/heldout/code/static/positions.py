"""Map report locations to file positions, which for a notebook are lines of its JSON text."""

import os
from functools import cache, partial
from pathlib import Path

from heldout.code.static.fixes.edits import find_source_spans
from heldout.core.evidence import CodeTrace, Location
from heldout.core.report import Report


def resolve_file_positions(
    report: Report, content: bytes | None = None
) -> dict[Location, Location]:
    """Map each location in `report` to a relative POSIX path and a line of that file.

    `content` replaces that of the notebook, if it came from standard input.
    """
    get_cell_lines = cache(partial(_read_cell_lines, content=content))
    findings = (*report.findings, *report.suppressed)
    traces = (item for f in findings for item in f.evidence if isinstance(item, CodeTrace))
    locations = {
        *(finding.location for finding in findings),
        *(item.location for item in report.unchecked),
        *(step.location for trace in traces for step in trace.steps),
    }
    positions = {}
    for location in filter(None, locations):
        line = location.line or 1
        if location.cell is not None:
            first_line, last_line = get_cell_lines(location.path).get(location.cell, (1, 1))
            line = min(first_line + line, last_line)
        positions[location] = Location(_to_relative_path(location.path), line)
    return positions


def _to_relative_path(path: str) -> str:
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:  # On Windows, `path` is on another drive.
        return Path(path).as_posix()


def _read_cell_lines(path: str, content: bytes | None) -> dict[int, tuple[int, int]]:
    """Return the first and last JSON line of each cell's source, by cell number."""
    text = (Path(path).read_bytes() if content is None else content).decode("utf-8-sig", "replace")
    cell_lines, line, offset = {}, 1, 0
    for number, (start, end) in find_source_spans(text).items():
        line, offset = line + text.count("\n", offset, start), start
        cell_lines[number] = (line, line + text.count("\n", start, end))
    return cell_lines
