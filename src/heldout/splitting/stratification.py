"""The choice between stratifying a label by class and by quantile bin."""

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.factorize import Array
from heldout.splitting.inputs import ValueCounts

MAX_INTEGER_CLASSES = 20
_MAX_CLASSES = 5_000
_MAX_BINS = 10


def compute_bin_edges(labels: ValueCounts, is_numeric: bool, part_count: int) -> Array | None:
    """Return the inner edges of equal-frequency bins, or None if the labels are classes."""
    value_count, row_count = len(labels.values), int(labels.counts.sum())
    if not is_numeric and value_count > _MAX_CLASSES:
        raise HeldoutError(
            f"The column to stratify by has over {_MAX_CLASSES:,} classes. "
            "If it holds ids, give it as a group."
        )
    if not is_numeric or value_count <= 2:
        return None
    is_integer = bool(np.all(labels.values == np.round(labels.values)))
    has_few_values = value_count <= min(MAX_INTEGER_CLASSES, row_count // 2)
    has_frequent_values = value_count <= _MAX_CLASSES and labels.counts.min() >= part_count
    if is_integer and (has_few_values or has_frequent_values):
        return None
    bin_count = int(np.clip(row_count // part_count, 2, _MAX_BINS))
    rows_below = np.cumsum(labels.counts) - labels.counts
    starts = np.searchsorted(rows_below, row_count * np.arange(1, bin_count) / bin_count)
    return labels.values[np.unique(np.minimum(starts, value_count - 1))]
