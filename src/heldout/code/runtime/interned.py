"""Tracks statistics that are integers or strings, such as `round(age.mean())` or `port.mode()[0]`.

Python interns these objects, so `id` cannot tell a median of 40 from a literal 40. They are tracked
by their value together with the names that they are bound to.
"""

import ast
from collections.abc import Iterable
from inspect import getfullargspec
from typing import Any

from heldout.code.graph import Evaluation
from heldout.code.graph.lineage import NO_TAINTS, FitTaint, Taints
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.row_identity import UntrackedTaint
from heldout.code.runtime.syntax_index import ResultBinding, collect_names


def is_interned(value: Any) -> bool:
    return type(value) is int or type(value) is str


class InternedValueRegistry:
    def __init__(self) -> None:
        self._taints: dict[int | str, dict[ResultBinding, Taints]] = {}
        # The latest call of each user function, which determines where its result is bound.
        self._callers: dict[str, TracedCall] = {}

    def __bool__(self) -> bool:
        return bool(self._taints)

    def register(self, call: TracedCall, value: int | str, taints: Taints) -> None:
        if any(isinstance(taint, FitTaint | Evaluation | UntrackedTaint) for taint in taints):
            bindings = self._taints.setdefault(value, {})
            bindings.update(dict.fromkeys(self._find_bindings(call), taints))

    def get_taints(self, call: TracedCall, value: Any, extra_names: Iterable[str] = ()) -> Taints:
        """Return the taints of `value` if it is bound to a name in `call` or in `extra_names`."""
        node = call.site.node
        if not (is_interned(value) and (bindings := self._taints.get(value)) and node):
            return NO_TAINTS
        if any(getattr(part, "value", part) == value for part in ast.iter_child_nodes(node)):
            return NO_TAINTS  # The value is a literal in this call.
        names = {call.syntax_index.get_statement(node), *collect_names(node), *extra_names}
        return NO_TAINTS.union(*(taints for name, taints in bindings.items() if name in names))

    def bind_arguments(self, call: TracedCall) -> None:
        """Bind the tainted arguments of a call to a user function to its parameter names."""
        self._callers[f"{call.function.__name__}()"] = call.without_values()
        if any(self.get_taints(call, value) for value in call.operands):
            parameters = getfullargspec(call.function).args[call.owner is not None :]
            for name, value in (*zip(parameters, call.args, strict=False), *call.kwargs.items()):
                if taints := self.get_taints(call, value):
                    self._taints[value][name] = taints

    def _find_bindings(self, call: TracedCall) -> set[ResultBinding]:
        bindings, pending = set[ResultBinding](), call.syntax_index.get_bindings(call.site.node)
        while pending:
            bindings.add(binding := pending.pop())
            if isinstance(binding, str) and (caller := self._callers.get(binding)):
                pending |= caller.syntax_index.get_bindings(caller.site.node) - bindings
        return bindings
