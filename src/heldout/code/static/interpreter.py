"""Calls and imports of the analyzed program's functions, classes and modules."""

from __future__ import annotations

import ast

from heldout.code.catalogue import (
    LIBRARIES_BY_PACKAGE,
    PREDICT_METHODS,
    SCORE_METHODS,
)
from heldout.code.catalogue.libraries.keras import GENERATOR_METHODS
from heldout.code.catalogue.libraries.lightning import (
    HYPERPARAMETER_ATTRIBUTE,
    HYPERPARAMETER_METHOD,
)
from heldout.code.graph.inventory import is_network_name
from heldout.code.graph.lineage import EMPTY_LINEAGE
from heldout.code.graph.parsing import parse_tolerantly
from heldout.code.graph.sources import SourceCell
from heldout.code.static import (
    classes,
    containers,
    dataframes,
    dataset_methods,
    datasets,
    declared_calls,
    estimators,
    libraries,
    methods,
    network_methods,
    networks,
    splits,
)
from heldout.code.static.calls import CallContext
from heldout.code.static.dataset_classes import initialize_base_dataset
from heldout.code.static.imports import ModuleImporter
from heldout.code.static.modules import ModuleResolver
from heldout.code.static.networks import NetworkValue
from heldout.code.static.persistence import read_written_table, record_written_table
from heldout.code.static.propagation import combine_elementwise, select_most_informative
from heldout.code.static.settings import PARSER_METHODS, call_parser_method, merge_constants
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
    PartialValue,
    Scope,
    SplitterValue,
    Value,
    get_string,
)
from heldout.code.static.variants import VariantSelector

MAX_CALL_DEPTH = 16
_MAGIC_RUNNERS = ("run_cell_magic", "run_line_magic", "magic")


class AbstractInterpreter(ModuleImporter):
    def __init__(
        self, cell: SourceCell, resolver: ModuleResolver, variants: VariantSelector
    ) -> None:
        super().__init__(cell, resolver, variants)
        self.scope.names["__name__"] = ConstantValue("__main__")
        self.call_stack: list[tuple[FunctionValue, Value | None]] = []
        self.called_functions: set[ast.AST] = set()
        self.exceeded_call_depth = False
        self.option_defaults: dict[str, str] = {}

    def invoke(self, callee: Value, call: CallContext) -> Value:
        if isinstance(callee, ImportedName):
            module, _, call.name = callee.name.rpartition(".")
            if module != "builtins":
                return self._invoke_library_function(callee.name, call)
            return containers.BUILTINS.get(call.name, self._call_super)(call)
        if entry := declared_calls.lookup_declaration(callee):
            for function in declared_calls.get_functions(callee):
                self.called_functions.add(function.node)
                self.ledger.discard_function(function.node)
            return libraries.call_entry(call, entry)
        if isinstance(callee, FunctionValue):
            return self._invoke_function(callee, call)
        if isinstance(callee, ClassValue):
            return self.instantiate_class(callee, call)
        if isinstance(callee, BoundMethod):
            return self.invoke_method(callee.receiver, call.with_args(*call.args, name=callee.name))
        if isinstance(callee, PartialValue):
            call.args, call.keywords = callee.args + call.args, callee.keywords | call.keywords
            return self.invoke(callee.function, call)
        if isinstance(callee, DataValue) and callee.rows is None:
            is_network = isinstance(callee.estimator, NetworkValue) or (
                callee.estimator is None and is_network_name(call.name) and call.all_arguments
            )
            callee = network_methods.to_network(call, callee) if is_network else callee
        if isinstance(callee, EstimatorValue | InstanceValue | LibraryObject):
            return self.invoke_method(callee, call.with_args(*call.args, name="__call__"))
        if networks.has_network_output(call.all_arguments):
            return network_methods.apply_loss(call)
        return libraries.call_unknown_function(call, call.name)

    def invoke_method(self, receiver: Value, call: CallContext) -> Value:
        if isinstance(receiver, DataValue):
            return self._invoke_data_method(receiver, call)
        if isinstance(receiver, NetworkValue):
            return self._invoke_network_method(receiver, call)
        if isinstance(receiver, LibraryObject):
            return receiver.call_method(call)
        if isinstance(receiver, BatchValue):
            return dataset_methods.call_batch_method(call, receiver)
        if isinstance(receiver, ClassValue):
            return self._invoke_class_method(receiver, call)
        if isinstance(receiver, EstimatorValue):
            return methods.call_method(call, receiver)
        if isinstance(receiver, ContainerValue):
            return containers.call_method(call, receiver)
        if isinstance(receiver, InstanceValue):
            return self._invoke_instance_method(receiver, call)
        if isinstance(receiver, SplitterValue):
            is_split = call.name == "split"
            return splits.generate_fold_indices(call, receiver) if is_split else DataValue()
        if isinstance(receiver, ConstantValue):
            return combine_elementwise(call.args) if call.name == "join" else DataValue()
        if isinstance(receiver, DatasetValue):
            return dataset_methods.call_method(call, receiver)
        return self.invoke(self.get_attribute(receiver, call.name), call)

    def instantiate_class(self, class_value: ClassValue, call: CallContext) -> Value:
        return classes.instantiate_class(class_value, call, self._invoke_function)

    def _invoke_library_function(self, name: str, call: CallContext) -> Value:
        if table := read_written_table(call, name, self.written_tables):
            return table
        result = libraries.call_function(call, name)
        is_constructor = call.name[:1].isupper() or call.name.startswith("from_")
        is_unknown = type(result) is DataValue and result.lineage is EMPTY_LINEAGE
        if is_constructor and is_unknown and name.partition(".")[0] not in LIBRARIES_BY_PACKAGE:
            return DataValue(kind="object")
        return result

    def _invoke_data_method(self, data: DataValue, call: CallContext) -> Value:
        name = call.name
        if name in network_methods.BACKWARD_NAMES:
            networks.record_backward_pass(call, combine_elementwise([data, *call.args[:1]]).lineage)
        if data.rows is None:
            if data.members and isinstance(member := data.members.get(name), NetworkValue):
                return self.invoke(member, call)
            if result := network_methods.call_method_on_unknown(call, data):
                return result
            if entry := GENERATOR_METHODS.get(name):
                return datasets.HANDLERS_BY_ROLE[entry.role](call, entry)
            if len(call.all_arguments) > 1 and networks.has_network_output(call.all_arguments):
                return self._update_metric(data, call)
            if estimators.is_training_call(call) or (
                data.estimator and name in estimators.ESTIMATOR_METHODS
            ):
                return estimators.call_method(call, estimators.to_estimator(data))
            is_inference = name in PREDICT_METHODS or name in SCORE_METHODS
            is_network_file = data.origin and data.origin.operations[:1] == ("load_model",)
            if is_network_file and is_inference and self.network_fits:
                return self.invoke_method(network_methods.to_network(call, data), call)
            if data.kind == "loaded" and is_inference and not self.graph.evaluations:
                return estimators.call_loaded_model(call, data)
            if name in PARSER_METHODS:
                return call_parser_method(call, self.option_defaults)
            if name in _MAGIC_RUNNERS:
                return self._run_magic(call)
            if result := libraries.call_method_on_unknown(call, data):
                return result
            if data.kind == "object":
                return libraries.call_unknown_function(call, name)
        record_written_table(call, data, self.written_tables)
        return dataframes.call_method(call, data)

    def _update_metric(self, metric: DataValue, call: CallContext) -> Value:
        """Model an unknown object that accumulates a score, as in `metric.update(output, y)`."""
        evaluation_count = len(self.graph.evaluations)
        result = network_methods.apply_loss(call)
        metric.lineage = metric.lineage.add_taints(
            frozenset(self.graph.evaluations[evaluation_count:])
        )
        return result

    def _invoke_network_method(self, network: NetworkValue, call: CallContext) -> Value:
        member, method = (
            network.members.lookup_name(call.name),
            network.entry.methods.get(call.name),
        )
        is_mode_call = method and method.role == "mode-method" and len(call.args) < 2
        if is_mode_call or (method and method.role == "forward-method") or member is None:
            self._save_hyperparameters(network.members, call)
            return network_methods.call_method(call, network)
        if isinstance(member, FunctionValue) and member.owner:
            is_static = "staticmethod" in member.decorators
            return self._invoke_function(member, call, None if is_static else network)
        return self.invoke(member, call)

    def _invoke_class_method(self, class_value: ClassValue, call: CallContext) -> Value:
        member = class_value.members.lookup_name(call.name)
        if isinstance(member, FunctionValue):
            is_bound = "classmethod" in member.decorators
            return self._invoke_function(member, call, class_value if is_bound else None)
        if member is None and classes.get_network_entry(class_value):  # An alternative constructor.
            network = self.instantiate_class(class_value, call.with_args())
            if isinstance(network, NetworkValue) and call.name.startswith("load"):
                networks.load_weights(call, network)
            return network
        return self.invoke(member or DataValue(), call)

    def _save_hyperparameters(self, members: Scope, call: CallContext) -> None:
        if call.name == HYPERPARAMETER_METHOD:
            members.names[HYPERPARAMETER_ATTRIBUTE] = DataValue(members={**self.scope.arguments})

    def _invoke_instance_method(self, instance: InstanceValue, call: CallContext) -> Value:
        member = instance.members.lookup_name(call.name)
        if isinstance(member, FunctionValue) and member.owner:
            receiver = instance.class_value if "classmethod" in member.decorators else instance
            return self._invoke_function(
                member, call, None if "staticmethod" in member.decorators else receiver
            )
        self._save_hyperparameters(instance.members, call)
        if member is None and call.name == "__init__":
            initialize_base_dataset(call, instance)
        if member is None and call.name == "fit_transform":
            self._invoke_instance_method(instance, call.with_args(*call.args, name="fit"))
            return self._invoke_instance_method(
                instance, call.with_args(*call.args[:1], name="transform")
            )
        return self.invoke(member or DataValue(), call)

    def _invoke_function(
        self, function: FunctionValue, call: CallContext, receiver: Value | None = None
    ) -> Value:
        node = function.node
        if any(node is other.node for other, _ in self.call_stack):
            return libraries.call_unknown_function(call, call.name)
        if len(self.call_stack) >= MAX_CALL_DEPTH:
            self.exceeded_call_depth = True
            return DataValue()
        self.called_functions.add(node)
        args = [receiver, *call.args] if receiver else call.args
        arguments = _bind_parameters(function, args, call.keywords)
        scope = Scope(
            {**arguments}, function.scope, call=call, caller=self.scope, arguments=arguments
        )
        self.call_stack.append((function, receiver))
        try:
            with self.enter_scope(function.cell, scope):
                if isinstance(node, ast.Lambda):
                    return self.evaluate(node.body)
                self.execute_block(node.body)
                selected = (
                    None if self.loop_depth else self.variants.select_data(self.return_values)
                )
                return selected or _merge_return_values(self.return_values)
        finally:
            self.call_stack.pop()

    def _call_super(self, call: CallContext) -> Value:
        function, receiver = self.call_stack[-1] if self.call_stack else (None, None)
        owner = function.owner if function else None
        if call.name == "super" and owner and isinstance(receiver, InstanceValue | NetworkValue):
            base = owner.members.parent
            return InstanceValue(owner, Scope(receiver.members.names, base))
        return DataValue()

    def _run_magic(self, call: CallContext) -> Value:
        """Execute the code string that an exported notebook passes to `%time` or `%capture`."""
        arguments = [get_string(value) or "" for value in call.args]
        magic, _, code = " ".join(arguments[:1] + arguments[1:][-1:]).partition(" ")
        if magic in ("time", "capture"):
            statements = parse_tolerantly(code.lstrip(" "))[0]
            for part in (part for statement in statements for part in ast.walk(statement)):
                ast.copy_location(part, call.node)
            self.execute_block(statements)
        return DataValue()


def _merge_return_values(return_values: list[Value]) -> Value:
    """Merge return values. Returning either a cell or a statistic is treated as imputation."""
    if len(return_values) < 2:
        return return_values[0] if return_values else ConstantValue(None)
    value = select_most_informative(return_values)
    if isinstance(value, DataValue) and value.kind == "row":
        return combine_elementwise(
            [value, *(other for other in return_values if not other.to_lineage().rows)]
        )
    return merge_constants(return_values) if isinstance(value, ConstantValue) else value


def _bind_parameters(
    function: FunctionValue, args: list[Value], keywords: dict[str, Value]
) -> dict[str, Value]:
    signature = function.node.args
    positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    arguments = function.defaults | dict(zip(positional, args, strict=False)) | keywords
    parameter_names = [*positional, *(parameter.arg for parameter in signature.kwonlyargs)]
    names = {name: arguments.get(name) or DataValue() for name in parameter_names}
    if signature.vararg:
        names[signature.vararg.arg] = ContainerValue(args[len(positional) :])
    if signature.kwarg:
        extra_keywords = {
            name: value for name, value in keywords.items() if name not in parameter_names
        }
        names[signature.kwarg.arg] = ContainerValue(
            list(extra_keywords.values()), keys=[*map(ConstantValue, extra_keywords)]
        )
    return names
