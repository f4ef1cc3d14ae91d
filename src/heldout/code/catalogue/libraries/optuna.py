"""Optuna."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("optuna",),
    removed="OptunaSearchCV",
    entries=[
        declare(
            "create_study load_study",
            "study",
            methods=[
                declare("optimize", "optimize-method", "func", objective="func"),
                declare("tell", "optimize-method", "trial, values=None", scores="values"),
            ],
        ),
        declare(
            "OptunaSearchCV",
            "search",
            "estimator",
            model="estimator",
            splitter="cv",
            metric="scoring",
        ),
    ],
)
