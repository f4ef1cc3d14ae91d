import gzip
import json
import os
import threading
from datetime import datetime

import pytest

from heldout.core.errors import HeldoutError
from heldout.tables import limits
from heldout.tables.loading import open_table
from tests.tables.helpers import get_values, open_content

CLEAN = 'id,city,spend,n\n007,"Paris, TX",1.5,3\n010,Oslo,,4\n011,Oslo,-1200.25,5\n012,Rome,2.5,6\n'
EXPECTED = {
    "id": ["007", "010", "011", "012"],
    "city": ["Paris, TX", "Oslo", "Oslo", "Rome"],
    "spend": [1.5, None, -1200.25, 2.5],
    "n": [3, 4, 5, 6],
}
GERMAN = (
    "id;city;spend;n\n007;Paris, TX;1,5;3\n010;Oslo; ;4\n011;Oslo;-1.200,25;5\n012;Rome;2,5;6\n"
)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
WAVELENGTHS = [str(400 + 2.5 * step) for step in range(10)]
VARIANTS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "semicolons and decimal commas": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "pipes": GERMAN.replace(";", "|"),
    "separator hint": "sep=;\n" + GERMAN,
    "title": "Sales, 2024\n\n" + GERMAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "comments": "# Exported: today\n# Source: shop\n" + CLEAN,
    "group names above": "Who,,What,How\n" + CLEAN,
    "units below": HEADER + ",,USD,count\n" + "".join(ROWS),
    "empty rows": "\n" + CLEAN.replace("\n010", "\n\n,,,\n  \n010") + ",,,\n",
    "header again": CLEAN.replace("\n011", f"\n{HEADER}011"),
    "total": CLEAN + "Total,,-1196.25,18\n",
    "footnote": CLEAN + "(4 rows)\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", ").replace(",  TX", ", TX").replace("\n", " \n"),
    "missing word": CLEAN.replace(",,", ",N/A,"),
    "accounting": CLEAN.replace("-1200.25", '"($1,200.25)"'),
    "trailing minus": CLEAN.replace("-1200.25", "1200.25-"),
    "exponent": CLEAN.replace("-1200.25", "\u22121.20025E3"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variants_give_the_same_table(tmp_path, variant):
    assert get_values(open_content(tmp_path / "a.data", VARIANTS[variant])) == EXPECTED


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", "NA", "?", "null", "2"], [1, None, None, None, 2]),
        (["gas", "None", "NA", ""], ["gas", "None", "NA", None]),
        (["9007199254740993", "1.0"], [9007199254740993, 1]),
        (["9" * 20, "1"], ["9" * 20, "1"]),
        (["309_1", "309_10"], ["309_1", "309_10"]),
        (["008", "250.01"], ["008", "250.01"]),
        (["1.2.10", "1.2.11"], ["1.2.10", "1.2.11"]),
        (["True", "FALSE", ""], [True, False, None]),
        (["12%", "3.5 %"], [12, 3.5]),
        (['"1,234"', '"12,345,678"'], [1234, 12345678]),
        (["inf", "1", "NaN"], [float("inf"), 1, None]),
    ],
)
def test_cell_values_are_parsed(tmp_path, values, expected):
    text = "n,x\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))
    assert get_values(open_content(tmp_path / "a.csv", text))["x"] == expected


@pytest.mark.parametrize(
    ("common", "last", "expected"),
    [
        ("1", "1.5", [1, 1.5]),
        ("1", "007", ["1", "007"]),
        ("1", "0x10", ["1", "0x10"]),
        ("1", "9" * 30, ["1", "9" * 30]),
        ("1", " 2 ", [1, 2]),
        ("1", "n/a", [1, None]),
        ("1.5", "1_0", ["1.5", "1_0"]),
        ("1.5", "007", ["1.5", "007"]),
        ("1.5", "$2", [1.5, 2]),
        ("", "word", [None, "word"]),
        ("None", "gas", ["None", "gas"]),
        ("true", "maybe", ["true", "maybe"]),
        ("2024-01-31", "01-02-24", ["2024-01-31", "01-02-24"]),
        ("2024-01-31", "2024-02-30", ["2024-01-31", "2024-02-30"]),
        ("1/2/2024", "1/13/2024 9:30", [datetime(2024, 1, 2), datetime(2024, 1, 13, 9, 30)]),
        ("13/02/2024", "14/02/24", [datetime(2024, 2, 13), datetime(2024, 2, 14)]),
    ],
)
def test_type_inference_uses_the_last_row(tmp_path, common, last, expected):
    result = get_values(
        open_content(tmp_path / "a.csv", "n,x\n" + f"0,{common}\n" * 1500 + f"0,{last}\n")
    )["x"]
    assert [result[0], result[-1]] == expected


def test_decimal_separator_is_inferred_across_columns(tmp_path):
    assert get_values(open_content(tmp_path / "a.csv", "a;b\n1.234;0,5\n"))["a"] == [1234]
    assert get_values(open_content(tmp_path / "a.csv", "a;b;c\n1.234;1,2;0.5\n"))["a"] == [1.234]
    table = open_content(tmp_path / "a.csv", "a;b\n1,234;x\n")
    assert get_values(table)["a"] == [1.234]
    assert table.read_notes == ("In 'a', '1,234' is read as a number with a decimal separator.",)


def test_unparsable_cell_is_reported(tmp_path):
    table = open_content(
        tmp_path / "a.csv", "a,b\n" + "".join(f"{n},1\n" for n in [*range(9), "ten"])
    )
    assert table.read_notes == ("'a' is read as text, because it holds 'ten'.",)


@pytest.mark.parametrize(
    ("text", "header", "columns"),
    [
        ("M,0.4,15\nF,0.5,7\nM,0.3,9\n", None, ["0", "1", "2"]),
        ("x,o\nx,b\no,o\nb,x\n", None, ["0", "1"]),
        ("left,right\nx,b\no,o\nx,o\n", None, ["left", "right"]),
        ("0,1,2\n0.5,0.1,1\n0.2,0.3,0\n", None, ["0", "1", "2"]),
        ("land,2019,2020\nA,5,6\nB,7,8\n", None, ["land", "2019", "2020"]),
        ("land,1/22/20,1/23/20\nA,5,6\nB,7,8\n", None, ["land", "1/22/20", "1/23/20"]),
        (",".join(WAVELENGTHS) + "\n" + ",".join("5" * 10) + "\n", None, WAVELENGTHS),
        ("1,2\n3,4\n", True, ["1", "2"]),
        ("a,b\nc,d\n", False, ["0", "1"]),
        ('"x","y"\n"1",5,6\n"2",7,8\n', None, ["Unnamed: 0", "x", "y"]),
        (",x\n0,5\n1,6\n", None, ["Unnamed: 0", "x"]),
        ("a,a,A, a.1 \n1,2,3,4\n", None, ["a", "a.2", "A", "a.1"]),
        ("#id,x\n1,2\n", None, ["#id", "x"]),
        ("text\nhello you\nso long\nand thanks\n", None, ["text"]),
        (" 1.5  2 x\n10.5  3 y\n 2.5  4 x\n", None, ["0", "1", "2"]),
    ],
)
def test_header_detection(tmp_path, text, header, columns):
    table = open_content(tmp_path / "a.csv", text, header=header)
    assert table.columns == columns
    has_header = not (table.read_notes or header is False)
    assert table.engine.count_rows(table.frame) == text.count("\n") - has_header


def test_backslashes_in_unquoted_cells_are_kept(tmp_path):
    table = open_content(tmp_path / "a.csv", "# a; b\n# c\n" + "C:\\a\\;;x\n" * 3, header=False)
    assert get_values(table)["0"][-1] == "C:\\a\\"


def test_nonstandard_quoting(tmp_path):
    assert get_values(open_content(tmp_path / "a", 'a,b\n"say \\"hi\\"",1\nx,2\n'))["a"] == [
        'say "hi"',
        "x",
    ]
    assert get_values(open_content(tmp_path / "a", 'a\tb\n"Hi" he said\t1\n5" x\t2\n'))["b"] == [
        1,
        2,
    ]
    assert get_values(open_content(tmp_path / "a", 'a,b\n5" pipe,1\nx,2\n'))["a"] == [
        '5" pipe',
        "x",
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("filler", [0, 30_000])
def test_non_utf8_input_requires_the_encoding_option(tmp_path, encoding, filler):
    content = ("n,name\n" + "1,Bo\n" * filler + "2,Zoë\n").encode(encoding)
    with pytest.raises(HeldoutError, match="--encoding"):
        open_content(tmp_path / "a.csv", content)
    assert (
        get_values(open_content(tmp_path / "a.csv", content, encoding=encoding))["name"][-1]
        == "Zoë"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff\n \n", "is empty"),
        (",,\n,,\n", "is empty"),
        ("a,b\n", "no rows"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Line 2 .* quote"),
        ("a,b\n" + "1,x\n" * 3000 + '1,"x\n2,y\n', "Line 3002 .* quote"),
        ("a,b\n1,2\n1,2\n1,2,3\n", "Row 4 .* 3 cells"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 90_000, mtime=0)[:-20], "end of GZIP"),
        (b"PAR1 and no more", "could not be read"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"\x80\x04\x95", "is a pickle"),
        ('{"a": 1}\n{"a": \n{"a": 2}\n', "Malformed JSON"),
        ("," * limits.MAX_COLUMNS + "a\n", "limit is 10,000"),
        ("a\n" + "x" * (limits.MAX_LINE_BYTES + 1), "16 MB"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_invalid_input_raises(tmp_path, content, message):
    with pytest.raises(HeldoutError, match=message):
        open_content(tmp_path / "a.csv", content)


def test_invalid_path_or_encoding_raises(tmp_path):
    (tmp_path / "train.csv").write_text(CLEAN)
    with pytest.raises(HeldoutError, match=r"no file .*Did you mean 'train.csv'"):
        open_table(tmp_path / "trian.csv")
    with pytest.raises(HeldoutError, match="is a URL"):
        open_table("file:///train.csv")
    with pytest.raises(HeldoutError, match="not a known encoding"):
        open_content(tmp_path / "a.csv", CLEAN, encoding="klingon")


@pytest.mark.parametrize("name", ["a*.csv", "[ab].csv", 'it\'s "a".csv', "k=1/a.gz", "{a,b}?"])
def test_glob_characters_in_a_file_name_are_literal(tmp_path, name):
    (tmp_path / "k=1").mkdir()
    (tmp_path / "a.csv").write_text("other\n1\n")
    assert get_values(open_content(tmp_path / name, CLEAN)) == EXPECTED


def test_named_pipe_is_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[CLEAN], daemon=True).start()
    assert get_values(open_table(tmp_path / "pipe")) == EXPECTED


def test_real_tables(real_tables):
    for entry in json.loads((real_tables / "manifest.json").read_text())["tables"]:
        path = real_tables / entry["file"]
        table = open_table(path)
        # The manifest counts rows of bare separators too.
        bare = sum(not line.strip(b",") and line != b"" for line in path.read_bytes().splitlines())
        assert table.engine.count_rows(table.frame) == entry["rows"] - bare, path.name
        named = [column for leak in entry["leaks"] for column in leak["columns"]]
        assert {str(entry["target"]), *named} <= set(table.columns), path.name
        assert not any("read as text" in fact for fact in table.read_notes), path.name
