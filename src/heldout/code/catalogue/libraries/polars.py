"""Polars."""

from heldout.code.catalogue.entries import Library, When, declare

_CENTRED = When("center", traits="looks-ahead")
_EXCLUSIVE = When("closed", ("left", "none"), traits="excludes-current-row")
_STATISTICS = ("mean", "std", "var", "sum", "min", "max", "median")

LIBRARY = Library(
    ("polars",),
    aliases={"pl": "polars"},
    traits="elementwise",
    entries=[
        declare(
            """read_csv read_parquet read_excel read_ipc read_json read_ndjson read_database
            scan_csv scan_parquet scan_ipc scan_ndjson""",
            "source",
            "source, /",
            traits="reader",
            path="source",
            when=[When("skip_rows sheet_name", traits="filters-rows")],
        ),
        declare(
            "concat",
            "stack",
            "items, *, how='vertical'",
            features="items",
            when=[When("how", ("horizontal",), "column-stack")],
        ),
        declare("col", "column-expression", "name", column="name"),
        declare("all exclude", "column-expression"),
        declare("DataFrame LazyFrame from_pandas", "conversion", "data", features="data"),
    ],
    table_methods=[
        declare("shift", "shift", "n=1", traits="excludes-current-row", periods="n"),
        declare("diff pct_change", "shift", "n=1", periods="n"),
        declare(
            " ".join(f"rolling_{name}" for name in _STATISTICS),
            "window-statistic",
            "window_size, *, center=False",
            periods="window_size",
            when=[_CENTRED],
        ),
        declare(
            " ".join(f"rolling_{name}_by" for name in _STATISTICS),
            "window-statistic",
            "by, window_size, *, closed='right'",
            periods="window_size",
            when=[_EXCLUSIVE],
        ),
        declare("ewm_mean", "window-statistic"),
        declare(
            "cum_sum cum_prod cum_max cum_min",
            "window-statistic",
            traits="cumulative",
            when=[When("reverse", traits="looks-ahead")],
        ),
        declare(
            "join_asof",
            "column-stack",
            "other, *, strategy='backward'",
            traits="point-in-time",
            other="other",
            when=[When("strategy", ("forward", "nearest"), traits="looks-ahead")],
        ),
        declare("backward_fill", "backward-fill"),
    ],
)
