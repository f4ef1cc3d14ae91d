"""The evaluations of a lineage graph, with the derived facts that the checks share."""

from functools import cached_property

from heldout.code.graph import Evaluation, LineageGraph
from heldout.code.graph.lineage import FitTaint, ResampleEvent, RowSet, SplitEvent

# Bounds the pairwise comparison of test sets.
MAX_TEST_SETS = 40


class EvaluationContext:
    """One evaluation, with its rows divided into unseen `test_rows` and fitted `overlap_rows`."""

    def __init__(self, evaluation: Evaluation, train_rows: RowSet) -> None:
        self.evaluation, self.fit, self.train_rows = evaluation, evaluation.fit, train_rows
        self.site, self.scored, self.folds = evaluation.site, evaluation.scored, evaluation.folds
        self.is_inner, self.is_eval_set = evaluation.is_inner, evaluation.is_eval_set
        self.prediction = evaluation.prediction or evaluation
        self.test_rows = evaluation.rows if evaluation.folds else evaluation.rows - train_rows
        self.overlap_rows = evaluation.rows - self.test_rows

    @cached_property
    def is_held_out(self) -> bool:
        """Whether some rows are unseen. A superset of the training rows does not count."""
        if not self.test_rows or not self.overlap_rows:
            return bool(self.test_rows)
        return bool(self.resamplings or self.train_rows - self.evaluation.rows)

    @cached_property
    def split(self) -> SplitEvent | None:
        """The split that separated the evaluated rows from the training rows, if known."""
        if self.folds:
            return self.folds
        shared = [split for split in self.splits if split in self.fit.features.history]
        return (shared or self.splits)[-1] if self.splits else None

    @cached_property
    def splits(self) -> list[SplitEvent]:
        return [event for event in self.evaluation.data.history if isinstance(event, SplitEvent)]

    @cached_property
    def argument(self) -> str:
        """The source of the data argument of the prediction, such as `X_test`."""
        return self.prediction.site.format_argument(0, "")

    @cached_property
    def fit_taints(self) -> frozenset[FitTaint]:
        """The fits on which the training data or the evaluated data depend."""
        in_target = (taint for taint in self.fit.target.fit_taints if taint.kind != "categories")
        return self.fit.features.fit_taints.union(self.evaluation.data.fit_taints, in_target)

    @cached_property
    def resamplings(self) -> list[ResampleEvent]:
        """The resamplings whose output is in both the training rows and the evaluated rows."""
        return [
            event
            for event in self.evaluation.data.history
            if isinstance(event, ResampleEvent)
            and event in self.fit.features.history
            and event.rows & self.evaluation.rows
            and event.rows & self.train_rows
        ]

    def is_supervised(self, taint: FitTaint) -> bool:
        if taint.kind != "statistic":
            return taint.kind in ("labels", "model", "selection")
        if "forecaster" in self.fit.entry.traits:  # Its target is also its input.
            return False
        target = self.fit.target.origins
        return bool(target) and target <= taint.columns and taint in self.fit.features.taints


class EvaluationIndex:
    """The evaluations of `graph`. `contexts` lists scores first, as they are better evidence."""

    def __init__(self, graph: LineageGraph) -> None:
        self.graph = graph
        scored_predictions = {evaluation.prediction for evaluation in graph.evaluations}
        self.chronological = [
            EvaluationContext(evaluation, evaluation.fit.features.rows)
            for evaluation in graph.evaluations
            if evaluation not in scored_predictions and evaluation.fit.features.rows is not None
        ]
        self.contexts = sorted(
            self.chronological, key=lambda item: (not item.scored, item.is_inner)
        )
        self.held_out = [context for context in self.contexts if context.is_held_out]
        latest = {
            id(context.evaluation.rows): context.test_rows
            for context in self.chronological
            if context.is_held_out
        }
        self._test_sets = list(latest.values())[-MAX_TEST_SETS:]
        self._disjoint_cache: dict[int, bool] = {}

    def has_disjoint_test_set(self, rows: RowSet) -> bool:
        """Whether some model is evaluated on held-out rows that are disjoint from `rows`."""
        if id(rows) not in self._disjoint_cache:
            self._disjoint_cache[id(rows)] = any(not other & rows for other in self._test_sets)
        return self._disjoint_cache[id(rows)]
