"""Window bounds: which earlier rows are visible to each row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class WindowSpec:
    """The windows of a row at time t: [t - delay - length, t - delay) for each of `lengths`."""

    lengths: tuple[float | None, ...] = (None,)
    delay: float = 0

    @property
    def is_integral(self) -> bool:
        return not any((duration or 0) % 1 for duration in (self.delay, *self.lengths))


@dataclass(frozen=True)
class RowWindows:
    """Window k of query row `rows[i]` is `members[start[j]:stop[j]]`, with j = k * len(rows) + i.

    Members are ordered oldest first. Results have the shape (window_count, len(rows)).
    """

    rows: Array
    members: Array
    start: Array
    stop: Array
    window_count: int

    def filter_members(self, mask: Array) -> "RowWindows":
        """Return the same windows, restricted to the rows where `mask` is true."""
        if mask.all():
            return self
        is_kept = mask[self.members]
        offsets = np.concatenate([[0], np.cumsum(is_kept)])
        return replace(
            self, members=self.members[is_kept], start=offsets[self.start], stop=offsets[self.stop]
        )

    def to_row_order(self, results: Array) -> Array:
        results = results.reshape(self.window_count, len(self.rows))
        reordered = np.empty_like(results)
        for target, source in zip(reordered, results, strict=True):
            target[self.rows] = source
        return reordered

    def count_members(self) -> Array:
        return self.to_row_order(self.stop - self.start)

    def select_oldest(self, values: Array, default: float) -> Array:
        """Return the value of each window's first member, or `default` if it has none."""
        return self._select_at(self.start, values, default)

    def select_newest(self, values: Array, default: float) -> Array:
        """Return the value of each window's last member, or `default` if it has none."""
        return self._select_at(self.stop - 1, values, default)

    def _select_at(self, indices: Array, values: Array, default: float) -> Array:
        ordered = np.append(values[self.members], default)
        return self.to_row_order(ordered[np.where(self.stop > self.start, indices, -1)])


class WindowIndexer:
    """Orders members by time, then by `tiebreak` if given.

    The first `query_count` rows are the queries and the rest are the members; if it is None, every
    row is both. Entities occupy consecutive ranges of one sorted axis, so one binary search bounds
    any window.
    """

    def __init__(
        self,
        times: Array,
        window_spec: WindowSpec,
        query_count: int | None = None,
        tiebreak: Array | None = None,
    ) -> None:
        self._times, self._window_spec, self._tiebreak = times, window_spec, tiebreak
        self._query_count = query_count

    def get_windows(self, key: Array | None) -> RowWindows:
        """Return each query's windows over the members with the same `key`, or over all members."""
        times, spec, query_count = self._times, self._window_spec, self._query_count
        entities, entity_count = _encode_entities(key, len(times))
        is_integral = times.dtype.kind == "i" and spec.is_integral and len(times)
        length = int(times.max()) - int(times.min()) + 1 if is_integral else 0
        unique_times = None
        if 0 < length * entity_count < 2**62:
            offsets = times - times.min()
        else:
            # Fractional times, or times that would overflow the axis, are replaced by their ranks.
            unique_times, offsets = np.unique(times, return_inverse=True)
            length = len(unique_times)
        coordinates = entities * length + offsets
        members, axis = rows, query_axis = _sort_with_indices(coordinates[query_count:])
        if query_count is not None:
            rows, query_axis = _sort_with_indices(coordinates[:query_count])
        origin = query_axis // length * length

        def find_bound(age: float | None) -> Array:
            """Return the index of each query's first member that is at most `age` old."""
            if not age:
                bounds = origin if age is None else query_axis
                if query_count is None:
                    return _find_run_starts(bounds)
            elif unique_times is None:
                bounds = np.maximum(query_axis - int(age), origin)
            else:
                ranks = np.searchsorted(unique_times, unique_times - age)
                bounds = origin + ranks[query_axis - origin]
            return np.searchsorted(axis, bounds)

        starts = [find_bound(window and spec.delay + window) for window in spec.lengths]
        stop = np.tile(find_bound(spec.delay), len(starts))
        if self._tiebreak is not None:
            ties = self._tiebreak[members]
            members = members[np.argsort(_find_run_starts(axis) * (ties.max(initial=0) + 1) + ties)]
        return RowWindows(rows, members, np.concatenate(starts), stop, len(starts))


def _encode_entities(key: Array | None, row_count: int) -> tuple[Array, int]:
    """Return a code from 0 for each value of `key`, and the number of codes."""
    if key is None or not row_count:
        return np.zeros(row_count, np.int64), 1
    import pyarrow as pa

    # `pa.array` would import pandas.
    buffers = [None, pa.py_buffer(np.ascontiguousarray(key))]
    encoded = pa.Array.from_buffers(pa.int64(), row_count, buffers).dictionary_encode()
    codes = np.frombuffer(encoded.indices.buffers()[1], np.int32, row_count)
    return codes.astype(np.int64), len(encoded.dictionary)


def _sort_with_indices(numbers: Array) -> tuple[Array, Array]:
    """Return the argsort of non-negative `numbers`, and the sorted numbers.

    `sort` is several times faster than `argsort`, so the row index is packed into the low bits.
    """
    row_bits = len(numbers).bit_length()
    lost_bits = max(int(numbers.max(initial=0)).bit_length() + row_bits - 63, 0)
    rows = numbers >> lost_bits
    rows <<= row_bits
    rows |= np.arange(len(numbers))
    rows.sort()
    rows &= (1 << row_bits) - 1
    numbers = numbers[rows]
    if lost_bits and (numbers[1:] < numbers[:-1]).any():
        # The stable sort is fast on nearly sorted input.
        order = np.argsort(numbers, kind="stable")
        return rows[order], numbers[order]
    return rows, numbers


def _find_run_starts(ordered: Array) -> Array:
    """Return the start index of each value's run of equal values."""
    starts = np.arange(len(ordered))
    starts[1:] *= ordered[1:] != ordered[:-1]
    return np.maximum.accumulate(starts)
