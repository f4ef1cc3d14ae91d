"""Parquet parts have the input's exact Arrow schema, metadata and values."""

from decimal import Decimal
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import heldout

ROW_COUNT = 30
UNITS = ["s", "ms", "us", "ns"]
NUMBERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ORDERED = pa.dictionary(pa.int8(), pa.string(), ordered=True)
VALUES_BY_TYPE = {
    **{pa.type_for_alias(name): [1, 127] for name in NUMBERS},
    **{pa.type_for_alias(f"float{bits}"): [0.5, float("inf")] for bits in (16, 32, 64)},
    **{pa.duration(unit): [1, -7] for unit in UNITS},
    **{pa.timestamp(unit, zone): [1, 7] for unit in UNITS for zone in (None, "Asia/Tokyo")},
    **{dtype(): ["01/31/2024", " a "] for dtype in (pa.string, pa.large_string, pa.string_view)},
    **{dtype(): [b"\xff", b""] for dtype in (pa.binary, pa.large_binary, pa.binary_view)},
    **{dtype(pa.int8()): [[1, None], []] for dtype in (pa.list_, pa.large_list, pa.list_view)},
    **{dtype(9, 2): [Decimal("1.50")] * 2 for dtype in (pa.decimal32, pa.decimal64, pa.decimal128)},
    pa.decimal256(70, 20): [Decimal("1" * 50 + ".00000000000000000001")] * 2,
    pa.uint64(): [1, 2**64 - 1],
    pa.null(): [None, None],
    pa.bool_(): [True, False],
    pa.date32(): [0, 20_000],
    pa.date64(): [0, 86_400_000],
    pa.time32("ms"): [1, 7],
    pa.time64("ns"): [1, 7],
    pa.binary(2): [b"ab", b"cd"],
    pa.list_(pa.float32(), 2): [[1, 2], [3, 4]],
    pa.list_(ORDERED): [["b"], ["a"]],
    pa.map_(pa.string(), pa.int8()): [[("a", 1)], []],
    pa.struct({"a": pa.duration("s"), "b": pa.list_(pa.string_view())}): [{"a": 1, "b": ["x"]}, {}],
    pa.uuid(): [UUID(int=1).bytes, UUID(int=2).bytes],
    pa.json_(): ["{}", "[1]"],
    ORDERED: ["low", "high"],
}


@pytest.fixture
def path(tmp_path):
    columns = {"id": pa.array(range(ROW_COUNT))}
    for dtype, values in VALUES_BY_TYPE.items():
        last = values[0] if pa.types.is_fixed_size_list(dtype) else None
        columns[str(dtype)] = pa.array([*values, last] * (ROW_COUNT // 3), dtype)
    table = pa.table(columns | {"ID": columns["id"], "": columns["id"]}, metadata={"owner": "me"})
    schema = table.schema.set(0, pa.field("id", pa.int64(), False, {"unit": "none"}))
    pq.write_table(pa.table(table.columns, schema), tmp_path / "data.parquet", row_group_size=7)
    return tmp_path / "data.parquet"


def read_table(path):
    with pq.ParquetFile(path) as file:
        return pa.concat_tables(map(file.read_row_group, range(file.num_row_groups)))


def test_parts_have_the_schema_metadata_and_values_of_the_input(path, cli):
    assert cli("split", path, "--out", path.parent / "parts").exit_code == 0
    expected, ids = read_table(path), []
    for name in "train", "test":
        part = read_table(path.parent / "parts" / f"{name}.parquet")
        assert part.schema.equals(expected.schema, check_metadata=True)
        ids += part["id"].to_pylist()
        assert part.to_pylist() == [expected.to_pylist()[i] for i in part["id"].to_pylist()]
    assert sorted(ids) == list(range(ROW_COUNT))


def test_a_fold_column_is_appended_to_the_schema(path, cli):
    assert cli("split", path, "--folds", 3, "--out", path.parent / "parts").exit_code == 0
    result, expected = read_table(path.parent / "parts/folds.parquet"), read_table(path)
    assert result.drop_columns("fold").equals(expected, check_metadata=True)
    assert set(result["fold"].to_pylist()) == {0, 1, 2}


@pytest.mark.filterwarnings("ignore:The largest group")
def test_read_and_split_keep_the_types(path):
    expected, frame = read_table(path), heldout.read(path)
    result = pa.Table.from_pandas(frame)
    for name in expected.column_names:
        assert result[name].to_pylist() == expected[name].to_pylist(), name
        # pandas has one string type.
        assert result[name].type == expected[name].type or "string" in name, name
    assert frame[str(ORDERED)].cat.categories.tolist() == ["low", "high"]
    assert frame[str(ORDERED)].cat.ordered
    train, test = heldout.split(path)
    assert train.dtypes.equals(frame.dtypes)
    # pandas itself cannot select rows of string and binary views.
    frame = frame.loc[:, ~frame.columns.str.contains("string_view|binary_view")]
    assert test["id"].tolist() == heldout.split(frame)[1]["id"].tolist()


@pytest.mark.filterwarnings("ignore:The largest group")
def test_split_of_an_arrow_table_keeps_the_schema_and_values(path):
    expected = read_table(path)
    for part in heldout.split(expected):
        assert part.schema.equals(expected.schema, check_metadata=True)
        assert part.to_pylist() == [expected.to_pylist()[i] for i in part["id"].to_pylist()]


def test_read_restores_pandas_dtypes_and_a_named_index_as_a_column(tmp_path):
    expected = pd.DataFrame(
        {"month": pd.period_range("2024-01", periods=3, freq="M"), "key": [5, 3, 9]}
    )
    expected.set_index("key").to_parquet(tmp_path / "data.parquet")
    pd.testing.assert_frame_equal(heldout.read(tmp_path / "data.parquet"), expected)


def test_partition_columns_and_differing_schemas_are_merged(tmp_path):
    for year, columns in (2023, {"a": pa.array([1], pa.int8())}), (2024, {"a": [300], "b": ["x"]}):
        (tmp_path / f"year={year}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"year={year}/part.parquet")
    assert pa.table(heldout.read(tmp_path)).to_pydict() == {
        "a": [1, 300], "b": [None, "x"], "year": [2023, 2024]
    }  # fmt: skip
