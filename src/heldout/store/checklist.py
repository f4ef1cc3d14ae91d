"""The checklist of a saved model. It reads the record, and builds no object of the model."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from heldout.checks.registry import get_table_checks
from heldout.core.atomic import get_absolute_paths
from heldout.core.report import ChecklistItem, Finding, Report, Unchecked
from heldout.reports.options import ReportOptions
from heldout.rules.duplicate_rows import DUPLICATE_ROWS
from heldout.rules.group_overlap import GROUP_OVERLAP
from heldout.rules.selection import build_rule_filter
from heldout.rules.time_overlap import TIME_OVERLAP
from heldout.store.archive import get_fingerprint_path, read_archive
from heldout.store.horizon import override_horizon
from heldout.store.model_checks import list_model_checks
from heldout.store.record import ModelRecord
from heldout.store.results import (
    ChecklistCheck,
    mark_failed,
    mark_unknown,
)

if TYPE_CHECKING:
    from heldout.store.overlap_checks import TrainingComparison


def check(
    model: str | os.PathLike[str],
    test: Any = None,
    *,
    gap: Any = None,
    label_end: str | None = None,
    fingerprints: str | os.PathLike[str] | None = None,
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    baseline: str | os.PathLike[str] | None = None,
    write_baseline: str | os.PathLike[str] | None = None,
    redact: bool = False,
    **read_options: Any,
) -> Report:
    """Run the checklist of a saved model, and compare a test table with its training rows.

    Parameters
    ----------
    model : path
        A file from `heldout.save`.
    test : path or table, optional
        New rows, to check for group leakage, duplicates and temporal leakage.
    gap : str, timedelta or float, optional
        How long after its time, or its `label_end`, a label is known. By default the saved gap.
    label_end : str, optional
        The column with the time at which each label is known. Unless it is the saved one, the
        item on time cannot pass.
    fingerprints : path, optional
        The model's fingerprint file. By default `<model>.fingerprints`; if that is absent, the
        items on groups and duplicates are unknown.
    select, ignore : iterable of str
        The rule ids to report, and to leave out.
    baseline, write_baseline : path, optional
        A baseline file whose findings are suppressed, and one to write the current findings to.
    redact : bool, default False
        Whether to keep cell values, texts and thumbnails out of the report.
    **read_options
        `encoding`, `header`, `date_format` and `sheet`, for a `test` file.

    Returns
    -------
    Report
        Its `checklist` has each item as passed, failed or unknown.

    Examples
    --------
    >>> import heldout
    >>> from sklearn.linear_model import LinearRegression
    >>> train = {"customer": ["a", "b", "c"], "x": [1.5, 2.5, 4.0], "y": [3, 5, 8]}
    >>> model = LinearRegression().fit([[1.5], [2.5], [4.0]], train["y"])
    >>> heldout.save(model, "model.heldout", train, target="y", group="customer")
    >>> report = heldout.check("model.heldout", {"customer": ["c", "d"], "x": [7.0, 9.5]})
    >>> [(finding.rule, finding.rows) for finding in report.findings]
    [('group-overlap', 1)]
    """
    is_selected = build_rule_filter(select, ignore)
    inputs = [model, test, get_fingerprint_path(model, fingerprints)]
    report_options = ReportOptions(baseline, write_baseline, redact, inputs)
    archive = read_archive(model)
    archive = replace(archive, record=override_horizon(archive.record, gap, label_end))
    facts = list(_describe_model(archive.record))
    items: list[ChecklistItem] = []
    findings: list[Finding] = []
    unchecked: list[Unchecked] = []
    with ExitStack() as stack:
        comparison = None
        if test is not None and archive.record.training:
            from heldout.store.overlap_checks import open_comparison

            comparison = stack.enter_context(
                open_comparison(archive, test, fingerprints, read_options)
            )
            facts += comparison.test.read_notes
        for name, rule_ids, run_check in _list_checks(archive.record, comparison):
            if not any(map(is_selected, rule_ids)):
                continue
            result = run_check()
            selected = [finding for finding in result.findings if is_selected(finding.rule)]
            if result.status == "failed":
                if not selected:
                    continue
                result = mark_failed(*selected)
            elif result.status == "unknown":
                unchecked.append(Unchecked(rule_ids[0], result.evidence))
            items.append(ChecklistItem(name, result.status, result.evidence))
            findings += selected
    report = Report(
        "check",
        archive.path,
        tuple(findings),
        tuple(unchecked),
        checklist=tuple(items),
        facts=tuple(facts),
        input_paths=get_absolute_paths([*inputs, baseline]),
    )
    return report_options.apply_to(report)


def _list_checks(
    record: ModelRecord, comparison: "TrainingComparison | None"
) -> list[ChecklistCheck]:
    """Return the fixed items, then one for each other registered table check of `check`."""
    reason = "No test table was given (`--test FILE`)."
    if record.training is None:
        reason = "No fingerprints were saved. Pass `train=` to `heldout.save`."

    def build_check(name: str, rule_id: str) -> ChecklistCheck:
        if comparison:
            return ChecklistCheck(name, [rule_id], partial(comparison.check_rule, rule_id))
        return ChecklistCheck(name, [rule_id], partial(mark_unknown, reason))

    checks = [
        *list_model_checks(record),
        build_check("The test shares no groups with training", GROUP_OVERLAP.id),
        build_check("The test shares no rows with training", DUPLICATE_ROWS.id),
        build_check("The test comes after training", TIME_OVERLAP.id),
    ]
    covered = {rule_id for item in checks for rule_id in item.rule_ids}
    other_rules = (item.rule for item in get_table_checks("check") if item.rule.id not in covered)
    return checks + [build_check(rule.title, rule.id) for rule in other_rules]


def _describe_model(record: ModelRecord) -> Iterator[str]:
    model, training = record.model, record.training
    inputs = f" on {len(model.features):,} columns" if model.features else ""
    yield f"{model.estimator}{inputs}, saved on {record.saved[:10]}."
    if training:
        bounds = " to ".join(training.formatted_period)
        period = f", with {training.time} from {bounds}" if training.period else ""
        yield f"Trained on {training.rows:,} rows{period}."
