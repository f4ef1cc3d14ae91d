"""The example rows and plot data that findings show."""

from collections.abc import Sequence

import narwhals as nw
import numpy as np

from heldout.checks.context import CheckContext
from heldout.core.evidence import (
    Crosstab,
    ExampleRows,
    GroupAllocation,
    GroupSample,
    ScatterSample,
    Timeline,
)
from heldout.keys.group import GroupKey
from heldout.keys.partitions import KEY
from heldout.keys.time import TimeKey
from heldout.profiling.column import ColumnProfile, format_cell
from heldout.profiling.key_values import encode_group_key, format_group_id, profile_time_key
from heldout.profiling.sample import fetch_rows
from heldout.profiling.target import assign_bins
from heldout.tables.engines.base import Array, Frame
from heldout.tables.table import ROW

_MAX_GROUPS = 8
_MAX_ROWS_PER_GROUP = 8
_MAX_TIME_BINS = 30
_MAX_SCATTER_POINTS = 300
_MAX_CROSSTAB_BINS = 8
_MAX_EXAMPLE_COLUMNS = 14


def build_example_pairs(
    context: CheckContext, offending_rows: Frame, columns: Sequence[str]
) -> ExampleRows:
    """`offending_rows` has ROW and, in KEY, the row that it duplicates."""
    links = offending_rows.select(KEY, ROW).filter(nw.col(ROW) != nw.col(KEY))
    rows = np.array(context.fetch_first_rows(links, 3), np.int64).reshape(-1)
    compared = list(dict.fromkeys(columns))
    names = [*compared[:_MAX_EXAMPLE_COLUMNS], *filter(None, [context.target])]
    caption = "Example pairs"
    if len(compared) > _MAX_EXAMPLE_COLUMNS:
        caption += f" ({_MAX_EXAMPLE_COLUMNS} of {len(compared):,} columns)"
    values = fetch_rows(context.table, rows, names)
    cells = (
        (context.format_row_number(row), *(format_cell(values[n][i]) for n in names))
        for i, row in enumerate(rows.tolist())
    )
    return ExampleRows(caption, ("row", *names), tuple(cells), paired=True)


def build_group_allocation(context: CheckContext, key: GroupKey) -> tuple[GroupAllocation, ...]:
    if context.target is None:
        return ()
    codes, is_test = encode_group_key(key, context.sample), context.test_mask
    row_counts = np.bincount(codes + 1)[1:]
    test_counts = np.bincount(codes + 1, is_test)[1:]
    first_seen = codes[np.sort(np.unique(codes, return_index=True)[1])]
    groups = [code for code in first_seen[first_seen >= 0] if row_counts[code] > 1]
    groups.sort(key=lambda code: not 0 < test_counts[code] < row_counts[code])
    selected = sorted(groups[:_MAX_GROUPS])
    numbers = [c for c in context.measurements if c.is_number and c.name not in key.columns]
    value = context.target_profile.column
    if context.target_profile.is_categorical:
        value = max(numbers, key=lambda column: column.distinct_count, default=value)
    group_samples = []
    for index, code in enumerate(selected):
        members = np.flatnonzero((codes == code) & ~np.isnan(value.numbers))
        # Always include the group's first test row and first training row.
        first_indices = np.unique(is_test[members], return_index=True)[1]
        members = np.array(list(dict.fromkeys([*members[first_indices], *members])), int)
        members = members[:_MAX_ROWS_PER_GROUP]
        members = members[np.argsort(context.sample.rows[members])]
        if len(members):
            points = tuple(value.numbers[members].tolist()), tuple(is_test[members].tolist())
            is_test_group = index >= len(selected) - max(1, len(selected) // 3)
            label = format_group_id(key, context.sample, members[0])
            group_samples.append(GroupSample(label, *points, is_test_group))
    allocation = GroupAllocation(key.name, value.name, tuple(group_samples))
    return (allocation,) if len(group_samples) > 1 else ()


def build_timeline(context: CheckContext, time_key: TimeKey) -> tuple[Timeline, ...]:
    time = profile_time_key(time_key, context.sample)
    if time.distinct_count < 2:
        return ()
    order = np.flatnonzero(~time.missing)[np.argsort(time.finite_values)]
    bin_count = min(_MAX_TIME_BINS, time.distinct_count)
    # A composite key is only ordinal, so its distinct values are spaced evenly.
    times = (time.codes if len(time_key.columns) > 1 else time.numbers)[order]
    scaled_times = (times - times[0]) / np.ptp(times)
    bins = np.minimum(scaled_times * bin_count, bin_count - 1).astype(int)
    is_train = ~context.test_mask
    if context.split:
        is_train = np.isin(context.sample.parts, context.split.folds[0][0])
    counts = [np.bincount(bins, side[order], bin_count) for side in (is_train, context.test_mask)]
    train, test = map(
        tuple, np.round(np.array(counts) / context.sample.fraction).astype(int).tolist()
    )
    starts = order[np.searchsorted(bins, np.arange(bin_count))]
    labels = tuple(_format_time(context, time_key, row) for row in starts)
    return (Timeline(time_key.name, labels, train, test),)


def build_target_relation(context: CheckContext, column: ColumnProfile) -> ScatterSample | Crosstab:
    target, is_categorical = context.target_profile.column, context.target_profile.is_categorical
    is_continuous = column.is_number and column.distinct_count > 4
    if is_continuous and not is_categorical and not column.missing.any():
        points = np.column_stack([column.numbers, target.numbers])[:_MAX_SCATTER_POINTS]
        return ScatterSample(column.name, target.name, tuple((x, y) for x, y in points.tolist()))
    values, rows = _bin_with_labels(column, column.is_text)
    outcomes, columns = _bin_with_labels(target, is_categorical)
    counts = np.zeros((len(values), len(outcomes)), int)
    np.add.at(counts, (rows, columns), 1)
    return Crosstab(column.name, target.name, values, outcomes, tuple(map(tuple, counts.tolist())))


def _bin_with_labels(column: ColumnProfile, by_value: bool) -> tuple[tuple[str, ...], Array]:
    """Return labels for a few ranges or frequent values, and each row's index into them."""
    if by_value:
        frequent_codes = np.argsort(-column.counts, kind="stable")[:_MAX_CROSSTAB_BINS]
        bins = np.where(
            np.isin(column.codes, frequent_codes) | column.missing, column.codes, len(column.counts)
        )
    else:
        bins = assign_bins(column, _MAX_CROSSTAB_BINS)
    indices = np.unique(bins, return_inverse=True)[1]
    labels = []
    for index in range(indices.max() + 1):
        rows = np.flatnonzero(indices == index)
        low, high = (
            column.format_value(rows[select(column.codes[rows])])
            for select in (np.argmin, np.argmax)
        )
        labels.append(low if low == high else "other" if by_value else f"{low} to {high}")
    return tuple(labels), indices


def _format_time(context: CheckContext, time_key: TimeKey, row: int) -> str:
    parts = context.sample.get_columns(time_key.columns)
    if time_key.epoch_unit:
        return format_cell(np.datetime64(int(parts[0].numbers[row] / time_key.epoch_unit), "s"))
    return "-".join(part.format_value(row).zfill(2 * bool(parts[1:])) for part in parts[:3])
