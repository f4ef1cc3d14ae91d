"""Calls the feature function on perturbed tables, within a budget, and records the changes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.features.lookahead.columns import to_comparable_columns
from heldout.features.lookahead.comparison import ROW_SET, ColumnChange, TracedOutput, find_changes
from heldout.features.lookahead.cutoffs import iter_cutoffs
from heldout.features.lookahead.perturbation import PerturbableTable
from heldout.features.lookahead.row_tracing import BuildOutput, choose_tracer, trace_by_position
from heldout.features.lookahead.sources import Sources, find_shared_date, has_rows_after
from heldout.features.lookahead.ties import (
    bisect_rare_value_ties,
    bisect_ties,
    iter_untied_subsets,
    reverse_ties,
)
from heldout.features.windows import Array

Perturbation = Literal["removed", "shuffled", "tied"]

_CALLS_PER_RARE_TIE = 15


@dataclass(frozen=True)
class OutputChange:
    """`source` is set if perturbing that source alone causes the change."""

    change: ColumnChange
    perturbation: Perturbation
    cutoff: float
    source: str | None = None


class LookaheadExperiment:
    def __init__(
        self, build: Callable[..., Any], table: PerturbableTable, sources: Sources, max_calls: int
    ) -> None:
        self._build, self.table, self._max_calls = build, table, max_calls
        self.sources = sources
        self._random = np.random.default_rng(0)
        self._times = table.times
        self._all_rows = np.arange(len(table.times))
        self.call_count = 0
        self.cutoffs: set[float] = set()
        self.examined: set[str] = set()
        self.errors: list[Exception] = []
        self.changes: dict[str, OutputChange] = {}
        self.nondeterministic: set[str] = set()
        self.order_dependent: set[str] = set()
        first = self._call_build(self._all_rows, self._all_rows)
        tracer = choose_tracer(table, first)
        if not len(first):
            raise HeldoutError("The function returned an empty table.")
        if tracer is None or (tracer is trace_by_position and self._reorders_rows(first)):
            raise HeldoutError(
                "The function's rows cannot be traced to the table's. "
                f"Keep the column {table.time!r} in what it returns."
            )
        self._trace = tracer
        self.baseline = TracedOutput(first.columns, tracer(first))
        self.features = [name for name in first.columns if not self._is_passthrough(name)]

    def run(self) -> None:
        self._check_determinism()
        names = {ROW_SET, *self.features} - self.nondeterministic
        order_changes = self._find_order_changes(self.baseline, self._all_rows, self.sources, names)
        self.order_dependent = set(order_changes)
        stable_names = names - self.order_dependent
        halves = bisect_ties(self.table) if stable_names - {ROW_SET} else []
        rare = bisect_rare_value_ties(self._times, self.baseline, sorted(stable_names - {ROW_SET}))
        halves += islice(rare, self._max_calls // _CALLS_PER_RARE_TIE * 2)
        shared_date = find_shared_date(self.sources, self.table)
        last_call = self._max_calls - len(halves) - 1 - bool(shared_date)
        if order_changes:
            share = 0.6 if stable_names - {ROW_SET} else 0.9
            self._check_without_ties(
                order_changes, self.call_count + (last_call - self.call_count) * share
            )
        self._check_cutoffs(self.baseline, self._all_rows, self.sources, stable_names, last_call)
        for half in halves:
            self._check_within_time(half, stable_names - {ROW_SET} - self.changes.keys())
        if shared_date:
            self._check_shared_date(*shared_date, stable_names - {ROW_SET} - self.changes.keys())
        if self.changes:
            # The first repetition may have missed rare nondeterminism.
            self._check_determinism()

    def _check_determinism(self) -> None:
        repeated = self._build_and_trace(self._all_rows, self._all_rows)
        is_checked = np.ones(len(self._all_rows), bool)
        names = [ROW_SET, *self.features]
        self.nondeterministic |= find_changes(
            self.baseline, repeated, names, is_checked, self._times
        ).keys()
        self.changes = {
            name: change
            for name, change in self.changes.items()
            if name not in self.nondeterministic
        }

    def _find_order_changes(
        self, baseline: TracedOutput, rows: Array, sources: Sources, names: Collection[str]
    ) -> dict[str, ColumnChange]:
        """Return the changes caused by reordering rows with the same time."""
        swapped = reverse_ties(self._times, rows)
        swapped_sources = {name: source.reverse_ties() for name, source in sources.items()}
        is_unchanged = (swapped == rows).all() and all(
            (swapped_sources[name].rows == source.rows).all() for name, source in sources.items()
        )
        if is_unchanged or not (perturbed := self._try_build(swapped, swapped, swapped_sources)):
            return {}
        return find_changes(baseline, perturbed, names, np.isfinite(self._times), self._times)

    def _check_without_ties(self, order_changes: dict[str, ColumnChange], last_call: float) -> None:
        origins = np.concatenate([change.origins for change in order_changes.values()])
        subsets = {name: source.iter_untied_subsets() for name, source in self.sources.items()}
        for rows in iter_untied_subsets(self.table, np.isin(self._all_rows, origins)):
            sources = {name: next(iterator) for name, iterator in subsets.items()}
            baseline = self._try_build(rows, rows, sources)
            names = order_changes.keys() & {ROW_SET, *baseline.columns} if baseline else set()
            if baseline and not self._find_order_changes(baseline, rows, sources, names):
                self._check_cutoffs(baseline, rows, sources, names, last_call)
                return

    def _check_cutoffs(
        self,
        baseline: TracedOutput,
        rows: Array,
        sources: Sources,
        names: set[str],
        last_call: float,
    ) -> None:
        """Remove the future rows at each cutoff, and also shuffle them at every third."""
        pending_names = set(names)
        last_time = np.nanmax(self._times)
        cutoffs = (
            cutoff
            for cutoff in iter_cutoffs(self.table, baseline, pending_names)
            if cutoff < last_time or has_rows_after(sources, cutoff)
        )
        for index, cutoff in enumerate(cutoffs):
            is_future = self._times[rows] > cutoff
            if is_future.all() or not (is_future.any() or has_rows_after(sources, cutoff)):
                continue
            shuffled = rows.copy()
            shuffled[is_future] = self._random.permutation(rows[is_future])
            perturbations: dict[Perturbation, tuple[Array, Array]] = {
                "removed": (rows[~is_future], rows[~is_future]),
                "shuffled": (rows, shuffled),
            }
            for perturbation, arguments in perturbations.items():
                if self.call_count >= last_call or not pending_names:
                    return
                perturbed_sources = {
                    name: source.remove_after(cutoff)
                    if perturbation == "removed"
                    else source.shuffle_after(cutoff, self._random)
                    for name, source in sources.items()
                }
                if perturbed := self._try_build(*arguments, perturbed_sources):
                    self.cutoffs.add(cutoff)
                    self.examined |= names
                    is_past = self._times <= cutoff
                    changes = find_changes(baseline, perturbed, pending_names, is_past, self._times)
                    self._record_changes(changes, perturbation, cutoff)
                    for name, source in perturbed_sources.items():
                        if changes and self.call_count < last_call:
                            single = self._try_build(rows, rows, {**sources, name: source})
                            self._attribute_changes(baseline, single, changes, name)
                    pending_names -= self.changes.keys()
                    # Dropped rows cannot be compared, so a changed row set needs the shuffle too.
                    if index % 3 and ROW_SET not in self.changes:
                        break

    def _check_within_time(self, half: Array, names: set[str]) -> None:
        """Check the rows in `half` after removing later rows and the other rows of their time."""
        time, is_checked = self._times[half[0]], np.isin(self._all_rows, half)
        rows = np.flatnonzero(~(self._times >= time) | is_checked)
        if names and (perturbed := self._try_build(rows, rows)):
            changes = find_changes(self.baseline, perturbed, names, is_checked, self._times)
            self._record_changes(changes, "tied", time)

    def _attribute_changes(
        self,
        baseline: TracedOutput,
        perturbed: TracedOutput | None,
        names: Collection[str],
        source: str,
    ) -> None:
        """Record which of the changes in `names` also result from perturbing `source` alone."""
        if perturbed:
            is_past = self._times <= self.changes[next(iter(names))].cutoff
            changes = find_changes(baseline, perturbed, names, is_past, self._times)
            for name, change in changes.items():
                self.changes[name] = replace(self.changes[name], change=change, source=source)

    def _check_shared_date(self, name: str, date: float, names: set[str]) -> None:
        """Check the rows of `date` after removing the rows of that date from the source `name`."""
        source, rows = self.sources[name], self._all_rows
        sources = {**self.sources, name: source.select_rows(source.rows[source.times != date])}
        if names and (perturbed := self._try_build(rows, rows, sources)):
            changes = find_changes(
                self.baseline, perturbed, names, self._times == date, self._times
            )
            self.changes |= {
                column: OutputChange(change, "tied", date, name)
                for column, change in changes.items()
            }

    def _record_changes(
        self, changes: dict[str, ColumnChange], perturbation: Perturbation, cutoff: float
    ) -> None:
        for name, change in changes.items():
            self.changes[name] = OutputChange(change, perturbation, cutoff)

    def _is_passthrough(self, name: str) -> bool:
        """Return whether an output column equals its input column, or the input row index."""
        origins, values = self.baseline.origins, self.baseline.columns[name].values
        source = self.table.columns.get(name)
        input_values = self._all_rows if source is None else source.values
        if source is None and name not in ("index", "level_0"):
            return False
        return name == self.table.time or np.array_equal(
            input_values[origins], values, equal_nan=True
        )

    def _reorders_rows(self, first: BuildOutput) -> bool:
        """Return whether the output has the same row order when the input is reversed."""
        reversed_output = self._call_build(self._all_rows[::-1], self._all_rows[::-1])
        if reversed_output.index_origins is not None or len(reversed_output) != len(first):
            return False
        pairs = [
            (column.values, reversed_output.columns[name].values)
            for name, column in first.columns.items()
            if name in reversed_output.columns
        ]
        fixed_count = sum((old == new).sum() for old, new in pairs)
        reversed_count = sum((old == new[::-1]).sum() for old, new in pairs)
        is_sorted = (np.diff(self._times) >= 0).all()
        return bool(fixed_count > 2 * reversed_count + len(first) / 4 and not is_sorted)

    def _try_build(
        self, rows: Array, value_rows: Array, sources: Sources | None = None
    ) -> TracedOutput | None:
        try:
            return self._build_and_trace(rows, value_rows, sources)
        except Exception as error:  # The function may need rows that a perturbed table lacks.
            self.errors.append(error)
            return None

    def _build_and_trace(
        self, rows: Array, value_rows: Array, sources: Sources | None = None
    ) -> TracedOutput:
        output = self._call_build(rows, value_rows, sources)
        return TracedOutput(output.columns, self._trace(output))

    def _call_build(
        self, rows: Array, value_rows: Array, sources: Sources | None = None
    ) -> BuildOutput:
        self.call_count += 1
        keywords = {
            name: source.table.make_copy(source.rows, source.value_rows)
            for name, source in (sources or self.sources).items()
        }
        returned = self._build(self.table.make_copy(rows, value_rows), **keywords)
        return BuildOutput(
            to_comparable_columns(returned), rows, self.table.trace_by_index(returned, rows)
        )
