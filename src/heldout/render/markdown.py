"""Reports as Markdown, for a pull request."""

import re
from collections.abc import Iterator, Sequence

from heldout.core.report import Finding, Report
from heldout.core.text import escape_unprintable, truncate_text
from heldout.render import formatting

# GitHub refuses a comment of more than 65,536 characters.
_MAX_LENGTH = 60_000
_MAX_ITEMS = 25
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$!#]")
_CODE_SPAN = re.compile(r"(?<!\S)(`[\w ,.=+-]+`)(?!`)")
# Escapes do not stop GitHub from linking URLs, mentions and references, but a word joiner does.
_AUTOLINK = re.compile(r"@|#|:(?=//)|\bwww(?=\.)")


def render_markdown(summary: Report, reports: Sequence[Report]) -> str:
    lines = [f"## heldout: {_escape_markup(summary.verdict)}", ""]
    overview = [(report.command, report.subject, report.verdict) for report in reports]
    lines += _format_table(("Command", "Subject", "Result"), overview)
    text = "\n".join([*lines, *(line for report in reports for line in _format_report(report))])
    if len(text) > _MAX_LENGTH:
        text = text[:_MAX_LENGTH].rpartition("\n")[0] + "\n\nTruncated: see the HTML report."
    return text.rstrip()


def _format_report(report: Report) -> Iterator[str]:
    yield f"### {_escape_markup(report.command)}: {_escape_markup(report.subject)}\n"
    if report.scores and report.scores.steps:
        yield f"{_escape_markup(formatting.summarize_scores(report.scores))}\n"
        rows = [(step.name, *formatting.format_score_cells(step)) for step in report.scores.steps]
        yield from _format_table(formatting.SCORE_HEADER, rows)
    if report.evaluations:
        yield f"{report.evaluations.format_summary()}\n"
    sections = {
        "Findings": [*map(_format_finding, formatting.sort_by_severity(report.findings))],
        "Checklist": [_escape_markup(f"{item.status}: {item.name}") for item in report.checklist],
        "Suppressed": [
            _escape_markup(formatting.format_suppressed(item)) for item in report.suppressed
        ],
        "Verified": [
            _escape_markup(ids) for ids, _ in formatting.group_passed(report.passed, "exact")
        ],
        "No evidence found": [
            _escape_markup(ids) for ids, _ in formatting.group_passed(report.passed, "search")
        ],
        "Could not check": [
            _escape_markup(f"{ids}: {reason} {' '.join(locations[:3])}".strip())
            for ids, reason, locations in formatting.group_unchecked(report)
        ],
    }
    for heading, items in sections.items():
        if items:
            yield f"**{heading}**\n"
            yield from (f"- {item}" for item in items[:_MAX_ITEMS])
            if omitted := items[_MAX_ITEMS:]:
                yield f"- and {len(omitted):,} more"
            yield ""


def _format_finding(finding: Finding) -> str:
    location = f" ({formatting.format_location(finding.location)})" if finding.location else ""
    sentences = filter(None, (finding.message, finding.question, finding.fix))
    heading = f"**{finding.severity}** {_escape_markup(finding.rule + location)}"
    return f"{heading}: {_escape_markup(' '.join(sentences))}"


def _format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return [*(f"| {' | '.join(map(_escape_markup, line))} |" for line in lines), ""]


def _escape_markup(text: str) -> str:
    """Escape all markup, except that a simple code span stays one."""
    parts = _CODE_SPAN.split(escape_unprintable(truncate_text(text, 1000)))
    parts[::2] = (_AUTOLINK.sub(r"\g<0>&#8288;", _MARKUP.sub(r"\\\g<0>", p)) for p in parts[::2])
    return "".join(parts)
