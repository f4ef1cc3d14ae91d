"""Resolves the arguments that all builders share: their tables, keys and output names."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from heldout.core.errors import HeldoutError
from heldout.features.events import (
    ColumnNames,
    Duration,
    EventTable,
    Windows,
    flatten_keys,
    list_windows,
)
from heldout.keys.parsing import get_columns_to_read
from heldout.tables.loading import open_table


@dataclass(frozen=True)
class EventSource:
    """The parameters `events`, `event_time` and `event_group` of a builder."""

    events: Any = None
    time: str | None = None
    group: ColumnNames = None


def open_events(
    data: Any,
    source: EventSource,
    group: ColumnNames,
    time: str,
    window: Windows,
    delay: Duration | None,
    *,
    shared: ColumnNames = None,
    value: str | None = None,
) -> EventTable:
    """Open `data`, and its events if they are another table. Both hold the `shared` keys."""
    time, value = require_single_column(time), require_single_column(value)
    has_events = source.events is not None
    if not has_events and (source.time is not None or source.group is not None):
        raise HeldoutError("event_time and event_group need events=, which was not given.")
    columns = get_columns_to_read(flatten_keys(time, group, shared, None if has_events else value))
    table = members = EventTable(open_table(data, columns=columns), time, window, delay)
    event_group = group if source.group is None else source.group
    if has_events:
        event_time = time if source.time is None else require_single_column(source.time)
        columns = get_columns_to_read(flatten_keys(event_time, event_group, shared, value))
        engine = table.table.engine
        members = EventTable(
            open_table(source.events, engine=engine, columns=columns, source_name="events"),
            event_time,
        )
    if value is not None:
        members.select_value_column(value)
    if has_events:
        keys, event_keys = flatten_keys(group, shared), flatten_keys(event_group, shared)
        table.attach_events(members, keys, event_keys, "event")
    return table


def require_single_column(name: Any) -> Any:
    if isinstance(name, list | tuple):
        raise HeldoutError(f"Give one column here, not a list: {name!r}.")
    return name


def get_output_names(name: ColumnNames, window: Windows, *stems: str) -> list[str]:
    """Return `name` as a list, or the default name of each stem in each window."""
    defaults = [_format_name(stem, length) for length in list_windows(window) for stem in stems]
    names = [name] if isinstance(name, str) and name else list(name or defaults)
    if len(names) != len(defaults):
        raise HeldoutError(
            f"{len(defaults)} features need {len(defaults)} names, not {len(names)}."
        )
    return names


def _format_name(stem: str, window: Duration | None) -> str:
    if isinstance(window, timedelta):
        seconds = window.total_seconds()
        window = f"{seconds:.15g}s" if seconds % 86_400 else f"{window.days}d"
    return stem if window is None else f"{stem}_{str(window).replace(' ', '')}"
