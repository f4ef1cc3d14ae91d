"""scikit-optimize."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("skopt",),
    entries=[
        declare(
            "BayesSearchCV",
            "search",
            "estimator",
            model="estimator",
            splitter="cv",
            metric="scoring",
        ),
        declare(
            "gp_minimize forest_minimize gbrt_minimize dummy_minimize",
            "optimizer",
            "func",
            objective="func",
        ),
    ],
)
