"""Variables that move before a target are found and used, and chance is not taken for one."""

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.forecasts import ForecastWarning
from cvaformer.evaluation.verdict import describe_training
from cvaformer.model.networks.settings import Lead
from cvaformer.training import train
from tests.tiny import THOROUGH

DAYS = pd.date_range("2022-01-03", periods=900, freq="D", name="date")


def shop(**lags):
    """Weekly sales that follow each named variable by its lag, beside two that mean nothing."""
    random = np.random.default_rng(0)
    sales = 100 + 10 * np.sin(np.arange(len(DAYS)) * 2 * np.pi / 7) + random.normal(0, 2, len(DAYS))
    table = pd.DataFrame({"sales": sales}, DAYS)
    table["noise"], table["walk"] = random.normal(size=900), random.normal(size=900).cumsum()
    for name, lag in lags.items():
        table[name] = random.normal(50, 5, len(DAYS))
        table["sales"] += 3 * table[name].shift(lag, fill_value=50)
    return table


def leads(checkpoint):
    return {Lead(**lead) for lead in checkpoint.manifest.members["steps"].fitted["leads"]}


def test_leaders_are_found_and_cut_the_error(fit):
    table = shop(visits=7, quotes=12)
    led, alone = (
        fit(each, horizon=7, targets=["sales"], config=THOROUGH)
        for each in (table, table[["sales"]])
    )
    assert leads(led.checkpoint) == {
        Lead(target="sales", leader="visits", lag=7),
        Lead(target="sales", leader="quotes", lag=12),
    }
    assert "'sales' follows 'visits' by 7 steps" in describe_training(led.checkpoint)
    errors = [each.checkpoint.manifest.scores.forecasters["model"].mae for each in (led, alone)]
    assert errors[0] < 0.5 * errors[1]


def test_a_rise_in_the_leader_moves_the_step_that_follows_it_and_its_quantiles(fit):
    table = shop(visits=5)
    forecaster = fit(table, horizon=7, targets=["sales"])
    busier = table.copy()
    busier.loc[DAYS[-3], "visits"] += 10
    before, after = (
        forecaster.forecast(each, quantiles=[0.1, 0.9]).iloc[:, -3:] for each in (table, busier)
    )
    moved = (after - before).to_numpy()
    assert moved[2] == pytest.approx(30, rel=0.25)
    assert np.abs(np.delete(moved, 2, axis=0)).max() < 6


def test_a_gap_in_the_leader_is_not_taken_for_its_last_value_and_widens_the_interval(fit):
    table = shop(visits=7)
    forecaster = fit(table, horizon=7, targets=["sales"])
    whole = forecaster.forecast(table, quantiles=[0.1, 0.9])
    table.loc[DAYS[-8], "visits"] = 65
    table.loc[DAYS[-7:], "visits"] = np.nan
    with pytest.warns(ForecastWarning):
        gapped = forecaster.forecast(table, quantiles=[0.1, 0.9])
    assert gapped["forecast"].mean() == pytest.approx(table["sales"].mean(), abs=15)
    narrow, wide = ((each["q0.9"] - each["q0.1"]).mean() for each in (whole, gapped))
    assert narrow < 15
    assert wide == pytest.approx(2.56 * 15, rel=0.4)  # what the visits add is then unknown


def test_unrelated_variables_lead_nothing(fit):
    random = np.random.default_rng(1)
    walks = pd.DataFrame(random.normal(size=(900, 8)).cumsum(axis=0), DAYS).add_prefix("walk ")
    assert not leads(fit(shop().join(walks), horizon=7).checkpoint)


def test_a_short_lead_is_used_under_a_long_horizon_and_carries_over(fit, tmp_path):
    table = shop(visits=2)
    forecaster = fit(table, horizon=56, targets=["sales"])
    assert Lead(target="sales", leader="visits", lag=2) in leads(forecaster.checkpoint)
    later = train(table, models=tmp_path, continue_from="model:1", promote=False, quiet=True)
    assert leads(later) == leads(forecaster.checkpoint)


def test_a_coincidence_that_all_ids_share_is_no_lead(fit):
    random, days = np.random.default_rng(3), DAYS[:150]
    shock, rate = random.normal(size=(2, len(days))).cumsum(axis=1)
    stores = {
        f"s{store}": pd.DataFrame(
            {"y": 50 + shock + random.normal(0, 0.3, 150), "rate": rate}, days
        )
        for store in range(30)
    }
    assert not leads(fit(pd.concat(stores, names=["id"]), horizon=7, targets=["y"]).checkpoint)
