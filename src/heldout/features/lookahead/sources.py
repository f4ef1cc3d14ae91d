"""The other tables that a feature function reads, and the rows of them that a call receives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.features.lookahead.perturbation import PerturbableTable
from heldout.features.lookahead.ties import iter_untied_subsets, reverse_ties
from heldout.features.windows import Array


@dataclass(frozen=True)
class SourceRows:
    """A source with the times of `rows` and the other values of `value_rows`."""

    table: PerturbableTable
    rows: Array
    value_rows: Array

    @property
    def times(self) -> Array:
        return self.table.times[self.rows]

    def select_rows(self, rows: Array) -> "SourceRows":
        return replace(self, rows=rows, value_rows=rows)

    def remove_after(self, cutoff: float) -> "SourceRows":
        return self.select_rows(self.rows[~(self.times > cutoff)])

    def shuffle_after(self, cutoff: float, random: np.random.Generator) -> "SourceRows":
        is_future, shuffled = self.times > cutoff, self.rows.copy()
        shuffled[is_future] = random.permutation(self.rows[is_future])
        return replace(self, value_rows=shuffled)

    def reverse_ties(self) -> "SourceRows":
        return self.select_rows(reverse_ties(self.table.times, self.rows))

    def iter_untied_subsets(self) -> Iterator["SourceRows"]:
        is_order_dependent = np.ones(len(self.table.times), bool)
        return map(self.select_rows, iter_untied_subsets(self.table, is_order_dependent))


Sources = Mapping[str, SourceRows]


def open_sources(sources: Any, table: PerturbableTable) -> Sources:
    """Validate and read the `sources` argument of `check_lookahead`."""
    is_valid = isinstance(sources, Mapping) and all(
        isinstance(name, str) and isinstance(pair, tuple | list) and len(pair) == 2
        for name, pair in sources.items()
    )
    if not is_valid:
        raise HeldoutError(
            "sources maps each keyword of build to a table and its time column, "
            'as in sources={"events": (events, "ts")}.'
        )
    opened = {}
    for name, (data, time) in sources.items():
        source = PerturbableTable(data, time, f"The source {name!r}")
        if not np.isfinite(source.times).any():
            raise HeldoutError(f"The source {name!r} has no row with a value in {source.time!r}.")
        if source.time_type != table.time_type:
            raise HeldoutError(
                f"{table.time!r} holds {table.time_type}, but {source.time!r} of the source "
                f"{name!r} holds {source.time_type}."
            )
        rows = np.arange(len(source.times))
        opened[name] = SourceRows(source, rows, rows)
    return opened


def has_rows_after(sources: Sources, cutoff: float) -> bool:
    return any((source.times > cutoff).any() for source in sources.values())


def find_shared_date(sources: Sources, table: PerturbableTable) -> tuple[str, float] | None:
    """Return a source with whole days as times, and its date that most rows of `table` share."""
    for name, source in sources.items():
        shared = table.times[np.isin(table.times, source.times)]
        if source.table.has_whole_days and len(shared):
            dates, counts = np.unique(shared, return_counts=True)
            return name, dates[np.argmax(counts)]
    return None
