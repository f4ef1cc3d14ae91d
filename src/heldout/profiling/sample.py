"""Deterministic row samples: all of a small table, or a fixed fraction of a large one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import narwhals as nw
import numpy as np

from heldout.keys.hashing import hash_codes
from heldout.profiling.column import ColumnProfile
from heldout.tables.engines.base import Array, Frame
from heldout.tables.table import PART, ROW, Table

SAMPLE_ROWS = 20_000
_MAX_SAMPLE_CELLS = 2_000_000
_MIN_SAMPLE_ROWS = 2_000
_PRIME = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in a pseudo-random order that depends on their content, not on the file's order."""

    columns: Mapping[str, ColumnProfile]
    rows: Array
    parts: Array
    fraction: float

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> ColumnProfile:
        return self.columns[name]

    def get_columns(self, names: Iterable[str]) -> list[ColumnProfile]:
        return [self.columns[name] for name in names]

    def take(self, indices: Array) -> "Sample":
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        return Sample(columns, self.rows[indices], self.parts[indices], self.fraction)

    def drop_duplicates(self, names: Iterable[str]) -> "Sample":
        """Keep the first of each set of rows that are equal in the columns `names`."""
        _, first = np.unique(
            hash_row_contents(self.get_columns(names), len(self)), return_index=True
        )
        return self if len(first) == len(self) else self.take(np.sort(first))


def get_sample_size(table: Table, max_rows: int = SAMPLE_ROWS) -> int:
    return min(max_rows, max(_MIN_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(table.fields)))


def draw_sample(table: Table, row_count: int, max_rows: int = SAMPLE_ROWS) -> Sample:
    fraction = min(1.0, get_sample_size(table, max_rows) / max(row_count, 1))
    is_drawn = hash_to_uniform(nw.col(ROW)) < fraction
    return load_sample(
        table, table.frame.filter(is_drawn) if fraction < 1 else table.frame, fraction
    )


def load_sample(table: Table, frame: Frame, fraction: float) -> Sample:
    """Load all of `frame`, which must be a bounded subset of `table`."""
    arrays = table.engine.to_numpy(frame)
    rows = arrays[ROW]
    columns = {
        name: ColumnProfile.from_values(name, arrays[field]) for name, field in table.fields.items()
    }
    unordered = Sample(columns, rows, arrays.get(PART, np.zeros(len(rows), int)), fraction)
    hashes = hash_row_contents(list(columns.values()), len(rows))
    order = np.lexsort((rows, hashes))
    # Shuffle identical rows apart, or adjacent rows would agree more than random pairs.
    occurrence = np.arange(len(rows)) - np.searchsorted(hashes[order], hashes[order])
    return unordered.take(order[np.argsort(hash_codes((hashes[order], occurrence), len(rows)))])


def fetch_rows(table: Table, rows: Array, names: Sequence[str]) -> dict[str, Array]:
    """Fetch the columns `names` of a few `rows`, in that order."""
    requested = table.engine.from_numpy({ROW: np.unique(rows)})
    fields = [table.fields[name] for name in names]
    frame = table.frame.select(ROW, *fields).join(requested, on=ROW, how="semi")
    arrays = table.engine.to_numpy(frame)
    order = np.argsort(arrays[ROW])
    indices = order[np.searchsorted(arrays[ROW], rows, sorter=order)]
    return {name: arrays[table.fields[name]][indices] for name in names}


def hash_to_uniform(number: nw.Expr) -> nw.Expr:
    """Map an integer to a pseudo-random number in [0, 1), identically on every engine.

    The map is quadratic, because a linear one would never select adjacent rows together.
    """
    state = (number.cast(nw.Int64) * 48_271 + 1_234_567_891) % _PRIME
    return (state * state % _PRIME * 950_706_376 % _PRIME).cast(nw.Float64) / _PRIME


def hash_row_contents(columns: Sequence[ColumnProfile], row_count: int) -> Array:
    return hash_codes([c.codes for c in sorted(columns, key=lambda column: column.name)], row_count)
