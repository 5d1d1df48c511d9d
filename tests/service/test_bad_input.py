"""Bad input gets a short 4xx that names the cause."""

import json
import socket

import httpx
import pytest

from cvaformer.api import limits

NAMES = ("load", "solar", "temperature", "occupancy")
HISTORY = {name: [1.0, 2.0, 3.0] for name in NAMES}
HOURS = ["2026-01-01T00:00", "2026-01-01T01:00", "2026-01-01T02:00"]


def with_load(values):
    return {"history": {**HISTORY, "load": values}}


def check(response, status, message):
    assert response.status_code == status, response.text
    assert set(response.json()["error"]) == {"code", "message"}
    assert message in response.json()["error"]["message"]
    assert len(response.content) < 600


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"history": ', "not valid JSON"),
        (b'{"id": "\xff"}', "not valid JSON"),
        (b'{"id": "\\ud800"}', "not valid JSON"),
        (b"[" * 100_000 + b"]" * 100_000, "not valid JSON"),
        (b'{"history": {"load": [1, NaN]}}', "history['load'][1] must be a finite number"),
        (b'{"history": {"load": [1e999]}}', "history['load'][0] must be a finite number"),
        (b'{"history": {"load": [1%s]}}' % (b"0" * 400), "must be a finite number"),
        (b"[]", "must be a JSON object"),
        (b"{}", "history is required"),
    ],
    ids=range(10),
)
def test_a_malformed_body_is_refused(server, body, message):
    check(server.http.post("/forecast", content=body), 422, message)


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (with_load([1.0, 2.0]), 422, "equal lengths"),
        (with_load([None] * 3), 422, "no value in its last 48 rows for 'load'"),
        (with_load(["1", "2", "3"]), 422, "history['load'][0] must be a finite number"),
        (with_load([True, False, True]), 422, "must be a finite number"),
        (with_load([1e308, -1e308, 1e308]), 422, "too large for 'load'"),
        ({"history": {**HISTORY, "time": HOURS}}, 422, "Put times in end or timestamps"),
        (with_load(3), 422, "history['load']"),
        (with_load([0] * (limits.MAX_ROWS + 1)), 413, "history['load'] has over 100,000"),
        ({"history": {name: [] for name in NAMES}}, 422, "no rows"),
        ({"history": {"Load" * 500: [1], "solar": [1]}}, 422, "expects exactly 'load', 'occ"),
        ({"history": {**HISTORY, "wind": [1, 2, 3]}}, 422, "unknown 'wind'"),
        ({"horizons": 3}, 422, "Unknown field 'horizons'"),
        ({"horizon": 0}, 422, "horizon"),
        ({"horizon": 97}, 422, "horizon must be from 1 to 96"),
        ({"horizon": 10**30}, 422, "horizon"),
        ({"quantiles": [0.5, 1]}, 422, "quantiles[1]"),
        ({"include": ["everything"]}, 422, "'gate_full'"),
        ({"id": 7}, 422, "id"),
        ({"end": "yesterday"}, 422, "end has 'yesterday'"),
        ({"end": 1.5}, 422, "end must be an ISO 8601 time"),
        ({"end": 17}, 422, "ISO 8601"),
        ({"end": HOURS[2], "timestamps": HOURS}, 422, "not both"),
        ({"timestamps": HOURS[:2]}, 422, "timestamps has 2 times"),
        ({"timestamps": [*HOURS[:2], None]}, 422, "timestamps[2] must be"),
        ({"timestamps": [*HOURS[:2], HOURS[1]]}, 422, "01:00"),
        ({"timestamps": [*HOURS[:2], "2026-01-01T02:20"]}, 422, "grid"),
        ({"timezone": "../../etc/passwd"}, 422, "Unknown timezone"),
        ({"future": {"load": [1] * 12}}, 422, "no known variables"),
        ({"model": "absent"}, 404, "Models: 'paper', 'shops', 'site'"),
        ({"model": "../site"}, 404, "no model '../site'"),
        ({"version": 2}, 404, "no version 2"),
    ],
)
def test_an_unusable_request_is_refused(server, change, status, message):
    check(server.http.post("/forecast", json={"history": HISTORY, **change}), status, message)


@pytest.mark.parametrize(
    ("method", "path", "status", "message"),
    [
        ("GET", "/forecast", 405, "takes POST"),
        ("GET", "/docs/oauth2-redirect", 404, "no such route"),
        ("GET", "/nothing", 404, "no such route"),
        ("GET", "/models/..%2Fsite", 404, "no such route"),
        ("GET", "/models/%3Cscript%3E", 404, "no model '<script>'"),
        ("GET", "/models/site?version=latest", 422, "version"),
        ("POST", "/forecast/batch", 422, "not valid JSON"),
    ],
)
def test_every_route_has_the_one_error_format(server, method, path, status, message):
    response = server.http.request(method, path)
    check(response, status, message)
    assert response.headers["content-type"] == "application/json"


def test_a_file_saved_with_a_byte_order_mark_is_read(server):
    body = json.dumps({"history": HISTORY}).encode("utf-8-sig")
    assert server.http.post("/forecast", content=body).status_code == 200


def test_nan_in_one_item_does_not_fail_its_batch(server):
    body = json.dumps({"requests": [with_load([1, float("nan"), 3]), {"history": HISTORY}]})
    bad, good = server.http.post("/forecast/batch", content=body).json()["results"]
    assert "null" in bad["error"]["message"]
    assert len(good["forecast"]["load"]) == 12


def test_a_gigabyte_is_refused_before_it_is_sent(server):
    url = httpx.URL(server.url)
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        connection.sendall(
            b"POST /forecast HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % 10**9
        )
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    "start",
    [
        b"GET /",
        b"GET /health HTTP/1.1\r\nHost: a\r\nX: ",
        b"POST /forecast HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX: ",
    ],
    ids=["url", "header", "trailer"],
)
def test_endless_headers_are_cut_off(server, start):
    url = httpx.URL(server.url)
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        connection.sendall(start.ljust(limits.MAX_HEADER_BYTES + 1, b"a"))
        assert connection.recv(4096).endswith(b"The headers are over 64 KiB.")


def test_the_bound_on_headers_is_for_each_request(server):
    headers = {"Cookie": "a" * (limits.MAX_HEADER_BYTES // 2)}
    assert all(server.http.get("/health", headers=headers).is_success for _ in range(3))


def test_a_body_of_unstated_length_is_cut_off(server):
    megabytes = (b" " * 2**20 for _ in range(limits.MAX_BODY_BYTES // 2**20 + 1))
    check(server.http.post("/forecast", content=megabytes), 413, "64 MiB")


def test_too_many_values_are_refused_before_parsing(server):
    body = b'{"history": {"load": [%s0]}}' % (b"0," * limits.MAX_VALUES)
    check(server.http.post("/forecast", content=body), 413, "over 4,000,000 values")


def test_an_oversized_batch_or_answer_is_refused(server):
    def post(item, count):
        return server.http.post("/forecast/batch", json={"requests": [item] * count})

    check(post({}, limits.MAX_BATCH_ITEMS + 1), 413, "1,001 items")
    levels = [level / 100 for level in range(1, 100)]
    greedy = {"history": HISTORY, "horizon": 96, "quantiles": levels}
    check(post(greedy, 200), 413, "The answer would have over")
