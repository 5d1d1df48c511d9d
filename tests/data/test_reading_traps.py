"""Tables that have a plausible reading which is wrong."""

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.reading.checks.suspicions import find_swapped_row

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
            "date,block",
            lambda time: f"{time:%F},{1 + 2 * time.hour + time.minute // 30}",
        ),
    ],
)
def test_a_part_of_the_time_is_not_taken_for_an_id(read, times, header, cells):
    text = "\n".join([f"{header},y", *(f"{cells(t)},{row % 7}.5" for row, t in enumerate(times))])
    with pytest.raises(InputError, match=r"--time .* --id"):
        read(text)
    assert list(read(text, time=header).times) == list(times)


def test_months_along_the_header_need_their_year():
    months = pd.date_range("2024", periods=12, freq="MS").strftime("%b")
    frame = pd.DataFrame(np.arange(60.0).reshape(5, 12) / 7, columns=months)
    table = read_table(frame.assign(Year=range(2019, 2024)))
    assert (table.times[13], table.values[13, 0]) == (pd.Timestamp("2020-02"), 13 / 7)
    with pytest.raises(InputError, match="which year"):
        read_table(frame)


def test_joined_exports_with_columns_in_another_order_are_refused(read):
    frame = frame_at(DAYS, x=900.5)
    text = frame[:100].to_csv(index=False) + frame[100:][["date", "y", "x"]].to_csv(index=False)
    with pytest.raises(InputError, match=r"Row 102 is a header .* in another order"):
        read(text)


@pytest.mark.parametrize("alias", ["D", "MS"])
def test_local_midnights_written_in_utc_keep_their_day(read, alias):
    times = pd.date_range("2023-03-01", periods=60, freq=alias, tz="Europe/London")
    table = read(frame_at(times.tz_convert("UTC")).to_csv(index=False))
    assert (list(table.times), table.frequency.alias) == (list(times), alias)


@pytest.mark.parametrize("typo", ["2024-09-16", "2022-06-01"])
def test_a_mistyped_year_is_refused(typo):
    with pytest.raises(InputError, match=f"{typo} is .* away"):
        read_table(frame_at(DAYS[:-1].append(pd.DatetimeIndex([typo]))))


def test_a_series_may_come_back_after_a_long_pause():
    times = pd.date_range("2023-03-01", periods=600)
    back = frame_at(DAYS.append(times[-1:]), id="b")
    assert read_table(pd.concat([frame_at(times, id="a"), back])).bounds.tolist() == [0, 600, 1200]
    assert "up to 2024-10-19" in read_table(frame_at(DAYS.append(times[-2:]))).notes[-1]


def test_two_digit_years_that_wrap_around_are_refused(read):
    months = pd.date_range("1925", periods=1100, freq="MS")
    with pytest.raises(InputError, match="both 1940 and 2039"):
        read(frame_at(months.strftime("%d-%b-%y")).to_csv(index=False))
    century = pd.date_range("1940", "2039-12", freq="MS")
    assert list(read(frame_at(century).to_csv(index=False)).times) == list(century)


@pytest.mark.parametrize("cell", ["", "########"])
def test_a_row_of_values_with_no_time_is_not_taken_for_a_total(read, cell):
    dates = DAYS.strftime("%F").tolist()
    dates[40] = cell
    with pytest.raises(InputError, match="Row 42 has"):
        read(frame_at(dates).to_csv(index=False))
    dates[40] = "Subtotal"
    assert np.isnan(read(frame_at([*dates, cell]).to_csv(index=False)).values).sum() == 1


def test_tables_below_or_beside_each_other_are_refused(read):
    frame = frame_at(DAYS)
    costs = frame[100:].rename(columns={"y": "costs"})
    with pytest.raises(InputError, match="Row 102 is a header with other columns"):
        read(frame[:100].to_csv(index=False) + costs.to_csv(index=False))
    with pytest.raises(InputError, match="side by side"):
        read(pd.concat([frame[:100], costs.reset_index(drop=True)], axis=1).to_csv(index=False))
    assert read(pd.concat([frame, frame], axis=1).to_csv(index=False)).variables == ("y", "y (2)")


@pytest.mark.parametrize(
    ("name", "low", "high", "ids"), [("HR", 55, 99, 1), ("hour", 4, 10, 1), ("time", 5, 90, 3)]
)
def test_a_reading_is_not_taken_for_the_hour(name, low, high, ids):
    readings = np.random.default_rng(0).integers(low, high, ids * len(DAYS))
    frame = frame_at(DAYS.repeat(ids), id=list("abc"[:ids]) * len(DAYS), **{name: readings})
    assert read_table(frame).variables == (name, "y")


def test_min_beside_max_is_not_the_minute():
    hours = pd.date_range("2024", periods=96, freq="h")
    frame = frame_at(hours.normalize(), hour=hours.hour, min=np.arange(96) % 7, max=9.5)
    assert read_table(frame).variables == ("min", "max", "y")


def test_days_with_no_year_are_not_taken_for_series():
    with pytest.raises(InputError, match="'day' tells apart"):
        read_table(frame_at(DAYS, month=DAYS.month, day=DAYS.day).drop(columns="date"))


def test_a_day_of_25_hours_is_named():
    hours = pd.date_range("2024-10-26", periods=73, freq="h", tz="Europe/Madrid")
    numbers = [*range(1, 25), *range(1, 26), *range(1, 25)]
    with pytest.raises(InputError, match="25 hours a day"):
        read_table(frame_at(hours.strftime("%F"), hour=numbers))


def test_one_gap_among_many_does_not_show_a_zone():
    hours = pd.date_range("2024-03-25", periods=400, freq="h")
    assert read_table(frame_at(hours[hours.hour != 2])).times.tz is None


def test_a_month_to_date_row_is_not_taken_for_the_whole_month():
    months = pd.date_range("2021", periods=36, freq="ME")
    table = read_table(frame_at(months.append(pd.DatetimeIndex(["2024-01-12"]))))
    assert list(table.times) == list(months)
    assert "2024-01-12" in table.notes[0]


@pytest.mark.parametrize("until", ["April 2023", "2023-W15"])
def test_until_does_not_cut_a_period_at_its_first_day(until):
    with pytest.raises(InputError, match="Cannot read --until"):
        read_table(frame_at(DAYS), TableOptions(until=until))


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


@pytest.mark.parametrize(("usual", "once"), [("640", "1.020"), ("12.345", "95")])
def test_one_number_across_a_thousand_is_enough_to_ask(read, usual, once):
    frame = pd.DataFrame({"date": DAYS, "y": usual})
    assert read(frame.to_csv(index=False)).values[0, 0] == float(usual)
    frame.loc[27, "y"] = once
    with pytest.raises(InputError, match="--decimal"):
        read(frame.to_csv(index=False))


def noted_rows(*extra, notes=""):
    rows = [f"{day:%F},{notes},{10 + day.day % 7}" for day in DAYS[:30]]
    return "\n".join(["date,note,y", *rows, *extra])


@pytest.mark.parametrize("day", ["2023-03-30", "2023-03-31"])
@pytest.mark.parametrize(
    "totals", [["Total,387"], ["Grand total:,999"], ["Total sales,387"], ["Sum,387", "Mean,12.9"]]
)
def test_a_total_with_a_date_is_left_out(read, day, totals):
    table = read(noted_rows(*(f"{day},{total}" for total in totals)))
    np.testing.assert_array_equal(table.values, read(noted_rows()).values)
    assert "row 32" in table.notes[0]


def test_dated_totals_of_each_series_are_left_out(read):
    rows = ["date,store,note,y"]
    for store in "ab":
        rows += [f"{day:%F},{store},,2.5" for day in DAYS[:30]] + [f"2023-03-31,{store},Total,75"]
    assert read("\n".join(rows)).values.tolist() == [[2.5]] * 60


@pytest.mark.parametrize("remark", ["total outage", "above average", "average"])
def test_a_remark_on_the_last_row_is_not_a_total(read, remark):
    assert read(noted_rows(f"2023-03-31,{remark},3", notes="good")).values[-1] == 3


@pytest.mark.parametrize("days", [1, 30])
def test_a_series_named_total_stays(read, days):
    sales = {"a": 1.5, "b": 2.5, "Total": 4}
    rows = [f"{day:%F},{store},{y}" for day in DAYS[:days] for store, y in sales.items()]
    assert read("\n".join(["date,store,y", *rows]), freq="D").ids == ("Total", "a", "b")


@pytest.mark.parametrize(("name", "first"), [("Temp", 290), ("airKelvin", 290), ("views", 290e3)])
def test_k_is_kelvin_only_in_a_temperature_and_is_noted(read, name, first):
    frame = pd.DataFrame({"date": DAYS[:9], name: [f"{290 + step % 4}K" for step in range(9)]})
    table = read(frame.to_csv(index=False))
    assert table.values[0, 0] == first
    assert f"Read the K in '{name}' as" in table.notes[0]


@pytest.mark.parametrize("spelling", ["%y-%b-%d", "%d-%b-%y"])
@pytest.mark.parametrize("freq", ["D", "B", "W", "MS", "ME"])
def test_the_grid_tells_the_year_from_the_day_beside_a_months_name(read, spelling, freq):
    times = pd.date_range("2022-01-05", periods=40, freq=freq)
    assert list(read(frame_at(times.strftime(spelling)).to_csv(index=False)).times) == list(times)


@pytest.mark.parametrize(
    ("start", "freq"), [("2024-01-01", "D"), ("2024-01-15", "MS"), ("2010-01-01", "YS")]
)
def test_a_months_name_follows_the_day_if_the_grid_cannot_tell(read, start, freq):
    times = pd.date_range(start, periods=10, freq=freq)
    table = read(frame_at(times.strftime("%d-%b-%y")).to_csv(index=False))
    assert (list(table.times), table.options.date_format) == (list(times), None)


@pytest.mark.parametrize("freq", ["D", "MS"])
def test_a_year_before_a_months_name_is_asked_about_if_the_grid_cannot_tell(read, freq):
    times = pd.date_range("2024-01-01", periods=10, freq=freq)
    text = frame_at(times.strftime("%y-%b-%d")).to_csv(index=False)
    with pytest.raises(InputError, match="--date-format %y/%m/%d"):
        read(text)
    assert list(read(text, date_format="%y/%m/%d").times) == list(times)


def test_one_impossible_day_does_not_put_the_year_first(read):
    text = frame_at(DAYS.strftime("%d-%b-%y")).to_csv(index=False).replace("30-Apr", "31-Apr")
    with pytest.raises(InputError, match="'31-Apr-23'"):
        read(text)


@pytest.mark.parametrize(
    ("zone", "start", "freq"),
    [
        ("Europe/Madrid", "2024-03-29", "h"),
        ("America/Chicago", "2024-03-08", "h"),
        ("Europe/London", "2024-03-29", "30min"),
    ],
)
def test_periods_are_counted_through_a_short_day(read, zone, start, freq):
    times = pd.date_range(start, periods=200, freq=freq, tz=zone)
    frame = frame_at(times.strftime("%F"))
    frame.insert(1, "hour", frame.groupby("date").cumcount() + 1)
    text = frame.to_csv(index=False)
    with pytest.raises(InputError, match=r"has 23 hours.*--timezone"):
        read(text, time="date,hour")
    table = read(text, time="date,hour", timezone=zone)
    assert list(table.times) == list(times)
    np.testing.assert_array_equal(table.values[:, 0], frame["y"])


def test_a_last_hour_that_is_absent_on_another_day_is_a_gap(read):
    times = pd.date_range("2024-03-01", periods=96, freq="h").delete(47)
    table = read(frame_at(times.strftime("%F"), hour=times.hour + 1).to_csv(index=False))
    assert np.flatnonzero(np.isnan(table.values)).tolist() == [47]


def test_an_early_year_on_its_own_can_be_kept(read):
    text = frame_at([1950, *range(1990, 2024)]).rename(columns={"date": "year"}).to_csv(index=False)
    with pytest.raises(InputError, match=r"1950.*--absent missing"):
        read(text)
    assert read(text, absent="missing").times[0].year == 1950


@pytest.mark.parametrize("label", ["", "Razem"])
@pytest.mark.parametrize("day", ["2023-03-30", "2023-03-31"])
def test_a_last_row_that_adds_up_the_others_is_a_total(read, day, label):
    assert len(read(noted_rows(f"{day},{label},387")).times) == 30
    assert read(noted_rows(f"2023-03-31,{label},400")).values[-1] == 400


def test_a_date_in_digits_comes_before_its_hour(read):
    times = pd.date_range("2024-01-01", periods=60, freq="h")
    frame = frame_at(times.strftime("%Y%m%d"), HH=times.hour + 1)
    text = frame.rename(columns={"date": "YYYYMMDD"}).to_csv(index=False)
    assert list(read(text).times) == list(times)


def test_the_time_of_a_days_event_is_not_the_rows_time(read):
    sunrise = pd.date_range("2023-01-01 08:30", periods=len(DAYS), freq="-1min").strftime("%H:%M")
    text = frame_at(DAYS, **{"Sunrise time": sunrise}).to_csv(index=False)
    assert list(read(text).times) == list(DAYS)


@pytest.mark.parametrize("freq", ["MS", "QS"])
def test_a_period_after_its_year_is_not_a_unit(read, freq):
    times = pd.date_range("2019-04-01", periods=42, freq=freq)
    periods = times.strftime("%Y %b") if freq == "MS" else times.to_period().strftime("%Y Q%q")
    text = frame_at(periods).rename(columns={"date": "Title"}).to_csv(index=False)
    assert list(read(text).times) == list(times)


def test_a_month_that_looks_like_a_decimal_names_the_flag_that_reads_it(read):
    times = pd.date_range("2019", periods=40, freq="MS")
    text = frame_at(times.strftime("%Y.%m")).to_csv(index=False)
    with pytest.raises(InputError, match="--date-format"):
        read(text)
    assert list(read(text, date_format="%Y.%m").times) == list(times)


def ending_with(label, count=1, **columns):
    labels = ["fine"] * (60 - count) + [label] * count
    sales = 10 + np.arange(60) % 7
    return pd.DataFrame({"date": DAYS[:60], "note": labels, "y": sales, **columns})


def on_rows(*rows):
    return np.isin(np.arange(60), rows).astype(int)


@pytest.mark.parametrize(
    "frame",
    [
        ending_with("total"),
        ending_with("Total 0%", 3),
        ending_with("average", pressure=1013 + np.arange(60) % 2 / 2),
        ending_with("total outage", outage=on_rows(20, 59)),
        ending_with("total lockdown", 10, holiday=on_rows(3, 55)),
        ending_with("Colgate Total", 12, promo=on_rows(*range(10), *range(50, 60))),
        ending_with("total outage", outage=on_rows(20, 30) + 2 * on_rows(59)),
        ending_with("fine", y=on_rows(*range(0, 48, 4)) + 12 * on_rows(59)),
    ],
    ids=lambda frame: frame["note"].iloc[-1],
)
def test_a_word_or_a_sum_that_is_there_by_chance_does_not_drop_a_row(read, frame):
    table = read(frame.to_csv(index=False), id=("none",))
    assert list(table.times) == list(frame["date"])


def test_a_table_may_end_an_hour_before_midnight_when_clocks_go_forward_somewhere(read):
    times = pd.date_range(end="2024-03-31 22:00", periods=96, freq="h")
    text = frame_at(times.strftime("%F"), hour=times.hour).to_csv(index=False)
    assert list(read(text).times) == list(times)


def test_a_labelled_total_of_gains_and_losses_is_left_out(read):
    frame = ending_with("Total", y=[*np.resize([7.5, -7.25], 59), 14.75])
    assert len(read(frame.to_csv(index=False)).times) == 59
