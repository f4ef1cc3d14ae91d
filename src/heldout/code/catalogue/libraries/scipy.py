"""SciPy."""

from heldout.code.catalogue.entries import Library, When, declare

LIBRARY = Library(
    ("scipy",),
    modules="stats sparse signal ndimage optimize",
    traits="elementwise",
    entries=[
        declare("zscore", "fit-transform", "a", features="a"),
        declare(
            "boxcox yeojohnson",
            "fit-transform",
            "x, lmbda=None",
            traits="returns-parameter",
            features="x",
            when=[When("lmbda", role="elementwise"), When("lmbda", (0,), "elementwise")],
        ),
        declare("savgol_filter", "centred-filter", "x", features="x"),
        declare("medfilt", "centred-filter", "volume", features="volume"),
        declare("gaussian_filter1d uniform_filter1d", "centred-filter", "input", features="input"),
        declare("filtfilt", "centred-filter", "b, a, x", features="x"),
        declare("sosfiltfilt", "centred-filter", "sos, x", features="x"),
        declare("minimize minimize_scalar", "optimizer", "fun", objective="fun"),
        declare("fmin differential_evolution", "optimizer", "func", objective="func"),
        declare("csr_matrix", "conversion", "arg1", features="arg1"),
        declare("vstack", "stack", "blocks", features="blocks"),
        declare("hstack", "column-stack", "blocks", features="blocks"),
    ],
)
