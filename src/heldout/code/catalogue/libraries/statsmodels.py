"""statsmodels."""

from heldout.code.catalogue.entries import Library, declare

_UPDATES = declare("append extend apply", "identity-method")
_FORECASTS = [
    declare("forecast get_forecast simulate", "forecast-method"),
    declare(
        "predict get_prediction",
        "forecast-method",
        "start=None",
        start="start",
        traits="defaults-to-in-sample",
    ),
    _UPDATES,
    declare("fittedvalues", "fitted-values"),
]
_PREDICTIONS = [
    declare(
        "predict get_prediction",
        "predict-method",
        "exog=None",
        features="exog",
        traits="defaults-to-in-sample",
    ),
    declare("fit_regularized", "fit-method"),
]

LIBRARY = Library(
    ("statsmodels",),
    modules="""api formula.api tsa.api tsa.forecasting.theta tsa.filters.api tsa.seasonal
        tsa.stattools stats.diagnostic""",
    removed="ARMA AR",
    aliases={"sm": "statsmodels.api", "smf": "statsmodels.formula.api"},
    traits="elementwise",
    entries=[
        declare(
            """OLS WLS GLS GLM Logit Probit MNLogit Poisson NegativeBinomial RLM QuantReg
            MixedLM""",
            "bound-model",
            "endog, exog",
            features="exog",
            target="endog",
            methods=_PREDICTIONS,
        ),
        declare(
            """ols wls gls glm logit probit mnlogit poisson negativebinomial rlm quantreg mixedlm
            from_formula""",
            "formula-model",
            "formula, data",
            formula="formula",
            features="data",
            methods=_PREDICTIONS,
        ),
        declare(
            "ARIMA SARIMAX VAR VARMAX",
            "bound-model",
            "endog, exog=None",
            traits="forecaster",
            features="exog",
            target="endog",
            methods=_FORECASTS,
        ),
        declare(
            """ARMA AR AutoReg ARDL ExponentialSmoothing SimpleExpSmoothing Holt ETSModel ThetaModel
            UnobservedComponents DynamicFactor STLForecast""",
            "bound-model",
            "endog",
            traits="forecaster",
            target="endog",
            methods=_FORECASTS,
        ),
        declare("STL MSTL", "centred-filter", "endog", traits="fitted-later", features="endog"),
        declare("statsmodels.tools.eval_measures.*", "metric"),
        declare("add_constant", "conversion", "data", features="data"),
        declare("seasonal_decompose hpfilter", "centred-filter", "x", features="x"),
        # Tests and diagnostics, whose results are read and not used as data.
        declare(
            "adfuller kpss acf pacf acorr_ljungbox grangercausalitytests plot_* qqplot", "display"
        ),
    ],
)
