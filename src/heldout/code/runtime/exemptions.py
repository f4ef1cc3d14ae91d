"""Exempts statistics that cover test rows but carry no information across the split.

A per-group statistic is exempt if the split keeps every group on one side. A column statistic is
exempt if the column is null in all test rows, as the target is when a test table is appended to the
training table.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.graph import LineageGraph
from heldout.code.graph.lineage import FitTaint, Lineage, Taint, Taints, filter_fit_taints
from heldout.code.runtime.records import CopyEvent
from heldout.code.runtime.row_identity import RowBitmap, RowIds, get_sources
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.values import has_type
from heldout.core.report import Finding
from heldout.rules.fit_before_split import FIT_BEFORE_SPLIT
from heldout.rules.labels_before_split import LABELS_BEFORE_SPLIT
from heldout.rules.refit_on_test import REFIT_ON_TEST
from heldout.rules.resample_before_split import RESAMPLE_BEFORE_SPLIT

_UNSUPERVISED_RULES = (FIT_BEFORE_SPLIT.id, REFIT_ON_TEST.id)
_EXEMPTABLE_RULES = (*_UNSUPERVISED_RULES, LABELS_BEFORE_SPLIT.id)


@dataclass(frozen=True, slots=True)
class GroupByTaint(Taint):
    """The rows were grouped by the unmodified source column `column`."""

    column: str


@dataclass(frozen=True, slots=True)
class PerGroupFitTaint(Taint):
    fit_taint: FitTaint
    key: str


@dataclass(frozen=True, slots=True, eq=False)
class SkippedNullsTaint(Taint):
    fit_taint: FitTaint
    rows: RowBitmap


def add_skipped_nulls(taints: Taints, input_taints: Taints, column: Any, rows: RowIds) -> Taints:
    """Record the null rows of `column` for each fit taint that is not in `input_taints`."""
    column = column.obj if has_type(column, "pandas", "SeriesGroupBy") else column
    if not (has_type(column, "pandas", "Series") and len(column) == rows.size and column.hasnans):
        return taints
    null_rows = RowBitmap(rows.take(column.isna().to_numpy()).bits)
    fit_taints = filter_fit_taints(taints - input_taints)
    return taints | {SkippedNullsTaint(fit_taint, null_rows) for fit_taint in fit_taints}


def filter_source_columns(keys: Iterable[Any], table: Lineage) -> list[str]:
    column_keys = (key for key in keys if type(key) is str and key in table.column_taints)
    return [key for key in column_keys if table.get_column(key).origins == {key}]


def add_group_scope(taints: Taints, input_taints: Taints, keys: Iterable[str]) -> Taints:
    """Record that each fit taint not in `input_taints` was computed per group of `keys`."""
    fit_taints = filter_fit_taints(taints - input_taints)
    return taints | {PerGroupFitTaint(fit_taint, key) for key in keys for fit_taint in fit_taints}


def drop_exempt_findings(
    findings: Iterable[Finding], graph: LineageGraph, tracker: LineageTracker
) -> list[Finding]:
    contexts = EvaluationIndex(graph).held_out
    return [
        finding
        for finding in findings
        if not _has_separated_copies(finding, contexts)
        if finding.rule not in _EXEMPTABLE_RULES
        or set(_iter_exemptions(finding, contexts, tracker)) != {True}
    ]


def _has_separated_copies(finding: Finding, contexts: list[EvaluationContext]) -> bool:
    """Return whether the split keeps all copies of each row on one side."""
    return finding.rule == RESAMPLE_BEFORE_SPLIT.id and all(
        type(event) is CopyEvent and not (context.folds or context.overlap_rows)
        for context in contexts
        for event in context.resamplings
        if event.site.location == finding.location
    )


def _iter_exemptions(
    finding: Finding, contexts: list[EvaluationContext], tracker: LineageTracker
) -> Iterator[bool]:
    for context in contexts:
        inputs = Lineage(base_taints=context.fit.features.taints | context.evaluation.data.taints)
        grouped = inputs.get_taints(PerGroupFitTaint) if finding.rule in _UNSUPERVISED_RULES else []
        skipped = inputs.get_taints(SkippedNullsTaint)
        for fit in context.fit_taints:
            if fit.site.location == finding.location and (leaked := fit.rows & context.test_rows):
                null_rows = (taint.rows for taint in skipped if taint.fit_taint is fit)
                keys = {taint.key for taint in grouped if taint.fit_taint is fit}
                is_all_null = any(not leaked - rows for rows in null_rows)
                yield is_all_null or any(
                    _has_disjoint_groups(context, key, tracker) for key in keys
                )


def _has_disjoint_groups(context: EvaluationContext, key: str, tracker: LineageTracker) -> bool:
    folds = tracker.get_folds(context)
    sources = get_sources(context.train_rows | context.test_rows)
    if not folds or any(key not in source.columns for source in sources):
        return False
    return all(
        _get_key_values(train, key).isdisjoint(_get_key_values(test, key)) for train, test in folds
    )


def _get_key_values(rows: Any, key: str) -> set[Any]:
    parts = (np.asarray(source.columns[key])[rows.get_positions(source)] for source in rows.bits)
    return {value for part in parts for value in part.tolist()}
