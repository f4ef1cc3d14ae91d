"""Panel structure: an entity has one row for each value of a time or of a counter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heldout.profiling import column_names
from heldout.profiling.column import ColumnProfile
from heldout.profiling.thresholds import MIN_GROUPS_ID

_OCCASION_WORDS = frozenset(
    {"age", "days", "weeks", "months", "visit", "wave", "round", "occasion"}
)
_MAX_INDEXES = 6
# With fewer pairs expected to share both values, none doing so can be chance.
_MIN_EXPECTED_COLLISIONS = 8


@dataclass(frozen=True)
class Panel:
    """`entities` are columns with one row per time or count. `counters` number their rows.

    `timed_entities` are those with an index that is a time, and so can have lagged features.
    """

    entities: frozenset[str]
    counters: frozenset[str]
    timed_entities: frozenset[str]


def find_panel(columns: Sequence[ColumnProfile], times: Sequence[ColumnProfile]) -> Panel:
    """`times` are further indexes, such as calendar parts combined."""
    named = [column for column in columns if _is_time_like(column)]
    counters = [column for column in columns if _has_counter_frequencies(column)]
    indexes = {c.name: c for c in (*times, *named, *counters) if c.collision_probability}
    candidates = [c for c in columns if c not in named and _can_be_entity(c)]
    pairs = [
        (entity, index)
        for index in list(indexes.values())[:_MAX_INDEXES]
        for entity in candidates
        if are_jointly_unique(entity, index)
    ]
    counter_names = frozenset(index.name for _, index in pairs if index in counters)
    entities = frozenset(entity.name for entity, _ in pairs) - counter_names
    time_names = {column.name for column in (*times, *named)}
    timed_entities = {entity.name for entity, index in pairs if index.name in time_names}
    return Panel(entities, counter_names, entities & timed_entities)


def are_jointly_unique(first: ColumnProfile, second: ColumnProfile) -> bool:
    """Whether almost no two rows share both values, although independent columns often would."""
    row_count = len(first.codes)
    expected = first.collision_probability * second.collision_probability * row_count**2 / 2
    if expected < _MIN_EXPECTED_COLLISIONS or first.counts.max() > 1.1 * len(second.counts):
        return False
    repeat_count = row_count - len(np.unique(first.codes * len(second.counts) + second.codes))
    return repeat_count <= 0.02 * min(expected, row_count)


def _is_time_like(column: ColumnProfile) -> bool:
    name = column.name
    return (
        column.is_date
        or column_names.is_time_name(name)
        or column_names.is_calendar_part_name(name)
        or _OCCASION_WORDS.issuperset(column_names.split_words(name) or [""])
    )


def _can_be_entity(column: ColumnProfile) -> bool:
    return bool(
        MIN_GROUPS_ID <= column.distinct_count <= 0.6 * len(column.codes)
        and (column.is_text or column.is_integer)
        and np.mean(column.counts[column.codes] > 1) > 0.8
    )


def _has_counter_frequencies(column: ColumnProfile) -> bool:
    """Whether values count from 0 or 1, and become rarer as entities run out of rows."""
    if not 3 <= column.distinct_count <= len(column.codes) / 2 or not column.is_integer:
        return False
    counts = column.counts[: column.distinct_count]
    # In a sample, the frequencies decrease only up to sampling noise.
    is_decreasing = (np.diff(counts) <= 4 * np.sqrt(counts[1:])).all()
    is_decreasing &= counts[0] + 3 * np.sqrt(counts[0]) >= counts.max()
    first, second = np.unique(column.finite_values)[:2]
    is_dense = first in (0, 1) and second == first + 1
    return bool(is_dense and is_decreasing and counts[0] > 3 * counts[-1])
