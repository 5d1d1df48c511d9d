"""What callers do below the level of JSON: upgrades, compression, and holding connections."""

import gzip
import json
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from cvaformer.api import limits
from tests.servers import running_server, wait_for
from tests.service.callers import connect

GZIP = {"Content-Encoding": "gzip"}
# Few files, so that few connections reach the limit; and a short wait between requests.
LAUNCHER = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
from cvaformer.service.http import connection
connection.KEEP_ALIVE_SECONDS = 2
from cvaformer.cli import main
main()
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and /proc")


@pytest.fixture(scope="module")
def body(server):
    return json.dumps(server.example("site")).encode()


@pytest.fixture(scope="module")
def answer(server, body):
    return server.http.post("/forecast", content=body).raise_for_status().json()


def test_a_client_that_asks_for_http_2_is_answered(server, body, answer):
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AA"}
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http:
        assert http.get("/health").status_code == 200
        for _ in range(2):
            assert http.post("/forecast", content=body, headers=headers).json() == answer


def test_an_upgrade_header_may_arrive_in_pieces(server, body):
    start = (
        b"POST /forecast HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\nConnection: upgrade\r"
        % len(body)
    )
    with connect(server) as connection:
        for piece in (start, b"\nUpg", b"rade", b": h2c\r\n\r", b"\n" + body):
            connection.sendall(piece)
            time.sleep(0.05)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")


def test_a_gzip_body_is_unpacked(server, body, answer):
    packed = gzip.compress(body.ljust(2**20))
    for content in (packed, iter([packed[:5], packed[5:-3], packed[-3:]])):
        assert server.http.post("/forecast", content=content, headers=GZIP).json() == answer


def test_gzip_that_is_damaged_or_unpacks_too_far_is_refused(server, body):
    def error(content):
        return server.http.post("/forecast", content=content, headers=GZIP).json()["error"]

    for damaged in (body, gzip.compress(body)[:-4], gzip.compress(body) + b"more"):
        assert "gzip" in error(damaged)["message"]
    assert error(gzip.compress(body.ljust(limits.MAX_BODY_BYTES + 1), 1))["code"] == "too_large"


@linux_only
@pytest.mark.parametrize("kind", ["keys", "lists"])
def test_millions_of_keys_or_lists_are_refused_unparsed(tmp_path, kind):
    def peak_bytes():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    if kind == "keys":
        content = b'{"history": {%s}}' % b",".join(b'"%d" :0' % key for key in range(3_999_000))
    else:
        content = b'{"requests": [%s[]]}' % (b"[]," * 1_999_000)
    with running_server(tmp_path) as server:
        before = peak_bytes()
        refusal = server.http.post("/forecast", content=content)
        assert refusal.status_code == 413
        assert "250,000" in refusal.text
        assert peak_bytes() - before < 3 * len(content) + 2**24


def test_the_colons_of_times_are_not_taken_for_keys(server, body):
    request = json.loads(body) | {"end": None, "timestamps": ["2026-01-01T00:00:00+01:00"] * 90_000}
    assert "timestamps has 90,000 times" in server.http.post("/forecast", json=request).text


def is_closed(connection):
    connection.setblocking(False)
    try:
        return not connection.recv(2**16)
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


@linux_only
def test_idle_connections_and_slow_headers_are_closed(tmp_path):
    def drip(connection):
        with suppress(ConnectionError):
            connection.sendall(b"a")
        return is_closed(connection)

    with (
        running_server(tmp_path, "--timeout", 1, launcher=("-c", LAUNCHER)) as server,
        connect(server) as idle,
        connect(server) as slow,
        connect(server) as slow_later,
    ):
        slow_later.sendall(b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n")
        assert slow_later.recv(4096).startswith(b"HTTP/1.1 200")
        for connection in (slow, slow_later):
            connection.sendall(b"GET /health HTTP/1.1\r\nHost: a\r\nX: ")

        assert wait_for(lambda: all([is_closed(idle), drip(slow), drip(slow_later)]))


@linux_only
def test_idle_connections_make_way_for_requests(tmp_path):
    with (
        running_server(tmp_path, "--timeout", 600, launcher=("-c", LAUNCHER)) as server,
        ExitStack() as stack,
    ):
        uploading = stack.enter_context(connect(server))
        uploading.sendall(b"POST /forecast HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n")
        wait_for(lambda: server.metric("requests_in_flight"))
        idle = []
        for _ in range(15):
            idle += [stack.enter_context(connect(server)) for _ in range(20)]
            assert httpx.get(f"{server.url}/health", trust_env=False, timeout=60).is_success

        assert is_closed(idle[0])
        assert not is_closed(idle[-1])
        uploading.sendall(b"{}")
        assert uploading.recv(4096).startswith(b"HTTP/1.1 422")


@linux_only
def test_a_caller_that_never_reads_its_answer_is_closed(tmp_path):
    def open_files():
        return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))

    size, toy = 2**25, [Path(__file__).with_name("toy_route.py")]
    with running_server(tmp_path, "--timeout", 3, launcher=toy) as server:
        before = open_files()
        with connect(server) as deaf:
            deaf.sendall(
                b"POST /shout HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % size
                + bytes(size)
            )
            assert deaf.recv(12) == b"HTTP/1.1 200"

            wait_for(lambda: open_files() <= before, "the server to close the connection")
