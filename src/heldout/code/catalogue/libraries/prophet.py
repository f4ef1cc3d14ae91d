"""Prophet and NeuralProphet."""

from heldout.code.catalogue.entries import Library, declare

_METHODS = [
    # The table holds the dates, the target and the regressors.
    declare("fit", "fit-method", "df", target="df"),
    declare("predict", "predict-method", "df=None", features="df", traits="defaults-to-in-sample"),
    declare("make_future_dataframe", "future-rows-method"),
    declare("add_regressor add_seasonality add_country_holidays", "identity-method"),
]

LIBRARY = Library(
    ("prophet", "fbprophet", "neuralprophet"),
    modules="diagnostics plot",
    removed="NeuralProphet",
    entries=[
        declare("Prophet NeuralProphet", "model", traits="forecaster", methods=_METHODS),
        declare("cross_validation", "backtest", "model", model="model"),
        declare("performance_metrics", "metric"),
        declare("plot_* add_changepoints_to_plot", "display"),
    ],
)
