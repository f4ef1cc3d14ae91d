"""Point-in-time features: aggregates over strictly earlier rows.

Every builder returns its input table, in the same row order, with new columns. The window of a row
at time t is [t - delay - window, t - delay). A row whose group or time is missing is in no window,
and its features are missing.
"""

from heldout.features.builders import (
    event_count,
    event_frequency,
    rolling,
    time_since_last,
)
from heldout.features.joining import asof_join
from heldout.features.relative import category_share, peer_mean

__all__ = [
    "asof_join",
    "category_share",
    "event_count",
    "event_frequency",
    "peer_mean",
    "rolling",
    "time_since_last",
]
