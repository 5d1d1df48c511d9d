"""The outermost layer: it names each request, answers its errors, and counts and logs it."""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cvaformer.api.errors import OverloadedError, ServiceError, as_service_error
from cvaformer.data.errors import InputError
from cvaformer.service.http.head import FORECAST_ROUTES, request_id_of
from cvaformer.service.http.responses import JsonResponse
from cvaformer.service.logs import log_request
from cvaformer.service.metrics import Metrics

logger = logging.getLogger(__name__)

POLLED_ROUTES = ("/health", "/ready", "/metrics")
_ROUTES = {*FORECAST_ROUTES, *POLLED_ROUTES, "/models", "/docs", "/openapi.json"}


class Reporting:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics
        # Prometheus sees no increase in a series' first sample, so these start from zero.
        for route in FORECAST_ROUTES:
            for status in (200, 404, 408, 413, 422, 429, 499, 500, 503, 504):
                metrics.request_series(route, status)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, route, status = time.perf_counter(), _route_of(scope["path"]), 0
        request_id = request_id_of(scope)
        fields = {"request_id": request_id, "method": scope["method"], "route": route}
        scope["state"]["log"] = fields

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception as cause:
            if not isinstance(cause, InputError | ServiceError):
                logger.exception("A request failed", extra=fields)
            error = as_service_error(cause)
            fields["code"] = error.code
            if not status:
                response = JsonResponse(error.content(), error.status, error.headers)
                await response(scope, receive, send_with_id)
            del error  # it would keep this frame, and so the body, until a garbage collection
        seconds = time.perf_counter() - started
        self._metrics.count_request(route, status, seconds)
        # A line for each refusal would take the time that an overloaded service is short of.
        if status != OverloadedError.status and route not in POLLED_ROUTES:
            fields |= {"status": status, "milliseconds": round(seconds * 1000, 2)}
            log_request(logging.INFO if status < 500 else logging.WARNING, fields)
        return None


def _route_of(path: str) -> str:
    if path in _ROUTES:
        return path
    return "/models/{name}" if path.startswith("/models/") else "other"
