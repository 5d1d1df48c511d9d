"""Telling an engine that fails on everything from a request that makes it fail.

Each served version answered its example when it was loaded. If it no longer does, the engine is at
fault. Counting failed requests instead would let one caller take a sound replica out of service.
"""

import asyncio
import logging

from cvaformer.api.errors import ServiceError
from cvaformer.service.forecasting import ModelRunner
from cvaformer.service.registry.catalog import Catalog
from cvaformer.service.scheduling.batcher import Batcher

logger = logging.getLogger(__name__)

FAILING = "The inference engine fails even on a model's own example. Restart this replica."
CHECK_SECONDS = 1


class SelfCheck:
    def __init__(self, catalog: Catalog, batcher: Batcher) -> None:
        self.failing = False
        self._catalog, self._batcher = catalog, batcher

    async def watch(self) -> None:
        """Check after a batch has failed, and then until it passes: no request need come."""
        checked = 0
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            failed = self._batcher.failed_batches
            if failed == checked and not self.failing:
                continue
            try:
                failing = await self._an_example_fails()
            except ServiceError:
                continue  # the queue is full, or the engine hangs
            if failing and not self.failing:
                logger.error(FAILING)
            checked, self.failing = failed, failing

    async def _an_example_fails(self) -> bool:
        served = filter(None, (entry.served for entry in self._catalog.entries.values()))
        results = await self._batcher.run(
            {ModelRunner(model, model.layout.horizon, None): [model.trial()] for model in served}
        )
        return any(isinstance(answer, Exception) for (answer,) in results)
