"""The interface through which the planner reads a table, in memory or on an engine."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from heldout.keys.factorize import Array
from heldout.profiling.autocorrelation import LocationSample

# Beyond this many groups, rows or distinct values, several share a unit. That bounds the cost of
# balancing and the data fetched from an engine. It is prime, to avoid aliasing with periodic data.
MAX_UNITS = 65_521

ColumnRole = Literal["time", "label"]


@dataclass(frozen=True)
class ValueCounts:
    """Row counts by sorted non-missing value. Beyond MAX_UNITS, a value starts a run of values."""

    values: Array
    counts: Array
    maximum: Any = None


@dataclass(frozen=True)
class TimeIndex:
    """Locates rows relative to the `cutoffs`, the times at which test periods start."""

    cutoffs: Array
    gap: float
    window: float | None

    def compute_boundary_times(self, time: Any, label_end: Any) -> dict[str, Any]:
        """Return the arrays or expressions that, digitized by `cutoffs`, are fields of `Cells`."""
        times = {"period": time, "first_train_cutoff": label_end + self.gap}
        if self.window is not None:
            times["expiry_cutoff"] = time + (self.gap + self.window)
        return times


@dataclass(frozen=True)
class Cells:
    """Equivalence classes of rows that a split treats alike. In memory, each row is a cell.

    `keys` are factorized ids. `row_bucket` is the row number modulo MAX_UNITS; it assigns rows
    without an id in a shuffled split. A cell can train for the cutoff indices in
    `range(first_train_cutoff, expiry_cutoff)`. Unknown values are MISSING.
    """

    keys: list[Array]
    row_bucket: Array
    row_counts: Array | None = None
    stratum: Array | None = None
    period: Array | None = None
    first_train_cutoff: Array | None = None
    expiry_cutoff: Array | None = None
    location: Array | None = None

    def count_rows(self, mask: Array) -> int:
        return int(mask.sum() if self.row_counts is None else self.row_counts[mask].sum())

    def get_weights(self, mask: Array) -> Array | None:
        return None if self.row_counts is None else self.row_counts[mask]


class SplitInput(Protocol):
    """Times are numbers, in microseconds if `is_datetime`. Non-numeric labels are factorized."""

    @property
    def row_count(self) -> int: ...

    @property
    def is_datetime(self) -> bool: ...

    @property
    def has_label(self) -> bool: ...

    @property
    def has_numeric_label(self) -> bool: ...

    def count_values(self, role: ColumnRole) -> ValueCounts: ...

    def average_by_location(self, sample: LocationSample) -> list[Array]:
        """Return the means of the columns whose autocorrelation sets the size of spatial blocks."""

    def build_cells(self, time_index: TimeIndex | None, edges: Array | None) -> Cells:
        """The stratum is the label's bin among `edges`, or its code if `edges` is None."""
