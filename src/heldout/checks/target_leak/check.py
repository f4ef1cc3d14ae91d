"""Conversion of leak signals to findings."""

from dataclasses import replace

from heldout.checks.context import CheckContext, CheckResult, Mitigation, build_answer
from heldout.checks.discovery import Discovery
from heldout.checks.evidence import build_target_relation
from heldout.checks.target_leak.search import LeakSignal
from heldout.core.report import Finding, Passed, Unchecked
from heldout.core.text import format_names
from heldout.rules.target_leak import TARGET_LEAK

_MIN_ROWS = 20


def check_target_leak(context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    context, (signals, _) = discovery.deduplicated_context, discovery.target_leaks
    results = [_build_result(context, signal) for signal in signals]
    if len(context.sample) < _MIN_ROWS and all(signal.severity == "note" for signal in signals):
        reason = f"Under {_MIN_ROWS} distinct rows cannot separate a leak from a coincidence."
        results.append(CheckResult(Unchecked(TARGET_LEAK.id, reason)))
    detail = f"No feature was found to restate, determine or imply {context.target}."
    return results or [CheckResult(Passed(TARGET_LEAK.id, detail))]


def _build_result(context: CheckContext, signal: LeakSignal) -> CheckResult:
    columns, names = signal.columns, format_names(signal.columns)
    message, row_count = f"{signal.reason}.", context.test_row_count
    if signal.row_filter is not None:
        matching_rows = context.select_test_rows().filter(signal.row_filter)
        row_count = context.count_rows(matching_rows) or row_count
        message = f"{signal.reason} ({context.format_row_share(row_count).lower()})."
    fix = "Nothing to fix if it is known in time; a good feature looks the same."
    plot = build_target_relation(context, signal.plotted or context.sample[columns[0]])
    finding = Finding(
        TARGET_LEAK.id, signal.severity, message, fix, columns, row_count, evidence=(plot,)
    )
    if signal.severity != "leak":
        question = (
            f"{'Are' if len(columns) > 1 else 'Is'} {names} known at the moment that you predict?"
        )
        answers = build_answer("no", "--drop", *columns), build_answer("yes", "--allow", *columns)
        finding = replace(finding, question=question, answers=answers)
    if signal.severity == "note":
        return CheckResult(finding)
    code = context.snippets.drop_columns(columns)
    finding = replace(finding, fix=f"Drop {names} from the features.", code=code)
    return CheckResult(
        finding, mitigation=Mitigation(f"without {format_names(columns, 3)}", columns)
    )
