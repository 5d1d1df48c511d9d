"""What must happen in uvicorn's fast parser, before a request reaches the application.

This builds on private parts of uvicorn, so pyproject.toml allows only the tested minor version.
"""

from uvicorn._types import ASGI3Application
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from cvaformer.api.limits import MAX_HEADER_BYTES
from cvaformer.service.http.refusals import Refusals


class BoundedHeaders(HttpToolsProtocol):
    """Closes a connection that sends too much that is not a body: a URL, headers or trailers.

    uvicorn would keep any amount of it in memory.
    """

    _header_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over {MAX_HEADER_BYTES // 2**10} KiB.")

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()


class Lingering(BoundedHeaders):
    """Closes for a caller that asked it to, but not before the end of its request's body.

    Closing on unread bytes resets the connection, so the caller would lose an early answer such as
    a 429. nginx and urllib ask on every request.
    """

    _asked_to_close = False

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._asked_to_close = not self.parser.should_keep_alive()
        self.cycle.keep_alive |= self._asked_to_close

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self._asked_to_close:
            self.shutdown()  # now if it has been answered, or else after the answer


def protocol_for(refusals: Refusals) -> type[HttpToolsProtocol]:
    class Refusing(Lingering):
        """Answers a full queue's 429 in one write. Through the application it costs far more."""

        def _start_asgi_task(self, cycle: RequestResponseCycle, app: ASGI3Application) -> None:
            # The application waits for a caller that does not read its answers.
            if self.flow.write_paused or not refusals.applies(cycle.scope):
                return super()._start_asgi_task(cycle, app)
            wait = refusals.take_turn()
            self.loop.call_later(wait, self._refuse, cycle, wait)
            return None

        def _refuse(self, cycle: RequestResponseCycle, waited: float) -> None:
            if self.transport.is_closing():
                return
            closing = [] if cycle.keep_alive else [(b"connection", b"close")]
            headers = cycle.default_headers + closing
            self.transport.write(refusals.answer(cycle.scope, headers, waited))
            cycle.response_started = cycle.response_complete = True
            cycle.body = bytearray()
            if closing:
                self.transport.close()
            self.on_response_complete()

    return Refusing
