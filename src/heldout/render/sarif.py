"""The report as SARIF 2.1.0, for code scanning."""

import json
import re
from dataclasses import asdict
from typing import Any
from urllib.parse import quote

from heldout import __version__
from heldout.core.evidence import CodeStep, CodeTrace, Location
from heldout.core.report import Finding, Report, SuppressedFinding, Unchecked
from heldout.render.github import FilePositions, format_cell_prefix
from heldout.rules import get_rule

_LEVELS = {"leak": "error", "suspect": "warning", "note": "note"}
Json = dict[str, Any]


def render_sarif(report: Report, positions: FilePositions) -> str:
    findings = (*report.findings, *report.suppressed)
    rule_ids = sorted({finding.rule for finding in findings})
    driver = {"name": "heldout", "version": __version__, "rules": [*map(_build_rule, rule_ids)]}
    notifications = [_build_notification(item, positions) for item in report.unchecked]
    run: Json = {
        "tool": {"driver": driver},
        "results": [_build_result(f, rule_ids, positions) for f in findings],
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
    }
    if counts := report.evaluations:
        run["properties"] = {"evaluations": asdict(counts), "summary": counts.format_summary()}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _build_rule(rule_id: str) -> Json:
    rule = get_rule(rule_id)
    return {
        "id": rule_id,
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": rule.meaning},
        "help": {"text": rule.meaning, "markdown": rule.to_markdown()},
    }


def _build_result(finding: Finding, rule_ids: list[str], positions: FilePositions) -> Json:
    location = finding.location
    assert location is not None
    traces = (item for item in finding.evidence if isinstance(item, CodeTrace))
    steps = [step for trace in traces for step in trace.steps]
    sentences = filter(None, (finding.message, finding.question, finding.fix))
    flow = [_build_flow_step(step, positions) for step in steps]
    suppressions = []
    if isinstance(finding, SuppressedFinding):
        kind = "inSource" if finding.suppressed_by == "comment" else "external"
        suppressions.append(
            {"kind": kind, "justification": finding.reason or "No reason is given."}
        )
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_ids.index(finding.rule),
        "level": _LEVELS[finding.severity],
        "message": _build_message(location, " ".join(sentences)),
        "locations": [_build_location(positions[location])],
        # GitHub code scanning reads only `primaryLocationLineHash`.
        "partialFingerprints": {"primaryLocationLineHash": finding.fingerprint},
        "suppressions": suppressions,
        "codeFlows": [{"threadFlows": [{"locations": flow}]}],
    }


def _build_flow_step(step: CodeStep, positions: FilePositions) -> Json:
    message = _build_message(step.location, step.role)
    return {"location": _build_location(positions[step.location]) | {"message": message}}


def _build_notification(item: Unchecked, positions: FilePositions) -> Json:
    return {
        "level": "note",
        "message": _build_message(item.location, f"Not checked ({item.rule}): {item.reason}"),
        "locations": [_build_location(positions[item.location])] if item.location else [],
    }


def _build_location(position: Location) -> Json:
    artifact = {"uri": quote(position.path, errors="surrogateescape")}
    region = {"startLine": position.line}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}


def _build_message(location: Location | None, text: str) -> Json:
    # Unescaped square brackets are SARIF's link syntax.
    return {"text": re.sub(r"([\[\]])", r"\\\1", format_cell_prefix(location) + text)}
