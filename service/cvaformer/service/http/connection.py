"""Limits that apply before a request reaches the application. Only public methods are extended."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from cvaformer.api.limits import MAX_HEADER_BYTES


class Connection(HttpToolsProtocol):
    _header_bytes = 0  # of a URL, headers or trailers, which uvicorn would keep without limit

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
