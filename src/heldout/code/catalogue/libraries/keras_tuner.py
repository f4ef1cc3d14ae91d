"""KerasTuner."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("keras_tuner", "kerastuner"),
    entries=[
        declare(
            "RandomSearch GridSearch Hyperband BayesianOptimization",
            "model",
            "hypermodel=None",
            traits="selects-columns",
            builder="hypermodel",
            methods=[
                declare(
                    "search",
                    "fit-method",
                    "x, y=None",
                    traits="selects-by-eval-set",
                    features="x",
                    target="y",
                    eval_set="validation_data",
                    validation_fraction="validation_split",
                ),
                declare("get_best_models", "best-models-method"),
                declare("get_best_hyperparameters", "best-settings-method"),
            ],
        ),
    ],
)
