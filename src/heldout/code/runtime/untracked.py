"""Finds where row identity was lost, so that the affected rules are reported as unchecked."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import or_

from heldout.code.checks.context import EvaluationContext, EvaluationIndex
from heldout.code.graph import LineageGraph
from heldout.code.graph.lineage import SplitEvent
from heldout.code.graph.sites import Site
from heldout.code.runtime.row_identity import RowBitmap, RowSource, UntrackedTaint, get_sources
from heldout.code.runtime.row_selection import UNTRACKED_ROWS_REASON


def find_untracked_sites(
    contexts: list[EvaluationContext], transformed: set[RowSource]
) -> Iterator[tuple[EvaluationContext, Site, str]]:
    """Yield the site of each cause. `transformed` are the sources that a fitted step changed."""
    modelled = get_sources(_collect_used_rows(contexts))
    # Transformed rows that reach no model may reappear later as rows of unknown origin.
    orphans = (source.start for source in transformed if source.root not in modelled)
    first_orphan = min(orphans, default=math.inf)
    for context in contexts:
        inputs = context.fit.features, context.evaluation.data
        untracked = {taint for data in inputs for taint in data.get_taints(UntrackedTaint)}
        for taint in sorted(untracked, key=lambda taint: str(taint.site.location)):
            yield context, taint.site, taint.reason
        train, test = get_sources(context.train_rows), get_sources(context.evaluation.rows)
        fitted = {source for fit in context.fit_taints for source in get_sources(fit.rows)}
        unmatched = fitted - train - test
        # Rows that are only predicted, such as a grid for a plot, affect no score.
        used = train | test if context.scored else train
        if any(source.kind != "summary" for source in unmatched):
            unmatched |= used
        unmatched |= train ^ test if context.scored else set()
        unmatched |= {source for source in used if source.start > first_orphan}
        for source in sorted(used | unmatched, key=lambda source: source.start):
            if source.kind == "untracked" and source in used:
                yield context, source.site, UNTRACKED_ROWS_REASON
            elif source.kind == "unknown" and source in unmatched:
                yield context, source.site, "The origin of the rows on this line was not traced."


def has_unused_rows(graph: LineageGraph) -> bool:
    """Whether a split has produced rows that no model has been fitted or evaluated on yet."""
    contexts = EvaluationIndex(graph).contexts
    events = (event for context in contexts for event in context.fit.features.history)
    used = _collect_used_rows(contexts).bits
    was_split = any(isinstance(event, SplitEvent) for event in events)
    return was_split and any(bits.bit_count() < source.size for source, bits in used.items())


def _collect_used_rows(contexts: list[EvaluationContext]) -> RowBitmap:
    row_sets = (context.train_rows | context.evaluation.rows for context in contexts)
    return reduce(or_, row_sets, RowBitmap({}))
