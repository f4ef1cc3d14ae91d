import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import heldout
from heldout.core.errors import HeldoutError
from heldout.tables.loading import create_engine, open_table
from heldout.tables.table import ROW
from heldout.tables.to_native import append_columns, take_rows
from tests.tables.helpers import get_values

LARGE_INTEGER = 2**53 + 1
COLUMNS = {"a.b": [LARGE_INTEGER, 2, 3], 'A"b': ["x", None, "z"], "row": [0.5, None, 2.5]}
TABLE_FACTORIES = {
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[7, 7, 1]),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "lazy": lambda: pl.LazyFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
    "duckdb": lambda: duckdb.connect().from_arrow(pa.table(COLUMNS)),
    "numpy": lambda: {name: np.array(values) for name, values in COLUMNS.items()},
}


@pytest.fixture(params=TABLE_FACTORIES)
def data(request):
    return TABLE_FACTORIES[request.param]()


def test_every_library_gives_the_same_table(data):
    table = open_table(data)
    assert get_values(table) == COLUMNS
    with create_engine(table) as engine:
        assert open_table(table, engine=engine) is table
    assert get_values(table) == COLUMNS
    subset = open_table(data, columns=['a"B', "ROW"])
    assert subset.engine.fetch_rows(
        subset.frame.filter(subset.col('A"b') == "z").select(subset.col("row"))
    ) == [(2.5,)]


def test_take_rows_returns_the_input_type_after_the_engine_closes(data):
    with create_engine(data) as engine:
        table = open_table(data, engine=engine, columns=["row"])
        selected = take_rows(
            data, table, table.frame.filter(nw.col(ROW) != 1).sort(ROW, descending=True)
        )
    assert type(selected) is type(data)
    assert get_values(open_table(selected)) == {
        name: values[::2] for name, values in COLUMNS.items()
    }


def test_columns_are_added_in_row_order(data):
    with create_engine(data) as engine:
        table = open_table(data, engine=engine)
        new = table.frame.filter(nw.col(ROW) != 1).sort(ROW, descending=True)
        new = new.select(ROW, "c0", "c1", "c2", flag=nw.col("c2") > 1)
        extended = append_columns(data, table, new, {"c0": "id", "c1": "text", "c2": "x"})
        with pytest.raises(HeldoutError, match="already has a column 'row'"):
            append_columns(data, table, new, {"c0": "row"})
    assert type(extended) is type(data)
    assert get_values(open_table(extended)) == {
        **COLUMNS,
        "id": [float(LARGE_INTEGER) if isinstance(data, dict) else LARGE_INTEGER, None, 3],
        "text": ["x", None, "z"],
        "x": [0.5, None, 2.5],
        "flag": [False, None, True],
    }
    assert get_values(open_table(data)) == COLUMNS


def test_relation_keeps_its_connection_and_types():
    connection = duckdb.connect()
    data = connection.sql(
        "SELECT i::TINYINT AS i, uuid() AS id, 5::HUGEINT AS h FROM range(3) t(i)"
    )
    table = open_table(data)
    selected = take_rows(data, table, np.array([1]))
    assert selected.types == data.types
    assert selected.join(connection.sql("SELECT 1 AS i"), "i").select("i").fetchall() == [(1,)]


def test_pandas_keeps_its_index_and_types():
    data = pd.DataFrame({0: pd.Categorical(["a", "b"]), 1: pd.array([1, None], "Int8")})
    data.index = pd.MultiIndex.from_arrays([["p", "q"], [5, 6]], names=["who", None])
    table = open_table(data)
    assert get_values(table) == {"who": ["p", "q"], "0": ["a", "b"], "1": [1, None]}
    pd.testing.assert_frame_equal(take_rows(data, table, np.array([1])), data.iloc[[1]])
    extended = append_columns(data, table, table.frame.select(ROW, new=nw.col(ROW)))
    assert extended.index.equals(data.index)


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (pd.Series([1, "a", None]), ["1", "a", None]),
        (pd.Series([LARGE_INTEGER, None, np.nan], dtype=object), [LARGE_INTEGER, None, None]),
        (pd.Series([2**70, 1]), [str(2**70), "1"]),
        (pd.Series([True, np.nan]), [True, None]),
        (pd.Series(["a", np.nan, pd.NA], dtype=object), ["a", None, None]),
        (pd.Series([Decimal("1.5"), None]), [1.5, None]),
        (pd.Series([[1], {"a": 2}]), ["[1]", "{'a': 2}"]),
        (pd.Series([None, None]), [None, None]),
        (pd.Series([date(2024, 1, 2), None]), [datetime(2024, 1, 2), None]),
        (pd.Series(pd.to_datetime(["2024-01-02"]).tz_localize("CET")), [datetime(2024, 1, 1, 23)]),
        (pd.Series(pd.period_range("2024-02", periods=1, freq="M")), [datetime(2024, 2, 1)]),
        (pd.Series(pd.to_timedelta(["90s", None])), [90, None]),
        (pd.Series(pd.Categorical.from_codes([0, -1], [LARGE_INTEGER])), [LARGE_INTEGER, None]),
        (pd.Series(pd.cut([1, 9], [0, 5])), ["(0, 5]", None]),
        (pd.Series([0.5], dtype="float16"), [0.5]),
        (pd.Series([0, 2], dtype="Sparse[int]"), [0, 2]),
        (pd.Series([2**64 - 1], dtype="uint64"), [str(2**64 - 1)]),
    ],
)
def test_pandas_types(series, expected):
    assert get_values(open_table(series.to_frame("x")))["x"] == expected


def test_polars_and_arrow_types():
    frame = pl.DataFrame({"^a.*$": ["x"], "nan": [np.nan], "list": [[1]], "none": [None]})
    frame = frame.with_columns(pl.nth(0).cast(pl.Categorical).alias("kind"))
    assert get_values(open_table(frame)) == {
        "^a.*$": ["x"], "nan": [None], "list": ["[1]"], "none": [None], "kind": ["x"]
    }  # fmt: skip
    assert get_values(open_table(pl.DataFrame({"u": [1, 2]}, {"u": pl.UInt64}))) == {"u": [1, 2]}
    twice = pa.Table.from_arrays([pa.array([7]).dictionary_encode(), pa.array([1])], ["a", "a"])
    assert get_values(open_table(twice)) == {"a": [7], "a.1": [1]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2]], "not list"),
        ({"a": [1], "b": [1, 2]}, "'b' has 2 values"),
        ({"a": [[1, 2]]}, "one-dimensional"),
        (pd.DataFrame(), "no columns"),
    ],
)
def test_non_tabular_input_raises(data, message):
    with pytest.raises(HeldoutError, match=message):
        open_table(data)


def test_path_input_returns_pandas(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(f"id;x;n\n007;1,5;{LARGE_INTEGER}\n008;2;\n")
    frame = heldout.read(path)
    assert frame.to_dict("list") == {
        "id": ["007", "008"],
        "x": [1.5, 2],
        "n": [LARGE_INTEGER, None],
    }
    selected = take_rows(path, open_table(path, columns=["x"]), np.array([0]))
    assert selected.to_dict("list") == {"id": ["007"], "x": [1.5], "n": [LARGE_INTEGER]}


def test_files_and_arrays_import_neither_pandas_nor_pyarrow(tmp_path):
    pd.DataFrame(COLUMNS).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame(COLUMNS).to_csv(tmp_path / "a.csv")
    script = """
import sys, numpy
from heldout.tables.loading import open_table
for data in "a.csv", "a.parquet", {"a": numpy.array(["x"])}:
    table = open_table(data)
    table.engine.from_numpy(table.engine.to_numpy(table.frame))
assert not {"pandas", "pyarrow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
