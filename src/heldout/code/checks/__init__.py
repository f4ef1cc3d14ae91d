"""Code checks, one module per rule. They read only the graph, so `lint` and `run` share them."""

from collections.abc import Iterable

from heldout.code.checks import (
    fit_before_split,
    groups_ignored,
    label_horizon,
    look_ahead,
    refit_on_test,
    resample_before_split,
    scored_on_training_rows,
    target_leak,
    time_overlap,
    tuned_on_test,
)
from heldout.code.checks.context import EvaluationIndex
from heldout.code.graph import LineageGraph
from heldout.core.report import SEVERITIES, Finding

_CHECK_MODULES = (
    fit_before_split,
    resample_before_split,
    refit_on_test,
    scored_on_training_rows,
    tuned_on_test,
    groups_ignored,
    look_ahead,
    time_overlap,
    label_horizon,
    target_leak,
)

# The message for each rule when its check finds nothing.
PASS_MESSAGES = {
    rule: detail for module in _CHECK_MODULES for rule, detail in module.PASS_MESSAGES.items()
}


def run_code_checks(graph: LineageGraph) -> list[Finding]:
    index = EvaluationIndex(graph)
    return deduplicate_findings(
        finding for module in _CHECK_MODULES for finding in module.find_leaks(index)
    )


def deduplicate_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Keep the most severe finding for each rule and location, in source order."""
    by_location: dict[object, Finding] = {}
    for finding in sorted(findings, key=_get_precedence):
        by_location.setdefault((finding.rule, finding.location), finding)
    return sorted(by_location.values(), key=_get_position)


def _get_precedence(finding: Finding) -> tuple[int, int, str]:
    """Among calls nested on one line, prefer the outermost, whose suggested fix is the longest."""
    return SEVERITIES.index(finding.severity), -len(finding.code or ""), finding.message


def _get_position(finding: Finding) -> tuple[str, int, int, str]:
    location = finding.location
    assert location is not None
    return location.path, location.cell or 0, location.line or 0, finding.rule
