import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.time.calendars import OpeningHours
from cvaformer.data.time.clock import HOUR
from cvaformer.data.time.frequency import Frequency

HOURS = pd.date_range("2024-03-04", periods=24 * 7 * 8, freq="h")
DAYS = pd.date_range("2024-01-01", periods=364)


def table_at(times, **flags):
    return read_table(
        pd.DataFrame({"time": times, "y": np.sin(np.arange(len(times)))}), TableOptions(**flags)
    )


def shop(times):
    closing = np.array([18] * 5 + [13, 0])[times.day_of_week]
    return times[(times.hour >= 9) & (times.hour < closing)]


@pytest.mark.parametrize(
    ("times", "alias", "seasons"),
    [
        (shop(HOURS), "h MON-FRI 09:00-18:00, SAT 09:00-13:00", (49,)),
        (shop(HOURS).tz_localize("Europe/Berlin"), "h MON-FRI 09:00-18:00, SAT 09:00-13:00", (49,)),
        (HOURS[np.isin(HOURS.hour, [9, 10, 11, 14, 15])], "h 09:00-12:00 14:00-16:00", (5, 35)),
        (HOURS[HOURS.day_of_week < 5], "h MON-FRI", (24, 120)),
        (DAYS[DAYS.day_of_week != 0], "D TUE-SUN", (6,)),
        (DAYS[np.isin(DAYS.day_of_week, [0, 2, 4])], "D MON, WED, FRI", (3,)),
        (pd.date_range("2021", periods=40, freq="SME"), "M-15-31", (24,)),
    ],
)
def test_a_calendar_is_learned_and_carried_on(times, alias, seasons):
    table = table_at(times[:-11])
    assert (table.frequency.alias, table.frequency.seasons) == (alias, seasons)
    assert table.times.equals(times[:-11])
    assert table.frequency.shift(table.times[-1:], np.arange(1, 12)).equals(times[-11:])
    assert table_at(times[:-11], freq=alias.lower()).times.equals(table.times)


def test_holidays_are_gaps_and_a_special_sunday_opens_no_other():
    usual = DAYS[DAYS.day_of_week < 6].delete([0, 70, 200, 305])
    table = table_at(usual.append(pd.DatetimeIndex(["2024-12-22"])))
    assert (table.frequency.alias, np.isnan(table.values).sum()) == ("D MON-SAT", 3)
    assert any("2024-12-22" in note for note in table.notes)


def test_a_plain_frequency_keeps_every_step():
    assert len(table_at(shop(HOURS), freq="h").values) > 24 * 50


@pytest.mark.parametrize("rows", [30, 100, 600])
@pytest.mark.parametrize("kept", [0.5, 0.9])
def test_random_gaps_are_no_calendar(rows, kept):
    for seed, (every, alias) in enumerate([(HOURS, "h"), (DAYS, "D")] * 10):
        times = every[:rows][np.random.default_rng(seed).random(len(every[:rows])) < kept]
        assert table_at(times).frequency.alias == alias


@pytest.mark.parametrize("weeks", [(4, 5, 4), (4, 4, 5), (4,)])
def test_a_year_of_53_weeks_shows_where_the_next_one_falls(weeks):
    """Retailers' years start on the Sunday after the Saturday nearest to 31 January."""
    years = ["2015-02-01", "2016-01-31", "2017-01-29", "2018-02-04", "2019-02-03", "2020-02-02"]
    years += ["2021-01-31", "2022-01-30", "2023-01-29", "2024-02-04"]
    within = pd.to_timedelta(7 * np.cumsum([0, *weeks * (52 // sum(weeks))])[:-1], "D")
    times = pd.DatetimeIndex([pd.Timestamp(year) + each for year in years for each in within])
    table = table_at(times[2:60])
    assert table.frequency.shift(table.times[-1:], 1 + np.arange(len(times) - 60)).equals(
        times[60:]
    )


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sets(st.integers(0, 167), min_size=1, max_size=160), st.integers(-500, 500))
def test_any_opening_hours_can_be_written_read_and_stepped_through(cells, steps):
    hours = OpeningHours(HOUR, tuple(sorted(cells)))
    frequency = Frequency.parse(f"h {hours}")
    assert frequency.calendar == hours
    start = HOURS[[min(cells)]]
    assert frequency.steps_between(start, frequency.shift(start, np.array([steps]))) == steps


def test_the_15th_and_the_30th(read):
    days = pd.date_range("2023", "2023-12-31")
    days = days[days.day.isin([15, 30]) | (days == "2023-02-28")]
    assert read(pd.Series(1.5, days).to_csv(index_label="date")).frequency.alias == "M-15-30"


def test_a_day_that_has_lately_been_opened_keeps_its_rows(read):
    days = pd.date_range("2022", "2024-06-30")
    days = days[(days.day_of_week < 6) | (days > "2024-06-01")]
    assert read(pd.Series(1.5, days).to_csv(index_label="date")).times[-1] == days[-1]
