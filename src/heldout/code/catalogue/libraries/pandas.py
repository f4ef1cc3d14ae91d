"""pandas."""

from heldout.code.catalogue.entries import Library, When, declare

_CENTRED = When("center", traits="looks-ahead")
_EXCLUSIVE = When("closed", ("left", "neither"), traits="excludes-current-row")
_FILTERS = When("skiprows sheet_name key subset filters params where", traits="filters-rows")

LIBRARY = Library(
    ("pandas",),
    removed="backfill",
    aliases={"pd": "pandas"},
    traits="elementwise default-tables",
    entries=[
        declare(
            """read_csv read_table read_excel read_parquet read_feather read_json read_pickle
            read_sql read_sql_query read_sql_table read_hdf read_stata read_sas read_fwf""",
            "source",
            "path, /",
            traits="reader",
            path="path filepath_or_buffer",
            when=[_FILTERS],
        ),
        declare("concat", "stack", "objs, *, axis=0", features="objs", keys="keys", axis="axis"),
        declare("merge", "column-stack", "left, right", features="left", other="right"),
        declare(
            "merge_asof",
            "column-stack",
            "left, right, *, direction='backward'",
            traits="point-in-time",
            features="left",
            other="right",
            when=[When("direction", ("forward", "nearest"), traits="looks-ahead")],
        ),
        declare("crosstab", "metric"),
        declare(
            "cut",
            "elementwise",
            "x, bins",
            features="x",
            when=[When("bins", (int,), "fit-transform")],
        ),
        declare("DataFrame Series get_dummies", "conversion", "data", features="data"),
        declare("to_datetime to_numeric", "conversion", "arg", features="arg"),
        declare("qcut", "fit-transform", "x", features="x"),
    ],
    table_methods=[
        declare("shift", "shift", "periods=1", traits="excludes-current-row", periods="periods"),
        declare("diff pct_change", "shift", "periods=1", periods="periods"),
        declare(
            "rolling",
            "window",
            "window, min_periods=None, center=False",
            periods="window",
            when=[_CENTRED, _EXCLUSIVE],
        ),
        declare("merge", "column-stack", "right", other="right"),
        declare("expanding ewm", "window"),
        declare("cumsum cumprod cummax cummin", "window-statistic", traits="cumulative"),
        declare("bfill backfill", "backward-fill"),
    ],
)
