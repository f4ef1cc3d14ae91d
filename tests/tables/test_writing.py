import gzip
import json
from datetime import date, datetime, time
from decimal import Decimal

import narwhals as nw
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from heldout.core.errors import HeldoutError
from heldout.tables.concatenation import concatenate_tables
from heldout.tables.io.writing import get_output_suffix, write_rows
from heldout.tables.loading import ReadOptions, open_table
from heldout.tables.table import ROW
from tests.tables.helpers import get_values, open_content


def write_copy(table, directory, **extras):
    path = directory / f"copy{get_output_suffix(table)}"
    write_rows(table, table.frame.select(ROW, **extras), path, preserve_format=True)
    return path


def create_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,x,day,note\n007,1.50,1/31/24, =1+1 \n8,NA,2/1/24,x\n", None),
        ("name;x\r\nZoë;1.234,50\r\n", "cp1252"),
        ("name\tx\nZoë\t1\n", "utf-16"),
        ("1,a\r2,b\r3,a\r", None),
        ("x,y\n1,5,6\n2,7,8\n", None),
        (",a,a, b\n0,1,2,3\n", None),
    ],
)
def test_delimited_text_round_trips(tmp_path, text, encoding):
    content = text.encode(encoding or "utf-8")
    table = open_content(tmp_path / "a.txt", content, encoding=encoding)
    assert write_copy(table, tmp_path).read_bytes() == content


def test_fold_column_is_appended_to_a_gzip_file_without_its_title(tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(
        gzip.compress(b"Title\n\nid\tfold\tx\n07\ta\t1\n\n08\tb\t2\n")
    )
    path = write_copy(open_table(tmp_path / "a.tsv.gz", columns=["x"]), tmp_path, fold=nw.col(ROW))
    assert path.name == "copy.tsv.gz"
    assert gzip.decompress(path.read_bytes()) == b"id\tfold\tx\tfold.1\n07\ta\t1\t0\n08\tb\t2\t1\n"


def test_json_keeps_its_values(tmp_path):
    objects = [{"id": "007", "deep": {"a": [1, "é"]}}, {"n": 2**63 - 1, "id": None}]
    for text in "\n".join(map(json.dumps, objects)), json.dumps(objects, indent=1):
        path = write_copy(open_content(tmp_path / "a.json", text), tmp_path, fold=nw.col(ROW))
        written = list(map(json.loads, path.read_text().splitlines()))
        assert written == [{**item, "fold": fold} for fold, item in enumerate(objects)]


def test_parquet_keeps_its_types(tmp_path):
    expected = pa.table(
        {
            "small": pa.array([1], pa.int8()),
            "nan": pa.array([1.5], pa.float32()),
            "money": [Decimal("1.50")],
            "day": [date(2024, 1, 2)],
            "nanos": pa.array([1], pa.timestamp("ns")),
            "zoned": pa.array([1], pa.timestamp("us", "UTC")),
            "written": ["31/01/2024"],
            "deep": [{"a": [1]}],
        }
    )
    pq.write_table(expected, tmp_path / "a.parquet")
    assert pq.read_table(write_copy(open_table(tmp_path / "a.parquet"), tmp_path)).equals(expected)


def test_parquet_keeps_pandas_metadata(tmp_path):
    expected = pd.DataFrame({"n": pd.array([1, None, 2], "Int64")}, index=[5, 3, 9])
    expected.to_parquet(tmp_path / "a.parquet")
    table = open_table(tmp_path / "a.parquet")
    assert table.columns == ["n"]
    pd.testing.assert_frame_equal(pd.read_parquet(write_copy(table, tmp_path)), expected)


def test_a_workbook_keeps_its_values(tmp_path):
    rows = [
        ("id", "x", "day", "ok", "clock", "note"),
        ("007", 1.5, datetime(2024, 1, 31, 9, 30), True, time(9, 30), " a <b> & c"),
        ("008", 2, datetime(2024, 2, 1), False, None, None),
    ]
    path = create_workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=[["Title"], [], *rows])
    table = open_table(path)
    assert get_values(table)["day"] == [datetime(2024, 1, 31, 9, 30), datetime(2024, 2, 1)]
    assert list(openpyxl.load_workbook(write_copy(table, tmp_path))["Data"].values) == rows


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = create_workbook(tmp_path / "a.xlsx", Old=[["a", "b"], [1, 2]], New=[["a", "b"], [3, 4]])
    with pytest.raises(HeldoutError, match=r"'Old', 'New'.*--sheet"):
        open_table(path)
    with pytest.raises(HeldoutError, match="Did you mean 'New'"):
        open_table(path, ReadOptions(sheet="Newer"))
    for sheet in "new", "2":
        assert get_values(open_table(path, ReadOptions(sheet=sheet))) == {"a": [3], "b": [4]}


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".parquet", ".jsonl", ".xlsx"])
def test_extension_selects_the_output_format(tmp_path, suffix):
    table = open_content(tmp_path / "a.csv", "rule,x\na,1\nb,-2\n")
    second = table.frame.filter(nw.col(ROW) == 1)
    selection = nw.concat([second.select(ROW, rule=nw.lit(rule)) for rule in ("two", "one")])
    write_rows(table, selection, tmp_path / f"rows{suffix}")
    assert get_values(open_table(tmp_path / f"rows{suffix}")) == {
        "rule.1": ["one", "two"], "row": [2, 2], "rule": ["b", "b"], "x": [-2, -2]
    }  # fmt: skip


def test_text_never_becomes_a_formula(tmp_path):
    table = open_content(tmp_path / "a.csv", "=name,n\n=1+1,-1\n@SUM(A1),2\n")
    write_rows(table, table.frame.select(ROW), tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text() == "row,'=name,n\n1,'=1+1,-1\n2,'@SUM(A1),2\n"
    write_rows(table, table.frame.select(ROW), tmp_path / "rows.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "rows.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_input_is_never_overwritten(tmp_path):
    train = open_content(tmp_path / "a.csv", "a,b\n1,2\n")
    both = concatenate_tables(train, open_content(tmp_path / "b.csv", "a,b\n1,2\n", train.engine))
    for table, name in (train, "a.csv"), (both, "a.csv"), (both, "b.csv"):
        with pytest.raises(HeldoutError, match="never written over"):
            write_rows(table, table.frame.select(ROW), tmp_path / name)
