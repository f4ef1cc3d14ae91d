"""The report as terminal text."""

from heldout.core.evidence import (
    CodeTrace,
    Crosstab,
    Evidence,
    ExampleRows,
    GroupAllocation,
    ImagePairs,
    Location,
    TextPairs,
    Timeline,
)
from heldout.core.report import Basis, Finding, OverlapCurve, Report, Scores
from heldout.core.text import truncate_text
from heldout.render import formatting
from heldout.render.image_previews import describe_image
from heldout.render.terminal_writer import Cells, TerminalWriter

_MAX_EXAMPLE_ROWS = 4
_MAX_CELL_LENGTH = 24
_MAX_EXCERPT_LENGTH = 400
_MAX_LOCATIONS = 10
_PASSED_SECTIONS: tuple[tuple[Basis, str, str, str], ...] = (
    ("exact", "Verified", "passed", "+"),
    ("search", "No evidence found", "bold", "-"),
)


def render_text(report: Report, *, colour: bool = False) -> str:
    writer = TerminalWriter(colour=colour)
    verdict_style = formatting.get_verdict_style(report)
    writer.write_heading((report.verdict, verdict_style), (f"({report.subject})", "dim"))
    scores = report.scores if report.scores and report.scores.steps else None
    if scores:
        writer.write_paragraph(formatting.summarize_scores(scores), style="bold")
    if report.facts:
        writer.write_paragraph(" ".join(report.facts), style="dim")
    if scores:
        write_score_table(writer, scores)
        _write_score_notes(writer, scores)
    write_results(writer, report)
    _write_suppressed(writer, report)
    _write_coverage(writer, report)
    if report.fix_command and report.get_failing_findings():
        writer.write_heading(("Apply all fixes", "bold"))
        writer.write_paragraph(formatting.get_fix_command_caption(report.fix_command), 2)
        writer.write_code(report.fix_command, 6)
    return str(writer)


def write_score_table(writer: TerminalWriter, scores: Scores) -> None:
    rows: Cells = [
        (step.name + " *" * step.if_confirmed, *formatting.format_score_cells(step))
        for step in scores.steps
    ]
    columns = zip(formatting.SCORE_HEADER, *rows, strict=True)
    header, *rows = zip(*(column for column in columns if set(column[1:]) != {"-"}), strict=True)
    writer.write_blank_line()
    if writer.count_fitting_columns([header, *rows], 2) == len(header):
        styles = ["dim", *[""] * (len(rows) - 1), "bold"]
        writer.write_table([header, *rows], 2, styles, numeric=range(1, len(header)))
    else:
        for name, *cells in rows:
            labelled = (f"{title} {cell}" for title, cell in zip(header[1:], cells, strict=True))
            writer.write_paragraph(", ".join(labelled), 2, "bold", label=f"{name}:")


def _write_score_notes(writer: TerminalWriter, scores: Scores) -> None:
    writer.write_blank_line()
    if any(step.if_confirmed for step in scores.steps):
        writer.write_paragraph("* Holds only if the findings below are confirmed.", 2, "dim")
    legend = f"Score: {formatting.describe_metric(scores)}."
    if any(step.low is not None for step in scores.steps):
        legend += " CI: confidence interval."
    writer.write_paragraph(f"{legend} {formatting.format_score_notes(scores)}", 2, "dim")


def write_results(writer: TerminalWriter, report: Report) -> None:
    """Write the checklist and the findings."""
    if report.checklist:
        writer.write_heading(("Checklist", "bold"))
    for item in report.checklist:
        writer.write_paragraph(item.name, 2, item.status, label=f"{item.status:<7}")
        writer.write_paragraph(item.evidence, 12, "dim")
    curve_finding = formatting.find_curve_finding(report)
    for finding in formatting.sort_by_severity(report.findings):
        _write_finding(writer, finding, report.overlap_curve if finding is curve_finding else None)


def _write_finding(writer: TerminalWriter, finding: Finding, curve: OverlapCurve | None) -> None:
    heading = [(finding.severity.upper(), str(finding.severity)), (finding.rule, "bold")]
    if finding.location:
        heading.append((formatting.format_location(finding.location), ""))
    writer.write_heading(*heading)
    writer.write_paragraph(finding.message, 2)
    # The evidence and code of a note appear in the HTML report only.
    show_details = finding.severity != "note"
    for evidence in finding.evidence if show_details else ():
        _write_evidence(writer, evidence, finding.location)
    if curve:
        writer.write_paragraph(formatting.summarize_curve(curve), 2)
    if finding.question:
        writer.write_paragraph(finding.question, 2, "bold")
    options = [(f"{answer.answer}:", answer.option) for answer in finding.answers]
    if writer.count_fitting_columns(options, 4) == 2:
        writer.write_table(options, 4)
    else:
        for answer, option in options:
            writer.write_paragraph(answer, 4)
            writer.write_code(option, 6)
    if finding.fix:
        writer.write_paragraph(finding.fix, 2, "bold", label="Fix:")
    if finding.code and show_details:
        writer.write_code(finding.code, 6)


def _write_evidence(writer: TerminalWriter, evidence: Evidence, origin: Location | None) -> None:
    """Write any evidence but a scatter plot, which only the HTML report draws."""
    match evidence:
        case ExampleRows(caption=caption, header=header, rows=rows) if rows:
            writer.write_paragraph(caption, 4, "dim")
            _write_truncated_table(writer, [header, *rows[:_MAX_EXAMPLE_ROWS]])
        case ImagePairs():
            _write_image_pairs(writer, evidence)
        case TextPairs():
            _write_text_pairs(writer, evidence)
        case Crosstab():
            header = (evidence.column, *(f"{evidence.target}={x}" for x in evidence.outcomes))
            counts = zip(evidence.values, evidence.counts, strict=True)
            lines = [(value, *map(formatting.format_integer, row)) for value, row in counts]
            _write_truncated_table(writer, [header, *lines], numeric=True)
        case GroupAllocation():
            _write_allocation(writer, evidence)
        case Timeline(starts=starts) if starts:
            _write_timeline(writer, evidence)
        case CodeTrace():
            _write_code_trace(writer, evidence, origin)


def _write_image_pairs(writer: TerminalWriter, evidence: ImagePairs) -> None:
    writer.write_paragraph(evidence.caption, 4, "dim")
    for pair in evidence.pairs:
        writer.write_paragraph(" and ".join(map(describe_image, pair)), 6)


def _write_text_pairs(writer: TerminalWriter, evidence: TextPairs) -> None:
    writer.write_paragraph("Example pairs, with the shared text in [[brackets]]", 4, "dim")
    for pair in evidence.pairs[: _MAX_EXAMPLE_ROWS // 2]:
        for excerpt in (pair.test, pair.train):
            parts = (f"[[{s}]]" if index % 2 else s for index, s in enumerate(excerpt.segments))
            text = truncate_text(" ".join("".join(parts).split()), _MAX_EXCERPT_LENGTH)
            writer.write_paragraph(text, 4, "dim", label=f"{excerpt.row} ({excerpt.column}):")


def _write_allocation(writer: TerminalWriter, allocation: GroupAllocation) -> None:
    columns = [(allocation.key, "as audited", "kept together")]
    for group in (*allocation.entities[:4], *allocation.entities[4:][-2:]):
        audited = "".join("o" if held_out else "#" for held_out in group.held_out)
        grouped = ("o" if group.held_out_when_grouped else "#") * len(audited)
        columns.append((group.label, audited, grouped))
    _write_truncated_table(writer, list(zip(*columns, strict=True)))
    writer.write_paragraph("(# a training row, o a held-out row)", 4, "dim")


def _write_timeline(writer: TerminalWriter, timeline: Timeline) -> None:
    first, last = timeline.starts[0], timeline.starts[-1]
    axis = first + f" {last}".rjust(len(timeline.starts) - len(first))
    rows = [
        (truncate_text(timeline.column, _MAX_CELL_LENGTH), axis),
        ("training", "".join("#" if count else "." for count in timeline.train)),
        ("test", "".join("o" if count else "." for count in timeline.test)),
    ]
    writer.write_table(rows, 4, ["dim"])


def _write_code_trace(writer: TerminalWriter, trace: CodeTrace, origin: Location | None) -> None:
    rows = []
    for step in formatting.merge_steps_by_line(trace):
        first_line, *other_lines = formatting.split_code_lines(step.source)
        source = truncate_text(first_line.strip() + (" ..." if other_lines else ""), 200)
        location = formatting.format_relative_location(step.location, origin)
        rows.append((location, step.role, f"| {source}"))
    writer.write_table(rows, 4)


def _write_truncated_table(writer: TerminalWriter, rows: Cells, *, numeric: bool = False) -> None:
    cells = [[truncate_text(cell, _MAX_CELL_LENGTH) for cell in row] for row in rows]
    if writer.count_fitting_columns(cells, 4) < len(cells[0]):
        column_count = max(1, writer.count_fitting_columns(cells, 4 + len("  ...")))
        cells = [[*row[:column_count], "..."] for row in cells]
    writer.write_table(cells, 4, ["dim"], numeric=range(1, len(cells[0])) if numeric else ())


def _write_suppressed(writer: TerminalWriter, report: Report) -> None:
    if report.suppressed:
        writer.write_heading(("Suppressed", "dim"))
    for finding in report.suppressed[:_MAX_LOCATIONS]:
        writer.write_paragraph(formatting.format_suppressed(finding), 2, "dim")
    if omitted := report.suppressed[_MAX_LOCATIONS:]:
        writer.write_paragraph(
            f"and {len(omitted):,} more (--format json lists them all)", 2, "dim"
        )


def _write_coverage(writer: TerminalWriter, report: Report) -> None:
    for basis, heading, style, label in _PASSED_SECTIONS:
        if passed := formatting.group_passed(report.passed, basis):
            writer.write_heading((heading, style))
        for rule_ids, detail in passed:
            writer.write_paragraph(f"{rule_ids}: {detail}" if detail else rule_ids, 2, label=label)
    if unchecked := formatting.group_unchecked(report):
        writer.write_heading(("Could not check", "unknown"))
    for rule_ids, reason, locations in unchecked:
        writer.write_paragraph(f"{rule_ids}: {reason}", 2, label="?")
        if omitted := locations[_MAX_LOCATIONS:]:
            more = f"and {len(omitted):,} more (--format json lists them all)"
            locations[_MAX_LOCATIONS:] = [more]
        writer.write_table([[location] for location in locations], 6)
