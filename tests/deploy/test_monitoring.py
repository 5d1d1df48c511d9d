"""The alerts and the dashboard, against a real Prometheus that scrapes a real server."""

import json
import math
import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
import yaml

from tests.deploy.programs import DEPLOY, find, output_of
from tests.servers import PATIENCE, running_server, wait_for

KEY = "a key that Prometheus must send"
ALERTS = DEPLOY / "prometheus/alerts.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
PANELS = json.loads((DEPLOY / "grafana/dashboards/cvaformer.json").read_text())["panels"]


@contextmanager
def running_prometheus(folder, server):
    """Our configuration, with this server's address and key and a quicker pace."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(ALERTS.with_name(name)) for name in config["rule_files"]]
    (job,) = config["scrape_configs"]
    job["static_configs"][0]["targets"] = [server.url.removeprefix("http://")]
    job["authorization"]["credentials_file"] = "key"
    (folder / "key").write_text(KEY)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
    command = [find("prometheus"), f"--web.listen-address={address}", *flags]
    with (
        subprocess.Popen(command, cwd=folder) as process,
        httpx.Client(base_url=f"http://{address}", timeout=PATIENCE, trust_env=False) as http,
    ):
        try:
            yield Prometheus(process, http)
        finally:
            process.kill()


class Prometheus:
    def __init__(self, process, http):
        self._process, self._http = process, http
        wait_for(self._is_ready, "Prometheus to start")

    def values(self, query):
        answer = self._http.get("/api/v1/query", params={"query": query}).json()
        assert answer["status"] == "success", answer
        return [float(series["value"][1]) for series in answer["data"]["result"]]

    def wait_for(self, query):
        def answered():
            time.sleep(0.1)
            return self.values(query)

        return wait_for(answered, query)

    def _is_ready(self):
        assert self._process.poll() is None
        with suppress(httpx.TransportError):
            return self._http.get("/-/ready").is_success


def ask(server, rows):
    body = {"model": "site", "id": "office", "end": rows.index[-1].isoformat()}
    answer = server.http.post("/forecast", json=body | {"history": rows.to_dict("list")})
    assert answer.status_code == 200, answer.text


@pytest.fixture(scope="module")
def monitored(models, site, tmp_path_factory):
    """A server that has forecast one series hour by hour, and the Prometheus that saw it."""
    find("prometheus")
    with (
        running_server(models, env={"CVAFORMER_API_KEY": KEY}) as server,
        running_prometheus(tmp_path_factory.mktemp("prometheus"), server) as prometheus,
    ):
        server.http.headers["Authorization"] = f"Bearer {KEY}"
        ask(server, site[:100])
        prometheus.wait_for('cvaformer_requests_total{route="/forecast"}')  # rates need a start
        for end in range(101, 131):
            ask(server, site[:end])
        prometheus.wait_for(
            "cvaformer_input_checked_total == 31 and cvaformer_live_points_total > 0"
        )
        prometheus.wait_for('cvaformer_requests_total{route="/forecast"} == 31')
        yield server, prometheus


def test_each_alert_fires_when_it_should_and_not_before():
    output_of("promtool", "test", "rules", "deploy/prometheus/alerts.test.yml")
    cases = yaml.safe_load(ALERTS.with_name("alerts.test.yml").read_text())["tests"]
    checks = [check for case in cases for check in case["alert_rule_test"]]
    fired = {check["alertname"] for check in checks if "exp_alerts" in check}
    assert fired == {rule["alert"] for rule in RULES}


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_each_dashboard_query_gives_a_number(monitored, panel):
    _, prometheus = monitored
    for target in panel["targets"]:
        query = target["expr"].replace("$__rate_interval", "5m").replace("$window", "1d")
        assert any(map(math.isfinite, prometheus.values(query))), query


def test_each_alert_reads_series_that_the_server_exports(monitored):
    _, prometheus = monitored
    expressions = " ".join(rule["expr"] for rule in RULES)
    for selector in set(re.findall(r"(?:cvaformer_\w+|\bup)(?:\{.*?\})?", expressions)):
        any_status = re.sub(r'status=~?".*?"', 'status="200"', selector)
        assert prometheus.values(any_status), selector


def test_a_feed_in_the_wrong_units_raises_the_drift_alert(monitored, site):
    server, prometheus = monitored
    drift = 'ALERTS{alertname="CvaformerInputDrift", model="site"}'
    assert not prometheus.values(drift)
    for end in range(131, 141):
        ask(server, site[:end].assign(load=site["load"] * 1000))
    assert prometheus.wait_for(drift) == [1]
