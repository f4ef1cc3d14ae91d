"""Text and groupings that the terminal and HTML reports share."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from heldout.core.evidence import CodeStep, CodeTrace, Location
from heldout.core.report import (
    SEVERITIES,
    Basis,
    Finding,
    OverlapCurve,
    Passed,
    Report,
    Scores,
    ScoreStep,
    SuppressedFinding,
)
from heldout.core.text import escape_unprintable, format_number, is_finite
from heldout.rules.group_overlap import GROUP_OVERLAP

SCORE_HEADER = ("", "score", "95% CI", "baseline", "train rows", "test rows")

_FIX_COMMAND_CAPTION = (
    "This writes the data with every fix applied, and audits it again. It confirms the suspects: "
    "add `--allow COL` for any that is fine."
)

_ABLATION_CAVEAT = (
    "Steps differ in their rows and depend on their order, so a drop is not one leak's own effect."
)
_METRIC_NAMES = {"roc_auc": "ROC AUC", "r2": "R2", "f1": "F1", "rmse": "RMSE", "mae": "MAE"}


def split_code_lines(code: str) -> list[str]:
    lines = re.split(r"\r?\n", code.strip("\r\n"))
    return [escape_unprintable(line.expandtabs(4)) for line in lines]


def format_integer(value: int | None) -> str:
    return "-" if value is None else f"{value:,}"


def format_location(location: Location) -> str:
    """Format as editors and terminals parse it: `train.py:12`, or `model.ipynb:cell 3:2`."""
    cell = f":cell {location.cell}" if location.cell is not None else ""
    line = f":{location.line}" if location.line is not None else ""
    return f"{location.path}{cell}{line}"


def format_relative_location(location: Location, origin: Location | None) -> str:
    """Format `location`, without its path if `origin` is in the same file."""
    if origin is None or location.path != origin.path or location.line is None:
        return format_location(location)
    cell = f"cell {location.cell}, " if location.cell is not None else ""
    return f"{cell}line {location.line}"


def format_suppressed(finding: SuppressedFinding) -> str:
    subject = format_location(finding.location) if finding.location else ", ".join(finding.columns)
    reason = finding.reason or "The comment gives no reason."
    return f"{finding.severity} {finding.rule}{f' ({subject})' * bool(subject)}: {reason}"


def merge_steps_by_line(trace: CodeTrace) -> list[CodeStep]:
    """Merge consecutive steps that have the same location."""
    runs = (list(run) for _, run in groupby(trace.steps, key=lambda step: step.location))
    return [replace(run[0], role=", ".join(step.role for step in run)) for run in runs]


def format_score(step: ScoreStep) -> str:
    return format_number(step.value) if is_finite(step.value) else "not scored"


def format_interval(step: ScoreStep) -> str:
    if not (is_finite(step.low) and is_finite(step.high)):
        return "-"
    return f"{format_number(step.low, step.value)} to {format_number(step.high, step.value)}"


def format_score_cells(step: ScoreStep) -> list[str]:
    """Return the cells that follow the step's name, in the order of `SCORE_HEADER`."""
    return [
        format_score(step),
        format_interval(step),
        format_number(step.baseline, step.value),
        format_integer(step.train_rows),
        format_integer(step.test_rows),
    ]


def get_metric_name(scores: Scores) -> str:
    return _METRIC_NAMES.get(scores.metric, scores.metric.replace("_", " "))


def describe_metric(scores: Scores) -> str:
    direction = "higher" if scores.higher_is_better else "lower"
    return f"{get_metric_name(scores)} ({direction} is better)"


def format_score_notes(scores: Scores) -> str:
    model = [f"Model: {scores.model}."] if scores.model else []
    caveat = [_ABLATION_CAVEAT] if len(scores.steps) > 1 and not scores.predictions else []
    return " ".join([*model, *scores.notes, *caveat])


def summarize_scores(scores: Scores) -> str:
    """State the first and the last score in one sentence."""
    first, last, metric = scores.steps[0], scores.steps[-1], get_metric_name(scores)
    given = f"{metric[:1].upper()}{metric[1:]} is {format_number(first.value)} {first.name}"
    honest = f"{given}; the honest score" if is_finite(first.value) else f"The honest {metric}"
    if not is_finite(last.value):
        return f"{honest} could not be measured."
    if len(scores.steps) == 1:
        return f"{given}."
    condition = " if the findings are confirmed" if last.if_confirmed else ""
    return f"{honest} is {format_number(last.value)}{condition}."


def summarize_curve(curve: OverlapCurve) -> str:
    first, last = curve.points[0], curve.points[-1]
    return (
        f"On the same test rows, the {curve.error_name} is {format_number(first.error)} with "
        f"{first.overlap:.0%} of their groups in training, and {format_number(last.error)} with "
        f"{last.overlap:.0%}."
    )


def sort_by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def find_curve_finding(report: Report) -> Finding | None:
    """Return the finding about the group key of `report.overlap_curve`."""
    curve = report.overlap_curve
    if not (curve and curve.points):
        return None
    for finding in report.findings:
        keys = {*finding.columns, *(getattr(item, "key", None) for item in finding.evidence)}
        if finding.rule == GROUP_OVERLAP.id and curve.key in keys:
            return finding
    return None


def get_verdict_style(report: Report) -> str:
    if failing := sort_by_severity(report.get_failing_findings()):
        return failing[0].severity
    if report.suppressed:
        return "unknown"
    return "passed" if report.passed or report.findings or report.checklist else "unknown"


def group_passed(passed: Iterable[Passed], basis: Basis) -> list[tuple[str, str]]:
    """Return (rule ids, detail) for each distinct detail among the entries with `basis`."""
    rules: dict[str, dict[str, None]] = {}
    for item in passed:
        if item.basis == basis:
            rules.setdefault(item.detail, {})[item.rule] = None
    return [(", ".join(rule_ids), detail) for detail, rule_ids in rules.items()]


def group_unchecked(report: Report) -> list[tuple[str, str, list[str]]]:
    """Return (rule ids, reason, locations) for each reason that is not on the checklist."""
    locations: dict[tuple[str, str], dict[str, None]] = {}
    on_checklist = {item.evidence for item in report.checklist}
    for item in (item for item in report.unchecked if item.reason not in on_checklist):
        seen = locations.setdefault((item.rule, item.reason), {})
        if item.location:
            seen[format_location(item.location)] = None
    rules: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for (rule_id, reason), seen in locations.items():
        rules.setdefault((reason, tuple(seen)), []).append(rule_id)
    return [(", ".join(ids), reason, list(seen)) for (reason, seen), ids in rules.items()]


def get_fix_command_caption(command: str) -> str:
    if command.startswith(("heldout decontaminate", "heldout split")):
        return "This writes new files in which no copy is on both sides. The input is not changed."
    return _FIX_COMMAND_CAPTION
