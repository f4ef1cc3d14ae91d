"""The state of one traced run: the lineage graph, and the state of every live value."""

import ast
import dis
import os
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from heldout.code.catalogue.operations import CHECKPOINT_PATH_ATTRIBUTES
from heldout.code.checks.context import EvaluationContext
from heldout.code.graph import DataRole, Evaluation, Fit, LineageGraph
from heldout.code.graph.lineage import (
    EMPTY_LINEAGE,
    NO_TAINTS,
    Lineage,
    OriginTaint,
    Taints,
    drop_origins,
)
from heldout.code.graph.sites import Site
from heldout.code.runtime.accounting import EvaluationLedger
from heldout.code.runtime.calls import TracedCall, TracedInput
from heldout.code.runtime.columns import align_columns
from heldout.code.runtime.hooks import is_instrumented
from heldout.code.runtime.interned import InternedValueRegistry, is_interned
from heldout.code.runtime.records import BatchTaint, FoldRows, LabelSnapshot, ScoreRecord, TracedFit
from heldout.code.runtime.row_identity import RowBitmap, RowIds, RowSource, SourceKind
from heldout.code.runtime.row_matching import match_by_identity
from heldout.code.runtime.sampling import PassCounters
from heldout.code.runtime.value_state import ValueRegistry, ValueState, collect_taints
from heldout.code.runtime.values import get_column_names, get_shape, is_integer, is_number

MAX_TABLE_COLUMNS = 300
_MAX_COPY_CELLS = 1_000_000
_MAX_PROBED_ITEMS = 24
_MAX_LABEL_ROWS = 4_000_000


class LineageTracker:
    def __init__(
        self,
        untracked_sites: dict[Site, str],
        counters: PassCounters,
        *,
        measure_score_impact: bool,
    ) -> None:
        self.untracked_sites, self.counters = untracked_sites, counters
        self.graph = LineageGraph()
        self.registry = ValueRegistry()
        self.ledger = EvaluationLedger()
        # The rows of data sets and loaders, as a `BatchTaint`.
        self.datasets = ValueRegistry()
        # The role of each tensor, data set or loader, and of the batches in the latest loop.
        self.roles, self.batch_roles = ValueRegistry(), dict[BatchTaint, DataRole | None]()
        # The batches whose latest loop kept the order of their rows.
        self.ordered_batches: set[BatchTaint] = set()
        # The evaluations of each network's latest fit, and of the fits that it extends.
        self.evaluations_by_fit: dict[Fit, list[Evaluation]] = {}
        # The rows that each call has passed to each network, by syntax node and `id`.
        self.forward_rows: dict[tuple[ast.AST | None, int], RowBitmap] = {}
        # The id and the source of each file that is one row of a data set.
        self.rows_by_path: dict[str, tuple[int, RowSource]] = {}
        # The fit of the model that the program saved to each path.
        self.saved_fits: dict[str, Fit] = {}
        self.measure_score_impact = measure_score_impact
        self.fit_records: dict[object, TracedFit] = {}
        self.score_records: dict[Evaluation, ScoreRecord] = {}
        self._label_snapshots: deque[LabelSnapshot] = deque()
        self._label_row_count = 0
        # Parameters that a search selected. Their values are interned, so the key is (name, repr).
        self.tuned_parameters: dict[tuple[str, str], Taints] = {}
        # The state of the frame that `frame.pipe(f)` is about to copy and pass to `f`.
        self.piped_state: ValueState | None = None
        # The rows of each read call, so that reading a file again gives the same ids.
        self.rows_by_read: dict[tuple[str, int], RowIds] = {}
        # The state of the value that the program wrote to each path.
        self.written_files: dict[str, Any] = {}
        # The id and taints of the latest `zip`, which does not support weak references.
        self.last_zip = 0, NO_TAINTS
        # Unnamed labels before their split, for scores that are computed without a library metric.
        self.split_labels: dict[frozenset[str], LabelSnapshot | None] = {}
        self.interned = InternedValueRegistry()
        # The taints of each comparison of statistics, which may be a feature selection.
        self.comparison_taints: dict[ast.AST | None, Taints] = {}
        # The sources whose rows a fitted step has transformed.
        self.transformed_sources: set[RowSource] = set()
        # Forward passes that were followed by `backward`, and so are not evaluations.
        self.training_evaluations: set[Evaluation] = set()

    def get_state(self, value: Any, site: Site) -> ValueState | None:
        """Return the state of `value`, registering an unseen array or frame (but not a list)."""
        state = self.registry.get(value)
        if state is None:
            return self._register_unseen(value, site) if type(value) is not list else None
        if self.registry.is_stale(value, state):
            self.registry.remove(id(value))
            matched = self.match_recent_lists(value)
            return matched or self.register_source(value, site, "untracked", state.taints)
        if (names := get_column_names(value)) is not None and names != state.names:
            return self.register(value, state)
        return state

    def _register_unseen(self, value: Any, site: Site) -> ValueState | None:
        if not (shape := get_shape(value)):
            return None
        piped = self.piped_state
        if piped and shape[0] == piped.ids.size and get_column_names(value) == piped.names:
            self.piped_state = None
            return self.register(value, piped.with_lineage(piped.lineage))
        return self.register_source(value, site, "unknown")

    def get_table_state(self, value: Any, site: Site) -> ValueState | None:
        """Return the state of `value`, which is used as a table, allocating row ids if needed."""
        state = self.get_state(value, site)
        if state and state.axis == 1:  # A transposed table: its columns are used as rows.
            return self.register_source(value, site, "unknown", state.taints)
        if (state is None or state.rows is None) and get_shape(value):
            taints = collect_taints(self.iter_inputs([value], site))
            return self.match_recent_lists(value) or self.register_source(
                value, site, "unknown", taints
            )
        return state if state and state.rows is not None else None

    def iter_inputs(
        self, values: Iterable[Any], site: Site, depth: int = 2
    ) -> Iterator[TracedInput]:
        """Yield the tracked values in `values`, in their items, and that their functions use."""
        for value in values:
            kind = type(value)
            if value is None or kind is str or kind is int:
                continue
            if state := self.get_state(value, site):
                yield value, state
                if state.rows is not None:
                    continue
            if depth and kind is FunctionType and is_instrumented(value.__code__):
                for item, inner in self.iter_inputs(
                    _iter_referenced_values(value), site, depth - 1
                ):
                    yield item, ValueState.from_taints(drop_origins(inner.taints))
            elif depth and (kind in (list, tuple, dict) or kind.__name__ == "dict_values"):
                items = iter(value.values() if kind is dict else value)
                probed = islice(items, _MAX_PROBED_ITEMS)
                if first := list(self.iter_inputs(probed, site, depth - 1)):
                    yield from chain(first, self.iter_inputs(items, site, depth - 1))

    def register_source(
        self,
        value: Any,
        site: Site,
        kind: SourceKind,
        taints: Taints = NO_TAINTS,
        rows: RowIds | None = None,
    ) -> ValueState:
        return self.register(value, create_source_state(value, site, kind, taints, rows))

    def register(self, value: Any, state: ValueState) -> ValueState:
        if (names := get_column_names(value)) is not None:
            state.lineage, state.names = align_columns(state.lineage, state.names, names), names
            self._retain_columns(value, state)
        if state.rows is None and is_number(value) and not state.lineage.base_taints:
            return state
        rows = state.rows
        is_new = rows and not self.transformed_sources.issuperset(rows.sources)
        if (
            is_new
            and state.lineage.fit_taints
            and not state.ids.has_only_kinds("summary", "untracked")
        ):
            self.transformed_sources.update(state.ids.sources)
        return self.registry.set(value, state)

    def register_fit(self, model: Any, fit: Fit, parameters: Lineage = EMPTY_LINEAGE) -> None:
        self.register(model, ValueState(parameters, fit=fit))
        self.ledger.record_training(model)

    def record_checkpoints(self, callbacks: Any, fit: Fit) -> None:
        """Record `fit` for the files that checkpoint callbacks have written."""
        for callback in callbacks if type(callbacks) in (list, tuple) else ():
            for name in CHECKPOINT_PATH_ATTRIBUTES:
                self.record_saved_fit(getattr(callback, "__dict__", {}).get(name), fit)

    def record_saved_fit(self, path: Any, fit: Fit) -> None:
        if path and isinstance(path, str | os.PathLike):
            self.saved_fits[os.path.realpath(path)] = fit

    def get_saved_fit(self, path: Any) -> Fit | None:
        is_path = isinstance(path, str | os.PathLike)
        return self.saved_fits.get(os.path.realpath(path)) if is_path else None

    def register_result(self, call: TracedCall, value: Any, state: ValueState) -> None:
        if is_interned(value):
            self.interned.register(call, value, state.taints)
        else:
            self.register(value, state)

    def get_condition_taints(self, call: TracedCall) -> Taints:
        """Return the taints of the conditions that guard `call`."""
        compared = self.comparison_taints
        conditions = call.syntax_index.iter_conditions(call.site.node) if compared else ()
        return NO_TAINTS.union(*(compared.get(condition, NO_TAINTS) for condition in conditions))

    def iter_interned_inputs(self, call: TracedCall) -> Iterator[TracedInput]:
        """Yield the integer and string operands of `call` that are tracked statistics."""
        for operand in call.operands:
            values = list(operand.values()) if type(operand) is dict else [operand]
            names = set[str]()
            if type(operand) is FunctionType:
                code = operand.__code__
                values = list(_iter_referenced_values(operand))
                names = {*code.co_names, *code.co_freevars}
            for value in values[:MAX_TABLE_COLUMNS]:
                if taints := self.interned.get_taints(call, value, names):
                    yield value, ValueState.from_taints(taints)

    def register_summary(self, value: Any, taints: Taints, site: Site) -> None:
        """Attach `taints` to a number or table, or to each one in a tuple or dict."""
        if type(value) is tuple or issubclass(type(value), dict):
            for part in value if type(value) is tuple else value.values():
                self.register_summary(part, taints, site)
        elif get_shape(value):
            self.register_source(value, site, "summary", taints)
        elif is_number(value):
            self.register(value, ValueState.from_taints(taints))

    def snapshot_labels(self, values: Any, rows: RowIds | None) -> LabelSnapshot | None:
        """Copy labels for the table checks, evicting the oldest beyond `_MAX_LABEL_ROWS`."""
        if labels := LabelSnapshot.capture(values, rows):
            self._label_snapshots.append(labels)
            self._label_row_count += len(labels.values)
            while (
                self._label_row_count > _MAX_LABEL_ROWS
                and len(self._label_snapshots) > 2
                and not self.measure_score_impact
            ):
                self._label_row_count -= len(self._label_snapshots[0].values)
                self._label_snapshots.popleft().clear()
        return labels

    def get_folds(self, context: EvaluationContext) -> list[FoldRows]:
        """Return the training and test rows of each fold; empty if they are unknown."""
        if not context.folds:
            return [(context.train_rows, context.test_rows)]
        return self.score_records.get(context.evaluation, ScoreRecord()).folds or []

    def report_untracked_fit(self, site: Site) -> None:
        self.untracked_sites[site] = "The fit of this step or model was not traced."

    def retain_matrix(self, value: Any, state: ValueState) -> None:
        """Retain `value` for the table checks if it is the first array of a complete source."""
        source = state.rows.complete_source if state.rows and state.axis == 0 else None
        is_list = source and type(value) is list
        if is_list and 0 < len(value) * _get_matrix_width(value) <= _MAX_COPY_CELLS:
            value = np.array(value)
        if source and type(value).__name__ == "ndarray" and value.ndim == 2:
            source = source.root
            if not source.matrix and value.shape[1] <= MAX_TABLE_COLUMNS:
                copy = value.copy() if value.size <= _MAX_COPY_CELLS else None
                source.matrix = weakref.ref(value) if copy is None else lambda: copy

    def _retain_columns(self, frame: Any, state: ValueState) -> None:
        """Retain source columns by reference; pandas and Polars copy on write."""
        source = state.rows.complete_source if state.rows else None
        taints = state.lineage.column_taints
        if not source or state.axis != 0 or len(taints) > MAX_TABLE_COLUMNS:
            return
        retained = source.root.columns
        if names := {
            name
            for name in taints.keys() - retained
            if OriginTaint(name) in taints[name] and Evaluation not in map(type, taints[name])
        }:
            columns = frame.items() if hasattr(frame, "iloc") else frame.to_dict().items()
            retained.update((str(name), column) for name, column in columns if str(name) in names)

    def match_recent_lists(self, value: Any) -> ValueState | None:
        if type(value) is list and value:
            for items, state in self.registry.iter_recent_lists():
                if (positions := match_by_identity(items, value)) is not None:
                    rows = state.ids.take(positions)
                    return self.register(value, state.with_lineage(state.lineage.with_rows(rows)))
        return None


def create_source_state(
    value: Any, site: Site, kind: SourceKind, taints: Taints = NO_TAINTS, rows: RowIds | None = None
) -> ValueState:
    shape = get_shape(value) or (0,)
    taints = drop_origins(taints)
    if len(shape) == 1 and kind != "summary":
        taints |= {OriginTaint(f"<{id(value)}>")}
    return ValueState(Lineage(rows or RowIds.allocate(shape[0], kind, site), taints))


def _get_matrix_width(rows: list[Any]) -> int:
    """Return the width of a rectangular list of lists of numbers, or 0."""
    first = rows[0]
    if type(first) is not list or not all(is_number(item) or is_integer(item) for item in first):
        return 0
    return len(first) if all(type(row) is list and len(row) == len(first) for row in rows) else 0


@lru_cache(256)
def _get_global_names(code: CodeType) -> set[str]:
    return {item.argval for item in dis.get_instructions(code) if item.opname == "LOAD_GLOBAL"}


def _iter_referenced_values(function: FunctionType) -> Iterator[Any]:
    yield from map(function.__globals__.get, _get_global_names(function.__code__))
    yield from function.__defaults__ or ()
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            yield cell.cell_contents


def find_column_candidates(function: FunctionType, depth: int = 2) -> set[str]:
    """Return the strings and names in `function`, and in the lists and functions that it uses."""
    code = function.__code__
    referenced = [*code.co_names, *code.co_consts, *_iter_referenced_values(function)]
    for value in [value for value in referenced if type(value) in (list, tuple)]:
        referenced += value[:MAX_TABLE_COLUMNS]
    strings = {item for item in referenced if type(item) is str}
    for callee in referenced:
        if depth and type(callee) is FunctionType and is_instrumented(callee.__code__):
            strings |= find_column_candidates(callee, depth - 1)
    return strings
