"""Per-file ignores: rules that are suppressed in the files that match a pattern."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from heldout.core.errors import HeldoutError
from heldout.core.patterns import AnchoredPattern, anchor_pattern
from heldout.core.report import Finding, Suppression
from heldout.rules.selection import parse_rule_ids

PerFileIgnores = Mapping[str | AnchoredPattern, str | Iterable[str]]


class FileIgnores:
    def __init__(self, ignores: PerFileIgnores | None) -> None:
        # A traced program may change the working directory.
        self._working_directory = Path.cwd()
        self._entries = []
        for key, rule_ids in (ignores or {}).items():
            from pathspec import GitIgnoreSpec

            pattern = anchor_pattern(key)
            try:
                spec = GitIgnoreSpec.from_lines([pattern.text])
            except ValueError as error:
                raise HeldoutError(f"{pattern.text!r} is not a valid path pattern.") from error
            self._entries.append((pattern, spec, parse_rule_ids(rule_ids)))

    def find_suppression(self, finding: Finding) -> Suppression | None:
        for pattern, spec, rule_ids in self._entries:
            if finding.location and finding.rule in rule_ids:
                path = (self._working_directory / finding.location.path).resolve()
                directory = pattern.directory.resolve()
                if path.is_relative_to(directory) and spec.match_file(path.relative_to(directory)):
                    return Suppression("per-file-ignores", f"It is ignored in {pattern.text}.")
        return None
