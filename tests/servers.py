"""Real server processes on free loopback ports.

with running_server(models, "--default-model", "site") as server:
    server.http.post("/forecast", json=server.example("site"))
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

PATIENCE = 60  # seconds; long, because only a failing test waits this long
CLI = ("-m", "cvaformer.cli")


def wait_for(condition, what="the condition"):
    """Poll until `condition()` is true, and return its value."""
    give_up_at = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Server:
    def __init__(self, process, log):
        self.process, self._log = process, log
        self.url = wait_for(self._listening_at, "the server to listen")
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    def log_text(self):
        return self._log.read_text()

    def log(self):
        """Each whole line so far. One that is not JSON fails the test."""
        return [json.loads(line) for line in self.log_text().split("\n")[:-1]]

    def example(self, model):
        return self.http.get(f"/models/{model}").json()["example"]

    def samples(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum over the series of cvaformer_NAME that have those labels."""
        wanted = {(label, str(value)) for label, value in labels.items()}
        return sum(
            sample.value
            for sample in self.samples()
            if sample.name == f"cvaformer_{name}" and wanted <= sample.labels.items()
        )

    def _listening_at(self):
        assert self.process.poll() is None, self.log_text()
        lines = self.log_text().split("\n")[:-1]
        return next((json.loads(line)["url"] for line in lines if '"url":' in line), None)


@contextmanager
def running_server(models, *flags, env=None, launcher=CLI):
    """`cvaformer serve` with these flags and variables. `launcher` is Python's own arguments."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("CVAFORMER_")}
    defaults = {"CVAFORMER_PORT": "0", "CVAFORMER_DEVICE": "cpu", "CVAFORMER_DRAIN_SECONDS": "0"}
    command = [sys.executable, *launcher, "serve", "--models", models, *flags]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                list(map(str, command)), stderr=output, env=inherited | defaults | (env or {})
            )
        try:
            server = Server(process, log)
            try:
                yield server
            finally:
                server.http.close()
        finally:
            process.kill()
            process.wait()
