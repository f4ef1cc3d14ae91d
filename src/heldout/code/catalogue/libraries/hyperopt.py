"""Hyperopt."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("hyperopt",),
    entries=[
        declare("fmin", "optimizer", "fn", objective="fn"),
        declare("space_eval", "conversion", "space, hp_assignment", features="hp_assignment"),
    ],
)
