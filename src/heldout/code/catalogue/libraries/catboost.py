"""CatBoost."""

from heldout.code.catalogue.entries import Library, When, declare

# With an `eval_set`, `use_best_model` defaults to true, which truncates the model to its best
# iteration on that set.
_BEST_MODEL = [
    When("use_best_model", (False,), traits="-early-stopping"),
    When("early_stopping_rounds od_wait od_pval use_best_model", traits="early-stopping"),
]
_METHODS = [
    declare(
        "fit",
        "fit-method",
        "X, y=None",
        features="X",
        target="y",
        eval_set="eval_set",
        when=_BEST_MODEL,
    ),
    declare(
        "grid_search",
        "search-method",
        "param_grid, X, y=None, cv=3",
        features="X",
        target="y",
        splitter="cv",
    ),
    declare(
        "randomized_search",
        "search-method",
        "param_distributions, X, y=None, cv=3",
        features="X",
        target="y",
        splitter="cv",
    ),
    declare("eval_metrics", "score-method", "data", features="data"),
]

LIBRARY = Library(
    ("catboost",),
    entries=[
        declare("catboost.datasets.*", "source", traits="example returns-two-tables"),
        declare("Pool", "dataset", "data, label=None", features="data", target="label"),
        declare(
            "CatBoostClassifier CatBoostRegressor CatBoostRanker",
            "model",
            traits="early-stopping",
            when=_BEST_MODEL,
            methods=_METHODS,
        ),
        declare(
            "CatBoost",
            "model",
            "params=None",
            traits="early-stopping",
            settings="params",
            when=_BEST_MODEL,
            methods=_METHODS,
        ),
        declare(
            "train",
            "train",
            "pool=None, params=None, dtrain=None",
            traits="early-stopping",
            settings="params",
            features="pool dtrain",
            eval_set="eval_set evals",
            when=_BEST_MODEL,
        ),
        declare(
            "cv",
            "train-folds",
            "pool=None, params=None, dtrain=None, *, shuffle=True",
            traits="shuffles",
            settings="params",
            features="pool dtrain",
            splitter="folds",
            when=[
                When("shuffle", (False,), traits="-shuffles"),
                When("type", ("TimeSeries",), traits="-shuffles"),
            ],
        ),
    ],
)
