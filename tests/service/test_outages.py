"""The service carries on, and says so, when what it stands on fails."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import pytest

from tests.servers import PATIENCE, running_server, wait_for


@pytest.mark.parametrize("left", ["an empty folder", "nothing"])
def test_models_keep_serving_when_their_volume_is_unmounted(models, tmp_path, left):
    volume = shutil.copytree(models, tmp_path / "volume")
    with running_server(volume, "--poll-seconds", 0.05) as server:
        request = server.example("site")
        away = volume.rename(tmp_path / "away")
        if left == "an empty folder":
            volume.mkdir()

        wait_for(lambda: server.metric("models_folder_missing"))
        wait_for(lambda: "Is its volume mounted" in server.log_text())
        assert server.http.post("/forecast", json=request).status_code == 200
        assert server.http.get("/ready").status_code == 200

        shutil.rmtree(away / "paper")
        away.replace(volume)
        wait_for(lambda: server.http.get("/models/paper").status_code == 404)
        assert not server.metric("models_folder_missing")
        assert server.log_text().count("Is its volume mounted") == 1
        assert server.log_text().count("Loaded site:1") == 1


def test_a_log_that_nobody_reads_blocks_neither_requests_nor_the_exit(tmp_path):
    program = (
        "from cvaformer.service import logs; logs.MOST_WAITING_LINES = 10\n"
        "from cvaformer.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "serve", "--models", tmp_path, "--port", "0"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("CVAFORMER_")}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=env) as process:
        try:
            url = next(json.loads(line)["url"] for line in process.stderr if b'"url":' in line)
            with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as http:
                for _ in range(1000):  # a pipe holds about 400 of their lines
                    assert http.get("/models").status_code == 200
                assert http.get("/health").status_code == 200
                lines = http.get("/metrics").text.splitlines()
            (line,) = (x for x in lines if x.startswith("cvaformer_log_lines_dropped_total "))
            assert float(line.split()[1]) > 500
            process.terminate()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


def test_an_engine_that_gives_only_nan_counts_as_the_services_error(models, faults):
    with running_server(models, **faults.server_arguments) as server:
        request = server.example("site")
        server.http.post("/forecast/batch", json={"requests": [request, {}]})
        assert server.metric("batch_requests_failed_total") == 0
        faults.set("all-nan")

        single = server.http.post("/forecast", json=request)
        batch = server.http.post("/forecast/batch", json={"requests": [request] * 2})

        assert (single.status_code, single.json()["error"]["code"]) == (500, "internal")
        assert batch.json()["results"] == [single.json()] * 2
        assert server.metric("requests_total", route="/forecast", status=500) == 1
        assert server.metric("batch_requests_failed_total") == 1


def test_the_age_of_a_models_data_is_a_metric(server, site):
    last_row = site.index[-1].tz_localize(UTC)
    age = server.metric("model_data_age_seconds", model="site", version=1)
    assert age == pytest.approx((datetime.now(UTC) - last_row).total_seconds(), abs=PATIENCE)
    assert server.metric("model_step_seconds", model="site") == 3600
