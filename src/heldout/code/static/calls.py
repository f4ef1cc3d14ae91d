"""The call context that is passed to the handlers of library functions."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from heldout.code.catalogue import UNKNOWN, BoundArguments, CatalogueEntry
from heldout.code.graph import Fit, LineageGraph
from heldout.code.graph.lineage import Lineage
from heldout.code.graph.sites import Site
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    DataValue,
    EstimatorValue,
    Scope,
    Value,
    get_constant,
    get_string,
)


class FitRecord(NamedTuple):
    """One execution of a fit call, with the fit of `estimator` that it replaced."""

    estimator: EstimatorValue
    previous_fit: Fit | None
    fit: Fit


class InterpreterProtocol(Protocol):
    """The interpreter state and operations that call handlers use."""

    graph: LineageGraph
    scope: Scope
    # Nesting depths of loops of unknown length and of branches with an unknown condition.
    loop_depth: int
    branch_depth: int
    # Nesting depths of loops over all folds and of blocks that disable gradients.
    fold_loop_depth: int
    no_grad_depth: int
    # Serialized models, by file path.
    saved_models: dict[str, EstimatorValue]
    written_tables: dict[str, Lineage]
    fits_by_site: dict[Site, list[FitRecord]]
    restricted_domain_calls: list[CallContext]
    network_fits: list[Fit]
    statement: ast.stmt
    # The prediction that the enclosing `if` tests, as in `if probability > 0.5:`.
    branch_prediction: Lineage | None
    # By list and rows, the source columns of each value appended in this iteration over rows.
    appended_rows: dict[object, list[frozenset[str]]]
    # The last global seed, and the number of random splits since it was set.
    random_state: tuple[object, int]

    def advance_random_state(self) -> object: ...
    def evaluate(self, node: ast.expr) -> Value: ...

    def get_site(self, node: ast.expr | ast.stmt) -> Site: ...
    def get_attribute(self, owner: Value, name: str) -> Value: ...
    def invoke(self, callee: Value, call: CallContext) -> Value: ...
    def invoke_method(self, receiver: Value, call: CallContext) -> Value: ...


@dataclass(slots=True)
class CallContext:
    interpreter: InterpreterProtocol
    node: ast.expr
    name: str
    args: list[Value]
    keywords: dict[str, Value]

    @property
    def site(self) -> Site:
        return self.interpreter.get_site(self.node)

    @property
    def graph(self) -> LineageGraph:
        return self.interpreter.graph

    @property
    def all_arguments(self) -> list[Value]:
        return [*self.args, *self.keywords.values()]

    def bind(self, entry: CatalogueEntry) -> BoundArguments[Value]:
        return BoundArguments(entry, self.args, self.keywords, _resolve_value)

    def get_argument(self, position: int | None, *names: str) -> Value | None:
        """Return an argument by position or keyword; None if it is absent or a literal `None`."""
        if position is not None and position < len(self.args):
            argument: Value | None = self.args[position]
        else:
            argument = next((self.keywords[name] for name in names if name in self.keywords), None)
        return None if isinstance(argument, ConstantValue) and argument.value is None else argument

    def get_or_unknown(self, position: int | None, *names: str) -> Value:
        return self.get_argument(position, *names) or DataValue()

    def get_string(self, position: int | None, *names: str) -> str | None:
        return get_string(self.get_argument(position, *names))

    def get_constant(self, position: int | None, *names: str) -> object:
        return get_constant(self.get_argument(position, *names))

    def is_along_rows(self, position: int | None) -> bool:
        """Return whether the `axis` argument is absent or selects the row axis."""
        axis = self.get_argument(position, "axis", "dim")
        return axis is None or get_constant(axis) in (0, "index", "rows")

    def with_args(self, *args: Value, name: str | None = None) -> CallContext:
        return CallContext(self.interpreter, self.node, name or self.name, [*args], self.keywords)

    def invoke_callback(self, function: Value, *args: Value) -> Value:
        return self.interpreter.invoke(
            function, CallContext(self.interpreter, self.node, "", [*args], {})
        )


def _resolve_value(value: Value) -> object:
    if isinstance(value, ConstantValue):
        return value.value
    if isinstance(value, ContainerValue) and value.keys is not None:
        return {get_string(key): item for key, item in zip(value.keys, value.values, strict=False)}
    return UNKNOWN
