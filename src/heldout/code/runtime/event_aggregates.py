"""`look-ahead`: a per-entity aggregate of an event table includes events after a row's time."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.code.checks.context import EvaluationContext
from heldout.code.checks.messages import build_evaluation_trace, describe_fit
from heldout.code.graph.lineage import FitTaint, Taint, Taints
from heldout.code.runtime.exemptions import PerGroupFitTaint
from heldout.code.runtime.row_identity import RowBitmap, RowIds, RowSource, get_sources
from heldout.core.report import Finding, Unchecked
from heldout.rules.look_ahead import LOOK_AHEAD


@dataclass(frozen=True, slots=True, eq=False)
class JoinedAggregate(Taint):
    """`statistic` was computed per `event_keys`, and joined to `rows` on `row_keys`."""

    statistic: FitTaint
    event_keys: tuple[str, ...]
    row_keys: tuple[str, ...]
    rows: RowBitmap


def find_joined_aggregates(taints: Taints, row_keys: Sequence[str], rows: RowIds) -> Taints:
    """Return a taint for each per-group statistic in `taints` that is joined to other rows."""
    keys: dict[FitTaint, set[str]] = {}
    for taint in taints:
        if type(taint) is PerGroupFitTaint:
            keys.setdefault(taint.fit_taint, set()).add(taint.key)
    return frozenset(
        JoinedAggregate(statistic, (*sorted(names),), (*sorted(row_keys),), RowBitmap(rows.bits))
        for statistic, names in keys.items()
        if get_sources(statistic.rows).isdisjoint(rows.bits)
    )


def check_event_aggregates(
    contexts: list[EvaluationContext], time_column: str | None
) -> Iterator[Finding | Unchecked]:
    checked = set()
    for context in contexts:
        used = context.train_rows | context.evaluation.rows
        for joined in context.fit.features.get_taints(JoinedAggregate):
            if joined not in checked and (
                result := _check_join(context, joined, used, time_column)
            ):
                yield result
            checked.add(joined)


def _check_join(
    context: EvaluationContext, joined: JoinedAggregate, used: Any, time_column: str | None
) -> Finding | Unchecked | None:
    events, rows, site = joined.statistic.rows, joined.rows & used, joined.statistic.site
    assert isinstance(events, RowBitmap)
    event_names, row_names = (_find_time_columns(part, time_column) for part in (events, rows))
    if not (event_names and row_names):
        return None
    keys = [_read_columns(events, joined.event_keys), _read_columns(rows, joined.row_keys)]
    event_times, row_times = _read_times(events, event_names), _read_times(rows, row_names)
    is_readable = event_times is not None and row_times is not None
    if not (is_readable and keys[0] and len(keys[0]) == len(keys[1])):
        reason = "The times of the events in this aggregate could not be compared with the rows'."
        return Unchecked(LOOK_AHEAD.id, reason, site.location)
    if not (count := _count_later_events(keys[0], event_times, keys[1], row_times)):
        return None
    is_certain = row_names == [time_column] and len(event_names) == 1
    return Finding(
        LOOK_AHEAD.id,
        "leak" if is_certain else "suspect",
        f"{describe_fit(joined.statistic)} includes events whose {' or '.join(event_names)} is "
        f"later than the row's {' and '.join(row_names)}, for {count:,} of {rows.count:,} rows.",
        "Aggregate only the events before each row's time, with `events=` in heldout.features.",
        columns=tuple(
            name for name, taints in context.fit.features.column_taints.items() if joined in taints
        ),
        rows=count,
        location=site.location,
        question=None if is_certain else f"Is {row_names[0]} the time of each prediction?",
        evidence=build_evaluation_trace(context, "aggregated here", site),
    )


def _find_time_columns(rows: RowBitmap, time_column: str | None) -> list[str]:
    source: RowSource | None = next(iter(rows.bits), None)
    if source is None:
        return []
    if time_column in source.columns:
        return [str(time_column)]
    return [name for name, column in source.columns.items() if _is_time_column(column)]


def _is_time_column(column: Any) -> bool:
    if str(column.dtype).lower().startswith("date"):
        return True
    first = np.asarray(column[:1]).tolist()
    is_text = bool(first) and type(first[0]) is str and first[0][4:5] == first[0][7:8] == "-"
    return is_text and _convert_times(np.asarray(first, object)) is not None


def _read_columns(rows: RowBitmap, names: Sequence[str]) -> list[NDArray[Any]]:
    """Return the values of `names` for `rows`; empty if a source lacks one of them."""
    if any(name not in source.columns for source in rows.bits for name in names):
        return []
    return [
        np.concatenate([np.asarray(s.columns[name])[rows.get_positions(s)] for s in rows.bits])
        for name in names
    ]


def _read_times(rows: RowBitmap, names: Sequence[str]) -> Any:
    """Return the latest of the columns `names` for each row, or None if one is not a time."""
    times = [_convert_times(column) for column in _read_columns(rows, names)]
    return np.fmax.reduce(times) if times and all(part is not None for part in times) else None


def _convert_times(values: NDArray[Any]) -> Any:
    """Return `values` as floats, with NaN for a missing time; None if they cannot be parsed."""
    if values.dtype.kind in "iuf":
        return values.astype(float)
    try:
        with warnings.catch_warnings(action="ignore"):
            is_text = values.dtype == object
            times = np.where(values == values, values, "NaT") if is_text else values
            times = times.astype("datetime64[us]")
    except (TypeError, ValueError):
        return None
    return np.where(np.isnat(times), np.nan, times.astype(np.int64))


def _count_later_events(
    event_keys: list[NDArray[Any]], event_times: Any, row_keys: list[NDArray[Any]], row_times: Any
) -> int:
    """Return the number of rows whose entity has an event after the row's time."""
    codes = np.zeros(len(event_times) + len(row_times), np.int64)
    for pair in zip(event_keys, row_keys, strict=True):
        values = np.concatenate(pair)
        values = values.astype(str) if values.dtype == object else values
        distinct, inverse = np.unique(values, return_inverse=True)
        codes = np.unique(codes * len(distinct) + inverse, return_inverse=True)[1]
    latest = np.full(codes.max() + 1, np.nan)
    np.fmax.at(latest, codes[: len(event_times)], event_times)
    return int((latest[codes[len(event_times) :]] > row_times).sum())
