"""A lesson is a sequence of sections, each with text, code and that code's output."""

import io
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import heldout
from heldout.core.progress import report_progress
from heldout.core.report import Report, Scores, ScoreStep
from heldout.demo import LESSONS
from heldout.rules.tuned_on_test import TUNED_ON_TEST


@dataclass(frozen=True)
class LessonSection:
    heading: str
    text: str
    code: str = ""
    output: str = ""
    report: Report | None = None
    scores: Scores | None = None


class Lesson:
    """`lesson[name]` returns a variable of the code that has run so far."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.title = f"{list(LESSONS).index(name) + 1}. {LESSONS[name]}"
        self.sections: list[LessonSection] = []
        self.conclusion = ""
        self._variables: dict[str, Any] = {}

    def __getitem__(self, variable: str) -> Any:
        return self._variables[variable]

    def run_code(self, heading: str, text: str, code: str) -> None:
        """Run `code`, and add a section with its output and any `report` that it assigns."""
        report_progress(f"Lesson {self.name}: {heading.lower()}")
        with redirect_stdout(io.StringIO()) as output:
            exec(code, self._variables)
        report = self._variables.pop("report", None)
        self.sections.append(LessonSection(heading, text, code.strip(), output.getvalue(), report))

    def lint_code(self, text: str) -> None:
        """Add a section with the lint report of the code so far."""
        program = "\n".join(section.code for section in self.sections)
        Path("lesson.py").write_text(program, encoding="utf-8")
        # A lesson scores several variants on one test set on purpose.
        report = heldout.lint("lesson.py", ignore=[TUNED_ON_TEST.id])
        self.sections.append(LessonSection("The finding", text, report=report))

    def add_conclusion(self, conclusion: str, scores: Scores | None = None) -> None:
        self.conclusion = conclusion
        self.sections.append(LessonSection("The honest score", conclusion, scores=scores))

    def collect_scores(self, metric: str, **step_names: str) -> Scores:
        """Each keyword is a variable that holds a `heldout.evaluate` result, and names its step."""
        results = {name: self[variable] for variable, name in step_names.items()}
        steps = tuple(
            ScoreStep(name, score.value, score.low, score.high, score.baseline)
            for name, score in results.items()
        )
        return Scores(metric, steps[-1].baseline, steps)


def run_lesson(name: str) -> Lesson:
    lesson = Lesson(name)
    with TemporaryDirectory(prefix="heldout-demo-") as directory, chdir(directory):
        import_module(f"heldout.demo.{name}").add_sections(lesson)
    return lesson
