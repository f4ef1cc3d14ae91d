"""`heldout run`."""

import sys
from pathlib import Path
from typing import Any

import click

from heldout.cli.reporting import (
    add_file_ignore_option,
    add_report_options,
    check_output_options,
    render_report,
    should_use_colour,
)
from heldout.cli.settings import use_declared_calls
from heldout.cli.signals import exit_on_sigterm
from heldout.cli.table_options import add_coordinate_options, add_horizon_options
from heldout.core.errors import HeldoutError
from heldout.core.report import FailOn


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="SCRIPT_OR_NOTEBOOK", type=click.Path(path_type=Path))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("-m", "--module", is_flag=True, help="Run a module by name, as `python -m` does.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the report to this file, separate from the program's output.",
)
@click.option("--price", is_flag=True, help="Refit each leaking step inside the split, and score.")
@click.option(
    "--group", multiple=True, metavar="COL", help="The column that identifies the entity."
)
@click.option("--time", metavar="COL", help="The column that holds each row's time.")
@add_horizon_options
@add_coordinate_options
@click.option("--allow", multiple=True, metavar="COL", help="A column that is known not to leak.")
@add_report_options()
@add_file_ignore_option
def command(
    program: Path,
    args: tuple[str, ...],
    module: bool,
    output: Path | None,
    price: bool,
    group: tuple[str, ...],
    time: str | None,
    gap: str | None,
    label_end: str | None,
    coordinates: str | None,
    buffer: str | None,
    allow: tuple[str, ...],
    output_format: str,
    html: Path | None,
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    fail_on: FailOn,
    baseline: Path | None,
    write_baseline: Path | None,
    redact: bool,
    per_file_ignores: dict[Any, list[str]],
) -> None:
    """Run a script or notebook unchanged, and report what leaked, with exact counts.

    Options go before the script; the arguments after it are passed to it.
    """
    from heldout.code.file_ignores import FileIgnores
    from heldout.code.runtime.file_access import FileAccessMonitor
    from heldout.code.runtime.program import trace_program
    from heldout.code.runtime.reporting import RunOptions, build_run_report
    from heldout.core.atomic import check_output_path, write_text_atomically
    from heldout.reports.options import ReportOptions
    from heldout.rules.selection import build_rule_filter

    build_rule_filter(select, ignore)
    if time is None and (gap or label_end):
        raise HeldoutError("`--gap` and `--label-end` need `--time`.")
    if not (module or program.is_file()):
        raise HeldoutError(f"There is no script or notebook {program}.")
    check_output_options([output, html, write_baseline], [program], baseline)
    use_declared_calls()
    # The program may change the working directory.
    output, html, write_baseline = outputs = [
        p and p.absolute() for p in (output, html, write_baseline)
    ]
    report_options = ReportOptions(baseline, write_baseline, redact)
    file_ignores = FileIgnores(per_file_ignores)
    monitors = [FileAccessMonitor(path, program) for path in outputs if path]
    observer, failure = trace_program(program, args, is_module=module, measure_impact=price)
    accessed_paths = [monitor.path for monitor in monitors if monitor.is_accessed()]
    options = RunOptions(group, time, allow, select, ignore, gap, label_end, coordinates, buffer)
    with exit_on_sigterm():
        report = build_run_report(observer, str(program), options, failure)
        if failure or write_baseline in accessed_paths:
            report_options.write_baseline = None
        report = report_options.apply_to(report.suppress_findings(file_ignores.find_suppression))
        if output and output not in accessed_paths:
            write_text_atomically(output, render_report(report, output_format) + "\n")
        else:
            click.echo(render_report(report, output_format, colour=should_use_colour()))
        if html and html not in accessed_paths:
            report.to_html(html)
    for path in accessed_paths:
        check_output_path(path, accessed_paths)
    options.require_declared_keys()
    if failure:
        sys.exit(130 if KeyboardInterrupt.__name__ in failure else 2)
    sys.exit(1 if report.should_fail(fail_on) else 0)
