"""List a program's training and evaluation calls from its syntax alone.

The list does not depend on the interpreter or the tracer, so it shows what they failed to follow.
"""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from heldout.code.catalogue import model_calls as names
from heldout.code.graph.sites import get_callee_name

ModelCallKind = Literal["training", "evaluation", "metric"]
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

_NETWORK_PATTERN = re.compile(
    r"(?!\w*(get|build|create|make|load|save|init|train|test|eval|evaluate|plot|prepare|wrap|run)_)"
    r"([a-z_]+_)?(model|net|network|classifier)(_ft|_?[A-Z]?\d*)"
)
_EVALUATION_FUNCTION_PATTERN = re.compile(r"(?<![a-z])(test|eval|val|vali)", re.IGNORECASE)
_CALLBACK_PATTERN = re.compile(names.TRAINER_CALLBACK_PATTERN)
# Matched against reversed text, because a pattern that starts with a literal is much faster.
_REVERSED_CALLEE_PATTERN = re.compile(r"\( ?(\w+)")
_EVAL_RECEIVER_PATTERN = re.compile(r"\b(\w++)\.eval\(\)")
_LEAF_TYPES = frozenset({ast.Name, ast.Constant, ast.Load, ast.Store})
_LISTED_NAMES = names.TRAINING_NAMES.union(
    names.EVALUATION_METHODS,
    names.EVALUATION_FUNCTIONS,
    names.TRAINER_METHODS,
    names.EVALUATION_MODE_NAMES,
    names.FORWARD_METHODS,
)


class ModelCall(NamedTuple):
    """A call that trains or evaluates a model, or that computes a metric of predictions.

    `function` is the outermost function that contains the call. `is_in_callback` is true inside a
    function that a trainer calls, such as `validation_step`.
    """

    kind: ModelCallKind
    node: ast.Call
    function: FunctionNode | None
    is_in_callback: bool


def list_model_calls(statements: Sequence[ast.stmt], lines: Sequence[str]) -> list[ModelCall]:
    """Return the model calls in `statements`, which were parsed from `lines`, in source order.

    A training call that also scores validation rows is listed once, as an evaluation.
    """
    finder = _ModelCallFinder(lines)
    calls: list[ModelCall] = []
    for statement in statements if finder.line_numbers else ():
        try:
            calls += list(finder.iter_calls([statement], None))
        except RecursionError:  # `ast.walk` is iterative, but does not track the context.
            nodes = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
            kinds = ((finder.classify_call(node), node) for node in nodes)
            calls += (ModelCall(kind, node, None, False) for kind, node in kinds if kind)
    return calls


@lru_cache(maxsize=8192)
def is_network_name(name: str) -> bool:
    return bool(_NETWORK_PATTERN.fullmatch(name))


class _ModelCallFinder:
    """Visits only the nodes that span a line on which a listed name is called."""

    def __init__(self, lines: Sequence[str]) -> None:
        text = "\n".join(lines)
        self.aliases = {alias: name for name, alias in _iter_aliases(lines)}
        self.networks = set(_EVAL_RECEIVER_PATTERN.findall(text) if ".eval()" in text else ())
        callees = filter(
            self._is_candidate,
            (name[::-1] for name in set(_REVERSED_CALLEE_PATTERN.findall(text[::-1]))),
        )
        offsets = sorted(offset for name in callees for offset in _find_calls(text, name))
        gaps = (text.count("\n", start, end) for start, end in pairwise([0, *offsets]))
        self.line_numbers = [1 + count for count in accumulate(gaps)]
        self.is_evaluation_mode = self.is_in_callback = False

    def iter_calls(
        self, nodes: Sequence[ast.AST], function: FunctionNode | None
    ) -> Iterator[ModelCall]:
        for node in nodes:
            if not self._spans_candidate_line(node):
                continue
            state = self.is_evaluation_mode, self.is_in_callback
            if isinstance(node, FunctionNode):
                self._enter_function(node)
            outermost = function or (node if isinstance(node, FunctionNode) else None)
            yield from self.iter_calls(list(ast.iter_child_nodes(node)), outermost)
            if isinstance(node, FunctionNode | ast.With):
                self.is_evaluation_mode, self.is_in_callback = state
            elif isinstance(node, ast.Call) and (kind := self.classify_call(node)):
                yield ModelCall(kind, node, function, self.is_in_callback)

    def _is_candidate(self, name: str) -> bool:
        name = self.aliases.get(name, name)
        return (
            name in _LISTED_NAMES or name.endswith(names.METRIC_SUFFIXES) or self._is_network(name)
        )

    def _is_network(self, name: str) -> bool:
        return name in self.networks or is_network_name(name)

    def _spans_candidate_line(self, node: ast.AST) -> bool:
        if type(node) in _LEAF_TYPES:
            return False
        if (line := getattr(node, "lineno", None)) is None:
            return True
        index = bisect_left(self.line_numbers, line)
        return index < len(self.line_numbers) and self.line_numbers[index] <= (node.end_lineno or 0)  # type: ignore[attr-defined]

    def _enter_function(self, node: FunctionNode) -> None:
        self.is_in_callback |= bool(_CALLBACK_PATTERN.fullmatch(node.name))
        self.is_evaluation_mode = bool(_EVALUATION_FUNCTION_PATTERN.search(node.name)) or any(
            get_callee_name(item) in names.EVALUATION_MODE_NAMES for item in node.decorator_list
        )

    def classify_call(self, node: ast.Call) -> ModelCallKind | None:
        name, is_method = get_callee_name(node) or "", isinstance(node.func, ast.Attribute)
        name = name if is_method else self.aliases.get(name, name)
        argument_count = len(node.args) + len(node.keywords)
        if name in names.EVALUATION_MODE_NAMES:
            self.is_evaluation_mode |= not argument_count
            return None
        if name in names.EVALUATION_FUNCTIONS or (is_method and name in names.EVALUATION_METHODS):
            return "evaluation"
        receiver = _get_receiver_name(node)
        is_trainer = "trainer" in receiver.lower()
        if is_method and name in names.TRAINER_METHODS:
            first_name = getattr(node.args[0], "id", "") if node.args else ""
            return "evaluation" if is_trainer or self._is_network(first_name) else None
        if is_method and name in names.TRAINING_NAMES:
            if any(keyword.arg in names.VALIDATION_KEYWORDS for keyword in node.keywords):
                return "evaluation"
            sets_mode = name == "train" and argument_count < 2 and not is_trainer
            return None if sets_mode else "training"
        if name.endswith(names.METRIC_SUFFIXES):
            has_labels = len(node.args) > 1 or any(item.arg == "y_true" for item in node.keywords)
            return "metric" if has_labels and not name.startswith("plot") else None
        is_forward_pass = self._is_network(receiver if name in names.FORWARD_METHODS else name)
        is_forward_pass &= not (is_method and "_" in name and receiver != "self")
        is_evaluation = is_forward_pass and argument_count and self.is_evaluation_mode
        return "evaluation" if is_evaluation else None


def _iter_aliases(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield `(name, alias)` for each `from module import name as alias`."""
    for line in lines:
        if " as " in line and line.lstrip().startswith("from "):
            yield from re.findall(r"(\w+) as (\w+)", line)


def _find_calls(text: str, name: str) -> Iterator[int]:
    for call in (f"{name}(", f"{name} ("):
        offset = text.find(call)
        while offset >= 0:
            yield offset
            offset = text.find(call, offset + 1)


def _get_receiver_name(node: ast.Call) -> str:
    receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
    return get_callee_name(receiver) or getattr(receiver, "attr", getattr(receiver, "id", "")) or ""
