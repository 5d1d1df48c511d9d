"""Holidays, labels, attributes, totals, explanations and anomalies, alike on every interface."""

import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cvaformer.cli import app
from cvaformer.client import Client
from cvaformer.data.errors import InputError
from cvaformer.model import Forecaster
from tests.servers import running_server
from tests.service.planning import FAIR, HOLIDAY, HORIZON, PER_PRICE, shop, train_shop

SHOP = shop()
SPIKED = SHOP.assign(
    sales=SHOP["sales"] + 60 * ((SHOP["date"] == "2024-12-03") & (SHOP["item"] == "a1"))
)
OWN = SPIKED[SPIKED["item"] == "a1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, backbone):
    train_shop(folder := tmp_path_factory.mktemp("planning"), backbone)
    SPIKED.to_csv(folder / "shop.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return Forecaster.load(folder, "shop")


@pytest.fixture(scope="module")
def service(folder):
    with running_server(folder, "--cors-origins", "https://example.com") as started:
        yield started


@pytest.fixture
def command(folder):
    def run(name, *flags):
        given = [name, folder / "shop.csv", "--model", "shop", "--models", folder, *flags]
        result = CliRunner().invoke(app, list(map(str, given)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def request_for(rows, **more):
    past, future = rows[:-HORIZON], rows[-HORIZON:]
    known = ["price", "event", "late"]
    body = {
        "history": past[["sales", *known]].to_dict("list"),
        "future": future[known].to_dict("list"),
    }
    return body | {"end": f"{past['date'].iloc[-1]:%F}", "static": {"brand": "A"}, **more}


def test_the_explanation_adds_up_and_recovers_the_true_effects(model):
    parts = model.explain(SHOP).pivot(
        index=["id", "timestamp"], columns="source", values="contribution"
    )
    np.testing.assert_allclose(parts.sum(axis=1), model.forecast(SHOP)["forecast"], rtol=1e-6)
    ahead = SHOP.set_index(["item", "date"]).loc[parts.index]
    assert parts["price"][ahead["price"] == 4].mean() == pytest.approx(-PER_PRICE, rel=0.2)
    assert parts["event"][ahead["event"] == "Fair"].mean() == pytest.approx(FAIR, rel=0.2)
    assert parts["holiday"][:, "2024-12-25"].mean() == pytest.approx(HOLIDAY, rel=0.2)
    assert parts["late"].abs().mean() < 0.5


def test_the_means_of_the_parts_add_up_and_a_total_is_surer_than_they_are(model):
    ways = [
        {"total_over": 1},
        {"total_over": 6},
        {"total_by": "brand"},
        {"total_by": "all", "total_over": 12},
    ]
    frames = [model.forecast(SHOP, quantiles=[0.1, 0.9], **way) for way in ways]
    assert [len(frame) for frame in frames] == [48, 8, 24, 1]
    assert (set(frames[2]["id"]), frames[3]["id"].item()) == ({"A", "B"}, "total")
    np.testing.assert_allclose(
        [frame["forecast"].sum() for frame in frames], frames[0]["forecast"].sum()
    )
    widths = [(frame["q0.9"] - frame["q0.1"]).sum() for frame in frames]
    assert widths[0] > widths[2] > widths[1] > widths[3] > 0


def test_an_id_whose_rows_end_early_is_forecast_further_for_its_total(model):
    late = SHOP.assign(
        sales=SHOP["sales"].mask((SHOP["item"] == "b1") & (SHOP["date"] > "2024-12-16"))
    )
    whole, found = (model.forecasts(rows, total_by="all", horizon=8).frame for rows in (SHOP, late))
    assert found["timestamp"].equals(whole["timestamp"])
    np.testing.assert_allclose(found["forecast"], whole["forecast"], rtol=0.03)


def test_a_model_knows_the_causes_so_only_the_spike_is_an_anomaly(model):
    found = model.anomalies(SPIKED, since="2024-10")
    assert found[["id", "timestamp"]].to_numpy().tolist() == [["a1", pd.Timestamp("2024-12-03")]]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("forecast", {"quantiles": [0.1, 0.9], "ids": ["b2", "a1"]}),
        ("forecast", {"quantiles": [0.95], "total_by": ["brand"], "total_over": 6}),
        ("explain", {"ids": ["a1"]}),
        ("anomalies", {"since": "2024-12", "ids": ["a1"]}),
    ],
)
def test_every_interface_gives_the_same(model, service, command, folder, name, arguments):
    expected = getattr(model, name)(SPIKED, **arguments)
    with Client(service.url) as client:
        pd.testing.assert_frame_equal(
            getattr(client, name)(SPIKED, **arguments), expected, rtol=1e-4, atol=1e-3
        )
    query = {k: ",".join(map(str, v)) if isinstance(v, list) else v for k, v in arguments.items()}
    text = command(
        name,
        *(f"--{k.replace('_', '-')}={v}" for k, v in query.items()),
        "--plot",
        folder / "plot.png",
    )
    answer = service.http.post(
        f"/{name}/table", params=query, content=(folder / "shop.csv").read_bytes()
    )
    assert answer.text == text
    written = pd.read_csv(io.StringIO(text), parse_dates=["timestamp"])
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, rtol=1e-5, atol=1e-3)


def test_json_takes_labels_booleans_and_attributes(model, service):
    def post(path, **more):
        return service.http.post(path, json=request_for(OWN, **more)).raise_for_status().json()

    total = post("/forecast", total_over=6, quantiles=[0.9])
    expected = model.forecast(OWN, total_over=6, quantiles=[0.9])
    assert total["timestamps"] == ["2024-12-19T00:00:00", "2024-12-25T00:00:00"]
    np.testing.assert_allclose(total["quantiles"]["0.9"]["sales"], expected["q0.9"], rtol=1e-5)
    parts = post("/explain")["contributions"]["sales"]
    np.testing.assert_allclose(
        np.sum([*parts.values()], 0), model.forecast(OWN)["forecast"], rtol=1e-5
    )
    (found,) = post("/anomalies", since="2024-10")["anomalies"]
    assert found["upper"] == pytest.approx(
        model.anomalies(OWN, since="2024-10")["upper"].item(), rel=1e-4
    )
    assert "new to this model" in post("/forecast", static={"brand": "C"})["warnings"][0]
    assert "static" in service.http.post("/forecast", json=request_for(OWN, static=None)).text


def test_a_new_label_is_an_ordinary_day_and_is_named(model):
    result = model.forecasts(SHOP.assign(event=SHOP["event"].replace("Talk", "Parade")))
    assert "'parade'" in result.warnings[0][1]
    np.testing.assert_allclose(result.frame["forecast"], model.forecast(SHOP)["forecast"], atol=4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"total_by": "event"}, "one value for each id"),
        ({"total_over": 9, "horizon": 4}, "from 1 to the horizon"),
        ({"holidays": "DE"}, "set in training"),
        ({"ids": ["z"]}, "--ids names 'z'"),
    ],
)
def test_mistakes_are_named(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.forecast(SHOP, **arguments)


def test_the_backtest_has_a_planners_scores_and_every_forecast(command, folder):
    scores = json.loads(
        command("evaluate", "--json", "--output", folder / "all.csv", "--report", folder / "r.html")
    )
    rows = pd.read_csv(folder / "all.csv")
    for own, found in [(rows, scores), (rows[rows["id"] == "b1"], scores["by_id"]["b1"])]:
        errors = own["forecast"] - own["actual"]
        assert found["wape"] == pytest.approx(errors.abs().sum() / own["actual"].sum(), rel=1e-3)
        assert found["bias_percent"] == pytest.approx(
            100 * errors.sum() / own["actual"].sum(), abs=1e-3
        )
        assert 0 < found["mase"] < 0.5 < found["pinball"] < errors.abs().mean() / 2
    assert "<td>2024-12-03</td>" in (folder / "r.html").read_text().split("The worst periods")[1]


def test_a_table_route_picks_its_format_and_tells_what_failed(service):
    body = SPIKED[:-3].to_parquet()
    answer = service.http.post(
        "/forecast/table", content=body, headers={"Accept": "application/json"}
    )
    assert (len(answer.json()["rows"]), answer.json()["model"]) == (3 * HORIZON, "shop")
    assert json.loads(answer.headers["X-Cvaformer-Failures"])[0].startswith("id 'b2': future is")
    for query, status in [
        ("horizn=3", 422),
        ("horizon=x", 422),
        ("model=other", 404),
        ("horizon=9999999", 413),
    ]:
        assert service.http.post(f"/forecast/table?{query}", content=body).status_code == status
    assert "empty" in service.http.post("/forecast/table", content=b"").text


def test_only_the_origins_named_may_call(service):
    def allowed(origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return service.http.options("/forecast", headers=headers).headers.get(
            "access-control-allow-origin"
        )

    assert (allowed("https://example.com"), allowed("https://example.org")) == (
        "https://example.com",
        None,
    )


def test_the_recipe_for_dask_in_the_docs(model, folder):
    page = (Path(__file__).parents[2] / "docs/planning.md").read_text()
    (recipe,) = [block for block in page.split("```") if "import dask" in block]
    recipe = recipe.removeprefix("python").replace('"models"', '"."')
    recipe = recipe.replace("Client()", "Client(n_workers=1, dashboard_address=None)")
    SHOP.to_parquet(folder / "shop.parquet", row_group_size=500)
    subprocess.run(
        [sys.executable, "-c", f"__name__ = '__main__'\n{recipe}"], cwd=folder, check=True
    )
    found = pd.read_parquet(folder / "forecasts").sort_values(["id", "timestamp"])
    np.testing.assert_allclose(found["forecast"], model.forecast(SHOP)["forecast"], rtol=1e-5)
    assert len(pickle.dumps(model)) < 1000
