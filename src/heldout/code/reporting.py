"""Builds the report that `lint` and `run` return."""

from collections.abc import Iterable
from dataclasses import dataclass

from heldout.code.checks import PASS_MESSAGES, deduplicate_findings
from heldout.core.report import EvaluationCounts, Finding, Passed, Report, Unchecked


@dataclass(frozen=True)
class UnknownCall(Unchecked):
    """A call that was not followed. It prevents `blocked_rules` from passing."""

    blocked_rules: tuple[str, ...] = ()


def build_code_report(
    command: str,
    subject: str,
    findings: Iterable[Finding],
    unchecked: Iterable[Unchecked],
    *,
    has_evaluations: bool,
    facts: Iterable[str] = (),
    evaluations: EvaluationCounts | None = None,
) -> Report:
    """Build the report. A rule can pass only if `has_evaluations` is true."""
    unique_findings = deduplicate_findings(findings)
    unique_unchecked = tuple(dict.fromkeys(unchecked))
    undecided = {finding.rule for finding in unique_findings} | {
        rule for item in unique_unchecked for rule in _get_blocked_rules(item)
    }
    passed = tuple(
        Passed(rule, detail)
        for rule, detail in PASS_MESSAGES.items()
        if has_evaluations and rule not in undecided
    )
    return Report(
        command,
        subject,
        tuple(unique_findings),
        unique_unchecked,
        passed,
        facts=(*facts, *([evaluations.format_summary()] if evaluations else ())),
        evaluations=evaluations,
    )


def _get_blocked_rules(item: Unchecked) -> Iterable[str]:
    if isinstance(item, UnknownCall):
        return item.blocked_rules
    # Code that was not read may break any rule.
    return PASS_MESSAGES if item.rule == "code" else (item.rule,)
