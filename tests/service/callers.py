"""Callers that are in the middle of a request."""

import json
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
