"""Random changes to training windows."""

from dataclasses import replace

import numpy as np

from cvaformer.data.arrays import Ints
from cvaformer.data.layout import Layout
from cvaformer.data.windows import WindowCutter, Windows

JITTER = 0.1  # of the window's deviation
MASKED = 0.1  # of the values
LONGEST_SHIFT = 4  # steps


def degrade(layout: Layout, windows: Windows, share: float, random: np.random.Generator) -> None:
    """Cut some windows short and leave some undated, as requests will be."""
    for row in np.flatnonzero(random.random(len(windows)) < share):
        kept = round(layout.min_history * (layout.lookback / layout.min_history) ** random.random())
        windows.past[row, :, :-kept] = np.nan
    windows.clock[random.random(len(windows)) < share] = np.nan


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
