"""The standard library, and utilities that only pass their argument on."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("copy", "datetime", "functools", "tqdm"),
    entries=[
        declare("copy deepcopy tqdm", "conversion", "data, /", features="data", traits="identity"),
        declare("datetime.datetime datetime.date", "date"),
        declare("partial", "partial", "func, /", function="func"),
    ],
)
