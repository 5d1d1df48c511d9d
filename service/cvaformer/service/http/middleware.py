"""What the table of routes asks for around each request: the key, limits, metrics and the log."""

import asyncio
import hmac
import logging
import time
from collections.abc import Sequence

from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from cvaformer.api import errors
from cvaformer.api.limits import MAX_CONNECTIONS
from cvaformer.data.errors import InputError
from cvaformer.service.http.exchange import Exchange
from cvaformer.service.http.route import Route
from cvaformer.service.logs import log_request
from cvaformer.service.scheduling.budget import Budget
from cvaformer.service.settings import MEGABYTE
from cvaformer.service.state import STOPPING, Service

logger = logging.getLogger(__name__)

REFUSALS_A_SECOND = 1000
LONGEST_REFUSAL_SECONDS = 0.1


class Gateway:
    def __init__(self, app: ASGIApp, routes: Sequence[Route], service: Service) -> None:
        self._app, self._metrics, self._queue = app, service.metrics, service.batcher
        self._routes = [(compile_path(route.path)[0], route) for route in routes]
        self._key, self._timeout = service.settings.api_key, service.settings.timeout
        self._service, self._slow_timeout = service, service.settings.table_timeout
        self._memory = Budget(service.settings.in_flight_megabytes * MEGABYTE)
        self._next_refusal = 0.0
        self._refused: set[object] = set()  # connections whose last request met a full queue
        # Prometheus sees no increase in a series' first sample, so these start from zero.
        statuses = [200, errors.HungUpError.status, *(each.status for each in errors.BODY_ERRORS)]
        for route in routes:
            for status in statuses if route.body else ():
                self._metrics.requests.labels(route.path, status)
                self._metrics.duration.labels(route.path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, exchange = time.monotonic(), Exchange(scope, receive, send)
        at_path = [each for path, each in self._routes if path.match(scope["path"])]
        route = max(at_path, key=lambda each: each.method == scope["method"], default=None)
        label, error = route.path if route else "other", None
        fields = {"request_id": exchange.id, "method": scope["method"], "route": label}
        scope["state"]["log"] = fields
        try:
            await self._handle(exchange, route)
        except Exception as cause:
            if not isinstance(cause, InputError | errors.ServiceError):
                logger.exception("A request failed", extra=fields)
            error = errors.as_service_error(cause)
            fields["code"] = error.code
        status = error.status if error and not exchange.status else exchange.status
        seconds = time.monotonic() - started
        if status == errors.OverloadedError.status and len(self._refused) < MAX_CONNECTIONS:
            self._refused.add(scope["client"])
        elif status == errors.OverloadedError.status:
            self._refused.clear()  # most of them have closed
        else:
            self._refused.discard(scope["client"])
        self._metrics.requests.labels(label, status).inc()
        self._metrics.duration.labels(label).observe(seconds)
        # A line for each refusal would take the time that an overloaded service is short of.
        if status != errors.OverloadedError.status and (not route or route.logged):
            fields |= {"status": status, "milliseconds": round(seconds * 1000, 2)}
            log_request(logging.INFO if status < 500 else logging.WARNING, fields)
        if error:
            # Tracebacks would keep the part of the body that was read, which no longer counts.
            error.__traceback__ = error.__context__ = None
            if not exchange.status:
                await exchange.refuse(error, self._timeout - seconds)
        return None

    async def _handle(self, exchange: Exchange, route: Route | None) -> None:
        has_body = route and route.body and exchange.scope["method"] == route.method
        if has_body and self._is_hopeless(exchange):
            await asyncio.sleep(self._refusal_delay())
            raise errors.OverloadedError
        if self._key and not (route and route.public):
            _check_key(exchange.headers.get(b"authorization", b""), self._key)
        if route and has_body:
            await self._run_within_limits(exchange, route)
        else:
            await self._app(exchange.scope, exchange.receive, exchange.send)

    async def _run_within_limits(self, exchange: Exchange, route: Route) -> None:
        timeout = self._slow_timeout if route.slow else self._timeout
        app = route.call if route.direct else self._app
        state, hung_up = exchange.scope["state"], False
        try:
            with (
                self._metrics.in_flight.track_inprogress(),
                self._memory.claim(slow=route.slow) as memory,
            ):
                async with asyncio.timeout(timeout) as deadline:
                    state |= {"body": await exchange.read_body(memory), "memory": memory}
                    hang_up = asyncio.create_task(_end_on_hang_up(exchange.receive, deadline))
                    try:
                        await app(exchange.scope, exchange.receive, exchange.send)
                    finally:
                        hung_up = not hang_up.cancel()
                        del state["body"]  # an idle connection keeps its last scope
        except asyncio.CancelledError:
            if not self._service.stopping:
                raise
            raise errors.NotReadyError(STOPPING) from None  # so that the caller tries again
        except TimeoutError:
            waited = f"within {timeout:g} seconds"
            if exchange.uploading:
                raise errors.SlowUploadError(f"The body did not arrive {waited}.") from None
            if hung_up:
                raise errors.HungUpError from None
            raise errors.DeadlineError(
                f"No answer {waited}. Try again later, or send less at a time."
            ) from None

    def _is_hopeless(self, exchange: Exchange) -> bool:
        """Its model is not known until it is read, but a refused caller tends to ask again."""
        full = self._queue.exhausted()
        return any(full) and (all(full) or exchange.scope["client"] in self._refused)

    def _refusal_delay(self) -> float:
        """Slows callers that retry at once, whose refusals would take the engine's cores."""
        now = time.monotonic()
        delay = min(max(self._next_refusal - now, 0), LONGEST_REFUSAL_SECONDS)
        self._next_refusal = now + delay + 1 / REFUSALS_A_SECOND
        return delay


def _check_key(authorization: bytes, key: str) -> None:
    scheme, _, given = authorization.partition(b" ")
    # Its time follows the length of the second argument, so it says nothing of the key's.
    if not hmac.compare_digest(key.encode().strip(), given.strip()) or scheme.lower() != b"bearer":
        raise errors.UnauthorizedError(
            "The API key is wrong or missing. Send it as Authorization: Bearer KEY."
        )


async def _end_on_hang_up(receive: Receive, deadline: asyncio.Timeout) -> None:
    await receive()  # after the body, the only message is that the caller has gone
    if not deadline.expired():
        deadline.reschedule(0)
