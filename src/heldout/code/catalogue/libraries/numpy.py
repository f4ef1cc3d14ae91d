"""NumPy."""

from heldout.code.catalogue.entries import Library, When, declare

LIBRARY = Library(
    ("numpy",),
    modules="random lib.stride_tricks",
    aliases={"np": "numpy"},
    traits="elementwise array-functions statistics",
    entries=[
        declare("array asarray reshape expand_dims copy", "conversion", "data, /", features="data"),
        declare("RandomState default_rng", "random-generator"),
        declare("load", "array-file", "file", path="file"),
        declare("gradient", "centred-filter", "f", features="f"),
        declare(
            "convolve",
            "elementwise",
            "a, v, mode='full'",
            features="a",
            when=[When("mode", ("same",), "centred-filter")],
        ),
        declare(
            "sliding_window_view", "window", "x, window_shape", features="x", window="window_shape"
        ),
        declare("loadtxt genfromtxt fromfile", "source"),
        declare("concatenate", "stack", "arrays, /, axis=0", features="arrays", axis="axis"),
        declare("vstack row_stack r_", "stack", "arrays, /", features="arrays"),
        declare(
            "append", "stack", "arr, values, axis=None", features="arr", other="values", axis="axis"
        ),
        declare("hstack column_stack dstack c_", "column-stack", "arrays, /", features="arrays"),
    ],
    removed="row_stack",
)
