"""The origins from which a range of rows is forecast, and the windows that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.table import Table
from cvaformer.data.windows import WindowCutter, latest_origins

FEWEST_HELD_OUT_WINDOWS = 32


@dataclass(frozen=True)
class WindowSet:
    cutter: WindowCutter
    origins: Ints
    error_scales: Floats  # (series, target)

    def thinned(self, tokens: int) -> Self:
        most = max(FEWEST_HELD_OUT_WINDOWS, tokens // len(self.cutter.layout.columns))
        return replace(self, origins=thin(self.origins, most))

    def scales(self, origins: Ints, subset: Ints | None = None) -> Floats:
        """(window, target, 1): the error scales of those windows."""
        series = self.cutter.series_of(origins)[:, None]
        return self.error_scales[series, self.cutter.targets_of(subset), None]


def series_ends(table: Table, targets: Sequence[str]) -> Ints:
    return latest_origins(table, targets) + 1


def origins_between(cutter: WindowCutter, starts: Ints, stops: Ints, history: int) -> Ints:
    """Origins with `history` rows behind them, a horizon in start:stop, and values in both."""
    layout = cutter.layout.recent
    first = np.maximum(starts, cutter.table.bounds[:-1] + history) - 1
    counts = np.maximum(stops - layout.horizon - first, 0)
    origins: Ints = np.arange(counts.sum()) + np.repeat(first - (counts.cumsum() - counts), counts)
    filled = np.cumsum(~np.isnan(cutter.values[: len(layout.targets)]).all(axis=0))
    earlier = np.where(origins >= layout.lookback, filled[(origins - layout.lookback).clip(0)], 0)
    usable = (earlier < filled[origins]) & (filled[origins] < filled[origins + layout.horizon])
    return origins.compress(usable)


def thin(origins: Ints, most: int) -> Ints:
    """At most `most` origins, spread over the range but not in step with any season."""
    if len(origins) <= most:
        return origins
    edges = np.linspace(0, len(origins), most + 1).astype(np.int64)
    return origins[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
