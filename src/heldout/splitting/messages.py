"""The notes on a split, and the error messages for one that is impossible."""

from collections.abc import Iterator, Sequence

import numpy as np

from heldout.core.text import format_count, format_distance
from heldout.keys.factorize import MISSING, Array
from heldout.splitting.balancing import UnitCounts
from heldout.splitting.blocks import SpatialBlocks
from heldout.splitting.inputs import Cells
from heldout.splitting.request import SplitRequest
from heldout.splitting.temporal import TrainTestMasks


def find_unused_cells(masks: Sequence[TrainTestMasks]) -> Array:
    return ~np.logical_or.reduce([train | test for train, test in masks])


def describe_too_few_units(request: SplitRequest, cells: Cells, unit_count: int) -> str:
    units = format_count(unit_count, _get_unit_noun(request, "group" if cells.keys else "row"))
    message = f"Cannot make {request.description} from {units}."
    if len(cells.keys) > 1:
        return f"{message} Rows that share any key, even through other rows, are one group."
    return message


def describe_empty_fold(
    request: SplitRequest, cells: Cells, group: Array, index: int, is_train: Array
) -> str:
    subject = f"Fold {index + 1} of {request.folds}" if request.folds else "The split"
    rows = format_count(cells.count_rows(np.ones_like(is_train)), "row")
    if request.is_backtest and not np.any(cells.period == index + 1):
        return f"{subject} would have 0 test rows: no {request.time!r} lies within its horizon."
    if is_train.any():
        groups = format_count(
            int(group.max()) + 1, "spatial block" if request.coordinates else "group"
        )
        return (
            f"{subject} would have 0 test rows: with {rows} in {groups}, "
            "no group is left to train on once a later one is held out."
        )
    limits = _describe_training_limits(request) or "keeping groups and blocks on one side"
    return f"{subject} would have 0 training rows: {limits} leaves none of the {rows}."


def describe_ids(request: SplitRequest, cells: Cells) -> Iterator[str]:
    for name, codes in zip(request.groups, cells.keys, strict=False):
        if missing_count := cells.count_rows(codes == MISSING):
            yield (
                f"{name!r} is missing in {format_count(missing_count, 'row')}. A missing id links "
                "nothing: a row with no id is a group of its own."
            )
        if cells.count_rows(codes != MISSING) == codes.max() + 1 > 1:
            yield (
                f"No two rows share a value of {name!r}, so it keeps nothing together. If a part "
                "of its text names the entity, put that part in a column and group by it."
            )


def describe_sizes(
    request: SplitRequest, counts: UnitCounts, part: Array, shares: Array
) -> Iterator[str]:
    sizes, largest = np.bincount(part, counts.unit_sizes), int(counts.unit_sizes.max())
    if largest > 1 and np.abs(sizes / (shares * sizes.sum()) - 1).max() > 0.5:
        yield (
            f"The largest {_get_unit_noun(request, 'group')} holds {largest:,} of "
            f"{sizes.sum():,.0f} rows and stays whole, "
            f"so the parts have from {sizes.min():,.0f} to {sizes.max():,.0f} rows."
        )


def describe_classes(
    request: SplitRequest, cells: Cells, counts: UnitCounts, part: Array
) -> Iterator[str]:
    if cells.stratum is None:
        return
    if missing_count := cells.count_rows(cells.stratum == MISSING):
        rows = format_count(missing_count, "row")
        yield f"The label is missing in {rows}, which are stratified as one more class."
    part_count = request.folds or 2
    is_rare = (counts.sum_by_bin(np.arange(len(part)), part, part_count) == 0).any(axis=0)
    is_rare[0] &= not missing_count
    if is_rare.any():
        min_units = int(np.bincount(counts.stratum)[is_rare].min())
        yield (
            f"{is_rare.sum():,} of {len(is_rare):,} classes are not in all {part_count} parts; "
            f"the rarest is in {format_count(min_units, _get_unit_noun(request, 'row'))}."
        )


def describe_temporal_split(request: SplitRequest, cells: Cells) -> Iterator[str]:
    assert cells.period is not None
    lacks_time = cells.period == MISSING
    if count := cells.count_rows(lacks_time):
        rows = format_count(count, "row")
        yield f"{request.time!r} is missing in {rows}, left out of every part."
    if count := cells.count_rows((cells.first_train_cutoff == MISSING) & ~lacks_time):
        yield (
            f"{request.label_end!r} is missing in {format_count(count, 'row')}, never trained on: "
            "the label may not be known yet."
        )
    if not (request.groups or request.coordinates):
        if cells.stratum is not None:
            yield "Time alone determines each row's part, so stratify has no effect."
        if request.is_backtest and request.test_size != SplitRequest.test_size:
            yield "The cutoff or horizon determines the test rows, so test_size has no effect."


def describe_unused_rows(
    request: SplitRequest, cells: Cells, group: Array, masks: list[TrainTestMasks]
) -> Iterator[str]:
    is_unused = find_unused_cells(masks)
    if cells.location is not None and (count := cells.count_rows(cells.location == MISSING)):
        yield f"A coordinate is missing in {format_count(count, 'row')}, left out of every part."
    for key in (cells.period, cells.location):
        if key is not None:
            is_unused &= key != MISSING
    if count := cells.count_rows(is_unused):
        causes = [limits] if (limits := _describe_training_limits(request)) else []
        if cells.period is not None and cells.period.max() > len(masks) and request.is_backtest:
            causes.append(f"the horizon of {request.horizon}")
        if request.time is not None and group.max() != MISSING:
            units = f"{_get_unit_noun(request, 'duplicate')}s"
            causes.append(f"keeping {units} on one side of a cutoff")
        elif request.time is None and cells.keys:
            causes.append("keeping groups and spatial blocks on one side")
        total = cells.count_rows(np.ones_like(is_unused))
        yield (
            f"{count:,} of {total:,} rows ({count / total:.1%}) are unused, "
            f"because of {' and '.join(causes)}."
        )


def describe_blocks(blocks: SpatialBlocks) -> str:
    description = format_count(blocks.count, "spatial block")
    if blocks.width:
        description += f", typically {format_distance(blocks.width)} wide"
    if blocks.autocorrelation_range == np.inf:
        return f"{description}. The autocorrelation is unknown, so the blocks are large."
    if not blocks.autocorrelation_range:
        return f"{description}. No spatial autocorrelation was found, so the blocks are small."
    return (
        f"{description}. Autocorrelation reaches {format_distance(blocks.autocorrelation_range)}."
    )


def _get_unit_noun(request: SplitRequest, default: str) -> str:
    return "spatial block" if request.coordinates else "group" if request.groups else default


def _describe_training_limits(request: SplitRequest) -> str:
    limits = {
        f"the gap of {request.gap}": request.gap,
        f"the window of {request.window}": request.window,
        f"purging by {request.label_end!r}": request.label_end,
        f"the buffer of {request.buffer}": request.buffer,
    }
    return " with ".join(text for text, value in limits.items() if value is not None)
