"""Mixed traffic in which every answer is checked: forecasts, batches, mistakes and hang-ups."""

import random
from collections.abc import Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection
from typing import Any

import numpy as np
import orjson

from benchmarks.serving import subject
from cvaformer.model import Forecaster
from cvaformer.service.registry.example import example_request

HISTORIES = 24
TOLERANCE = 1e-3  # of a variable's deviation; any other history or version is far beyond it
SHARES = {"forecast": 84, "batch": 2, "malformed": 6, "unknown_path": 4, "hang_up": 4}


class WrongAnswerError(Exception):
    pass


class Traffic:
    def __init__(self, address: str, variants: Sequence[Forecaster]) -> None:
        """Version n must be `variants[(n - 1) % len(variants)]`."""
        self._address = address
        self._requests = [_varied(variants[0], seed) for seed in range(HISTORIES)]
        self._expected = [
            [subject.in_process(variant, request) for request in self._requests]
            for variant in variants
        ]

    def connect(self) -> HTTPConnection:
        return HTTPConnection(self._address, timeout=120)

    def send(self, connection: HTTPConnection, number: int) -> str:
        """Send the request that `number` stands for, check its answer, and return its kind."""
        (kind,) = random.Random(number).choices(list(SHARES), list(SHARES.values()))
        getattr(self, f"_{kind}")(connection, number)
        return kind

    def _forecast(self, connection: HTTPConnection, number: int) -> None:
        self._check(_post(connection, "/forecast", self._body(number), 200), number)

    def _batch(self, connection: HTTPConnection, number: int) -> None:
        body = b'{"requests": [%s, {}, %s]}' % (self._body(number), self._body(-number))
        first, malformed, last = _post(connection, "/forecast/batch", body, 200)["results"]
        self._check(first, number)
        self._check(last, -number)
        if "error" not in malformed:
            raise WrongAnswerError("an empty item was answered")

    def _malformed(self, connection: HTTPConnection, number: int) -> None:
        body = self._body(number)
        mistakes = [
            body[: number % len(body)],
            body.replace(b"[", b"[NaN,", 1),
            body.replace(b"history", b"histories"),
        ]
        _post(connection, "/forecast", mistakes[number % len(mistakes)], 422)

    def _unknown_path(self, connection: HTTPConnection, number: int) -> None:
        _post(connection, f"/forecast/{number}", b"{}", 404)

    def _hang_up(self, _: HTTPConnection, number: int) -> None:
        """Half leave in the middle of the body, and half while they wait."""
        body = self._body(number)
        with closing(self.connect()) as connection:
            sent = body[: len(body) // (1 + number % 2)]
            connection.request("POST", "/forecast", sent, {"Content-Length": str(len(body))})

    def _body(self, number: int) -> bytes:
        return orjson.dumps({**self._requests[number % HISTORIES], "id": f"fresh {number}"})

    def _check(self, answer: Mapping[str, Any], number: int) -> None:
        if answer.get("id") != f"fresh {number}":
            raise WrongAnswerError("the answer is another request's, or an error")
        expected = self._expected[(answer["version"] - 1) % len(self._expected)][number % HISTORIES]
        request = self._requests[number % HISTORIES]
        if subject.deviations_between(answer, expected, request) > TOLERANCE:
            raise WrongAnswerError("the numbers are not those of the version named")


def _post(connection: HTTPConnection, path: str, body: bytes, status: int) -> Any:
    connection.request("POST", path, body)
    response = connection.getresponse()
    content = response.read()
    if response.status != status:
        raise WrongAnswerError(f"status {response.status} in place of {status}")
    return orjson.loads(content)


def _varied(forecaster: Forecaster, seed: int) -> dict[str, Any]:
    """The example, with its own values, length, horizon and quantiles."""
    example, generator = example_request(forecaster.checkpoint), np.random.default_rng(seed)
    layout = forecaster.layout
    rows = max(layout.min_history, 2, layout.lookback // (1 + seed % 3))
    horizon = max(1, layout.horizon // (1 + seed % 4))
    history = {
        name: (generator.normal(values, np.std(values) or 1))[-rows:].round(6).tolist()
        for name, values in example["history"].items()
    }
    request = {**example, "history": history, "horizon": horizon}
    if layout.known:
        request["future"] = {name: values[:horizon] for name, values in example["future"].items()}
    return {**request, "quantiles": [0.1, 0.9] if seed % 5 else [], "include": []}
