"""The checklist items that the saved record answers without a test table."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from heldout.checks.too_good import is_near_perfect
from heldout.core.report import Answer, Finding
from heldout.core.text import format_names, format_number
from heldout.keys.parsing import format_key, split_key
from heldout.rules.fit_before_split import FIT_BEFORE_SPLIT
from heldout.rules.group_overlap import GROUP_OVERLAP
from heldout.rules.identifier_feature import IDENTIFIER_FEATURE
from heldout.rules.no_skill import NO_SKILL
from heldout.rules.target_leak import TARGET_LEAK
from heldout.rules.time_overlap import TIME_OVERLAP
from heldout.rules.too_good import TOO_GOOD
from heldout.rules.version_mismatch import VERSION_MISMATCH
from heldout.store.horizon import find_ignored_horizon, get_saved_horizon
from heldout.store.record import ModelRecord, SavedFinding, TrainingSummary
from heldout.store.results import (
    ChecklistCheck,
    ChecklistResult,
    mark_failed,
    mark_passed,
    mark_unknown,
)
from heldout.store.versions import find_version_mismatches, format_install_advice

_SCORE_ADVICE = "Pass `score=heldout.evaluate(...)` to `heldout.save`."
_SPLIT_RULES = [GROUP_OVERLAP.id, TIME_OVERLAP.id]
_FEATURE_RULES = [IDENTIFIER_FEATURE.id, TARGET_LEAK.id]


def list_model_checks(record: ModelRecord) -> list[ChecklistCheck]:
    checks = [
        ("Preparation is inside the pipeline", [FIT_BEFORE_SPLIT.id], _check_preprocessing),
        ("No identifier is a feature", _FEATURE_RULES, _check_identifier_features),
        ("The split respected groups and time", _SPLIT_RULES, _check_validation_split),
        ("The score is above baseline, and not too good", [TOO_GOOD.id, NO_SKILL.id], _check_score),
        ("The library versions match", [VERSION_MISMATCH.id], _check_versions),
    ]
    if record.audit:
        rule_ids = [TARGET_LEAK.id, *(finding.rule for finding in record.audit.findings)]
        checks.append(("The audit's findings are settled", rule_ids, _check_saved_audit))
    return [ChecklistCheck(name, ids, partial(function, record)) for name, ids, function in checks]


def _check_preprocessing(record: ModelRecord) -> ChecklistResult:
    if record.training and (scaled := record.training.scaled):
        finding = Finding(
            FIT_BEFORE_SPLIT.id,
            "suspect",
            f"{format_names(scaled)} had been standardised before the model saw the rows, so that "
            "scaler is not in this file, and it was fitted on every fold of those rows.",
            "Fit a pipeline that starts with the scaler, on the raw columns.",
            tuple(scaled),
            question="Was the scaler fitted on training rows only, and is it stored elsewhere?",
            answers=(Answer("Yes", f"--ignore {FIT_BEFORE_SPLIT.id}"),),
            code="model = make_pipeline(StandardScaler(), model)",
        )
        return mark_failed(finding)
    steps, estimator = record.model.preparation, record.model.estimator
    if steps:
        return mark_passed(f"The file holds the fitted {format_names(steps)}, before {estimator}.")
    return mark_unknown(
        f"No step preprocesses the rows for {estimator}. If they were scaled, imputed or "
        "encoded, that is not in this file."
    )


def _check_identifier_features(record: ModelRecord) -> ChecklistResult:
    model, identifiers = record.model, record.model.identifiers
    if not model.named:
        return mark_unknown("The model was fitted on an array, so its features have no names.")
    if used := [name for name, is_used in identifiers.items() if is_used]:
        return mark_failed(*(_build_identifier_finding(name, record) for name in used))
    if untraced := [name for name, is_used in identifiers.items() if is_used is None]:
        return mark_unknown(f"{format_names(untraced)} could not be traced through the pipeline.")
    if identifiers:
        return mark_passed(f"The pipeline drops {format_names([*identifiers])} before the model.")
    saw_values = record.training and all(feature.kind for feature in model.features)
    evidence = "the name or the values" if saw_values else "the name"
    return mark_passed(f"None of the {len(model.features):,} features has {evidence} of an id.")


def _build_identifier_finding(name: str, record: ModelRecord) -> Finding:
    fix = f"Leave {name} out, or drop it in the pipeline, and fit again."
    code = f"model = make_pipeline(heldout.DropKeys({name!r}), model)"
    if record.training and name == record.training.target:
        message = f"The target, {name}, is a feature."
        return Finding(TARGET_LEAK.id, "leak", message, fix, (name,), code=code)
    if record.training and name == record.training.label_end:
        message = f"The label end, {name}, is a feature, and is not known at prediction time."
        return Finding(TARGET_LEAK.id, "leak", message, fix, (name,), code=code)
    return Finding(
        IDENTIFIER_FEATURE.id,
        "suspect",
        f"The identifier {name} reaches the model, which can memorise it.",
        fix,
        (name,),
        question=f"Will the model only see values of {name} that it was trained on?",
        answers=(Answer("Yes", f"--ignore {IDENTIFIER_FEATURE.id}"),),
        code=code,
    )


class _SplitKey(NamedTuple):
    rule_id: str
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return format_key(self.columns)

    def is_respected_by(self, key: str) -> bool:
        """Folds by "store" also respect the finer key "store+product"."""
        return key == self.name or {*split_key(key)} <= {*self.columns}


def _check_validation_split(record: ModelRecord) -> ChecklistResult:
    """Each known key must have been respected by the score's folds, or passed by the audit."""
    score, audit, keys = record.score, record.audit, _get_saved_keys(record)
    training = record.training
    label_end = training and training.label_end
    audited = [
        _SplitKey(finding.rule, tuple(name for name in finding.columns if name != label_end))
        for finding in _get_failing_findings(record)
        if finding.rule in _SPLIT_RULES and finding.columns
    ]
    keys += [key for key in audited if not any(key.is_respected_by(saved.name) for saved in keys)]
    code = _format_scoring_code(record, keys)
    if score and score.group is not None:
        times = [score.time] if score.time else []
        if ignored := [k for k in keys if not any(map(k.is_respected_by, score.group + times))]:
            return mark_failed(*(_build_key_finding(k, "The score's folds", code) for k in ignored))
        if training and (option := find_ignored_horizon(training, score)):
            return mark_failed(_build_horizon_finding(option, training, code))
        tested = [f"new values of {name}" for name in score.group]
        if tested := tested + [f"later values of {name}" for name in times]:
            return mark_passed(f"The score was measured on {format_names(tested)}.")
    elif audited:
        return mark_failed(*(_build_key_finding(key, "The audited split", code) for key in audited))
    if audit and ({key.rule_id for key in keys} or {GROUP_OVERLAP.id}) <= set(audit.passed):
        return mark_passed("The audit found no group or period on both sides of the split.")
    if score and score.group is not None:
        return mark_unknown("The score's folds were shuffled rows, and no group or time was named.")
    return mark_unknown(f"The file does not say how the model was validated. {_SCORE_ADVICE}")


def _get_saved_keys(record: ModelRecord) -> list[_SplitKey]:
    if (training := record.training) is None:
        return []
    keys = [(GROUP_OVERLAP.id, name) for name in training.groups]
    keys += [(TIME_OVERLAP.id, training.time)] if training.time else []
    return [_SplitKey(rule_id, tuple(split_key(name))) for rule_id, name in keys]


def _build_key_finding(key: _SplitKey, subject: str, code: str) -> Finding:
    is_group, name = key.rule_id == GROUP_OVERLAP.id, key.name
    risk = f"one {name} can be on both sides" if is_group else "training rows can follow test rows"
    return Finding(
        key.rule_id,
        "suspect",
        f"{subject} did not respect {name}, so {risk}.",
        f"Score the model on folds that respect {name}, and save that score.",
        key.columns,
        question=f"Will the model see {'new' if is_group else 'later'} values of {name}?",
        answers=(Answer("No", f"--ignore {key.rule_id}"),),
        code=code,
    )


def _build_horizon_finding(option: str, training: TrainingSummary, code: str) -> Finding:
    return Finding(
        TIME_OVERLAP.id,
        "leak",
        f"The score's folds did not respect {option}, so training labels can become known inside "
        "the test period.",
        f"Score the model with {option}, and save that score.",
        (str(training.time),),
        code=code,
    )


def _format_scoring_code(record: ModelRecord, keys: Sequence[_SplitKey]) -> str:
    """One call respects all `keys`, so that one finding's fix does not undo another's."""
    groups = [key.name for key in keys if key.rule_id == GROUP_OVERLAP.id]
    arguments = [_format_target_argument(record)]
    arguments += [f"group={groups if groups[1:] else groups[0]!r}"] if groups else []
    arguments += [f"time={key.name!r}" for key in keys if key.rule_id == TIME_OVERLAP.id][:1]
    if record.training:
        arguments += [f"{k}={v!r}" for k, v in get_saved_horizon(record.training).items()]
    return f"score = heldout.evaluate(model, train, {', '.join(arguments)})"


def _format_audit_code(record: ModelRecord) -> str:
    return f"print(heldout.audit(train, {_format_target_argument(record)}))"


def _format_target_argument(record: ModelRecord) -> str:
    name = record.training and record.training.target
    return f"target={name!r}" if name else "target=target"


def _check_score(record: ModelRecord) -> ChecklistResult:
    if (score := record.score) is None or (value := score.value) is None:
        return mark_unknown(f"No score was saved. {_SCORE_ADVICE}")
    text = f"The {score.metric} is {format_number(value, value)}"
    if (baseline := score.baseline) is None:
        return mark_unknown(f"{text}, with no baseline to compare it to. {_SCORE_ADVICE}")
    if score.low is not None and score.high is not None:
        low, high = format_number(score.low, value), format_number(score.high, value)
        text += f" (95% confidence interval {low} to {high})"
    text += f", against a baseline of {format_number(baseline, value)}"
    sign, worst_bound = (1, score.low) if score.higher_is_better else (-1, score.high)
    if sign * value <= sign * baseline:
        fix = "Do not ship it. Build features with `heldout.features`, or collect other data."
        return mark_failed(Finding(NO_SKILL.id, "suspect", f"{text}: the model is no better.", fix))
    if is_near_perfect(score.metric, score.higher_is_better, value, baseline):
        finding = Finding(
            TOO_GOOD.id,
            "suspect",
            f"{text}: that is nearly perfect.",
            "Look for target leakage with `heldout audit`.",
            question="Is every feature known before the outcome?",
            answers=(Answer("Yes", f"--ignore {TOO_GOOD.id}"),),
            code=_format_audit_code(record),
        )
        return mark_failed(finding)
    if worst_bound is not None and sign * worst_bound <= sign * baseline:
        return mark_unknown(f"{text}: too few rows or groups to tell the two apart.")
    return mark_passed(f"{text}.")


def _check_saved_audit(record: ModelRecord) -> ChecklistResult:
    """Report the saved findings, apart from those that `_check_validation_split` covers."""
    used = {feature.name for feature in record.model.features} - {*record.model.unused}
    unresolved, unused_columns = [], []
    for finding in _get_failing_findings(record):
        is_about_features = finding.rule in _FEATURE_RULES and finding.columns
        if is_about_features and record.model.named and used.isdisjoint(finding.columns):
            unused_columns += finding.columns
        elif finding.rule not in _SPLIT_RULES:
            unresolved.append(_restore_finding(finding, record))
    if unresolved:
        return mark_failed(*unresolved)
    if unused_columns:
        names = format_names(unused_columns)
        return mark_passed(f"The audit reported {names}, which the model does not use.")
    if record.audit and (record.audit.passed or record.audit.findings):
        return mark_passed("The saved audit found nothing else above a note.")
    return mark_unknown("The saved audit could check nothing.")


def _restore_finding(saved: SavedFinding, record: ModelRecord) -> Finding:
    location = f" in {format_names(saved.columns)}" if saved.columns else ""
    return Finding(
        saved.rule,
        "leak" if saved.severity == "leak" else "suspect",
        f"The audit saved with the model found {saved.rule}{location}.",
        "Run the audit again for its evidence, apply its fix, then fit and save again.",
        tuple(saved.columns),
        saved.rows,
        code=_format_audit_code(record),
    )


def _get_failing_findings(record: ModelRecord) -> list[SavedFinding]:
    findings = record.audit.findings if record.audit else []
    return [finding for finding in findings if finding.severity != "note"]


def _check_versions(record: ModelRecord) -> ChecklistResult:
    mismatches, rule_id = find_version_mismatches(record), VERSION_MISMATCH.id
    breaking = [mismatch for mismatch in mismatches if mismatch.affects_predictions]
    prefix = (
        f"Saved under {format_names([*map(str, breaking or mismatches)])}" if mismatches else ""
    )
    if breaking:
        message = f"{prefix}, the model may predict differently."
        return mark_failed(Finding(rule_id, "leak", message, format_install_advice(breaking)))
    if mismatches:
        message = f"{prefix}, which should change no prediction."
        fix = "Nothing is needed. For the same results to the last digit, use the saved versions."
        return mark_passed(message, Finding(rule_id, "note", message, fix))
    names = [f"{name} {version}" for name, version in record.versions.items()]
    return mark_passed(f"{format_names(names)} are installed.")
