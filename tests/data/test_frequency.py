import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.data.errors import InputError
from cvaformer.data.time.frequency import Frequency

ALIASES = [
    *("15min", "h", "6h", "D", "3D", "B", "W-TUE", "2W-SUN", "MS", "ME", "2MS", "BME", "BMS"),
    *("QS-JAN", "QE-DEC", "YS-JAN", "YE-JUN"),
]
ZONES = [None, "UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    alias=st.sampled_from(ALIASES),
    zone=st.sampled_from(ZONES),
    day=st.dates(pd.Timestamp("1980").date(), pd.Timestamp("2030").date()),
    origin=st.integers(0, 39),
)
def test_steps_agree_with_pandas_in_both_directions(alias, zone, day, origin):
    expected = pd.date_range(day, periods=40, freq=alias, tz=zone, unit="us")
    frequency, steps = Frequency(alias), np.arange(40) - origin

    assert list(frequency.shift(expected[[origin]], steps)) == list(expected)
    assert list(frequency.steps_between(expected[origin], expected)) == list(steps)


@pytest.mark.parametrize(
    ("alias", "end", "following"),
    [
        ("MS", "2024-01-01", ["2024-02-01", "2024-03-01"]),
        ("ME", "2024-01-31", ["2024-02-29", "2024-03-31"]),
        ("MS", "2024-02-29", ["2024-03-31", "2024-04-30"]),
        ("M-15", "2024-01-15", ["2024-02-15", "2024-03-15"]),
        ("M-30", "2024-02-29", ["2024-03-30", "2024-04-30"]),
        ("B", "2024-03-08", ["2024-03-11", "2024-03-12"]),
    ],
)
def test_the_next_steps_keep_their_day(alias, end, following):
    moved = Frequency(alias).shift(pd.DatetimeIndex([end]), np.array([1, 2]))
    assert list(moved) == list(pd.DatetimeIndex(following))


def test_integer_steps_move_by_their_stride():
    assert list(Frequency("5step").shift(pd.Index([10, 20]), np.array([1, -2]))) == [15, 10]


@pytest.mark.parametrize(
    ("alias", "start", "time"),
    [("h", "2024-01-01", "2024-01-01 00:30"), ("B", "2024-03-08", "2024-03-09")],
)
def test_a_time_off_the_grid_is_named(alias, start, time):
    with pytest.raises(InputError, match=time):
        Frequency(alias).steps_between(pd.Timestamp(start), pd.DatetimeIndex([time]))


@pytest.mark.parametrize(
    ("typed", "alias"),
    [
        ("1H", "h"),
        ("60min", "h"),
        ("15 minutes", "15min"),
        ("15T", "15min"),
        ("daily", "D"),
        ("w-tue", "W-TUE"),
        ("M", "MS"),
        ("ms", "MS"),
        ("100ms", "100ms"),
        ("month end", "ME"),
        ("business days", "B"),
    ],
)
def test_typed_frequencies(typed, alias):
    assert Frequency.parse(typed) == Frequency(alias)


@pytest.mark.parametrize("typed", ["", "0h", "fortnightly", "5m", "-1D"])
def test_unusable_frequencies_name_the_flag(typed):
    with pytest.raises(InputError, match="--freq"):
        Frequency.parse(typed)


@pytest.mark.parametrize(
    ("alias", "seasons", "seconds"),
    [
        ("h", (24, 168), 3600),
        ("15min", (96, 672), 900),
        ("D", (7,), None),
        ("B", (5,), None),
        ("W-TUE", (52,), None),
        ("ME", (12,), None),
        ("QS-JAN", (4,), None),
        ("YS-JAN", (), None),
        ("step", (), None),
    ],
)
def test_seasons_and_length(alias, seasons, seconds):
    assert (Frequency(alias).seasons, Frequency(alias).seconds) == (seasons, seconds)
