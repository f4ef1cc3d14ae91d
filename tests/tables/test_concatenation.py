from datetime import datetime

import numpy as np
import pytest

from heldout.core.errors import HeldoutError
from heldout.tables.concatenation import concatenate_tables
from heldout.tables.loading import open_table
from heldout.tables.table import PART, ROW
from tests.tables.helpers import get_values, open_content

LARGE_INTEGER = 2**53 + 1
FEBRUARY = datetime(2024, 2, 1)


def concatenate(train, test, optional=()):
    first = open_table({name: np.array(values) for name, values in train.items()})
    arrays = {name: np.array(values) for name, values in test.items()}
    return concatenate_tables(first, open_table(arrays, engine=first.engine), optional)


def test_columns_match_by_name_and_row_indices_continue():
    both = concatenate({"Id": [1, 2], "y": [0, 1]}, {"note": ["x"], " id": [3]}, ["Y", "note"])
    assert get_values(both) == {"Id": [1, 2, 3], "y": [0, 1, None], "note": [None, None, "x"]}
    assert both.engine.fetch_rows(both.frame.sort(ROW).select(PART)) == [(0,), (0,), (1,)]


def test_mismatched_columns_raise():
    with pytest.raises(
        HeldoutError, match="training table has 'b', and only the test table has 'c'"
    ):
        concatenate({"a": [1], "b": [1]}, {"a": [1], "c": [1]})


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([7], [7.0], [7, 7]),
        ([7], [7.5], [7, 7.5]),
        ([7], ["7"], [7, 7]),
        ([LARGE_INTEGER], [7.0, np.nan], [LARGE_INTEGER, 7, None]),
        ([LARGE_INTEGER], [str(LARGE_INTEGER)], [LARGE_INTEGER, LARGE_INTEGER]),
        ([7.0, 12345.0], ["007", "120"], ["007", "12345", "007", "120"]),
        ([7], ["07", "0012"], ["7", "7", "12"]),
        ([7], ["7.0", "A1"], ["7", "7", "A1"]),
        ([True], [1], [1, 1]),
        ([True], ["TRUE"], [True, True]),
        ([np.nan], ["x"], [None, "x"]),
        ([np.nan], ["2024-02-01"], [None, FEBRUARY]),
        ([np.datetime64("2024-02-01")], ["1 Feb 2024"], [FEBRUARY, FEBRUARY]),
        (["13/02/2024"], ["01/02/2024"], [datetime(2024, 2, 13), FEBRUARY]),
        (["02/13/2024"], ["02/01/2024"], [datetime(2024, 2, 13), FEBRUARY]),
    ],
)
def test_type_unification_is_symmetric(first, second, expected):
    assert get_values(concatenate({"x": first}, {"x": second}))["x"] == expected
    swapped = expected[len(first) :] + expected[: len(first)]
    assert get_values(concatenate({"x": second}, {"x": first}))["x"] == swapped


def test_dates_that_are_ambiguous_in_both_tables():
    assert concatenate({"x": ["01/02/2024"]}, {"x": ["01/03/2024"]}).ambiguous_dates == ("x",)
    with pytest.raises(HeldoutError, match="--date-format"):
        concatenate({"x": ["2024-02-01"]}, {"x": ["01/03/2024"]})


def test_files_are_compared_as_written_where_one_is_text(tmp_path):
    train = open_content(tmp_path / "a.csv", "x,day,n\n1.50,31/01/2024,1\nNA,01/02/2024,2\n")
    test = open_content(
        tmp_path / "b.csv", "x,day,n\n1.50,31/01/2024,3\nlow,never,4\n", train.engine
    )
    result = get_values(concatenate_tables(train, test))
    assert result["x"] == ["1.50", "NA", "1.50", "low"]
    assert result["day"][0] == result["day"][2]


def test_number_format_is_inferred_from_the_other_file(tmp_path):
    train = open_content(tmp_path / "a.csv", "x;n\n1.234;1\n12,5;2\n")
    test = open_content(tmp_path / "b.csv", "x;n\n1.234;1\n", train.engine)
    assert get_values(concatenate_tables(train, test))["x"] == [1234, 12.5, 1234]


def test_single_precision_matches_the_same_numbers_in_a_text_file(tmp_path):
    train = open_table({"x": np.array([0.1], np.float32)})
    test = open_content(tmp_path / "b.csv", "x\n0.1\n", train.engine)
    first, second = get_values(concatenate_tables(train, test))["x"]
    assert first == second


def test_spaces_around_text_do_not_depend_on_the_format(tmp_path):
    train = open_table({"x": np.array([" a", ""]), "n": np.array([1, 2])})
    test = open_content(tmp_path / "b.csv", "x,n\n a,1\n,2\n", train.engine)
    assert get_values(concatenate_tables(train, test))["x"] == ["a", None, "a", None]
