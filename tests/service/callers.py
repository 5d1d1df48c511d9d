"""Callers that are in the middle of a request."""

import json
import socket
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import httpx

from tests.servers import PATIENCE, wait_for


class Caller(HTTPConnection):
    """Sends at once, and reads the answer when asked. `close` hangs up."""

    def __init__(self, server, content, path):
        url = httpx.URL(server.url)
        super().__init__(url.host, url.port, timeout=PATIENCE)
        self.request("POST", path, json.dumps(content).encode())

    def answer(self):
        response = self.getresponse()
        return response.status, json.loads(response.read())


def connect(server):
    url = httpx.URL(server.url)
    return socket.create_connection((url.host, url.port), timeout=PATIENCE)


def answer_to_a_caller_that_closes(server, headers=b""):
    """As nginx and urllib do: send all of a large body, and only then read until the end."""
    body = b" " * 2**23
    head = b"POST /forecast HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: %d\r\n"
    with connect(server) as connection:
        connection.sendall(head % len(body) + headers + b"\r\n" + body)
        with connection.makefile("rb") as answer:
            return answer.read()


@contextmanager
def callers_of(server):
    """Gives `call(content)`, which returns a `Caller` once the server has queued its request."""

    def call(content, path="/forecast"):
        before = server.metric("queue_tokens")
        caller = stack.enter_context(closing(Caller(server, content, path)))
        wait_for(lambda: server.metric("queue_tokens") > before, "the request to be queued")
        return caller

    with ExitStack() as stack:
        yield call
