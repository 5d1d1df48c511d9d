"""Looks over answered batches on a thread of its own, as far as a small share of the CPU allows."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.time.stamps import Anchor
from cvaformer.data.windows import Windows
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.prediction import Prediction
from cvaformer.service.forecasts.question import Question
from cvaformer.service.live import scoring
from cvaformer.service.live.drift import drifted
from cvaformer.service.live.ledger import Ledger, Pending
from cvaformer.service.metrics import LiveCounters, Metrics
from cvaformer.service.registry.served import ServedModel

logger = logging.getLogger(__name__)

CPU_SHARE = 0.1  # of one core
PAUSE_SECONDS = 0.2
INBOX_BYTES = 32 * 2**20


class _Scorable(NamedTuple):
    row: int
    id: str | None
    anchor: Anchor
    horizon: int


class _Batch(NamedTuple):
    checkpoint: Checkpoint
    past: Floats
    future: Floats
    curves: Floats | None  # `scoring.model_curves`
    tracked: list[int]
    scorable: list[_Scorable]


class Monitor:
    def __init__(self, capacity: int, metrics: Metrics) -> None:
        self._metrics = metrics
        self._ledger = Ledger(capacity)
        self._inbox: list[_Batch] = []
        self._inbox_bytes = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="monitor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def observe(
        self,
        model: ServedModel,
        questions: Sequence[Question],
        windows: Windows,
        prediction: Prediction,
    ) -> None:
        """Leave a batch for later. If too many are waiting, its forecasts count as evicted."""
        scorable = [
            _Scorable(row, each.id, each.anchor, each.query.horizon)
            for row, each in enumerate(questions)
            if each.anchor and each.scorable
        ]
        if self._inbox_bytes > INBOX_BYTES:
            counters = self._metrics.live(model.name, model.version)
            counters.stored.inc(len(scorable))
            counters.evicted.inc(len(scorable))
            return
        tracked = [row for row, each in enumerate(questions) if each.track]
        curves = scoring.model_curves(model.layout, prediction) if scorable else None
        arrays = windows.past, windows.future, curves
        with self._lock:
            self._inbox.append(_Batch(model.forecaster.checkpoint, *arrays, tracked, scorable))
            self._inbox_bytes += sum(each.nbytes for each in arrays if each is not None)

    def _work(self) -> None:
        spent = 0.0
        while not self._closing.wait(max(PAUSE_SECONDS, spent / CPU_SHARE - spent)):
            started = time.thread_time()
            with self._lock:
                batches, self._inbox, self._inbox_bytes = self._inbox, [], 0
            while batches:
                try:
                    self._look_at(batches.pop(0))
                except Exception:
                    logger.exception("Live scoring failed")
            spent = time.thread_time() - started

    def _look_at(self, batch: _Batch) -> None:
        checkpoint = batch.checkpoint
        counters = self._metrics.live(checkpoint.name, checkpoint.version)
        counters.checked.inc(len(batch.tracked))
        drift = drifted(checkpoint.manifest, batch.past, batch.future)
        counters.drifted.inc(int(drift[batch.tracked].sum()))
        if batch.curves is None:
            return
        layout = checkpoint.manifest.layout
        targets = layout.columns[: len(layout.targets)]
        curves = scoring.all_curves(
            layout, batch.past[..., -layout.recent.lookback :], batch.curves
        )
        actuals = batch.past[:, : len(targets)].transpose(0, 2, 1)
        due: dict[LiveCounters, list[tuple[Floats, Floats]]] = defaultdict(list)
        for row, id_, anchor, horizon in batch.scorable:
            # A later version's requests score an earlier one's forecasts, if these stay the same.
            key = (checkpoint.name, layout.frequency, targets, id_)
            new = Pending(curves[row, :horizon].copy(), counters)
            for pending, forecast, truth in self._ledger.enter(key, anchor, actuals[row], new):
                due[pending.counters].append((forecast, truth))
        for maker, pairs in due.items():
            scoring.score(maker, *map(np.concatenate, zip(*pairs, strict=True)))
