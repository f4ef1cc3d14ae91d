"""`heldout.audit`."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from heldout.auditing.content_features import describe_unused_content, has_only_images
from heldout.auditing.content_fixes import compose_content_fixes, needs_source_format
from heldout.auditing.fix_command import compose_fixes, format_command
from heldout.auditing.model_import import import_model
from heldout.auditing.preparation import PreparedAudit, prepare_audit
from heldout.auditing.request import AuditRequest
from heldout.checks.contents import withhold_passes
from heldout.checks.context import CheckContext, CheckResult
from heldout.checks.discovery import Discovery
from heldout.checks.registry import TableCheck, get_table_checks
from heldout.core.atomic import check_output_path, get_absolute_paths
from heldout.core.early_findings import publish_early_findings
from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.core.report import SEVERITIES, Finding, OverlapCurve, Passed, Report, Scores, Unchecked
from heldout.reports.options import ReportOptions
from heldout.rules.duplicate_rows import DUPLICATE_ROWS
from heldout.rules.near_duplicate_rows import NEAR_DUPLICATE_ROWS
from heldout.rules.selection import build_rule_filter
from heldout.rules.text_contamination import TEXT_CONTAMINATION
from heldout.tables.content.pairing import DeclaredColumns
from heldout.tables.loading import create_engine
from heldout.tables.table import ReadOptions

Names = str | Sequence[str]


def audit(
    data: Any,
    target: str | None = None,
    test: Any = None,
    group: Names | None = None,
    time: str | None = None,
    cv: Any = None,
    model: Any = None,
    score: bool = True,
    *,
    split_column: str | None = None,
    fold_column: str | None = None,
    gap: Any = None,
    label_end: str | None = None,
    coordinates: Names | None = None,
    buffer: str | None = None,
    text: Names = (),
    image: Names = (),
    embedding: Names = (),
    semantic: bool = False,
    semantic_model: str | os.PathLike[str] | None = None,
    allow: Names = (),
    drop: Names = (),
    features: Names | None = None,
    predictions: str | None = None,
    expects_time_order: bool = False,
    metric: str | None = None,
    select: Names = (),
    ignore: Names = (),
    rows_out: str | os.PathLike[str] | None = None,
    baseline: str | os.PathLike[str] | None = None,
    write_baseline: str | os.PathLike[str] | None = None,
    redact: bool = False,
    fix: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    engine: str | None = None,
    master: str | None = None,
    memory_limit: str | None = None,
) -> Report:
    """Find data leakage in a table and its split, and compute the score without it.

    Give at most one of `test`, `cv`, `split_column` and `fold_column`. With none of them, the
    audit assumes a split of shuffled rows.

    Parameters
    ----------
    data : path or table
        A file or directory, or a pandas, Polars, PyArrow, DuckDB or Spark table.
    target : str, optional
        The target column. Rows where it is missing or infinite are left out. Without one, the
        rules that need it are listed as unchecked. In an image directory, it is the class.
    test : path or table, optional
        The test rows; `data` is then the training rows.
    group : str or list of str, optional
        Entity keys; "a+b" is a composite key. Undeclared keys are discovered.
    time : str, optional
        The time column, or calendar parts such as "year+month". Discovered if omitted.
    cv : int, splitter or iterable of (train, test) indices, optional
        The cross-validation to audit.
    model : estimator or str, optional
        Replaces the default gradient boosting in the ablation. "MODULE:NAME" imports it.
    score : bool, default True
        Whether to run the ablation.
    split_column, fold_column : str, optional
        A column with values such as "train" and "test", or with each row's fold.
    gap : str, timedelta or float, optional
        How long after its `time`, or its `label_end`, a label is known, such as "30d".
    label_end : str, optional
        The column with the time at which each label is known. It is never a feature.
    coordinates : str or pair of str, optional
        The latitude and longitude columns in degrees, as "lat,lon". Discovered if omitted.
    buffer : str, optional
        The least distance between training and test rows, such as "10km".
    text, image, embedding : str or list of str
        Columns of that modality; others are recognised by their values. "a=b" pairs the training
        column a with the test column b.
    semantic : bool, default False
        Whether to search for paraphrases. This needs the `semantic` extra.
    semantic_model : str or path, optional
        A model name on the Hugging Face hub, or a directory. It implies `semantic`.
    allow : str or list of str
        Columns that are confirmed not to leak.
    drop : str or list of str
        Columns to ignore.
    features : str or list of str, optional
        The only columns that reach the model. Other columns can still be keys.
    predictions : str, optional
        A column of the user's own predictions or per-row scores, which is never a feature. It is
        scored on all test rows, each finding's rows and the clean rows, and no model is fitted.
    expects_time_order : bool, default False
        Whether the split assumes rows in time order, so that any other order is a leak. It is
        implied if `cv` is a `TimeSeriesSplit`.
    metric : str, optional
        A metric name. Defaults to "roc_auc", "accuracy" or "r2", by task. "mean" averages
        `predictions` as per-row scores.
    select, ignore : str or list of str
        Rule ids to check, or to skip.
    rows_out : path, optional
        A file to write the offending rows to.
    baseline, write_baseline : path, optional
        A baseline file whose findings are suppressed, and one to write the current findings to.
    redact : bool, default False
        Whether to keep cell values, texts and thumbnails out of the report.
    fix : path, optional
        A directory to write the data to, as Parquet, with every leak and suspect removed. The
        report is then the audit of those files.
    encoding, header, date_format, sheet : optional
        How files are read; see `heldout.read`.
    engine : {"duckdb", "spark"}, optional
        Defaults to Spark for a Spark table, and otherwise to DuckDB.
    master, memory_limit : str, optional
        The Spark master URL, and the engine's memory limit, such as "2GB".

    Returns
    -------
    Report
        The findings, the passed and unchecked rules, and the ablation scores.

    Examples
    --------
    >>> import heldout
    >>> train = {"user": [1, 1, 2, 2], "x": [0.3, 0.9, 0.4, 0.1], "y": [0, 1, 1, 0]}
    >>> test = {"user": [2, 3], "x": [0.2, 0.7], "y": [1, 0]}
    >>> report = heldout.audit(train, "y", test, group="user", score=False)
    >>> report.findings[0].message
    '1 of 2 test rows shares its user with training rows (1 such group).'
    """
    arguments = dict(locals())
    is_selected = build_rule_filter(select, ignore)
    read_options = ReadOptions(encoding, header, date_format, sheet)
    if predictions is not None and model is not None:
        raise HeldoutError("Give predictions or model, not both: predictions fits no model.")
    model = import_model(model) if isinstance(model, str) else model
    features = None if features is None else _to_list(features)
    drop = [*_to_list(drop), *_to_list(predictions)]
    # The mean of per-row scores says nothing about the type of the target.
    task_metric = None if predictions is not None and metric == "mean" else metric
    request = AuditRequest(
        data, target, test, split_column, fold_column, cv, _to_list(group), time,
        _to_list(allow), _to_list(drop), features, task_metric, read_options,
        gap=gap, label_end=label_end,
        coordinates=coordinates, buffer=buffer, expects_time_order=expects_time_order,
        declared=DeclaredColumns.from_options(text, image, embedding),
        semantic=semantic or semantic_model is not None,
        semantic_model=None if semantic_model is None else os.fspath(semantic_model),
    )  # fmt: skip
    check_output_path(rows_out, [data, test, baseline])
    report_options = ReportOptions(baseline, write_baseline, redact, [data, test])
    report_progress("Reading the table")
    with create_engine(data, engine, master, memory_limit) as active_engine:
        prepared = prepare_audit(request, active_engine)
        has_contents = needs_source_format(prepared)
        if fix is not None and has_contents:
            raise HeldoutError(
                "--fix writes plain tables. For images, embeddings, chat messages or tables with "
                "different columns, use `heldout decontaminate` or `heldout split`."
            )
        results, scores, curve = _run_checks(
            prepared, is_selected, score and fix is None, model, metric, predictions, report_options
        )
        if rows_out is not None:
            from heldout.auditing.offending_rows import write_offending_rows

            write_offending_rows(prepared, results, Path(rows_out))
        if fix is not None:
            from heldout.auditing.remediation import apply_fixes

            changed_arguments, changes = apply_fixes(prepared, results, arguments, Path(fix))
    if fix is not None:
        return _audit_fixed_tables(arguments | changed_arguments, changes, [data, test])
    given = _select_given_arguments(arguments)
    results, fix_command = (
        compose_content_fixes(prepared, results, given)
        if has_contents
        else compose_fixes(results, given)
    )
    entries = [result.entry for result in results]
    report = Report(
        "audit",
        prepared.full_table.source_name,
        findings=_sort_findings(results),
        unchecked=tuple(entry for entry in entries if isinstance(entry, Unchecked)),
        passed=tuple(entry for entry in entries if isinstance(entry, Passed)),
        scores=scores,
        overlap_curve=curve,
        facts=tuple(prepared.facts),
        input_paths=get_absolute_paths([data, test, baseline]),
        fix_command=fix_command,
    )
    return report_options.apply_to(report)


def _audit_fixed_tables(arguments: dict[str, Any], changes: list[str], inputs: list[Any]) -> Report:
    # These concern the input files, and predictions made under the old split.
    unset = ("fix", "rows_out", "predictions", "encoding", "header", "date_format", "sheet")
    if arguments["predictions"] is not None:
        arguments |= {"score": False, "metric": None}
    arguments |= dict.fromkeys(unset)
    report = audit(**arguments)
    command = format_command(_select_given_arguments(arguments))
    return replace(
        report,
        facts=(*changes, f"This is the report of `{command}`.", *report.facts),
        input_paths=(*report.input_paths, *get_absolute_paths(inputs)),
    )


def _select_given_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that differ from their defaults, apart from output files."""
    return {
        name: value
        for name, parameter in inspect.signature(audit).parameters.items()
        if (value := arguments[name]) is not parameter.default
        and not (value is None or (isinstance(value, list | tuple) and not value))
        and name not in ("rows_out", "write_baseline")
    }


def _run_checks(
    prepared: PreparedAudit,
    is_selected: Callable[[str], bool],
    score: bool,
    model: Any,
    metric: str | None,
    predictions: str | None,
    report_options: ReportOptions,
) -> tuple[list[CheckResult], Scores | None, OverlapCurve | None]:
    context = prepared.context
    checks = [check for check in get_table_checks("audit") if is_selected(check.rule.id)]
    deduplicate = is_selected(DUPLICATE_ROWS.id) or is_selected(NEAR_DUPLICATE_ROWS.id)
    discovery = Discovery(context, prepared.group_keys, prepared.time_key, deduplicate)
    discovery.finds_containment = is_selected(TEXT_CONTAMINATION.id)
    results = [
        r
        for check in checks
        if not check.needs_scores
        for r in _run_check(check, context, discovery)
    ]
    curve, reasons = None, list[str]()
    if score and predictions is not None:
        from heldout.auditing.prediction_scores import score_predictions

        discovery.scores, reasons = score_predictions(context, results, predictions, metric)
    elif score and context.target is None:
        reasons = ["There is no target to predict. Give `--predictions` to score your own model."]
    elif score and has_only_images(context):
        reasons = [describe_unused_content(context.content_features)]
    elif score and prepared.has_test_labels:
        early = Report("audit", prepared.full_table.source_name, findings=_sort_findings(results))
        publish_early_findings(report_options.preview_findings(early))
        # Importing scikit-learn takes longer than the checks of a small table.
        report_progress("Scoring")
        from heldout.auditing.score_impact import measure_score_impact

        discovery.scores, curve, reasons = measure_score_impact(context, results, model, metric)
    elif score:
        reasons = [
            f"The test rows have no {context.target}. Audit the training rows alone for a score."
        ]
    results += [CheckResult(Unchecked("score", reason)) for reason in reasons]
    dropped = [name for r in results if r.mitigation for name in r.mitigation.dropped_columns]
    for check in checks:
        if check.needs_scores:
            results += _run_check(check, discovery.clean_context.drop_columns(dropped), discovery)
    return results, discovery.scores, curve


def _run_check(check: TableCheck, context: CheckContext, discovery: Discovery) -> list[CheckResult]:
    if check.needs_target and context.target is None:
        reason = "This rule needs a `--target` of classes or numbers."
        return [CheckResult(Unchecked(check.rule.id, reason))]
    results = check.run(context, discovery)
    if check.finds_copies and results:
        return withhold_passes(context, check.rule.id, results)
    return results


def _sort_findings(results: Sequence[CheckResult]) -> tuple[Finding, ...]:
    findings = (result.entry for result in results if isinstance(result.entry, Finding))
    return tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)))


def _to_list(names: Names | int | None) -> list[str]:
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]
