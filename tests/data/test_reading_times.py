import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table

HOURS = pd.date_range("2024-01-12 20:00", periods=40, freq="h")
DAYS = pd.date_range("2024-01-05", periods=40)
MONTHS = pd.date_range("2021-01-01", periods=40, freq="MS")
AUTUMN = pd.date_range("2023-10-28 20:00", periods=14, freq="h", tz="Europe/Berlin")


def frame_at(times):
    return pd.DataFrame({"time": times, "y": np.sin(np.arange(len(times))).round(4)})


def text_at(stamps, header="when"):
    return "\n".join([f"{header};y", *(f"{stamp};{row % 7}.5" for row, stamp in enumerate(stamps))])


@pytest.mark.parametrize(
    ("times", "spelling"),
    [
        (HOURS, "%Y-%m-%dT%H:%M:%S.000"),
        (HOURS, "%Y-%m-%d %H"),
        (HOURS, "%Y/%-m/%-d %-H:%M"),
        (HOURS, "%d/%m/%Y %H.%M.%S"),
        (HOURS, "%d.%m.%y %H:%M"),
        (HOURS, "%-m/%-d/%Y %-I:%M:%S %p"),
        (HOURS, "%b %-d, %Y, %-I %p"),
        (HOURS, "%a %b %d %H:%M:%S %Y"),
        (HOURS, "%d.%m.%Y %H:%M - %d.%m.%Y %H:59"),
        (HOURS, "%Y%m%dT%H%M%S"),
        (HOURS, "%Y%m%d%H%M"),
        (HOURS, "%Y%m%d%H"),
        (HOURS, "%d-%b-%Y %H:%M CET"),
        (DAYS, "%Y%m%d"),
        (DAYS, "%A, %B %-d, %Y"),
        (DAYS, "%d%b%Y"),
        (DAYS, "%Y年%-m月%-d日"),
        (MONTHS, "%Y-%m"),
        (MONTHS, "%Y%m"),
        (MONTHS, "%YM%m"),
        (MONTHS, "%m/%Y"),
        (MONTHS, "%m.%Y"),
        (MONTHS, "%b-%y"),
        (MONTHS, "%B %Y"),
        (MONTHS, "%d/%m/%Y"),
        (MONTHS, "%m/%d/%Y"),
        (MONTHS[::12], "%Y"),
        (DAYS[3::7], "%G-W%V"),
    ],
)
def test_spellings_of_times(read, times, spelling):
    assert list(read(text_at(times.strftime(spelling), "date")).times) == list(times)


@pytest.mark.parametrize(
    ("times", "header", "spelling"),
    [
        (HOURS, "Date;Time", "%d/%m/%Y;%H:%M"),
        (HOURS, "Time;Date", "%I:%M %p;%Y-%m-%d"),
        (HOURS, "Datum;Ende;Anfang", "%d.%m.%Y;%H:59;%H:%M"),
        (HOURS, "date;hour", "%Y-%m-%d;%-H"),
        (HOURS, "date;time", "%Y%m%d;%H%M"),
        (HOURS, "year;month;day;hour", "%Y;%-m;%-d;%-H"),
        (DAYS, "YEAR;DOY", "%Y;%j"),
        (DAYS[3::7], "week", "%G%V"),
        (DAYS[3::7], "year;week", "%G;%V"),
        (MONTHS, "Year;Month", "%Y;%B"),
        (DAYS, "updated;date", "2024-03-%d 09:%d;%Y-%m-%d"),
    ],
)
def test_times_spread_over_columns(read, times, header, spelling):
    table = read(text_at(times.strftime(spelling), header))
    assert (list(table.times), table.variables) == (list(times), ("y",))


@pytest.mark.parametrize(
    ("stamps", "first", "alias"),
    [
        (["2023Q3", "2023Q4", "2024Q1"], "2023-07-01", "QS-JAN"),
        (["2009-10", "2010-11", "2011-12"], "2009-01-01", "YS-JAN"),
        (["Q3 2023", "Q4 2023", "Q1 2024"], "2023-07-01", "QS-JAN"),
        (["1. März 2024", "1. April 2024", "1. Mai 2024"], "2024-03-01", "MS"),
        (["2024-01-01 23:00", "2024-01-01 24:00", "2024-01-02 01:00"], "2024-01-01 23:00", "h"),
        (["2024-01-01 23:00", "2024-01-02", "2024-01-02 01:00"], "2024-01-01 23:00", "h"),
        ([1704067200, 1704070800, 1704074400], "2024-01-01 00:00Z", "h"),
        ([1704067200000, 1704067260000, 1704067320000], "2024-01-01 00:00Z", "min"),
        ([45292, 45292.041667, 45292.083333], "2024-01-01", "h"),
    ],
)
def test_other_ways_to_write_times(read, stamps, first, alias):
    table = read(text_at(stamps, "date"))
    assert (table.times[0], table.frequency.alias) == (pd.Timestamp(first), alias)
    assert len(table.times) == 3


def test_hours_from_1_to_24_start_at_midnight(read):
    table = read(
        text_at([f"2024-01-0{day};{hour}" for day in (1, 2) for hour in range(1, 25)], "date;hour")
    )
    assert list(table.times) == list(pd.date_range("2024-01-01", periods=48, freq="h"))


def test_day_against_month_is_asked_when_both_give_a_grid(read):
    text = text_at(MONTHS[:12].strftime("%d/%m/%Y"))
    with pytest.raises(InputError, match="--date-format %d/%m/%Y or --date-format %m/%d/%Y"):
        read(text)
    assert read(text, date_format="%d/%m/%Y").frequency.alias == "MS"
    assert read(text, date_format="mm/dd/yyyy").frequency.alias == "D"
    assert read(text, freq="monthly").times[-1] == MONTHS[11]


def test_an_unusual_format_is_given_once_and_remembered(read):
    text = text_at(DAYS.strftime("day %j of %Y"), "date")
    with pytest.raises(InputError, match="--date-format"):
        read(text)
    trained = read(text, date_format="day %j of %Y").options
    assert list(read(text, remembered=trained).times) == list(DAYS)


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (["2024-02-28", "2024-02-29", "2024-02-30", "2024-03-01"], "Row 4 has '2024-02-30'"),
        (DAYS.strftime("%b %d"), "cannot be read as a time"),
        (["2024-01-01T00:00Z", "2024-01-01T01:00"], "Some times have a UTC offset"),
        (["2024-01-01"], "--freq"),
        (DAYS.strftime("%y%m%d"), "--date-format"),
    ],
)
def test_unusable_times_are_refused(read, stamps, message):
    with pytest.raises(InputError, match=message):
        read(text_at(stamps, "date"))


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    alias=st.sampled_from(
        [
            "s",
            "5min",
            "h",
            "6h",
            "D",
            "B",
            "W-TUE",
            "2W-FRI",
            "MS",
            "ME",
            "BME",
            "QS-JAN",
            "QE-DEC",
            "YS-JAN",
        ]
    ),
    zone=st.sampled_from([None, "Europe/Berlin", "Asia/Kolkata"]),
    day=st.dates(pd.Timestamp("1980").date(), pd.Timestamp("2030").date()),
    absent=st.sets(st.integers(1, 38), max_size=6),
    order=st.permutations(range(40)),
)
def test_rows_in_any_order_with_gaps_land_on_their_steps(alias, zone, day, absent, order):
    full = frame_at(pd.date_range(day, periods=40, freq=alias, tz=zone))
    table = read_table(full.iloc[[row for row in order if row not in absent]])

    assert table.frequency.alias == alias
    assert list(table.times) == list(full["time"])
    np.testing.assert_array_equal(table.values[:, 0], full["y"].mask(full.index.isin(absent)))


@pytest.mark.parametrize(
    ("times", "alias"),
    [
        (MONTHS + pd.Timedelta(days=14), "M-15"),
        (pd.date_range("2024-01-01", periods=20, freq="4W-MON"), "4W-MON"),
        (pd.date_range("2024-01-01", periods=20, freq="30D"), "30D"),
        (pd.date_range("2024-01-01", periods=20, freq="100ms"), "100ms"),
        (pd.date_range("2024-01-01", periods=20, freq="6MS"), "6MS"),
        (pd.to_datetime(["2023-02-01", "2023-03-01"]), "MS"),
        (np.arange(0, 100, 5), "5step"),
    ],
)
def test_less_common_frequencies(times, alias):
    table = read_table(frame_at(times))
    assert (table.frequency.alias, list(table.times)) == (alias, list(times))


def test_weekdays_with_a_holiday_are_business_days():
    days = pd.bdate_range("2024-03-18", "2024-04-12")
    table = read_table(frame_at(days.drop("2024-03-29")))
    assert list(table.times[np.isnan(table.values[:, 0])]) == [pd.Timestamp("2024-03-29")]
    assert table.frequency.shift(table.times[-1:], np.array([1]))[0] == pd.Timestamp("2024-04-15")


def test_slightly_late_readings_move_to_their_step():
    grid = pd.date_range("2024-01-01", periods=200, freq="5min")
    late = pd.to_timedelta(np.random.default_rng(0).integers(-9, 10, 200), "s")
    table = read_table(frame_at(grid + late))
    assert list(table.times) == list(grid)
    assert "Moved" in table.notes[0]


def test_last_trading_days_are_monthly():
    days = pd.date_range("2023-01-01", periods=24, freq="BME").to_series()
    table = read_table(
        frame_at(days.replace(pd.Timestamp("2024-03-29"), pd.Timestamp("2024-03-28")))
    )
    assert (table.frequency.seasons, len(table.times)) == ((12,), 24)


def test_one_row_between_steps_does_not_halve_the_frequency():
    table = read_table(frame_at(HOURS.insert(5, pd.Timestamp("2024-01-13 00:30"))))
    assert list(table.times) == list(HOURS)
    assert "2024-01-13 00:30" in table.notes[0]


def test_events_at_any_time_are_refused():
    seconds = np.random.default_rng(0).integers(1, 9000, 300).cumsum()
    with pytest.raises(InputError, match="not evenly spaced"):
        read_table(frame_at(pd.to_datetime(seconds, unit="s")))


@pytest.mark.parametrize("alias", ["min", "D"])
def test_a_stray_year_is_refused_by_name(alias):
    times = pd.date_range("2024-01-01", periods=500, freq=alias).insert(9, pd.Timestamp("1900"))
    with pytest.raises(InputError, match=r"1900-01-01 is .* steps"):
        read_table(frame_at(times))


def test_a_repeated_time_merges_unless_its_values_differ():
    frame = frame_at(HOURS)
    np.testing.assert_array_equal(read_table(pd.concat([frame, frame[3:5]])).values, frame[["y"]])
    with pytest.raises(InputError, match="2024-01-12 23:00:00 has two different values of 'y'"):
        read_table(pd.concat([frame, frame[3:4].assign(y=9.0)]))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("alias", ["h", "15min"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M%z", "%d.%m.%Y %H:%M %z"])
def test_a_repeated_hour_is_two_instants(direction, alias, spelling):
    times = pd.date_range(AUTUMN[0], AUTUMN[-1], freq=alias)
    frame = frame_at(times.strftime(spelling))
    table = read_table(frame[::direction])
    assert (list(table.times), table.options.timezone) == (list(times), "Europe/Berlin")
    np.testing.assert_array_equal(table.values, frame[["y"]])


def test_a_repeated_hour_in_shuffled_rows_is_noted():
    frame = frame_at(AUTUMN.tz_localize(None)).sample(frac=1, random_state=0)
    assert "order" in read_table(frame, TableOptions(timezone="Europe/Berlin")).notes[0]


def test_a_clock_change_that_several_zones_share_needs_the_flag():
    times = pd.date_range("2023-11-04 20:00", periods=14, freq="h", tz="America/Denver")
    frame = frame_at(times.tz_localize(None))
    with pytest.raises(InputError, match=r"2023-11-05 01:00:00 occurs twice.*--timezone"):
        read_table(frame)
    assert list(read_table(frame, TableOptions(timezone="america/denver")).times) == list(times)


def test_a_time_that_the_zone_skips_is_refused_unless_its_row_is_empty():
    frame = frame_at(pd.date_range("2024-03-31", periods=6, freq="h"))
    berlin = TableOptions(timezone="Europe/Berlin")
    with pytest.raises(InputError, match="02:00:00 does not exist"):
        read_table(frame, berlin)
    frame.loc[2, "y"] = np.nan
    np.testing.assert_array_equal(read_table(frame, berlin).values, frame[["y"]].dropna())


def test_days_keep_local_midnight_through_a_clock_change():
    days = pd.date_range("2024-03-25", periods=14, tz="Europe/Berlin")
    in_utc = read_table(frame_at(days.tz_convert("UTC")), TableOptions(timezone="Europe/Berlin"))
    for table in (in_utc, read_table(frame_at(days.astype(str)))):
        assert (table.frequency.alias, list(table.times)) == ("D", list(days))


def test_a_half_hour_offset_keeps_its_grid(read):
    table = read(text_at(HOURS.strftime("%Y-%m-%dT%H:%M+05:30")))
    assert table.times[0].isoformat() == "2024-01-12T20:00:00+05:30"
    assert table.options.timezone == "UTC+05:30"


@pytest.mark.parametrize(
    ("times", "until", "rows"),
    [(HOURS, "2024-01-12T22:00", 3), (HOURS, "2024-01-12", 4), (np.arange(1, 30), "7", 7)],
)
def test_until_cuts_the_table_and_is_not_remembered(times, until, rows):
    table = read_table(frame_at(times), TableOptions(until=until))
    assert (len(table.times), table.options.until) == (rows, None)


def test_rows_with_no_time_column_can_be_taken_in_order():
    table = read_table(pd.DataFrame({"y": [2.5, 1.5, 3.5]}), TableOptions(freq="step"))
    assert (list(table.times), table.values[:, 0].tolist()) == ([0, 1, 2], [2.5, 1.5, 3.5])
