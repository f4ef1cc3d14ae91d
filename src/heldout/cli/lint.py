"""`heldout lint`."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Any

import click

from heldout.cli.progress import show_progress
from heldout.cli.reporting import (
    add_file_ignore_option,
    add_report_options,
    check_output_options,
    render_report,
    should_use_colour,
)
from heldout.cli.settings import use_declared_calls
from heldout.core.report import FailOn, Report
from heldout.core.text import escape_unprintable, format_count


@click.command("lint", short_help="Find leaks in scripts and notebooks, without running them.")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@add_report_options("sarif", "github")
@click.option(
    "--exclude",
    multiple=True,
    type=click.UNPROCESSED,
    metavar="PATTERN",
    help="Skip what this pattern matches.",
)
@add_file_ignore_option
@click.option(
    "--stdin-filename",
    default="stdin.py",
    metavar="NAME",
    help="The path of the code that - reads.",
)
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Use N processes; by default, one per core."
)
@click.option("--fix", is_flag=True, help="Apply the autofixes that are certain.")
@click.option("--diff", is_flag=True, help="Show what --fix would change, and write nothing.")
def command(
    paths: tuple[str, ...],
    output_format: str,
    html: Path | None,
    fail_on: FailOn,
    stdin_filename: str,
    fix: bool,
    diff: bool,
    **options: Any,
) -> None:
    """Find leaks in scripts, notebooks and directories of them (by default, the current one).

    Nothing is imported or run. The path - reads standard input. Silence one finding with
    `# heldout: ignore[RULE] reason` on its line.
    """
    # Syntax trees are many small objects that are freed together; collecting often only costs time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # Skips the collections at shutdown.
    from heldout.code.static.api import find_repairs, lint, raise_for_exceeded_limits

    source = None
    if "-" in paths:
        if len(paths) > 1:
            raise click.UsageError("Give - or paths, not both.")
        paths, source = (stdin_filename,), sys.stdin.buffer.read()
    # In a directory, only scripts and notebooks are inputs, and those are always protected.
    files = [path for path in paths if os.path.isfile(path)]
    check_output_options([html, options["write_baseline"]], files, options["baseline"])
    use_declared_calls()

    def run_lint() -> Report:
        with show_progress():
            return lint(paths or ".", source=source, **options)

    report = run_lint()
    if fix or diff:
        repairs = find_repairs(report, paths or ".", options["exclude"], source)
        for repair in repairs:
            if diff:
                click.echo(repair.format_diff(), nl=False)
            elif source is None:
                repair.write_file()
            else:
                source = repair.after.text.encode(repair.before.encoding)
            action = f"{'Would fix' if diff else 'Fixed'} {format_count(repair.fix_count, 'leak')}"
            click.echo(f"{action} in {escape_unprintable(str(repair.before.path))}.", err=True)
        if not repairs:
            click.echo("No finding has a repair that is certain.", err=True)
        report = run_lint() if repairs and not diff else report
    if not diff:
        # An editor replaces its buffer with standard output, so the report goes to standard error.
        prints_source = fix and source is not None
        if prints_source:
            click.echo(source, nl=False)
        click.echo(_render_lint_report(report, output_format, source), err=prints_source)
    if html:
        report.to_html(html)
    raise_for_exceeded_limits(report)
    sys.exit(1 if report.should_fail(fail_on) else 0)


def _render_lint_report(report: Report, output_format: str, source: bytes | None) -> str:
    from heldout.code.static.positions import resolve_file_positions

    if output_format == "sarif":
        from heldout.render.sarif import render_sarif

        return render_sarif(report, resolve_file_positions(report, source))
    if output_format == "github":
        from heldout.render.github import render_annotations

        return render_annotations(report, resolve_file_positions(report, source))
    return render_report(report, output_format, colour=should_use_colour())
