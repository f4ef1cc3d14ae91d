"""One item of the checklist, and its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from heldout.core.report import Finding


@dataclass(frozen=True)
class ChecklistResult:
    status: Literal["passed", "failed", "unknown"]
    evidence: str
    findings: tuple[Finding, ...] = ()


class ChecklistCheck(NamedTuple):
    """`rule_ids` are the rules that `run` can report. An unknown result counts for the first."""

    name: str
    rule_ids: Sequence[str]
    run: Callable[[], ChecklistResult]


def mark_passed(evidence: str, *notes: Finding) -> ChecklistResult:
    return ChecklistResult("passed", evidence, notes)


def mark_unknown(reason: str) -> ChecklistResult:
    return ChecklistResult("unknown", reason)


def mark_failed(*findings: Finding) -> ChecklistResult:
    return ChecklistResult("failed", " ".join(finding.message for finding in findings), findings)
