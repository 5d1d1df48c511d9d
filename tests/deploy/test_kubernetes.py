import os
import subprocess

import kubernetes_validate
import pytest
import typer
import yaml

from cvaformer.cli import app
from cvaformer.service.settings import ServeSettings
from tests.deploy.programs import DEPLOY, output_of

KUBERNETES = "1.31"  # the oldest in which every field that the manifests use is stable


def build(overlay):
    return list(
        yaml.safe_load_all(output_of("kustomize", "build", DEPLOY / "kubernetes" / overlay))
    )


def only(resources, kind):
    (resource,) = (each for each in resources if each["kind"] == kind)
    return resource


def pods(resources):
    """The server's pod, and the retraining one."""
    job = only(resources, "CronJob")["spec"]["jobTemplate"]
    return only(resources, "Deployment")["spec"]["template"], job["spec"]["template"]


@pytest.fixture(scope="module")
def base():
    return build("base")


@pytest.fixture(scope="module")
def gpu():
    return build("gpu")


def test_every_resource_fits_its_schema(base, gpu):
    for resource in (*base, *gpu):
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)


def test_traffic_and_the_budget_select_servers_and_not_the_trainer(base):
    server, trainer = (pod["metadata"]["labels"].items() for pod in pods(base))
    for selector in (
        only(base, "Service")["spec"]["selector"],
        only(base, "PodDisruptionBudget")["spec"]["selector"]["matchLabels"],
    ):
        assert selector.items() <= server
        assert not selector.items() <= trainer
    scaled = only(base, "HorizontalPodAutoscaler")["spec"]["scaleTargetRef"]
    assert scaled["name"] == only(base, scaled["kind"])["metadata"]["name"]


def test_a_server_has_time_to_finish_its_requests(base):
    pod = pods(base)[0]["spec"]
    variables = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
    longest = int(variables["CVAFORMER_DRAIN_SECONDS"]) + ServeSettings.timeout
    assert pod["terminationGracePeriodSeconds"] > longest
    assert pod["enableServiceLinks"] is False


def test_the_gpu_overlay_changes_both_pods(gpu):
    for pod in pods(gpu):
        (container,) = pod["spec"]["containers"]
        assert "-gpu:" in container["image"]
        assert container["resources"]["limits"]["nvidia.com/gpu"] == 1
        assert {"name": "CVAFORMER_DEVICE", "value": "cuda"} in container["env"]


def run_job(base, tmp_path, models, trained=0, pruned=0):
    """The nightly job's script, with a `cvaformer` that prints its arguments."""
    recorder = tmp_path / "cvaformer"
    recorder.write_text(f'#!/bin/sh\necho "$@"\n[ $1 = train ] && exit {trained}\nexit {pruned}\n')
    recorder.chmod(0o755)
    (container,) = pods(base)[1]["spec"]["containers"]
    variables = {"PATH": f"{tmp_path}:{os.defpath}", "CVAFORMER_MODELS": models}
    variables |= only(base, "ConfigMap")["data"]
    command = container["command"] + container["args"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_a_volume_that_the_job_cannot_write_fails_it_with_the_cure(base, tmp_path):
    done = run_job(base, tmp_path, tmp_path / "absent")  # which even root cannot write
    assert (done.returncode, done.stdout) == (2, "")
    assert "chown -R 10001:10001" in done.stderr


@pytest.mark.parametrize(
    ("trained", "pruned", "status"), [(0, 0, 0), (3, 0, 3), (1, 2, 1), (0, 2, 2)]
)
def test_the_nightly_job_always_prunes_and_reports_the_first_failure(
    base, tmp_path, trained, pruned, status
):
    done = run_job(base, tmp_path, tmp_path, trained, pruned)
    assert done.returncode == status
    train, prune = map(parsed, done.stdout.splitlines())
    assert (train["name"], train["horizon"]) == ("load", 24)
    assert (prune["name"], prune["keep"]) == ("load", 7)


def parsed(line):
    """What the real command line makes of these arguments."""
    command, words = typer.main.get_command(app), line.split()
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    return command.make_context("cvaformer", words).params
