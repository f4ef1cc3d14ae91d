"""The as-of join: the latest earlier row of another table."""

from typing import Any

import narwhals as nw
import numpy as np

from heldout.core.errors import HeldoutError
from heldout.features.arguments import EventSource, open_events, require_single_column
from heldout.features.events import (
    ColumnNames,
    Duration,
    EntityBatch,
    EventTable,
    flatten_keys,
    resolve_columns,
)
from heldout.features.windows import Array
from heldout.keys.parsing import get_columns_to_read
from heldout.tables.engines.base import Frame
from heldout.tables.loading import open_table
from heldout.tables.table import ROW


def asof_join(
    data: Any,
    other: Any = None,
    *,
    group: ColumnNames,
    time: str,
    other_group: ColumnNames = None,
    other_time: str | None = None,
    columns: ColumnNames = None,
    window: Duration | None = None,
    delay: Duration | None = None,
    suffix: str = "_right",
    events: Any = None,
    event_time: str | None = None,
    event_group: ColumnNames = None,
) -> Any:
    """Add columns from the entity's latest earlier row in `other`.

    Parameters
    ----------
    data, group, time, delay
        As in `event_count`.
    other : table or path
        The table to join. Of several rows with the same time, the last is used.
    other_group, other_time : optional
        The keys in `other`, if their names differ.
    columns : str or list of str, optional
        The columns to add. By default, all but the keys.
    window : str, timedelta or float, optional
        The maximum age of a match.
    suffix : str, default="_right"
        Appended to a column name that `data` already has.
    events, event_time, event_group : optional
        `other`, `other_time` and `other_group`, under the names that every builder takes.

    Returns
    -------
    table
        `data` with the joined columns.

    Examples
    --------
    >>> from heldout.features import asof_join
    >>> prices = {"t": [0, 5], "price": [9.0, 12.0]}
    >>> asof_join({"t": [5, 6]}, prices, group=None, time="t")["price"].tolist()
    [9.0, 12.0]
    """
    if (other is None) == (events is None):
        raise HeldoutError("Give the table to join once: as other, or as events=.")
    if isinstance(window, list | tuple):
        raise HeldoutError(f"asof_join takes one window, not a list: {window!r}.")
    other, prefix = (other, "other") if events is None else (events, "event")
    other_group = next((key for key in (other_group, event_group) if key is not None), group)
    other_time = require_single_column(other_time or event_time or time)
    left = open_events(data, EventSource(), group, time, window, delay)
    existing = left.table.source.names if left.table.source else ()
    selected = None if columns is None else flatten_keys(other_group, other_time, columns)
    selected = selected and get_columns_to_read(selected)
    engine = left.table.engine
    table = open_table(other, engine=engine, columns=selected, source_name="the other table")
    right = EventTable(table, other_time)
    right_keys = [*resolve_columns(table, other_group), *right.time_columns]
    row_count = engine.count_rows(left.table.frame)
    left.attach_events(right, group, other_group, prefix)
    matches = _find_matches(left, group, row_count)

    added = [table.find_column(name) for name in flatten_keys(columns)]
    added = added or [name for name in table.columns if name not in right_keys]
    if not added:
        raise HeldoutError("The other table has no column to add besides its keys.")
    values = {f"r{index}": right.table.col(name) for index, name in enumerate(added)}
    joined = matches.join(right.table.frame.select(match=nw.col(ROW), **values), on="match")
    names = (name + suffix * (name in existing) for name in added)
    return left.append_results(data, joined.drop("match"), *names)


def _find_matches(events: EventTable, group: ColumnNames, row_count: int) -> Frame:
    """Return each of the first `row_count` rows, with its match's index among the other rows."""

    def find_latest(batch: EntityBatch) -> list[Array]:
        return [batch.get_windows("entity").select_newest(batch.members[ROW] - row_count, np.nan)]

    matches = events.apply_kernel(find_latest, 1, {"entity": group}, ordered_ties=True)
    return matches.drop_nulls("r0").select(ROW, match=nw.col("r0").cast(nw.Int64))
