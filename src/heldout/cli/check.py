from pathlib import Path
from typing import Any

import click

from heldout.cli.progress import show_progress
from heldout.cli.reporting import add_report_options, check_output_options, print_report_and_exit
from heldout.cli.table_options import add_horizon_options, add_read_options
from heldout.core.report import FailOn


@click.command("check")
@click.argument("model")
@click.option("--test", metavar="FILE", help="New rows, to compare with the training rows.")
@click.option(
    "--fingerprints",
    metavar="FILE",
    help="The model's fingerprint file.  [default: MODEL.fingerprints]",
)
@add_horizon_options
@add_report_options()
@add_read_options
def command(output_format: str, html: Path | None, fail_on: FailOn, **options: Any) -> None:
    """Print the checklist of a saved model.

    MODEL is a file from heldout.save. Each item is passed, failed or unknown, with its evidence.
    The training data is not needed, and no code in the file is run.
    """
    with show_progress():
        from heldout.store.archive import get_fingerprint_path
        from heldout.store.checklist import check

        fingerprint_path = get_fingerprint_path(options["model"], options["fingerprints"])
        inputs = [options["model"], options["test"], fingerprint_path]
        check_output_options([html, options["write_baseline"]], inputs, options["baseline"])
        report = check(**options)
    print_report_and_exit(report, output_format, html, fail_on)
