"""The client, against a real server where it can be, and a mock transport for its failures."""

import io
import json
import socket

import httpx
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cvaformer.cli import app
from cvaformer.client import Client, ServerError
from cvaformer.data.errors import InputError, NotFoundError
from cvaformer.data.forecasts import ForecastWarning, PartialForecastError
from cvaformer.data.options import TableOptions
from cvaformer.model import Forecaster
from tests.service.tables import shops


class Recorder(httpx.HTTPTransport):
    def __init__(self):
        super().__init__()
        self.batches = []

    def handle_request(self, request):
        if request.method == "POST":
            self.batches.append(json.loads(request.content)["requests"])
        return super().handle_request(request)


@pytest.fixture
def recorder():
    return Recorder()


@pytest.fixture
def client(server, recorder):
    with Client(server.url, transport=recorder) as opened:
        yield opened


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr("cvaformer.client.connection.time.sleep", slept.append)
    return slept


def planned_shops():
    """The last day's rows carry only the promotions that are planned."""
    table = shops()
    table.loc[table.time > table.time.max() - pd.Timedelta("24h"), ["visits", "takings"]] = np.nan
    return table


def test_a_file_gives_the_forecasters_frame(client, recorder, all_models, site, tmp_path):
    site.to_csv(path := tmp_path / "site.csv")
    local = Forecaster.load(all_models, "site", device="cpu").forecast(path, quantiles=[0.9, 0.1])

    remote = client.forecast(path, quantiles=[0.9, 0.1], id="north", track=False)

    pd.testing.assert_frame_equal(remote, local, check_exact=True)
    ((sent,),) = recorder.batches
    assert len(sent["history"]["load"]) == 48
    assert (sent["version"], sent["include"], sent["id"], sent["track"]) == (1, [], "north", False)


@pytest.mark.parametrize("horizon", [None, 5, 20])
def test_ids_zones_and_known_rows_give_the_forecasters_result(client, all_models, horizon):
    table = planned_shops()
    table = table.drop(table.index[(table.shop == "T2") & table.visits.isna()])
    forecaster = Forecaster.load(all_models, "shops", device="cpu")
    local = forecaster.forecasts(forecaster.read(table), horizon=horizon, quantiles=[0.5])

    remote = client.forecasts(table, "shops:1", horizon=horizon, quantiles=[0.5])

    pd.testing.assert_frame_equal(remote.frame, local.frame, rtol=1e-5)
    assert (remote.warnings, remote.failures) == (local.warnings, local.failures)
    assert [id_ for id_, _ in remote.failures] == ["T2"]


@pytest.mark.parametrize("hours", [30, 500])
def test_until_hides_later_rows_but_not_what_was_known_of_them(client, all_models, hours):
    table = shops()
    until = table.time[hours]
    expected = table[table.time <= until + pd.Timedelta("12h")].copy()
    expected.loc[expected.time > until, ["visits", "takings", "rain"]] = np.nan
    table = table[table.time != until + pd.Timedelta("20h")]  # which is not an hour of no sales
    newcomer = table[(table.time > until) & (table.shop == "T1")].assign(shop="new")
    stray = table.tail(1).assign(time=until + pd.Timedelta(days=9000))
    table, options = pd.concat([table, newcomer, stray]), TableOptions(until=until.isoformat())
    forecaster = Forecaster.load(all_models, "shops", device="cpu")

    local = forecaster.forecasts(forecaster.read(table, options))

    assert not local.failures
    pd.testing.assert_frame_equal(
        local.frame, forecaster.forecasts(forecaster.read(expected)).frame
    )
    remote = client.forecasts(table, "shops", options=options)
    pd.testing.assert_frame_equal(remote.frame, local.frame, rtol=1e-4)


def test_a_large_job_goes_in_batches_and_keeps_each_ids_level(client, recorder):
    one = planned_shops().query("shop == 'T1'").tail(80)
    table = pd.concat(one.assign(shop=f"s{n}", visits=one.visits * 0 + n) for n in range(300))

    frame = client.forecast(table, "shops").query("variable == 'visits'")

    assert len(recorder.batches) == 3
    assert frame.forecast.tolist() == frame.id.str[1:].astype(float).tolist()
    assert frame.id.nunique() == 300


def test_warnings_and_failures_reach_a_python_caller(client, site):
    with pytest.warns(ForecastWarning, match="20 of the 48 rows"):
        client.forecast(site.tail(20))
    table = planned_shops()
    table.loc[table.shop == "007", "rain"] = np.nan
    with pytest.raises(PartialForecastError, match=r"'007'.*no value") as raised:
        client.forecast(table, "shops")
    assert set(raised.value.forecasts.frame.id) == {"T1", "T2"}


def test_the_command_writes_the_same_through_a_url(server, all_models, tmp_path):
    table = planned_shops()
    table.loc[table.shop == "007", "rain"] = np.nan
    table.to_csv(path := tmp_path / "shops.csv", index=False)
    command = ["forecast", str(path), "--model", "shops", "--horizon", "20", "--quantiles", "0.1"]

    local = CliRunner().invoke(app, [*command, "--models", str(all_models), "--device", "cpu"])
    remote = CliRunner().invoke(app, [*command, "--url", server.url])

    assert remote.exit_code == local.exit_code == 3
    assert remote.stderr == local.stderr
    assert "Failed: id '007'" in remote.stderr
    written, expected = (pd.read_csv(io.StringIO(each.stdout)) for each in (remote, local))
    pd.testing.assert_frame_equal(written, expected, rtol=1e-5)
    assert len(written) == 2 * 2 * 20


def test_mistakes_raise_the_servers_message(client, site):
    with pytest.raises(NotFoundError, match="Models: 'paper', 'shops', 'site'"):
        client.forecast(site, "absent")
    with pytest.raises(NotFoundError, match="no version 7"):
        client.forecast(site, "site:7")
    with pytest.raises(InputError, match="from 1 to 96"):
        client.forecast(site, horizon=97)
    with pytest.raises(InputError, match="must look like"):
        Client("localhost:8000")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"horizon": 2.5}, "horizon must be a whole number"),
        ({"quantiles": 0.9}, "quantiles must be a list"),
        ({"quantiles": "0.1,0.9"}, "quantiles must be a list"),
    ],
)
def test_both_python_callers_refuse_the_same_arguments(client, all_models, site, mistake, message):
    for caller in (client, Forecaster.load(all_models, "site", device="cpu")):
        with pytest.raises(InputError, match=message):
            caller.forecast(site.tail(48), **mistake)


def test_numbers_from_numpy_serve_as_arguments(client, recorder, all_models, site):
    arguments = {"horizon": np.float64(3), "quantiles": np.float32([0.1, 0.99])}
    local = Forecaster.load(all_models, "site", device="cpu").forecast(site.tail(48), **arguments)
    remote = client.forecast(site.tail(48), **arguments, id=np.int64(7), track=False)
    pd.testing.assert_frame_equal(remote, local, check_exact=True)
    assert recorder.batches[0][0]["id"] == "7"


@pytest.mark.parametrize("name", [".", "models/site"])
def test_a_path_is_not_a_models_name(client, name):
    with pytest.raises(InputError, match="cannot name a model"):
        client.describe(name)


def mocked(*responses, **arguments):
    remaining = list(responses)

    def respond(request):
        response = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        if isinstance(response, Exception):
            raise response
        return response(request) if callable(response) else response

    return Client("http://localhost", transport=httpx.MockTransport(respond), **arguments)


def failure(status, message, **headers):
    return httpx.Response(status, json={"error": {"message": message}}, headers=headers)


def test_a_job_that_the_engine_fails_is_not_the_callers_mistake(server, site):
    details = httpx.Response(200, json=server.http.get("/models/site").json())
    results = [{"error": {"code": "internal", "message": "The service failed."}}]
    client = mocked(details, httpx.Response(200, json={"results": results}))
    with pytest.raises(ServerError, match="The service failed") as raised:
        client.forecast(site.tail(48), "site")
    assert raised.value.status == 500


def test_retry_after_is_honoured_and_a_dropped_connection_is_retried(pauses):
    full = failure(429, "Full.", **{"Retry-After": "3"})
    client = mocked(full, httpx.ReadError("reset"), httpx.Response(200, json={"version": 1}))
    assert client.describe("site") == {"version": 1}
    assert 3 <= pauses[0] < 4
    assert len(pauses) == 2


def test_a_refused_connection_is_retried_once_the_service_has_been_reached(pauses):
    refused, answer = httpx.ConnectError("refused"), httpx.Response(200, json={"version": 1})
    client = mocked(refused, answer, refused, refused, answer)
    with pytest.raises(ServerError, match="Cannot reach"):
        client.describe("site")
    assert client.describe("site") == client.describe("site") == {"version": 1}
    assert len(pauses) == 2


def test_retries_are_bounded_in_count_and_time(pauses):
    with pytest.raises(ServerError, match="Full") as raised:
        mocked(failure(429, "Full."), retries=2).describe("site")
    assert (raised.value.status, len(pauses)) == (429, 2)
    with pytest.raises(ServerError, match="Come back"):
        mocked(failure(503, "Come back.", **{"Retry-After": "3600"})).describe("site")
    assert len(pauses) == 2


def test_the_key_is_sent(monkeypatch):
    monkeypatch.setenv("CVAFORMER_API_KEY", "from the environment")

    def echo(request):
        return failure(401, request.headers["authorization"])

    with pytest.raises(ServerError, match="Bearer from the environment"):
        mocked(echo).describe("site")
    with pytest.raises(ServerError, match="Bearer donnée"):
        mocked(echo, api_key="donnée\n").describe("site")
    with pytest.raises(InputError, match="line break") as raised:
        mocked(echo, api_key="open\nsesame")
    assert "sesame" not in str(raised.value)


def test_another_kind_of_server_is_named_as_such():
    with pytest.raises(ServerError, match="not as cvaformer does"):
        mocked(httpx.Response(200, text="<html>")).describe("site")


def test_an_absent_or_silent_server_is_a_short_error():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        with Client(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.2) as client:
            with pytest.raises(ServerError, match="Is `cvaformer serve` running"):
                client.describe()
            listener.listen()
            with pytest.raises(ServerError, match=r"no answer within 0\.2 seconds"):
                client.describe()
