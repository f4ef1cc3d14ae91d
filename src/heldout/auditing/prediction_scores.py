"""`audit --predictions`: the user's predictions, scored with and without the offending rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np

from heldout.checks.context import GROUP, CheckContext, CheckResult
from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.core.report import Finding, Scores, ScoreStep
from heldout.core.text import format_count, format_names
from heldout.keys.factorize import factorize_sorted
from heldout.scoring.predictions import PredictionScorer, build_prediction_scorer
from heldout.tables.engines.base import Array, Frame
from heldout.tables.table import ROW

_MIN_CLEAN_ROWS = 30
_DIFFICULTY_NOTE = (
    "The clean rows may differ in difficulty from the others, so the gap is not the effect of the "
    "leaks alone."
)


@dataclass(frozen=True)
class _TestRows:
    """The scored rows. `rows` holds their ROW values, sorted."""

    context: CheckContext
    rows: Array
    scorer: PredictionScorer
    groupings: Sequence[Array] = ()

    def build_mask(self, frame: Frame) -> Array:
        return np.isin(self.rows, self.context.table.engine.to_numpy(frame.select(ROW))[ROW])

    def fetch_group_codes(self, groups: Frame) -> Array:
        arrays = self.context.table.engine.to_numpy(groups.select(ROW, GROUP))
        is_scored, ids = np.isin(arrays[ROW], self.rows), self.rows.copy()
        ids[np.searchsorted(self.rows, arrays[ROW][is_scored])] = arrays[GROUP][is_scored]
        return factorize_sorted(ids)

    def score_subset(self, name: str, mask: Array, min_rows: int = 1) -> ScoreStep:
        indices, scorer = np.flatnonzero(mask), self.scorer
        if len(indices) < min_rows or math.isnan(value := scorer.score_rows(indices)):
            return ScoreStep(name, math.nan, test_rows=len(indices))
        low, high = scorer.compute_interval(indices, self.groupings) or (None, None)
        baseline = scorer.score_baseline(indices)
        return ScoreStep(name, scorer.metric.sign * value, low, high, baseline, None, len(indices))


def score_predictions(
    context: CheckContext, results: Sequence[CheckResult], column: str, metric: str | None
) -> tuple[Scores, list[str]]:
    """Return the scores, and the reasons why the clean rows have no score.

    Every leak or suspect takes part through its `offending_rows`, whatever its rule.
    """
    report_progress("Scoring the predictions")
    test, notes = _load_test_rows(context, context.table.find_column(column), metric)
    entities = (r.mitigation for r in results if r.mitigation and r.mitigation.key_name)
    groupings = [test.fetch_group_codes(m.groups) for m in entities if m.groups is not None]
    test = replace(test, groupings=groupings)
    steps = [test.score_subset("as given", np.ones(len(test.rows), dtype=bool))]
    is_affected = {
        severity: np.zeros(len(test.rows), dtype=bool) for severity in ("leak", "suspect")
    }
    for result in results:
        if not isinstance(finding := result.entry, Finding) or finding.severity == "note":
            continue
        if result.offending_rows is None:
            # A finding about a feature has no offending rows: it affects every prediction.
            is_affected["leak"] |= finding.severity == "leak"
            notes.append(_describe_feature_finding(finding))
        elif (mask := test.build_mask(result.offending_rows)).any():
            is_affected[finding.severity] |= mask
            step = test.score_subset(_format_step_name(finding), mask)
            steps.append(replace(step, if_confirmed=finding.severity == "suspect"))
    is_clean = ~is_affected["leak"]
    has_suspect_rows = bool((is_clean & is_affected["suspect"]).any())
    if not is_clean.all():
        name = "rows with no proven leak" if has_suspect_rows else "clean rows"
        steps.append(test.score_subset(name, is_clean, _MIN_CLEAN_ROWS))
    if has_suspect_rows:
        step = test.score_subset("clean rows", is_clean & ~is_affected["suspect"], _MIN_CLEAN_ROWS)
        steps.append(replace(step, if_confirmed=True))
    reasons = []
    if math.isnan(steps[-1].value):
        reasons.append(_explain_missing_score(steps, test.scorer.metric.name))
    elif len(steps) > 1:
        notes.append(_DIFFICULTY_NOTE)
    resolved = test.scorer.metric
    scores = Scores(resolved.name, steps[-1].baseline, tuple(steps), resolved.sign > 0)
    return replace(scores, notes=(*notes, *reasons), predictions=column), reasons


def _load_test_rows(
    context: CheckContext, column: str, metric: str | None
) -> tuple[_TestRows, list[str]]:
    table = context.table
    fields = [table.fields[name] for name in (column, context.target) if name is not None]
    frame = context.select_test_rows().select(ROW, *fields)
    if context.target is not None:
        frame = frame.filter(~nw.col(fields[1]).is_null())
    row_count = context.count_rows(frame)
    arrays = table.engine.to_numpy(frame.filter(~nw.col(fields[0]).is_null()).sort(ROW))
    if not len(arrays[ROW]):
        labelled = f" and in {context.target!r}" * (context.target is not None)
        raise HeldoutError(
            f"No test row has a value in the predictions column {column!r}{labelled}."
        )
    labels = arrays[fields[1]] if context.target is not None else None
    scorer = build_prediction_scorer(column, arrays[fields[0]], labels, context.task, metric)
    notes = [f"No model was fitted: {column} was read as {scorer.content}."]
    if not context.split:
        notes.append("With no split given, every row with a prediction counts as a test row.")
    if missing_count := row_count - len(arrays[ROW]):
        notes.append(f"Left out {format_count(missing_count, 'test row')} with no {column}.")
    return _TestRows(context, arrays[ROW], scorer), notes


def _format_step_name(finding: Finding) -> str:
    is_key = 0 < len(finding.columns) <= 2
    return f"rows with {finding.rule}" + f" ({', '.join(finding.columns)})" * is_key


def _describe_feature_finding(finding: Finding) -> str:
    return (
        f"If the model used {format_names(finding.columns)}, the {finding.rule} finding affects "
        "every row, and no subset removes it. If it did not, give `--drop`."
    )


def _explain_missing_score(steps: Sequence[ScoreStep], metric: str) -> str:
    clean_count, row_count = steps[-1].test_rows or 0, steps[0].test_rows
    if len(steps) > 1 and clean_count < _MIN_CLEAN_ROWS:
        return (
            f"Too few clean rows are left for an honest score: {clean_count:,} of {row_count:,}, "
            f"and the minimum is {_MIN_CLEAN_ROWS}. Apply the fixes, then train and predict again."
        )
    return f"The target does not vary enough for {metric} in {format_count(clean_count, 'row')}."
