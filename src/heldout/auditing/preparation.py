"""Resolution of an `AuditRequest`: reads the table, and assigns column roles and the split."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import narwhals as nw

from heldout.auditing.inputs import MAX_CLASSES, classify_target, describe_contents, open_inputs
from heldout.auditing.partitioning import (
    PartitionedTable,
    assign_single_partition,
    convert_time_blocks_to_forward_folds,
    partition_by_file,
    partition_by_fold_column,
    partition_by_indices,
    partition_by_split_column,
)
from heldout.auditing.request import AuditRequest
from heldout.auditing.user_cv import is_time_series_splitter, resolve_cv_folds
from heldout.checks.context import CheckContext
from heldout.checks.snippets import SnippetBuilder
from heldout.core.errors import HeldoutError
from heldout.keys.coordinates import parse_buffer, resolve_coordinate_key
from heldout.keys.group import GroupKey
from heldout.keys.horizon import resolve_horizon
from heldout.keys.normalization import normalize_text_columns
from heldout.keys.parsing import format_key, resolve_key_columns
from heldout.keys.time import TimeKey, resolve_time_key
from heldout.profiling.sample import SAMPLE_ROWS, Sample, draw_sample
from heldout.profiling.task import Task, infer_task
from heldout.profiling.time_detection import detect_epoch_unit
from heldout.tables.caching import cache_if_cheaper
from heldout.tables.engines.base import Engine
from heldout.tables.inference.time_column import parse_time_column
from heldout.tables.table import PART, ROW, Table

_RARE_CLASS_ROWS = 100


@dataclass(frozen=True)
class PreparedAudit:
    """`full_table` includes the rows that the split or a missing target excludes.

    `target` is the user's target. Unlike `context.target`, it can be a text.
    """

    context: CheckContext
    group_keys: Sequence[GroupKey]
    time_key: TimeKey | None
    full_table: Table
    has_test_labels: bool
    facts: Sequence[str]
    target: str | None = None
    sides: Sequence[Table] = ()  # The tables as they were read.


def prepare_audit(request: AuditRequest, engine: Engine) -> PreparedAudit:
    request, table, sides = open_inputs(request, engine)
    table = normalize_text_columns(table)
    given_target = target = None if request.target is None else table.find_column(request.target)
    if given_target is not None:
        table, is_predictable = classify_target(table, given_target)
        table = _mask_infinite_values(table, given_target)
        target = given_target if is_predictable and not request.compares_only else None
    group_keys = list(dict.fromkeys(GroupKey(resolve_key_columns(table, g)) for g in request.group))
    time_columns = resolve_key_columns(table, request.time) if request.time is not None else ()
    if len(time_columns) == 1:
        table = parse_time_column(table, time_columns[0], request.read_options)
    table, horizon = resolve_horizon(
        table, time_columns, request.gap, request.label_end, request.read_options
    )
    excluded = (*request.drop, *horizon.columns, request.split_column, request.fold_column)
    dropped = [table.find_column(name) for name in excluded if name is not None]
    keys = [*(name for key in group_keys for name in key.columns), *time_columns]
    parse_buffer(request.buffer, request.coordinates is not None)
    coordinates = None
    if request.coordinates is not None:
        coordinates = resolve_coordinate_key(table, request.coordinates, request.buffer)
        keys += coordinates.columns
    if given_target in (*keys, *dropped):
        raise HeldoutError(
            f"{given_target} is the target, so it cannot also be a key or be dropped."
        )

    table = cache_if_cheaper(table, is_concatenated=request.test is not None)
    partitioned = _partition_table(request, table, target, group_keys)
    context, has_test_labels, facts = _build_context(request, partitioned, target)
    time_key = _build_time_key(table, context.sample, time_columns) if time_columns else None
    if time_key and request.fold_column is not None:
        partitioned = convert_time_blocks_to_forward_folds(partitioned, time_key)
        context, has_test_labels, facts = _build_context(request, partitioned, target)

    columns = [
        name
        for name in table.columns
        if name != given_target and (name not in dropped or name in keys)
    ]
    compared_columns = (*columns, *(name for name in table.contents if name == given_target))
    if not compared_columns:
        purpose = f"to predict {target} from" if target else "to compare"
        raise HeldoutError(f"{table.source_name} has no column {purpose}.")
    columns = [name for name in columns if name in keys or _can_hold_keys(table, name)]
    excluded_features = {*dropped, *time_columns[:1], *(coordinates.columns if coordinates else ())}
    excluded_features.update(key.name for key in group_keys if len(key.columns) == 1)
    if request.features is not None:
        excluded_features |= set(table.columns) - set(map(table.find_column, request.features))
    allowed_keys = (resolve_key_columns(table, key) for key in request.allow)
    context = replace(
        context,
        columns=tuple(columns),
        compared_columns=compared_columns,
        content_features=tuple(
            name
            for name in compared_columns
            if table.has_digests(name) and name not in (*excluded_features, given_target)
        ),
        semantic=request.semantic,
        semantic_model=request.semantic_model,
        features=tuple(
            name
            for name in columns
            if name not in excluded_features and not table.has_digests(name)
        ),
        allowed=frozenset(name for parts in allowed_keys for name in (format_key(parts), *parts)),
        expects_time_order=request.expects_time_order or is_time_series_splitter(request.cv),
        snippets=_create_snippet_builder(request, context.sample, group_keys, time_columns),
    )
    snippets = replace(context.snippets, horizon=horizon, coordinates=coordinates)
    context = replace(context, horizon=horizon, coordinates=coordinates, snippets=snippets)
    facts = [*facts, *_describe_missing_keys(context, keys), *partitioned.facts]
    facts += [*describe_contents(table, compared_columns), *table.read_notes]
    return PreparedAudit(
        context, group_keys, time_key, table, has_test_labels, facts, given_target, sides
    )


def _can_hold_keys(table: Table, name: str) -> bool:
    """A digest says nothing about a row, but a file name can contain an id."""
    is_digest = table.has_digests(name) and not table.contents[name].has_paths
    return not is_digest and name not in table.exclusive_columns


def _mask_infinite_values(table: Table, name: str) -> Table:
    if table.frame.collect_schema()[table.fields[name]] != nw.Float64:
        return table
    finite_values = nw.when(table.col(name).is_finite()).then(table.col(name))
    return replace(table, frame=table.frame.with_columns(finite_values.alias(table.fields[name])))


def _partition_table(
    request: AuditRequest, table: Table, target: str | None, group_keys: Sequence[GroupKey]
) -> PartitionedTable:
    if request.test is not None:
        return partition_by_file(table)
    if request.split_column is not None:
        return partition_by_split_column(table, table.find_column(request.split_column))
    if request.fold_column is not None:
        return partition_by_fold_column(table, table.find_column(request.fold_column))
    if request.cv is None:
        return assign_single_partition(table)
    folds = resolve_cv_folds(request.cv, table, target, [key.columns for key in group_keys])
    ((row_count,),) = table.engine.fetch_rows(table.frame.select(nw.len()))
    return partition_by_indices(table, folds, row_count)


def _build_context(
    request: AuditRequest, partitioned: PartitionedTable, target: str | None
) -> tuple[CheckContext, bool, list[str]]:
    table, split = partitioned.table, partitioned.split
    label = nw.col(ROW) if target is None else table.col(target)
    query = table.frame.group_by(PART).agg(nw.len(), label.count().alias("labelled"))
    counts = {part: (total, labelled) for part, total, labelled in table.engine.fetch_rows(query)}
    test_parts = set(split.test_parts.tolist()) if split else set(counts)
    total_count, labelled_count = (sum(count[i] for count in counts.values()) for i in (0, 1))
    if not labelled_count:
        problem = f"has no finite value in {target}" if total_count else "has no rows"
        raise HeldoutError(f"{table.source_name} {problem}.")
    if split and not any(counts.get(part, (0, 0))[1] for part in split.folds[-1][0].tolist()):
        raise HeldoutError(f"No training row has a value in {target}.")
    # Test rows whose outcome is not known yet can still be checked for overlap.
    unlabelled_parts = [part for part in test_parts if part in counts and not counts[part][1]]
    has_target = ~label.is_null()
    labelled_table = table
    if labelled_count < total_count:
        labelled_table = replace(table, frame=table.frame.filter(has_target))
    kept_counts = {part: count[part not in unlabelled_parts] for part, count in counts.items()}
    row_count = sum(kept_counts.values())
    if row_count < total_count:
        used = has_target | nw.col(PART).is_in(unlabelled_parts) if unlabelled_parts else has_target
        table = replace(table, frame=table.frame.filter(used))
    test_row_count = sum(kept_counts.get(part, 0) for part in test_parts)
    if not test_row_count:
        raise HeldoutError("There are no test rows.")
    task: Task = "regression"
    if target is None:
        sample, role = draw_sample(table, row_count), "there is no target to predict"
    else:
        sample = _draw_labelled_sample(labelled_table, target, labelled_count, request.metric)
        task = infer_task(sample[target].values, request.metric)
        role = f"the target is {target} ({task})"
    shape = f"{total_count:,} rows, {len(table.columns):,} columns"
    facts = [f"{shape}; {role}."]
    if excluded_count := total_count - row_count:
        facts.append(
            f"{excluded_count:,} rows have a missing or infinite {target} and were left out."
        )
    if sample.fraction < 1:
        facts.append(f"Discovery looked at {len(sample):,} rows; every count is of all rows.")
    first_test_row = counts[0][0] if request.test is not None else None
    context = CheckContext(
        table, target, task, split, row_count, test_row_count, sample, first_test_row
    )
    return context, len(unlabelled_parts) < len(test_parts), facts


def _draw_labelled_sample(table: Table, target: str, row_count: int, metric: str | None) -> Sample:
    """Draw a sample, enlarged up to fivefold if a binary class is rare."""
    sample = draw_sample(table, row_count)
    labels = sample[target]
    task = infer_task(labels.values, metric)
    minority_count = labels.counts.min() if labels.distinct_count > 1 else 1
    if task == "binary" and minority_count < _RARE_CLASS_ROWS and sample.fraction < 1:
        factor = min(5, math.ceil(_RARE_CLASS_ROWS / minority_count))
        sample = draw_sample(table, row_count, SAMPLE_ROWS * factor)
        labels = sample[target]
    example = labels.format_value(0)
    if labels.distinct_count < 2:
        where = "every row" if sample.fraction == 1 else f"all {len(sample):,} rows sampled"
        raise HeldoutError(
            f"{target} is {example} in {where}: a single class leaves nothing to predict."
        )
    if task == "multiclass" and labels.distinct_count > min(MAX_CLASSES, max(len(sample) / 2, 20)):
        raise HeldoutError(
            f"{target} has {labels.distinct_count:,} different values such as {example!r}: "
            "too many for classes, and not all are numbers."
        )
    return sample


def _build_time_key(table: Table, sample: Sample, columns: Sequence[str]) -> TimeKey:
    if len(columns) > 1:
        return resolve_time_key(table, format_key(columns))
    return TimeKey(tuple(columns), epoch_unit=detect_epoch_unit(sample[columns[0]]))


def _describe_missing_keys(context: CheckContext, keys: Sequence[str]) -> list[str]:
    if not keys:
        return []
    nulls = (context.table.col(name).null_count().alias(f"n{i}") for i, name in enumerate(keys))
    counts = context.table.engine.fetch_rows(context.table.frame.select(*nulls))[0]
    return [
        f"{count:,} rows have no {name}; each of them overlaps with no other row in it."
        for name, count in zip(keys, counts, strict=True)
        if count
    ]


def _create_snippet_builder(
    request: AuditRequest, sample: Sample, group_keys: Sequence[GroupKey], time: Sequence[str]
) -> SnippetBuilder:
    read_options = asdict(request.read_options).items()
    options = "".join(f", {name}={value!r}" for name, value in read_options if value is not None)

    def format_source(data: Any, variable: str) -> str:
        return repr(os.fspath(data)) + options if isinstance(data, str | os.PathLike) else variable

    sources = [format_source(request.data, "data")]
    sources += [format_source(request.test, "test")] * (request.test is not None)
    single_columns = (key.name for key in group_keys if len(key.columns) == 1)
    group_columns = [name for name in single_columns if sample[name].collision_probability]
    return SnippetBuilder(sources, group_columns, time[0] if len(time) == 1 else None)
