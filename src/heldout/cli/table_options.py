"""The options of every command that reads a table."""

import click

from heldout.cli.reporting import Command, combine_decorators


def add_read_options(command: Command) -> Command:
    """Add the parameters `encoding`, `header`, `date_format` and `sheet`."""
    return combine_decorators(
        click.option("--encoding", metavar="NAME", help="The text's encoding, if not UTF-8."),
        click.option(
            "--header/--no-header",
            default=None,
            help="Whether the first row names the columns.  [default: judged from the rows]",
        ),
        click.option("--date-format", metavar="FORMAT", help="The date format, such as %d/%m/%Y."),
        click.option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
    )(command)


def add_content_options(command: Command) -> Command:
    """Add the parameters `text`, `image`, `embedding`, `semantic` and `semantic_model`."""
    descriptions = {
        "--text": "A column of texts or chat messages. A=B pairs A with the test column B.",
        "--image": "A column of image paths or bytes.",
        "--embedding": "A column of vectors.",
    }
    return combine_decorators(
        *(
            click.option(option, multiple=True, metavar="COL[=TEST_COL]", help=description)
            for option, description in descriptions.items()
        ),
        click.option("--semantic", is_flag=True, help="Search for paraphrases too, with a model."),
        click.option(
            "--semantic-model",
            metavar="NAME_OR_DIRECTORY",
            help="The model for --semantic: a name on the Hugging Face hub, or a directory.",
        ),
    )(command)


def add_coordinate_options(command: Command) -> Command:
    """Add the parameters `coordinates` and `buffer`."""
    return combine_decorators(
        click.option(
            "--coordinates", metavar="LAT,LON", help="The latitude and longitude, in degrees."
        ),
        click.option(
            "--buffer",
            metavar="DISTANCE",
            help="The least distance between training and test rows, such as 10km.",
        ),
    )(command)


def add_horizon_options(command: Command) -> Command:
    """Add the parameters `gap` and `label_end`."""
    return combine_decorators(
        click.option("--gap", metavar="SPAN", help="The time until a label is known, such as 30d."),
        click.option("--label-end", metavar="COL", help="The time at which each label is known."),
    )(command)


def add_engine_options(command: Command) -> Command:
    """Add the parameters `engine`, `master` and `memory_limit`."""
    return combine_decorators(
        click.option(
            "--engine",
            type=click.Choice(["duckdb", "spark"], case_sensitive=False),
            help="What runs the table work.  [default: duckdb]",
        ),
        click.option("--master", metavar="URL", help="The Spark master.  [default: local]"),
        click.option(
            "--memory-limit",
            metavar="SIZE",
            help="The engine's memory, such as 4GB. The rest spills to a temporary directory.",
        ),
    )(command)
