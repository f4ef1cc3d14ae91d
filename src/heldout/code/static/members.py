"""Attributes and items of abstract values."""

from __future__ import annotations

import ast

from heldout.code.graph.lineage import EMPTY_LINEAGE
from heldout.code.graph.role_names import parse_roles
from heldout.code.static import (
    containers,
    dataset_methods,
    estimators,
    indexing,
    statistics,
)
from heldout.code.static.calls import CallContext
from heldout.code.static.indexing import MultiAxisKey
from heldout.code.static.networks import NetworkValue, get_own_loss, has_network_output
from heldout.code.static.origins import (
    derive_member,
    get_default_string,
)
from heldout.code.static.propagation import (
    to_table_lineage,
)
from heldout.code.static.roles import SPLIT_NAMES
from heldout.code.static.rows import RowPredicate
from heldout.code.static.slicing import SliceValue
from heldout.code.static.state import InterpreterState
from heldout.code.static.values import (
    BatchValue,
    BoundMethod,
    ClassValue,
    ConstantValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    EstimatorValue,
    FunctionValue,
    ImportedName,
    InstanceValue,
    LibraryObject,
    Scope,
    Value,
    get_constant,
    get_string,
)


class MemberAccessor(InterpreterState):
    def get_attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, ImportedName):
            return ImportedName(f"{owner.name}.{name}")
        if isinstance(owner, LibraryObject):
            return owner.get_attribute(name)
        if isinstance(owner, DatasetValue):
            return dataset_methods.get_attribute(owner, name)
        if isinstance(owner, BatchValue):
            return dataset_methods.get_batch_attribute(owner, name)
        if isinstance(owner, NetworkValue) and name not in estimators.ESTIMATOR_METHODS:
            if owner.members.lookup_name(name):
                return self._get_member(owner, name)
            if "warm-start" not in owner.entry.traits:
                return owner  # A submodule shares the network's weights.
        if name == "loss" and has_network_output([owner]):
            return get_own_loss(owner.to_lineage())
        if isinstance(owner, DataValue):
            return derive_member(owner, ConstantValue(name), indexing.get_attribute(owner, name))
        if isinstance(owner, EstimatorValue):
            method, fit = owner.entry.methods.get(name), owner.fit
            if fit and method and method.role == "fitted-values":
                return DataValue(self.graph.record_prediction(fit.site, fit, fit.features))
            if name == "coef_":
                estimators.record_inspection(self.graph, owner)
            if name in estimators.ESTIMATOR_METHODS:
                return BoundMethod(owner, name)
            return estimators.get_attribute(owner, name)
        if isinstance(owner, InstanceValue | ClassValue | Scope):
            return self._get_member(owner, name)
        if not isinstance(owner, ContainerValue):
            return DataValue()
        index = owner.find_index(ConstantValue(name))  # A configuration dict may have attributes.
        return BoundMethod(owner, name) if index is None else owner.values[index]

    def _get_member(
        self, owner: InstanceValue | NetworkValue | ClassValue | Scope, name: str
    ) -> Value:
        members = owner if isinstance(owner, Scope) else owner.members
        member = members.lookup_name(name)
        if member is None:
            member = members.names[name] = derive_member(
                DataValue(), ConstantValue(name), DataValue()
            )
        if isinstance(owner, ClassValue | Scope) or not isinstance(member, FunctionValue):
            return member
        if "property" not in "".join(member.decorators):
            return BoundMethod(owner, name) if member.owner else member
        assert isinstance(member.node, ast.stmt)
        location_node = ast.copy_location(ast.Name(name), member.node)
        return self.invoke_method(owner, CallContext(self, location_node, name, [], {}))

    def evaluate_key(self, node: ast.expr) -> Value:
        """Evaluate the key of a subscript expression."""
        if isinstance(node, ast.Tuple) and node.elts:
            return MultiAxisKey([self.evaluate(axis) for axis in node.elts])
        return self.evaluate(node)

    def _evaluate_subscript(self, node: ast.Subscript) -> Value:
        owner, key = self.evaluate(node.value), self.evaluate_key(node.slice)
        if isinstance(owner, ImportedName) and owner.name.endswith(".__dict__"):
            return ImportedName(
                owner.name.replace("__dict__", get_default_string(key) or "unknown")
            )
        if isinstance(owner, ImportedName):  # As in `np.c_[a, b]`.
            name = owner.name.rpartition(".")[2]
            return self.invoke(owner, CallContext(self, node, name, [key], {}))
        if isinstance(owner, LibraryObject):
            return owner.get_item(key)
        if isinstance(owner, DatasetValue):
            return dataset_methods.get_item(owner, key)
        if isinstance(owner, BatchValue) and not isinstance(key, SliceValue | MultiAxisKey):
            return dataset_methods.get_batch_item(owner, key)
        if isinstance(owner, InstanceValue):
            return self.invoke_method(owner, CallContext(self, node, "__getitem__", [key], {}))
        if isinstance(owner, ContainerValue) and owner.keys and isinstance(key, DataValue):
            if registered := self.variants.select_class(owner.values):
                return registered
            default = ConstantValue(get_default_string(key))
            key = key if owner.find_index(default) is None else default
        if get_constant(key) in (0, -1) and _is_sorted(owner, node.value):
            statistics.select_best(CallContext(self, node, "sorted", [], {}), owner)
        if isinstance(owner, ContainerValue) and (item := containers.get_item(owner, key)):
            return item
        if isinstance(owner, ContainerValue):
            owner = DataValue(to_table_lineage(owner))
        if not isinstance(owner, DataValue):
            return DataValue()
        if owner.lineage is EMPTY_LINEAGE and _is_split_or_setting(key):
            return derive_member(owner, key, DataValue())
        is_mapping = owner.rows and owner.lineage.other_columns == "some" and owner.kind != "loc"
        if is_mapping and get_string(key) in SPLIT_NAMES:
            return owner.where(RowPredicate(get_string(key)))
        return indexing.get_subscript(owner, key)


def _is_split_or_setting(key: Value) -> bool:
    """Return whether `key` names a split or a path in an unknown mapping, not a column."""
    name = get_default_string(key) or ""
    return bool(parse_roles(name)) or name.endswith(("path", "dir", "file", "root"))


def _is_sorted(owner: Value, node: ast.expr) -> bool:
    """Return whether `owner` is a sorted list, or an attribute of a `sort_values` result."""
    if isinstance(owner, ContainerValue):
        return owner.is_sorted
    call = node.value if isinstance(node, ast.Attribute) else None
    return isinstance(call, ast.Call) and getattr(call.func, "attr", None) == "sort_values"
