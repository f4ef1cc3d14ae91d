"""`heldout decontaminate`."""

from typing import Any

import click

from heldout.cli.progress import show_progress
from heldout.cli.table_options import add_content_options, add_engine_options, add_read_options
from heldout.core.text import escape_unprintable

_EXAMPLES = """\b
Examples:
  heldout decontaminate corpus.jsonl.gz --test questions.csv --out clean.jsonl.gz
  heldout decontaminate photos/train --test photos/test --out clean
"""


@click.command("decontaminate", epilog=_EXAMPLES)
@click.argument("train")
@click.option("--test", metavar="FILE", help="The test data, unless TRAIN holds its own splits.")
@click.option(
    "--out", required=True, metavar="PATH", help="A new file or directory. None is overwritten."
)
@click.option("--target", metavar="COL", help="Rows match whatever their value in this column.")
@click.option("--split-column", metavar="COL", help="A column of TRAIN that says train or test.")
@click.option("--drop", multiple=True, metavar="COL", help="Do not compare this column.")
@add_content_options
@click.option("--select", multiple=True, metavar="RULE", help="Remove only this rule's matches.")
@click.option("--ignore", multiple=True, metavar="RULE", help="Keep this rule's matches.")
@add_read_options
@add_engine_options
def command(**options: Any) -> None:
    """Write the training data without the rows that copy or contain a test row.

    The output has TRAIN's own format, and TRAIN is never changed.
    """
    with show_progress():
        from heldout.auditing.decontamination import decontaminate

        summary = decontaminate(**options)
    click.echo("\n".join(map(escape_unprintable, str(summary).split("\n"))))
