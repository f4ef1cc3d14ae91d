"""The entry points of static analysis: `heldout.lint` and its automatic fixes."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from heldout.code.catalogue import use_entries
from heldout.code.catalogue.user_entries import parse_user_entries
from heldout.code.file_ignores import FileIgnores, PerFileIgnores
from heldout.code.graph.sources import ExceededLimit
from heldout.code.reporting import build_code_report
from heldout.code.static.coverage import CallOutcome, summarize_outcomes
from heldout.code.static.discovery import discover_files
from heldout.code.static.workers import analyze_files
from heldout.code.suppression import Directive, check_directives, find_comment_suppression
from heldout.core.errors import HeldoutError
from heldout.core.patterns import AnchoredPattern
from heldout.core.progress import report_progress
from heldout.core.report import Finding, Report, Unchecked
from heldout.core.text import format_names
from heldout.reports.options import ReportOptions
from heldout.rules.selection import build_rule_filter

if TYPE_CHECKING:
    from heldout.code.static.fixes.repair import FileRepair

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Patterns = Iterable[str | AnchoredPattern]


def lint(
    paths: Paths,
    *,
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    exclude: Patterns = (),
    per_file_ignores: PerFileIgnores | None = None,
    baseline: str | os.PathLike[str] | None = None,
    write_baseline: str | os.PathLike[str] | None = None,
    redact: bool = False,
    source: str | bytes | None = None,
    jobs: int | None = 1,
    calls: Iterable[Mapping[str, object]] = (),
) -> Report:
    """Find data leakage in scripts and notebooks by static analysis, without running them.

    Parameters
    ----------
    paths : path-like or iterable of path-like
        Files, or directories that are searched for `.py` and `.ipynb` files.
    select : iterable of str, default=()
        Ids of the rules to report. If empty, all rules are reported.
    ignore : iterable of str, default=()
        Ids of the rules not to report.
    exclude : iterable of str, default=()
        Patterns in `.gitignore` syntax, relative to the working directory, of files to skip.
    per_file_ignores : mapping, optional
        Such patterns, each with the ids of the rules to suppress in the matching files.
    baseline, write_baseline : path, optional
        A baseline file whose findings are suppressed, and one to write the current findings to.
    redact : bool, default False
        Has no effect here, because no data is read.
    source : str or bytes, optional
        The code to analyze instead of the content of the one file that `paths` names.
    jobs : int or None, default=1
        The maximum number of processes. If None, one for each core.
    calls : iterable of dict, default=()
        Declarations of the project's own training functions and methods, with the keys of
        `[[tool.heldout.calls]]`.

    Returns
    -------
    Report
        `evaluations` counts the evaluation calls that were followed. The others, and code that
        cannot be parsed or exceeds a limit, are listed in `unchecked`.

    Examples
    --------
    >>> import pathlib, tempfile, heldout
    >>> code = "cross_val_score(Ridge(), StandardScaler().fit_transform(X), y)"
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = pathlib.Path(directory, "train.py").write_text(code)
    ...     report = heldout.lint(directory)
    >>> [finding.rule for finding in report.findings]
    ['fit-before-split']
    """
    is_selected = build_rule_filter(select, ignore)
    path_strings = _to_path_strings(paths)
    options = ReportOptions(
        baseline, write_baseline, redact, [p for p in path_strings if os.path.isfile(p)]
    )
    file_ignores = FileIgnores(per_file_ignores)
    content = source.encode() if isinstance(source, str) else source
    if content is not None and len(path_strings) != 1:
        raise HeldoutError("With source, paths must name exactly one file.")
    patterns = [exclude] if isinstance(exclude, str) else exclude
    files = discover_files(path_strings, patterns, has_content=content is not None)
    directives: list[Directive] = []
    outcomes: list[CallOutcome] = []
    findings: list[Finding] = []
    unchecked: list[Unchecked] = []
    model_file_count = 0
    results = analyze_files(files, jobs or os.cpu_count() or 1, content)
    with use_entries(parse_user_entries(calls)):
        for result, file in zip(results, files, strict=True):
            report_progress(f"Read {file}")
            findings += result.findings
            unchecked += result.unchecked
            outcomes += result.outcomes
            directives += result.directives
            model_file_count += result.has_evaluations
    counts, unknown_calls = summarize_outcomes(outcomes)
    unchecked += unknown_calls
    if not model_file_count and not unchecked:
        reason = (
            "No model is fitted and then used." if files else "No script or notebook was found."
        )
        unchecked.append(Unchecked("code", reason))
    subject = path_strings[0] if len(path_strings) == 1 else f"{len(files):,} files"
    summary = (
        f"Read {len(files):,} files; in {model_file_count:,}, a model is fitted and then used."
    )
    facts = [summary] if len(files) > 1 else []
    report = build_code_report(
        "lint",
        subject,
        findings,
        unchecked,
        has_evaluations=counts.followed > 0,
        facts=facts,
        evaluations=counts,
    )
    report = report.suppress_findings(find_comment_suppression)
    report = replace(report, findings=(*report.findings, *check_directives(directives, report)))
    report = report.filter_rules(is_selected).suppress_findings(file_ignores.find_suppression)
    return options.apply_to(report)


def raise_for_exceeded_limits(report: Report) -> None:
    """Raise `HeldoutError` if part of the input was skipped because it exceeds a limit."""
    exceeded = (item for item in report.unchecked if isinstance(item, ExceededLimit))
    if paths := list(dict.fromkeys(item.location.path for item in exceeded if item.location)):
        raise HeldoutError(
            f"The analysis is incomplete: {format_names([*map(repr, paths)], 3)} exceeded a size, "
            "depth or work limit. Split the code into smaller files, or skip it with --exclude."
        )


def find_repairs(
    report: Report, paths: Paths, exclude: Patterns = (), content: bytes | None = None
) -> list[FileRepair]:
    """Compute the safe fixes for the findings in `report`, only in files under `paths`."""
    from heldout.code.static.fixes.repair import repair_file

    rule_ids = defaultdict(set)
    for finding in report.get_failing_findings():
        rule_ids[finding.location and finding.location.path].add(finding.rule)
    files = discover_files(_to_path_strings(paths), exclude, has_content=content is not None)
    repairs = (
        repair_file(file, rule_ids[str(file)].__contains__, content)
        for file in files
        if str(file) in rule_ids
    )
    return [repair for repair in repairs if repair.fix_count]


def _to_path_strings(paths: Paths) -> list[str]:
    items = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [os.fspath(item) for item in items]
