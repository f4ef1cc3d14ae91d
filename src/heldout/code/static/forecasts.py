"""Forecasters, whose predictions take a horizon instead of rows, and their backtests."""

from dataclasses import replace

from heldout.code.catalogue import BoundArguments, CatalogueEntry
from heldout.code.graph import SplitterSpec
from heldout.code.graph.lineage import Lineage
from heldout.code.static import estimators, ranges
from heldout.code.static.calls import CallContext
from heldout.code.static.propagation import get_rows, to_table_lineage
from heldout.code.static.rows import FutureSource, SymbolicRows
from heldout.code.static.values import DataValue, EstimatorValue, Value

_ROLLING_ORIGIN = SplitterSpec(CatalogueEntry("the backtest", "time-folds"))


def make_future_rows() -> DataValue:
    return DataValue(Lineage(SymbolicRows.from_source(FutureSource(grid=False))))


def call_forecast(
    call: CallContext, model: EstimatorValue, arguments: BoundArguments[Value]
) -> Value:
    if arguments.has_trait("fits"):
        estimators.call_training_method(call, model, arguments)
    fit = model.fit
    if fit is None:
        return DataValue()
    future_rows = get_rows(make_future_rows().lineage)
    rows = get_rows(fit.features)
    if rows.depends_on_position:
        # Later origins may follow the first scored rows, but the first origin must not.
        fit = replace(fit, features=fit.features.with_rows(ranges.get_first_iteration(rows)))
        return DataValue(call.graph.record_forecast(call.site, fit, future_rows, is_rolling=True))
    if call.interpreter.loop_depth and rows.first_operand is not None:
        # The history has grown since the first iteration, whose forecast is compared with labels.
        data = fit.features._replace(rows=future_rows, history=())
        return DataValue(call.graph.record_prediction(call.site, fit, data))
    if arguments.has_trait("defaults-to-in-sample") and arguments.get("start") is None:
        return DataValue(call.graph.record_prediction(call.site, fit, fit.features))
    return DataValue(call.graph.record_forecast(call.site, fit, future_rows))


def call_backtest(
    call: CallContext, model: EstimatorValue, arguments: BoundArguments[Value]
) -> Value:
    """Model a rolling-origin evaluation, on the given series or on that of the model's fit."""
    series, regressors = arguments.get("target"), arguments.get("features")
    if series is not None:
        target = to_table_lineage(series)
        features = to_table_lineage(regressors) if regressors else target.with_unknown_columns()
    elif model.fit is not None:
        features, target = model.fit.features, model.fit.target
    else:
        return DataValue()
    return DataValue(
        call.graph.record_cross_validation(
            call.site,
            model.entry,
            features,
            target,
            _ROLLING_ORIGIN,
            parameter_taints=model.parameter_taints,
            returns_predictions=not arguments.has_trait("returns-scores"),
            model_signature=model.model_signature,
        )
    )
