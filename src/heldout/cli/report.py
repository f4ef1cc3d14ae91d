"""`heldout report`."""

import json
import sys
from pathlib import Path

import click

from heldout.cli.reporting import (
    add_report_options,
    check_output_options,
    render_report,
    should_use_colour,
)
from heldout.core.atomic import write_text_atomically
from heldout.core.report import FailOn


@click.command("report", short_help="Merge stored JSON reports for a reviewer.")
@click.argument("paths", nargs=-1, required=True, metavar="REPORT.json...")
@add_report_options("markdown", default_format="markdown")
def command(
    paths: tuple[str, ...],
    output_format: str,
    html: Path | None,
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    fail_on: FailOn,
    baseline: Path | None,
    write_baseline: Path | None,
    redact: bool,
) -> None:
    """Merge the JSON reports of data, code and models into Markdown, or into one HTML page."""
    from heldout.reports.loading import load_report
    from heldout.reports.merging import merge_reports
    from heldout.reports.options import ReportOptions
    from heldout.rules.selection import build_rule_filter

    check_output_options([html, write_baseline], paths, baseline)
    is_selected = build_rule_filter(select, ignore)
    reports = [load_report(path).filter_rules(is_selected) for path in paths]
    if write_baseline:
        ReportOptions(write_baseline=write_baseline).apply_to(merge_reports(reports))
    options = ReportOptions(write_baseline or baseline, redact=redact)
    reports = [options.apply_to(report) for report in reports]
    summary = merge_reports(reports)

    if output_format == "markdown":
        from heldout.render.markdown import render_markdown

        click.echo(render_markdown(summary, reports))
    elif output_format == "json":
        document = summary.to_dict() | {"reports": [report.to_dict() for report in reports]}
        click.echo(json.dumps(document, indent=2))
    else:
        colour = should_use_colour()
        click.echo("\n\n".join(render_report(report, "text", colour=colour) for report in reports))
    if html:
        from heldout.render.html import render_merged_page

        write_text_atomically(html, render_merged_page(summary, reports))
    sys.exit(1 if summary.should_fail(fail_on) else 0)
