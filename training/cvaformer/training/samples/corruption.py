"""Random changes to training windows."""

from dataclasses import replace

import numpy as np

from cvaformer.data.arrays import Ints
from cvaformer.data.layout import Layout
from cvaformer.data.windows import WindowCutter, Windows

OUTAGES = 2  # variables with a gap, for each window that is cut short
ENDED = 0.25  # of those gaps
JITTER = 0.1  # of the window's deviation
MASKED = 0.1  # of the values
LONGEST_SHIFT = 4  # steps


def degrade(layout: Layout, windows: Windows, share: float, random: np.random.Generator) -> None:
    """Cut some windows short and leave some undated or with gaps, as requests will be."""
    for row in np.flatnonzero(random.random(len(windows)) < share):
        kept = round(layout.min_history * (layout.lookback / layout.min_history) ** random.random())
        windows.past[row, :, :-kept] = np.nan
    windows.clock[random.random(len(windows)) < share] = np.nan
    # Most outages reach the last row, where they matter most. Some last a row, and some many.
    window, variable = np.nonzero(
        random.random((len(windows), windows.past.shape[1] - len(layout.known))) < OUTAGES * share
    )
    lengths, ago = (layout.lookback / 2) ** random.random((2, len(window), 1))
    back = np.arange(layout.lookback, 0, -1) - ago * (random.random(ago.shape) < ENDED)
    rows = windows.past[window, variable]
    windows.past[window, variable] = np.where((back > 0) & (back <= lengths), np.nan, rows)


def another_view(
    cutter: WindowCutter, origins: Ints, subset: Ints | None, random: np.random.Generator
) -> Windows:
    """Shifted, jittered and masked. Scale and level stay, since normalising would cancel them."""
    earlier = origins - random.integers(0, LONGEST_SHIFT + 1, len(origins))
    windows = cutter.cut(
        np.maximum(earlier, cutter.table.bounds[cutter.series_of(origins)]), None, subset
    )
    deviation = np.ma.masked_invalid(windows.past).std(axis=-1, keepdims=True).filled(0)
    past = windows.past + JITTER * deviation * random.standard_normal(windows.past.shape)
    past[random.random(past.shape) < MASKED] = np.nan
    return replace(windows, past=past)
