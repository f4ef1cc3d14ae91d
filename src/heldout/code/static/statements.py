"""Abstract execution of statements: every feasible branch, and each loop body once or twice."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from heldout.code.catalogue import NO_GRAD_CONTEXTS, WEIGHT_RESET_METHODS
from heldout.code.graph import Evaluation, Fit
from heldout.code.graph.lineage import Lineage, SplitEvent
from heldout.code.graph.sites import get_callee_name
from heldout.code.graph.sources import SourceCell
from heldout.code.static import containers, operators, ranges
from heldout.code.static.bindings import NameBinder
from heldout.code.static.propagation import forget_constructors, select_most_informative
from heldout.code.static.relevance import DisplayFilter
from heldout.code.static.settings import merge_constants
from heldout.code.static.values import (
    ClassValue,
    ConstantValue,
    ContainerValue,
    DataValue,
    FunctionValue,
    GeneratorValue,
    ImportedName,
    Scope,
    Value,
    get_strings,
)
from heldout.code.static.variants import VariantSelector

_MAX_STEPS_PER_LOOP = 3000
_MAX_REPEATED_LOOP_DEPTH = 3
_STEPS_PER_EVALUATION = 250
_ORDERING_OPERATORS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class StatementExecutor(NameBinder):
    """Each statement handler returns True if the rest of its block is unreachable."""

    def __init__(self, cell: SourceCell, variants: VariantSelector) -> None:
        super().__init__(cell, variants)
        self.return_values: list[Value] = []
        self.display_filter: DisplayFilter | None = None
        self.defined_functions: list[FunctionValue] = []

    def import_names(self, node: ast.Import | ast.ImportFrom) -> None:
        raise NotImplementedError

    def execute_block(self, statements: Sequence[ast.stmt]) -> bool:
        for statement in statements:
            self.consume_budget(1)
            self.statement = statement
            handler = _STATEMENT_HANDLERS.get(type(statement))
            if handler and handler(self, statement):
                return True
        return False

    def _is_display(self, node: ast.Expr | ast.Assign) -> bool:
        return bool(
            self.display_filter and self.display_filter.is_display(self.cell, node, self.scope)
        )

    def _execute_assignment(self, node: ast.Assign) -> None:
        value = DataValue() if self._is_display(node) else self.evaluate(node.value)
        for target in node.targets:
            self.bind_target(target, value)

    def _execute_annotated_assignment(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.bind_target(node.target, self.evaluate(node.value))

    def _execute_augmented_assignment(self, node: ast.AugAssign) -> None:
        old_value = self.evaluate(node.target)
        new_value = operators.apply_binary_operator(
            type(node.op), old_value, self.evaluate(node.value)
        )
        if isinstance(old_value, DataValue) and old_value.rows and isinstance(new_value, DataValue):
            old_value.lineage = new_value.lineage
        self.bind_target(
            node.target,
            DataValue() if self.loop_depth and isinstance(new_value, ConstantValue) else new_value,
        )

    def _execute_delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                owner, names = self.evaluate(target.value), get_strings(self.evaluate(target.slice))
                if isinstance(owner, DataValue):
                    lineage = owner.lineage
                    owner.lineage = (
                        lineage.drop_columns(names) if names else lineage.with_unknown_columns()
                    )
                elif isinstance(owner, ContainerValue):
                    owner.is_exact = False

    def _execute_expression(self, node: ast.Expr) -> None:
        if isinstance(node.value, ast.Yield) and node.value.value:
            self.return_values.append(
                GeneratorValue([self.evaluate(node.value.value)], is_exact=False)
            )
        elif not self._is_display(node):
            self.evaluate(node.value)

    def _execute_return(self, node: ast.Return) -> bool:
        self.return_values.append(self.evaluate(node.value) if node.value else ConstantValue(None))
        return True

    def _execute_if(self, node: ast.If) -> bool:
        test = self.evaluate(node.test)
        if isinstance(test, ConstantValue):
            # In a loop, a later iteration may take the other branch.
            if not self.loop_depth and (skipped := node.orelse if test.value else node.body):
                self.ledger.record_dead_branch(self.graph, self.cell, skipped)
            return self.execute_block(node.body if test.value else node.orelse)
        if block := self.variants.select_branch(node):
            return self.execute_block(block)
        previous = self.selection_taints, self.branch_prediction
        lineage = test.to_lineage()
        if lineage.rows and lineage.get_taints(Evaluation):
            self.branch_prediction = lineage
        if operators.RESIDUAL in lineage.base_taints:  # The branch counts correct predictions.
            self.graph.record_metric(self.get_site(node), [lineage])
        if lineage.taints and self._is_model_selection(node, lineage):
            site = self.get_site(node)
            self.selection_taints = self.graph.record_selection(site, "the comparison", lineage)
        try:
            return self._execute_branches([node.body, node.orelse], node)
        finally:
            self.selection_taints, self.branch_prediction = previous

    def _is_model_selection(self, node: ast.If, test: Lineage) -> bool:
        """Detect `if score > best: best = score`, or a comparison of two models' scores."""
        operands = [
            operand
            for part in ast.walk(node.test)
            if isinstance(part, ast.Compare) and isinstance(part.ops[0], _ORDERING_OPERATORS)
            for operand in (part.left, *part.comparators)
        ]
        scored_fits = {
            evaluation.fit for evaluation in test.get_taints(Evaluation) if evaluation.scored
        }
        if isinstance(node.test, ast.Name):  # As in `is_best = score > best`.
            return len(scored_fits) > 1 and "best" in node.test.id
        if not operands or not scored_fits:
            return False
        assigned = {
            ast.unparse(part)
            for statement in (*node.body, *node.orelse)
            for part in ast.walk(statement)
            if isinstance(getattr(part, "ctx", None), ast.Store)
        }
        return bool(assigned) and (
            len(scored_fits) > 1 or any(ast.unparse(s) in assigned for s in operands)
        )

    def _execute_branches(
        self, blocks: Sequence[Sequence[ast.stmt]], node: ast.If | None = None
    ) -> bool:
        """Execute each block from the same bindings, then merge the values of each name."""
        scope, bindings = self.scope, self.scope.names
        self.consume_budget(len(bindings) // 50)
        changes: dict[str, list[Value]] = {}
        effects: dict[object, list[Value]] = {}
        reachable_count, outer_effects = 0, self.branch_effects
        self.branch_depth += 1
        for block in blocks:
            scope.names = dict(bindings) if block else bindings
            self.branch_effects, last_fit = {}, self._get_last_fit()
            has_exited = self.execute_block(block)
            if (fit := self._get_last_fit()) and fit is not last_fit:
                self.branch_effects["fit"] = DataValue(fit.features)
            for key, value in self.branch_effects.items():
                effects.setdefault(key, []).append(value)
            if not has_exited:
                reachable_count += 1
                for name, value in scope.names.items() if block else ():
                    if bindings.get(name) is not value:
                        changes.setdefault(name, []).append(value)
        self.branch_depth -= 1
        scope.names = bindings
        self.branch_effects = outer_effects | {key: values[-1] for key, values in effects.items()}
        if node and node.orelse and not self.loop_depth:
            self.variants.record_branches(
                node, [v for v in (*changes.values(), *effects.values()) if len(v) > 1]
            )
        for name, values in changes.items():
            may_be_unchanged = len(values) < reachable_count and name in bindings
            if may_be_unchanged and isinstance(values[-1], ConstantValue):
                values.append(bindings[name])
            value = select_most_informative(values)
            if may_be_unchanged:
                forget_constructors(value)
            bindings[name] = (
                merge_constants(values)
                if isinstance(value, ConstantValue) and len(values) > 1
                else value
            )
        return not reachable_count

    def _get_last_fit(self) -> Fit | None:
        records = next(reversed(self.fits_by_site.values()), None)
        return records[-1].fit if records else next(reversed(self.network_fits), None)

    def _execute_for(self, node: ast.For | ast.AsyncFor) -> None:
        values, is_exact = containers.get_elements(self.evaluate(node.iter))
        start_step_count, evaluation_count = self.step_count, len(self.graph.evaluations)
        failure_count, fit_count = self.ledger.failure_count, len(self.network_fits)
        self.appended_rows = self.appended_rows if self.loop_depth else {}
        self.loop_depth += not is_exact
        keeps_weights = (
            not is_exact and any(map(_contains_fold_indices, values)) and _keeps_weights(node)
        )
        self.fold_loop_depth += keeps_weights
        for value in values or ([] if is_exact else [DataValue()]):
            new_evaluations = len(self.graph.evaluations) - evaluation_count
            cost = self.step_count - start_step_count + _STEPS_PER_EVALUATION * new_evaluations
            if cost < _MAX_STEPS_PER_LOOP or value is values[-1]:
                self.statement = node
                self.bind_target(node.target, value)
                self.execute_block(node.body)
        # A second iteration shows that the loop evaluates several models on the same rows.
        may_repeat = len(values) == 1 and not is_exact and not _is_fold(values[0])
        # So does an evaluation that precedes the first training step.
        has_evaluated = len(self.graph.evaluations) > evaluation_count or (
            self.ledger.failure_count > failure_count and len(self.network_fits) > fit_count
        )
        if may_repeat and (
            (has_evaluated and self.loop_depth < _MAX_REPEATED_LOOP_DEPTH)
            or (self.appended_rows and self.loop_depth > 1 and _ignores_target(node))
        ):
            self.appended_rows = {} if has_evaluated else self.appended_rows
            self.statement = node
            self.bind_target(node.target, ranges.advance_counter(values[0]))
            self.execute_block(node.body)
        self.loop_depth -= not is_exact
        self.fold_loop_depth -= keeps_weights
        self.execute_block(node.orelse)

    def _execute_while(self, node: ast.While) -> None:
        self.evaluate(node.test)
        self.loop_depth += 1
        self._execute_branches([node.body, []])
        self.loop_depth -= 1

    def _execute_with(self, node: ast.With | ast.AsyncWith) -> bool:
        for item in node.items:
            value = self.evaluate(item.context_expr)
            if item.optional_vars:
                self.bind_target(item.optional_vars, value)
        disables_gradients = any(
            get_callee_name(item.context_expr) in NO_GRAD_CONTEXTS for item in node.items
        )
        self.no_grad_depth += disables_gradients
        has_exited = self.execute_block(node.body)
        self.no_grad_depth -= disables_gradients
        return has_exited

    def _execute_try(self, node: ast.Try | ast.TryStar) -> bool:
        has_exited = self.execute_block(node.body) or self.execute_block(node.orelse)
        return self.execute_block(node.finalbody) or (has_exited and not node.handlers)

    def _execute_match(self, node: ast.Match) -> None:
        self.evaluate(node.subject)
        self._execute_branches([*(case.body for case in node.cases), []])

    def _define_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.defined_functions.append(function := self.make_function(node))
        self.bind_name(node.name, function)

    def _define_class(self, node: ast.ClassDef) -> None:
        bases = [self.evaluate(base) for base in node.bases]
        user_base = next((base for base in bases if isinstance(base, ClassValue)), None)
        library_bases = tuple(base.name for base in bases if isinstance(base, ImportedName))
        previous, self.scope = self.scope, Scope(parent=self.scope)
        try:
            self.execute_block(node.body)
        finally:
            members, self.scope = self.scope, previous
        members.parent = user_base.members if user_base else None
        class_value = ClassValue(
            node.name, members, library_bases + (user_base.library_bases if user_base else ())
        )
        class_value.fields = tuple(
            ast.unparse(s.target) for s in node.body if isinstance(s, ast.AnnAssign)
        )
        for member in members.names.values():
            if isinstance(member, FunctionValue) and member.scope is members:
                member.scope, member.owner = previous, class_value
        self.bind_name(node.name, class_value)

    def _declare_outer_names(self, node: ast.Global | ast.Nonlocal) -> None:
        self.scope.outer_names |= frozenset(node.names)


def _is_fold(value: Value) -> bool:
    return any(isinstance(event, SplitEvent) for event in value.to_lineage().history)


def _contains_fold_indices(value: Value, depth: int = 2) -> bool:
    """Return whether `value` holds a splitter's fold indices, possibly from `enumerate`."""
    if isinstance(value, ContainerValue):
        return depth > 0 and any(_contains_fold_indices(item, depth - 1) for item in value.values)
    return isinstance(value, DataValue) and value.kind == "index" and _is_fold(value)


def _ignores_target(loop: ast.For | ast.AsyncFor) -> bool:
    """Return whether the loop only repeats its body, as in `for _ in range(copy_count)`."""
    name = getattr(loop.target, "id", None)
    nodes = (node for statement in loop.body for node in ast.walk(statement))
    is_counted = get_callee_name(loop.iter) == "range"
    return is_counted and all(getattr(node, "id", None) != name for node in nodes)


def _keeps_weights(loop: ast.For | ast.AsyncFor) -> bool:
    """Return whether an iteration may start from the previous iteration's weights."""
    return not any(
        type(part) is ast.Break or get_callee_name(part) in WEIGHT_RESET_METHODS
        for part in ast.walk(loop)
    )


_STATEMENT_HANDLERS: dict[type, Callable[[StatementExecutor, Any], bool | None]] = {
    ast.Assign: StatementExecutor._execute_assignment,
    ast.AnnAssign: StatementExecutor._execute_annotated_assignment,
    ast.AugAssign: StatementExecutor._execute_augmented_assignment,
    ast.Delete: StatementExecutor._execute_delete,
    ast.Expr: StatementExecutor._execute_expression,
    ast.Return: StatementExecutor._execute_return,
    ast.If: StatementExecutor._execute_if,
    ast.While: StatementExecutor._execute_while,
    ast.Match: StatementExecutor._execute_match,
    ast.ClassDef: StatementExecutor._define_class,
    **dict.fromkeys((ast.For, ast.AsyncFor), StatementExecutor._execute_for),
    **dict.fromkeys((ast.With, ast.AsyncWith), StatementExecutor._execute_with),
    **dict.fromkeys((ast.Try, ast.TryStar), StatementExecutor._execute_try),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), StatementExecutor._define_function),
    **dict.fromkeys((ast.Global, ast.Nonlocal), StatementExecutor._declare_outer_names),
    **dict.fromkeys((ast.Import, ast.ImportFrom), lambda self, node: self.import_names(node)),
    **dict.fromkeys((ast.Raise, ast.Break, ast.Continue), lambda *_: True),
}
