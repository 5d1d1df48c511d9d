"""Bounds on a forecast request: its size, its share of memory, and how long it may take."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from fastapi import Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cvaformer.api.errors import (
    DeadlineError,
    HungUpError,
    InvalidError,
    SlowUploadError,
    TooLargeError,
)
from cvaformer.api.limits import MAX_BODY_BYTES
from cvaformer.service.http.head import header, is_forecast
from cvaformer.service.scheduling.budget import Budget, Claim
from cvaformer.service.settings import MEGABYTE
from cvaformer.service.state import Service

PIECE_BYTES = 2**18

Endpoint = Callable[[Request], Awaitable[Response]]


class Intake:
    """Gives the route `request.state.body`, and `request.state.memory` to add the answer to."""

    def __init__(self, app: ASGIApp, service: Service, endpoints: Mapping[str, Endpoint]) -> None:
        self._app, self._endpoints = app, endpoints
        self._memory = Budget(service.settings.in_flight_megabytes * MEGABYTE)
        self._timeout = service.settings.timeout
        self._in_flight = service.metrics.in_flight

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not is_forecast(scope):
            return await self._app(scope, receive, send)
        with self._in_flight.track_inprogress(), self._memory.claim() as memory:
            return await self._handle(scope, receive, send, memory)

    async def _handle(self, scope: Scope, receive: Receive, send: Send, memory: Claim) -> None:
        hang_up = None
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                body = await _read_body(scope, receive, memory)
                scope["state"] |= {"body": body, "memory": memory}
                hang_up = asyncio.create_task(_end_on_hang_up(receive, deadline))
                try:
                    response = await self._endpoints[scope["path"]](Request(scope))
                    await response(scope, receive, partial(_send_in_pieces, send))
                finally:
                    hung_up = not hang_up.cancel()
        except TimeoutError:
            waited = f"within {self._timeout:g} seconds"
            if hang_up is None:
                raise SlowUploadError(f"The body did not arrive {waited}.") from None
            if hung_up:
                raise HungUpError from None
            raise DeadlineError(
                f"No answer {waited}. Try again later, or send less at a time."
            ) from None
        finally:
            scope["state"].pop("body", None)  # an idle connection keeps its last scope


async def _read_body(scope: Scope, receive: Receive, memory: Claim) -> bytes:
    chunks: list[bytes] = []
    claimed = size = 0
    expected = int(header(scope, b"content-length") or 0)
    more = True
    while True:
        needed = max(expected, size)
        if needed > MAX_BODY_BYTES:
            raise TooLargeError(
                f"The body is over {MAX_BODY_BYTES // MEGABYTE} MiB. Send only the rows that the "
                "model reads, or split the batch."
            )
        memory.add(needed - claimed)
        claimed = needed
        if not more:
            if not size and header(scope, b"upgrade"):  # the parser drops such a request's body
                raise InvalidError(
                    "A request with an Upgrade header loses its body. Set the client to HTTP/1.1."
                )
            return b"".join(chunks)
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HungUpError
        chunks.append(message["body"])
        size, more = size + len(message["body"]), message["more_body"]


async def _end_on_hang_up(receive: Receive, deadline: asyncio.Timeout) -> None:
    await receive()  # after the body, the only message is that the caller has gone
    if not deadline.expired():
        deadline.reschedule(0)


async def _send_in_pieces(send: Send, message: Message) -> None:
    """Wait for a slow reader here, where its answer still counts against the bytes in flight."""
    body = message.get("body", b"")
    if len(body) <= PIECE_BYTES:
        return await send(message)
    for start in range(0, len(body), PIECE_BYTES):
        stop = start + PIECE_BYTES
        await send({**message, "body": body[start:stop], "more_body": stop < len(body)})
    return None
