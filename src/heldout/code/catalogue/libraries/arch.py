"""arch, for volatility forecasts."""

from heldout.code.catalogue.entries import Library, declare

LIBRARY = Library(
    ("arch",),
    entries=[
        declare(
            "arch_model", "bound-model", "y, x=None", traits="forecaster", features="x", target="y"
        )
    ],
)
