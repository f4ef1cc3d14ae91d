"""`heldout explain`: a rule in plain words."""

import click

from heldout.cli.reporting import should_use_colour


@click.command("explain")
@click.argument("rule_id", metavar="[RULE]", required=False)
def command(rule_id: str | None) -> None:
    """Explain a rule, with wrong and right code. Without RULE, list the rules."""
    from heldout.render.rules import render_rule, render_rule_list
    from heldout.rules import get_rule

    if rule_id is None:
        click.echo(render_rule_list(colour=should_use_colour()))
    else:
        normalized_id = rule_id.strip().lower().replace("_", "-")
        click.echo(render_rule(get_rule(normalized_id), colour=should_use_colour()))
