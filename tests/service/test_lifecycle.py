"""Starting, failing and stopping."""

import os
import socket
import subprocess
import sys
from unittest.mock import Mock

import httpx
import pytest
from typer.testing import CliRunner

from cvaformer.cli import app
from cvaformer.data.errors import InputError
from tests.servers import CLI, PATIENCE, running_server, wait_for
from tests.service.callers import callers_of
from tests.service.tables import request_for


@pytest.fixture
def request_body(site):
    return request_for(site.tail(48), model="site")


def test_sigterm_drops_ready_then_finishes_what_was_accepted(models, faults, request_body):
    with (
        running_server(models, "--drain-seconds", 2, **faults.server_arguments) as server,
        callers_of(server) as call,
    ):
        faults.set("hold")
        callers = [call(request_body) for _ in range(20)]
        server.process.terminate()
        wait_for(lambda: server.http.get("/ready").status_code == 503)

        def closed():
            try:
                return server.http.get("/health").status_code != 200
            except httpx.TransportError:
                return True

        wait_for(closed, "the port to close")
        faults.mend()
        assert [caller.answer()[0] for caller in callers] == [200] * 20
        assert server.process.wait(PATIENCE) == 0


def test_expired_requests_get_504_and_are_not_computed(models, faults, request_body):
    def post(count):
        return server.http.post("/forecast/batch", json={"requests": [request_body] * count})

    # A busy machine can make any request late, so each step is tried until it has happened.
    with running_server(models, "--timeout", 0.5, **faults.server_arguments) as server:
        faults.forget_batches()
        faults.set("hold")
        url = httpx.URL(server.url)
        with socket.create_connection((url.host, url.port), timeout=PATIENCE) as stalled:
            stalled.sendall(b"POST /forecast HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
            wait_for(lambda: post(1).status_code == 504 and faults.batches())
            wait_for(lambda: post(2).json()["error"]["code"] == "timeout")
            assert stalled.recv(4096).startswith(b"HTTP/1.1 408")
        faults.mend()

        wait_for(lambda: post(1).status_code == 200)
        assert set(faults.batches()) == {1}


def test_an_engine_that_hangs_or_dies_fails_health_and_its_callers(models, faults, request_body):
    def status(path):
        return server.http.get(path).status_code

    with running_server(models, "--stall-timeout", 0.5, **faults.server_arguments) as server:
        for fault in ("hold", "die"):
            faults.mend()
            wait_for(lambda: status("/health") == 200)
            faults.set(fault)

            assert server.http.post("/forecast", json=request_body).status_code == 503
            assert status("/health") == status("/ready") == 503
            assert server.http.post("/forecast", json=request_body).status_code == 503
            assert server.metric("queue_tokens") == 0


def test_health_fails_while_the_engine_does_but_not_for_a_request(models, faults, request_body):
    def probes():
        return {server.http.get(path).status_code for path in ("/health", "/ready")}

    def post():
        return server.http.post("/forecast", json=request_body).status_code

    request_body["history"]["load"][5] = None
    with running_server(models, **faults.server_arguments) as server:
        for on_a_gap, on_everything in (("raise", "break"), ("nan", "all-nan")):
            batches = server.metric("batch_size_count")
            faults.set(on_a_gap)
            assert post() == 500
            wait_for(lambda n=batches: server.metric("batch_size_count") == n + 3, "the examples")
            assert probes() == {200}

            faults.set(on_everything)
            assert post() == 500
            wait_for(lambda: probes() == {503})
            assert "own example" in server.http.get("/health").text

            faults.mend()  # a replica that is not ready gets no requests, so it must find out alone
            wait_for(lambda: probes() == {200})


def test_the_key_guards_all_but_the_probes_and_is_never_logged(models, request_body):
    with running_server(models, env={"CVAFORMER_API_KEY": "open sesame"}) as server:
        for given in ("", "Bearer", "Bearer open", "Basic open sesame"):
            headers = {"Authorization": given}
            refusal = server.http.post("/forecast", json=request_body, headers=headers)
            assert (refusal.status_code, refusal.headers["www-authenticate"]) == (401, "Bearer")
        paths = ("/health", "/ready", "/models", "/metrics")
        assert [server.http.get(path).status_code for path in paths] == [200, 200, 401, 401]
        schema = server.http.get("/openapi.json")
        assert "occupancy" not in schema.text
        assert "401" in schema.json()["paths"]["/forecast"]["post"]["responses"]

        server.http.headers["Authorization"] = "Bearer open sesame"
        assert server.http.post("/forecast", json=request_body).status_code == 200
        unnamed = server.http.post("/forecast", json={**request_body, "model": None})
        assert "Give one of 'paper', 'site'" in unnamed.text
        assert "sesame" not in server.log_text()


def test_the_log_names_each_request_and_holds_none_of_its_values(server, site):
    request = request_for(site.tail(48).assign(load=271828.18), id="private")
    sent = server.http.post("/forecast", json=request, headers={"X-Request-ID": "trace-1"})
    refused = server.http.post("/forecast", json={**request, "end": "private"})
    server.http.get('/private"\\%0A', headers={"X-Request-ID": "private value"})

    def lines():
        found = {line.get("request_id"): line for line in server.log()}
        return refused.headers["x-request-id"] in found and found

    found = wait_for(lines)
    assert sent.headers["x-request-id"] == "trace-1"
    assert found["trace-1"].items() >= {"status": 200, "model": "site", "version": 1}.items()
    assert found[refused.headers["x-request-id"]]["code"] == "invalid_input"
    assert "private" not in server.log_text()
    assert "271828" not in server.log_text()


def test_serving_and_the_client_import_neither_torch_nor_training(models):
    script = (
        "import sys, cvaformer.cli, cvaformer.client, cvaformer.service.server as server\n"
        "server.Service(server.ServeSettings(models=sys.argv[1], device='cpu'))\n"
        "print(*sys.modules)"
    )
    imported = set(
        subprocess.check_output([sys.executable, "-c", script, models], text=True).split()
    )
    assert "onnxruntime" in imported
    assert not imported & {"torch", "transformers", "peft", "cvaformer.training"}


def failed_start(models, *flags):
    command = [sys.executable, *CLI, "serve", "--models", models, *flags]
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "", "CVAFORMER_PORT": "0"}
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=env)
    assert result.returncode == 2
    return result.stderr.splitlines()[-1]


def test_a_port_in_use_is_a_short_error(server, models):
    port = str(httpx.URL(server.url).port)
    assert f"Cannot listen on 127.0.0.1:{port}" in failed_start(models, "--port", port)


def test_a_device_that_does_not_work_stops_the_start(models):
    flags = ("--device", "cuda", "--engine", "onnxruntime")
    assert "CUDA does not work here" in failed_start(models, *flags)


def test_flags_win_over_variables_and_those_over_defaults(monkeypatch):
    monkeypatch.setattr("cvaformer.service.server.serve", serve := Mock())
    variables = {"HOST": "", "PORT": "9000", "TIMEOUT": "5", "API_KEY": "sesame"}
    env = {f"CVAFORMER_{name}": value for name, value in variables.items()}

    CliRunner().invoke(app, ["serve", "--timeout", "7"], env=env, catch_exceptions=False)

    (settings,) = serve.call_args.args
    assert (settings.host, settings.port, settings.timeout) == ("127.0.0.1", 9000, 7)
    assert settings.api_key == "sesame"
    assert "sesame" not in repr(settings)


@pytest.mark.parametrize("flag", ["--queue-tokens=0", "--timeout=inf", "--port=65536"])
def test_a_setting_out_of_bounds_is_named(flag):
    with pytest.raises(InputError, match=flag.partition("=")[0]):
        CliRunner().invoke(app, ["serve", flag], catch_exceptions=False)
