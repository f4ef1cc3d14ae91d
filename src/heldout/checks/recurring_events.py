"""Similar rows that are separate events, such as two flights of one aircraft."""

from dataclasses import replace

import narwhals as nw

from heldout.checks.context import CheckContext, CheckResult
from heldout.checks.discovery import Discovery
from heldout.core.report import Finding
from heldout.keys.partitions import KEY
from heldout.similarity.matcher import Duplicates
from heldout.tables.engines.base import Frame
from heldout.tables.table import ROW


def demote_recurring_events(
    context: CheckContext,
    discovery: Discovery,
    duplicates: Duplicates,
    result: CheckResult,
    max_share: float,
) -> CheckResult:
    """Make `result` a note if under `max_share` of the rows match, all at different times.

    A conclusive match needs an explanation too: each cluster's rows belong to one entity, whose
    constant attributes make them alike.
    """
    key = discovery.time_key or next(iter(discovery.event_times), None)
    is_rare = duplicates.row_count < max_share * context.test_row_count
    compares_rows = not any(matcher.column for matcher in duplicates.matchers)
    if not (key and is_rare and compares_rows and isinstance(result.entry, Finding)):
        return result
    times = key.to_frame(context.table).select(ROW, time=nw.col(KEY))
    clusters = duplicates.clusters.join(duplicates.overlap.select(KEY), on=KEY, how="semi")
    events = clusters.join(times, on=ROW).select(KEY, "time").unique()
    if context.count_rows(events) < context.count_rows(clusters):
        return result
    if duplicates.significance.is_conclusive and not _have_one_entity(context, discovery, clusters):
        return result
    finding = replace(
        result.entry,
        severity="note",
        message=f"{result.entry.message} Each has its own {key.name}, as separate events do.",
        fix="Nothing to fix, unless rows were copied and given a new time.",
        question=None,
        answers=(),
        code=None,
    )
    return CheckResult(finding)


def _have_one_entity(context: CheckContext, discovery: Discovery, clusters: Frame) -> bool:
    cluster_count = context.count_rows(clusters.select(KEY).unique())
    for key in discovery.id_candidates:
        ids = key.to_frame(context.table).select(ROW, entity=nw.col(KEY))
        entities = clusters.join(ids, on=ROW).select(KEY, "entity").unique()
        if context.count_rows(entities) == cluster_count:
            return True
    return False
