"""The options, output and exit status that all reporting commands share."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from heldout.cli.settings import find_settings
from heldout.core.atomic import StrPath, check_output_path
from heldout.core.errors import HeldoutError
from heldout.core.report import FailOn, Report

Command = TypeVar("Command", bound=Callable[..., Any])

_FILE = click.Path(dir_okay=False, path_type=Path)


def combine_decorators(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Combine option decorators, keeping their order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def add_report_options(
    *extra_formats: str, default_format: str = "text"
) -> Callable[[Command], Command]:
    """Add the options that every reporting command has."""
    return combine_decorators(
        click.option(
            "--format",
            "output_format",
            type=click.Choice(["text", "json", *extra_formats], case_sensitive=False),
            default=default_format,
            help="How to print the report.",
        ),
        click.option(
            "--html",
            type=_FILE,
            help="Also write the report as one offline HTML file.",
        ),
        click.option("--select", multiple=True, metavar="RULE", help="Check only this rule."),
        click.option("--ignore", multiple=True, metavar="RULE", help="Do not check this rule."),
        click.option(
            "--fail-on",
            type=click.Choice(["leak", "suspect", "unchecked"], case_sensitive=False),
            default="suspect",
            show_default=True,
            help="The lowest severity that gives exit status 1; unchecked is the lowest.",
        ),
        click.option("--baseline", type=_FILE, help="Suppress the findings in this baseline file."),
        click.option("--write-baseline", type=_FILE, help="Accept all findings, in this file."),
        click.option("--redact", is_flag=True, help="Show no cell value, text or thumbnail."),
    )


def check_output_options(
    outputs: Iterable[StrPath | None], inputs: Iterable[object] = (), baseline: Path | None = None
) -> None:
    """Validate all of a command's output files, of which only the last may replace `baseline`.

    `pyproject.toml` counts as an input.
    """
    inputs, outputs = [*inputs, find_settings()[0]], list(outputs)
    files = set()
    for output in filter(None, outputs):
        check_output_path(output, inputs)
        file = Path(output).resolve()
        if file in files and (file.is_file() or not os.path.exists(output)):
            raise HeldoutError(f"{output} is given for two outputs: write to another file.")
        files.add(file)
    for report_output in outputs[:-1]:
        check_output_path(report_output, [baseline])


def _parse_file_ignores(
    context: click.Context, parameter: click.Parameter, values: Iterable[Any]
) -> dict[Any, list[str]]:
    """Merge PATTERN:RULE arguments, or the (pattern, rules) pairs of the settings file."""
    ignores: dict[Any, list[str]] = {}
    for value in values:
        pattern, rule_ids = value.rpartition(":")[::2] if isinstance(value, str) else value
        if not pattern:
            raise click.BadParameter(f"{value!r} is not PATTERN:RULE.")
        ignores.setdefault(pattern, []).append(rule_ids)
    return ignores


add_file_ignore_option = click.option(
    "--per-file-ignores",
    multiple=True,
    type=click.UNPROCESSED,
    callback=_parse_file_ignores,
    metavar="PATTERN:RULE",
    help="Suppress a rule in the files that match a pattern.",
)


def render_report(report: Report, output_format: str, *, colour: bool = False) -> str:
    if output_format == "json":
        return json.dumps(report.to_dict(), indent=2)
    from heldout.render.terminal import render_text

    return render_text(report, colour=colour)


def should_use_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def print_report_and_exit(
    report: Report, output_format: str, html: Path | None, fail_on: FailOn
) -> NoReturn:
    """Print the report, write its HTML file, and exit with its status."""
    click.echo(render_report(report, output_format, colour=should_use_colour()))
    if html:
        report.to_html(html)
    sys.exit(1 if report.should_fail(fail_on) else 0)
