"""Running the service under uvicorn until it is told to stop."""

import gc
import logging
import signal
import socket
from types import FrameType

import uvicorn

from cvaformer.data.errors import InputError
from cvaformer.service.http.app import create_app
from cvaformer.service.http.connection import KEEP_ALIVE_SECONDS, protocol_for
from cvaformer.service.logs import HANDLER, log_as_json
from cvaformer.service.settings import ServeSettings
from cvaformer.service.state import Service

logger = logging.getLogger(__name__)


def serve(settings: ServeSettings) -> None:
    log_as_json(settings.log_level)
    with HANDLER.writing(), _bind(settings.host, settings.port) as listener:
        _Server(Service(settings)).run([listener])
        logger.info("Stopped")


class _Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            create_app(service),
            lifespan="on",
            http=protocol_for(service.settings.timeout),
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_lame_duck=service.settings.drain_seconds,
            timeout_graceful_shutdown=int(service.settings.timeout) + 1,
        )
        super().__init__(config)
        self._service = service

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        gc.freeze()  # a full collection would otherwise walk every imported module, mid-request
        for listener in sockets or []:
            host, port = listener.getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            logger.info("Listening on %s", url, extra={"url": url})

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Fail /ready at once. Unlike uvicorn, do not raise the signal again, so the exit is 0."""
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = self._service.stopping = True


def _bind(host: str, port: int) -> socket.socket:
    """Take the port before loading, to fail early. Callers wait until uvicorn starts."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        dual = family == socket.AF_INET6 and socket.has_dualstack_ipv6()  # so :: takes IPv4 too
        listener = socket.create_server(address, family=family, dualstack_ipv6=dual)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port."
        ) from error
    # Connections inherit this. asyncio would skip it, as `create_server` names no protocol.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
