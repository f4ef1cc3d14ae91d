"""Abstract evaluation of expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from heldout.code.static import (
    containers,
    indexing,
    operators,
)
from heldout.code.static.calls import CallContext
from heldout.code.static.datasets import stack_datasets
from heldout.code.static.members import MemberAccessor
from heldout.code.static.networks import has_network_output
from heldout.code.static.origins import (
    combine_texts,
    derive_result,
    join_texts,
    restrict_origin,
)
from heldout.code.static.propagation import (
    combine_elementwise,
    select_most_informative,
)
from heldout.code.static.roles import infer_role
from heldout.code.static.rows import RowPredicate
from heldout.code.static.settings import merge_constants
from heldout.code.static.slicing import INTERLEAVED_SPLIT, SliceValue
from heldout.code.static.unbound_names import resolve_unbound_name
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    FunctionValue,
    Scope,
    Value,
    get_string,
)

_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class ExpressionEvaluator(MemberAccessor):
    def evaluate(self, node: ast.expr) -> Value:
        self.step_count += 1
        if type(node) is ast.Name:  # Nearly half of all nodes, so it skips the dispatch.
            return self.scope.lookup_name(node.id) or resolve_unbound_name(node.id, self.scope)
        handler = _EXPRESSION_HANDLERS.get(type(node))
        return handler(self, node) if handler else DataValue()

    def make_function(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    ) -> FunctionValue:
        signature = node.args
        positional = [*signature.posonlyargs, *signature.args]
        pairs = [
            *zip(reversed(positional), reversed(signature.defaults), strict=False),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        defaults = {name.arg: self.evaluate(default) for name, default in pairs if default}
        return FunctionValue(node, self.scope, self.cell, defaults)

    def _evaluate_attribute(self, node: ast.Attribute) -> Value:
        return self.get_attribute(self.evaluate(node.value), node.attr)

    def _evaluate_slice(self, node: ast.Slice) -> Value:
        lower, upper, stride = map(self._evaluate_slice_bound, (node.lower, node.upper, node.step))
        site = self.get_site(node) if lower or upper or stride else None
        return SliceValue(lower, upper, stride and stride[1], site)

    def _evaluate_slice_bound(self, node: ast.expr | None) -> tuple[Value, Hashable] | None:
        value = self.evaluate(node) if node else ConstantValue(None)
        if isinstance(value, ConstantValue):
            return None if value.value is None else (value, value.value)
        assert node is not None
        return value, value if isinstance(node, ast.Name) else ast.dump(node)

    def _evaluate_call(self, node: ast.Call) -> Value:
        self.consume_budget(1)
        function = node.func
        is_method = isinstance(function, ast.Attribute)
        target = self.evaluate(function.value if isinstance(function, ast.Attribute) else function)
        name = getattr(function, "attr" if is_method else "id", "")
        call = self._evaluate_arguments(node, name)
        evaluation_count = len(self.graph.evaluations)
        result = self.invoke_method(target, call) if is_method else self.invoke(target, call)
        derive_result(call, target, result)
        evaluations = self.graph.evaluations[evaluation_count:]
        if node in self.ledger.records:
            self.ledger.record_execution(call, target, result, has_evaluated=bool(evaluations))
        if evaluations and has_network_output([result]):  # A loss or metric of the output.
            scores = frozenset(
                item
                for item in evaluations
                if item.prediction
                and item.site.node is node
                and item.prediction.site.node is not node
            )
            result = DataValue(result.to_lineage().add_taints(scores)) if scores else result
        for evaluation in evaluations:
            has_data_argument = not (
                evaluation.prediction or evaluation.folds or evaluation.is_forecast
            )
            if evaluation.site.node is node and has_data_argument:
                frames = [*self.caller_frames, (self.statement, self.scope)]
                self.ledger.record_role(
                    self.graph, evaluation, *infer_role(evaluation, node, frames)
                )
        return result

    def _evaluate_arguments(self, node: ast.Call, name: str) -> CallContext:
        keywords: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg:
                keywords[keyword.arg] = value
            elif isinstance(value, ContainerValue) and value.keys:
                keywords |= {
                    str(get_string(k)): v for k, v in zip(value.keys, value.values, strict=True)
                }
            else:
                keywords["**"] = value
        return CallContext(self, node, name, self._evaluate_elements(node.args).values, keywords)

    def _evaluate_elements(self, nodes: Sequence[ast.expr]) -> ContainerValue:
        items = ContainerValue([], loop_depth=self.loop_depth)
        for node in nodes:
            if type(node) is ast.Starred:
                values, is_exact = containers.get_elements(self.evaluate(node.value))
                items.is_exact &= is_exact
                for value in values:
                    items.add_item(value)
            else:
                items.add_item(self.evaluate(node))
        return items

    def _evaluate_dict(self, node: ast.Dict) -> Value:
        items = ContainerValue([], keys=[])
        for key, value in zip(node.keys, node.values, strict=True):
            items.set_item(self.evaluate(key) if key else DataValue(), self.evaluate(value))
        return items

    def _evaluate_f_string(self, node: ast.JoinedStr) -> Value:
        parts = [
            self.evaluate(p.value if type(p) is ast.FormattedValue else p) for p in node.values
        ]
        result: Value = ConstantValue("")
        for part in parts:
            if not isinstance(part, ConstantValue) or not isinstance(part.value, str | int):
                return join_texts(parts)
            result = operators.apply_binary_operator(
                ast.Add, result, ConstantValue(str(part.value))
            )
        return result

    def _evaluate_binary_operation(self, node: ast.BinOp) -> Value:
        operands = type(node.op), self.evaluate(node.left), self.evaluate(node.right)
        if isinstance(operands[1], DatasetValue) and isinstance(operands[2], DatasetValue):
            return stack_datasets(CallContext(self, node, "concat", [], {}), [*operands[1:]])
        result = operators.apply_binary_operator(*operands)
        if operands[0] is ast.Mod and isinstance(result, DataValue) and result.kind == "index":
            taint = indexing.SplitMaskTaint(self.get_site(node), INTERLEAVED_SPLIT)
            result = DataValue(result.lineage.add_taints(frozenset({taint})))
        return combine_texts(*operands, result)

    def _evaluate_comparison(self, node: ast.Compare) -> Value:
        left, *others = map(self.evaluate, (node.left, *node.comparators))
        if len(others) > 1:
            return combine_elementwise([left, *others])
        mask = operators.apply_comparison(type(node.ops[0]), left, others[0])
        if isinstance(mask, DataValue) and any(item.is_random for item in mask.predicates):
            taint = indexing.SplitMaskTaint(self.get_site(node), "the random mask")
            mask.lineage = mask.lineage.add_taints(frozenset({taint}))
        return mask

    def _evaluate_boolean_operation(self, node: ast.BoolOp) -> Value:
        values = [self.evaluate(value) for value in node.values]
        short_circuit_value = isinstance(node.op, ast.Or)
        for value in values:
            if isinstance(value, ConstantValue) and bool(value.value) == short_circuit_value:
                is_certain = value is values[0] or not short_circuit_value
                return value if is_certain else _merge_alternatives(values)
        return _merge_alternatives(
            [v for v in values if not isinstance(v, ConstantValue)] or values[-1:]
        )

    def _evaluate_conditional(self, node: ast.IfExp) -> Value:
        test = self.evaluate(node.test)
        if isinstance(test, ConstantValue):
            return self.evaluate(node.body if test.value else node.orelse)
        value = _merge_alternatives([self.evaluate(node.body), self.evaluate(node.orelse)])
        is_row_wise = isinstance(value, DataValue) and test.to_lineage().rows
        return combine_elementwise([value, test]) if is_row_wise else value

    def _evaluate_named_expression(self, node: ast.NamedExpr) -> Value:
        value = self.evaluate(node.value)
        self.bind_target(node.target, value)
        return value

    def _evaluate_comprehension(self, node: _Comprehension) -> Value:
        items = ContainerValue([], keys=[] if isinstance(node, ast.DictComp) else None)
        outer_scope, self.scope = self.scope, Scope(parent=self.scope)
        try:
            self._expand_generators(node, node.generators, items, ())
        finally:
            self.scope = outer_scope
        return items

    def _expand_generators(
        self,
        node: _Comprehension,
        generators: list[ast.comprehension],
        items: ContainerValue,
        predicates: tuple[RowPredicate, ...],
    ) -> None:
        self.consume_budget(1)
        if not generators:
            if isinstance(node, ast.DictComp):
                items.set_item(self.evaluate(node.key), self.evaluate(node.value))
                return
            value = self.evaluate(node.elt)
            if predicates and isinstance(value, DataValue) and value.rows:
                value = value.where(*predicates)
            items.add_item(restrict_origin(value, node) if predicates else value)
            return
        values, is_exact = containers.get_elements(self.evaluate(generators[0].iter))
        items.is_exact &= is_exact
        for value in values:
            self.bind_target(generators[0].target, value)
            tests = [self.evaluate(test) for test in generators[0].ifs]
            if all(test.value for test in tests if isinstance(test, ConstantValue)):
                is_constant = all(isinstance(test, ConstantValue) for test in tests)
                items.is_exact &= is_constant
                new_predicates = tuple(
                    predicate for test in tests for predicate in _get_filter_predicates(test, node)
                )
                self._expand_generators(node, generators[1:], items, (*predicates, *new_predicates))


def _get_filter_predicates(test: Value, node: ast.expr) -> tuple[RowPredicate, ...]:
    """Return the predicates of the rows that pass the `if` clause of a comprehension."""
    if isinstance(test, ConstantValue):
        return ()
    if isinstance(test, DataValue) and test.kind == "membership":
        return test.predicates
    return (RowPredicate(node),)


def _merge_alternatives(values: list[Value]) -> Value:
    value = select_most_informative(values)
    return (
        merge_constants(values) if isinstance(value, ConstantValue) and len(values) > 1 else value
    )


_EXPRESSION_HANDLERS: dict[type, Callable[[ExpressionEvaluator, Any], Value]] = {
    ast.Constant: lambda _, node: ConstantValue(node.value),
    ast.Attribute: ExpressionEvaluator._evaluate_attribute,
    ast.Subscript: ExpressionEvaluator._evaluate_subscript,
    ast.Slice: ExpressionEvaluator._evaluate_slice,
    ast.Call: ExpressionEvaluator._evaluate_call,
    ast.Dict: ExpressionEvaluator._evaluate_dict,
    ast.JoinedStr: ExpressionEvaluator._evaluate_f_string,
    ast.BinOp: ExpressionEvaluator._evaluate_binary_operation,
    ast.UnaryOp: lambda self, node: operators.apply_unary_operator(
        type(node.op), self.evaluate(node.operand)
    ),
    ast.Compare: ExpressionEvaluator._evaluate_comparison,
    ast.BoolOp: ExpressionEvaluator._evaluate_boolean_operation,
    ast.IfExp: ExpressionEvaluator._evaluate_conditional,
    ast.NamedExpr: ExpressionEvaluator._evaluate_named_expression,
    ast.Lambda: ExpressionEvaluator.make_function,
    ast.Await: lambda self, node: self.evaluate(node.value),
    **dict.fromkeys(
        (ast.List, ast.Tuple, ast.Set), lambda self, node: self._evaluate_elements(node.elts)
    ),
    **dict.fromkeys(_Comprehension.__args__, ExpressionEvaluator._evaluate_comprehension),
}
