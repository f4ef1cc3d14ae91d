"""Try each safe fix on a file, and keep those that remove a finding and add none."""

from __future__ import annotations

import ast
import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from heldout.code.graph import Fit
from heldout.code.graph.sites import Site
from heldout.code.graph.sources import SourceFile, parse_source, read_source
from heldout.code.static.analysis import FileAnalysis, analyze_source
from heldout.code.static.fixes.edits import TextEdit, apply_edits, get_span
from heldout.code.static.fixes.program import StatementIndex
from heldout.code.static.fixes.relocation import relocate_fit
from heldout.code.static.modules import ModuleResolver
from heldout.code.static.unseen_values import accepts_unseen_values
from heldout.code.suppression import find_comment_suppression
from heldout.core.atomic import write_atomically
from heldout.core.report import Finding
from heldout.rules.refit_on_test import REFIT_ON_TEST

_MAX_FIXES = 50
_MOVABLE_ROLES = ("unsupervised", "labels", "oversampler")


@dataclass
class FileRepair:
    before: SourceFile
    after: SourceFile
    fix_count: int

    def write_file(self) -> None:
        with write_atomically(self.before.path) as temporary_path:
            temporary_path.write_bytes(self.after.text.encode(self.before.encoding))

    def format_diff(self) -> str:
        """Return a unified diff of the script, or of each notebook cell."""
        lines: list[str] = []
        for old, new in zip(self.before.cells, self.after.cells, strict=True):
            name = old.path + (f":cell {old.number}" if old.number else "")
            old_lines, new_lines = (re.findall(r".*\n|.+", cell.text) for cell in (old, new))
            lines += difflib.unified_diff(old_lines, new_lines, name, name)
        ending = "\n" if self.before.is_notebook else "\n\\ No newline at end of file\n"
        return "".join(line if line.endswith("\n") else line + ending for line in lines)


def repair_file(
    path: Path, is_selected: Callable[[str], bool], content: bytes | None = None
) -> FileRepair:
    """Compute the fixes for `path`; none if part of it is unparsed, as that may use any name."""
    resolver = ModuleResolver()
    original = source = read_source(path, content)
    analysis, fix_count = analyze_source(source, resolver), 0
    while fix_count < _MAX_FIXES and not source.unchecked:
        for edits in _iter_candidate_edits(source, analysis, is_selected):
            candidate = parse_source(path, apply_edits(source, edits), source.encoding)
            candidate_analysis = analyze_source(candidate, resolver)
            if not candidate.unchecked and _has_fewer_findings(candidate_analysis, analysis):
                source, analysis, fix_count = candidate, candidate_analysis, fix_count + 1
                break
        else:
            break
    return FileRepair(original, source, fix_count)


def _get_failing_findings(analysis: FileAnalysis) -> list[Finding]:
    return [
        finding
        for finding in analysis.findings
        if finding.severity != "note" and not find_comment_suppression(finding)
    ]


def _has_fewer_findings(after: FileAnalysis, before: FileAnalysis) -> bool:
    remaining_counts, original_counts = (
        Counter(finding.rule for finding in _get_failing_findings(analysis))
        for analysis in (after, before)
    )
    return after.has_evaluations and remaining_counts < original_counts


def _iter_candidate_edits(
    source: SourceFile, analysis: FileAnalysis, is_selected: Callable[[str], bool]
) -> Iterator[list[TextEdit]]:
    program = StatementIndex(source)
    rules = {(finding.location, finding.rule) for finding in _get_failing_findings(analysis)}
    for site, records in analysis.fits_by_site.items():
        site_rules = {
            rule for location, rule in rules if location == site.location and is_selected(rule)
        }
        estimator, previous_fit, fit = records[0]
        if not site_rules or len(records) > 1 or not isinstance(site.node, ast.Call):
            continue
        if site.location.path != str(source.path):
            continue
        if not accepts_unseen_values(estimator, fit, analysis.restricted_domain_calls):
            continue
        edits: list[TextEdit] = []
        if (
            REFIT_ON_TEST.id in site_rules
            and previous_fit
            and _is_training_fit(previous_fit, fit, analysis)
        ):
            edits = _replace_with_transform(source, site)
        elif site_rules - {REFIT_ON_TEST.id} and fit.entry.role in _MOVABLE_ROLES:
            edits = relocate_fit(program, site.node)
        if edits:
            yield edits


def _is_training_fit(previous_fit: Fit, refit: Fit, analysis: FileAnalysis) -> bool:
    """Return whether `previous_fit` had the same columns and preprocessed each affected model."""
    old_features, new_features = previous_fit.features, refit.features
    if old_features.origins != new_features.origins or (
        old_features.other_columns == "none"
        and list(old_features.column_taints) != list(new_features.column_taints)
    ):
        return False
    old_taints, new_taints = (fit.fit_taints - fit.features.taints for fit in (previous_fit, refit))
    evaluations = (evaluation for graph in analysis.graphs for evaluation in graph.evaluations)
    affected = [evaluation for evaluation in evaluations if new_taints & evaluation.data.taints]
    is_fitted_once = len(analysis.fits_by_site.get(previous_fit.site, ())) == 1
    return is_fitted_once and all(
        old_taints & evaluation.fit.features.taints for evaluation in affected
    )


def _replace_with_transform(source: SourceFile, site: Site) -> list[TextEdit]:
    call = site.node
    assert isinstance(call, ast.Call)
    cell = next(cell for cell in source.cells if cell.number == site.location.cell)
    if getattr(call.func, "attr", None) != "fit_transform" or not call.args or call.keywords:
        return []
    line, column = get_span(call.func)[1]
    start = column - len("fit_transform")
    if cell.lines[line - 1].encode()[start:column] != b"fit_transform":
        return []
    edits = [TextEdit(cell, (line, start), (line, column), "transform")]
    if len(call.args) > 1:
        edits.append(TextEdit(cell, get_span(call.args[0])[1], get_span(call.args[-1])[1], ""))
    return edits
