"""Calls to the service: JSON in and out, with retries and the server's own error messages."""

import random
import time
from collections.abc import Callable
from typing import Any

import httpx
import orjson

from cvaformer.data.errors import InputError, NotFoundError

CONNECT_SECONDS = 5
FIRST_PAUSE_SECONDS = 0.1
_TRY_AGAIN = (429, 502, 503)
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
_MISTAKES = {404: NotFoundError, 413: InputError, 422: InputError}


class ServerError(OSError):
    """The service could not be reached, refused the key, or failed. Bad input is an InputError."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Connection:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        timeout: float,
        retries: int,
        transport: httpx.BaseTransport | None,
    ) -> None:
        headers = {b"Content-Type": b"application/json"}
        if key := (api_key or "").strip():
            if not key.isprintable():  # httpx would refuse it too, but quote it
                raise InputError("The API key has a line break or a control character in it.")
            headers[b"Authorization"] = f"Bearer {key}".encode()
        self._timeout, self._retries = timeout, retries
        self._reached = False  # then a refused connection means a restart, not a wrong URL
        self.http = httpx.Client(
            base_url=_checked(url),
            headers=headers,
            timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            transport=transport,
        )

    def call(self, path: str, content: Any = None, query: dict[str, Any] | None = None) -> Any:
        """POST the content as JSON, or GET if there is none."""
        body = None if content is None else orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
        return self._request(path, body, query, None, orjson.loads)

    def send(self, path: str, body: bytes, query: dict[str, Any], headers: dict[str, str]) -> bytes:
        return bytes(self._request(path, body, query, headers, bytes))

    def _request(
        self,
        path: str,
        body: bytes | None,
        query: dict[str, Any] | None,
        headers: dict[str, str] | None,
        parse: Callable[[bytes], Any],
    ) -> Any:
        """Asking twice is harmless, so it retries."""
        method = "GET" if body is None else "POST"
        request = self.http.build_request(method, path, content=body, params=query, headers=headers)
        attempt, give_up_at = 0, time.monotonic() + self._timeout
        while True:
            pause = FIRST_PAUSE_SECONDS * 2**attempt
            try:
                response = self.http.send(request)
                self._reached = True
                return _content(response, parse)
            except httpx.RequestError as error:
                failure = self._unreachable(error)
                self._reached |= isinstance(error, _DROPPED)
                if not (self._reached and isinstance(error, (*_DROPPED, httpx.ConnectError))):
                    raise failure from error
            except ServerError as error:
                if error.status not in _TRY_AGAIN:
                    raise
                failure, asked = error, response.headers.get("Retry-After", "")
                pause = max(pause, int(asked)) if asked.isdecimal() else pause
            attempt += 1
            if attempt > self._retries or time.monotonic() + pause > give_up_at:
                raise failure
            time.sleep(pause * random.uniform(1, 1.25))  # so that refused callers spread out

    def _unreachable(self, error: httpx.RequestError) -> ServerError:
        place = self.http.base_url.netloc.decode()
        if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
            return ServerError(f"{place} gave no answer within {self._timeout:g} seconds.")
        return ServerError(f"Cannot reach {place} ({error}). Is `cvaformer serve` running there?")


def _checked(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError("The service's URL must look like http://localhost:8000.")
    return parsed


def _content(response: httpx.Response, parse: Callable[[bytes], Any]) -> Any:
    """The content of a 200. Any other answer raises."""
    status = response.status_code
    try:
        if status == httpx.codes.OK:
            return parse(response.content)
        message = orjson.loads(response.content)["error"]["message"]
    except (orjson.JSONDecodeError, LookupError, TypeError):
        message = f"{response.url.netloc.decode()} answered {status}, and not as cvaformer does."
        raise ServerError(message, status) from None
    raise _MISTAKES[status](message) if status in _MISTAKES else ServerError(message, status)
