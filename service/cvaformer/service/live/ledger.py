"""Forecasts that await their actuals, within a memory bound."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.stamps import Anchor
from cvaformer.service.metrics import LiveCounters

OVERHEAD_BYTES = 1200  # the Python objects around one forecast, a long id among them
MOST_A_SERIES = 1024


@dataclass(slots=True)
class Pending:
    curves: Floats  # (step, curve, target): one window of `scoring.all_curves`
    counters: LiveCounters  # of the version that made it
    origin: int = 0  # in steps from its series' first request
    scored: int = 0  # its steps that are done with
    matched: bool = False

    @property
    def size(self) -> int:
        return self.curves.nbytes + OVERHEAD_BYTES


@dataclass(slots=True)
class _Series:
    end: pd.Timestamp | int  # of its latest request
    step: int = 0  # the same, in steps from its first request
    pending: list[Pending] = field(default_factory=list)


class Ledger:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._size = 0
        self._series: OrderedDict[Hashable, _Series] = OrderedDict()  # least recently seen first

    def enter(
        self, key: Hashable, anchor: Anchor, actuals: Floats, new: Pending
    ) -> list[tuple[Pending, Floats, Floats]]:
        """Keep a forecast, and pair its history (step, target) with the earlier ones' curves.

        Each step of a forecast is paired once.
        """
        series = self._move(key, anchor)
        pairs = list(_pair(series, actuals))
        waiting = []
        for pending in series.pending:
            if pending.scored < len(pending.curves):
                waiting.append(pending)
            else:
                self._drop(pending)
        # A retry would otherwise give its forecast twice the weight.
        if not any(
            each.origin == series.step and each.counters is new.counters for each in waiting
        ):
            new.origin = series.step
            new.counters.stored.inc()
            waiting.append(new)
            self._size += new.size
        if len(waiting) > MOST_A_SERIES:
            self._drop(waiting.pop(0))
        series.pending = waiting
        self._make_room()
        return pairs

    def _move(self, key: Hashable, anchor: Anchor) -> _Series:
        series = self._series.pop(key, None) or _Series(anchor.end)
        try:
            series.step += _steps_between(anchor.frequency, series.end, anchor.end)
        except InputError:  # the series has moved to another grid, which nothing earlier is on
            while series.pending:
                self._drop(series.pending.pop())
        series.end = anchor.end
        self._series[key] = series
        return series

    def _make_room(self) -> None:
        while self._size > self._capacity:
            key, series = next(iter(self._series.items()))
            self._drop(series.pending.pop(0))
            if not series.pending:
                del self._series[key]

    def _drop(self, pending: Pending) -> None:
        self._size -= pending.size
        if not pending.matched:
            pending.counters.evicted.inc()


def _pair(series: _Series, actuals: Floats) -> Iterator[tuple[Pending, Floats, Floats]]:
    for pending in series.pending:
        elapsed = series.step - pending.origin
        first_row = len(actuals) - elapsed  # of the forecast's first step; negative if before them
        start, stop = max(pending.scored, -first_row), min(elapsed, len(pending.curves))
        pending.scored = max(pending.scored, stop)
        if start < stop:
            if not pending.matched:
                pending.matched = True
                pending.counters.matched.inc()
            yield pending, pending.curves[start:stop], actuals[first_row + start : first_row + stop]


@lru_cache(maxsize=1024)
def _steps_between(frequency: Frequency, start: pd.Timestamp | int, end: pd.Timestamp | int) -> int:
    return 0 if start == end else int(frequency.steps_between(start, pd.Index([end]))[0])
