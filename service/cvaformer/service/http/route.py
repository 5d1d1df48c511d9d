"""What a route declares, and what its endpoint is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import orjson
from fastapi import Request, Response
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from cvaformer.api.errors import ServiceError
from cvaformer.service.state import Service


@dataclass(frozen=True)
class Route:
    """A route with a body is a POST, within the body limit, the memory budget and the time-out.

    The endpoint is a FastAPI one, and may take path and query parameters. It finds the body in
    `request.state.body`, claims room for its answer from `request.state.memory`, and may add
    fields to `request.state.log`. It parses the body itself: FastAPI is slower and echoes input.
    """

    path: str
    endpoint: Callable[..., Awaitable[Any]]
    answer: Any = None  # a model for JSON, or a tuple of other media types
    body: type[BaseModel] | tuple[str, ...] | None = None  # likewise
    errors: tuple[type[ServiceError], ...] = ()  # beyond those of any body, and of the key
    public: bool = False  # needs no key
    logged: bool = True
    query: type[BaseModel] | None = None  # parameters that the endpoint parses itself
    slow: bool = False  # has the time-out of tables
    direct: bool = False  # takes a request and gives a response, so FastAPI's layers are skipped

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"

    async def call(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.endpoint(Request(scope))
        await response(scope, receive, send)


class JsonResponse(Response):
    """Written straight from NumPy arrays."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
