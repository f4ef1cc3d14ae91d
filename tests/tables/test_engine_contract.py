"""The contract that every engine must satisfy."""

import gzip
import json
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from heldout.core.errors import HeldoutError
from heldout.tables.concatenation import concatenate_tables
from heldout.tables.io.writing import write_rows
from heldout.tables.loading import open_table
from heldout.tables.table import ROW
from heldout.tables.to_native import append_columns, take_rows
from tests.tables.helpers import get_dtypes, get_values, open_content

SPECIAL_NAMES = [
    'a"b',
    "a.b",
    "[x]",
    "A",
    "a",
    "`q`",
    "x'); DROP TABLE t; --",
    "row",
    "c0",
    "${y}",
    "*",
]


def test_hashes_are_equal_only_for_equal_values(engine):
    a = np.array([1, np.nan, 1, np.nan, np.nan, 0.0, -0.0])
    b = np.array([np.nan, 1, np.nan, np.nan, np.nan, 2, 2])
    table = open_table({"a": a, "b": b}, engine=engine)
    hashed = engine.with_hashes(table.frame, {"h": ["c0", "c1"]}).sort(ROW)
    hashes = [value for (value,) in engine.fetch_rows(hashed.select("h"))]
    assert [hashes.index(value) for value in hashes] == [0, 1, 0, 3, 3, 5, 5]


def test_minhashes_ignore_case_and_punctuation(engine):
    texts = ["Héllo big, world!", "héllo BIG world", "quite other words", "one", None]
    table = open_table({"text": np.array(texts, dtype=object)}, engine=engine)
    rows = engine.fetch_rows(
        engine.with_minhashes(table.frame, "c0", ["m", "n"]).sort(ROW).drop("c0", ROW)
    )
    assert rows[0] == rows[1]
    assert len({*rows[0], *rows[2]}) == 4
    assert rows[3] == rows[4] == (None, None)


def test_to_numpy_converts_nulls(engine):
    expected = {
        "n": np.array([1, None], dtype=object),
        "b": np.array([True, None], dtype=object),
        "t": np.array(["2024-03-10T02:30", "NaT"], dtype="M8[s]"),
        "s": np.array(["x", None], dtype=object),
        "whole": np.array([2**62 + 1, 2]),
    }
    arrays = engine.to_numpy(open_table(expected, engine=engine).frame.sort(ROW))
    np.testing.assert_array_equal(arrays["c0"], [1, np.nan])
    np.testing.assert_array_equal(arrays["c1"], [1, np.nan])
    np.testing.assert_array_equal(arrays["c2"], expected["t"].astype("M8[us]"), strict=True)
    assert arrays["c3"].tolist() == ["x", None]
    assert arrays["c4"].tolist() == [2**62 + 1, 2]


def test_map_groups_receives_complete_groups(engine):
    def group_sums(arrays):
        sums = np.bincount(arrays["key"], weights=arrays[ROW])[arrays["key"]]
        return {ROW: arrays[ROW], "sum": np.where(sums == 5, np.nan, sums)}

    frame = engine.from_numpy({ROW: np.arange(6), "key": np.arange(6) % 3})
    summed = engine.map_groups(frame, ["key"], group_sums, ["sum"]).sort(ROW)
    assert [value for _, value in engine.fetch_rows(summed)] == [3, None, 7, 3, None, 7]


def test_rows_are_numbered_in_file_order_and_typed_by_all_of_them(engine, tmp_path):
    lines = [f"{n},{n},{n},01/02/2024" for n in range(8000)] + ["8000,0.5,007,13/02/2024"]
    table = open_content(tmp_path / "a.csv", "\n".join(["n,x,code,day", *lines]), engine)
    assert get_dtypes(table) == ["Int64", "Float64", "String", "Datetime"]
    result = get_values(table)
    assert result["n"] == list(range(8001))
    assert (result["x"][-1], result["code"][-1], result["day"][0]) == (
        0.5,
        "007",
        datetime(2024, 2, 1),
    )


def test_irregular_delimited_file(engine, tmp_path):
    text = (
        "Report;;;;;;\n\nid;price;ok;note;at;us;named\n"
        '007;1.234,5 €;TRUE;"two\nlines; ""q""";2024-03-10T02:30:00;1/31/99 3:04 PM;5 Jan 2024\n'
        ";;;;;;\n"
        "010;NA; false;None;2024-01-01T00:30:00+02:00;?;Mon, 15 January 2024 10:00 +01:00\n"
    )
    assert get_values(
        open_content(tmp_path / "_it's [a]*.txt", gzip.compress(text.encode()), engine)
    ) == {
        "id": ["007", "010"],
        "price": [1234.5, None],
        "ok": [True, False],
        "note": ['two\nlines; "q"', "None"],
        "at": [datetime(2024, 3, 10, 2, 30), datetime(2023, 12, 31, 22, 30)],
        "us": [datetime(1999, 1, 31, 15, 4), None],
        "named": [datetime(2024, 1, 5), datetime(2024, 1, 15, 9)],
    }


def test_late_malformed_row_is_reported(engine, tmp_path):
    with pytest.raises(HeldoutError, match=r"Row 2002 of .* has 3 cells"):
        open_content(tmp_path / "_[a].csv", "a,b\n" + "1,2\n" * 2000 + "1,2,3\n1,2\n", engine)


def test_parquet_types(engine, tmp_path):
    stored = {
        "small": pa.array([1, None], pa.int8()),
        "float": pa.array([0.5, float("nan")], pa.float32()),
        "money": [Decimal("1.50"), None],
        "huge": pa.array([2**64 - 1, 1], pa.uint64()),
        "day": [date(2024, 1, 2), None],
        "zoned": pa.array([datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=2))), None]),
        "nanos": pa.array([datetime(2024, 3, 10, 2, 30), None], pa.timestamp("ns")),
        "written": ["31/01/2024", None],
    }
    pq.write_table(pa.table(stored), tmp_path / "a[1].parquet")
    assert get_values(open_table(tmp_path / "a[1].parquet", engine=engine)) == {
        "small": [1, None],
        "float": [0.5, None],
        "money": [1.5, None],
        "huge": [str(2**64 - 1), "1"],
        "day": [datetime(2024, 1, 2), None],
        "zoned": [datetime(2023, 12, 31, 22), None],
        "nanos": [datetime(2024, 3, 10, 2, 30), None],
        "written": [datetime(2024, 1, 31), None],
    }


def test_partitioned_directory_is_read_in_natural_order(engine, tmp_path):
    for month, values in {2: [0], 9: [1, 2, 3], 10: [4, 5]}.items():
        (tmp_path / f"month={month}").mkdir()
        pq.write_table(pa.table({"n": values}), tmp_path / f"month={month}/part.parquet")
    (tmp_path / "_SUCCESS").touch()
    result = get_values(open_table(tmp_path, engine=engine))
    assert result == {"n": [0, 1, 2, 3, 4, 5], "month": [2, 9, 9, 9, 10, 10]}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_special_column_names_round_trip(engine, tmp_path, suffix):
    expected = {
        name: [index, 100] for index, name in enumerate([*SPECIAL_NAMES, "file_row_number"])
    }
    frame, path = pa.table(expected).to_pandas(), tmp_path / f"a.{suffix}"
    if suffix == "jsonl":
        path.write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    else:
        getattr(frame, f"to_{suffix}")(path, index=False)
    table = open_table(path, engine=engine)
    assert get_values(table) == expected
    selection = table.frame.select(ROW, fold=nw.col(ROW) + 1)
    write_rows(table, selection, tmp_path / f"b.{suffix}", preserve_format=True)
    assert get_values(open_table(tmp_path / f"b.{suffix}")) == {**expected, "fold": [1, 2]}


def test_values_match_between_files(engine, tmp_path):
    train = open_content(tmp_path / "a.csv", "id,day,kind,y\n007,31/01/2024,gas,1\n", engine)
    test = open_content(tmp_path / "b.csv", "KIND,id,day\nNone,7,01/02/2024\n", engine)
    both = concatenate_tables(train, test, ["y"])
    assert get_values(both) == {
        "id": ["007", "007"],
        "day": [datetime(2024, 1, 31), datetime(2024, 2, 1)],
        "kind": ["gas", "None"],
        "y": [1, None],
    }
    write_rows(both, both.frame.select(ROW, rule=nw.lit("r")), tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text().splitlines() == [
        "rule,part,row,id,day,kind,y",
        "r,train,1,007,2024-01-31 00:00:00,gas,1",
        "r,test,1,007,2024-02-01 00:00:00,None,",
    ]


def test_dialect_is_preserved(engine, tmp_path):
    text = '\ufeffid;x;note\r\n007;1,50;"a;""b"""\r\n008;;c\r\n'
    table = open_content(tmp_path / "a.csv", text, engine)
    write_rows(table, table.frame.select(ROW), tmp_path / "b.csv", preserve_format=True)
    assert (tmp_path / "b.csv").read_bytes() == text.encode()


@pytest.mark.spark
def test_spark_input_returns_spark_output(spark):
    instant = datetime(2024, 1, 1, tzinfo=UTC)
    rows = [(n, instant, float("nan")) for n in range(6)]
    data = spark.createDataFrame(rows, "a int, b timestamp, c double").toDF("a.b", "`t`", "x")
    table = open_table(data)
    assert get_values(table) == {
        "a.b": [*range(6)],
        "`t`": [datetime(2024, 1, 1)] * 6,
        "x": [None] * 6,
    }
    selected = take_rows(data, table, np.array([4, 1]))
    assert (selected.dtypes, [row[0] for row in selected.collect()]) == (data.dtypes, [1, 4])
    extended = append_columns(
        data, table, table.frame.select(ROW, new=nw.col(ROW) * 2), {"new": "n.w"}
    )
    assert [row["n.w"] for row in extended.collect()] == [0, 2, 4, 6, 8, 10]
