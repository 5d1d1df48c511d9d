"""pyproject.toml's dependencies, its groups and constraints.txt stay in step."""

import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.programs import ROOT
from tests.servers import running_server

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DEPENDENCIES = [Requirement(line) for line in PROJECT["project"]["dependencies"]]


def group(name):
    for entry in PROJECT["dependency-groups"][name]:
        if isinstance(entry, str):
            yield Requirement(entry)
        else:
            yield from group(entry["include-group"])


def with_all_they_need(requirements):
    """Those requirements, and theirs in turn as installed here."""
    found, waiting = set(), [(each, ()) for each in requirements]
    while waiting:
        each, extras = waiting.pop()
        applies = not each.marker or any(each.marker.evaluate({"extra": e}) for e in ("", *extras))
        if applies and each not in found:
            found.add(each)
            waiting += [(Requirement(line), each.extras) for line in requires(each.name)]
    return found


def requires(name):
    try:
        return metadata.requires(name) or []
    except metadata.PackageNotFoundError:  # onnxruntime, after `make install-gpu`
        return []


def names(requirements):
    return {canonicalize_name(each.name) for each in requirements}


@pytest.fixture(scope="module")
def pins():
    """The versions of each package: several when platforms differ."""
    versions = {}
    for line in (ROOT / "constraints.txt").read_text().splitlines():
        pin = Requirement(line)  # an option, such as an index, does not parse
        (exactly,) = pin.specifier
        assert exactly.operator == "=="
        versions.setdefault(canonicalize_name(pin.name), []).append(exactly.version)
    return versions


def test_everything_is_pinned_to_a_version_that_it_allows(pins):
    grouped = [each for name in PROJECT["dependency-groups"] for each in group(name)]
    wanted = {*grouped, *with_all_they_need([*DEPENDENCIES, *group("dev")])}
    unpinned = [
        str(each)
        for each in wanted
        if not any(each.specifier.filter(pins.get(canonicalize_name(each.name), [])))
    ]
    assert not unpinned, "run `make pins`"


def test_the_serving_images_differ_only_in_their_runtime(pins):
    cpu, gpu = names(group("serve")), names(group("serve-gpu"))
    assert cpu <= names(DEPENDENCIES)
    assert (cpu - gpu, gpu - cpu) == ({"onnxruntime"}, {"onnxruntime-gpu"})
    assert pins["onnxruntime"] == pins["onnxruntime-gpu"]


def test_the_serving_group_is_enough_to_serve(models):
    present = names(with_all_they_need(group("serve"))) | {"cvaformer", "onnxruntime-gpu"}
    absent = {
        module
        for module, packages in metadata.packages_distributions().items()
        if present.isdisjoint(map(canonicalize_name, packages))
    }
    assert {"torch", "transformers", "matplotlib"} <= absent
    hide = f"import sys; sys.modules.update(dict.fromkeys({absent - {'__pycache__'}!r}))"
    launcher = ("-c", f"{hide}; from cvaformer.cli import main; main()")
    with running_server(models, launcher=launcher) as server:
        request = server.example("site") | {"id": "a", "quantiles": [0.1, 0.9]}
        assert server.http.post("/forecast", json=request).status_code == 200
        for path in ("/ready", "/metrics", "/docs", "/openapi.json"):
            assert server.http.get(path).status_code == 200
