"""One request and its answer, as ASGI messages."""

import asyncio
import random
import re
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.types import Message, Receive, Scope, Send

from cvaformer.api.errors import HungUpError, InvalidError, ServiceError, TooLargeError
from cvaformer.api.limits import MAX_BODY_BYTES
from cvaformer.service.http.route import JsonResponse
from cvaformer.service.scheduling.budget import Claim

PIECE_BYTES = 2**18
_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self._send = scope, receive, send
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        given = self.headers.get(b"x-request-id", b"")
        self.id = given.decode() if _REQUEST_ID.fullmatch(given) else random.randbytes(8).hex()
        self.status = 0  # until the answer begins
        self.uploading = True

    async def read_body(self, memory: Claim) -> bytes:
        """A declared length is claimed at once, so that a refusal comes before the upload."""
        claimed = int(self.headers.get(b"content-length") or 0)
        memory.add(_within_limit(claimed))
        chunks, size = [], 0
        packed = self.headers.get(b"content-encoding", b"").lower() == b"gzip"
        async for chunk in _gunzip(self._chunks()) if packed else self._chunks():
            chunks.append(chunk)
            if (size := size + len(chunk)) > claimed:
                memory.add(_within_limit(size) - claimed)
                claimed = size
        return b"".join(chunks)

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.id.encode())]
        if len(body := message.get("body", b"")) <= PIECE_BYTES:
            return await self._send(message)
        # Wait for a slow reader here, where its answer still counts against the bytes in flight.
        for start in range(0, len(body), PIECE_BYTES):
            piece = body[start : start + PIECE_BYTES]
            await self._send({**message, "body": piece, "more_body": True})
        return await self._send({**message, "body": b""})

    async def refuse(self, error: ServiceError, patience: float) -> None:
        """Answer at once, but end the answer only when the rest of the body has been dropped.

        Closing on unread bytes resets the connection, so a caller that asked to close it would
        lose the answer. nginx and urllib ask on every request.
        """
        response = JsonResponse(error.content(), error.status, error.headers)
        start = {"status": error.status, "headers": response.raw_headers}
        await self.send({"type": "http.response.start", **start})
        await self.send({"type": "http.response.body", "body": response.body, "more_body": True})
        with suppress(TimeoutError, HungUpError):
            async with asyncio.timeout(patience):
                async for _ in self._chunks():
                    pass
        await self.send({"type": "http.response.body"})

    async def _chunks(self) -> AsyncIterator[bytes]:
        while self.uploading:
            message = await self.receive()
            self.uploading = message.get("more_body", False)
            if message["type"] == "http.disconnect":
                raise HungUpError
            yield message["body"]


async def _gunzip(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """In small pieces, since a few kilobytes may unpack to gigabytes."""
    stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    with suppress(zlib.error):
        async for chunk in chunks:
            while chunk and not stream.unused_data:
                yield stream.decompress(chunk, PIECE_BYTES)
                chunk = stream.unconsumed_tail
                await asyncio.sleep(0)
    if not stream.eof or stream.unused_data:
        raise InvalidError("The body is not one whole gzip stream, as Content-Encoding says.")


def _within_limit(size: int) -> int:
    if size > MAX_BODY_BYTES:
        raise TooLargeError(
            f"The body is over {MAX_BODY_BYTES // 2**20} MiB. Send only the rows that the model "
            "reads, or split the batch."
        )
    return size
