"""Tables that have a plausible reading which is wrong."""

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.reading.swaps import find_swapped_row

DAYS = pd.date_range("2023-03-01", periods=200)


def frame_at(times, **columns):
    return pd.DataFrame({"date": times, **columns, "y": np.sin(np.arange(len(times))).round(4)})


def swapped(times):
    return pd.DatetimeIndex(
        [time.replace(day=time.month, month=time.day) if time.day <= 12 else time for time in times]
    )


@pytest.mark.parametrize(
    "times",
    [
        swapped(DAYS),
        swapped(DAYS)[::-1],
        swapped(DAYS).sort_values(),
        swapped(DAYS[:25]),
        swapped(pd.date_range("2022", periods=730)),  # whole years, which leave no gap
        swapped(pd.bdate_range("2022-03-01", periods=400)),
        swapped(pd.date_range("2022-02-04", periods=100, freq="7D")),
        swapped(pd.date_range("2023-03-01", periods=2000, freq="h")),
        DAYS[:150].append(swapped(DAYS[150:])),
    ],
)
def test_day_and_month_swapped_on_some_rows_are_refused(read, times):
    with pytest.raises(InputError, match=r"Row \d+ has .* day and month exchanged"):
        read(frame_at(times).to_csv(index=False))


def test_dates_that_look_swapped_are_read_on_request(read):
    text = frame_at(swapped(DAYS)).to_csv(index=False)
    assert len(read(text, date_format="%Y-%m-%d").times) == 341


def test_true_dates_in_any_order_are_not_taken_for_swapped():
    random = np.random.default_rng(0)
    for _ in range(500):
        step, length = random.choice([1, 7, 14, 30]), random.integers(2, 400)
        days = 19_000 + random.integers(365) + step * np.arange(length)
        series = [days[random.random(length) < random.uniform(0.05, 2)] for _ in range(3)]
        rows = np.concatenate([days[:1], *series]) * 86_400_000_000
        for order in (rows, rows[::-1], np.sort(rows), random.permutation(rows)):
            assert find_swapped_row(order) is None


def test_series_that_never_share_a_time_are_told_apart_by_a_named_column():
    times = pd.date_range("2024", periods=90, freq="20min")
    table = read_table(frame_at(times, room=["attic", "garage", "kitchen"] * 30))
    assert (table.ids, table.frequency.alias) == (("attic", "garage", "kitchen"), "h")


@pytest.mark.parametrize(
    ("times", "header", "cells"),
    [
        (pd.date_range("2021", periods=36, freq="MS"), "year,month_num", "{:%Y,%m}".format),
        (pd.date_range("2021", periods=36, freq="MS"), "Year,Period", "{:%Y,M%m}".format),
        (
            pd.date_range("2024", periods=480, freq="30min"),
            "date,settlement_period",
            lambda time: f"{time:%F},{1 + 2 * time.hour + time.minute // 30}",
        ),
    ],
)
def test_a_part_of_the_time_is_not_taken_for_an_id(read, times, header, cells):
    text = "\n".join([f"{header},y", *(f"{cells(t)},{row % 7}.5" for row, t in enumerate(times))])
    with pytest.raises(InputError, match=r"--time .* --id"):
        read(text)
    assert list(read(text, time=header).times) == list(times)


def test_months_along_the_header_are_refused():
    months = pd.date_range("2024", periods=12, freq="MS").strftime("%b")
    frame = pd.DataFrame(np.arange(60.0).reshape(5, 12) / 7, columns=months)
    with pytest.raises(InputError, match="along the header"):
        read_table(frame.assign(Year=range(2019, 2024)))


def test_joined_exports_with_columns_in_another_order_are_refused(read):
    frame = frame_at(DAYS, x=900.5)
    text = frame[:100].to_csv(index=False) + frame[100:][["date", "y", "x"]].to_csv(index=False)
    with pytest.raises(InputError, match="Row 102 repeats the header"):
        read(text)


@pytest.mark.parametrize("alias", ["D", "MS"])
def test_local_midnights_written_in_utc_keep_their_day(read, alias):
    times = pd.date_range("2023-03-01", periods=60, freq=alias, tz="Europe/London")
    table = read(frame_at(times.tz_convert("UTC")).to_csv(index=False))
    assert (list(table.times), table.frequency.alias) == (list(times), alias)


def test_a_mistyped_year_is_pointed_out():
    table = read_table(frame_at(DAYS[:-1].append(pd.DatetimeIndex(["2024-09-16"]))))
    assert "up to 2024-09-16" in table.notes[-1]


@pytest.mark.parametrize(("until", "last"), [("2023-04", "2023-04-30"), ("2023Q2", "2023-06-30")])
def test_until_takes_in_a_whole_period(until, last):
    assert read_table(frame_at(DAYS), TableOptions(until=until)).times[-1] == pd.Timestamp(last)


def test_the_flag_cannot_feed_a_model_another_frequency():
    hourly = TableOptions(freq="h")
    with pytest.raises(InputError, match="frequency is h, not --freq D"):
        read_table(frame_at(DAYS), TableOptions(freq="D"), variables=["y"], remembered=hourly)


def test_calendar_columns_are_not_forecast():
    weeks = DAYS.isocalendar().week.to_numpy(int)
    frame = frame_at(DAYS, weekday=DAYS.day_of_week + 1, week=weeks, doy=DAYS.day_of_year)
    assert read_table(frame).variables == ("y",)


def test_an_empty_column_cannot_be_asked_for():
    with pytest.raises(InputError, match="'z' is empty"):
        read_table(frame_at(DAYS, z=np.nan), keep=["z"])


@pytest.mark.parametrize("separator", [",", "\t"])
def test_points_that_may_mark_thousands_are_asked_about(read, separator):
    frame = pd.DataFrame({"date": DAYS[:4], "y": ["950", "1.020", "980", "1.100"]})
    text = frame.to_csv(index=False, sep=separator)
    with pytest.raises(InputError, match="--decimal"):
        read(text)
    trained = read(text, decimal=",").options
    assert read(text, remembered=trained).values[:, 0].tolist() == [950, 1020, 980, 1100]
