import base64
import re

import numpy as np
import pandas as pd
import pytest

from cvaformer.evaluation.evaluate import evaluate
from cvaformer.evaluation.report.charts import Charts
from cvaformer.evaluation.report.page import render_report
from cvaformer.evaluation.verdict import describe_parts, describe_training
from cvaformer.model import Forecaster
from cvaformer.training.demo import synthetic_site


@pytest.fixture(scope="module")
def forecaster(models):
    return Forecaster.load(models, "site", device="cpu")


def described(forecaster, frame):
    return evaluate(forecaster, forecaster.read(frame)).describe()


@pytest.mark.filterwarnings("ignore::cvaformer.data.forecasts.ForecastWarning")
def test_the_backtest_equals_forecasting_each_unseen_origin_by_hand(forecaster, site):
    table = pd.concat([site, synthetic_site(days=43).tail(24)]).astype(float)
    table.iloc[-2, 0] = np.nan
    result = described(forecaster, table)
    errors = {"model": [], "last_value": [], "seasonal_naive": []}
    for end in range(len(site), len(table) - 11):
        frame, load = forecaster.forecast(table[:end]), table["load"].to_numpy()
        truth = load[end : end + 12]
        errors["model"] += list(frame["forecast"][frame["variable"] == "load"] - truth)
        errors["last_value"] += list(load[end - 1] - truth)
        errors["seasonal_naive"] += list(load[end - 24 : end - 12] - truth)
    assert (result["windows"], result["trained_on_these_rows"]) == (13, False)
    assert result["first"] == table.index[len(site)].isoformat()
    for name, each in errors.items():
        found = result["by_variable"]["load"][name]
        assert found["mae"] == pytest.approx(np.nanmean(np.abs(each)), rel=1e-5)
        assert found["bias"] == pytest.approx(np.nanmean(each), rel=1e-4)
    assert len(result["by_step"]["ridge"]["mae"]) == 12


def test_rows_that_the_model_trained_on_are_called_so(forecaster, site):
    result = described(forecaster, site)
    assert result["trained_on_these_rows"]
    assert "trained on the period scored here" in result["notes"][0]
    assert result["verdict"].startswith("On the rows held out during training")


def test_validation_rows_are_not_scored_and_known_futures_are_declared(fit, site):
    forecaster = fit(site, split=(600, 200, 208), known=["temperature"])
    result = described(forecaster, site)
    stored = forecaster.checkpoint.manifest.scores
    assert (result["first"], result["windows"]) == (stored.first, stored.windows)
    assert result["forecasters"]["ridge"]["mse"] == pytest.approx(stored.forecasters["ridge"].mse)
    assert "true future values of temperature" in result["notes"][0]
    assert result["notes"][0] in describe_training(forecaster.checkpoint)


def test_parts_with_no_weight_are_not_listed(fit, site):
    parts = {"linear": 0.25, "steps": 0.749, "textual": 0.001, "last_value": 0.0}
    manifest = fit(site[["load"]]).checkpoint.manifest.model_copy(update={"parts": parts})
    assert describe_parts(manifest) == "ridge regression 25%, seasonal step heads 75%"


def test_ridge_continues_a_pure_wave(fit, site):
    wave = pd.DataFrame({"y": 50 + np.sin(np.arange(len(site)) / 3.3)}, site.index)
    scores = fit(wave, preset="paper").checkpoint.manifest.scores.forecasters
    assert scores["ridge"].mae < 0.01 < scores["seasonal_naive"].mae


def test_the_report_is_self_contained_and_keeps_names_as_text(fit, site):
    table = site.rename(columns={"load": "<script>alert(1)</script>", "solar": "$x^{$ 负荷"})
    forecaster = fit(table)
    page = render_report(evaluate(forecaster, forecaster.read(table)))
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 6
    pictures = [base64.b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in sources]
    assert "$x^{$ 负荷" in pictures[0].decode()
    assert page.index("On the rows held out") < page.index("<img")


def test_the_report_of_a_model_with_no_training_curves(models, site, monkeypatch):
    forecaster = Forecaster.load(models, "site", device="cpu")
    monkeypatch.setattr(type(forecaster.checkpoint.manifest), "curves", [])
    page = render_report(evaluate(forecaster, forecaster.read(site[-150:])))
    assert "<h2>Training</h2>" not in page


def test_the_report_of_many_ids_shows_several_each_after_its_history(fit, site):
    shops = {f"shop {n:02}": site[["load"]][: 100 + n] * (n + 1) for n in range(20)}
    table = pd.concat(shops, names=["shop"])
    forecaster = fit(table)
    evaluation = evaluate(forecaster, forecaster.read(table))
    axes = Charts(evaluation).forecasts().axes
    assert len({panel.get_title() for panel in axes}) == 8
    for panel in axes:
        shop = shops[panel.get_title().removesuffix(": load")]
        actual, forecast = panel.lines[:2]
        np.testing.assert_allclose(actual.get_ydata(), shop["load"].tail(7 * 12))
        assert list(forecast.get_xdata()) == list(shop.index[-12:])
    assert "Attention" not in render_report(evaluation)  # one variable can only read itself
