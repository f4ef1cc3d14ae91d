"""The sample programs in this directory, and the findings that `lint` and `run` must report.

A line with an expected finding ends in `# expect: rule` or `# expect-note: rule`. Files named
`lint_*` or `run_*` are for that command alone, and `_*` are modules that the programs import.
"""

import re
from pathlib import Path

PROGRAMS_DIRECTORY = Path(__file__).parent


def list_programs(command):
    excluded_prefix = {"lint": "run_", "run": "lint_"}[command]
    return [
        path
        for path in sorted(PROGRAMS_DIRECTORY.glob("*.py"))
        if not path.name.startswith(("_", "suite", excluded_prefix))
    ]


def read_expected_findings(path, marker="expect"):
    """Return (rule, file name, line) for each marked line of the program and its local imports."""
    text = path.read_text()
    modules = [
        PROGRAMS_DIRECTORY / f"{name}.py"
        for name in re.findall(r"^(?:from|import) (_\w+)", text, re.M)
    ]
    return {
        (rule, file.name, number)
        for file in (path, *modules)
        for number, line in enumerate(file.read_text().splitlines(), 1)
        for rules in re.findall(rf"# {marker}: ([\w, -]+)", line)
        for rule in rules.replace(",", " ").split()
    }


def get_locations(findings):
    """Return (rule, file name, line) for each finding."""
    return {(item.rule, Path(item.location.path).name, item.location.line) for item in findings}
