"""The parts of a running service, starting and stopping them together, and their health."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cvaformer.api.errors import NotReadyError, ServiceError
from cvaformer.model.engines.engine import RUNS_AT_ONCE
from cvaformer.service.forecasting import Forecasting, ModelRunner
from cvaformer.service.jobs.workers import Workers
from cvaformer.service.live.monitor import Monitor
from cvaformer.service.metrics import Metrics
from cvaformer.service.registry.catalog import NO_MODEL, Catalog
from cvaformer.service.scheduling.batcher import STOPPED, Batcher
from cvaformer.service.settings import MEGABYTE, ServeSettings

logger = logging.getLogger(__name__)

FAILING = "The inference engine fails even on a model's own example. Restart this replica."
STOPPING = "The service is stopping. Try another replica."
CHECK_SECONDS = 1


class Service:
    def __init__(self, settings: ServeSettings) -> None:
        """Load the promoted version of every model."""
        self.settings = settings
        self.stopping = self._engine_failing = False
        self.metrics = Metrics()
        self.catalog = Catalog(settings, self.metrics)
        workers = min(settings.threads, RUNS_AT_ONCE)
        self.batcher = Batcher(workers, settings.queue_tokens, settings.stall_timeout, self.metrics)
        live_bytes = settings.live_megabytes * MEGABYTE
        self._monitor = Monitor(live_bytes, self.metrics) if live_bytes else None
        self.forecasting = Forecasting(self.catalog, self.batcher, self._monitor)
        self.workers = Workers(self.batcher, workers)
        self.catalog.load()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        workers: list[Batcher | Monitor] = [self.batcher, *filter(None, [self._monitor])]
        for worker in workers:
            worker.start()
        loops = (self.batcher.watch(), self.catalog.watch(), self._watch_engine())
        watchers = [asyncio.create_task(loop) for loop in loops]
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
        if self._engine_failing:
            raise NotReadyError(FAILING)

    def check_ready(self) -> None:
        self.check_health()
        if self.stopping:
            raise NotReadyError(STOPPING)
        if not self.catalog.served:
            raise NotReadyError(NO_MODEL)

    async def _watch_engine(self) -> None:
        """Run the examples after a batch has failed, and then until they pass.

        Each passed when its version was loaded, so if one fails the engine is at fault. Counting
        failed requests instead would let one caller take a sound replica out of service.
        """
        checked = 0
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            failed, served = self.batcher.failed_batches, self.catalog.served
            if failed == checked and not self._engine_failing:
                continue
            try:
                results = await self.batcher.run(
                    {ModelRunner(m, m.layout.horizon, m.cost, None): [m.trial()] for m in served}
                )
            except ServiceError:
                continue  # the queue is full, or the engine hangs
            failing = any(isinstance(answer, Exception) for (answer,) in results)
            if failing and not self._engine_failing:
                logger.error(FAILING)
            checked, self._engine_failing = failed, failing
