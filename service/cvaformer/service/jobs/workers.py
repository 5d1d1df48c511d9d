"""Running a job beside the requests, without taking their turns or the event loop."""

import asyncio
import copy
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, NamedTuple

from cvaformer.api import limits
from cvaformer.api.errors import HungUpError, OverloadedError, TooLargeError
from cvaformer.data.windows import Windows
from cvaformer.model.forecaster import Forecaster
from cvaformer.model.pipeline import Outcome, Pipeline, Query
from cvaformer.service.jobs.reader import POLL_SECONDS, Reader
from cvaformer.service.scheduling.batcher import Batcher

JOBS_AT_ONCE = 2


class _Runner(NamedTuple):
    """Its one item is a batch of windows."""

    pipeline: Pipeline
    tokens: int
    batch_size: int = 1
    lane: None = None  # jobs share one, apart from those of the models

    def run(self, items: Sequence[Mapping[Query, Windows]]) -> list[list[Outcome]]:
        return [Pipeline.run_together(self.pipeline, work) for work in items]


class Job:
    """What a job's thread may ask of the service. Each call raises once its caller has left."""

    def __init__(self, workers: "Workers", reader: Reader) -> None:
        self._workers, self._reader, self._loop = workers, reader, asyncio.get_running_loop()
        self.abandoned = threading.Event()

    def check(self) -> None:
        if self.abandoned.is_set():
            raise HungUpError

    def queued(self, forecaster: Forecaster) -> Forecaster:
        """The same model, whose batches wait in the queue that requests wait in."""
        twin = copy.copy(forecaster)
        twin.pipeline = _QueuedPipeline(forecaster.pipeline, self)
        return twin

    def apart[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """In another process, since a reader holds Python's lock and may run out of memory."""
        return self._reader.call(work, arguments, self.check)

    def run(self, runner: _Runner, work: Mapping[Query, Windows]) -> list[Outcome]:
        return self.on_loop(self._workers.run_batch, runner, work)

    def on_loop[Result](
        self, work: Callable[..., Coroutine[Any, Any, Result]], *arguments: Any
    ) -> Result:
        self.check()
        future = asyncio.run_coroutine_threadsafe(work(*arguments), self._loop)
        while not wait([future], POLL_SECONDS).done:
            if self.abandoned.is_set():
                future.cancel()
                raise HungUpError
        return future.result()


class _QueuedPipeline(Pipeline):
    def __init__(self, pipeline: Pipeline, job: Job) -> None:
        vars(self).update(vars(pipeline))
        self._job = job

    def check(self) -> None:
        self._job.check()

    def run_together(self, work: Mapping[Query, Windows]) -> list[Outcome]:
        rounds = next(iter(work.values())).future.shape[-1] // self.layout.horizon
        rows = max(each.rows_at_last(self.layout) for each in work.values())
        cost = rounds * self.ensemble.cost({name for query in work for name in query.wanted}, rows)
        if cost > limits.MAX_TOKENS:  # a batch cannot be stopped, and a long one fails /health
            raise TooLargeError(
                f"One forecast would cost {cost:,} tokens, and the limit is {limits.MAX_TOKENS:,}. "
                "Ask for fewer steps, or send fewer variables."
            )
        return self._job.run(_Runner(self, cost * sum(map(len, work.values()))), work)


class Workers:
    def __init__(self, batcher: Batcher, engine_threads: int) -> None:
        self._batcher, self._threads = batcher, ThreadPoolExecutor(JOBS_AT_ONCE, "job")
        # Batches of jobs wait here, so that they leave room in the queue for requests.
        self._engine = asyncio.Semaphore(engine_threads)
        # Jobs wait for these. The executor's own queue would keep the body of a caller that left.
        self._readers: asyncio.LifoQueue[Reader] = asyncio.LifoQueue()
        for _ in range(JOBS_AT_ONCE):
            self._readers.put_nowait(Reader())

    async def run[Result](self, work: Callable[[Job], Result]) -> Result:
        job = Job(self, reader := await self._readers.get())

        def end(done: asyncio.Future[Result]) -> None:
            self._readers.put_nowait(reader)
            done.exception()  # or asyncio would log one whose caller has left

        running = asyncio.wrap_future(self._threads.submit(work, job))
        running.add_done_callback(end)
        try:
            await asyncio.wait([running])  # not cancelled with its caller, as the thread is not
        finally:
            job.abandoned.set()
        return running.result()

    async def run_batch(self, runner: _Runner, work: Mapping[Query, Windows]) -> list[Outcome]:
        async with self._engine:
            while True:
                with suppress(OverloadedError):
                    ((result,),) = await self._batcher.run({runner: [work]})
                    break
                await asyncio.sleep(POLL_SECONDS)
        if isinstance(result, Exception):
            raise result
        return [*result]
