"""The parts of a running service, and starting and stopping them together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cvaformer.api.errors import NotReadyError
from cvaformer.model.engines.engine import RUNS_AT_ONCE
from cvaformer.service.forecasting import Forecasting
from cvaformer.service.live.monitor import Monitor
from cvaformer.service.metrics import Metrics
from cvaformer.service.registry.catalog import NO_MODEL, Catalog
from cvaformer.service.scheduling.batcher import STOPPED, Batcher
from cvaformer.service.self_check import FAILING, SelfCheck
from cvaformer.service.settings import MEGABYTE, ServeSettings


class Service:
    def __init__(self, settings: ServeSettings) -> None:
        """Load the promoted version of every model."""
        self.settings = settings
        self.stopping = False
        self.metrics = Metrics()
        self.catalog = Catalog(settings, self.metrics)
        workers = min(settings.threads, RUNS_AT_ONCE)
        self.batcher = Batcher(workers, settings.queue_tokens, settings.stall_timeout, self.metrics)
        live_bytes = settings.live_megabytes * MEGABYTE
        self._monitor = Monitor(live_bytes, self.metrics) if live_bytes else None
        self.forecasting = Forecasting(self.catalog, self.batcher, self._monitor)
        self._self_check = SelfCheck(self.catalog, self.batcher)
        self.catalog.load()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        workers: list[Batcher | Monitor] = [self.batcher, *filter(None, [self._monitor])]
        for worker in workers:
            worker.start()
        watched = (self.batcher, self.catalog, self._self_check)
        watchers = [asyncio.create_task(part.watch()) for part in watched]
        try:
            yield
        finally:
            for watcher in watchers:
                watcher.cancel()
            for worker in workers:
                worker.close()

    def check_health(self) -> None:
        if not self.batcher.healthy:
            raise NotReadyError(STOPPED)
        if self._self_check.failing:
            raise NotReadyError(FAILING)

    def check_ready(self) -> None:
        self.check_health()
        if self.stopping:
            raise NotReadyError("The service is stopping. Try another replica.")
        if not self.catalog.ready:
            raise NotReadyError(NO_MODEL)
