"""The command line. Each command is a module of this package that defines `command`."""

import io
import sys
import traceback
from importlib import import_module
from typing import Any

import click

from heldout import __version__
from heldout.cli.settings import load_command_defaults
from heldout.cli.signals import exit_on_sigterm
from heldout.core.errors import HeldoutError

COMMANDS = ("audit", "split", "decontaminate", "lint", "run", "check", "report", "explain", "demo")


class CommandError(click.ClickException):
    exit_code = 2


class LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"heldout.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            # Click keeps the last value of a repeated option.
            context = click.Context(command, ctx, name, **command.context_settings)
            _, _, given = command.make_parser(context).parse_args(list(arguments))
            if sum("--target" in parameter.opts for parameter in given) > 1:
                raise click.UsageError(
                    "--target was given more than once: give one column.", context
                )
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HeldoutError as error:
            raise CommandError(str(error)) from error
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.exit(130)
        except BrokenPipeError:
            sys.stdout = io.StringIO()  # Otherwise the flush at exit fails again.
            sys.exit(2)
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise CommandError(f"{prefix}{error.strerror or error}.") from error
        except Exception as error:
            # Python's own status for an uncaught exception is 1, which here means a leak.
            traceback.print_exc()
            raise CommandError(
                "internal error in heldout. Please report this traceback."
            ) from error


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="heldout")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Is my validation score real? Find data leakage in tables, scripts and notebooks.

    Exit status: 0 when nothing is above a note, 1 on a leak or suspect, 2 on an error,
    130 on Ctrl-C.
    """
    if name := ctx.invoked_subcommand:
        ctx.default_map = {name: load_command_defaults(name, main)}
    if name != "run":  # A traced script must see the default signal handlers.
        ctx.with_resource(exit_on_sigterm())
