"""`heldout split`."""

import sys
import warnings
from pathlib import Path
from typing import Any

import click

from heldout.cli.progress import show_progress
from heldout.cli.reporting import should_use_colour
from heldout.cli.table_options import (
    add_content_options,
    add_coordinate_options,
    add_engine_options,
    add_read_options,
)
from heldout.core.errors import HeldoutError
from heldout.core.text import escape_unprintable

_EXAMPLES = """\b
Examples:
  heldout split data.csv --out parts --group customer_id --stratify churned
  heldout split data.parquet --out parts --time date --gap 7d --folds 5
  heldout split sales.csv --out parts --time date --cutoff 2024-06-01 --horizon 28d
  heldout split plots.csv --out parts --coordinates lat,lon --buffer 10km
"""


@click.command(epilog=_EXAMPLES)
@click.argument("data")
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The output directory. No file is ever overwritten.",
)
@click.option(
    "--group",
    multiple=True,
    metavar="COL",
    help="Keep rows with one id together. A+B is a combination; repeat it to link several ids.",
)
@click.option("--time", metavar="COL", help="Test only on rows later than all training rows.")
@click.option("--gap", metavar="SPAN", help="Time left out before the test rows, such as 7d.")
@click.option("--window", metavar="SPAN", help="Train on only this much time, such as 90d.")
@click.option(
    "--label-end", metavar="COL", help="When each label became known; later ones do not train."
)
@click.option("--cutoff", metavar="TIME", help="Where testing starts, such as 2024-06-01.")
@click.option("--horizon", metavar="SPAN", help="The length of each test period, such as 28d.")
@add_coordinate_options
@add_content_options
@click.option("--stratify", metavar="COL", help="Balance this column's classes or quantiles.")
@click.option(
    "--test-size", type=float, metavar="SHARE", help="The test rows' share.  [default: 0.2]"
)
@click.option("--folds", type=int, metavar="N", help="Make N folds, and not one test set.")
@click.option(
    "--copies",
    type=click.Choice(["exact", "near", "ignore"], case_sensitive=False),
    default="exact",
    show_default=True,
    help="Which duplicate rows to keep together.",
)
@click.option(
    "--seed", type=int, metavar="N", default=0, show_default=True, help="The random seed."
)
@add_read_options
@add_engine_options
def command(data: str, out: Path, stratify: str | None, **arguments: Any) -> None:
    """Split a table so that no group, duplicate, neighbour or later row leaks.

    Writes a training and a test file in DATA's own format. With --folds it writes one file with a
    fold column or, where one column cannot express the folds, two files for each fold.
    """
    from heldout.keys.coordinates import parse_coordinates
    from heldout.render.split_summary import render_split_summary
    from heldout.splitting.files import write_partitioning
    from heldout.splitting.partitioning import get_required_columns, partition_table
    from heldout.splitting.request import SplitRequest
    from heldout.splitting.validation import summarize_split
    from heldout.tables.content.pairing import DeclaredColumns
    from heldout.tables.loading import ReadOptions, create_engine, open_table

    options = ReadOptions(*map(arguments.pop, ("encoding", "header", "date_format", "sheet")))
    engine_options = [arguments.pop(name) for name in ("engine", "master", "memory_limit")]
    arguments["coordinates"] = parse_coordinates(arguments["coordinates"])
    declared = map(arguments.pop, ("text", "image", "embedding"))
    arguments["declared"] = DeclaredColumns.from_options(*declared)
    arguments["semantic"] |= arguments["semantic_model"] is not None
    request = SplitRequest(groups=arguments.pop("group"), **_resolve_size_options(arguments))
    columns = get_required_columns(request, stratify)
    with show_progress(), create_engine(data, *engine_options) as engine:
        table = open_table(data, options, engine, columns=columns, warning_category=None)
        with warnings.catch_warnings(record=True) as caught_warnings:
            partitioning = partition_table(table, request, stratify, options)
        summary = summarize_split(partitioning)
        has_failed = any(invariant.violation_count for invariant in summary.invariants)
        files = None if has_failed else write_partitioning(partitioning, out)
    click.echo(render_split_summary(summary, files, colour=should_use_colour()))
    for warning in caught_warnings:
        click.echo(f"heldout: {escape_unprintable(str(warning.message))}", err=True)
    sys.exit(int(has_failed))


def _resolve_size_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Drop unset options. Of --folds and --test-size, a flag overrides pyproject.toml."""
    if arguments["folds"] is not None and arguments["test_size"] is not None:
        get_source = click.get_current_context().get_parameter_source
        if get_source("folds") == get_source("test_size"):
            raise HeldoutError("Give --test-size or --folds, not both.")
        has_folds_flag = get_source("folds") == click.core.ParameterSource.COMMANDLINE
        del arguments["test_size" if has_folds_flag else "folds"]
    return {name: value for name, value in arguments.items() if value is not None}
