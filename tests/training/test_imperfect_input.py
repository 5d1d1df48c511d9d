"""Forecasts from wild values, gaps, new units, trends and shifts, on small made-up tables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.robustness.disturbances import DISTURBANCES
from benchmarks.robustness.scoring import disturbed, misses
from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import ForecastWarning
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.evaluate import evaluate
from cvaformer.evaluation.origins import WindowSet
from cvaformer.model import Forecaster
from cvaformer.training import train
from cvaformer.training.demo import synthetic_site
from tests.tiny import THOROUGH, skip_export, train_tiny

pytestmark = pytest.mark.filterwarnings("ignore::cvaformer.data.forecasts.ForecastWarning")

SITE = synthetic_site(days=84)[["load", "temperature"]]
TRAINED = 63 * 24
QUANTILES = [0.1, 0.9]


@pytest.fixture(scope="module")
def sturdy(tmp_path_factory, backbone):
    with pytest.MonkeyPatch.context() as patch:
        skip_export(patch)
        models = tmp_path_factory.mktemp("sturdy")
        checkpoint = train_tiny(
            SITE[:TRAINED], models, backbone, horizon=24, lookback=336, config=THOROUGH
        )
    return Forecaster(checkpoint, "cpu", "torch")


def unseen(forecaster, frame, origins):
    table = forecaster.read(frame)
    scales = np.tile(forecaster.layout.scales, (len(table.bounds) - 1, 1))
    return WindowSet(WindowCutter(table, forecaster.layout), origins, scales)


def days(count):
    return pd.date_range("2023-01-02", periods=count, freq="D", name="date")


def curves(forecaster, frame, variable="load", **arguments):
    found = forecaster.forecast(frame, quantiles=QUANTILES, **arguments)
    return found[found["variable"] == variable][["forecast", "q0.1", "q0.9"]].to_numpy()


@pytest.mark.parametrize("title", DISTURBANCES)
def test_each_disturbance_meets_the_benchmarks_goals(sturdy, title):
    test = unseen(sturdy, SITE, np.arange(TRAINED, len(SITE) - 96, 5))
    found = disturbed(sturdy, test, DISTURBANCES[title])
    assert not misses(found, DISTURBANCES[title]), found
    if title in ("Clean", "Times 1,000"):
        assert found["warned"] == (title != "Clean")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    end=st.integers(100, len(SITE)), power=st.floats(-9, 9), horizon=st.sampled_from([5, 24, 60])
)
def test_multiplying_a_history_multiplies_its_forecast_and_quantiles(sturdy, end, power, horizon):
    history = SITE[:end].tail(336).astype(float)
    history.iloc[-30, 0], history.iloc[-4:, 1] = 1e6, np.nan
    plain, scaled = (curves(sturdy, history * factor, horizon=horizon) for factor in (1, 10**power))
    np.testing.assert_allclose(scaled / 10**power, plain, rtol=1e-4)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(end=st.integers(336, len(SITE)), gap=st.integers(1, 150))
def test_a_gap_at_the_end_never_narrows_the_intervals(sturdy, end, gap):
    history = SITE[:end].tail(336).astype(float)
    gapped = history.assign(load=history["load"].mask(np.arange(336) >= 336 - gap))
    whole, after_gap = (np.diff(curves(sturdy, each)[:, 1:]).mean() for each in (history, gapped))
    assert after_gap >= whole


def test_a_wild_value_is_named_and_counts_as_a_gap(sturdy):
    history = SITE.tail(400).astype(float)
    wild, gapped = history.copy(), history.copy()
    wild.iloc[-7, 0], gapped.iloc[-7, 0] = 65535, np.nan
    with pytest.warns(ForecastWarning, match=f"impossible.*'load' = 65535 at {history.index[-7]}"):
        found = curves(sturdy, wild)
    np.testing.assert_array_equal(found, curves(sturdy, gapped))


def test_a_meter_that_stays_at_zero_is_followed(sturdy):
    history = SITE.tail(400).astype(float)
    history.iloc[-60:, 0] = 0
    result = sturdy.forecasts(sturdy.read(history), quantiles=QUANTILES)
    told = " ".join(text for _, text in result.warnings)
    assert ("stopped at 0 for 'load'" in told, "impossible" in told) == (True, False)
    forecast, low, high = curves(sturdy, history).T
    assert (forecast.max(), low.max()) == (0, 0)
    assert high.mean() > 50  # it may start again


def test_many_ids_give_one_line_for_each_kind_of_warning(sturdy):
    ids = {
        f"site {n}": SITE[n : n + 336].set_axis(SITE.index[:336]).astype(float) for n in range(40)
    }
    for n, frame in enumerate(ids.values()):
        frame.iloc[-1 - n, n % 2] = 1e7 + n
    with pytest.warns(ForecastWarning) as caught:
        sturdy.forecast(pd.concat(ids, names=["id"]))
    assert str(caught[0].message).count("impossible") == 1
    assert "39 more ids" in str(caught[0].message)


def test_a_known_variable_in_other_units_is_warned_of_and_a_wild_one_set_aside(fit, site):
    forecaster = fit(site, targets=["load"], known=["temperature"], lookback=48)
    table = site.astype(float)
    table.iloc[-12:, [0, 1, 3]] = np.nan
    assert not forecaster.forecasts(forecaster.read(table)).warnings
    with pytest.warns(ForecastWarning, match="Far outside.*'temperature'"):
        forecaster.forecast(table.assign(temperature=table["temperature"] * 1.8 + 32))
    table.iloc[-5, 2] = -9999
    with pytest.warns(ForecastWarning, match=f"'temperature' = -9999 at {site.index[-5]}"):
        forecaster.forecast(table)


@pytest.mark.parametrize("value", [65535, -9999.5, 4294967295])
def test_a_wild_cell_is_neither_learned_from_nor_scored(fit, site, capsys, value):
    dirty, gapped = site.astype(float), site.astype(float)
    dirty.iloc[300, 0], gapped.iloc[300, 0] = value, np.nan
    forecaster = fit(dirty, quiet=False)
    found, expected = forecaster.checkpoint.manifest, fit(gapped).checkpoint.manifest
    assert f"'load' = {value} at {site.index[300]}" in capsys.readouterr().err
    assert (found.scores, found.statistics, found.layout.scaling) == (
        expected.scores,
        expected.statistics,
        expected.layout.scaling,
    )

    dirty.iloc[-30, 0], gapped.iloc[-30, 0] = value, np.nan
    one, other = (evaluate(forecaster, forecaster.read(each[400:])) for each in (dirty, gapped))
    assert one.backtest.scores() == other.backtest.scores()
    assert f"at {site.index[-30]}" in one.summarise()


def test_spikes_that_recur_are_real(fit, capsys):
    random = np.random.default_rng(0)
    prices = pd.DataFrame({"price": random.normal(40, 2, 1500)}, days(1500))
    prices.iloc[50::130] = random.uniform(120, 200, (12, 1))
    forecaster = fit(prices, quiet=False)
    assert "impossible" not in capsys.readouterr().err
    assert not forecaster.forecasts(forecaster.read(prices[:1481])).warnings
    with pytest.warns(ForecastWarning, match="impossible"):
        forecaster.forecast(prices.assign(price=np.append(prices["price"][:-1], 1e5)))


def test_amounts_and_shares_keep_to_their_bounds_and_a_temperature_may_cross_zero(fit):
    random = np.random.default_rng(0)
    columns = {
        "stock": random.poisson(200, 400),
        "uptime": 100 - random.exponential(3, 400),
        "temperature": random.normal(20, 2, 400),
        "margin": random.normal(20, 2, 400),
    }
    forecaster = fit(pd.DataFrame(columns, days(400)), horizon=7, bounds={"Margin": (None, 24)})
    falling = np.linspace(96, 1, 96) + random.uniform(0, 1, 96)
    history = {
        "stock": falling,
        "uptime": 100 - falling,
        "temperature": falling,
        "margin": 99 - falling,
    }
    frame = forecaster.forecast(pd.DataFrame(history, days(96)), quantiles=[0.01, 0.99])
    found = frame.set_index("variable").drop(columns="timestamp").stack().groupby("variable")
    assert (found.min()["stock"], found.max()["uptime"], found.max()["margin"]) == (0, 100, 24)
    assert found.min()["temperature"] < -3


@pytest.mark.parametrize(
    "bounds", [{"load": (5, 1)}, {"load": (None, None)}, {"load": 0}, {"solar": (0, 1)}]
)
def test_bounds_that_make_no_sense_are_refused(fit, site, bounds):
    with pytest.raises(InputError, match="lowest and highest"):
        fit(site, targets=["load"], bounds=bounds)


def test_bounds_that_the_table_contradicts_are_refused(fit, site):
    with pytest.raises(InputError, match="'load' is outside its --bounds"):
        fit(site, bounds={"load": (5000, None)})


def test_a_change_that_has_only_just_lasted_is_followed_with_the_old_level_in_reach(sturdy):
    history = SITE.tail(400).astype(float)
    usual = curves(sturdy, history)[:, 0].mean()
    history.iloc[-3:, 0] += 5000
    forecast, low, _ = curves(sturdy, history).mean(axis=0)
    assert low < usual + 1000 < 4000 < forecast


def test_forecasts_of_skewed_sales_add_up_and_say_that_they_are_means(fit):
    random, week = np.random.default_rng(0), 1 + 0.3 * np.sin(np.arange(500) * 2 * np.pi / 7)
    shops = {
        n: pd.DataFrame({"sales": 50 * week * random.lognormal(0, 0.5, 500)}, days(500))
        for n in range(40)
    }
    table = pd.concat(shops, names=["id"])
    frame = fit(table, horizon=14, config=THOROUGH).forecast(table)
    assert frame.attrs["point"] == {"sales": "mean"}
    assert frame["forecast"].mean() == pytest.approx(table["sales"].mean(), rel=0.04)


@pytest.mark.parametrize("kind", ["sparse", "meter"])
def test_every_round_of_a_long_horizon_covers(fit, kind):
    counts = np.random.default_rng(0).poisson(0.4 if kind == "sparse" else 30, 2000)
    table = pd.DataFrame({"y": counts if kind == "sparse" else counts.cumsum()}, days(2000))
    forecaster = fit(table[:1000], horizon=7, config=THOROUGH)
    rolled = DISTURBANCES["Rolled 4 horizons"]
    found = disturbed(forecaster, unseen(forecaster, table, np.arange(1000, 1970, 3)), rolled)
    assert found["cover"] >= 0.65
    widths = np.diff(curves(forecaster, table, "y", horizon=56)[:, 1:]).reshape(8, 7).mean(axis=1)
    assert widths[0] < widths[1] < widths[7]


def test_evaluate_shows_what_the_reader_mended(sturdy):
    evaluation = evaluate(sturdy, sturdy.read(SITE.drop(SITE.index[-100:-97])))
    assert "Read 3 steps with no row as missing" in evaluation.summarise()


def test_training_says_when_the_table_has_no_new_rows(
    site, backbone, tmp_path, monkeypatch, capsys
):
    skip_export(monkeypatch)
    train_tiny(site[:-24], tmp_path, backbone)
    for said in (False, True):
        train(site, models=tmp_path, continue_from="model")
        assert ("no new rows" in capsys.readouterr().err) == said


def test_more_variables_than_a_request_holds_are_refused_before_training(fit):
    with pytest.raises(InputError, match="4,097 variables, and a model takes 4,096"):
        fit(
            pd.DataFrame(np.random.default_rng(0).normal(size=(50, 4097)), days(50)).add_prefix("v")
        )
