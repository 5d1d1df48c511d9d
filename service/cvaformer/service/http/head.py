"""What a request's first line and headers say."""

import random
import re
from collections.abc import Mapping
from typing import Any

FORECAST_ROUTES = ("/forecast", "/forecast/batch")
_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")

Head = Mapping[str, Any]  # an ASGI scope, as uvicorn or as Starlette types it


def header(scope: Head, name: bytes) -> bytes:
    for key, value in scope["headers"]:
        if key == name:
            return bytes(value)
    return b""


def is_forecast(scope: Head) -> bool:
    return scope.get("method") == "POST" and scope["path"] in FORECAST_ROUTES


def request_id_of(scope: Head) -> str:
    given = header(scope, b"x-request-id")
    return given.decode() if _REQUEST_ID.fullmatch(given) else random.randbytes(8).hex()
