import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cvaformer.data.gaps import fill_seasonally, seasonal_naive
from cvaformer.data.local_clock import calendar, local_clock
from cvaformer.data.prepare import prepare
from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter, Windows
from tests.layouts import plain_layout

LAYOUT = plain_layout("y", lookback=8, horizon=2)
NAN = np.nan


def prepared(values):
    past = np.array(values, dtype=float)[None, None]
    return prepare(
        LAYOUT, Windows(past, np.empty((1, 0, 2)), np.full((1, 10), NAN), np.array([None]))
    )


@settings(max_examples=200, deadline=None, derandomize=True)
@given(arrays(float, 8, elements=st.integers(-1000, 1000).map(float) | st.just(NAN)))
def test_priors_describe_the_observed_values_and_restoring_undoes_preparing(values):
    seen = np.flatnonzero(~np.isnan(values))
    result = prepared(values)
    assert all(np.isfinite(array).all() for array in result.inputs.values())
    if len(seen) > 1:
        expected = values[seen].mean(), values[seen].std(), np.polyfit(seen, values[seen], 1)[0]
        np.testing.assert_allclose(result.priors[0, 0], expected, atol=1e-9)
    restored = (result.inputs["past"] * result.unit + result.level)[0, 0]
    np.testing.assert_allclose(restored[seen], values[seen], atol=1e-3)


def test_gaps_are_filled_from_the_past_and_padding_is_masked():
    result = prepared([NAN, NAN, 1, NAN, 3, NAN, NAN, 8])
    np.testing.assert_allclose(
        (result.inputs["past"] * result.unit + result.level)[0, 0],
        [4, 4, 1, 1, 3, 3, 3, 8],
        atol=1e-5,
    )
    assert result.inputs["observed"][0, 0].tolist() == [0, 0, 1, 0, 1, 0, 0, 1]


def test_a_window_never_reaches_into_another_series():
    times = pd.date_range("2026-01-01", periods=3, freq="h").tolist()
    frame = pd.DataFrame({"id": [*"aaabbb"], "time": times * 2, "y": [1.5, 2, 3, 40, 50, 60]})
    cutter = WindowCutter(read_table(frame), LAYOUT)
    origins = np.array([1, 4])
    np.testing.assert_equal(cutter.cut(origins).past[:, 0, -3:], [[NAN, 1.5, 2], [NAN, 40, 50]])
    np.testing.assert_equal(cutter.truth(origins)[:, 0], [[3, NAN], [60, NAN]])


def test_the_calendar_follows_the_local_clock_through_a_change():
    end = pd.DatetimeIndex(["2026-03-29 01:00"], tz="Europe/Berlin")
    fields = calendar(local_clock(LAYOUT, end, 2)[:, -2:]) - 1
    assert fields[0].tolist() == [[3 * 6, 6, 2], [4 * 6, 6, 2]]  # 03:00 and 04:00, Sunday, March


def test_seasonal_naive_bridges_a_gap_with_an_earlier_season_or_the_last_value():
    past = np.array([1, 2, NAN, 4, NAN, NAN])
    assert seasonal_naive(past, 3, 4).tolist() == [4, 2, 4, 4]
    assert seasonal_naive(past, 1, 2).tolist() == [4, 4]


def test_a_seasonal_series_is_filled_from_its_season_and_a_wandering_one_from_its_last_value():
    rows = np.stack([np.tile([1.0, 5, 9, 5], 10), np.arange(40.0) ** 0.5])
    gappy = np.where(np.arange(40) < 34, rows, NAN)
    np.testing.assert_allclose(fill_seasonally(gappy, 4), [rows[0], np.minimum(rows[1], 33**0.5)])


WEEKS = LAYOUT.changed(lookback=2016, horizon=96, frequency="15min", seasons=(96, 672))


def weeks_prepared(past):
    count = len(past)
    return prepare(
        WEEKS,
        Windows(
            past[:, None],
            np.empty((count, 0, 96)),
            np.full((count, 2112), NAN),
            np.full(count, None),
        ),
    )


def test_a_weekend_is_no_new_level_but_a_step_of_its_own_is_even_after_padding():
    time = np.arange(2700)
    rows = (
        100
        + 20 * np.sin(time * np.pi / 48)
        - 30 * (time % 672 >= 480)
        + np.random.default_rng(0).normal(0, 1, 2700)
    )
    past = np.stack([rows[end - 2016 : end] for end in range(2016, 2688, 7)])
    np.testing.assert_allclose(weeks_prepared(past).level[:, 0, 0], past.mean(axis=1))

    past[:, :600], past[:, -20:] = NAN, past[:, -20:] + 200
    assert np.median(weeks_prepared(past).level) == pytest.approx(rows.mean() + 200, abs=10)
