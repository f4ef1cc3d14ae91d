"""Baseline files: the findings that a project has accepted, so that only new ones fail."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from heldout.core.atomic import StrPath, write_text_atomically
from heldout.core.errors import HeldoutError
from heldout.core.report import SEVERITIES, Finding, Report, Severity, Suppression
from heldout.reports.loading import deserialize

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class BaselineEntry:
    """Holds no cell value, so that the file can be committed. `reason` is the user's to edit."""

    command: str
    path: str | None
    rule: str
    columns: tuple[str, ...]
    fingerprint: str
    severity: Severity
    reason: str | None = None


def read_baseline(path: StrPath) -> tuple[BaselineEntry, ...]:
    if not Path(path).exists():
        raise HeldoutError(f"There is no baseline {path}. Create it with --write-baseline.")
    try:
        document = json.loads(Path(path).read_bytes())
        if document["baseline"] != _FORMAT_VERSION:
            raise ValueError("unknown version")
        return deserialize(tuple[BaselineEntry, ...], document["findings"])
    except (KeyError, TypeError, ValueError) as error:
        raise HeldoutError(
            f"{path} is not a baseline that this heldout reads. Create one with --write-baseline."
        ) from error


def write_baseline_file(path: StrPath, report: Report) -> tuple[BaselineEntry, ...]:
    """Record the failing findings. Other commands' entries, and edited reasons, are kept."""
    previous: tuple[BaselineEntry, ...] = ()
    if Path(path).is_file():
        with suppress(HeldoutError):
            previous = read_baseline(path)
    reasons = {entry.fingerprint: entry.reason for entry in previous}
    entries = [entry for entry in previous if entry.command != report.command]
    entries += (
        BaselineEntry(
            report.command,
            finding.location.path if finding.location else None,
            finding.rule,
            finding.columns,
            finding.fingerprint,
            finding.severity,
            reasons.get(finding.fingerprint),
        )
        for finding in report.get_failing_findings()
    )
    entries.sort(key=lambda entry: (entry.command, entry.path or "", entry.rule, entry.fingerprint))
    document = {"baseline": _FORMAT_VERSION, "findings": [*map(asdict, entries)]}
    write_text_atomically(path, json.dumps(document, indent=2) + "\n")
    return tuple(entries)


def apply_baseline(report: Report, entries: Iterable[BaselineEntry]) -> Report:
    """Suppress the findings in `entries`, unless their severity has risen since."""
    by_fingerprint = {entry.fingerprint: entry for entry in entries}

    def find_suppression(finding: Finding) -> Suppression | None:
        entry = by_fingerprint.get(finding.fingerprint)
        if entry and SEVERITIES.index(finding.severity) >= SEVERITIES.index(entry.severity):
            return Suppression("baseline", entry.reason or "It is in the baseline.")
        return None

    return report.suppress_findings(find_suppression)
