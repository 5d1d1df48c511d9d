"""Answering 429 while the queue is full, with as little as possible taken from the engine."""

import time

from cvaformer.api.errors import OverloadedError
from cvaformer.service.http.head import Head, is_forecast, request_id_of
from cvaformer.service.http.responses import JsonResponse
from cvaformer.service.metrics import Metrics
from cvaformer.service.scheduling.budget import Budget

REFUSALS_A_SECOND = 1000
LONGEST_REFUSAL_SECONDS = 0.1

Headers = list[tuple[bytes, bytes]]


class Refusals:
    def __init__(self, queue: Budget, metrics: Metrics) -> None:
        self._queue, self._metrics = queue, metrics
        self._next = 0.0
        error = OverloadedError()
        response = JsonResponse(error.content(), error.status, error.headers)
        self._ending = b"%b\r\n%b" % (_lines(response.raw_headers), bytes(response.body))

    def applies(self, scope: Head) -> bool:
        return self._queue.exhausted and is_forecast(scope)

    def take_turn(self) -> float:
        """Seconds to wait before answering, which slows callers that retry at once."""
        now = time.monotonic()
        wait = min(max(self._next - now, 0), LONGEST_REFUSAL_SECONDS)
        self._next = now + wait + 1 / REFUSALS_A_SECOND
        return wait

    def answer(self, scope: Head, headers: Headers, waited: float) -> bytes:
        """The whole HTTP response, which is counted as sent."""
        self._metrics.count_request(scope["path"], OverloadedError.status, waited)
        own = _lines([*headers, (b"x-request-id", request_id_of(scope).encode())])
        return b"HTTP/1.1 429 Too Many Requests\r\n%b%b" % (own, self._ending)


def _lines(headers: Headers) -> bytes:
    return b"".join([b"%b: %b\r\n" % header for header in headers])
