import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.data.errors import InputError
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.stamps import anchor_at, anchor_rows, format_times

BERLIN = "Europe/Berlin"
HOURLY = Frequency("h")


@pytest.mark.parametrize(
    ("alias", "end", "zone", "following"),
    [
        ("h", "2023-10-29T01:00", BERLIN, "2023-10-29T02:00:00+02:00 2023-10-29T02:00:00+01:00"),
        ("h", "2024-03-31T01:00+01:00", BERLIN, "2024-03-31T03:00:00+02:00"),
        ("h", "2024-03-31T01:00+01:00", None, "2024-03-31T02:00:00+01:00"),
        ("h", "2024-01-01T10:00+05:30", BERLIN, "2024-01-01T11:00:00+05:30"),
        ("h", "2024-01-01T10:00:00Z", BERLIN, "2024-01-01T11:00:00+00:00"),
        ("h", "2024-01-01 23:00", None, "2024-01-02T00:00:00"),
        (
            "D",
            "2024-03-30T00:00+01:00",
            BERLIN,
            "2024-03-31T00:00:00+01:00 2024-04-01T00:00:00+02:00",
        ),
        ("D", "2024-03-30T23:00Z", BERLIN, "2024-03-31T22:00:00+00:00"),
        ("MS", "2024-03-01T00:00Z", "America/New_York", "2024-04-01T00:00:00+00:00"),
        ("MS", "2024-01-31", None, "2024-02-29T00:00:00 2024-03-31T00:00:00"),
        ("B", "2024-03-08", None, "2024-03-11T00:00:00"),
    ],
)
def test_the_answers_timestamps(alias, end, zone, following):
    expected = following.split()
    assert anchor_at(end, Frequency(alias), zone).next_times(len(expected)) == expected


def test_integer_steps():
    anchor, offsets = anchor_rows([7, 4, 5], Frequency("step"), BERLIN)
    assert (anchor.end, offsets.tolist(), anchor.next_times(2)) == (7, [0, -3, -2], [8, 9])
    assert anchor.moved(-2).next_times(1) == [6]


def test_a_cached_answer_cannot_be_changed_by_its_reader():
    anchor_at("2024-01-01T00:00", HOURLY).next_times(1).clear()
    assert anchor_at("2024-01-01T00:00", HOURLY).next_times(1) == ["2024-01-01T01:00:00"]


def test_local_times_with_an_hour_twice():
    stamps = [f"2023-10-29T0{hour}:00" for hour in (1, 2, 2)]
    anchor, offsets = anchor_rows(stamps, HOURLY, BERLIN)
    assert (offsets.tolist(), anchor.next_times(1)) == ([-2, -1, 0], ["2023-10-29T03:00:00+01:00"])
    assert anchor.offsets(["2023-10-29T04:00", "2023-10-29T03:00"]).tolist() == [2, 1]


def test_future_times_may_start_in_the_second_pass_of_an_hour():
    anchor = anchor_at("2023-10-29T02:00+02:00", HOURLY, BERLIN)
    assert anchor.offsets(["2023-10-29T02:00", "2023-10-29T03:00"]).tolist() == [1, 2]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    alias=st.sampled_from(["15min", "h", "D", "B", "W-TUE", "ME", "QS-JAN"]),
    zone=st.sampled_from([None, BERLIN, "America/New_York", "Asia/Kolkata"]),
    start=st.sampled_from(["2023-10-28 22:00", "2024-03-09 22:00", "2024-03-30 22:00"]),
    rows=st.permutations(range(30)).map(lambda rows: rows[:22]),
)
def test_rows_in_any_order_agree_with_pandas(alias, zone, start, rows):
    times = pd.date_range(start, periods=33, freq=alias, tz=zone)
    expected, last = [time.isoformat() for time in times], max(rows)
    anchor, offsets = anchor_rows([expected[row] for row in rows], Frequency(alias), zone)

    assert format_times(times) == expected
    assert offsets.tolist() == [row - last for row in rows]
    assert anchor.next_times(3) == expected[last + 1 : last + 4]


@pytest.mark.parametrize(
    ("alias", "stamps", "zone", "message"),
    [
        ("h", ["yesterday"], None, "ISO 8601"),
        ("h", [""], None, "ISO 8601"),
        ("h", ["01/02/2024"], None, "ISO 8601"),
        ("h", ["9999-12-31T23:00"], BERLIN, "ISO 8601"),
        ("h", [5], None, "ISO 8601"),
        ("h", [], None, "empty"),
        ("step", ["2024-01-01"], None, "integer steps"),
        ("step", [10**30], None, "integer steps"),
        ("h", ["2024-01-01T00:00"], "../etc", "Unknown timezone"),
        ("h", ["2024-03-31T02:00"], BERLIN, "does not exist"),
        ("h", ["2024-01-01T00:00", "2024-01-01T00:30"], None, "not on the grid"),
        ("h", ["2024-01-01T00:00Z", "2024-01-01T01:00"], None, "UTC offset"),
        ("h", ["2024-01-01", "2024-01-02", "2024-01-03"], None, "frequency is h"),
        ("B", ["2024-03-09"], None, "weekend"),
    ],
)
def test_unusable_times_say_why(alias, stamps, zone, message):
    with pytest.raises(InputError, match=message):
        anchor_rows(stamps, Frequency(alias), zone)
