"""Tracks a list of samples that a loop built from rows or windows, when it becomes an array.

A long loop is traced only at first. Its other items are assumed to continue the same periodic
pattern, provided that this pattern fits the data.
"""

import ast
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from heldout.code.catalogue import operations
from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import (
    NO_TAINTS,
    Lineage,
    ShiftTaint,
    Taints,
    drop_origins,
    filter_fit_taints,
)
from heldout.code.runtime.calls import CallPlan, TracedCall
from heldout.code.runtime.observer import PASS_LIMIT_REASON
from heldout.code.runtime.records import BatchTaint, CopyEvent
from heldout.code.runtime.resampling import mask_repeats
from heldout.code.runtime.row_identity import RowAlignment, RowIds, UntrackedTaint
from heldout.code.runtime.row_selection import UNTRACKED_ROWS_REASON
from heldout.code.runtime.slices import SliceTaint
from heldout.code.runtime.syntax_index import collect_names
from heldout.code.runtime.tracker import LineageTracker, create_source_state
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_shape
from heldout.code.runtime.windows import WindowSpans

_MIN_SAMPLES = 8
_MAX_PERIOD = 32
_MAX_ITEM_PARTS = 64


class TracedSample(NamedTuple):
    """Positions `start` to `stop` of the series of `origin`."""

    origin: SliceTaint
    start: int
    stop: int

    @property
    def series_key(self) -> tuple[int, int]:
        return int(self.origin.series.ids.ids[0]), self.origin.length


def plan_sample_list(tracker: LineageTracker, call: TracedCall) -> CallPlan | None:
    items = call.get_argument(0)
    if call.name not in operations.SAMPLE_CONSTRUCTORS or type(items) is not list:
        return None
    if len(items) < _MIN_SAMPLES or tracker.registry[items].rows:
        return None
    states = [_get_item_state(tracker, item) for item in items[:_MIN_SAMPLES]]
    if not all(states) or any(
        isinstance(taint, Evaluation | BatchTaint)
        for taint in states[0].taints  # type: ignore[union-attr]
    ):
        return None
    spans = {_locate_window(state) for state in states if state}
    is_window = None not in spans and len({span[1:] for span in spans if span}) > 1
    if not (
        is_window or all(state and state.axis is None and state.row_origin for state in states)
    ):
        return None
    if call.name == "vstack" and len(get_shape(items[0])) > 1:
        return None
    return CallPlan(partial(_track_sample_list, tracker, call, is_window), opaque=True)


def _get_item_state(tracker: LineageTracker, item: Any) -> ValueState | None:
    """Return the state of an array or number, or the joint state of a list or dict of them."""
    if (state := tracker.registry.get(item)) or type(item) not in (list, tuple, dict):
        return state
    parts = list(item.values() if type(item) is dict else item)[:_MAX_ITEM_PARTS]
    if not (states := list(filter(None, map(tracker.registry.get, parts)))):
        return None
    return ValueState.from_taints(NO_TAINTS.union(*(state.taints for state in states)))


def _locate_window(state: ValueState) -> TracedSample | None:
    """Return the slice whose rows the item holds or, failing that, the span of all its slices."""
    if not (slices := state.lineage.get_taints(SliceTaint)):
        return None
    size = state.rows.size if state.rows and state.axis is not None else None
    own = [taint for taint in slices if taint.stop - taint.start == size] or slices
    origin = min(own, key=lambda taint: taint.stop - taint.start)
    parts = [taint for taint in own if taint.loop is origin.loop and taint.length == origin.length]
    return TracedSample(origin, min(part.start for part in parts), max(part.stop for part in parts))


def _locate_row(state: ValueState) -> TracedSample | None:
    origin = state.row_origin if state.axis is None else None
    return TracedSample(origin, origin.start, origin.stop) if origin else None


def _track_sample_list(
    tracker: LineageTracker, call: TracedCall, is_window: bool, result: Any
) -> None:
    items, locate = call.args[0], _locate_window if is_window else _locate_row
    states = [_get_item_state(tracker, item) for item in items]
    traced = [(state, sample) for state in states if state and (sample := locate(state))]
    samples = _extrapolate_samples([locate(state) if state else None for state in states])
    taints = _get_sample_taints(traced, is_window)
    if samples is None or get_shape(result)[:1] != (len(items),):
        taints |= {UntrackedTaint(call.site, UNTRACKED_ROWS_REASON)}
        tracker.register(result, create_source_state(result, call.site, "untracked", taints))
        return
    series = samples[0].origin.series
    rows = _identify_samples(call, samples, is_window)
    histories = (sample.origin.series.lineage.history for _, sample in traced)
    history = tuple(dict.fromkeys(event for part in histories for event in part))
    lineage = Lineage(rows, taints, history=history)
    if len({(sample.series_key, sample.start) for sample in samples}) < len(samples):
        lineage = lineage.with_rows(rows, CopyEvent(call.site, "Copying rows", rows))
    if is_window and traced[1][1].start < traced[0][1].stop:
        spans = WindowSpans(
            call.site,
            rows,
            np.array([(sample.series_key[0], sample.start, sample.stop) for sample in samples]),
        )
        order = {ShiftTaint(call.site, "window", False)} if series.axis is not None else set()
        lineage = lineage.add_taints(frozenset({spans, *order}))
    tracker.register(result, ValueState(lineage, shuffled=series.shuffled and not is_window))
    if len(traced) < len(samples):
        _withdraw_pass_limits(tracker, samples[0].origin.loop)


def _extrapolate_samples(observed: Sequence[TracedSample | None]) -> list[TracedSample] | None:
    """Fill in the untraced items. Return None if no pattern fits the series."""
    samples: list[TracedSample] = []
    pattern = None
    for is_traced, group in groupby(observed, lambda sample: sample is not None):
        for sample in group:
            if sample is not None:
                if samples and sample.series_key != samples[-1].series_key:
                    pattern = _find_pattern(samples) or pattern
                samples.append(sample)
                continue
            if not is_traced:
                pattern, is_traced = _find_pattern(samples) or pattern, True
            if pattern is None:
                return None
            period, step = pattern
            origin, start, stop = samples[-period]
            if stop + step > origin.length:
                return None
            samples.append(TracedSample(origin, start + step, stop + step))
    return samples


def _find_pattern(samples: list[TracedSample]) -> tuple[int, int] | None:
    """Return the shortest period in items after which the last samples move by a constant step."""
    recent = samples[-2 * _MAX_PERIOD :]
    key = recent[-1].series_key
    same_series = next(groupby(reversed(recent), lambda sample: sample.series_key == key))[1]
    starts = np.array([sample.start for sample in same_series][::-1])
    for period in range(1, len(starts) // 2 + 1):
        steps = starts[period:] - starts[:-period]
        if steps[0] > 0 and (steps == steps[0]).all():
            return period, int(steps[0])
    return None


def _identify_samples(call: TracedCall, samples: list[TracedSample], is_window: bool) -> RowIds:
    """Return the id of each sample.

    A window of a table has the id of the row that follows it, which is the row that it forecasts.
    The first window of a single row has that row's id, and the others get new ids.
    """
    parts = []
    for _, group in groupby(samples, lambda sample: sample.series_key):
        members = list(group)
        ids = members[0].origin.series.ids
        positions = np.array([sample.stop if is_window else sample.start for sample in members])
        parts.append(ids.take(np.minimum(positions, ids.size - 1)))
    rows = RowIds.concatenate(parts)
    if samples[0].origin.series.axis is not None:
        return rows
    is_first = mask_repeats(rows.array) >= 0
    return rows.take_or_allocate(
        np.where(is_first, np.arange(rows.size), -1), "synthetic", call.site
    )


def _get_sample_taints(traced: list[tuple[ValueState, TracedSample]], is_window: bool) -> Taints:
    """Return the taints of the samples, without the statistics of each sample's own past."""
    shared = traced[0][0].taints & traced[-1][0].taints
    taints = set(shared)
    for state, sample in (*traced[:_MAX_PERIOD], traced[-1]):
        series = sample.origin.series
        past = series.ids.take(
            slice(sample.stop) if is_window else slice(sample.start, sample.stop)
        )
        future = series.ids - past
        for fit in filter_fit_taints(state.taints - shared):
            if is_window and fit.rows & future:
                taints.add(ShiftTaint(fit.site, fit.step, True))
            elif fit.rows - past:
                taints.add(fit)
    inherited = traced[0][1].origin.series.taints
    ignored = SliceTaint | RowAlignment | UntrackedTaint
    kept = frozenset(t for t in taints if t in inherited or not isinstance(t, ignored))
    return drop_origins(kept) if is_window else kept


def _withdraw_pass_limits(tracker: LineageTracker, loop: ast.AST | None) -> None:
    """The untraced passes of `loop`, and of the functions that it calls, are now accounted for."""
    if loop is None or not tracker.untracked_sites:
        return
    nodes, names = set(ast.walk(loop)), collect_names(loop)
    for site, reason in list(tracker.untracked_sites.items()):
        is_inside = site.node in nodes or getattr(site.node, "name", None) in names
        if is_inside and reason.startswith(PASS_LIMIT_REASON):
            del tracker.untracked_sites[site]
