import json
import re
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from cvaformer.service.settings import ServeSettings
from tests.deploy.programs import DEPLOY, ROOT, output_of

DOCKERFILE = (ROOT / "Dockerfile").read_text()
STAGES = dict(re.findall(r"^FROM \S+ AS (\S+)\n(.*?)(?=^FROM|\Z)", DOCKERFILE, re.M | re.S))


def services(*overrides):
    files = [part for file in ("docker-compose.yml", *overrides) for part in ("--file", file)]
    config = output_of("docker-compose", *files, "config", "--format", "json")
    return json.loads(config)["services"]


@pytest.fixture(scope="module")
def cpu():
    return services()


@pytest.fixture(scope="module")
def gpu():
    return services("deploy/compose.gpu.yml")


def test_every_port_is_on_loopback(cpu):
    ports = [port for service in cpu.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 3


def test_every_image_that_is_built_exists_and_drops_root(cpu, gpu):
    built = [service["build"] for service in (*cpu.values(), *gpu.values()) if "build" in service]
    assert {build["target"] for build in built} == {"train", "serve", "serve-gpu"}
    for build in built:
        assert "USER 10001" in STAGES[build["target"]]


def test_the_gpu_images_find_the_driver_and_need_no_compiler():
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in STAGES["base"]
    assert "TORCH_DISABLE_NATIVE_JIT=1" in STAGES["train"]


def test_the_server_waits_for_a_model_and_cannot_change_it(cpu):
    trainer, server = cpu["trainer"], cpu["server"]
    assert server["depends_on"]["trainer"]["condition"] == "service_completed_successfully"
    (read,) = server["volumes"]
    assert read["read_only"]
    assert (read["source"], read["target"]) in [
        (v["source"], v["target"]) for v in trainer["volumes"]
    ]
    assert f"CVAFORMER_MODELS={read['target']}" in STAGES["base"]


def test_only_the_override_asks_for_a_gpu(cpu, gpu):
    assert "nvidia" not in json.dumps(cpu)
    for name in ("trainer", "server"):
        assert gpu[name]["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"
        assert gpu[name]["environment"]["CVAFORMER_DEVICE"] == "cuda"


def test_the_services_find_each_other_and_their_files(cpu):
    def address(name):
        return f"{name}:{cpu[name]['ports'][0]['target']}"

    (job,) = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [address("server")]}]
    assert job["authorization"]["credentials_file"] in cpu["prometheus"]["command"][0]
    provisioned = (DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text()
    (source,) = yaml.safe_load(provisioned)["datasources"]
    assert source["url"] == f"http://{address('prometheus')}"
    panels = json.loads((DEPLOY / "grafana/dashboards/cvaformer.json").read_text())["panels"]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}
    mounts = [mount for service in cpu.values() for mount in service["volumes"]]
    assert {Path(mount["source"]).is_dir() for mount in mounts if mount["type"] == "bind"} == {True}


def test_every_variable_in_the_deployment_files_is_a_setting():
    """A misspelt one would be ignored without a word."""
    files = [ROOT / "Dockerfile", ROOT / "docker-compose.yml", *DEPLOY.rglob("*.y*ml")]
    used = {name for file in files for name in re.findall(r"CVAFORMER_(\w+)", file.read_text())}
    assert "DEVICE" in used
    assert used - {"CACHE"} <= {setting.name.upper() for setting in fields(ServeSettings)}
