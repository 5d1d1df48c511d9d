"""A request's rows become the window that a table of them would."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.api.schemas import ForecastRequest
from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.service.forecasts.window import WindowBuilder
from tests.layouts import plain_layout

NAN = np.nan
BERLIN = "Europe/Berlin"
LAYOUT = plain_layout(["y", "x", "k"], lookback=6, horizon=3).changed(targets=["y"], known=["k"])
READINGS = st.sampled_from([1.0, 2.5, 4.0, 0.0, -200.0, None])


def build(horizon=3, layout=LAYOUT, options=None, **fields):
    builder = WindowBuilder(layout, options or TableOptions())
    return builder.build(ForecastRequest(**fields), horizon, {})


def columns(rows):
    return {name: [row[place] for row in rows] for place, name in enumerate("yxk")}


@st.composite
def histories(draw):
    """Rows by step: some absent, one that is whole, and then some with no target."""
    rows = draw(st.dictionaries(st.integers(0, 11), st.tuples(READINGS, READINGS, READINGS)))
    rows[12] = (3.0, 3.0, 3.0)
    for step, known in enumerate(draw(st.lists(READINGS, max_size=5)), 13):
        rows[step] = (draw(st.sampled_from([None, -200.0])), 1.0, known)
    return rows


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    rows=histories(),
    alias=st.sampled_from(["h", "D", "B", "MS"]),
    zone=st.sampled_from(["UTC", BERLIN]),
    absent=st.sampled_from(["zero", "missing"]),
    data=st.data(),
)
def test_a_table_and_a_request_give_the_same_window(rows, alias, zone, absent, data):
    layout = LAYOUT.changed(frequency=alias, timezone=zone)
    options = TableOptions(freq=alias, timezone=zone, absent=absent, missing="-200")
    grid = [t.isoformat() for t in pd.date_range("2024-03-30 19:00", None, 18, alias, zone)]
    rows = {11: (None, None, None)} | rows  # two neighbours show the frequency
    repeats = data.draw(st.lists(st.sampled_from(sorted(rows)), max_size=2))
    steps = data.draw(st.permutations([*rows, *repeats]))
    history, times = columns([rows[step] for step in steps]), [grid[step] for step in steps]
    requests = [{"history": history, "timestamps": times}]
    if absent == "missing":
        whole = [rows.get(step, (None,) * 3) for step in range(max(rows) + 1)]
        requests.append({"history": columns(whole), "end": grid[max(rows)]})

    frame = pd.DataFrame(history, dtype=float).assign(time=times)
    table = read_table(frame, options, variables=layout.variables)
    origins = latest_origins(table, layout.targets)
    expected = WindowCutter(table, layout).cut(origins)

    for request in requests:
        window, anchor, _ = build(3, layout, options, **request)
        assert anchor.end == table.times[origins[0]]
        for part in ("past", "future", "clock"):
            np.testing.assert_array_equal(getattr(window, part), getattr(expected, part))


@pytest.mark.parametrize(
    "dating",
    [{"end": "2024-01-01T01:00"}, {"timestamps": ["2024-01-01T00:00", "2024-01-01T01:00"]}],
)
@pytest.mark.parametrize(("future", "advised"), [([7, 8, 9], True), ([7, 8], False)])
def test_an_undated_future_follows_a_last_row_with_no_target(dating, future, advised):
    history = columns([(1, 1, 5), (None, 1, 6)])
    window, anchor, warnings = build(history=history, future={"k": future}, **dating)
    assert anchor.next_times(1) == ["2024-01-01T01:00:00"]
    assert window.future.tolist() == [[[6, 7, 8]]]
    assert ("a horizon of 4" in warnings[0]) == advised


def test_the_advised_horizon_reaches_the_end_of_the_future():
    history = columns([(1, 1, 5), (None, 1, 6)])
    window, _, _ = build(4, history=history, future={"k": [7, 8, 9]}, end="2024-01-01T01:00")
    assert window.future[0, 0, :4].tolist() == [6, 7, 8, 9]


def test_last_rows_with_no_known_values_are_gaps_before_an_undated_future():
    history = columns([(1, 1, 5), (None, None, None)])
    window, anchor, _ = build(history=history, future={"k": [7, 8, 9]}, end="2024-01-01T01:00")
    assert anchor.next_times(1) == ["2024-01-01T02:00:00"]
    assert window.future.tolist() == [[[7, 8, 9]]]
    np.testing.assert_array_equal(window.past[0, 0, -2:], [1, NAN])


def test_a_future_that_stops_short_of_the_horizon_is_refused():
    history = columns([(1, 1, 5), (None, 1, 6)])
    with pytest.raises(InputError, match="future has 1 row, and the horizon is 3"):
        build(history=history, future={"k": [7]}, end="2024-01-01T01:00")


def test_the_model_follows_the_requests_zone_or_else_its_own():
    request = {"history": columns([(1, 1, 1)]), "end": "2024-01-01T10:00Z"}
    layout = LAYOUT.changed(timezone=BERLIN)
    assert build(layout=layout, **request).anchor.end.hour == 11
    assert build(layout=layout, **request, timezone="Asia/Tokyo").anchor.end.hour == 19
    assert build(**request | {"end": "2024-01-01T10:00"}).anchor.end.tz is None


def test_a_repeated_time_merges_unless_its_values_differ():
    times = ["2024-01-01T01:00", "2024-01-01T00:00", "2024-01-01T01:00"]
    merged = build(history=columns([(1, 2, None), (5, 5, 5), (1, None, 3)]), timestamps=times)
    assert merged.window.past[0, :, -2:].tolist() == [[5, 1], [5, 2], [5, 3]]
    with pytest.raises(InputError, match="2024-01-01 01:00:00 has two different values of 'y'"):
        build(history=columns([(1, 1, 1), (5, 5, 5), (2, 1, 1)]), timestamps=times)
