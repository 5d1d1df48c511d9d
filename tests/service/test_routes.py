"""A route is one line in a table, and the rest follows from that line."""

from pathlib import Path

import httpx
import pytest

from cvaformer.api import limits
from tests.servers import running_server, wait_for
from tests.service.callers import answer_to_a_caller_that_closes, connect


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(
        tmp_path_factory.mktemp("empty"),
        *("--timeout", 2, "--in-flight-megabytes", 16),
        env={"CVAFORMER_API_KEY": "key"},
        launcher=[Path(__file__).with_name("toy_route.py")],
    ) as started:
        started.http.headers["Authorization"] = "Bearer key"
        yield started


def test_a_new_route_is_answered_counted_and_logged(server):
    response = server.http.post("/shout", content=b"a,b" * 2**18, headers={"X-Request-ID": "toy"})

    assert response.content == b"A,B" * 2**18
    line = wait_for(lambda: next((x for x in server.log() if x.get("request_id") == "toy"), None))
    assert (line["route"], line["status"]) == ("/shout", 200)
    counts = {
        sample.labels["status"]: sample.value
        for sample in server.samples()
        if sample.name == "cvaformer_requests_total" and sample.labels["route"] == "/shout"
    }
    assert (counts["200"], counts["500"]) == (1, 0)


def test_a_new_route_needs_the_key(server):
    assert httpx.post(f"{server.url}/shout", content=b"a", trust_env=False).status_code == 401


def test_routes_that_share_a_path_keep_their_own_rules(server):
    assert httpx.get(f"{server.url}/shout", trust_env=False).status_code == 200
    assert httpx.post(f"{server.url}/shout", content=b"a", trust_env=False).status_code == 401


def test_a_caller_that_closes_gets_a_refusal_that_came_before_its_body(server):
    assert answer_to_a_caller_that_closes(server).startswith(b"HTTP/1.1 401")


def test_a_new_route_has_the_body_limit_and_the_memory_budget(server):
    head = b"POST /shout HTTP/1.1\r\nHost: a\r\n"
    head += b"Authorization: Bearer key\r\nContent-Length: %d\r\n\r\n"
    with connect(server) as huge, connect(server) as first, connect(server) as second:
        huge.sendall(head % (limits.MAX_BODY_BYTES + 1))
        assert huge.recv(4096).startswith(b"HTTP/1.1 413")
        first.sendall(head % 2**23)
        wait_for(lambda: server.metric("requests_in_flight"))
        second.sendall(head % 2**23)
        assert second.recv(4096).startswith(b"HTTP/1.1 429")


def test_a_new_route_has_the_time_out_and_checks_its_query(server):
    assert server.http.post("/shout?delay=600").json()["error"]["code"] == "timeout"
    assert server.http.post("/shout?delay=long").json()["error"]["code"] == "invalid_input"


def test_a_new_route_is_in_the_schema(server):
    operation = server.http.get("/openapi.json").json()["paths"]["/shout"]["post"]

    assert list(operation["requestBody"]["content"]) == ["text/csv"]
    assert list(operation["responses"]["200"]["content"]) == ["text/csv"]
    assert [each["name"] for each in operation["parameters"]] == ["delay"]
    assert operation["responses"].keys() >= {"401", "408", "413", "422", "429", "500", "504"}
    assert operation["security"] == [{"key": []}]
