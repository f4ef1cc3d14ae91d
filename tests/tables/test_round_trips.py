"""Values do not depend on the file format or the CSV dialect."""

import csv
import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given
from hypothesis import strategies as st

from heldout.tables.loading import open_table
from tests.tables.helpers import get_values

COLUMNS = [
    st.integers(-(2**63), 2**63 - 1),
    st.floats(-1e14, 1e14),
    st.booleans(),
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)),
    st.text("ab é,;|\t\n\"'\\#", max_size=6).map("x{}x".format),
    st.integers(0, 99).map("{:04d}".format),
]


@given(
    rows=st.lists(st.tuples(*(column | st.none() for column in COLUMNS)), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_every_format_gives_the_same_cells(tmp_path, rows, delimiter, newline, quoting):
    names = ["n", "whole", "real", "flag", "time", "text", "code"]
    rows = [(number, *row) for number, row in enumerate(rows)]
    expected = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator=newline, quoting=quoting)
        writer.writerows([names, *rows])
    objects = (json.dumps(dict(zip(names, row, strict=True)), default=str) for row in rows)
    (tmp_path / "a.jsonl").write_text("\n".join(objects))
    pq.write_table(pa.table(expected), tmp_path / "a.parquet")
    for name in "a.csv", "a.jsonl", "a.parquet":
        assert get_values(open_table(tmp_path / name)) == expected, name
