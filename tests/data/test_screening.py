import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.data.screening import Screening

NOISE = np.random.default_rng(0).normal(100, 5, 96)


def flagged(series, **learned):
    wild = Screening(**learned).find(np.asarray(series, float)[None, None], ["y"])
    return np.flatnonzero(wild).tolist()


@pytest.mark.parametrize(
    ("base", "rows", "value"),
    [
        (NOISE, [95], 0),
        (NOISE, [40, 41, 42, 43], 0),
        (NOISE, [94, 95], 1000),
        (NOISE, [0, 1, 2], 1e9),
        (NOISE, list(range(5, 90, 4)), 1e6),
        (NOISE, list(range(50, 96)), 65535),
        (NOISE, [7], 1.797e308),
        (NOISE[:30], [3, 29], 1e9),
        (np.full(96, 7.0), [95], 1e9),
        (np.zeros(96), [95], 1e9),
    ],
)
def test_wild_values_are_found(base, rows, value):
    series = base.copy()
    series[rows] = value
    assert flagged(series, sizes={"y": 2}) == rows


@pytest.mark.parametrize(
    ("base", "rows", "value", "learned"),
    [
        (NOISE, [93, 94, 95], 1000, {}),
        (NOISE, [93, 94, 95], 0, {}),
        (NOISE, [0, 1, 2, 3], 0, {}),
        (NOISE, [95], 0, {"real_zeros": ["y"]}),
        (NOISE, [95], 1000, {"tolerances": {"y": 100}}),
        (NOISE * 95, [20], 9999, {}),
        (NOISE * 75, [20], 9999, {"codes": False}),
        (np.zeros(96), [95], 50, {"sizes": {"y": 2}}),
    ],
)
def test_lasting_changes_and_what_training_saw_are_kept(base, rows, value, learned):
    series = base.copy()
    series[rows] = value
    assert not flagged(series, **learned)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), length=st.integers(1, 200), power=st.integers(-60, 60))
def test_units_and_sign_do_not_matter(seed, length, power):
    random = np.random.default_rng(seed)
    series = np.where(random.random(length) < 0.1, np.nan, random.standard_cauchy(length))
    assert flagged(series) == flagged(series * -(2.0**power))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [([95], [95]), ([93], [93]), ([94, 95], [94, 95]), ([93, 94, 95], []), ([], [])],
)
@pytest.mark.parametrize("series", [100 + 50 * np.sin(np.arange(96) / 9), NOISE.cumsum()])
def test_a_recent_jump_within_the_range_is_wild_until_it_lasts(series, rows, expected):
    jumped = series - 60 * np.isin(np.arange(96), rows)
    assert np.flatnonzero(Screening().find_jumps(jumped[None, None], ["y"])).tolist() == expected


def test_a_monday_morning_is_no_jump_in_a_history_of_one_weekend():
    past = np.append(NOISE[:47], 160)[None, None]
    assert Screening().find_jumps(past, ["y"]).any()
    assert not Screening().find_jumps(past, ["y"], cycle=168).any()
