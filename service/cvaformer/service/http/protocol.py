"""uvicorn's fast parser, which by itself keeps headers of any size in memory."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from cvaformer.service.limits import MAX_HEADER_BYTES


class BoundedHeaders(HttpToolsProtocol):
    """Closes a connection that sends too much that is not a body: a URL, headers or trailers."""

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
