"""XGBoost."""

from heldout.code.catalogue.conventions import EARLY_STOPPING
from heldout.code.catalogue.entries import Library, When, declare

_FIT = declare(
    "fit",
    "fit-method",
    "X, y",
    features="X",
    target="y",
    eval_set="eval_set",
    when=[EARLY_STOPPING],
    legacy="early_stopping_rounds callbacks",
    callbacks="callbacks",
)

LIBRARY = Library(
    ("xgboost",),
    modules="callback",
    aliases={"xgb": "xgboost"},
    entries=[
        declare(
            "DMatrix QuantileDMatrix",
            "dataset",
            "data, label=None",
            features="data",
            target="label",
        ),
        declare(
            "XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor XGBRanker XGBModel",
            "model",
            when=[EARLY_STOPPING],
            methods=[_FIT],
            callbacks="callbacks",
        ),
        declare(
            "train",
            "train",
            "params, dtrain, num_boost_round=10, evals=None",
            settings="params",
            features="dtrain",
            eval_set="evals",
            when=[EARLY_STOPPING],
            callbacks="callbacks",
        ),
        declare(
            "cv",
            "train-folds",
            "params, dtrain, *, shuffle=True",
            traits="shuffles",
            settings="params",
            features="dtrain",
            splitter="folds",
            callbacks="callbacks",
            when=[When("shuffle", (False,), traits="-shuffles"), EARLY_STOPPING],
        ),
        declare("EarlyStopping", "early-stopping"),
    ],
)
