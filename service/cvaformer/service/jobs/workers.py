"""Running a job beside the requests, without taking their turns or the event loop."""

import asyncio
import copy
import threading
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from joblib.externals.loky import BrokenProcessPool, get_reusable_executor

from cvaformer.api.errors import HungUpError, OverloadedError, TooLargeError
from cvaformer.data.windows import Windows
from cvaformer.model.forecaster import Forecaster
from cvaformer.model.pipeline import Outcome, Pipeline, Query
from cvaformer.service.scheduling.batcher import Batcher

Result = TypeVar("Result")

JOBS_AT_ONCE = 2
IDLE_SECONDS = 300  # after which a reading process ends, and gives its memory back
POLL_SECONDS = 0.05


class _Runner(NamedTuple):
    """Its one item is a batch of windows."""

    pipeline: Pipeline
    tokens: int
    batch_size: int = 1

    def run(self, items: Sequence[Mapping[Query, Windows]]) -> list[list[Outcome]]:
        return [Pipeline.run_together(self.pipeline, work) for work in items]


class Job:
    """What a job's thread may ask of the service. Each call raises once its caller has left."""

    def __init__(self, batcher: Batcher) -> None:
        self._batcher, self._loop = batcher, asyncio.get_running_loop()
        self.abandoned = threading.Event()

    def check(self) -> None:
        if self.abandoned.is_set():
            raise HungUpError

    def queued(self, forecaster: Forecaster) -> Forecaster:
        """The same model, whose batches wait in the queue that requests wait in."""
        twin = copy.copy(forecaster)
        twin.pipeline = _QueuedPipeline(forecaster, self)
        return twin

    def apart(self, read: Callable[..., Result], *arguments: Any) -> Result:
        """In another process, since a reader holds Python's lock and may run out of memory."""
        pool = get_reusable_executor(JOBS_AT_ONCE, timeout=IDLE_SECONDS)
        try:
            found: Result = self._wait_for(pool.submit(read, *arguments))
        except (BrokenProcessPool, MemoryError):
            raise TooLargeError("The table could not be read in the memory there is.") from None
        return found

    def run(self, runner: _Runner, work: Mapping[Query, Windows]) -> list[Outcome]:
        while True:
            self.check()
            with suppress(OverloadedError):
                ((result,),) = self._on_loop(self._batcher.run({runner: [work]}))
                break
            time.sleep(POLL_SECONDS)
        if isinstance(result, Exception):
            raise result
        return [*result]

    def _on_loop(self, work: Coroutine[Any, Any, Result]) -> Result:
        return self._wait_for(asyncio.run_coroutine_threadsafe(work, self._loop))

    def _wait_for(self, future: Future[Result]) -> Result:
        while not wait([future], POLL_SECONDS).done:
            if self.abandoned.is_set():
                future.cancel()
            self.check()
        return future.result()


class _QueuedPipeline(Pipeline):
    def __init__(self, forecaster: Forecaster, job: Job) -> None:
        super().__init__(forecaster.ensemble, forecaster.checkpoint.manifest.familiar_ranges())
        self._job = job

    def check(self) -> None:
        self._job.check()

    def run_together(self, work: Mapping[Query, Windows]) -> list[Outcome]:
        steps = sum(len(each) * each.future.shape[-1] for each in work.values())
        tokens = self.ensemble.cost(set()) * steps // self.layout.horizon
        return self._job.run(_Runner(self, tokens), work)


class Workers:
    def __init__(self, batcher: Batcher) -> None:
        self._batcher, self._threads = batcher, ThreadPoolExecutor(JOBS_AT_ONCE, "job")

    async def run(self, work: Callable[[Job], Result]) -> Result:
        job = Job(self._batcher)
        try:
            return await asyncio.wrap_future(self._threads.submit(work, job))
        finally:
            job.abandoned.set()
