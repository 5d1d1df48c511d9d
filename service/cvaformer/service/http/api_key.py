"""Refusing callers that lack the API key."""

import hashlib
import hmac

from starlette.types import ASGIApp, Receive, Scope, Send

from cvaformer.api.errors import UnauthorizedError
from cvaformer.service.http.head import header

OPEN_ROUTES = ("/health", "/ready", "/docs", "/openapi.json")


class RequireKey:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app = app
        self._expected = _digest(key.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in OPEN_ROUTES:
            scheme, _, key = header(scope, b"authorization").partition(b" ")
            if not hmac.compare_digest(_digest(key), self._expected) or scheme.lower() != b"bearer":
                raise UnauthorizedError(
                    "The API key is wrong or missing. Send it as Authorization: Bearer KEY."
                )
        await self._app(scope, receive, send)


def _digest(key: bytes) -> bytes:
    """Digests have one length, so the time that a comparison takes says nothing of the key's."""
    return hashlib.sha256(key.strip()).digest()
