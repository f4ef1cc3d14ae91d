"""Parse code that contains IPython magics, Python 2 syntax or syntax errors."""

import ast
import re
import warnings
from typing import NamedTuple

_MAX_SYNTAX_ERRORS = 10
_MAX_REPARSED_CHARACTERS = 1_000_000
_PYTHON_CELL_MAGICS = {"time", "timeit", "capture", "prun", "memit", "debug", "px"}
_CELL_MAGIC = re.compile(r"(?:\s*+#.*\n)*+\s*+%%(\w+)")
_STATEMENT_START = re.compile(r"(?!(?:else|elif|except|finally)\b)[A-Za-z_@]")

# Every rewrite preserves line numbers; the first two also preserve column offsets.
_SYNTAX_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        (r"^([ \t]*)%time (?=[\w(\[])", r"\1if 1: "),
        (r"(^[ \t]*|: )print (?![ \t]*(?:[=(#]|>>|$))", r"\1_   = "),
        (r"^([ \t]*)print(?: *>>|(?=[\"']))", r"\1_ = "),
        (r"^([ \t]*+[\w, ]++= *+)%time ", r"\1"),
        (r"^([ \t]*+[\w, ]++= *+)[%!][A-Za-z].*", r"\1None"),
        (r"^([ \t]*)(?:%%?[A-Za-z]|!(?!=)|\?)(?:.*\\\n)*.*", None),
        (r"^()(?:[\w.]+\?\??$|% \w+ \w+$|(?:pip|conda|cd|ls|cat|mkdir) +[\w./~-].*)", None),
        (r"^([ \t]*except [\w.]+), *(\w+):", r"\1 as \2:"),
    ]
]


class ParseFailure(NamedTuple):
    """A statement that cannot be parsed or, if `line` is None, the whole text."""

    line: int | None
    cause: str
    exceeds_limit: bool = False


def is_python_cell(cell: str) -> bool:
    magic = _CELL_MAGIC.match(cell)
    return not magic or magic[1] in _PYTHON_CELL_MAGICS


def parse_tolerantly(text: str) -> tuple[list[ast.stmt], list[ParseFailure]]:
    """Return the statements that can be parsed, and a failure for each part that cannot."""
    try:
        return _parse_statements(text), []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        lines = _rewrite_nonstandard_syntax(text).split("\n")
    failures: list[ParseFailure] = []
    max_failures = min(_MAX_SYNTAX_ERRORS, _MAX_REPARSED_CHARACTERS // len(text))
    while len(failures) <= max_failures:
        try:
            return _parse_statements("\n".join(lines)), failures
        except SyntaxError as error:
            failures.append(ParseFailure(error.lineno, error.msg, error.msg.startswith("too many")))
            if error.lineno is None or not _blank_statement(lines, error.lineno):
                break
        except ValueError as error:
            return [], [ParseFailure(None, str(error))]
        except (RecursionError, MemoryError):
            return [], [ParseFailure(None, "it is nested too deeply", exceeds_limit=True)]
    cause = f"{failures[0].cause}, on line {failures[0].line or 1}"
    return [], [ParseFailure(None, cause, exceeds_limit=len(failures) > max_failures)]


def _parse_statements(text: str) -> list[ast.stmt]:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text).body


def _rewrite_nonstandard_syntax(text: str) -> str:
    for pattern, replacement in _SYNTAX_REWRITES:
        text = pattern.sub(replacement or _replace_with_pass, text)
    # IPython accepts a cell that is indented as a whole.
    indent = re.match(r"(?:[ \t]*+(?:#.*)?\n)*+([ \t]*)", text)
    return re.sub(f"(?m)^{indent[1]}", "", text) if indent and indent[1] else text


def _replace_with_pass(match: re.Match[str]) -> str:
    return f"{match[1]}pass" + "\n" * match[0].count("\n")


def _blank_statement(lines: list[str], line: int) -> bool:
    """Blank the top-level statement containing `line`; return False if it was already blank."""
    start = end = min(line, len(lines)) - 1
    while start > 0 and not _STATEMENT_START.match(lines[start]):
        start -= 1
    while end + 1 < len(lines) and not _STATEMENT_START.match(lines[end + 1]):
        end += 1
    had_text = any(lines[start : end + 1])
    lines[start : end + 1] = [""] * (end + 1 - start)
    return had_text
