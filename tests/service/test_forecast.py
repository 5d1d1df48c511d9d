"""What POST /forecast and /forecast/batch answer."""

import numpy as np
import pandas as pd
import pytest

from cvaformer.client import Client
from cvaformer.model import Forecaster
from tests.service.tables import columns_of, request_for, shops


def ask(server, request):
    response = server.http.post("/forecast", json=request)
    assert response.status_code == 200, response.text
    return response.json()


def as_columns(frame, column="forecast"):
    return {name: rows[column].tolist() for name, rows in frame.groupby("variable", sort=False)}


@pytest.fixture(scope="module")
def shop():
    """One shop's rows up to six hours before the clocks go forward, and the rows after them."""
    rows = shops().query("shop == 'T2'").drop(columns="shop").set_index("time")
    return rows.loc[:"2026-03-28 20:00"].tail(60), rows.loc["2026-03-28 21:00":]


@pytest.mark.parametrize("model", ["site", "paper"])
@pytest.mark.parametrize("horizon", [5, 12, 30])
def test_http_gives_the_numbers_of_the_forecaster(server, all_models, site, model, horizon):
    rows = site.tail(100).copy()
    rows.iloc[-7:-4, 1] = np.nan
    forecaster = Forecaster.load(all_models, model, device="cpu")
    local = forecaster.forecasts(forecaster.read(rows), horizon=horizon, quantiles=[0.1, 0.975])

    answer = ask(server, request_for(rows, model=model, horizon=horizon, quantiles=[0.975, 0.1]))

    assert list(answer["forecast"]) == list(site.columns)
    assert answer["forecast"] == as_columns(local.frame)
    assert answer["quantiles"] == {
        "0.1": as_columns(local.frame, "q0.1"),
        "0.975": as_columns(local.frame, "q0.975"),
    }
    assert answer["timestamps"] == [time.isoformat() for time in local.frame.timestamp[:horizon]]
    assert set(answer["warnings"]) <= {text for _, text in local.warnings}
    assert any("Missing values in 'solar'" in text for text in answer["warnings"])


def test_the_default_answer_has_branches_gate_and_priors(server, site):
    rows = site.tail(48)
    answer = ask(server, request_for(rows, model="paper", id="north"))

    assert (answer["model"], answer["version"], answer["id"]) == ("paper", 1, "north")
    assert answer["forecast"] == answer["branches"]["temporal"] != answer["branches"]["textual"]
    assert answer["warnings"] == []
    assert answer["priors"]["load"] == pytest.approx(
        {
            "mean": rows.load.mean(),
            "std": rows.load.std(ddof=0),
            "slope": np.polyfit(range(48), rows.load, 1)[0],
        }
    )
    full = ask(server, request_for(rows, model="paper", include=["gate_full"]))["gate_full"]
    assert answer["gate"] == pytest.approx({name: np.mean(each) for name, each in full.items()})


def test_an_empty_include_gives_the_smallest_answer(server, site):
    answer = ask(server, request_for(site.tail(48), include=[]))
    assert set(answer) == {"model", "version", "id", "timestamps", "forecast", "point", "warnings"}


@pytest.mark.parametrize(("level", "height"), [(1e9, 1), (0, 1e-9)])
def test_a_small_wave_keeps_its_digits(server, site, level, height):
    wave = np.sin(2 * np.pi * np.arange(48) / 24)
    answer = ask(server, request_for(site.tail(48).assign(temperature=level + height * wave)))
    forecast = (np.array(answer["forecast"]["temperature"]) - level) / height
    assert 0.05 < np.ptp(forecast) < 20


@pytest.mark.parametrize("constant", [7, 0, 1e6])
def test_a_constant_comes_back(server, site, constant):
    answer = ask(server, {"history": {name: [constant] * 48 for name in site}})
    assert answer["forecast"] == {name: [constant] * 12 for name in site}
    assert answer["timestamps"] is None


def test_variables_are_matched_by_name(server, site):
    rows = site.tail(48)
    assert ask(server, request_for(rows.iloc[:, ::-1])) == ask(server, request_for(rows))


def test_a_short_history_gets_a_forecast_and_a_warning(server, site):
    answer = ask(server, request_for(site.tail(1)))
    assert answer["forecast"]["load"] == [site.load.iloc[-1]] * 12
    assert any("naive" in text for text in answer["warnings"])


def test_dated_rows_may_be_shuffled_or_absent(server, site):
    rows = site.tail(60)
    gappy = rows.copy()
    gappy.iloc[[20, 50]] = np.nan
    shuffled = gappy.dropna().sample(frac=1, random_state=0)
    dated = {"history": columns_of(shuffled), "timestamps": [t.isoformat() for t in shuffled.index]}
    assert ask(server, dated) == ask(server, request_for(gappy))


@pytest.mark.parametrize("dating", ["end", "timestamps"])
def test_a_dated_history_ends_at_its_last_target_value(server, site, dating):
    rows = site.tail(60).copy()
    rows.iloc[-3:] = np.nan
    times = {"end": rows.index[-1].isoformat(), "timestamps": [t.isoformat() for t in rows.index]}

    answer = ask(server, {"history": columns_of(rows), dating: times[dating]})

    assert "last 3 steps" in answer["warnings"].pop()
    assert answer == ask(server, request_for(rows.iloc[:-3]))


def test_undated_empty_rows_stay_as_gaps(server, site):
    rows = site.tail(48).copy()
    rows.iloc[-3:] = np.nan
    answer = ask(server, {"model": "paper", "history": columns_of(rows)})
    assert answer["priors"]["load"]["mean"] == pytest.approx(rows.load.mean())
    assert any("12 in all" in text for text in answer["warnings"])


def test_the_answer_keeps_the_callers_offset(server, site):
    answer = ask(server, {**request_for(site.tail(48)), "end": "2026-01-31T23:00:00+05:30"})
    assert answer["timestamps"][0] == "2026-02-01T00:00:00+05:30"


@pytest.mark.parametrize("rows", [60, 30])
def test_sentinels_and_absent_rows_mean_what_they_did_in_training(server, all_models, shop, rows):
    past = shop[0].tail(rows).copy()
    past.iloc[-5, 0] = -200
    table = pd.concat([past.drop(past.index[[1, -9, -8, -2]]), shop[1][["promotion"]].head(12)])
    forecaster = Forecaster.load(all_models, "shops", device="cpu")
    local = forecaster.forecasts(forecaster.read(table))
    times = [time.isoformat() for time in table.index]

    answer = ask(server, {"model": "shops", "history": columns_of(table), "timestamps": times})

    assert answer["forecast"] == as_columns(local.frame)
    assert any("Missing values in 'visits' (1 in all)" in text for text in answer["warnings"])


def test_a_few_evenly_spaced_rows_are_sparse_where_absent_rows_are_zero(server, all_models, shop):
    table = pd.concat([shop[0].iloc[[-13, -7, -1]], shop[1][["promotion"]].head(12)])
    forecaster = Forecaster.load(all_models, "shops", device="cpu")
    local = forecaster.forecasts(forecaster.read(table))
    request = {
        "model": "shops",
        "history": columns_of(table.head(3)),
        "timestamps": [time.isoformat() for time in table.index[:3]],
        "future": columns_of(table[["promotion"]].tail(12)),
    }

    assert ask(server, request)["forecast"] == as_columns(local.frame)


def test_the_known_future_may_come_in_three_ways(server, all_models, shop):
    past, later = shop
    table = pd.concat([past, later[["promotion"]].head(12)])
    local = Forecaster.load(all_models, "shops", device="cpu").forecast(table)
    span = pd.concat([past.tail(5), later.head(20)])[::-1]
    requests = [
        request_for(past, future=columns_of(later[["promotion"]].head(12))),
        request_for(
            past,
            future=columns_of(span[["promotion"]]),
            future_timestamps=[time.isoformat() for time in span.index],
        ),
        request_for(table),
    ]

    for request in requests:
        answer = ask(server, {"model": "shops", **request})
        assert answer["forecast"] == as_columns(local)
        assert answer["timestamps"][4:6] == [
            "2026-03-29T01:00:00+01:00",
            "2026-03-29T03:00:00+02:00",
        ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "future is missing or incomplete for 'promotion'"),
        ({"future": {"promotion": [0] * 11}}, "future has 11 rows, and the horizon is 12"),
        ({"future": {"promotion": [0] * 11 + [None]}}, "future is missing or incomplete"),
        ({"future": {"promo": [0] * 12}}, "unknown 'promo' and lacks 'promotion'"),
        (
            {"future": {"promotion": [0]}, "future_timestamps": ["2026-03-28T21:00+01:00"]},
            "future is missing or incomplete",
        ),
        (
            {"future": {"promotion": [0]}, "future_timestamps": ["2026-03-28T21:00"], "end": None},
            "needs a dated history",
        ),
    ],
)
def test_a_missing_or_short_future_is_named(server, shop, change, message):
    response = server.http.post("/forecast", json=request_for(shop[0], model="shops") | change)
    assert response.status_code == 422
    assert message in response.json()["error"]["message"]


def test_an_undated_future_follows_the_last_row_that_was_sent(server, all_models, shop):
    past, later = shop[0], shop[1][["promotion"]]
    local = Forecaster.load(all_models, "shops", device="cpu").forecast(pd.concat([past, later]))
    rows = pd.concat([past, later.head(2)])

    answer = ask(server, request_for(rows, model="shops", future=columns_of(later[2:14])))

    assert answer["forecast"] == as_columns(local)
    assert answer["timestamps"][0] == later.index[0].isoformat()


def test_a_forecast_does_not_depend_on_its_neighbours(server, site):
    rows = site.tail(48)
    alone = ask(server, request_for(rows))
    assert ask(server, request_for(rows)) == alone
    requests = [request_for(rows * 1000)] * 31
    requests.insert(9, request_for(rows))

    among = server.http.post("/forecast/batch", json={"requests": requests}).json()["results"][9]

    for name, values in alone["forecast"].items():
        np.testing.assert_allclose(among["forecast"][name], values, atol=1e-4 * rows[name].std())


def test_only_the_bad_items_of_a_batch_fail(server, site):
    rows = site.tail(48)
    good = [request_for(rows, id=str(index), horizon=1 + 9 * index) for index in range(3)]
    huge = request_for(rows.assign(load=1.7e308))
    items = [good[0], 5, huge, good[1], {**good[0], "model": "absent"}, {"history": {}}, good[2]]

    results = server.http.post("/forecast/batch", json={"requests": items}).json()["results"]

    codes = [result.get("error", {}).get("code") for result in results]
    invalid = "invalid_input"
    assert codes == [None, invalid, invalid, None, "not_found", invalid, None]
    answers = [result for result in results if "error" not in result]
    assert [(each["id"], len(each["timestamps"])) for each in answers] == [
        ("0", 1),
        ("1", 10),
        ("2", 19),
    ]


def test_an_empty_batch_has_no_results(server):
    assert server.http.post("/forecast/batch", json={"requests": []}).json() == {"results": []}


def test_each_model_is_described_with_an_example_that_works(server):
    listing = server.http.get("/models").json()
    assert listing["default"] == "site"
    assert [model["name"] for model in listing["models"]] == ["paper", "shops", "site"]
    for model in listing["models"]:
        assert model == server.http.get(f"/models/{model['name']}").json()
        assert (model["engine"], model["device"], model["point"]) == (
            "onnxruntime",
            "cpu",
            "mixed" if model["name"] == "shops" else "median",  # promotions skew the takings
        )
        assert sum(model["parts"].values()) == pytest.approx(1)
        answer = ask(server, model["example"])
        assert list(answer["forecast"]) == model["targets"]
        assert answer["warnings"] == []
    assert "Serving site:1 with onnxruntime on cpu" in server.log_text()


def test_every_interface_sets_a_wild_value_aside_in_the_same_words(server, all_models, site):
    history = site.tail(48).astype(float)
    history.iloc[-1, 0] = 65535
    forecaster = Forecaster.load(all_models, "site", device="cpu")
    local = forecaster.forecasts(forecaster.read(history))
    with Client(server.url) as client:
        remote = client.forecasts(history, "site")

    answer = ask(server, request_for(history))

    assert f"'load' = 65535 at {history.index[-1]}" in answer["warnings"][0]
    assert local.warnings == remote.warnings == [(None, answer["warnings"][0])]
    np.testing.assert_allclose(answer["forecast"]["load"], local.frame["forecast"][:12], rtol=1e-5)
    undated = ask(server, {"history": request_for(history)["history"]})
    assert "'load' = 65535 at the last row" in undated["warnings"][0]


def test_members_add_up_to_the_forecast(server, site):
    answer = ask(server, request_for(site.tail(48), include=["members", "branches"]))
    members = answer["members"]
    mixed = sum(
        each.get("weights", {"load": each["weight"]})["load"] * np.array(each["forecast"]["load"])
        for each in members.values()
    )
    np.testing.assert_allclose(mixed, answer["forecast"]["load"])
    assert members["cvaformer"]["forecast"]["load"] == answer["branches"]["temporal"]["load"]
