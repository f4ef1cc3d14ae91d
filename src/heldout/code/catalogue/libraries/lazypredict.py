"""Lazy Predict, which fits many models and ranks them on the test rows."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("lazypredict",),
    modules="Supervised",
    entries=[
        declare(
            "LazyClassifier LazyRegressor",
            "model",
            methods=[
                declare(
                    "fit",
                    "fit-method",
                    "X_train, X_test, y_train, y_test",
                    features="X_train",
                    target="y_train",
                    eval_set="X_test",
                )
            ],
        )
    ],
)
