"""LightGBM."""

from heldout.code.catalogue.entries import Library, When, declare

_EARLY_STOPPING = When(
    "early_stopping_rounds early_stopping_round early_stopping n_iter_no_change",
    traits="early-stopping",
)
# LightGBM stops on the metrics of every validation set, not only the last.
_TRAITS = "monitors-every-eval-set"

LIBRARY = Library(
    ("lightgbm",),
    aliases={"lgb": "lightgbm"},
    entries=[
        declare(
            "Dataset",
            "dataset",
            "data, label=None",
            features="data",
            target="label",
            methods=[
                declare(
                    "create_valid", "dataset", "data, label=None", features="data", target="label"
                )
            ],
        ),
        declare(
            "LGBMClassifier LGBMRegressor LGBMRanker LGBMModel",
            "model",
            when=[_EARLY_STOPPING],
            methods=[
                declare(
                    "fit",
                    "fit-method",
                    "X, y",
                    traits=_TRAITS,
                    features="X",
                    target="y",
                    eval_set="eval_set",
                    eval_features="eval_X",
                    legacy="early_stopping_rounds",
                    callbacks="callbacks",
                    when=[_EARLY_STOPPING],
                )
            ],
        ),
        declare(
            "train",
            "train",
            "params, train_set, num_boost_round=100, valid_sets=None",
            traits=_TRAITS,
            settings="params",
            features="train_set",
            eval_set="valid_sets",
            callbacks="callbacks",
            when=[_EARLY_STOPPING],
        ),
        declare(
            "cv",
            "train-folds",
            "params, train_set, num_boost_round=100, folds=None, *, shuffle=True",
            traits="shuffles",
            settings="params",
            features="train_set",
            splitter="folds",
            callbacks="callbacks",
            when=[When("shuffle", (False,), traits="-shuffles"), _EARLY_STOPPING],
        ),
        declare("early_stopping", "early-stopping"),
    ],
)
