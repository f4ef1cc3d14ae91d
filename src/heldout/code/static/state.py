"""The state of the interpreter, and its limits on work."""

from __future__ import annotations

import ast
import time

from heldout.code.graph import Fit, LineageGraph
from heldout.code.graph.lineage import NO_TAINTS, Lineage, Taints
from heldout.code.graph.sites import Site, create_site
from heldout.code.graph.sources import SourceCell
from heldout.code.static.accounting import ModelCallLedger
from heldout.code.static.calls import CallContext, FitRecord
from heldout.code.static.roles import StackFrame
from heldout.code.static.values import (
    EstimatorValue,
    Scope,
    Value,
)
from heldout.code.static.variants import VariantSelector

MAX_STEPS = 400_000
MAX_EVALUATIONS = 1000
TIMEOUT_SECONDS = 10


class AnalysisBudgetExceeded(Exception):
    """The analysis of one file exceeded `MAX_STEPS`, `MAX_EVALUATIONS` or `TIMEOUT_SECONDS`."""


class InterpreterState:
    """Subclasses add member access, expressions, statements and calls, in this order."""

    def __init__(self, cell: SourceCell, variants: VariantSelector) -> None:
        self.variants = variants
        self.graph = LineageGraph()
        self.cell = cell
        self.scope = Scope()
        self.step_count = 0
        self.reset_depths()
        self.saved_models: dict[str, EstimatorValue] = {}
        self.written_tables: dict[str, Lineage] = {}
        self._next_timeout_check, self._deadline = 0, time.thread_time() + TIMEOUT_SECONDS
        self.fits_by_site: dict[Site, list[FitRecord]] = {}
        self.restricted_domain_calls: list[CallContext] = []
        self._sites: dict[ast.AST, Site] = {}
        # Added to every value that is assigned under `if score > best:`.
        self.selection_taints: Taints = NO_TAINTS
        # The data that was last bound to each attribute or fitted on, in the current branch.
        self.branch_effects: dict[object, Value] = {}
        self.branch_prediction: Lineage | None = None
        self.ledger = ModelCallLedger()
        self.network_fits: list[Fit] = []
        self.appended_rows: dict[object, list[frozenset[str]]] = {}
        self.random_state: tuple[object, int] = (None, 0)
        self.statement: ast.stmt = ast.Pass()
        self.caller_frames: list[StackFrame] = []

    def reset_depths(self) -> None:
        self.loop_depth = self.branch_depth = self.fold_loop_depth = self.no_grad_depth = 0

    def advance_random_state(self) -> object:
        self.random_state = self.random_state[0], self.random_state[1] + 1
        return self.random_state

    def evaluate(self, node: ast.expr) -> Value:
        raise NotImplementedError

    def get_attribute(self, owner: Value, name: str) -> Value:
        raise NotImplementedError

    def invoke(self, callee: Value, call: CallContext) -> Value:
        raise NotImplementedError

    def invoke_method(self, receiver: Value, call: CallContext) -> Value:
        raise NotImplementedError

    def bind_target(self, target: ast.expr, value: Value) -> None:
        raise NotImplementedError

    def get_site(self, node: ast.expr | ast.stmt) -> Site:
        if node not in self._sites:
            self._sites[node] = create_site(self.cell.path, self.cell.number, self.cell.lines, node)
        return self._sites[node]

    def consume_budget(self, step_count: int) -> None:
        self.step_count += step_count
        if self.step_count > MAX_STEPS or len(self.graph.evaluations) > MAX_EVALUATIONS:
            raise AnalysisBudgetExceeded
        # Steps vary in cost, so a CPU timeout backs up the deterministic step limit.
        if self.step_count > self._next_timeout_check:
            self._next_timeout_check = self.step_count + 100
            if time.thread_time() > self._deadline:
                raise AnalysisBudgetExceeded
