"""Which members a model gets, and their weights."""

import shutil
import warnings

import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import ForecastWarning
from cvaformer.data.prepare import prepare
from cvaformer.data.review import set_aside_wild
from cvaformer.data.screening import Screening
from cvaformer.data.windows import Windows
from cvaformer.evaluation.verdict import describe_training
from cvaformer.model import Forecaster
from cvaformer.model.engines.onnx_engine import OnnxEngine
from cvaformer.model.members.smoothing import Smoothing
from cvaformer.model.quantiles import HIGH, LOW
from cvaformer.training import train
from cvaformer.training.combine.weights import Errors, choose_weights
from cvaformer.training.export.trees import trees_graph
from tests.layouts import plain_layout
from tests.tiny import CONFIGS, THOROUGH, skip_export, train_tiny

KEPT = CONFIGS["default"] | {"pretrained": {"least_gain": -1e9}}


def errors_of(values, targets=1, horizon=1, horizons=1000):
    place = np.arange(len(values))
    where = place % targets, place // targets % horizon, place // (targets * horizon)
    return Errors(
        (*"abc"[: values.shape[1]],), values, *where, np.zeros(targets, bool), horizon, horizons
    )


def test_weights_favour_the_better_member_as_far_as_the_windows_can_be_trusted():
    values = np.random.default_rng(0).normal(size=(4000, 2)) * [1, 1.2]
    many, few = (choose_weights(errors_of(values, horizons=n), {"a": 1, "b": 1}) for n in (1000, 2))
    assert many["a"] == pytest.approx(0.59, abs=0.03)
    assert few["a"] == pytest.approx(0.51, abs=0.01)
    assert choose_weights(errors_of(values * [1, 3], horizons=2), {"a": 1, "b": 1}) == {"a": 1}


@pytest.mark.parametrize(("by", "shape"), [("target", (2, 1)), ("step", (1, 24)), (None, (1, 1))])
def test_weights_differ_by_target_or_step_only_where_that_helps(by, shape):
    errors = errors_of(np.random.default_rng(0).normal(size=(9600, 2)), 2, 24)
    first = {"target": errors.target == 0, "step": errors.step < 14, None: errors.time < 0}[by]
    errors.values[:] *= np.where(first[:, None], [1, 3], [3, 1])
    weights = choose_weights(errors, {"a": 1, "b": 1})["a"]
    assert weights.shape == shape
    assert by is None or weights[0, 0] > weights[-1, -1] + 0.3


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 60), st.lists(st.sampled_from([0, 1e-9, 1, 1e9]), min_size=3, max_size=3))
def test_weights_are_shares_whatever_the_errors(count, sizes):
    values = np.random.default_rng(count).normal(size=(count, 3)) * sizes
    weights = np.stack(
        [*choose_weights(errors_of(values, 2, 3), {"a": 1, "b": 1, "c": 0}).values()]
    )
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=0), 1)


def test_the_graph_of_the_trees_predicts_as_lightgbm_does(tmp_path):
    random = np.random.default_rng(0)
    features = random.normal(size=(3000, 3)).astype(np.float32).round(1)
    features[::7, 0] = np.nan
    truth = np.nan_to_num(features, nan=5) @ [1, 2, -1]
    booster = lightgbm.train({"verbosity": -1}, lightgbm.Dataset(features, truth), 20)
    onnx.save(trees_graph({1: booster.dump_model()["tree_info"]}, 3, 2), path := tmp_path / "graph")
    features[::5, 1] = np.nan  # which training never saw
    found = OnnxEngine(path, "cpu").run({"features": features})["outputs"]
    np.testing.assert_allclose(found, np.outer(booster.predict(features), [0, 1]), atol=1e-4)


def test_the_trees_learn_a_promotion_and_a_date(fit):
    random, days = np.random.default_rng(0), pd.date_range("2015-01-01", "2021-03-03")
    promo = random.random(len(days)) < 0.2
    sold = 100 + 30 * promo - 40 * (days.day == 1) + random.normal(0, 2, len(days))
    table = pd.DataFrame({"sold": sold, "promo": promo * 1.0}, days)
    forecaster = fit(
        table[:-7],
        horizon=7,
        known=["promo"],
        config=THOROUGH | {"steps": {"rounds": 1, "round_steps": 1}},
    )
    assert forecaster.checkpoint.manifest.parts["trees"] > 0.5
    table.iloc[-7:, 0] = np.nan
    np.testing.assert_allclose(forecaster.forecast(table)["forecast"], sold[-7:], atol=12)


def months(count):
    step = np.arange(count + 12)
    values = (
        100
        + 3 * step
        + 15 * np.sin(step * np.pi / 6)
        + np.random.default_rng(0).normal(size=len(step))
    )
    return pd.DataFrame({"sold": values}, pd.date_range("2020-01-01", periods=len(step), freq="MS"))


@pytest.mark.parametrize(("rows", "note"), [(24, "Nothing was learned"), (39, "no backtest")])
def test_a_short_table_gives_a_year_with_its_trend(fit, rows, note):
    table = months(rows)
    forecaster = fit(table[:rows])
    assert note in describe_training(forecaster.checkpoint)
    frame = forecaster.forecast(table[:rows], quantiles=[0.1, 0.9])
    np.testing.assert_allclose(frame["forecast"], table["sold"][rows:], rtol=0.06)
    assert (frame["q0.1"] < frame["forecast"]).all()


@pytest.mark.parametrize("rows", [2, 5, 13, 31, 32, 44])
def test_no_table_is_too_short(fit, rows):
    table = months(rows)[:rows]
    with warnings.catch_warnings(action="ignore", category=ForecastWarning):
        frame = fit(table).forecast(table, quantiles=[0.1])
    assert frame["forecast"].between(50, 350).all()


def test_a_network_alone_still_needs_rows(fit):
    with pytest.raises(InputError, match="needs 32 rows"):
        fit(months(24)[:24], preset="paper")


def test_the_pretrained_member_must_earn_its_place(fit, site):
    """A random one cannot, and what is left is the model that is trained without it."""
    with_cvaformer = CONFIGS["default"] | {"members": {"cvaformer": 0.3}}
    default, fast = fit(site, preset="default"), fit(site, preset="fast", config=with_cvaformer)
    assert "and must by 2%" in describe_training(default.checkpoint)
    assert default.checkpoint.manifest.files == fast.checkpoint.manifest.files
    assert default.checkpoint.manifest.parts == fast.checkpoint.manifest.parts
    assert default.layout == fast.layout


def test_fast_runs_cvaformer_only_for_its_branches(models):
    ensemble = Forecaster.load(models, "site").ensemble
    assert "cvaformer" not in ensemble.running({"quantiles"})
    assert "cvaformer" in ensemble.running({"branches"})


def test_a_window_must_fit_the_budget(fit, site):
    config = KEPT | {"pretrained": {"tokens": 50}}
    (note,) = fit(site, preset="default", config=config).checkpoint.manifest.notes
    assert "would cost it 72 tokens, and the budget, `pretrained.tokens`, is 50" in note


def test_a_kept_member_reads_more_rows_and_needs_no_hub_again(
    site, backbone, tmp_path, monkeypatch
):
    skip_export(monkeypatch)
    monkeypatch.setattr("cvaformer.training.combine.weights.FAR_BEHIND", 1e9)
    config = KEPT | {"members": {"pretrained": 50}}
    first = train_tiny(site[:400], tmp_path, backbone, preset="default", config=config, name="a")
    forecaster = Forecaster(first, "cpu", "torch")
    assert (forecaster.layout.lookback, forecaster.layout.recent.lookback) == (800, 154)
    assert forecaster.ensemble.cost(set()) == 4 * (50 + 1 + 1)
    assert forecaster.ensemble.cost(set(), rows=30) == 4 * (2 + 1 + 1)
    assert "Chronos-2" in describe_training(first)
    whole, latest = (forecaster.forecast(site[start:800])["forecast"] for start in (0, 600))
    assert (whole != latest).any()
    silent = site[:800].assign(load=site["load"][:600])  # the others would make it up
    with pytest.raises(InputError, match="no value in its last 154 rows for 'load'"):
        forecaster.forecast(silent)

    def no_hub():
        raise OSError("The hub is down.")

    monkeypatch.setattr("cvaformer.model.untrained.cached_checkpoint", no_hub)
    arguments = {"config": config, "preset": "default", "promote": False}
    again, other = (train_tiny(site[:400], tmp_path, backbone, name=n, **arguments) for n in "ab")
    assert again.manifest.parts == first.manifest.parts
    assert other.manifest.notes == ("Chronos-2 was left out. The hub is down.",)
    continued = train(site[:450], continue_from="a", models=tmp_path, quiet=True, promote=False)
    assert continued.manifest.layout == first.manifest.layout
    assert continued.manifest.members["pretrained"] == first.manifest.members["pretrained"]


def test_retraining_keeps_the_served_preset(models, site, backbone, tmp_path, monkeypatch, capsys):
    skip_export(monkeypatch)
    shutil.copytree(models / "site", tmp_path / "site")
    arguments = {"config": CONFIGS["default"], "backbone": backbone, "promote": False}
    again = train(site, 12, name="site", models=tmp_path, **arguments)
    assert again.manifest.recipe["preset"] == "fast"
    assert "Keeping the preset `fast` of site:1" in capsys.readouterr().err


def test_a_new_id_does_not_take_a_short_tables_validation_rows(fit):
    days, random = pd.date_range(end="2024-01-01", periods=41), np.random.default_rng(0)
    series = {name: pd.DataFrame({"y": random.random(40)}, days[:-1]) for name in "abcde"}
    series["new"] = pd.DataFrame({"y": random.random(3)}, days[-3:])
    table = pd.concat(series, names=["id", "day"]).reset_index()
    assert fit(table, horizon=14).checkpoint.manifest.calibration


@pytest.mark.parametrize("gap", [0, 59, 100, 192, 400])
def test_smoothing_keeps_its_level_and_its_doubt_over_a_gap(gap):
    layout = plain_layout("a", lookback=672, horizon=12).changed(seasons=(24,))
    past = np.random.default_rng(0).normal(1000, 15, (1, 1, 672))
    past[..., 672 - gap :] = np.nan
    windows = Windows(past, np.empty((1, 0, 12)), np.full((1, 684), np.nan), np.array([None]))
    found = Smoothing(layout, 672).predict(prepare(layout, windows), {"quantiles"})
    assert np.abs(found.forecast - 1000).max() < 20
    assert 25 < (found.quantiles[..., HIGH] - found.quantiles[..., LOW]).mean() < 70


def test_a_long_look_back_hides_no_wild_value():
    layout = plain_layout("a", lookback=96, horizon=12).changed(screening=Screening()).reading(2048)
    past = np.linspace(20, 1000, 2048)[None, None]
    past[..., [100, -6]] = 65535, 3000
    windows = Windows(past, np.empty((1, 0, 12)), np.full((1, 2060), np.nan), np.array([None]))
    assert np.isnan(set_aside_wild(layout, windows)[0].past[0, 0]).nonzero()[0].tolist() == [
        100,
        2042,
    ]
