"""Plotting and logging packages, whose functions return no data."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    (
        "matplotlib",
        "seaborn",
        "plotly",
        "pylab",
        "os",
        "sys",
        "warnings",
        "time",
        "IPython",
        "logging",
    ),
    aliases={"plt": "matplotlib.pyplot", "sns": "seaborn"},
    traits="display",
    entries=[declare("imread", "row-source")],
)
