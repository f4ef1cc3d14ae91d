"""Darts."""

from heldout.code.catalogue.entries import Library, declare

_METHODS = [
    declare("fit", "fit-method", "series", target="series", eval_set="val_series"),
    declare("predict", "forecast-method"),
    declare("historical_forecasts", "backtest", "series", target="series"),
    declare("backtest", "backtest", "series", traits="returns-scores", target="series"),
]

LIBRARY = Library(
    ("darts",),
    entries=[
        declare("from_dataframe", "conversion", "df", features="df"),
        declare("from_series", "conversion", "pd_series", features="pd_series"),
        declare("Scaler", "unsupervised"),
        declare("darts.models.*", "model", traits="forecaster", methods=_METHODS),
        declare("darts.metrics.*", "metric"),
    ],
)
