"""Made-up budget sheets, meter files and answers of web services."""

import json

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.errors import InputError

MONTHS = [*pd.date_range("2024", periods=12, freq="MS").strftime("%b")]
DATED_MONTHS = [f"{month} 2024" for month in MONTHS]
DAYS = [*pd.date_range("2024", periods=12).strftime("%Y-%m-%d")]
UNIX = [1_704_067_200 + 86_400 * day for day in range(12)]
VALUES = [day * day + 0.5 for day in range(12)]


def text(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def across(header, labels="ab"):
    """The values count up through the rows, from 0.5."""
    width = len(header) - 1
    values = np.arange(len(labels) * width).reshape(-1, width) + 0.5
    return text(header, *([label, *row] for label, row in zip(labels, values, strict=True)))


def span(table):
    return table.frequency.alias, str(table.times[0]).removesuffix(" 00:00:00"), len(table.times)


@pytest.mark.parametrize(
    ("times", "frequency", "first"),
    [
        ([202311, 202312, 202401, 202402], "MS", "2023-11-01"),
        (["11.2023", "12.2023", "01.2024", "02.2024"], "MS", "2023-11-01"),
        ([202411, 202412, 202413, 202414], "W-MON", "2024-03-11"),
        (["2010/11", "2011/12", "2012/13", "2013/14"], "YS-JAN", "2010-01-01"),
        (["FY21", "FY22", "FY23", "FY24"], "YS-JAN", "2021-01-01"),
        (["2021A", "2022 (b)", "2023 r", "2024E"], "YS-JAN", "2021-01-01"),
    ],
)
def test_spellings_along_the_header(read, times, frequency, first):
    table = read(across(["item", *times]))
    assert (table.variables, span(table)) == (("value",), (frequency, first, 8))


@pytest.mark.parametrize(
    ("above", "times", "expected"),
    [
        ([2024, "", "", ""], MONTHS[:4], ("MS", "2024-01-01")),
        ([2023, "", 2024, ""], ["W51", "W52", "W1", "W2"], ("W-MON", "2023-12-18")),
        ([1, 2, 3, 4], DAYS[:4], ("D", "2024-01-01")),
    ],
)
def test_a_row_above_the_times(read, above, times, expected):
    assert span(read(text(["", *above]) + across(["item", *times]))) == (*expected, 8)


def test_quarters_and_years_among_the_months_are_totals(read):
    table = read(across(["item", *DATED_MONTHS[:3], "Q1 2024", *DATED_MONTHS[3:], "FY2024"]))
    assert table.values[:5, 0].tolist() == [0.5, 1.5, 2.5, 4.5, 5.5]


def test_headings_and_copies_of_the_header_are_no_series(read):
    header = ["item", *DATED_MONTHS]
    assert read(across(header) + "Costs\n" + across(header, "cd")).ids == (*"abcd",)


def test_a_second_table_with_times_along_its_header(read):
    header = ["item", *DATED_MONTHS]
    table = read(across(header) + "\nRevenue\n" + across(header))
    assert table.ids == ("a", "b")
    assert "Left out a second table, which starts on row 6." in table.notes


def test_merged_labels(read):
    table = read(across(["region,item", *DAYS], ["N,a", ",b", "S,a", ",b"]))
    assert table.ids == ("N/a", "N/b", "S/a", "S/b")


def test_a_launch_date_describes_its_series(read):
    table = read(across(["item,launched", *DAYS], ["a,2020-01-05", "b,2021-07-09"]))
    assert (table.ids, span(table)) == (("a", "b"), ("D", "2024-01-01", 24))


def test_dated_rows_with_remarks_are_not_series(read):
    with pytest.raises(InputError, match="--header names"):
        read(across(["date,note", 2001, 2002, 2003, 2004], [f"{d},n{d[-2:]}" for d in DAYS]))


def test_eurostat_flags(read):
    table = read("unit,geo\\time\t2020 \t2021 \t2022 \t2023 \nPC,AT\t1.5 \t2.5 b\t: c\t4.5 ep\n")
    np.testing.assert_array_equal(table.values[:, 0], [1.5, 2.5, np.nan, 4.5])


@pytest.mark.parametrize(
    ("times", "flags", "first"),
    [
        ([f"{n // 2 % 24}:{n % 2 * 30:02}" for n in range(1, 49)], {}, "2024-01-01 00:30:00"),
        ([f"{n // 2:02}{n % 2 * 30:02}" for n in range(48)], {}, "2024-01-01"),
        ([f"hh_{n}" for n in range(48)], {}, "2024-01-01"),
        ([f"kWh_{n}" for n in range(1, 49)], {"header": "times"}, "2024-01-01"),
    ],
)
def test_half_hours_stay_in_order(read, times, flags, first):
    table = read(across(["date", *times], DAYS), **flags)
    assert span(table) == ("30min", first, 12 * 48)
    assert (np.diff(table.values[:, 0]) == 1).all()


@pytest.mark.parametrize("start", [0, 3])
def test_months_by_years_either_way_round(read, start):
    months, years = MONTHS[start:] + MONTHS[:start], [2021, 2022, 2023]
    frame = pd.DataFrame(np.arange(36).reshape(3, 12) + 0.5, years, months)
    for content in (frame.to_csv(index_label="Year"), frame.T.to_csv(index_label="Month")):
        table = read(content)
        assert span(table) == ("MS", f"2021-0{start + 1}-01", 36)
        assert (np.diff(table.values[:, 0]) == 1).all()


@pytest.mark.parametrize(
    ("header", "variables"),
    [
        ("Year,Month,Sales,,Cost\n,,web,shop,web\n", ("Sales (web)", "Sales (shop)", "Cost")),
        ("Year,Month,Sales,,\n,,web,shop,post\n", ("web", "shop", "post")),
    ],
)
def test_merged_cells_in_the_header(read, header, variables):
    table = read(header + text(*([2024, m, x, x + 1, x + 2] for m, x in enumerate(VALUES, 1))))
    assert (table.variables, table.frequency.alias) == (variables, "MS")


def test_years_of_13_periods_lead_to_flags_that_work(read):
    rows = ([year, n, year % 7 + n / 4] for year in (2021, 2022, 2023) for n in range(1, 14))
    content = text(["Fiscal Year", "Period", "Sales"], *rows)
    with pytest.raises(InputError, match="--time 'Fiscal Year,Period'"):
        read(content)
    with pytest.raises(InputError, match="--freq step"):
        read(content, time="Fiscal Year,Period")
    assert len(read(content, time="Fiscal Year,Period", freq="step").times) == 39


def records(**more):
    return [{"date": day, "v": value, **more} for day, value in zip(DAYS, VALUES, strict=True)]


PAIRS = [*zip(UNIX, VALUES, strict=True)]


@pytest.mark.parametrize(
    ("answer", "series"),
    [
        ({"result": [{"metric": {"host": each}, "values": PAIRS} for each in "ab"]}, 2),
        ({"labels": DAYS, "datasets": [{"label": each, "data": VALUES} for each in "ab"]}, 2),
        ({"timestamp": UNIX, "indicators": {"quote": [{"close": VALUES}]}}, 1),
        ({"a": records(), "b": records(), "status": "ok"}, 2),
        (records(tags=[{"name": each} for each in "abcde"]), 1),
        (
            [
                {"date": r["date"], "by": [{"store": s, "v": r["v"]} for s in "ab"]}
                for r in records()
            ],
            2,
        ),
        ({"columns": [{"name": "time"}, {"name": "v"}], "rows": PAIRS}, 1),
    ],
)
def test_answers_of_web_services(read, answer, series):
    table = read(json.dumps(answer))
    assert (table.frequency.alias, table.values.ravel().tolist()) == ("D", VALUES * series)
