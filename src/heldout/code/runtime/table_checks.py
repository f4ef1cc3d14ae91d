"""Runs the registered table checks on the rows that the program fitted and scored."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from heldout.code.catalogue.operations import UNNAMED_COLUMN_PREFIX
from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.checks.messages import build_evaluation_trace
from heldout.code.graph import LineageGraph
from heldout.code.runtime.cross_validation import MAX_FOLDS
from heldout.code.runtime.observer import print_debug_traceback
from heldout.code.runtime.records import FoldRows
from heldout.code.runtime.reporting import RunOptions
from heldout.code.runtime.row_identity import get_sources
from heldout.code.runtime.tracker import LineageTracker
from heldout.core.errors import HeldoutError
from heldout.core.report import Finding, Passed, Report, Unchecked
from heldout.rules.selection import build_rule_filter
from heldout.rules.target_leak import TARGET_LEAK
from heldout.rules.too_good import TOO_GOOD

Contexts = list[EvaluationContext]
Result = Finding | Unchecked | Passed

MAX_AUDITS = 3
_UNIT_METRICS = ("accuracy", "balanced_accuracy", "roc_auc", "r2", "f1", "average_precision")
_MIN_ROWS_FOR_TOO_GOOD = 50
# Below this row count, starting the BLAS threads costs more than they save.
_MIN_ROWS_FOR_THREADS = 100_000


def add_table_checks(
    report: Report, graph: LineageGraph, tracker: LineageTracker, options: RunOptions
) -> Report:
    from heldout.checks.registry import get_table_checks

    is_selected = build_rule_filter(options.select, options.ignore)
    checks = [check for check in get_table_checks("run") if not check.needs_scores]
    rules = [check.rule.id for check in checks if is_selected(check.rule.id)]
    feature_rules = [check.rule.id for check in checks if check.inspects_features]
    scored = [
        context
        for context in EvaluationIndex(graph).held_out
        if context.scored and context.fit in tracker.fit_records
    ]
    scored = [context for context in scored if not context.is_inner] or scored
    results: list[Result] = []
    if not scored:
        results += (Unchecked(rule, "No score on held-out rows was seen.") for rule in rules)
    splits = _group_by_split(scored, tracker) if rules else []
    for index, (contexts, folds) in enumerate(splits):
        location = contexts[0].site.location
        if not folds or index >= MAX_AUDITS:
            reason = f"Only the last {MAX_AUDITS} splits are checked."
            reason = reason if folds else "The cross-validation folds cannot be reproduced."
            results += (Unchecked(rule, reason, location) for rule in rules)
            continue
        audit = _get_cached_audit(tracker, contexts, folds, rules, feature_rules, options)
        results += (*_locate_findings(audit, contexts[0], report, feature_rules), *audit.passed)
        # With several splits, the location says which one could not be checked.
        default = location if splits[1:] else None
        results += (replace(item, location=item.location or default) for item in audit.unchecked)
    report = _merge_results(report, results)
    return _merge_results(report, [_check_too_good(report, scored, tracker)])


def _group_by_split(
    scored: Contexts, tracker: LineageTracker
) -> list[tuple[Contexts, list[FoldRows]]]:
    """Return each distinct split, last first. The splits that one line scores are its folds."""
    by_line: dict[object, tuple[Contexts, dict[object, FoldRows]]] = {}
    for context in scored[::-1]:
        sources = get_sources(context.train_rows | context.test_rows)
        observed = frozenset(source for source in sources if source.kind != "synthetic")
        line_key = context.site, observed, context.fit.target.origins
        contexts, folds = by_line.setdefault(line_key, ([], {}))
        contexts.append(context)
        if len(folds) < MAX_FOLDS and not (context.folds and folds):
            folds.update({_get_fold_key(fold): fold for fold in tracker.get_folds(context)})
    by_split: dict[object, tuple[Contexts, list[FoldRows]]] = {}
    for contexts, folds in by_line.values():
        split_key = frozenset(folds), contexts[0].fit.target.origins
        by_split.setdefault(split_key, ([], list(folds.values())))[0].extend(contexts)
    return list(by_split.values())


def _get_fold_key(fold: FoldRows) -> object:
    return tuple(
        frozenset(item for item in rows.bits.items() if item[0].kind != "synthetic")
        for rows in fold
    )


def _get_cached_audit(
    tracker: LineageTracker,
    contexts: Contexts,
    folds: list[FoldRows],
    rules: list[str],
    feature_rules: list[str],
    options: RunOptions,
) -> Report:
    """Audit a split once. If the audit fails, all `rules` are reported as unchecked."""
    first = contexts[0]
    key = (
        frozenset(map(_get_fold_key, folds)),
        frozenset(context.fit.features.origins for context in contexts),
        (first.fit.target.origins, _has_time_folds(first)),
        repr((rules, options.group, options.time, options.allow, options.gap, options.label_end)),
        repr((options.coordinates, options.buffer)),
    )
    if key in options.audits:
        return options.audits[key]
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            report, features = _run_audit(tracker, contexts, folds, rules, options)
        reason = "It is not known which of the table's columns reached the model."
        location, skipped_rules = first.fit.site.location, [] if features else feature_rules
    except Exception as error:
        reason = str(error)
        if not isinstance(error, HeldoutError):
            print_debug_traceback(error)
            reason = f"The table could not be checked ({type(error).__name__})."
        report, location, skipped_rules = Report("run", ""), first.site.location, rules
    unchecked = (Unchecked(rule, reason, location) for rule in skipped_rules)
    options.audits[key] = replace(report, unchecked=(*report.unchecked, *unchecked))
    return options.audits[key]


def _run_audit(
    tracker: LineageTracker,
    contexts: Contexts,
    folds: list[Any],
    rules: list[str],
    options: RunOptions,
) -> tuple[Report, list[str]]:
    """Return the audit's report, and the columns that are known to be features."""
    from threadpoolctl import threadpool_limits

    from heldout.auditing.api import audit
    from heldout.code.runtime.source_tables import build_audit_input
    from heldout.keys.parsing import match_key

    table = build_audit_input(tracker, contexts, folds)
    is_small = (contexts[0].train_rows.count or 0) < _MIN_ROWS_FOR_THREADS
    try:
        with threadpool_limits(1, "blas") if is_small else nullcontext():
            report = audit(
                table.data,
                table.target,
                group=options.group,
                time=options.time,
                gap=options.gap,
                label_end=options.label_end,
                coordinates=options.coordinates,
                buffer=options.buffer,
                allow=[name for name in options.allow if match_key(name, table.columns)],
                features=table.features,
                select=rules,
                score=False,
                expects_time_order=_has_time_folds(contexts[0]),
                **table.split,
            )
    except HeldoutError as error:
        has_keys = options.group or options.time or options.coordinates or options.buffer
        if has_keys and type(table.data) is not dict:
            options.key_errors.append(str(error))
        raise
    return report, table.features


def _has_time_folds(context: EvaluationContext) -> bool:
    return context.split is not None and context.split.gap is not None


def _locate_findings(
    audit: Report, context: EvaluationContext, code_report: Report, feature_rules: list[str]
) -> Iterator[Finding]:
    """Place each finding at the line to change, and drop those that `code_report` covers."""
    for finding in audit.findings:
        is_feature_rule = finding.rule in feature_rules
        # Nothing is known of when an unnamed feature is available, so lower the severity.
        if is_feature_rule and all(n.startswith(UNNAMED_COLUMN_PREFIX) for n in finding.columns):
            if finding.severity == "note":
                continue
            if finding.severity == "suspect":
                finding = replace(finding, severity="note")
        if finding.rule == TARGET_LEAK.id and _has_supervised_columns(finding, context):
            continue  # If this is a leak, it is `labels-before-split`.
        same_rule = (other for other in code_report.findings if other.rule == finding.rule)
        if any(set(other.columns) <= set(finding.columns) for other in same_rule):
            continue
        role, site = "model fitted here", context.fit.site
        if context.split and not is_feature_rule:
            role, site = "split here", context.split.site
        evidence = (*build_evaluation_trace(context, role, site), *finding.evidence)
        finding = replace(finding, location=site.location, evidence=evidence)
        yield _adapt_fix_to_script(finding)


def _has_supervised_columns(finding: Finding, context: EvaluationContext) -> bool:
    """Whether every column of `finding` depends on a step that was fitted with labels."""
    features = context.fit.features
    supervised = set(filter(context.is_supervised, context.fit_taints))
    return bool(finding.columns) and all(
        supervised & features.column_taints.get(name, features.base_taints)
        for name in finding.columns
    )


def _adapt_fix_to_script(finding: Finding) -> Finding:
    """Remove `--drop` and the audit's code, which does not use the program's names."""
    answers = (
        replace(answer, option="leave it out of the features")
        if answer.option.startswith("--drop")
        else answer
        for answer in finding.answers
    )
    return replace(finding, answers=tuple(answers), code=None)


def _check_too_good(report: Report, scored: Contexts, tracker: LineageTracker) -> Result:
    from heldout.checks.too_good import is_near_perfect

    result: Result = Unchecked(TOO_GOOD.id, "No held-out accuracy, AUC, F1 or R2 was seen.")
    for context in scored:
        record = tracker.score_records.get(context.evaluation)
        if not (record and record.metric in _UNIT_METRICS and record.value):
            continue
        result = Passed(TOO_GOOD.id, "No held-out score is near perfect without a cause.")
        if (context.test_rows.count or 0) < _MIN_ROWS_FOR_TOO_GOOD or report.get_failing_findings():
            continue
        baseline = 0.0
        if record.metric == "accuracy" and (labels := record.labels):
            baseline = np.unique(labels.values, return_counts=True)[1].max() / labels.rows.size
        if is_near_perfect(record.metric, True, record.value, baseline):
            site = context.site
            return Finding(
                TOO_GOOD.id,
                "note",
                f"The {record.metric} on {site.format_location()} is {record.value:.3f}, "
                "with no known cause.",
                "Some tasks are that easy. Ask how the features arose, and score on fresh data.",
                location=site.location,
                evidence=build_evaluation_trace(context, "model fitted here", context.fit.site),
            )
    return result


def _merge_results(report: Report, results: Sequence[Result]) -> Report:
    """Add `results` to `report`. A rule passes only if it has no finding and no unchecked item."""
    new = {(item.rule, item.columns): item for item in results[::-1] if isinstance(item, Finding)}
    findings = (*report.findings, *reversed(new.values()))
    unchecked = (*report.unchecked, *(item for item in results if isinstance(item, Unchecked)))
    undecided = {finding.rule for finding in findings} | {item.rule for item in unchecked}
    passed = (*report.passed, *(item for item in results if isinstance(item, Passed)))
    return replace(
        report,
        findings=findings,
        unchecked=tuple(dict.fromkeys(unchecked)),
        passed=tuple({item.rule: item for item in passed if item.rule not in undecided}.values()),
    )
