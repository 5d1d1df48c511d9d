"""The OpenAPI schema is complete and true."""

import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis

from tests.service.tables import request_for

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


def test_schemathesis_finds_no_5xx_and_no_answer_outside_the_schema(server, tmp_path):
    command = [Path(sys.executable).parent / "schemathesis", "run", f"{server.url}/openapi.json"]
    flags = ["--checks", CHECKS, "--max-examples", "10", "--seed", "0", "--no-color"]
    flags += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
    result = subprocess.run([*command, *flags], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("include", [[], ["branches", "gate", "gate_full", "priors"]])
def test_every_part_of_an_answer_is_in_the_schema(server, site, include):
    schema = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())
    request = request_for(site.tail(30), quantiles=[0.5], include=include)
    for path, body in (("/forecast", request), ("/forecast/batch", {"requests": [request, {}]})):
        response = server.http.post(path, json=body)
        assert response.status_code == 200
        assert schema[path]["POST"].is_valid_response(response)


def test_every_metric_has_the_prefix(server):
    assert all(sample.name.startswith("cvaformer_") for sample in server.samples())
    assert server.metric("model_info", engine="onnxruntime", device="cpu") == 3
