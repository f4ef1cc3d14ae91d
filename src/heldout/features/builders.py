"""Point-in-time features computed from the earlier rows of a table, or of an event table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError, suggest_name
from heldout.features.arguments import (
    EventSource,
    get_output_names,
    open_events,
)
from heldout.features.events import (
    TIME,
    VALUE,
    ColumnNames,
    Duration,
    EntityBatch,
    Windows,
)
from heldout.features.statistics import STATISTICS, divide_or_nan
from heldout.features.windows import Array


def event_count(
    data: Any,
    *,
    group: ColumnNames,
    time: str,
    window: Windows = None,
    delay: Duration | None = None,
    name: ColumnNames = None,
    events: Any = None,
    event_time: str | None = None,
    event_group: ColumnNames = None,
) -> Any:
    """Add the number of the entity's earlier rows.

    Parameters
    ----------
    data : table or path
        A pandas, Polars, PyArrow, DuckDB or Spark table, or a dict of arrays.
    group : str, list of str or None
        The columns that together identify the entity ("a+b" or a list); None for all rows.
    time : str
        The time column, or calendar parts such as "year+month", which allow no durations.
    window : str, timedelta, float or list of them, optional
        The look-back period, such as "7d"; a number for numeric times. By default, unbounded.
        A list gives one column per window.
    delay : str, timedelta or float, optional
        The time until a row becomes known.
    name : str or list of str, optional
        The names of the new columns.
    events : table or path, optional
        The table whose earlier rows are aggregated for each row of `data`. By default, `data`.
    event_time, event_group : optional
        The time and the group in `events`, if their names differ from `time` and `group`.

    Returns
    -------
    table
        `data` with the count.

    Examples
    --------
    >>> from heldout.features import event_count
    >>> data = {"id": [1, 1, 1], "t": [0, 2, 6]}
    >>> event_count(data, group="id", time="t", name="n")["n"].tolist()
    [0.0, 1.0, 2.0]
    >>> log = {"id": [1, 1], "ts": [1, 6]}
    >>> event_count(data, group="id", time="t", events=log, event_time="ts")["event_count"].tolist()
    [0.0, 1.0, 1.0]
    """
    source = EventSource(events, event_time, event_group)
    table = open_events(data, source, group, time, window, delay)

    def compute_feature(batch: EntityBatch) -> list[Array]:
        return [batch.get_windows("entity").count_members()]

    counts = table.apply_kernel(compute_feature, 1, {"entity": group})
    return table.append_results(data, counts, *get_output_names(name, window, "event_count"))


def event_frequency(
    data: Any,
    *,
    group: ColumnNames,
    time: str,
    window: Windows = None,
    per: Duration | None = None,
    delay: Duration | None = None,
    name: ColumnNames = None,
    events: Any = None,
    event_time: str | None = None,
    event_group: ColumnNames = None,
) -> Any:
    """Add the entity's rate of earlier rows, in the window or since its first row.

    Parameters
    ----------
    data, group, time, window, delay, name, events, event_time, event_group
        As in `event_count`.
    per : str, timedelta or float, optional
        The period of the rate. By default a day, or 1 for numeric times.

    Returns
    -------
    table
        `data` with the rate.

    Examples
    --------
    >>> from heldout.features import event_frequency
    >>> data = {"id": [1, 1, 1], "t": [0, 2, 6]}
    >>> event_frequency(data, group="id", time="t", window=4, name="rate")["rate"].tolist()
    [0.0, 0.25, 0.25]
    """
    source = EventSource(events, event_time, event_group)
    table = open_events(data, source, group, time, window, delay)
    unit, spec = table.parse_period(per, "period"), table.window_spec

    def compute_feature(batch: EntityBatch) -> list[Array]:
        windows = batch.get_windows("entity")
        counts = windows.count_members()
        ages = batch.queries[TIME] - spec.delay - windows.select_oldest(batch.members[TIME], 0)
        rates = [
            count * (unit / length) if length else divide_or_nan(count, age * (count > 0) / unit)
            for length, count, age in zip(spec.lengths, counts, ages, strict=True)
        ]
        return [np.array(rates)]

    rates = table.apply_kernel(compute_feature, 1, {"entity": group})
    return table.append_results(data, rates, *get_output_names(name, window, "event_frequency"))


def time_since_last(
    data: Any,
    *,
    group: ColumnNames,
    time: str,
    unit: Duration | None = None,
    delay: Duration | None = None,
    name: ColumnNames = None,
    events: Any = None,
    event_time: str | None = None,
    event_group: ColumnNames = None,
) -> Any:
    """Add the time since the entity's latest earlier row.

    Parameters
    ----------
    data, group, time, delay, name, events, event_time, event_group
        As in `event_count`.
    unit : str, timedelta or float, optional
        The unit of the result. By default a day, or 1 for numeric times.

    Returns
    -------
    table
        `data` with the elapsed time.

    Examples
    --------
    >>> from heldout.features import time_since_last
    >>> data = {"id": [1, 1, 1], "t": [0, 2, 6]}
    >>> time_since_last(data, group="id", time="t")["time_since_last"].tolist()
    [nan, 2.0, 4.0]
    """
    source = EventSource(events, event_time, event_group)
    table = open_events(data, source, group, time, None, delay)
    length = table.parse_period(unit, "unit")

    def compute_feature(batch: EntityBatch) -> list[Array]:
        windows = batch.get_windows("entity")
        ages = batch.queries[TIME] - windows.select_newest(batch.members[TIME], 0)
        return [np.where(windows.count_members() > 0, ages / length, np.nan)]

    elapsed = table.apply_kernel(compute_feature, 1, {"entity": group})
    return table.append_results(data, elapsed, *get_output_names(name, None, "time_since_last"))


def rolling(
    data: Any,
    column: str,
    *,
    group: ColumnNames,
    time: str,
    window: Windows = None,
    stat: str | Sequence[str] = "mean",
    delay: Duration | None = None,
    name: ColumnNames = None,
    events: Any = None,
    event_time: str | None = None,
    event_group: ColumnNames = None,
) -> Any:
    """Add statistics of `column` over the entity's earlier rows. Missing values are skipped.

    Parameters
    ----------
    data, group, time, window, delay, events, event_time, event_group
        As in `event_count`.
    column : str
        The numeric column, of `events` if it is given.
    stat : str or list of str, default="mean"
        "count", "sum", "mean", "min", "max" or "std".
    name : str or list of str, optional
        One column name per statistic and window, with the statistics varying fastest.

    Returns
    -------
    table
        `data` with one column per statistic and window.

    Examples
    --------
    >>> from heldout.features import rolling
    >>> data = {"id": [1, 1, 1], "t": [0, 2, 6], "x": [4, 8, 4]}
    >>> rolling(data, "x", group="id", time="t")["x_mean"].tolist()
    [nan, 4.0, 6.0]
    """
    stats: list[Any] = list(stat) if isinstance(stat, list | tuple) else [stat]
    if unknown := [statistic for statistic in stats or [""] if statistic not in STATISTICS]:
        raise HeldoutError(
            f"stat is one of {', '.join(STATISTICS)}, not {unknown[0]!r}."
            + suggest_name(str(unknown[0]), STATISTICS)
        )
    output_names = get_output_names(name, window, *(f"{column}_{item}" for item in stats))
    source = EventSource(events, event_time, event_group)
    table = open_events(data, source, group, time, window, delay, value=column)

    def compute_feature(batch: EntityBatch) -> list[Array]:
        values = batch.members[VALUE]
        windows = batch.get_windows("entity").filter_members(~np.isnan(values))
        return [STATISTICS[statistic](values, windows) for statistic in stats]

    results = table.apply_kernel(compute_feature, len(stats), {"entity": group})
    return table.append_results(data, results, *output_names)
