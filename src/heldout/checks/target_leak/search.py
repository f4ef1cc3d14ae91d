"""The state of a search for target leaks, and the signals that it finds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import narwhals as nw
import numpy as np

from heldout.checks.context import CheckContext
from heldout.core.report import Severity
from heldout.profiling.column import ColumnProfile
from heldout.profiling.significance import (
    is_constant_within,
    is_significant,
    pair_within_groups,
)
from heldout.profiling.target import TargetProfile, compute_correlation
from heldout.tables.engines.base import Array


@dataclass(frozen=True, eq=False)
class LeakSignal:
    """Evidence that `columns` reveal the target.

    `row_filter` selects the rows in which the relation holds. `plotted` replaces the first
    column in the plot. If `expand_to_correlated`, features correlated with `columns` are reported
    too.
    """

    columns: tuple[str, ...]
    severity: Severity
    reason: str
    row_filter: nw.Expr | None = None
    plotted: ColumnProfile | None = None
    expand_to_correlated: bool = True


@dataclass(frozen=True, eq=False)
class LeakSearch:
    """`id_codes` and `time` describe dependence between rows, which inflates significance."""

    context: CheckContext
    id_codes: Sequence[Array]
    time: ColumnProfile | None

    @cached_property
    def columns(self) -> list[ColumnProfile]:
        """The varying features that are not allowed, by descending R2."""
        names = (name for name in self.context.features if name not in self.context.allowed)
        return self.profile.sort_by_r2(
            c for c in self.context.sample.get_columns(names) if c.varies
        )

    @cached_property
    def measurements(self) -> list[ColumnProfile]:
        return [column for column in self.columns if column.is_measurement]

    @property
    def profile(self) -> TargetProfile:
        return self.context.target_profile

    @property
    def target(self) -> ColumnProfile:
        return self.profile.column

    @property
    def is_categorical(self) -> bool:
        return self.profile.is_categorical

    def get_r2(self, column: ColumnProfile) -> float:
        return self.profile.score_column(column).value

    def is_predictive(self, column: ColumnProfile, min_r2: float = 0) -> bool:
        score = self.profile.score_column(column)
        return score.value >= min_r2 and self.is_significant(score.p_value, column)

    def get_ordered_names(self, columns: Iterable[ColumnProfile]) -> tuple[str, ...]:
        """Return the names of `columns` in the table's order."""
        names = {column.name for column in columns}
        return tuple(name for name in self.context.sample.columns if name in names)

    def is_significant(
        self, p_value: float, column: ColumnProfile, test_count: float | None = None
    ) -> bool:
        """If `column` and the target are constant within an id, each id is one observation."""
        independent_share = 1.0
        for codes in self.id_codes:
            pairs = pair_within_groups(codes)
            if is_constant_within(column, pairs) and is_constant_within(self.target, pairs):
                independent_share = min(independent_share, 1 - len(pairs[0]) / len(codes))
        return is_significant(p_value**independent_share, test_count or len(self.columns))

    def is_constant_within_id(self, column: ColumnProfile) -> bool:
        return any(is_constant_within(column, pair_within_groups(codes)) for codes in self.id_codes)

    def follows_target_changes(self, column: ColumnProfile) -> bool:
        """Whether first differences in time correlate too, since any two trends correlate."""
        if self.time is None or self.is_categorical or not column.is_number:
            return True
        order = np.lexsort((self.time.codes, *self.id_codes[:1]))
        differences = (np.diff(c.quantiles[order]) for c in (column, self.target))
        follows = compute_correlation(*differences) ** 2 > self.get_r2(column) / 4
        return follows or bool(np.allclose(column.numbers, self.target.numbers))

    def build_equality_filter(self, column: ColumnProfile, index: int) -> nw.Expr:
        """Select the table's rows in which `column` equals its value at sample row `index`."""
        table, value = self.context.table, column.values[index]
        if value is None or value != value:
            return table.col(column.name).is_null()
        if table.frame.collect_schema()[table.fields[column.name]] == nw.Boolean:
            value = bool(value)
        literal = value.item() if isinstance(value, np.generic) else value
        return (table.col(column.name) == literal).fill_null(False)
