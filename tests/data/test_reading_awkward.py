"""Made-up files in untidy shapes. Each stands for a kind."""

import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from cvaformer.data.errors import InputError, TooLargeTableError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.sources import Limits, Upload

FILES = Path(__file__).parent / "awkward"
PLAIN = pd.read_csv(FILES / "plain.csv", parse_dates=["ds"])


def awkward(name, **flags):
    return read_table(FILES / name, TableOptions(**flags))


def value(table, time, variable=None, series=0):
    rows = slice(*table.bounds[series : series + 2])
    column = table.values[rows, table.variables.index(variable) if variable else 0]
    return pd.Series(column, table.times[rows])[time]


def following(table, count):
    times = table.frequency.shift(table.times[-1:], np.arange(1, count + 1))
    return [str(time).removesuffix(" 00:00:00") for time in times]


@pytest.mark.parametrize(
    ("name", "shape", "frequency", "time", "first"),
    [
        ("half_hour_code.csv", (672, 1), "30min", "2024-04-10 00:00", 518.9),
        ("day_by_half_hours.csv", (1440, 1), "30min", "2024-03-01 00:30", 0.748),
        ("fiscal_445.csv", (60, 1), "4-4-5W@2019-02-03", "2019-03-31", 4948.22),
        ("shop_hours.csv", (560, 1), "h 07:00-17:00", "2024-01-01 07:00", 201.73),
        ("sunday_to_thursday.csv", (200, 1), "D SUN-THU", "2024-01-07", 495.52),
        ("monthly_then_yearly.csv", (72, 2), "MS", "2015-01-01", -1.18),
        ("declining_units.csv", (200, 1), "D", "2024-01-01", 1007),
        ("data_on_third_sheet.xlsx", (72, 3), "MS", "2015-01-01", 6.5),
        ("sunday_weeks_53.csv", (130, 1), "W-SUN", "2014-12-28", 303),
        ("week_ranges.csv", (40, 1), "W-MON", "2024-01-01", 98.7),
        ("twice_monthly.csv", (72, 1), "M-1-15", "2021-01-01", 896.66),
        ("scaled_units.csv", (60, 2), "15s", "2024-03-05 10:00:15", 1.27 * 1024),
        ("records.json", (60, 1), "D", "2024-01-01", 100.92),
        ("plain.csv", (60, 2), "D", "2024-01-01", 10),
        ("report_blocks.csv", (28, 1), "step", 0, 34),
        ("stray_other_sheet.xlsx", (60, 1), "D", "2024-01-01", 100),
    ],
)
def test_one_series_is_read_with_no_flag_and_again_from_memory(name, shape, frequency, time, first):
    table = awkward(name)
    assert (table.values.shape, table.frequency.alias) == (shape, frequency)
    assert value(table, time) == pytest.approx(first)
    assert not np.isnan(table.values).any()
    again = read_table(FILES / name, variables=table.variables, remembered=table.options)
    assert again.times.equals(table.times)
    np.testing.assert_array_equal(again.values, table.values)


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("fiscal_445.csv", ["2024-01-28", "2024-02-25", "2024-03-24"]),
        ("shop_hours.csv", ["2024-02-26 07:00:00", "2024-02-26 08:00:00"]),
        ("sunday_to_thursday.csv", [f"2024-10-{day}" for day in (13, 14, 15, 16, 17, 20)]),
        ("twice_monthly.csv", ["2024-01-01", "2024-01-15", "2024-02-01"]),
    ],
)
def test_the_steps_that_follow(name, times):
    assert following(awkward(name), len(times)) == times


@pytest.mark.parametrize(
    ("name", "message", "advice", "rows", "total"),
    [
        ("dup_lines.csv", "--aggregate sum", {"aggregate": "sum"}, 5, 10),
        (
            "late_hourly_job.csv",
            "--freq h --aggregate",
            {"freq": "h", "aggregate": "mean"},
            200,
            3381,
        ),
        ("chinese_gbk.csv", "--encoding, such as gbk", {"encoding": "gbk"}, 40, 2714),
        ("weekly_bursts_1s.csv", "mostly gaps.*--freq step", {"freq": "step"}, 1300, 26650),
    ],
)
def test_a_refusal_gives_advice_that_works(name, message, advice, rows, total):
    with pytest.raises(InputError, match=message):
        awkward(name)
    table = awkward(name, **advice)
    assert (len(table.values), table.values[:, 0].sum()) == (rows, total)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("day_records.csv", "mixes kinds of record"),
        ("stray_Z1048576.xlsx", "stray value in Z1048576"),
    ],
)
def test_a_refusal_names_the_cause(name, message):
    with pytest.raises(InputError, match=message):
        awkward(name)


def test_a_header_of_fields_and_tickers_names_each_variable_by_both():
    table = awkward("ticker_header.csv")
    assert (table.values.shape, value(table, "2024-01-01", "Close (BBB)")) == ((120, 10), 902.69)
    with pytest.raises(InputError, match=r"no column 'Close \(AAA\)'"):
        read_table(FILES / "ticker_header_other.csv", variables=["Close (AAA)"])


def test_times_along_the_header():
    years, weeks = awkward("years_across_with_preamble.csv"), awkward("weeks_across.csv")
    assert (years.ids, value(years, "1991-01-01", series=2)) == (
        ("Land A", "Land B", "Land C"),
        3010,
    )
    assert (len(weeks.ids), len(weeks.values), value(weeks, 1)) == (12, 12 * 52, 19)


MONTHS = pd.date_range("2022-11-01", periods=16, freq="MS")
SOLD = np.arange(32).reshape(2, 16) * 7 % 23 + 0.5


@pytest.mark.parametrize(
    "header",
    [
        ["item," + ",".join(MONTHS.strftime(spelling))]
        for spelling in ("%Y-%m-%d", "%Y-%m", "%b %Y", "%b-%y", "%m/%d/%Y", "%YM%m")
    ]
    + [[",2022,,2023" + "," * 12 + "2024,", "item," + ",".join(MONTHS.strftime("%b"))]],
)
@pytest.mark.parametrize("total", ["", ",Total"])
def test_months_along_the_header(read, header, total):
    rows = [
        ",".join([name, *map(str, sold), *["99"] * bool(total)])
        for name, sold in zip("ab", SOLD, strict=True)
    ]
    table = read(
        "\n".join([*(line + "," * bool(total) for line in header[:-1]), header[-1] + total, *rows])
    )
    assert (table.ids, list(table.times[:16])) == (("a", "b"), list(MONTHS))
    np.testing.assert_array_equal(table.values[:, 0], SOLD.ravel())


def test_several_measures_under_each_month(read):
    top = "," + ",".join(f"{month:%b %Y}," for month in MONTHS)
    table = read(
        "\n".join([top, "item" + ",units,price" * 16, "a," + ",".join(map(str, SOLD.T.ravel()))])
    )
    assert table.variables == ("units", "price")
    np.testing.assert_array_equal(table.values, SOLD.T)


def test_numbered_columns_beside_dates_are_asked_about():
    frame = pd.DataFrame(np.arange(240.0).reshape(10, 24) / 7, PLAIN["ds"][:10], range(1, 25))
    with pytest.raises(InputError, match=r"--header times.*--header names"):
        read_table(frame)
    assert read_table(frame, TableOptions(header="times")).values.shape == (240, 1)
    assert read_table(frame, TableOptions(header="names")).values.shape == (10, 24)


def test_a_sheet_can_be_chosen():
    assert "--sheet" in awkward("data_on_third_sheet.xlsx").notes[-1]
    assert len(awkward("data_on_third_sheet.xlsx", sheet="sheet 1").values) == 72
    with pytest.raises(InputError, match="The sheets are 'Summary'"):
        awkward("data_on_third_sheet.xlsx", sheet="Data")


def test_a_later_table_is_read_in_the_unit_and_the_weeks_of_the_first(read):
    units, weeks = awkward("scaled_units.csv").options, awkward("sunday_weeks_53.csv").options
    later = read("Time,Used\n2024-03-06 10:00:00,2 GiB\n", variables=["Used"], remembered=units)
    assert later.values[0, 0] == 2048
    later = read("YEAR,WEEK,cases\n2016,26,5\n", variables=["cases"], remembered=weeks)
    assert later.times[0] == pd.Timestamp("2016-06-26")


DATED = PLAIN.assign(ds=PLAIN["ds"].astype(str))


@pytest.mark.parametrize(
    "source",
    [
        pl.from_pandas(PLAIN),
        pl.read_csv(FILES / "plain.csv", try_parse_dates=True),
        pa.table(PLAIN),
        PLAIN.assign(promo=pd.arrays.SparseArray(PLAIN["promo"])),
        *(
            Upload(DATED.to_json(orient=way).encode())
            for way in ("records", "columns", "split", "table", "index")
        ),
        *(
            Upload(DATED.set_index("ds").to_json(orient=way).encode())
            for way in ("columns", "index")
        ),
        Upload(DATED.to_json(orient="records", lines=True).encode()),
        Upload(
            json.dumps({"units": {"y": "kg"}, "daily": DATED.to_dict("list")}, indent=1).encode()
        ),
        Upload(gzip.compress(PLAIN.to_parquet())),
    ],
)
def test_other_kinds_of_frame_and_file(source):
    table = read_table(source)
    assert (table.variables, list(table.times)) == (("y", "promo"), list(PLAIN["ds"]))
    np.testing.assert_array_equal(table.values, PLAIN[["y", "promo"]])


def test_json_with_one_list_for_each_series():
    series = [{"name": name, "points": DATED[["ds", "y"]].to_dict("records")} for name in "ab"]
    assert read_table(Upload(json.dumps({"data": series}).encode())).ids == ("a", "b")


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (
            Upload(gzip.compress(b"1,2\n" * 2**22) * 64, Limits(unpacked_bytes=2**22)),
            {},
            "unpacks to over 4 MiB",
        ),
        (Upload(PLAIN.to_parquet(), Limits(cells=100)), {}, "180 cells"),
        (Upload(PLAIN.to_csv().encode(), Limits(cells=100)), {}, "244 cells"),
        (FILES / "weekly_bursts_1s.csv", {"absent": "missing"}, "156,643,205 steps"),
        (FILES / "weekly_bursts_1s.csv", {"aggregate": "sum", "freq": "s"}, "156,643,205 steps"),
    ],
)
def test_limits_are_checked_before_memory_is_spent(source, flags, message):
    tracemalloc.start()
    with pytest.raises(TooLargeTableError, match=message):
        read_table(source, TableOptions(**flags))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_weekdays_are_not_taken_for_variables():
    weeks = pd.date_range("2024-01-01", periods=9, freq="7D")
    frame = pd.DataFrame(
        np.arange(45).reshape(9, 5) / 7, weeks, ["Mon", "Tue", "Wed", "Thu", "Fri"]
    )
    with pytest.raises(InputError, match="which are times"):
        read_table(frame)


def test_what_is_left_of_a_filtered_table_is_no_variable(tmp_path):
    keys = [pd.date_range("2025-01-01", periods=30), range(300)]
    rows = pd.MultiIndex.from_product(keys, names=["date", "store"]).to_frame(index=False)
    rows["sold"] = np.random.default_rng(0).normal(50, 3, len(rows))
    one = rows[rows["store"] == 7]
    one.to_csv(tmp_path / "one.csv")

    for source in (one, one.sample(frac=1, random_state=0), tmp_path / "one.csv"):
        table = read_table(source)
        assert ([*table.variables], [*table.ids]) == (["sold"], ["7"])
