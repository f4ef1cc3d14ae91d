"""A call made by user code, with the tracked state of its arguments."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from heldout.code.catalogue import BoundArguments, CatalogueEntry
from heldout.code.graph.lineage import NO_TAINTS, Taints
from heldout.code.graph.sites import Site
from heldout.code.runtime.syntax_index import SyntaxIndex
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_package

TracedInput = tuple[Any, ValueState]
Arguments = BoundArguments[Any]

_EMPTY_SYNTAX_INDEX = SyntaxIndex(ast.Pass())


class CallPlan(NamedTuple):
    """How to trace a call. If `opaque`, callbacks that it runs (scorers, lambdas) are untraced."""

    record: Callable[[Any], Any]
    opaque: bool = False
    # Replacement arguments, and a function that removes their effect from the result.
    arguments: tuple[Any, ...] = ()
    restore: Callable[[Any], Any] | None = None
    # Whether `record` returns a replacement for the result.
    replaces_result: bool = False
    # If given, the call is traced only inside the functions with these names.
    traced_hooks: tuple[str, ...] = ()


@dataclass
class TracedCall:
    """`owner` is the object whose method or attribute is used; `inputs` are tracked operands."""

    site: Site
    function: Any
    name: str
    package: str
    owner: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    inputs: list[TracedInput] = field(default_factory=list)
    # A copy of the random state of a splitter among the arguments, taken before the call.
    random_state: Any = None
    syntax_index: SyntaxIndex = _EMPTY_SYNTAX_INDEX
    # Whether `function` is instrumented code of the program.
    is_user_function: bool = False
    # Whether the syntactic list of model calls has this call as an evaluation.
    is_listed_evaluation: bool = False
    # Whether the call needs no entry in the ledger, although it may record no evaluation.
    is_accounted: bool = False

    @classmethod
    def from_function(
        cls, site: Site, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> "TracedCall":
        if function is getattr and len(args) == 2:
            return cls(site, function, args[1], get_package(args[0]), args[0], (), {})
        owner, function_type = None, type(function)
        if (
            function_type in (MethodType, BuiltinFunctionType)
            or function_type.__name__ == "builtin_method"
        ):
            owner = None if type(function.__self__) is ModuleType else function.__self__
        name, package = "__call__", get_package(function)
        if (
            package in ("builtins", "numpy", "_cython")
            or issubclass(function_type, type)
            or owner is not None
        ):
            name = getattr(function, "__name__", name)
            package = (getattr(function, "__module__", None) or package).partition(".")[0]
        elif function_type.__name__ == "cython_function_or_method":
            name, package = function.__name__, str(function.__module__).partition(".")[0]
        if owner is not None and not issubclass(type(owner), type):
            package = get_package(owner)
        return cls(site, function, name, package, owner, args, kwargs)

    @property
    def operands(self) -> tuple[Any, ...]:
        return self.owner, *self.args, *self.kwargs.values()

    @property
    def tables(self) -> list[TracedInput]:
        return [(value, state) for value, state in self.inputs if state.rows is not None]

    @property
    def taints(self) -> Taints:
        return NO_TAINTS.union(*(state.lineage.taints for _, state in self.inputs))

    @property
    def callbacks(self) -> Iterator[FunctionType]:
        return (value for value in self.operands if type(value) is FunctionType)

    @property
    def options(self) -> tuple[Any, ...]:
        """The arguments after the table, in both `table.f(...)` and `f(table, ...)`."""
        return self.args if self.get_state(self.owner) else self.args[1:]

    def bind(self, entry: CatalogueEntry) -> Arguments:
        return BoundArguments(entry, self.args, self.kwargs)

    def without_values(self) -> "TracedCall":
        """Return a copy that holds no reference to the user's objects."""
        return TracedCall(
            self.site, None, self.name, self.package, None, (), {}, syntax_index=self.syntax_index
        )

    def get_state(self, value: Any) -> ValueState | None:
        return next((state for operand, state in self.inputs if operand is value), None)

    def get_argument(self, index: int, *keywords: str, default: Any = None) -> Any:
        if index < len(self.args):
            return self.args[index]
        return next(
            (self.kwargs[keyword] for keyword in keywords if keyword in self.kwargs), default
        )

    def get_option(self, *keywords: str, default: Any = None) -> Any:
        """Return the first of `options`, or the value of one of `keywords`."""
        return self.get_argument(len(self.args) - len(self.options), *keywords, default=default)

    def has_keyword_value(self, keyword: str, *values: Any) -> bool:
        argument = self.kwargs.get(keyword)
        return type(argument) in (str, int, bool) and argument in values
