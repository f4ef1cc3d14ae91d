from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from heldout.core.errors import HeldoutError
from heldout.tables.inference.time_column import parse_time_column
from heldout.tables.loading import ReadOptions, open_table
from tests.tables.helpers import get_values, open_content

DAY, TIMESTAMP = datetime(2024, 1, 31), datetime(2024, 1, 31, 15, 4, 5)
PARSED_DATES = {
    "2024-01-31": DAY,
    "2024/1/31": DAY,
    "31/01/2024": DAY,
    "1/31/24": DAY,
    "31.01.2024": DAY,
    "31-Jan-24": DAY,
    "31JAN2024": DAY,
    "January 31, 2024": DAY,
    "Wednesday, 31 January 2024": DAY,
    "2024-01": datetime(2024, 1, 1),
    "2024Q3": datetime(2024, 7, 1),
    "2023-Q4": datetime(2023, 10, 1),
    "2021-W05": datetime(2021, 2, 1),
    "Jan 2024": datetime(2024, 1, 1),
    "2024-01-31 15:04": datetime(2024, 1, 31, 15, 4),
    "2024-01-31T15:04:05.000Z": TIMESTAMP,
    "2024-01-31 15:04:05 UTC": TIMESTAMP,
    "2024-01-31T20:34:05+05:30": TIMESTAMP,
    "2024-01-31T16:04:05+0100": TIMESTAMP,
    "2024-01-31T16:04+01:00": datetime(2024, 1, 31, 15, 4),
    "1/31/2024 3:04:05 PM": TIMESTAMP,
    "31/01/2024 15:04:05.25": TIMESTAMP.replace(microsecond=250_000),
    "31/Jan/2024:10:04:05 -0500": TIMESTAMP,
    "Wed, 31 Jan 2024 15:04:05 GMT": TIMESTAMP,
}


def make_column(*values):
    return {"t": np.array(values)}


def test_common_date_formats_are_parsed(engine):
    table = open_table({text: np.array([text]) for text in PARSED_DATES}, engine=engine)
    assert get_values(table) == {text: [time] for text, time in PARSED_DATES.items()}


def test_ambiguous_dates_require_a_format():
    table = open_table(make_column("01/02/2024", "03/02/2024"))
    assert (get_values(table)["t"][0], table.ambiguous_dates) == ("01/02/2024", ("t",))
    with pytest.raises(HeldoutError, match=r"'03/02/2024'.*--date-format '%d/%m/%Y' or"):
        parse_time_column(table, "t")
    options = ReadOptions(date_format="%m/%d/%Y")
    for settled in (
        parse_time_column(table, "T ", options),
        open_table(make_column("01/02/2024"), options),
    ):
        assert (get_values(settled)["t"][0], settled.ambiguous_dates) == (datetime(2024, 1, 2), ())


def test_date_order_is_inferred_from_another_column_or_dots(tmp_path):
    table = open_content(tmp_path / "a.csv", "a,b\n01/02/2024,01/13/2024\n")
    assert get_values(table)["a"] == [datetime(2024, 1, 2)]
    assert get_values(open_table(make_column("01.02.2024")))["t"] == [datetime(2024, 2, 1)]


def test_numeric_times_are_parsed_only_with_a_matching_format(engine):
    table = open_table(make_column(20240131), engine=engine)
    assert get_values(parse_time_column(table, "t"))["t"] == [20240131]
    assert get_values(parse_time_column(table, "t", ReadOptions(date_format="%d/%m/%Y")))["t"] == [
        20240131
    ]
    assert get_values(parse_time_column(table, "t", ReadOptions(date_format="%Y%m%d")))["t"] == [
        DAY
    ]
    assert get_values(parse_time_column(open_table(make_column("9", "10"), engine=engine), "t"))[
        "t"
    ] == [
        9,
        10,
    ]


@pytest.mark.parametrize(
    ("values", "date_format", "message"),
    [
        (["2024-01-31", "soon"], None, "holds 'soon'.*--date-format"),
        (["13/01/2024", "01/13/2024"], None, "mixes day-first"),
        (["31|01|2024", "soon"], "%d|%m|%Y", "holds 'soon', which does not fit"),
        (["31|01|2024"], "dd|mm|yyyy", "--date-format"),
        (["31|01|2024"], "%Q", "--date-format"),
    ],
)
def test_unparsable_time_raises(values, date_format, message):
    with pytest.raises(HeldoutError, match=message):
        parse_time_column(
            open_table(make_column(*values)), "t", ReadOptions(date_format=date_format)
        )


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_zoned_timestamps_of_every_unit_are_converted_to_utc(unit):
    times = pd.to_datetime(["2024-01-31 16:04:05"]).tz_localize("Europe/Paris").as_unit(unit)
    assert get_values(open_table(pd.DataFrame({"t": times}))) == {"t": [TIMESTAMP]}


@pytest.mark.parametrize("date_format", [None, "%d/%m/%y"])
@pytest.mark.parametrize("leading_rows", [1, 1500])
def test_an_ambiguous_century_is_refused(tmp_path, date_format, leading_rows):
    text = "n,t\n" + "1,31/01/99\n" * leading_rows + "2,31/01/68\n"
    table = open_content(tmp_path / "a.csv", text, date_format=date_format)
    assert table.ambiguous_dates == ("t",)
    with pytest.raises(HeldoutError, match=r"century .*'31/01/68'.*'%d/%m/%y\{19\d\d\}'"):
        parse_time_column(table, "t", ReadOptions(date_format=date_format))


@pytest.mark.parametrize(
    ("start", "years"),
    [(1930, [1960, 1999, 2005]), (1900, [1960, 1999, 1905]), (2000, [2060, 2099, 2005])],
)
def test_the_date_format_states_the_century(engine, start, years):
    options = ReadOptions(date_format=f"%d/%m/%y{{{start}}}")
    data = make_column("31/01/60", "31/01/99", "31/01/05")
    for table in open_table(data, options, engine), open_table(data, engine=engine):
        assert get_values(parse_time_column(table, "t", options))["t"] == [
            datetime(y, 1, 31) for y in years
        ]
