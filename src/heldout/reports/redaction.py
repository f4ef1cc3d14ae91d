"""Reports without cell values.

Any sentence that a table check wrote may quote a value. So a redacted report is rebuilt from an
allowlist of fields: rule ids, column names, counts, scores, locations and lines of code.
"""

from dataclasses import replace
from typing import TypeVar

from heldout.core.evidence import CodeTrace
from heldout.core.report import Finding, Report
from heldout.core.text import format_count, format_names
from heldout.rules import get_rules

FindingT = TypeVar("FindingT", bound=Finding)

_REDACTED = "Details are redacted."


def redact_report(report: Report) -> Report:
    if report.command == "lint":  # It reads no data.
        return report
    return Report(
        report.command,
        report.subject,
        findings=tuple(map(_redact_finding, report.findings)),
        unchecked=tuple(replace(item, reason=_REDACTED) for item in report.unchecked),
        passed=tuple(replace(item, detail="") for item in report.passed),
        scores=report.scores and replace(report.scores, notes=()),
        overlap_curve=report.overlap_curve,
        checklist=tuple(replace(item, evidence="") for item in report.checklist),
        facts=("Cell values, and all sentences that could quote them, are redacted.",),
        evaluations=report.evaluations,
        suppressed=tuple(map(_redact_finding, report.suppressed)),
        fix_command=report.fix_command,
        input_paths=report.input_paths,
    )


def _redact_finding(finding: FindingT) -> FindingT:
    title = next((rule.title for rule in get_rules() if rule.id == finding.rule), finding.rule)
    sentences = [f"{title}." if finding.severity != "note" else f"A note on {finding.rule}."]
    if finding.columns:
        sentences.append(f"Columns: {format_names(finding.columns)}.")
    if finding.rows is not None:
        sentences.append(f"It affects {format_count(finding.rows, 'row')}.")
    return replace(
        finding,
        message=" ".join(sentences),
        fix=f"Run without `--redact` for the details, or see `heldout explain {finding.rule}`.",
        question=None,
        answers=(),
        code=None,
        evidence=tuple(item for item in finding.evidence if isinstance(item, CodeTrace)),
    )
