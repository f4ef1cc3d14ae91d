"""Splitting a table on an engine: the code that `heldout.split` and the command share."""

from dataclasses import dataclass, replace
from typing import Literal

import narwhals as nw
import numpy as np

from heldout.core.progress import report_progress
from heldout.keys.coordinates import resolve_coordinate_key
from heldout.keys.factorize import Array, factorize_sorted, get_unique_values
from heldout.keys.group import add_group_column
from heldout.keys.normalization import normalize_text_columns
from heldout.keys.parsing import get_columns_to_read, to_key_tuple
from heldout.keys.time import add_time_column, resolve_time_key
from heldout.profiling.embedded_ids import resolve_group_key
from heldout.splitting.duplicates import find_duplicate_clusters
from heldout.splitting.on_engine import TableInput
from heldout.splitting.planning import SplitPlan, plan_split
from heldout.splitting.request import SplitRequest, check_no_durations
from heldout.tables.engines.base import Frame
from heldout.tables.inference.time_column import parse_time_column
from heldout.tables.table import PART, ROW, ReadOptions, Table


@dataclass(frozen=True)
class Partitioning:
    """`assignments` gives each ROW a PART. Each fold is a pair of training parts and test parts."""

    table: Table
    plan: SplitPlan
    data: TableInput
    label: str | None
    has_duplicates: bool
    assignments: Frame
    folds: list[tuple[Array, Array]]

    def select_rows(self, parts: Array) -> Frame:
        return self.assignments.filter(nw.col(PART).is_in(parts.tolist())).select(ROW)

    def join_set_indices(
        self, part_sets: list[Array], name: str, how: Literal["inner", "left"]
    ) -> Frame:
        """Join to each row, as column `name`, the index of every set that contains its part."""
        indices = np.repeat(np.arange(len(part_sets)), [len(parts) for parts in part_sets])
        by_part = self.table.engine.from_numpy({PART: np.concatenate(part_sets), name: indices})
        return self.assignments.join(by_part, on=PART, how=how)


def get_required_columns(request: SplitRequest, label: str | None) -> list[str] | None:
    """Return the columns that determine the split, or None for all."""
    if request.copies != "ignore" or request.coordinates:
        return None
    return get_columns_to_read([*request.keys, *to_key_tuple(label)])


def partition_table(
    table: Table, request: SplitRequest, label: str | None, options: ReadOptions
) -> Partitioning:
    table = normalize_text_columns(table)
    if label is None and table.source and table.source.default_target in table.fields:
        label = table.source.default_target
    groups: list[str] = []
    key_columns: list[str] = []
    time = None
    for group_key in [resolve_group_key(table, group) for group in request.groups]:
        table, name = add_group_column(table, group_key)
        groups.append(name)
        key_columns += group_key.columns
    if request.time is not None:
        time_key = resolve_time_key(table, request.time)
        if len(time_key.columns) > 1:
            check_no_durations(request.time, *request.duration_options)
        table, time = add_time_column(table, time_key), time_key.name
        key_columns += time_key.columns
    label, label_end = (
        None if name is None else table.find_column(name) for name in (label, request.label_end)
    )
    request = replace(request, groups=to_key_tuple(groups), time=time, label_end=label_end)
    if request.coordinates:
        coordinates = resolve_coordinate_key(table, request.coordinates).columns
        request = replace(request, coordinates=coordinates)
    for name in request.time_keys:
        table = parse_time_column(table, name, options)
    report_progress("Searching for duplicates")
    duplicates = find_duplicate_clusters(table, request, [*request.keys, *key_columns, label])
    report_progress("Assigning rows")
    data = TableInput(table, request, label, duplicates)
    plan = plan_split(request, data)
    part, folds = _merge_cells(plan)
    assignments = data.assign_parts(part)
    return Partitioning(table, plan, data, label, duplicates is not None, assignments, folds)


def _merge_cells(plan: SplitPlan) -> tuple[Array, list[tuple[Array, Array]]]:
    """Return each cell's part and each fold's parts. Cells of a part agree in every fold."""
    part = np.zeros(len(plan.group), dtype=np.intp)
    for train, test in plan.iter_masks():
        part = factorize_sorted(part * 3 + train + 2 * test)
    masks = ([get_unique_values(mask, part) for mask in fold] for fold in plan.iter_masks())
    return part, [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks]
