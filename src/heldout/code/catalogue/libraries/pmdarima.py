"""pmdarima."""

from heldout.code.catalogue.entries import Library, declare

_METHODS = [
    declare("fit", "fit-method", "y, X=None", features="X", target="y"),
    declare("fit_predict", "forecast-method", "y, X=None", traits="fits", features="X", target="y"),
    declare("predict", "forecast-method"),
    declare("predict_in_sample", "forecast-method", traits="defaults-to-in-sample"),
    declare("update", "identity-method"),
]

LIBRARY = Library(
    ("pmdarima",),
    modules="arima model_selection metrics",
    entries=[
        declare("ARIMA AutoARIMA", "model", traits="forecaster", methods=_METHODS),
        declare(
            "auto_arima",
            "train",
            "y, X=None",
            traits="forecaster",
            features="X",
            target="y",
            methods=_METHODS,
        ),
        declare(
            "train_test_split", "split", "*arrays", test_size="test_size", train_size="train_size"
        ),
        declare("smape", "metric"),
    ],
)
