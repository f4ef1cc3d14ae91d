"""bayesian-optimization."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("bayes_opt",),
    entries=[
        declare(
            "BayesianOptimization",
            "study",
            "f",
            objective="f",
            methods=[declare("maximize", "optimize-method")],
        )
    ],
)
