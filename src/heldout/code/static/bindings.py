"""Assignment to names, attributes and items."""

from __future__ import annotations

import ast

from heldout.code.static import containers, indexing
from heldout.code.static.datasets import filter_dataset
from heldout.code.static.expressions import ExpressionEvaluator
from heldout.code.static.networks import NetworkValue
from heldout.code.static.rows import RowPredicate
from heldout.code.static.settings import merge_constants
from heldout.code.static.values import (
    ClassValue,
    ConstantValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    EstimatorValue,
    InstanceValue,
    LibraryObject,
    Scope,
    Value,
    get_identity,
)


class NameBinder(ExpressionEvaluator):
    def bind_target(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.bind_name(target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            parts = containers.unpack_value(value, len(target.elts))
            for element, part in zip(target.elts, parts, strict=True):
                self.bind_target(element, part)
        elif isinstance(target, ast.Starred):
            self.bind_target(target.value, DataValue())
        elif isinstance(target, ast.Subscript):
            self._store_item(self.evaluate(target.value), self.evaluate_key(target.slice), value)
        elif isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            if isinstance(owner, InstanceValue | ClassValue | NetworkValue):
                self._bind_member(owner.members, target.attr, value)
            elif isinstance(owner, Scope):
                owner.names[target.attr] = value
            elif isinstance(owner, LibraryObject):
                owner.set_attribute(target.attr, value)
            elif isinstance(owner, EstimatorValue):
                owner.model_signature, owner.constructor = object(), None
            elif isinstance(owner, DataValue) and owner.rows is None:
                owner.members = {**(owner.members or {}), target.attr: value}
            elif isinstance(owner, DataValue) and target.attr in ("columns", "index"):
                owner.lineage = owner.lineage.with_unknown_columns()
            elif isinstance(owner, DataValue):
                self._store_item(owner, ConstantValue(target.attr), value)

    def bind_name(self, name: str, value: Value) -> None:
        scope = self.scope
        if name in scope.outer_names:
            while scope.parent is not None and name not in scope.names:
                scope = scope.parent
        if self.selection_taints and isinstance(value, ConstantValue | DataValue):
            value = DataValue(value.to_lineage().add_taints(self.selection_taints))
        scope.names[name] = value
        self.ledger.record_binding(name, value)
        scope.definitions[name] = self.statement, scope.definitions.get(name)
        if type(value) is DataValue:
            lineage = value.lineage
            self.step_count += (
                len(lineage.base_taints) + len(lineage.column_taints) + len(lineage.history)
            ) // 8

    def _bind_member(self, members: Scope, name: str, value: Value) -> None:
        """Bind an attribute. In an open branch, `None` does not replace data from another one."""
        self.ledger.record_binding(name, value)
        self.branch_effects[id(members), name] = value
        if not (self.branch_depth and isinstance(value, ConstantValue) and name in members.names):
            members.names[name] = value
        elif isinstance(previous := members.names[name], ConstantValue):
            members.names[name] = merge_constants([previous, value])

    def _store_item(self, owner: Value, key: Value, value: Value) -> None:
        if isinstance(value, DatasetValue) and self.branch_depth and self.loop_depth:
            # One value represents the data sets of all iterations; each key receives some of them.
            value = filter_dataset(value, RowPredicate(get_identity(key)))
        if isinstance(owner, ContainerValue | LibraryObject):
            owner.set_item(key, value)
        elif isinstance(owner, DataValue):
            indexing.set_subscript(owner, key, value)
            self.step_count += (
                len(owner.lineage.base_taints) + len(owner.lineage.column_taints)
            ) // 16
