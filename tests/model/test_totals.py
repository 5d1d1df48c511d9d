import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import gather_forecasts
from cvaformer.data.reading import read_table
from cvaformer.model.arguments import Asked
from cvaformer.model.dependence import Dependence
from cvaformer.model.quantiles import HIGH, LEVELS, LOW, NORMAL_SCORES
from cvaformer.model.totals import add_up, forecast_totals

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


def sales(ends):
    """An id for each of `ends`, with that many rows. All have the same values."""
    values = 50 + np.random.default_rng(0).normal(size=max(ends.values()))
    days = pd.date_range("2024-01-01", periods=len(values))
    parts = [
        pd.DataFrame({"date": days, "sku": name, "brand": name[0], "y": values})[:end]
        for name, end in ends.items()
    ]
    return read_table(pd.concat(parts))


def totals(table, by, horizon=4, dependence=None, failing=None):
    def forecast(part, steps, levels):
        if not 1 <= steps <= 9:
            raise InputError("horizon must be from 1 to 9.")
        faults = {at: "No future." for at, name in enumerate(part.ids) if name == failing}
        return gather_forecasts(
            part,
            origins=part.bounds[1:] - 1,
            targets=["y"],
            mean_targets=["y"],
            levels=levels,
            values=np.tile([50, *50 + NORMAL_SCORES], (len(part.ids) - len(faults), 1, steps, 1)),
            notes={},
            faults=faults,
        )

    asked = Asked.of(None, {"total_by": by, "quantiles": [0.9]})
    return forecast_totals(table, forecast, ["y"], ["y"], horizon, asked, dependence)


def test_a_late_part_that_fails_takes_only_its_own_total_with_it():
    found = totals(sales({"a1": 60, "a2": 59, "b1": 60, "b2": 58}), "brand", failing="b2")
    assert found.frame[["id", "forecast"]].to_numpy().tolist() == [["a", 100]] * 4
    assert [name for name, _ in found.failures] == ["b"]


@pytest.mark.parametrize("horizon", [-1, 10**11])
def test_the_model_refuses_the_horizon_of_a_total(horizon):
    with pytest.raises(InputError, match=r"^horizon must be"):
        totals(sales({"a1": 60, "a2": 59}), "All", horizon)


def test_a_model_of_one_id_learns_from_the_table_how_ids_move_together():
    alone = Dependence(over_steps=((1, 0, 0, 0),), across_ids={})
    found = totals(sales({"a1": 60, "a2": 60}), "all", dependence=alone)
    np.testing.assert_allclose(found.frame["q0.9"] - 100, 2 * NORMAL_SCORES[HIGH], rtol=0.02)
