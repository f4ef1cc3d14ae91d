"""Lessons as terminal text and as HTML."""

from collections.abc import Sequence

from heldout.demo.lesson import Lesson
from heldout.render.terminal import write_results, write_score_table
from heldout.render.terminal_writer import TerminalWriter


def render_lesson(lesson: Lesson, *, colour: bool = False) -> str:
    writer = TerminalWriter(colour=colour)
    writer.write_heading((lesson.title, "bold"), (f"(heldout demo {lesson.name})", "dim"))
    writer.write_paragraph("=" * writer.width, style="dim")
    for section in lesson.sections:
        writer.write_blank_line()
        writer.write_paragraph(section.text, style="bold", label=f"{section.heading}.")
        if section.code:
            writer.write_blank_line()
            writer.write_code(section.code, 4)
        for line in section.output.splitlines():
            writer.write_paragraph(line, 4, "dim", label="->")
        if section.report:
            write_results(writer, section.report)
        if section.scores:
            write_score_table(writer, section.scores)
    return str(writer)


def render_summary(lessons: Sequence[Lesson], *, colour: bool = False) -> str:
    writer = TerminalWriter(colour=colour)
    writer.write_heading(("Summary", "bold"))
    for lesson in lessons:
        writer.write_paragraph(lesson.conclusion, 2, "bold", label=f"{lesson.name}:")
    return str(writer)


def render_lessons_page(lessons: Sequence[Lesson]) -> str:
    from heldout.render.html import load_macros, wrap_in_page

    return wrap_in_page("Lessons on data leakage", load_macros("lessons").render_body(lessons))
