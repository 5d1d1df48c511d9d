"""Batching across callers: one inference thread, behind a queue that is bounded by work.

The thread never waits for a batch to fill: it takes what queued up during the last one. Callers
take turns, so one with many items delays the others by one batch and not by all of its own.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from cvaformer.service.budget import Budget
from cvaformer.service.errors import NotReadyError
from cvaformer.service.metrics import Metrics

logger = logging.getLogger(__name__)

STOPPED = "The inference engine has stopped. Try another replica, and restart this one."


class Runner(Hashable, Protocol):
    """Items may share a batch when their runners are equal."""

    @property
    def tokens(self) -> int:
        """The work of one item."""

    @property
    def batch_size(self) -> int:
        """The most items to run at once."""

    def run(self, items: Sequence[Any]) -> Sequence[Any]:
        """A result for each item, which may be an exception."""


@dataclass(eq=False, slots=True)
class _Job:
    """One caller's items for one runner."""

    runner: Runner
    items: Sequence[Any]
    done: asyncio.Future[None]
    queued_at: float = field(default_factory=time.monotonic)
    results: list[Any] = field(default_factory=list)


class Batcher:
    def __init__(self, capacity: int, stall_timeout: float, metrics: Metrics) -> None:
        self.budget = Budget(capacity)
        self._stall_timeout, self._metrics = stall_timeout, metrics
        self._queue: dict[_Job, None] = {}  # in order of turn; a dict, so that any job can leave
        self._changed = threading.Condition()
        self._closing = False
        self._busy_since: float | None = None
        self._thread = threading.Thread(target=self._work, name="inference", daemon=True)
        metrics.queue_capacity.set(capacity)
        metrics.queue_tokens.set_function(lambda: self.budget.used)

    @property
    def healthy(self) -> bool:
        since = self._busy_since
        stalled = since is not None and time.monotonic() - since > self._stall_timeout
        return self._thread.is_alive() and not stalled

    async def run(self, work: Mapping[Runner, Sequence[Any]]) -> list[list[Any]]:
        """The results of each runner's items. On cancellation, items not yet begun are skipped."""
        if not self.healthy:
            raise NotReadyError(STOPPED)
        with self.budget.claim(sum(runner.tokens * len(items) for runner, items in work.items())):
            jobs = [_Job(*each, self._loop.create_future()) for each in work.items()]
            with self._changed:
                self._queue |= dict.fromkeys(jobs)
                self._changed.notify()
            try:
                for job in jobs:
                    await job.done
                    if len(job.results) < len(job.items):
                        raise NotReadyError(STOPPED)
            finally:
                with self._changed:
                    for job in jobs:
                        self._queue.pop(job, None)
        return [job.results for job in jobs]

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._thread.start()

    async def watch(self) -> None:
        """Release the callers of a thread that has died or hangs."""
        while True:
            await asyncio.sleep(min(1, self._stall_timeout / 4))
            if not self.healthy and self._queue:
                logger.error(STOPPED)
                with self._changed:
                    _wake(list(self._queue))

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        if self.healthy:
            self._thread.join(self._stall_timeout)

    def _work(self) -> None:
        while self._run_next_batch():
            pass

    def _run_next_batch(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing)
            if self._closing:
                return False
            shares = self._next_shares()
        self._busy_since = started = time.monotonic()
        items = [item for share in shares.values() for item in share]
        results = iter(_run_apart(next(iter(shares)).runner, items))
        self._busy_since = None
        self._metrics.engine_seconds.observe(time.monotonic() - started)
        self._metrics.batch_size.observe(len(items))
        for job, share in shares.items():
            if not job.results:
                self._metrics.queue_wait.observe(started - job.queued_at)
            job.results.extend(next(results) for _ in share)
        self._end_turn(list(shares))
        return True

    def _next_shares(self) -> dict[_Job, Sequence[Any]]:
        """The first job's next items, and those of later jobs that can share their batch."""
        runner = next(iter(self._queue)).runner
        room, shares = runner.batch_size, {}
        for job in self._queue:
            if job.runner == runner:
                shares[job] = job.items[len(job.results) : len(job.results) + room]
                room -= len(shares[job])
                if not room:
                    break
        return shares

    def _end_turn(self, jobs: Sequence[_Job]) -> None:
        finished = []
        with self._changed:
            for job in jobs:
                if job not in self._queue:
                    continue  # its caller left while the batch ran
                del self._queue[job]
                if len(job.results) < len(job.items):
                    self._queue[job] = None
                else:
                    finished.append(job)
        if finished:
            self._loop.call_soon_threadsafe(_wake, finished)


def _run_apart(runner: Runner, items: Sequence[Any]) -> Sequence[Any]:
    """Halve a batch that fails, until it fits in memory or the item at fault is alone."""
    try:
        return runner.run(items)
    except Exception as error:
        if len(items) == 1:
            logger.exception("The engine failed", extra={"cause": str(error)[:500]})
            return [error.with_traceback(None)]
    half = len(items) // 2
    return [*_run_apart(runner, items[:half]), *_run_apart(runner, items[half:])]


def _wake(jobs: Sequence[_Job]) -> None:
    for job in jobs:
        if not job.done.done():
            job.done.set_result(None)
