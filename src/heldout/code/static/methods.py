"""Dispatch the methods of library objects by their role in the catalogue."""

from collections.abc import Callable
from dataclasses import replace

from heldout.code.catalogue import BoundArguments, Role, lookup_method
from heldout.code.static import estimators, forecasts, named_columns, optimizers
from heldout.code.static.calls import CallContext
from heldout.code.static.values import DataValue, EstimatorValue, Value

MethodHandler = Callable[[CallContext, EstimatorValue, BoundArguments[Value]], Value]


def call_method(call: CallContext, receiver: EstimatorValue) -> Value:
    method = lookup_method(receiver.entry, call.name)
    if method and (handler := _HANDLERS_BY_ROLE.get(method.role)):
        return handler(call, receiver, call.bind(method))
    if receiver.entry.role == "study":
        return DataValue.from_taints(receiver.parameter_taints)
    if call.name == "build" and "builder" in receiver.entry.data:
        return replace(receiver, fit=None, model_signature=object())
    return estimators.call_method(call, receiver)


def _return_receiver(
    call: CallContext, receiver: EstimatorValue, arguments: BoundArguments[Value]
) -> Value:
    if arguments.has_trait("sets-parameter"):
        named_columns.set_parameter(call, receiver)
        if receiver.constructor and any(map(estimators.has_estimators, call.args)):
            assert receiver.arguments is not None
            constructor = replace(
                receiver.constructor, args=[], keywords=receiver.arguments.arguments
            )
            updated = estimators.make_estimator(constructor, receiver.arguments.entry)
            receiver.entry, receiver.components = updated.entry, updated.components
    return receiver


_HANDLERS_BY_ROLE: dict[Role, MethodHandler] = {
    "forecast-method": forecasts.call_forecast,
    "backtest": forecasts.call_backtest,
    "future-rows-method": lambda *_: forecasts.make_future_rows(),
    "optimize-method": optimizers.optimize_study,
    "search-method": optimizers.call_search_method,
    "best-models-method": optimizers.get_best_models,
    "best-settings-method": optimizers.get_best_settings,
    "identity-method": _return_receiver,
    "metric": lambda call, *_: DataValue(estimators.record_metric(call)),
}
