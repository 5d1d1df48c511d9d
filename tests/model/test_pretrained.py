"""Chronos-2 on our engine, alone and with no training."""

import os

import numpy as np
import pandas as pd
import pytest
from chronos import Chronos2Pipeline

from cvaformer.client import Client
from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import ForecastWarning
from cvaformer.data.options import TableOptions
from cvaformer.model import Forecaster, untrained
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.members.pretrained import HUB_SOURCE
from cvaformer.model.quantiles import LEVELS
from tests.model.test_engines import ONNX_CUDA
from tests.servers import running_server
from tests.tiny import skip_export, train_tiny

KNOWN = ["temperature"]


@pytest.fixture(scope="module")
def pretrained(backbone):
    return Forecaster.pretrained(device="cpu")


@pytest.fixture
def rows(site):
    """200 rows around 0 with a gap, and then 20 of the known variable alone."""
    frame = site[:220] - site.mean()
    frame.iloc[200:, frame.columns != "temperature"] = np.nan
    frame.iloc[30:70, 0] = np.nan
    return frame


@pytest.mark.skipif(not ONNX_CUDA, reason="no CUDA")
def test_cuda_gives_the_cpus_forecast(pretrained, rows):
    both = (pretrained, Forecaster.pretrained(device="cuda"))
    cpu, cuda = (each.forecasts(rows, horizon=20, known=KNOWN).frame["forecast"] for each in both)
    assert both[1].ensemble.engines[0].device == "cuda"
    np.testing.assert_allclose(cuda, cpu, atol=1e-3 * cpu.std())


def by_its_own_pipeline(pipeline, rows):
    """(target, step, level)"""
    past, ahead = rows[:200].astype("float32"), rows[200:].astype("float32")
    task = {
        "target": past.drop(columns=KNOWN).to_numpy().T,
        "past_covariates": {name: past[name].to_numpy() for name in KNOWN},
        "future_covariates": {name: ahead[name].to_numpy() for name in KNOWN},
    }
    (quantiles,), _ = pipeline.predict_quantiles([task], len(ahead), list(LEVELS))
    return np.sort(quantiles.numpy())


def by_ours(forecaster, rows):
    with pytest.warns(ForecastWarning, match="Missing values in 'load'"):
        frame = forecaster.forecast(rows, horizon=20, known=KNOWN, quantiles=LEVELS)
    return frame.iloc[:, 3:].to_numpy().reshape(-1, 20, len(LEVELS))


def test_it_forecasts_as_its_own_pipeline_does(pretrained, rows):
    own = Chronos2Pipeline.from_pretrained(os.environ["CVAFORMER_PRETRAINED"])
    expected = by_its_own_pipeline(own, rows)
    assert np.ptp(expected, axis=1).min() > 1
    np.testing.assert_allclose(by_ours(pretrained, rows), expected, atol=0.01, rtol=1e-4)


@pytest.mark.hub
def test_the_real_one_forecasts_as_its_own_pipeline_does(rows, monkeypatch):
    monkeypatch.delenv("CVAFORMER_PRETRAINED", raising=False)
    monkeypatch.delenv("CVAFORMER_CACHE", raising=False)
    own = Chronos2Pipeline.from_pretrained(HUB_SOURCE[0], revision=HUB_SOURCE[1])
    expected = by_its_own_pipeline(own, rows)
    width = (expected[..., -3] - expected[..., 2]).mean(axis=1)
    for precision, most in {"exact": 1e-3, "auto": 0.03}.items():
        forecaster = Forecaster.pretrained(device="cpu", precision=precision)
        assert forecaster.ensemble.engines[0].precision == precision.replace("auto", "fast")
        assert (np.abs(by_ours(forecaster, rows) - expected).mean(axis=(1, 2)) < most * width).all()


def many_ids(lengths):
    random = np.random.default_rng(0)
    series = {
        f"id{length}": pd.DataFrame(
            {"sold": 50 + random.normal(size=length).cumsum()},
            pd.date_range(end="2024-06-01", periods=length, freq="MS", name="month"),
        )
        for length in lengths
    }
    return pd.concat(series, names=["id"]).reset_index()


def test_an_id_is_forecast_as_it_would_be_alone(pretrained):
    table = many_ids([9, 24, 30, 100])
    together = pretrained.forecast(table, horizon=3, quantiles=[0.9])
    alone = [pretrained.forecast(own, horizon=3, quantiles=[0.9]) for _, own in table.groupby("id")]
    expected = pd.concat(alone).set_index(["id", "timestamp"]).sort_index()
    pd.testing.assert_frame_equal(together.set_index(["id", "timestamp"]).sort_index(), expected)


def test_units_constants_and_wild_values(pretrained, site):
    table = site[["load"]].assign(flat=0.1)
    plain = pretrained.forecast(table, horizon=5, quantiles=[0.1]).set_index("variable")
    assert (plain.loc["flat", ["forecast", "q0.1"]] == 0.1).all(axis=None)
    scaled = pretrained.forecast(table * 1e60, horizon=5).set_index("variable")
    np.testing.assert_allclose(scaled["forecast"] / 1e60, plain["forecast"], rtol=1e-4)
    table.iloc[-1, 0] = 65535
    with pytest.warns(ForecastWarning, match="Set aside as impossible.*65535"):
        assert pretrained.forecast(table, horizon=5)["forecast"].max() < 5000


def test_old_rows_that_dwarf_the_latest_are_not_read(pretrained, site):
    table = site[["load"]].copy()
    table.iloc[:300] *= 1000
    whole, since = (pretrained.forecast(rows, horizon=5) for rows in (table, table[300:]))
    pd.testing.assert_frame_equal(whole, since)


def test_a_horizon_beyond_the_networks_is_rolled_forward(pretrained, site):
    with pytest.warns(ForecastWarning, match="Steps after 64 were rolled"):
        assert len(pretrained.forecast(site, horizon=70, targets="load")) == 70


def test_until_keeps_the_known_future(pretrained, site):
    options = TableOptions(until=str(site.index[199]))
    replayed = pretrained.forecast(site, horizon=20, known="temperature", options=options)
    cut = site[:220].astype(float)
    cut.iloc[200:, cut.columns != "temperature"] = np.nan
    pd.testing.assert_frame_equal(replayed, pretrained.forecast(cut, horizon=20, known=KNOWN))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a horizon"),
        ({"horizon": 0}, "from 1 to 512"),
        ({"horizon": 3, "known": ["wind"]}, "'wind', which is not a variable"),
        ({"horizon": 3, "known": KNOWN}, "future is missing or incomplete for 'temperature'"),
    ],
)
def test_mistakes_are_named(pretrained, site, arguments, message):
    with pytest.raises(InputError, match=message):
        pretrained.forecast(site, **arguments)


def test_a_pull_replaces_only_a_damaged_copy(pretrained, tmp_path):
    store = ModelStore(tmp_path)
    first = untrained.pull(store)
    assert untrained.pull(store) == first
    (graph := first.folder / "pretrained/network.onnx").unlink()
    graph.write_bytes(b"junk")
    again = untrained.pull(store)
    again.verify()
    assert again.version == 2


def test_a_model_of_that_name_wins(pretrained, site, backbone, tmp_path, monkeypatch):
    skip_export(monkeypatch)
    untrained.pull(store := ModelStore(tmp_path))
    train_tiny(site[:20], tmp_path, backbone, name="pretrained")
    assert store.open("pretrained").manifest.trained
    with pytest.raises(InputError, match="a model of your own"):
        untrained.pull(store)


@pytest.fixture(scope="module")
def service(pretrained, models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "site").symlink_to(models / "site")
    untrained.pull(ModelStore(folder))
    with running_server(folder) as server:
        yield server


def test_the_client_gets_what_python_does(service, pretrained, rows):
    with Client(service.url) as client:
        table, asked = many_ids([9, 24, 100]), {"horizon": 3, "quantiles": [0.9]}
        pd.testing.assert_frame_equal(
            client.forecast(table, "pretrained", **asked), pretrained.forecast(table, **asked)
        )
        asked = {"horizon": 20, "known": KNOWN, "targets": ["solar"]}
        pd.testing.assert_frame_equal(
            client.forecast(rows[70:], "pretrained", **asked),
            pretrained.forecast(rows[70:], **asked),
        )


def test_over_http_it_takes_any_variables_and_is_never_the_default(service):
    assert service.http.get("/models").json()["default"] == "site"
    assert (
        service.http.post("/forecast", json=service.example("pretrained")).json()["warnings"] == []
    )
    months = [f"2024-{month:02}-01" for month in (1, 2, 3, 4, 6, 5)]
    request = {"model": "pretrained", "history": {"a": [1, 2, 3, 4, 6, 5], "b": [0] * 6}}
    request |= {"horizon": 2, "future": {"b": [1, 0]}, "timestamps": months}
    answer = service.http.post("/forecast", json=request).json()
    assert (*answer["forecast"], answer["timestamps"][0]) == ("a", "2024-07-01T00:00:00")
    assert not service.metric("model_data_age_seconds", model="pretrained")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizon": None}, "needs a horizon"),
        ({"end": "2024-01-01"}, "Add freq"),
        ({"future": {"b": [1]}}, "history lacks 'b'"),
        ({"future": {"a": [1]}}, "needs a variable to forecast"),
        ({"history": {}}, "needs a variable to forecast"),
        ({"history": {"a": []}}, "has no rows"),
        ({"history": {str(n): [1] * 2048 for n in range(300)}}, "limit is 20,000"),
        ({"history": {str(n): [1] * 9 for n in range(4096)}}, "limit is 1,464"),
        ({"model": "site", "freq": "D"}, "frequency is h"),
    ],
)
def test_mistakes_over_http_are_named(service, change, message):
    request = {"model": "pretrained", "history": {"a": [1, 2, 3, 4]}, "horizon": 1} | change
    answer = service.http.post("/forecast", json=request)
    assert answer.status_code == 422
    assert message in answer.json()["error"]["message"]
