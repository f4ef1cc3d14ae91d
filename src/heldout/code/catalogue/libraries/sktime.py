"""sktime."""

from heldout.code.catalogue.entries import Library, When, declare

_METHODS = [
    declare("fit", "fit-method", "y, X=None", features="X", target="y"),
    declare("fit_predict", "forecast-method", "y, X=None", traits="fits", features="X", target="y"),
    declare(
        "predict predict_interval predict_quantiles predict_proba predict_var", "forecast-method"
    ),
    declare("update_predict", "predict-method", "y", features="y"),
    declare("score", "score-method", "y", features="y"),
    declare("update", "identity-method"),
]

LIBRARY = Library(
    ("sktime",),
    modules="""split forecasting.base forecasting.naive forecasting.model_evaluation
        transformations.series.boxcox transformations.series.difference""",
    entries=[
        declare(
            "temporal_train_test_split",
            "split",
            "y, X=None, test_size=None, train_size=None",
            features="y",
            other="X",
            test_size="test_size",
            train_size="train_size",
        ),
        declare(
            "SlidingWindowSplitter ExpandingWindowSplitter SingleWindowSplitter CutoffSplitter",
            "time-folds",
        ),
        declare(
            "evaluate",
            "backtest",
            "forecaster, cv, y, X=None",
            traits="returns-scores",
            model="forecaster",
            features="X",
            target="y",
        ),
        declare("ForecastingHorizon", "display"),
        declare("LogTransformer Differencer", "stateless"),
        declare("NaiveForecaster", "model", traits="forecaster baseline", methods=_METHODS),
        declare("sktime.forecasting.*", "model", traits="forecaster", methods=_METHODS),
        declare("sktime.transformations.*", "unsupervised"),
        declare("sktime.performance_metrics.*", "metric"),
        declare("sktime.classification.* sktime.regression.*", "model"),
        declare(
            "sktime.datasets.*",
            "source",
            traits="example",
            part="split",
            when=[When("split", traits="returns-target")],
        ),
        declare("sktime.utils.plotting.*", "display"),
    ],
)
