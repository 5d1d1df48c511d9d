"""Following the models folder. Odd versions are one network and even ones another."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from cvaformer.data.errors import InputError
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import MANIFEST, Checkpoint, seal
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.engines.engine import DeviceError
from cvaformer.service.metrics import VERSIONS_KEPT
from cvaformer.service.registry.versions import VersionCache
from cvaformer.service.settings import ServeSettings
from tests.servers import running_server, wait_for
from tests.service.tables import request_for

FLAGS = ("--poll-seconds", 0.05, "--pinned-megabytes", 0)

GRAPH = "cvaformer/network.onnx"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return ModelStore(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def server(store):
    """It starts with no model."""
    with running_server(store.root, *FLAGS) as started:
        assert started.http.get("/health").status_code == 200
        assert started.http.get("/ready").status_code == 503
        assert started.http.post("/forecast", json={"history": {}}).status_code == 503
        yield started


@pytest.fixture(scope="module")
def publish(models):
    def publish_next(store, name):
        source = models / ("paper" if len(store.versions(name)) % 2 else "site") / "1"
        return store.publish(name, lambda to: shutil.copytree(source, to, dirs_exist_ok=True))

    return publish_next


@pytest.fixture(scope="module")
def version_of(models, site):
    """Asks for a forecast, checks that it is the named version's, and returns that version."""
    rows = site.tail(48)
    expected = [
        Forecaster.load(models, name, device="cpu").forecast(rows).forecast
        for name in ("paper", "site")
    ]

    def ask(server, model, **fields):
        response = server.http.post("/forecast", json=request_for(rows, model=model, **fields))
        assert response.status_code == 200, response.text
        answer = response.json()
        values = np.concatenate(list(answer["forecast"].values()))
        np.testing.assert_allclose(values, expected[answer["version"] % 2], atol=0.01)
        return answer["version"]

    return ask


def serve(server, store, name, version):
    store.promote(name, version)
    wait_for(lambda: server.metric("model_info", model=name, version=version))


def test_swaps_under_load_fail_no_request(server, store, publish, version_of):
    serve(server, store, "busy", publish(store, "busy").version)
    done, seen = threading.Event(), set()

    def keep_asking():
        while not done.is_set():
            seen.add(version_of(server, "busy"))

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(keep_asking) for _ in range(4)]
        try:
            for version in range(2, 7):
                serve(server, store, "busy", publish(store, "busy").version)
                wait_for(lambda: version in seen)  # noqa: B023
            seen.clear()
            store.rollback("busy")
            wait_for(lambda: version_of(server, "busy") == 5)
        finally:
            done.set()
    for caller in callers:
        caller.result()
    wait_for(lambda: server.metric("model_info", model="busy", version=5))
    assert server.metric("model_info", model="busy") == 1
    live = [each for each in server.samples() if each.name == "cvaformer_live_points_total"]
    assert sum(each.labels["model"] == "busy" for each in live) == VERSIONS_KEPT


def test_pinned_versions_load_on_demand_and_make_way(server, store, publish, version_of, site):
    for _ in range(6):
        publish(store, "pinned")
    wait_for(lambda: server.http.get("/models/pinned").json().get("versions", [])[-1:] == [6])
    unpromoted = server.http.post("/forecast", json=request_for(site.tail(48), model="pinned"))
    assert "no promoted version" in unpromoted.json()["error"]["message"]

    assert [version_of(server, "pinned", version=each) for each in (1, 1, 2, 1)] == [1, 1, 2, 1]
    assert wait_for(lambda: server.log_text().count("Loaded pinned:1") == 2)
    assert server.http.get("/models/pinned?version=3").json()["version"] == 3
    every = [request_for(site.tail(48), model="pinned", version=each) for each in range(1, 7)]
    assert server.http.post("/forecast/batch", json={"requests": every}).status_code == 413

    shutil.rmtree(store.folder("pinned"))
    wait_for(lambda: server.http.get("/models/pinned").status_code == 404)


def half_copied(folder):
    (folder / GRAPH).unlink()
    return f"{GRAPH} is missing"


def flipped_byte(folder):
    graph = bytearray((folder / GRAPH).read_bytes())
    graph[len(graph) // 2] ^= 1
    (folder / GRAPH).write_bytes(graph)
    return "does not match its checksum"


def newer_format(folder):
    (folder / MANIFEST).write_text(json.dumps({"format": 99}))
    return "Upgrade cvaformer"


def broken_graph(folder):
    manifest = Checkpoint.open(folder).manifest
    (folder / MANIFEST).unlink()
    for graph in folder.rglob("*.onnx"):
        graph.write_bytes(b"not a graph")
    seal(folder, manifest)
    return "its network does not run"


@pytest.mark.parametrize("damage", [half_copied, flipped_byte, newer_format, broken_graph])
def test_a_bad_checkpoint_is_refused_until_it_is_mended(
    server, store, publish, version_of, site, tmp_path, damage
):
    name, source = damage.__name__, ModelStore(tmp_path)
    serve(server, store, name, publish(store, name).version)
    for _ in range(2):
        source.promote(name, publish(source, name).version)
    reason = damage(shutil.copytree(source.folder(name) / "2", store.folder(name) / "2"))
    shutil.move(source.folder(name) / "promoted.json", store.folder(name) / "promoted.json")

    wait_for(lambda: server.metric("checkpoint_refused", model=name))
    assert reason in server.http.get(f"/models/{name}").json()["refused"]
    assert version_of(server, name) == 1
    pinned = server.http.post("/forecast", json=request_for(site.tail(9), model=name, version=2))
    assert (pinned.status_code, pinned.json()["error"]["code"]) == (422, "checkpoint_refused")

    shutil.copytree(source.folder(name) / "2", store.folder(name) / "2", dirs_exist_ok=True)
    wait_for(lambda: not server.metric("checkpoint_refused", model=name))
    assert version_of(server, name) == 2


def test_a_device_that_does_not_work_is_not_tried_at_every_poll(models, monkeypatch):
    load = Mock(side_effect=DeviceError("CUDA does not work here."))
    monkeypatch.setattr("cvaformer.service.registry.versions.ServedModel", load)
    cache = VersionCache(ModelStore(models), ServeSettings())

    for _ in range(2):
        with pytest.raises(InputError, match="CUDA does not work here"):
            cache.take("site", 1)

    assert load.call_count == 1


def test_a_starting_service_falls_back_to_the_last_good_version(publish, version_of, tmp_path):
    store = ModelStore(tmp_path)
    for _ in range(4):
        store.promote("site", publish(store, "site").version)
    flipped_byte(store.folder("site") / "4")
    half_copied(store.folder("site") / "3")

    with running_server(tmp_path) as server:
        assert server.http.get("/ready").status_code == 200
        assert version_of(server, None) == 2
        assert server.metric("checkpoint_refused", model="site") == 1
        assert "site:4 is refused" in server.log_text()
