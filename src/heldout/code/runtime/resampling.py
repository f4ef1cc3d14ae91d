"""Tracks oversamplers and undersamplers."""

from typing import Any

import numpy as np

from heldout.code import graph
from heldout.code.graph.lineage import FitTaint
from heldout.code.runtime.calls import Arguments, TracedCall
from heldout.code.runtime.introspection import infer_entry
from heldout.code.runtime.row_identity import Positions, drop_row_order
from heldout.code.runtime.row_matching import match_by_value
from heldout.code.runtime.row_selection import create_untracked_state
from heldout.code.runtime.score_impact import TransformChain
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_column_names


def track_resampling(
    tracker: LineageTracker, call: TracedCall, arguments: Arguments, data: ValueState, result: Any
) -> None:
    raw_features, entry = arguments.get("features"), infer_entry(call.owner, True)
    if (positions := getattr(call.owner, "sample_indices_", None)) is None:
        positions = match_by_value(raw_features, result[0])
    if positions is None:
        tracker.register(result[0], create_untracked_state(call, result[0]))
        return
    rows = data.ids.take_or_allocate(mask_repeats(positions), "synthetic", call.site)
    target = tracker.get_table_state(arguments.get("target"), call.site) or ValueState()
    parts = [part.with_rows(rows) for part in (data.lineage, target.lineage)]
    if entry.role != "undersampler":
        parts = graph.apply_resampling(call.site, entry.name, parts, rows)
    elif "filters-by-label" in entry.traits and (inspected := drop_row_order(data.lineage).rows):
        taint = FitTaint(call.site, entry.name, "labels", inspected)
        parts[0] = parts[0].add_taints(frozenset({taint}))
    tracker.retain_matrix(raw_features, data)
    chain = data.transform_chain or TransformChain.start(tracker, raw_features, data)
    chain = chain and chain.append_step(call.owner, call.site)
    names = get_column_names(raw_features) or data.names
    tracker.register(result[0], ValueState(parts[0], names=names, transform_chain=chain))
    tracker.register(result[1], ValueState(parts[1]))


def mask_repeats(positions: Positions) -> Positions:
    """Replace each repeated position with -1, so that a duplicate gets a new row id."""
    masked = np.full(len(positions), -1)
    values, first_indices = np.unique(positions, return_index=True)
    masked[first_indices] = values
    return masked
