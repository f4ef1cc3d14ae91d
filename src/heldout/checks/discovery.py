"""Analyses that several checks share. Each runs at most once, on first use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np

from heldout.checks.contents import is_group_candidate
from heldout.checks.context import CheckContext
from heldout.checks.group_discovery import (
    Grouping,
    choose_groupings,
    find_groupings,
    link_groupings,
    profile_declared_key,
)
from heldout.checks.reused_ids import resolve_reused_ids
from heldout.checks.target_leak.detection import find_leak_signals
from heldout.checks.target_leak.search import LeakSearch, LeakSignal
from heldout.checks.temporal_dependence import (
    TimeEffect,
    assign_periods,
    get_time_priority,
    is_time_series,
    select_time_key,
)
from heldout.core.progress import report_progress
from heldout.core.report import Scores
from heldout.keys.coordinates import CoordinateKey
from heldout.keys.group import GroupKey
from heldout.keys.time import TimeKey
from heldout.profiling.column import ColumnProfile
from heldout.profiling.column_names import is_calendar_part_name
from heldout.profiling.coordinate_detection import find_coordinate_candidates
from heldout.profiling.embedded_ids import resolve_group_key
from heldout.profiling.group_candidates import generate_id_keys, generate_value_keys
from heldout.profiling.key_values import encode_group_key, profile_time_key
from heldout.profiling.panel import Panel, find_panel
from heldout.profiling.time_detection import find_time_candidates, is_event_time
from heldout.similarity.exact import ExactDuplicates, find_exact_duplicates
from heldout.similarity.near import PairExclusion
from heldout.similarity.text.matcher import ContainmentMatcher

MIN_DISCOVERY_ROWS = 30


@dataclass(frozen=True)
class TableStructure:
    """The declared and discovered keys. `time_effect` is None unless `time_key` was discovered."""

    groupings: Sequence[Grouping]
    time_key: TimeKey | None
    time_effect: TimeEffect | None = None


@dataclass(eq=False)
class Discovery:
    """Finds duplicates, then target leaks, then keys; each is removed before the next search.

    `group_keys` and `time_key` are the declared keys. `scores` is set after the ablation.
    """

    context: CheckContext
    group_keys: Sequence[GroupKey]
    time_key: TimeKey | None
    deduplicate: bool
    scores: Scores | None = None
    finds_containment: bool = False

    @cached_property
    def duplicates(self) -> ExactDuplicates:
        report_progress("Comparing rows")
        context = self.context
        keys = {
            key.columns[0]
            for key in (*self.group_keys, self.time_key)
            if key and len(key.columns) == 1
        }
        return find_exact_duplicates(
            context.table,
            context.sample,
            context.row_columns,
            context.row_count,
            keys=keys,
            folds=context.split,
            target=context.target,
        )

    @cached_property
    def containment_matcher(self) -> ContainmentMatcher | None:
        """None without a split or a text column, or if `text-contamination` is not selected."""
        context = self.context
        if not (self.finds_containment and context.split and context.text_columns):
            return None
        return ContainmentMatcher(context.table, context.text_columns, context.split)

    @cached_property
    def deduplicated_context(self) -> CheckContext:
        """Duplicates in the sample would make every column look like a group key."""
        context = self.context
        if not (self.deduplicate and self.duplicates.significance.row_count):
            return context
        sample = context.sample.drop_duplicates(
            [*self.duplicates.columns, *filter(None, [context.target])]
        )
        return replace(context, sample=sample)

    @cached_property
    def target_leaks(self) -> tuple[list[LeakSignal], CheckContext]:
        """The leak signals, and the context without the leaking columns."""
        context = self.deduplicated_context
        if context.target is None:
            return [], context
        report_progress("Looking for target leakage")
        keys = (*self.group_keys, *self.id_candidates)
        dates = [
            key
            for key in self._time_candidates
            if not key.is_inferred_from_name or is_calendar_part_name(key.name)
        ]
        time_key = min(dates, key=lambda key: key.is_inferred_from_name, default=None)
        time = profile_time_key(time_key, context.sample) if time_key else None
        id_codes = [encode_group_key(key, context.sample) for key in keys]
        return find_leak_signals(LeakSearch(context, id_codes, time))

    @property
    def clean_context(self) -> CheckContext:
        """The context without duplicates and target leaks."""
        return self.target_leaks[1]

    @property
    def time_candidates(self) -> list[TimeKey]:
        columns = set(self.clean_context.columns)
        return [key for key in self._time_candidates if columns.issuperset(key.columns)]

    @cached_property
    def structure(self) -> TableStructure:
        """Searches for ids, then for time across different ids, then for groups with no id."""
        context, time_key, time_effect = self.clean_context, self.time_key, None
        report_progress("Looking for groups and time")
        groupings = [profile_declared_key(context, self._resolve_key(k)) for k in self.group_keys]
        if len(context.sample) < MIN_DISCOVERY_ROWS or context.target is None:
            return TableStructure(groupings, time_key)
        available = set(context.columns).difference(*(key.columns for key in self.group_keys))
        id_keys = [key for key in self.id_candidates if available.issuperset(key.columns)]
        groupings += find_groupings(
            context, id_keys, groupings, None, True, self.panel.timed_entities
        )
        groupings = resolve_reused_ids(context, id_keys, groupings)
        if not time_key:
            codes = link_groupings(context, groupings)
            selected = select_time_key(context, self.time_candidates, codes)
            # Rows of an allowed group stay on both sides, where they inform each other too.
            separated = [g for g in groupings if context.allowed.isdisjoint(g.key.columns)]
            if not selected and len(separated) < len(groupings):
                codes = link_groupings(context, separated)
                selected = select_time_key(context, self.event_times, codes)
            time_key, time_effect = selected or (None, None)
        if not self.group_keys:
            unnamed = self._find_groupings_by_value(time_key, allow_composite=not groupings)
            groupings = choose_groupings(groupings, unnamed)
        return TableStructure(groupings, time_key, time_effect)

    @cached_property
    def event_times(self) -> list[TimeKey]:
        """The candidates that say when each row happened, the most plausible first."""
        sample = self.clean_context.sample
        entities = [None, *(sample[name].codes for name in sorted(self.panel.entities))]
        keys = (
            key
            for key in self.time_candidates
            if any(is_event_time(key, profile_time_key(key, sample), codes) for codes in entities)
        )
        return sorted(keys, key=lambda key: (-get_time_priority(key), key.name))

    @cached_property
    def coordinate_candidates(self) -> tuple[list[CoordinateKey], list[CoordinateKey]]:
        """The declared or discovered coordinates in degrees, and those in other units."""
        if declared := self.context.coordinates:
            return [declared], []
        return find_coordinate_candidates(self._varying_columns)

    @cached_property
    def pair_exclusions(self) -> list[PairExclusion]:
        """Pairs of rows that are similar because they share a group or are adjacent in time."""
        context, time_key = self.clean_context, self.structure.time_key
        exclusions = [
            PairExclusion(g.key.to_frame(context.table)) for g in self.structure.groupings
        ]
        if time_key and is_time_series(time_key, context):
            time = profile_time_key(time_key, context.sample)
            window = float(np.ptp(time.finite_values)) / 10
            max_distance = timedelta(microseconds=window) if time.is_date else window
            exclusions.append(PairExclusion(time_key.to_frame(context.table), max_distance))
        return exclusions

    @property
    def _varying_columns(self) -> list[ColumnProfile]:
        context = self.deduplicated_context
        return [column for column in context.sample.get_columns(context.columns) if column.varies]

    @cached_property
    def _time_candidates(self) -> list[TimeKey]:
        return [self.time_key] if self.time_key else [*find_time_candidates(self._varying_columns)]

    @cached_property
    def panel(self) -> Panel:
        sample = self.deduplicated_context.sample
        times = [profile_time_key(key, sample) for key in self._time_candidates]
        return find_panel(self._varying_columns, times)

    @cached_property
    def id_candidates(self) -> list[GroupKey]:
        time_keys = (key for key in self._time_candidates if not key.is_inferred_from_name)
        excluded = self.panel.counters.union(*(key.columns for key in time_keys))
        columns = [column for column in self._varying_columns if column.name not in excluded]
        entities = (GroupKey((c.name,)) for c in columns if c.name in self.panel.entities)
        keys = dict.fromkeys([*generate_id_keys(columns), *entities])
        return [key for key in keys if is_group_candidate(self.deduplicated_context, key)]

    def _resolve_key(self, key: GroupKey) -> GroupKey:
        """Replace a declared column that is unique in every row by the id inside its text."""
        context = self.clean_context
        embedded = [k for k in self.id_candidates if k.columns == key.columns and k.strip_patterns]
        if not embedded or context.sample[key.columns[0]].collision_probability > 0:
            return key
        if context.target is None:
            return resolve_group_key(context.table, key.name)
        groupings = find_groupings(context, embedded, (), None, are_ids=True)
        return groupings[0].key if groupings else key

    def _find_groupings_by_value(
        self, time_key: TimeKey | None, allow_composite: bool
    ) -> list[Grouping]:
        context = self.clean_context
        excluded = self.panel.counters.union(*(key.columns for key in self.time_candidates))
        columns = [
            column
            for column in context.sample.get_columns(context.columns)
            if not (column.is_date or column.name in excluded or is_calendar_part_name(column.name))
        ]
        # Rows that share a latitude or a location are the spatial check's concern.
        coordinates = {name for key in self.coordinate_candidates[0] for name in key.columns}
        ignored = coordinates.union(filter(context.table.has_digests, context.columns))
        columns = [column for column in columns if column.name not in ignored]
        periods = (
            assign_periods(profile_time_key(time_key, context.sample), 10) if time_key else None
        )
        candidates = generate_value_keys(context.sample, columns, allow_composite)
        keys = (key for key in candidates if key not in self.id_candidates)
        return find_groupings(context, keys, (), periods, are_ids=False)
