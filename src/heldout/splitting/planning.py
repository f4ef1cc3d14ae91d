"""Assignment of rows to folds, shared by arrays in memory and tables on an engine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.components import link_codes
from heldout.keys.durations import parse_duration
from heldout.keys.factorize import MISSING, Array, factorize_sorted
from heldout.splitting import messages
from heldout.splitting.backtest import choose_backtest_cutoffs, describe_short_period
from heldout.splitting.balancing import UnitCounts, assign_balanced_parts
from heldout.splitting.blocks import SpatialBlocks
from heldout.splitting.cutoffs import choose_fold_cutoffs, choose_holdout_cutoffs
from heldout.splitting.inputs import MAX_UNITS, Cells, SplitInput, TimeIndex
from heldout.splitting.request import SplitRequest
from heldout.splitting.spatial import (
    build_blocks,
    count_parts,
    merge_blocks_with_groups,
    separate_sides,
)
from heldout.splitting.stratification import compute_bin_edges
from heldout.splitting.temporal import TrainTestMasks, make_temporal_folds, make_temporal_holdout


@dataclass(frozen=True)
class SplitPlan:
    """Each fold's training and test cells: as `masks`, or as `part` if every fold uses all cells.

    `group` has the units that stay together: linked groups, and with coordinates their blocks.
    `block_owners` has the unit that owns each cell's block.
    """

    request: SplitRequest
    cells: Cells
    group: Array
    notes: list[str]
    is_binned: bool
    blocks: SpatialBlocks | None = None
    block_owners: Array | None = None
    part: Array | None = None
    masks: list[TrainTestMasks] | None = None

    def iter_masks(self) -> Iterator[TrainTestMasks]:
        yield from self.masks or ()
        if self.part is not None:
            for test_part in range(self.request.folds) if self.request.folds else (1,):
                is_test = self.part == test_part
                yield ~is_test, is_test

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """Yield the indices of training and test cells. In memory, each row is a cell."""
        return ((np.flatnonzero(train), np.flatnonzero(test)) for train, test in self.iter_masks())

    @property
    def unused(self) -> int:
        """The number of rows that no fold trains on or tests."""
        return self.cells.count_rows(messages.find_unused_cells(self.masks)) if self.masks else 0


def plan_split(request: SplitRequest, data: SplitInput) -> SplitPlan:
    if not data.row_count:
        raise HeldoutError(f"Cannot make {request.description} from 0 rows.")
    edges = None
    if data.has_label:
        labels = data.count_values("label")
        edges = compute_bin_edges(labels, data.has_numeric_label, request.folds or 2)
    time_index, notes = (None, []) if request.time is None else _build_time_index(request, data)
    cells = data.build_cells(time_index, edges)
    group = owner = _link_groups(request, cells)
    if blocks := build_blocks(request, data, cells):
        group, owner = merge_blocks_with_groups(
            blocks.codes, group, cells.row_counts, count_parts(request)
        )
    notes += messages.describe_ids(request, cells)
    plan = SplitPlan(request, cells, group, notes, edges is not None, blocks, owner)
    plan = _assign_periods(plan, time_index) if time_index else _assign_parts(plan)
    if (location := cells.location) is not None and (
        request.buffer_metres or owner is not group or location.min() == MISSING
    ):
        masks = separate_sides(plan.iter_masks(), location, group, owner, request.buffer_metres)
        plan = replace(plan, part=None, masks=list(masks))
    for index, (train, test) in enumerate(plan.masks or ()):
        if not (train.any() and test.any()):
            raise HeldoutError(messages.describe_empty_fold(request, cells, group, index, train))
    if plan.masks:
        plan.notes.extend(messages.describe_unused_rows(request, cells, group, plan.masks))
    return plan


def _assign_parts(plan: SplitPlan) -> SplitPlan:
    request, cells, unit = plan.request, plan.cells, plan.group
    if unit.max() >= MAX_UNITS or unit.min() == MISSING:
        # Cells without a location are removed later; they must not fill a part on their own.
        unassigned = 0 if plan.blocks else MAX_UNITS + cells.row_bucket
        unit = factorize_sorted(np.where(unit == MISSING, unassigned, unit % MAX_UNITS))
    weights = cells.row_counts
    if cells.location is not None and cells.location.min() == MISSING:
        weights = np.where(cells.location == MISSING, 1e-9, 1 if weights is None else weights)
    counts = UnitCounts.from_codes(unit, cells.stratum, weights)
    shares = np.array([1 - request.test_size, request.test_size])
    if request.folds:
        shares = np.full(request.folds, 1 / request.folds)
    if len(counts.unit_sizes) < len(shares):
        raise HeldoutError(messages.describe_too_few_units(request, cells, len(counts.unit_sizes)))
    part = assign_balanced_parts(counts, shares, request.make_random_state())
    notes = [*plan.notes, *messages.describe_sizes(request, counts, part, shares)]
    if not plan.is_binned:
        notes += messages.describe_classes(request, cells, counts, part)
    return replace(plan, notes=notes, part=part.astype(np.min_scalar_type(len(shares)))[unit])


def _build_time_index(request: SplitRequest, data: SplitInput) -> tuple[TimeIndex, list[str]]:
    gap = parse_duration(request.gap or 0, "gap", request.time, data.is_datetime)
    window, notes = None, []
    if request.window is not None:
        window = parse_duration(request.window, "window", request.time, data.is_datetime)
    times = data.count_values("time")
    if request.is_backtest:
        cutoffs = choose_backtest_cutoffs(times, request, data.is_datetime)
        notes = describe_short_period(times, cutoffs, request)
    elif request.folds:
        cutoffs = choose_fold_cutoffs(times, request, gap)
    else:
        cutoffs = choose_holdout_cutoffs(times, request)
    return TimeIndex(cutoffs, gap, window), notes


def _assign_periods(plan: SplitPlan, time_index: TimeIndex) -> SplitPlan:
    request, cells, group = plan.request, plan.cells, plan.group
    rng = request.make_random_state()
    if request.folds or request.is_backtest:
        part_count = request.folds or 1 / request.test_size
        masks = make_temporal_folds(cells, group, request.folds or 1, part_count, rng)
    else:
        cutoff_count = len(time_index.cutoffs)
        masks = [make_temporal_holdout(cells, group, cutoff_count, request.test_size, rng)]
    notes = [*plan.notes, *messages.describe_temporal_split(request, cells)]
    return replace(plan, notes=notes, masks=masks)


def _link_groups(request: SplitRequest, cells: Cells) -> Array:
    if request.groups and all(key.max() == MISSING for key in cells.keys[: len(request.groups)]):
        raise HeldoutError(f"Cannot group by {request.groups[0]!r}: 0 rows have an id.")
    return link_codes(cells.keys) if cells.keys else np.full(len(cells.row_bucket), MISSING)
