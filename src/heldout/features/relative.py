"""Point-in-time features that relate a row to its own categories or to other entities."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.features.arguments import (
    EventSource,
    get_output_names,
    open_events,
    require_single_column,
)
from heldout.features.events import (
    VALUE,
    ColumnNames,
    Duration,
    EntityBatch,
    Windows,
    flatten_keys,
)
from heldout.features.statistics import compute_mean, divide_or_nan
from heldout.features.windows import Array


def category_share(
    data: Any,
    column: str,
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
    """Add the share of the entity's earlier rows that have this row's value of `column`.

    Parameters
    ----------
    data, group, time, window, delay, name, events, event_time, event_group
        As in `event_count`.
    column : str
        The categorical column, which `data` and `events` both hold.

    Returns
    -------
    table
        `data` with the share.

    Examples
    --------
    >>> from heldout.features import category_share
    >>> data = {"id": [1, 1, 1], "t": [0, 2, 6], "x": [4, 8, 4]}
    >>> category_share(data, "x", group="id", time="t")["x_share"].tolist()
    [nan, 0.0, 0.5]
    """
    source = EventSource(events, event_time, event_group)
    table = open_events(
        data, source, group, time, window, delay, shared=require_single_column(column)
    )

    def compute_feature(batch: EntityBatch) -> list[Array]:
        share = divide_or_nan(
            batch.get_windows("category").count_members(),
            batch.get_windows("entity").count_members(),
        )
        return [np.where(batch.queries["is_missing"], np.nan, share)]

    keys = {"entity": group, "category": flatten_keys(group, column)}
    is_missing = table.table.col(table.table.find_column(column)).is_null()
    shares = table.apply_kernel(
        compute_feature, 1, keys, {"is_missing": is_missing}, optional=column
    )
    return table.append_results(data, shares, *get_output_names(name, window, f"{column}_share"))


def peer_mean(
    data: Any,
    column: str,
    *,
    group: str | Sequence[str],
    similar: ColumnNames,
    time: str,
    window: Windows = None,
    delay: Duration | None = None,
    name: ColumnNames = None,
    events: Any = None,
    event_time: str | None = None,
    event_group: ColumnNames = None,
) -> Any:
    """Add the mean of `column` over the earlier rows of other entities.

    Parameters
    ----------
    data, group, time, window, delay, name, events, event_time, event_group
        As in `event_count`.
    column : str
        The numeric column, of `events` if it is given.
    similar : str, list of str or None
        The columns on which peers must match; None for all other entities.
        `data` and `events` both hold them.

    Returns
    -------
    table
        `data` with the peer mean.

    Examples
    --------
    >>> from heldout.features import peer_mean
    >>> data = {"id": [1, 2, 1], "t": [0, 2, 6], "x": [4, 8, 4]}
    >>> peer_mean(data, "x", group="id", time="t", similar=None)["x_peer_mean"].tolist()
    [nan, 4.0, 8.0]
    """
    source = EventSource(events, event_time, event_group)
    table = open_events(data, source, group, time, window, delay, shared=similar, value=column)
    if not flatten_keys(group):
        raise HeldoutError("peer_mean needs a group: the entity whose own rows are left out.")

    def compute_feature(batch: EntityBatch) -> list[Array]:
        values = batch.members[VALUE]
        peers, own = (
            batch.get_windows(key).filter_members(~np.isnan(values)) for key in ("peers", "own")
        )
        return [compute_mean(values, peers, excluded=own)]

    keys = {"peers": similar, "own": flatten_keys(similar, group)}
    means = table.apply_kernel(compute_feature, 1, keys)
    return table.append_results(data, means, *get_output_names(name, window, f"{column}_peer_mean"))
