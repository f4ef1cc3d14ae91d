"""StatsForecast, and the libraries that share its interface."""

from heldout.code.catalogue.entries import Library, declare

_TABLE_METHODS = [
    declare("fit", "fit-method", "df", target="df"),
    declare("forecast fit_predict", "forecast-method", "h, df", traits="fits", target="df"),
    declare("predict", "forecast-method"),
    declare("cross_validation", "backtest", "h, df", target="df"),
]
# MLForecast and NeuralForecast take the table first, and the horizon elsewhere.
_TABLE_FIRST_METHODS = [
    declare("fit", "fit-method", "df", target="df"),
    declare("predict", "forecast-method"),
    declare("cross_validation", "backtest", "df", target="df"),
]
_ARRAY_METHODS = [
    declare("fit", "fit-method", "y, X=None", features="X", target="y"),
    declare("forecast", "forecast-method", "y, h, X=None", traits="fits", features="X", target="y"),
    declare("predict", "forecast-method"),
    declare("predict_in_sample", "forecast-method", traits="defaults-to-in-sample"),
]

LIBRARY = Library(
    ("statsforecast", "mlforecast", "neuralforecast", "utilsforecast"),
    modules="models",
    removed="MLForecast NeuralForecast evaluate",
    entries=[
        declare("StatsForecast", "model", traits="forecaster", methods=_TABLE_METHODS),
        declare(
            "MLForecast NeuralForecast", "model", traits="forecaster", methods=_TABLE_FIRST_METHODS
        ),
        declare(
            "AutoARIMA statsforecast.models.*", "model", traits="forecaster", methods=_ARRAY_METHODS
        ),
        declare("evaluate utilsforecast.losses.*", "metric"),
        declare("utilsforecast.plotting.*", "display"),
    ],
)
