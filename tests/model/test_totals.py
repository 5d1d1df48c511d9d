import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.model.dependence import Dependence
from cvaformer.model.quantiles import HIGH, LEVELS, LOW
from cvaformer.model.totals import add_up

IDS, STEPS = 12, 8


def draws(count, level, shock, seed=0):
    """(origin, id, 1, step) skewed values. A `level` lasts, and a `shock` hits all ids."""
    random = np.random.default_rng(seed)
    logs = 0.4 * random.normal(size=(count, IDS, 1, STEPS)) + level * random.normal(
        size=(count, IDS, 1, 1)
    )
    return np.exp(logs + shock * random.normal(size=(count, 1, 1, STEPS)))


@pytest.mark.parametrize(("level", "shock"), [(0, 0), (0.4, 0), (0, 0.4), (0.3, 0.3)])
@pytest.mark.parametrize("groups", [np.arange(IDS), np.zeros(IDS, int)])
def test_the_interval_of_a_total_holds_as_often_as_it_says(level, shock, groups):
    held_out, later = draws(400, level, shock), draws(2000, level, shock, seed=1)
    quantiles = np.tile(np.quantile(held_out, LEVELS), (IDS, 1, STEPS, 1))
    dependence = Dependence.of(held_out - held_out.mean(), np.ones_like(held_out), {})
    forecast = np.full((IDS, 1, STEPS), held_out.mean())
    mean, total = add_up(
        forecast, quantiles, np.ones(1, bool), groups, STEPS, dependence.matrices(STEPS, ())
    )
    actual = later[:, groups == 0].sum(axis=(1, 2, 3))
    assert mean.sum() == pytest.approx(forecast.sum())
    assert 0.74 < np.mean((total[0, 0, 0, LOW] < actual) & (actual < total[0, 0, 0, HIGH])) < 0.86


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 99), st.integers(1, 60))
def test_a_total_of_one_part_is_that_part_and_quantiles_never_cross(seed, rows):
    random = np.random.default_rng(seed)
    quantiles = np.sort(random.exponential(size=(IDS, 1, STEPS, len(LEVELS))))
    dependence = Dependence.from_history(random.normal(size=(IDS, 1, rows)), 7, STEPS, {})
    parts = quantiles[..., 6], quantiles, np.zeros(1, bool)
    np.testing.assert_allclose(
        add_up(*parts, np.arange(IDS), 1, dependence.matrices(1, ()))[1], quantiles
    )
    assert (
        np.diff(add_up(*parts, np.arange(IDS) % 2, 4, dependence.matrices(4, ()))[1]) >= 0
    ).all()


def test_with_no_held_out_rows_a_history_shows_whether_errors_last():
    noise = np.random.default_rng(0).normal(size=(IDS, 1, 400))
    fleeting, lasting = (
        Dependence.from_history(each, 7, STEPS, {}) for each in (noise, noise.cumsum(-1))
    )
    assert (fleeting.over_steps[0][1] < 0.2, lasting.over_steps[0][1] > 0.7) == (True, True)
