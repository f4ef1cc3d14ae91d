"""`# heldout: ignore[rule] reason` comments."""

import os
import re
import tokenize
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from heldout.code.graph.sources import SourceFile
from heldout.core.errors import suggest_name
from heldout.core.evidence import CodeStep, CodeTrace, Location
from heldout.core.report import Finding, Report, Suppression
from heldout.rules import get_rule_ids, get_rules
from heldout.rules.unused_suppression import UNUSED_SUPPRESSION

_DIRECTIVE = re.compile(r"#\s*heldout(?=\s*:|\s+ignore)", re.IGNORECASE)
_IGNORE_COMMENT = re.compile(
    r"#\s*heldout:\s*ignore(?![\w-])(?:\s*\[(?P<rules>[^\]]*)\])?[ \t:-]*(?P<reason>[^#\n]*)",
    re.IGNORECASE,
)


class Directive(NamedTuple):
    """A comment that addresses heldout, and the source line that holds it."""

    location: Location
    comment: str
    line: str


def find_comment_suppression(finding: Finding) -> Suppression | None:
    """Return the suppression on the finding's line, if it is bare or names the finding's rule."""
    for match in _IGNORE_COMMENT.finditer(finding.source):
        if match["rules"] is None or finding.rule in _parse_rule_ids(match):
            return Suppression("comment", match["reason"].strip() or None)
    return None


def list_directives(source: SourceFile) -> Iterator[Directive]:
    for cell in (cell for cell in source.cells if _DIRECTIVE.search(cell.text)):
        lines = (f"{line}\n" for line in cell.lines)
        with suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(lines.__next__):
                if token.type == tokenize.COMMENT and _DIRECTIVE.search(token.string):
                    location = Location(cell.path, token.start[0], cell.number)
                    yield Directive(location, token.string, token.line.strip())


def check_directives(directives: Iterable[Directive], report: Report) -> Iterator[Finding]:
    """Yield a note for each directive that is misspelt, or suppresses nothing in `report`."""
    table_rule_ids = {rule.id for rule in get_rules("audit")}
    incomplete_paths = {
        item.location.path
        for item in report.unchecked
        if item.location and item.rule not in table_rule_ids
    }
    for directive in directives:
        location = directive.location
        used = {item.rule for item in report.suppressed if _is_same_line(item.location, location)}
        for message in _describe_errors(directive, used, location.path not in incomplete_paths):
            yield Finding(
                UNUSED_SUPPRESSION.id,
                "note",
                message,
                "Correct the comment, or remove it.",
                location=location,
                evidence=(CodeTrace((CodeStep("commented here", location, directive.line),)),),
            )


def _describe_errors(
    directive: Directive, used_rule_ids: Collection[str], is_complete: bool
) -> Iterator[str]:
    matches = list(_IGNORE_COMMENT.finditer(directive.comment))
    if not matches:
        yield "This comment suppresses nothing. The form is `# heldout: ignore[RULE] reason`."
    for match in matches:
        if is_complete and not (used_rule_ids or _parse_rule_ids(match)):
            yield "This line has no finding to suppress."
        for rule_id in _parse_rule_ids(match):
            if rule_id not in get_rule_ids():
                yield f"There is no rule {rule_id!r}.{suggest_name(rule_id, get_rule_ids())}"
            elif is_complete and rule_id not in used_rule_ids and _is_static_rule(rule_id):
                yield f"This line has no {rule_id} finding to suppress."


def _parse_rule_ids(match: re.Match[str]) -> list[str]:
    return (match["rules"] or "").lower().replace(",", " ").split()


def _is_static_rule(rule_id: str) -> bool:
    """Return whether `lint` decides the rule. `run` also finds the table rules in the data."""
    return any(rule.id == rule_id and "audit" not in rule.commands for rule in get_rules("lint"))


def _is_same_line(first: Location | None, second: Location) -> bool:
    return first is not None and (first.line, first.cell, os.path.abspath(first.path)) == (
        second.line,
        second.cell,
        os.path.abspath(second.path),
    )
