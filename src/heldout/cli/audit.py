import sys
from pathlib import Path
from typing import Any

import click

from heldout.cli.garbage_collection import defer_garbage_collection
from heldout.cli.progress import show_progress
from heldout.cli.reporting import add_report_options, check_output_options, print_report_and_exit
from heldout.cli.table_options import (
    add_content_options,
    add_coordinate_options,
    add_engine_options,
    add_horizon_options,
    add_read_options,
)
from heldout.core.report import FailOn


@click.command("audit")
@click.argument("data")
@click.option("--target", metavar="COL", help="The column to predict, if there is one.")
@click.option("--test", metavar="FILE", help="The test rows; DATA is then the training rows.")
@click.option("--split-column", metavar="COL", help="A column that says train or test.")
@click.option("--fold-column", metavar="COL", help="A column that says each row's fold.")
@click.option(
    "--group",
    multiple=True,
    metavar="COL",
    help="A group id, such as a customer's. A+B means both columns together.",
)
@click.option("--time", metavar="COL", help="Each row's date or time, or parts as year+month+day.")
@add_horizon_options
@add_coordinate_options
@add_content_options
@click.option(
    "--allow", multiple=True, metavar="COL", help="This column is fine: report no finding."
)
@click.option("--drop", multiple=True, metavar="COL", help="This column is not a feature.")
@click.option("--features", multiple=True, metavar="COL", help="Only these columns are features.")
@click.option("--model", metavar="MODULE:NAME", help="Score this estimator, not the default one.")
@click.option(
    "--predictions",
    metavar="COL",
    help="Score this column of predictions or per-row scores, and fit no model.",
)
@click.option("--no-score", is_flag=True, help="Only look for leaks; fit no model.")
@click.option("--metric", metavar="NAME", help="Such as roc_auc, accuracy, f1, r2, rmse or mae.")
@click.option(
    "--rows-out",
    type=click.Path(dir_okay=False),
    help="Write the offending rows, each with its rule.",
)
@click.option(
    "--fix",
    metavar="DIR",
    type=click.Path(file_okay=False),
    help="Write the data to DIR with every fix applied, and audit that.",
)
@add_report_options()
@add_read_options
@add_engine_options
def command(
    no_score: bool, output_format: str, html: Path | None, fail_on: FailOn, **options: Any
) -> None:
    """Find data leakage in tables, text or images, and give the honest score.

    DATA is a CSV, TSV, Parquet, JSON Lines, Excel, Arrow or NumPy file, or a directory of
    images, shards or a saved data set. With --target, groups, time and leaking columns are
    discovered. With no split given, shuffled rows are judged.
    """
    outputs = [html, options["rows_out"], options["write_baseline"]]
    check_output_options(outputs, [options["data"], options["test"]], options["baseline"])
    options["features"] = options["features"] or None
    # A log that merges both streams must still be valid JSON.
    show_findings = output_format == "text" or sys.stderr.isatty()
    with defer_garbage_collection(), show_progress(show_findings=show_findings):
        from heldout.auditing.api import audit

        report = audit(score=not no_score, **options)
    print_report_and_exit(report, output_format, html, fail_on)
