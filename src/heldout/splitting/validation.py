"""Statistics and leakage checks of a partitioning, recomputed from its rows and not its plan."""

from collections.abc import Iterator

import narwhals as nw
import numpy as np

from heldout.core.split_summary import PartitionSummary, SplitInvariant, SplitSummary
from heldout.core.text import format_names
from heldout.keys.distances import LocationIndex
from heldout.keys.durations import parse_duration
from heldout.keys.partitions import KEY, PartitionFolds
from heldout.splitting.messages import describe_blocks
from heldout.splitting.on_engine import DUPLICATE_OF
from heldout.splitting.partitioning import Partitioning
from heldout.tables.engines.base import Frame
from heldout.tables.table import PART, ROW

_MAX_SUMMARY_CLASSES = 4


def summarize_split(partitioning: Partitioning) -> SplitSummary:
    table, plan = partitioning.table, partitioning.plan
    return SplitSummary(
        source_name=table.source_name,
        read_notes=table.read_notes,
        row_count=partitioning.data.row_count,
        description=plan.request.description,
        group_name=next(iter(plan.request.groups), None),
        is_temporal=plan.request.time is not None,
        is_binned=plan.is_binned,
        folds=_summarize_folds(partitioning),
        invariants=list(_verify_invariants(partitioning)),
        notes=[describe_blocks(plan.blocks), *plan.notes] if plan.blocks else plan.notes,
    )


def _summarize_folds(partitioning: Partitioning) -> list[tuple[PartitionSummary, PartitionSummary]]:
    request, statistics = partitioning.plan.request, _build_label_expressions(partitioning)
    fields = {name: f"statistic{index}" for index, name in enumerate(statistics)}
    aggregates = {"rows": nw.len()} | {field: nw.col(field).mean() for field in fields.values()}
    if request.groups:
        ids = nw.col(partitioning.data.id_fields[0])
        aggregates |= {"ids": ids.n_unique(), "null_ids": ids.null_count()}
    if request.time is not None:
        aggregates |= {"first": nw.col("time").min(), "last": nw.col("time").max()}
    frame = _join_subsets(partitioning)
    if statistics:
        frame = frame.with_columns(**{fields[name]: value for name, value in statistics.items()})
    totals = frame.group_by("subset").agg(**aggregates).sort("subset").select(*aggregates)
    summaries = []
    for values in partitioning.table.engine.fetch_rows(totals):
        row = dict(zip(aggregates, values, strict=True))
        group_count = int(row["ids"]) - bool(row["null_ids"]) if request.groups else None
        first, last = row.get("first"), row.get("last")
        if partitioning.data.is_datetime:
            first, last = np.array([first, last], dtype="M8[us]").tolist()
        label_means = {name: row[field] for name, field in fields.items()}
        summaries.append(PartitionSummary(row["rows"], group_count, first, last, label_means))
    return list(zip(summaries[::2], summaries[1::2], strict=True))


def _build_label_expressions(partitioning: Partitioning) -> dict[str, nw.Expr]:
    """Return the numeric label, or indicators of the most frequent classes, by display name."""
    name, label = partitioning.label, nw.col("label")
    if name is None:
        return {}
    if partitioning.plan.is_binned:
        return {f"mean {name}": label.cast(nw.Float64)}
    counts = partitioning.assignments.drop_nulls("label").group_by("label").agg(rows=nw.len())
    top = counts.sort("rows", "label", descending=[True, False]).head(_MAX_SUMMARY_CLASSES)
    classes = sorted(value for value, _ in partitioning.table.engine.fetch_rows(top))
    classes = classes[1:] if len(classes) == 2 else classes
    return {f"{name}={value}": (label == value).cast(nw.Float64) for value in classes}


def _verify_invariants(partitioning: Partitioning) -> Iterator[SplitInvariant]:
    engine, request = partitioning.table.engine, partitioning.plan.request

    def count_overlap(field: str) -> int:
        keys = partitioning.assignments.select(ROW, PART, nw.col(field).alias(KEY)).drop_nulls(KEY)
        return engine.count_rows(PartitionFolds(partitioning.folds, engine).find_key_overlap(keys))

    for name, field in zip(request.groups, partitioning.data.id_fields, strict=True):
        yield SplitInvariant(f"no {name!r} is on both sides", count_overlap(field))
    if request.coordinates:
        description = "no location is on both sides"
        if request.buffer_metres:
            description = f"no test row is within {request.buffer} of a training row"
        yield SplitInvariant(description, _count_close_test_rows(partitioning))
    if request.copies != "ignore":
        noun = "duplicate or near-duplicate" if request.copies == "near" else "duplicate"
        if partitioning.has_duplicates:
            yield SplitInvariant(f"no {noun} is on both sides", count_overlap(DUPLICATE_OF))
        else:
            yield SplitInvariant(f"no {noun} is on both sides: none was found beyond chance", 0)
    if request.time is not None:
        gap = parse_duration(request.gap or 0, "gap", request.time, partitioning.data.is_datetime)
        after = f"over {request.gap} after" if gap else "after"
        names = format_names([repr(key) for key in request.time_keys])
        violation_count = engine.count_rows(_find_early_test_rows(partitioning, gap))
        yield SplitInvariant(f"test rows come {after} all training {names} values", violation_count)


def _count_close_test_rows(partitioning: Partitioning) -> int:
    counts = partitioning.assignments.group_by(PART, "location").agg(rows=nw.len())
    arrays = partitioning.table.engine.to_numpy(counts)
    index, metres = LocationIndex(arrays["location"]), partitioning.plan.request.buffer_metres
    folds = PartitionFolds(partitioning.folds, partitioning.table.engine)
    return sum(
        int(arrays["rows"][index.find_rows_within(test, train, metres or 0)].sum())
        for train, test in folds.get_fold_indices(arrays[PART])
    )


def _find_early_test_rows(partitioning: Partitioning, gap: float) -> Frame:
    """Return the test rows at or before their fold's latest training time plus `gap`."""
    subset, known_at = nw.col("subset"), nw.col("time")
    if partitioning.plan.request.label_end is not None:
        known_at = nw.max_horizontal("time", "label_end")
    frame = _join_subsets(partitioning)
    frame = frame.select("subset", "time", known_at=known_at, fold=subset - subset % 2)
    latest = frame.filter(subset % 2 == 0).group_by("fold").agg(latest=nw.col("known_at").max())
    test_rows = frame.filter(subset % 2 == 1).join(latest, on="fold")
    return test_rows.filter(nw.col("time") <= nw.col("latest") + gap)


def _join_subsets(partitioning: Partitioning) -> Frame:
    """Repeat each row per "subset" that contains it: fold i trains on 2i and tests on 2i + 1."""
    subsets = [parts for fold in partitioning.folds for parts in fold]
    return partitioning.join_set_indices(subsets, "subset", "inner")
