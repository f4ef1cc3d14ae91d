"""This package's own splitter and transformers."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("heldout",),
    entries=[
        declare("Folds", "group-folds"),
        declare("TargetEncoder", "labels"),
        declare("DropKeys", "stateless", traits="selects-columns"),
    ],
)
