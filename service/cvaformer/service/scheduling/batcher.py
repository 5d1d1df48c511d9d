"""Batching across callers: inference threads, behind a queue that is bounded by work.

An idle engine never waits for a batch to fill: it takes what queued up during the last one. Callers
take turns, so one with many items delays the others by one batch and not by all of its own. Each
lane has its own room in the queue and a thread for its first batch, so a slow model does not hold
up a fast one.
"""

import asyncio
import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Protocol

from cvaformer.api.errors import NotReadyError
from cvaformer.data.errors import InputError
from cvaformer.model.engines.halving import run_in_halves
from cvaformer.service.metrics import Metrics
from cvaformer.service.scheduling.budget import Budget

logger = logging.getLogger(__name__)

STOPPED = "The inference engine has stopped. Try another replica, and restart this one."
# Each batch reads all the weights, so less work than this is better off in the first thread's next
# batch than in one beside it.
FEWEST_TOKENS_ALONGSIDE = 32
SPARE_THREADS = 3  # for other lanes, while one keeps the cores busy
IN_USE_SECONDS = 600


class Runner(Hashable, Protocol):
    """Items may share a batch when their runners are equal."""

    @property
    def lane(self) -> Hashable:
        """Runners of one lane share its threads."""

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
    taken: int = 0  # items that a batch has begun
    results: dict[int, Any] = field(default_factory=dict)  # by item, as batches end in any order

    @property
    def waiting(self) -> int:
        return self.runner.tokens * (len(self.items) - self.taken)

    @property
    def finished(self) -> bool:
        return len(self.results) == len(self.items)


class Batcher:
    def __init__(self, workers: int, capacity: int, stall_timeout: float, metrics: Metrics) -> None:
        self._budgets: dict[Hashable, Budget] = defaultdict(lambda: Budget(capacity))
        self._last_asked: dict[Hashable, float] = {}
        self.failed_batches = 0  # those in which every item raised, or came out not finite
        self._stall_timeout, self._metrics = stall_timeout, metrics
        self._queue: dict[_Job, None] = {}  # in order of turn; a dict, so that any job can leave
        self._waiting: Counter[Hashable] = Counter()  # each lane's tokens that no batch has taken
        self._busy: Counter[Hashable] = Counter()  # each lane's batches under way
        self._lock, self._workers = threading.Condition(threading.Lock()), workers
        self._closing = False
        self._running: list[float] = []  # when each batch under way began, oldest first
        self._threads = [
            threading.Thread(target=self._work, name="inference", daemon=True)
            for _ in range(workers + SPARE_THREADS)
        ]
        metrics.queue_capacity.set(capacity)
        metrics.queue_tokens.set_function(lambda: sum(b.used for b in self._budgets.values()))

    @property
    def healthy(self) -> bool:
        stalled = any(time.monotonic() - since > self._stall_timeout for since in self._running[:1])
        return not stalled and all(thread.is_alive() for thread in self._threads)

    def exhausted(self) -> list[bool]:
        """Whether each lane that is in use is full."""
        since = time.monotonic() - IN_USE_SECONDS
        return [
            self._budgets[lane].exhausted for lane, at in self._last_asked.items() if at > since
        ]

    async def run(self, work: Mapping[Runner, Sequence[Any]]) -> list[list[Any]]:
        """The results of each runner's items. On cancellation, items not yet begun are skipped."""
        if not self.healthy:
            raise NotReadyError(STOPPED)
        tokens: Counter[Hashable] = Counter()
        for runner, items in work.items():
            tokens[runner.lane] += runner.tokens * len(items)
        self._last_asked |= dict.fromkeys(tokens, time.monotonic())
        with ExitStack() as claims:
            for lane, count in tokens.items():
                claims.enter_context(self._budgets[lane].claim(count))
            jobs = [_Job(*each, self._loop.create_future()) for each in work.items()]
            with self._lock:
                self._queue |= dict.fromkeys(jobs)
                self._waiting.update(tokens)
                self._call_worker()
            try:
                for job in jobs:
                    await job.done
                    if not job.finished:
                        raise NotReadyError(STOPPED)
            finally:
                with self._lock:
                    for job in jobs:
                        self._queue.pop(job, None)
                        self._waiting[job.runner.lane] -= job.waiting
        return [[job.results[at] for at in range(len(job.items))] for job in jobs]

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        for thread in self._threads:
            thread.start()

    async def watch(self) -> None:
        """Release the callers of a thread that has died or hangs."""
        while True:
            await asyncio.sleep(min(1, self._stall_timeout / 4))
            if not self.healthy and self._queue:
                logger.error(STOPPED)
                with self._lock:
                    _wake(list(self._queue))

    def close(self) -> None:
        with self._lock:
            self._closing = True
            self._lock.notify_all()
        if self.healthy:
            for thread in self._threads:
                thread.join(self._stall_timeout)

    def _call_worker(self) -> None:
        if self._open_lanes():
            self._lock.notify()

    def _open_lanes(self) -> list[Hashable]:
        """Of those that may start a batch, the ones that have the fewest under way."""
        for busy in range(self._workers if len(self._running) < self._workers else 1):
            least = FEWEST_TOKENS_ALONGSIDE if busy else 1
            waiting = self._waiting.items()
            if lanes := [lane for lane, n in waiting if n >= least and self._busy[lane] == busy]:
                return lanes
        return []

    def _work(self) -> None:
        while self._run_next_batch():
            pass

    def _run_next_batch(self) -> bool:
        with self._lock:
            self._lock.wait_for(lambda: self._closing or self._open_lanes())
            if self._closing:
                return False
            lanes = self._open_lanes()
            runner = next(j.runner for j in self._queue if j.waiting and j.runner.lane in lanes)
            shares, started = self._take_shares(runner), time.monotonic()
            self._running.append(started)
            self._busy[runner.lane] += 1
            self._call_worker()
        items = [job.items[at] for job, share in shares.items() for at in share]
        outcomes = run_in_halves(runner.run, items, _logged)
        if all(map(_may_be_engine_fault, outcomes)):
            self.failed_batches += 1
        results = iter(outcomes)
        self._metrics.engine_seconds.observe(time.monotonic() - started)
        self._metrics.batch_size.observe(len(items))
        for job, share in shares.items():
            if not share.start:
                self._metrics.queue_wait.observe(started - job.queued_at)
            job.results.update({at: next(results) for at in share})
        self._end_turn(list(shares), started)
        return True

    def _take_shares(self, runner: Runner) -> dict[_Job, range]:
        """The next items of each job that can share a batch, for as long as there is room."""
        room, shares = runner.batch_size, {}
        for job in self._queue:
            share = range(job.taken, min(job.taken + room, len(job.items)))
            if share and job.runner == runner:
                shares[job], job.taken = share, share.stop
                room -= len(share)
                if not room:
                    break
        self._waiting[runner.lane] -= runner.tokens * (runner.batch_size - room)
        return shares

    def _end_turn(self, jobs: Sequence[_Job], started: float) -> None:
        finished = []
        with self._lock:
            self._running.remove(started)
            self._busy[jobs[0].runner.lane] -= 1
            for job in jobs:
                if job not in self._queue:
                    continue  # its caller left while the batch ran
                del self._queue[job]
                if job.finished:
                    finished.append(job)
                else:
                    self._queue[job] = None
        if finished:
            self._loop.call_soon_threadsafe(_wake, finished)


def _logged(error: Exception) -> Exception:
    logger.error("The engine failed", exc_info=error, extra={"cause": str(error)[:500]})
    return error.with_traceback(None)


def _may_be_engine_fault(result: Any) -> bool:
    return isinstance(result, Exception) and not isinstance(result, InputError)


def _wake(jobs: Sequence[_Job]) -> None:
    for job in jobs:
        if not job.done.done():
            job.done.set_result(None)
