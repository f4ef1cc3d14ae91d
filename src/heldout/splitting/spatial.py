"""Spatial splits: blocks act as groups, and a buffer removes training rows near test rows."""

from collections.abc import Iterable, Iterator

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.components import link_codes
from heldout.keys.distances import LocationIndex
from heldout.keys.factorize import MISSING, Array, factorize_sorted
from heldout.profiling.autocorrelation import LocationSample, estimate_autocorrelation_range
from heldout.splitting.blocks import SpatialBlocks, assign_blocks
from heldout.splitting.inputs import Cells, SplitInput
from heldout.splitting.request import SplitRequest
from heldout.splitting.temporal import TrainTestMasks

_MAX_HOLDOUT_PARTS = 20


def build_blocks(request: SplitRequest, data: SplitInput, cells: Cells) -> SpatialBlocks | None:
    if cells.location is None:
        return None
    if cells.location.max() == MISSING:
        raise HeldoutError(f"No row has both of the coordinates {list(request.coordinates)}.")
    sample = LocationSample.from_locations(cells.location)
    metres = estimate_autocorrelation_range(sample, data.average_by_location(sample))
    return assign_blocks(
        cells.location,
        cells.row_counts,
        sample,
        metres,
        request.buffer_metres,
        count_parts(request),
    )


def count_parts(request: SplitRequest) -> float:
    """Return how many times the smallest part fits into the table."""
    smaller_share = min(request.test_size, 1 - request.test_size)
    return request.folds or min(round(1 / smaller_share, 6), _MAX_HOLDOUT_PARTS)


def merge_blocks_with_groups(
    block: Array, group: Array, row_counts: Array | None, part_count: float
) -> tuple[Array, Array]:
    """Return each cell's unit of assignment, and the unit that owns the cell's block.

    Blocks that share a group are linked. If that makes a unit larger than a part, as mobile groups
    do, each group joins the block with most of its rows, and the two arrays differ elsewhere.
    """
    if group.max() == MISSING:
        return block, block
    linked = link_codes([block, group])
    sizes = np.bincount(linked + 1, row_counts)[1:]
    largest_block = np.bincount(block + 1, row_counts)[1:].max()
    if sizes.max() <= max(sizes.sum() / part_count, largest_block):
        return linked, linked
    is_member = (group != MISSING) & (block != MISSING)
    block_count = int(block.max()) + 1
    pairs, codes = np.unique(group[is_member] * block_count + block[is_member], return_inverse=True)
    pair_sizes = np.bincount(codes, None if row_counts is None else row_counts[is_member])
    pair_group, pair_block = np.divmod(pairs[np.argsort(pair_sizes, kind="stable")], block_count)
    _, last = np.unique(pair_group[::-1], return_index=True)
    home = np.full(int(group.max()) + 2, MISSING)
    home[pair_group[::-1][last]] = pair_block[::-1][last]
    unit = np.where(group == MISSING, block, home[group])
    unit_codes = factorize_sorted(np.ma.masked_equal(unit, MISSING))
    owner = np.full(block_count + 1, MISSING)
    owner[unit] = unit_codes
    return unit_codes, owner[block]


def separate_sides(
    masks: Iterable[TrainTestMasks],
    location: Array,
    unit: Array,
    owner: Array,
    buffer: float | None,
) -> Iterator[TrainTestMasks]:
    """Remove cells without a location, in a block of the other side, or within `buffer` metres."""
    index, is_located = LocationIndex(location) if buffer else None, location != MISSING
    for train, test in masks:
        is_test_unit = np.zeros(int(max(unit.max(), owner.max())) + 2, dtype=bool)
        is_test_unit[unit[test & is_located]] = True
        is_test_block = is_test_unit[owner]
        train, test = train & is_located & ~is_test_block, test & is_located & is_test_block
        if index and buffer and test.any():
            train &= ~index.find_buffered_rows(train, test, buffer)
        yield train, test
