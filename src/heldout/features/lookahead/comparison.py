"""Compares two outputs of a feature function."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from heldout.features.lookahead.columns import ComparableColumn
from heldout.features.windows import Array

# A pseudo-column that represents the set of output rows.
ROW_SET = "\0rows"


@dataclass(frozen=True)
class TracedOutput:
    """The columns of an output, and the input row index (origin) of each of its rows."""

    columns: Mapping[str, ComparableColumn]
    origins: Array


@dataclass(frozen=True)
class ColumnChange:
    """The input rows whose output changed, with both values for `example_row`."""

    origins: Array
    example_row: int
    before: str
    after: str


def find_changes(
    baseline: TracedOutput,
    perturbed: TracedOutput,
    names: Iterable[str],
    is_checked: Array,
    times: Array,
) -> dict[str, ColumnChange]:
    """Compare the outputs of the input rows in `is_checked`. The example is the latest change."""
    counts = [
        np.bincount(output.origins + 1, minlength=len(times) + 1)[1:]
        for output in (baseline, perturbed)
    ]
    compared = np.append(is_checked & (counts[0] == counts[1]), False)
    old, new = (_sort_by_origin(result.origins, compared) for result in (baseline, perturbed))
    origins = baseline.origins[old]
    has_shared_origins = bool((origins[1:] == origins[:-1]).any())
    changes = {}
    for name in names:
        if name == ROW_SET:
            if len(changed := np.flatnonzero(is_checked & (counts[0] != counts[1]))):
                row = int(changed[np.argmax(times[changed])])
                statuses = ("kept" if count[row] else "dropped" for count in counts)
                changes[name] = ColumnChange(changed, row, *statuses)
            continue
        before, after = baseline.columns[name], perturbed.columns.get(name)
        if after is None:
            # The one-hot column of a category that occurs only in the future may be absent.
            changed, old_rows = np.flatnonzero(np.nan_to_num(before.values[old])), old
        else:
            # Rows with the same origin are compared as sorted lists.
            old_rows = old[np.lexsort((before.values[old], origins))] if has_shared_origins else old
            new_rows = new[np.lexsort((after.values[new], origins))] if has_shared_origins else new
            changed = np.flatnonzero(before.find_differences(old_rows, after.values[new_rows]))
        if len(changed):
            latest = changed[np.argmax(times[origins[changed]])]
            new_value = after.format_value(new_rows[latest]) if after else "absent"
            changes[name] = ColumnChange(
                origins[changed],
                int(origins[latest]),
                before.format_value(old_rows[latest]),
                new_value,
            )
    return changes


def _sort_by_origin(origins: Array, mask: Array) -> Array:
    rows = np.flatnonzero(mask[origins])
    return rows[np.argsort(origins[rows], kind="stable")]
