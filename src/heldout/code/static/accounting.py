"""Match the syntactic list of model calls with what the interpreter followed."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from heldout.code.graph import DataRole, Evaluation, LineageGraph
from heldout.code.graph.inventory import ModelCall
from heldout.code.graph.role_names import parse_roles
from heldout.code.graph.sites import get_callee_name
from heldout.code.graph.sources import SourceCell
from heldout.code.static.baselines import is_naive_baseline
from heldout.code.static.calls import CallContext
from heldout.code.static.networks import ForwardPassTaint, NetworkValue
from heldout.code.static.propagation import collect_taints, get_rows
from heldout.code.static.trainers import TrainerValue
from heldout.code.static.values import (
    ClassValue,
    ConstantValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    EstimatorValue,
    FunctionValue,
    ImportedName,
    InstanceValue,
    Scope,
    Value,
)

_UNKNOWN_MODEL = "the model is unknown"
_UNFITTED_MODEL = "no training call could be traced to its model"
_UNKNOWN_ROWS = "the rows that it uses are unknown"
_UNKNOWN_PREDICTIONS = "its predictions could not be traced to a model"


class CallFailure(NamedTuple):
    """An execution of a model call that recorded nothing.

    If `estimator` is fitted later, the call evaluated an untrained model, which cannot leak.
    """

    reason: str
    graph: LineageGraph
    estimator: EstimatorValue | None = None


@dataclass
class CallRecord:
    """The executions of one model call. `graphs` are those of the programs that reached it."""

    call: ModelCall
    cell: SourceCell
    graphs: list[LineageGraph] = field(default_factory=list)
    failures: list[CallFailure] = field(default_factory=list)


class ModelCallLedger:
    """Records the outcome of each execution of a listed call."""

    def __init__(self) -> None:
        self.records: dict[ast.AST, CallRecord] = {}
        self.failure_count = 0
        self._test_values: dict[Value, None] = {}
        # Evaluations whose role no name of the score confirms.
        self._tentative_roles: set[Evaluation] = set()

    def add_cells(self, cells: Iterable[SourceCell]) -> None:
        for cell in cells:
            self.records |= {call.node: CallRecord(call, cell) for call in cell.model_calls}

    def record_dead_branch(
        self, graph: LineageGraph, cell: SourceCell, block: Sequence[ast.stmt]
    ) -> None:
        """Record that a constant condition excludes the calls in `block` from this execution."""
        lines = range(block[0].lineno, (block[-1].end_lineno or 0) + 1)
        for call in cell.model_calls:
            if call.node.lineno in lines and (record := self.records.get(call.node)):
                record.graphs.append(graph)

    def record_binding(self, name: str, value: Value) -> None:
        if isinstance(value, DataValue | DatasetValue) and parse_roles(name) == {"test"}:
            self._test_values[value] = None

    def discard_function(self, function: ast.AST) -> None:
        """Drop the calls inside `function`, for which the user's declaration accounts."""
        for node in ast.walk(function):
            self.records.pop(node, None)

    def record_role(
        self, graph: LineageGraph, evaluation: Evaluation, role: DataRole | None, is_certain: bool
    ) -> None:
        if role and evaluation not in graph.roles:
            graph.roles[evaluation] = role
            if not is_certain:
                self._tentative_roles.add(evaluation)

    def resolve_roles(self, graph: LineageGraph) -> None:
        """Training rows are presented as such if the same method also scores test rows."""
        overlaps = {
            item: bool(item.rows & get_rows(item.fit.features))
            for item in graph.evaluations
            if not (item.prediction or item.is_eval_set or item.folds) and item.fit.features.rows
        }
        test_callees = {
            (get_callee_name(item.site.node), item.fit.site)
            for item, is_overlapping in overlaps.items()
            if not is_overlapping and graph.roles.get(item) != "validation"
        }
        has_held_out_rows = any(item.is_eval_set or item.folds for item in graph.evaluations)
        has_held_out_rows |= not all(overlaps.values())
        for item in filter(overlaps.get, self._tentative_roles):
            if (get_callee_name(item.site.node), item.fit.site) in test_callees:
                graph.roles[item] = "train"
            elif graph.roles[item] == "train" and self._has_unused_test_rows(graph, item):
                graph.roles[item] = "test"
            elif graph.roles[item] == "train" and has_held_out_rows:
                del graph.roles[item]

    def _has_unused_test_rows(self, graph: LineageGraph, evaluation: Evaluation) -> bool:
        """Return whether `evaluation` stands in for test rows that are loaded and never used."""
        used = [item.rows for item in graph.evaluations] + [get_rows(evaluation.fit.features)]
        test_sets = filter(None, (value.to_lineage().rows for value in self._test_values))
        return any(not any(rows & other for other in used) for rows in test_sets)

    def record_execution(
        self, call: CallContext, target: Value, result: Value, *, has_evaluated: bool
    ) -> None:
        """Record one execution of `call`; `target` is its receiver or, without one, its callee."""
        record, graph = self.records[call.node], call.graph
        if not record.graphs or record.graphs[-1] is not graph:
            record.graphs.append(graph)
        if has_evaluated or _is_interpreted(target, call.name):
            return
        if isinstance(target, ImportedName) and call.site in call.interpreter.fits_by_site:
            return  # A call that trains and has no validation data.
        if record.call.kind == "training":
            reason = _get_training_failure(call, target)
        elif record.call.kind == "metric":
            reason = _get_metric_failure(call)
        else:
            reason = _get_evaluation_failure(call, target, result)
        if reason:
            self.failure_count += 1
            unfitted = _get_estimator(target, call.name) if reason == _UNFITTED_MODEL else None
            record.failures.append(CallFailure(reason, graph, unfitted))


def iter_failure_reasons(record: CallRecord, graph: LineageGraph) -> Iterator[str]:
    for failure in record.failures:
        if failure.graph is graph and not (failure.estimator and failure.estimator.fit):
            yield failure.reason


def _is_interpreted(target: Value, name: str) -> bool:
    """Return whether the call runs the program's own code, whose calls are listed themselves."""
    if isinstance(target, Scope):
        return isinstance(target.lookup_name(name), FunctionValue | ClassValue)
    if isinstance(target, NetworkValue):
        return name not in target.entry.methods and isinstance(
            target.members.lookup_name(name), FunctionValue
        )
    if isinstance(target, InstanceValue | ClassValue):
        members = (target.members.lookup_name(key) for key in (name, "__call__"))
        return any(isinstance(member, FunctionValue) for member in members)
    if isinstance(target, ImportedName):
        return target.name.partition(".")[0] in sys.stdlib_module_names
    return isinstance(target, FunctionValue)


def _get_estimator(target: Value, name: str) -> EstimatorValue | None:
    """Return the model that a call of `target`, or of its member `name`, uses."""
    if isinstance(target, InstanceValue | Scope):
        members = target if isinstance(target, Scope) else target.members
        target = members.lookup_name(name) or target
    if isinstance(target, TrainerValue):
        target = target.slots.get("model", target)
    estimator = target.estimator if isinstance(target, DataValue) else target
    return estimator if isinstance(estimator, EstimatorValue) else None


def _is_pretrained(estimator: EstimatorValue) -> bool:
    return "pretrained" in estimator.entry.traits


def _get_training_failure(call: CallContext, target: Value) -> str | None:
    # For `apply_gradients`, the preceding call of `gradient` fits the network.
    if call.site in call.interpreter.fits_by_site or call.name == "apply_gradients":
        return None
    if call.name == "backward" and not (call.interpreter.loop_depth or target.to_lineage().rows):
        return None  # The gradient of a formula.
    if isinstance(target, EstimatorValue):
        return None if target.fit else _UNKNOWN_ROWS
    return _UNKNOWN_MODEL


def _is_literal_list(value: Value) -> bool:
    is_list = isinstance(value, ContainerValue) and value.is_exact and value.values
    return bool(is_list) and all(
        isinstance(item, ConstantValue) for item in getattr(value, "values", ())
    )


def _get_metric_failure(call: CallContext) -> str | None:
    if call.args and all(map(_is_literal_list, call.args)):
        return None
    taints = collect_taints(call.all_arguments)
    is_traced = any(isinstance(taint, Evaluation | ForwardPassTaint) for taint in taints)
    fits = (record.fit for group in call.interpreter.fits_by_site.values() for record in group)
    is_clustering = any(
        fit.entry.role == "clusterer" and fit.fit_taints & {*taints} for fit in fits
    )
    return None if is_traced or is_clustering or is_naive_baseline(call) else _UNKNOWN_PREDICTIONS


def _get_evaluation_failure(call: CallContext, target: Value, result: Value) -> str | None:
    if (estimator := _get_estimator(target, call.name)) is None:
        return _UNKNOWN_MODEL
    if estimator.entry.role not in ("model", "search"):
        return None
    if (
        estimator.fit is None
        and "extracts-features" in estimator.entry.traits
        and call.name != "evaluate"
    ):
        return None
    if estimator.fit is None:
        outputs = result.to_lineage().get_taints(ForwardPassTaint)
        is_single_input = outputs and not any(get_rows(item.data).is_table for item in outputs)
        is_use = is_single_input and not call.interpreter.loop_depth and _is_pretrained(estimator)
        return None if is_use else _UNFITTED_MODEL
    # A training pass of a network, or a prediction for a literal sample or a plot's grid.
    is_training_pass = bool(result.to_lineage().get_taints(ForwardPassTaint))
    data = call.get_argument(0)
    rows = data.to_lineage().rows if data else None
    is_illustration = call.name.startswith(("predict", "decision")) and (
        getattr(rows, "is_grid", False) or (rows is None and hasattr(data, "is_exact"))
    )
    has_no_validation = estimator.fit.site.node is call.node
    return None if is_training_pass or is_illustration or has_no_validation else _UNKNOWN_ROWS
