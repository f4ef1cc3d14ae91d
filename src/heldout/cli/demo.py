"""`heldout demo`: lessons on leakage, run on generated data."""

from pathlib import Path

import click

from heldout.cli.reporting import check_output_options, should_use_colour
from heldout.core.errors import HeldoutError, suggest_name
from heldout.demo import LESSONS

_EPILOG = "\b\nLessons, by name or number:\n" + "\n".join(
    f"  {number}  {name:<13} {title}" for number, (name, title) in enumerate(LESSONS.items(), 1)
)


@click.command("demo", epilog=_EPILOG)
@click.argument("lesson", required=False)
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the lessons, with their plots, as one offline HTML file.",
)
def command(lesson: str | None, html: Path | None) -> None:
    """Demonstrate leaks and their fixes, on generated data. Without LESSON, run them all."""
    names = list(LESSONS) if lesson is None else [_resolve_lesson_name(lesson)]
    check_output_options([html])

    from heldout.cli.progress import show_progress
    from heldout.core.atomic import write_text_atomically
    from heldout.demo.lesson import run_lesson
    from heldout.demo.rendering import render_lesson, render_lessons_page, render_summary

    lessons, colour = [], should_use_colour()
    for name in names:
        with show_progress():
            lessons.append(run_lesson(name))
        click.echo(render_lesson(lessons[-1], colour=colour) + "\n\n" * (len(names) > 1))
    if len(lessons) > 1:
        click.echo(render_summary(lessons, colour=colour))
    if html:
        write_text_atomically(html, render_lessons_page(lessons))


def _resolve_lesson_name(argument: str) -> str:
    by_number = {str(number): name for number, name in enumerate(LESSONS, 1)}
    name = by_number.get(argument, argument.lower())
    if name not in LESSONS:
        hint = suggest_name(argument, LESSONS) or f" Choose from {', '.join(LESSONS)}."
        raise HeldoutError(f"There is no lesson {argument!r}.{hint}")
    return name
