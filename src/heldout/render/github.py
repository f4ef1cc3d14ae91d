"""The report as GitHub Actions workflow commands, which show as annotations."""

from collections.abc import Mapping

from heldout.core.evidence import Location
from heldout.core.report import Report
from heldout.core.text import escape_unprintable

# Maps each location in a report to its relative path and its line in the file.
FilePositions = Mapping[Location, Location]

_LEVELS = {"leak": "error", "suspect": "warning", "note": "notice"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def render_annotations(report: Report, positions: FilePositions) -> str:
    def format_line(level: str, title: str, location: Location | None, *texts: str | None) -> str:
        properties = {"title": f"heldout: {title}"}
        if location:
            properties |= {"file": positions[location].path, "line": str(positions[location].line)}
        pairs = ",".join(f"{k}={v.translate(_PROPERTY_ESCAPES)}" for k, v in properties.items())
        lines = map(escape_unprintable, filter(None, texts))
        message = format_cell_prefix(location) + "\n".join(lines)
        return f"::{level} {pairs}::{message.translate(_MESSAGE_ESCAPES)}"

    lines = [
        format_line(_LEVELS[f.severity], f.rule, f.location, f.message, f.question, f.fix)
        for f in report.findings
    ]
    lines += (
        format_line("notice", f"{item.rule} not checked", item.location, item.reason)
        for item in report.unchecked
    )
    if report.evaluations:
        lines.append(report.evaluations.format_summary())
    return "\n".join([*lines, report.verdict])


def format_cell_prefix(location: Location | None) -> str:
    """Name the notebook cell, because the annotation's own line refers to the JSON file."""
    if location is None or location.cell is None:
        return ""
    return f"Cell {location.cell}{f', line {location.line}' if location.line else ''}: "
