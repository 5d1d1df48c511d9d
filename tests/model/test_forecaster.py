import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import ForecastWarning, PartialForecastError
from cvaformer.data.options import TableOptions
from cvaformer.evaluation.evaluate import evaluate
from cvaformer.model import Forecaster

IN_OTHER_UNITS = pytest.mark.filterwarnings("ignore:.*Far outside")
DECILES = [level / 10 for level in range(1, 10)]


def wide(frame):
    return frame.pivot(index="timestamp", columns="variable", values="forecast")


def test_the_forecast_is_dated_and_in_the_tables_order(forecaster, site):
    frame = forecaster.forecast(site, quantiles=[0.9, 0.1])
    assert list(frame) == ["timestamp", "variable", "forecast", "q0.1", "q0.9"]
    assert list(frame["variable"].unique()) == list(site)
    expected = pd.date_range(site.index[-1], periods=13, freq="h")[1:]
    assert list(frame["timestamp"][:12]) == list(expected)


@pytest.mark.parametrize(("level", "height"), [(1e9, 1.0), (0.0, 1e-9), (1e-9, 1e-12)])
@IN_OTHER_UNITS
def test_a_wave_survives_on_any_level(forecaster, site, level, height):
    wave = np.sin(np.arange(len(site)) * 2 * np.pi / 24)
    forecast = wide(forecaster.forecast(site.assign(temperature=level + height * wave)))
    heights = (forecast["temperature"] - level) / height
    assert heights.nunique() == 12
    assert np.ptp(heights) > 0.02
    assert np.abs(heights).max() < 5


@pytest.mark.parametrize("constant", [7.0, 0.0, 1e6, 0.1, -3.3])
@IN_OTHER_UNITS
def test_a_constant_comes_back(forecaster, site, constant):
    frame = forecaster.forecast(site * 0 + constant, quantiles=[0.1, 0.9])
    assert (frame[["forecast", "q0.1", "q0.9"]] == constant).all(axis=None)


@IN_OTHER_UNITS
def test_a_forecast_does_not_depend_on_its_batch(forecaster, site):
    history = site.tail(48)
    alone = forecaster.forecast(history)
    pd.testing.assert_frame_equal(forecaster.forecast(history), alone, check_exact=True)
    others = {f"other {n}": (site[n : n + 48] * 1000).set_axis(history.index) for n in range(31)}
    among = forecaster.forecast(pd.concat({**others, "ours": history}, names=["id"]).reset_index())
    difference = wide(among[among["id"] == "ours"]) - wide(alone)
    assert ((difference / history.std()).abs() <= 1e-4).all(axis=None)


def test_variables_are_matched_by_name(forecaster, site):
    expected = forecaster.forecast(site)
    pd.testing.assert_frame_equal(forecaster.forecast(site[list(site)[::-1]]), expected)
    with pytest.raises(InputError, match="temperature"):
        forecaster.forecast(site.rename(columns={"temperature": "temprature"}))


def test_a_shorter_horizon_is_a_prefix_and_a_longer_one_warns(forecaster, site):
    usual = wide(forecaster.forecast(site))
    pd.testing.assert_frame_equal(wide(forecaster.forecast(site, horizon=5)), usual[:5])
    with pytest.warns(ForecastWarning, match="not calibrated"):
        longer = wide(forecaster.forecast(site, horizon=24))
    pd.testing.assert_frame_equal(longer[:12], usual)
    continued = wide(forecaster.forecast(pd.concat([site, usual])))
    np.testing.assert_allclose(longer[12:], continued, rtol=1e-5)
    with pytest.raises(InputError, match="from 1 to 96"):
        forecaster.forecast(site, horizon=97)


def test_two_different_versions_are_refused(models):
    with pytest.raises(InputError, match="Give the version once"):
        Forecaster.load(models, "site:2", 1)


def test_one_row_gets_a_naive_forecast_that_says_so(forecaster, site):
    with pytest.warns(ForecastWarning, match="naive"):
        forecast = wide(forecaster.forecast(site.tail(1)))
    assert (forecast == site.iloc[-1][forecast.columns]).all(axis=None)


@pytest.mark.parametrize("rows", [14, 47])
def test_a_short_history_is_forecast_with_a_warning(forecaster, site, rows):
    high = site.assign(load=site["load"] + 1e6).tail(rows)
    with pytest.warns(ForecastWarning, match=f"has {rows} of the 48 rows") as caught:
        forecast = wide(forecaster.forecast(high))
    assert "naive" not in str(caught[0].message)
    assert (forecast["load"] - 1e6).between(0, 1000).all()  # padding would drag it to zero


def test_gaps_are_reported_and_an_empty_variable_is_refused(forecaster, site):
    gappy = site.astype(float)
    gappy.iloc[-3, 0] = gappy.iloc[-7, 2] = np.nan
    with pytest.warns(ForecastWarning, match=r"'load', 'temperature' \(2 in all\)"):
        assert forecaster.forecast(gappy)["forecast"].notna().all()
    with pytest.raises(InputError, match=r"no value.*'solar'"):
        forecaster.forecast(site.assign(solar=np.nan))


def test_one_bad_id_does_not_stop_the_others(forecaster, site):
    parts = {"good": site.tail(48), "empty": site.tail(48).assign(load=np.nan)}
    with pytest.raises(PartialForecastError, match="id 'empty'") as caught:
        forecaster.forecast(pd.concat(parts, names=["id"]).reset_index())
    assert set(caught.value.forecasts.frame["id"]) == {"good"}


@pytest.fixture
def seven_ids(site):
    parts = {f"s{n}": site[n : n + 48].set_axis(site.index[:48]) for n in range(7)}
    return pd.concat(parts, names=["id"]).reset_index()


def test_a_batch_that_runs_out_of_memory_is_split(forecaster, seven_ids, site, monkeypatch):
    def results():
        frame = forecaster.forecast(seven_ids, quantiles=[0.1])
        scores = evaluate(forecaster, forecaster.read(site[-70:])).backtest.scores()
        return frame, scores.forecasters["model"].mae

    def run_in_little_memory(inputs):
        if len(inputs["past"]) > room:
            raise MemoryError
        return run(inputs)

    (expected, expected_mae), run, room = results(), forecaster.ensemble.engines[0].run, 2
    monkeypatch.setattr(forecaster.ensemble.engines[0], "run", run_in_little_memory)
    frame, mae = results()
    pd.testing.assert_frame_equal(frame, expected, atol=1e-3)
    assert mae == pytest.approx(expected_mae, rel=1e-4)
    room = 0
    with pytest.raises(MemoryError):
        results()


def test_an_id_whose_forecast_is_not_finite_fails(forecaster, seven_ids, site, monkeypatch):
    def run_with_a_nan(inputs):
        outputs = run(inputs)
        outputs["forecast"][2, 0, 0] = np.nan
        return outputs

    run = forecaster.ensemble.engines[0].run
    monkeypatch.setattr(forecaster.ensemble.engines[0], "run", run_with_a_nan)
    seven_ids.loc[seven_ids["id"] == "s0", "load"] = np.nan  # so the engine's third is the fourth
    with pytest.raises(PartialForecastError, match=r"id 's3': [^.]*not finite") as caught:
        forecaster.forecast(seven_ids)
    frame = pickle.loads(pickle.dumps(caught.value)).forecasts.frame  # as from a process pool
    assert list(frame["id"].unique()) == ["s1", "s2", "s4", "s5", "s6"]
    assert frame["forecast"].notna().all()
    with pytest.raises(InputError, match="not finite"):
        evaluate(forecaster, forecaster.read(site[-70:]))


def test_a_table_option_takes_a_lone_name_and_numbers(forecaster, seven_ids):
    marked = seven_ids.copy()
    marked.loc[5, "load"], seven_ids.loc[5, "load"] = -1, np.nan
    with pytest.warns(ForecastWarning):
        expected = forecaster.forecast(seven_ids)
    with pytest.warns(ForecastWarning):
        found = forecaster.forecast(marked, options=TableOptions(id="id", missing=[-1]))
    pd.testing.assert_frame_equal(found, expected)


@IN_OTHER_UNITS
def test_a_floor_of_zero_holds_only_while_the_history_keeps_to_it(forecaster, site):
    assert "temperature" not in forecaster.layout.seen_bounds
    lowest = forecaster.forecast(site[:-6], quantiles=[0.01]).groupby("variable")["q0.01"].min()
    assert lowest["solar"] == 0
    below = forecaster.forecast(site[:-6].assign(solar=site["solar"] - 500))
    assert wide(below)["solar"].max() < 0


@settings(max_examples=15, deadline=None, derandomize=True)
@given(end=st.integers(48, 900), levels=st.sets(st.integers(1, 99), min_size=2, max_size=12))
def test_quantiles_never_cross(forecaster, site, end, levels):
    frame = forecaster.forecast(site[end - 48 : end], quantiles=[level / 100 for level in levels])
    assert (np.diff(frame.iloc[:, 3:], axis=1) >= 0).all()


def test_the_median_is_the_forecast(forecaster, site):
    frame = forecaster.forecast(site, quantiles=DECILES)
    np.testing.assert_allclose(frame["q0.5"], frame["forecast"])
    with pytest.raises(InputError, match=r"from 0\.01 to 0\.99"):
        forecaster.forecast(site, quantiles=[1.0])


@pytest.mark.parametrize("change", ["2026-03-29", "2026-10-25"])
@pytest.mark.parametrize("hours_after", [-4, 20])
def test_seasons_follow_the_local_clock(forecaster, site, change, hours_after):
    def forecast_by_hour(end):
        times = pd.date_range(end=end, periods=100, freq="h")
        day = site[24:48].iloc[times.hour].set_axis(times)
        forecast = wide(forecaster.forecast(day))["load"]
        return forecast.groupby(forecast.index.hour).first()

    end = (pd.Timestamp(change) + pd.Timedelta(hours=hours_after)).tz_localize("Europe/Berlin")
    across, usual = forecast_by_hour(end), forecast_by_hour(end - pd.DateOffset(days=7))
    hours = across.index.intersection(usual.index)
    # The window's mean and deviation still count the hour that was added or lost.
    np.testing.assert_allclose(across[hours], usual[hours], atol=0.05 * site["load"].std())
