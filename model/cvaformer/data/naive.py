"""The forecast that needs no model."""

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.prepare import fill_forward


def seasonal_naive(past: Floats, season: int, steps: int) -> Floats:
    """Map (..., time) to (..., steps) by repeating the last `season` values.

    Where that season has a gap, an earlier one stands in, or else the last value.
    """
    if season > past.shape[-1]:
        season = 1
    latest = past[..., -season:]
    if np.isnan(latest).any():
        whole = past.shape[-1] // season * season
        by_phase = past[..., -whole:].reshape(*past.shape[:-1], -1, season).swapaxes(-1, -2)
        latest = fill_forward(by_phase)[..., -1]
        latest = np.where(np.isnan(latest), fill_forward(past)[..., -1:], latest)
    return latest[..., np.arange(steps) % season]
