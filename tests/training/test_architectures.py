"""SE-LLM and the ablations, from a table to an answer."""

import numpy as np
import pytest

from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import ForecastWarning
from cvaformer.evaluation.evaluate import evaluate
from cvaformer.evaluation.report.page import render_report
from cvaformer.model import Forecaster
from cvaformer.training import train
from tests.networks import save_family
from tests.servers import running_server
from tests.tiny import CONFIGS, train_tiny


def report_of(forecaster, table):
    return render_report(evaluate(forecaster, forecaster.read(table)))


def test_sellm_on_qwen2_is_exported_promoted_and_served(site, tmp_path):
    backbone, models = save_family(tmp_path / "qwen2", "qwen2"), tmp_path / "models"
    checkpoint = train_tiny(site, models, backbone, architecture="sellm", lookback=100)
    on_torch = Forecaster(checkpoint, "cpu", "torch").forecast(site, quantiles=[0.9])
    history = {name: values[-100:].tolist() for name, values in site.items()}
    with running_server(models) as server:
        answer = server.http.post("/forecast", json={"history": history, "quantiles": [0.9]}).json()
    load = on_torch[on_torch["variable"] == "load"]
    np.testing.assert_allclose(answer["forecast"]["load"], load["forecast"], rtol=1e-4)
    np.testing.assert_allclose(answer["quantiles"]["0.9"]["load"], load["q0.9"], rtol=1e-4)
    assert not {"branches", "gate"} & answer.keys()


def test_sellm_learns_rolls_forward_reports_and_continues(fit, site, tmp_path):
    gappy = site.astype(float).assign(flat=7.0)
    gappy.iloc[:500:17, 0] = np.nan
    config = CONFIGS["sellm"] | {
        "segments": {"rounds": 1, "round_steps": 60, "learning_rate": 0.01}
    }
    arguments = {"config": config, "lookback": 48, "targets": ["solar", "load", "flat"]}
    forecaster = fit(gappy, architecture="sellm", **arguments)
    scores = forecaster.checkpoint.manifest.scores.forecasters
    assert scores["model"].mse < 0.5 * scores["last_value"].mse
    assert forecaster.layout.point == "mean"
    with pytest.warns(ForecastWarning, match="calibrated"):
        longer = forecaster.forecast(gappy, horizon=30).groupby("variable").head(12)
    np.testing.assert_array_equal(longer["forecast"], forecaster.forecast(gappy)["forecast"])
    assert "Both branches" not in report_of(forecaster, gappy[-80:])

    arguments = {"models": tmp_path, "continue_from": "model:1", "quiet": True, "promote": False}
    child = train(gappy[-200:], architecture="sellm", **arguments)
    assert child.manifest.files != forecaster.checkpoint.manifest.files
    with pytest.raises(InputError, match="Leave out --architecture"):
        train(gappy, architecture="cvaformer", **arguments)


def test_cvaformer_trains_and_reports_with_no_causal_module_and_no_blocks(fit, site):
    config = CONFIGS["paper"] | {"network": {"causal_module": False, "blocks": 0}}
    report = report_of(fit(site[["load"]], preset="paper", config=config), site[-150:])
    assert "Both branches" in report
    assert "Gate by variable" not in report
    assert "Attention between" not in report
