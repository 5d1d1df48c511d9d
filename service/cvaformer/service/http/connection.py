"""Limits that apply before a request reaches the application. Only public methods are extended."""

import asyncio
import os
import re
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from cvaformer.api.limits import MAX_CONNECTIONS, MAX_HEADER_BYTES

# Longer than a proxy's usual 60 seconds, so that it never reuses a connection as this side closes.
KEEP_ALIVE_SECONDS = 75
_UPGRADE = re.compile(rb"(?<=\nupgrade):", re.IGNORECASE)


def protocol_for(timeout: float) -> type[asyncio.Protocol]:
    """A class for `uvicorn.Config(http=...)`. A caller has `timeout` to send headers or read."""
    files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 0
    most = min(MAX_CONNECTIONS, files * 3 // 4) if files > 0 else MAX_CONNECTIONS

    class Connection(HttpToolsProtocol):
        _open: ClassVar[set["Connection"]] = set()
        _idle: ClassVar[dict["Connection", asyncio.TimerHandle]] = {}  # the longest idle first
        _unanswered = 0  # requests whose headers have arrived
        _header_bytes = 0  # of a URL, headers or trailers, which uvicorn would keep without limit
        _head_tail: bytes | None = b""  # the last bytes of the headers so far; None in a body
        _unread: asyncio.TimerHandle

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._open.add(self)
            self._await_headers(timeout)
            if len(self._open) > most:  # refusing the newest instead would lock the probes out
                next(iter(self._idle))._drop()

        def connection_lost(self, exc: Exception | None) -> None:
            self._open.discard(self)
            self._stop_waiting()
            super().connection_lost(exc)

        def data_received(self, data: bytes | memoryview) -> None:
            self._header_bytes += len(data)
            if (tail := self._head_tail) is not None:
                # The parser drops the body of a request to upgrade, so rename that header.
                head, blank, body = (tail + data).partition(b"\r\n\r\n")
                data = (_UPGRADE.sub(b"-ignored:", head) + blank + body)[len(tail) :]
                self._head_tail = head[-len(b"\nupgrade") :]
            super().data_received(data)
            if self._header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The headers are over {MAX_HEADER_BYTES // 2**10} KiB.")

        def on_headers_complete(self) -> None:
            self._head_tail = None
            self._unanswered += 1
            self._stop_waiting()
            super().on_headers_complete()

        def on_body(self, body: bytes) -> None:
            self._header_bytes = 0
            super().on_body(body)

        def on_message_complete(self) -> None:
            self._header_bytes, self._head_tail = 0, b""
            super().on_message_complete()

        def on_response_complete(self) -> None:
            self._unanswered -= 1
            if not self._unanswered and self in self._open:
                self._await_headers(KEEP_ALIVE_SECONDS)  # any byte would stop uvicorn's own timer
            super().on_response_complete()

        def pause_writing(self) -> None:
            # uvicorn closes a connection only when all is sent, which may then be never.
            self._unread = asyncio.get_running_loop().call_later(timeout, self._drop)
            super().pause_writing()

        def resume_writing(self) -> None:
            self._unread.cancel()
            super().resume_writing()

        def _await_headers(self, seconds: float) -> None:
            self._idle[self] = asyncio.get_running_loop().call_later(seconds, self._drop)

        def _stop_waiting(self) -> None:
            if timer := self._idle.pop(self, None):
                timer.cancel()

        def _drop(self) -> None:
            self._open.discard(self)
            self._stop_waiting()
            self.transport.abort()

    return Connection
