"""How a window moves in the long run. Time is the last axis, and NaN is a gap."""

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.gaps import mean_of_known

# The mean change over a lag, in deviations of that change. A random walk seldom reaches the first.
UNSTEADY, STEADY = 1.5, 3.0
FEWEST_CHANGES = 8
MOST_CHANGES = 100  # more would only take time
LEAST_GROWTH, MOST_GROWTH = 0.15, 0.85


def steady_slope(past: Floats, seasons: tuple[int, ...]) -> Floats:
    """(..., 1): the rise in a step, as far as it holds all through the window, or else 0."""
    length = past.shape[-1]
    fitting = [1, *(season for season in seasons if 2 * season <= length)]
    slope, weight = np.zeros((2, *past.shape[:-1], 1))
    # Whole seasons cancel the pattern. A short lag suits a short history, and a long one a noisy.
    for lag in sorted({min(fitting[1:] or fitting), _in_seasons(length // 4, fitting[-1])}):
        stride = (length - lag) // MOST_CHANGES | 1
        changes = past[..., : lag - 1 : -stride] - past[..., -lag - 1 :: -stride]
        mean = mean_of_known(changes)
        scatter = np.sqrt(mean_of_known(np.square(changes - mean)))
        steadiness = np.abs(mean) / (scatter + 1e-12 * np.abs(mean) + 1e-300)
        enough = (~np.isnan(changes)).sum(-1, keepdims=True) >= max(FEWEST_CHANGES, lag // stride)
        share = enough * np.clip((steadiness - UNSTEADY) / (STEADY - UNSTEADY), 0, 1)
        slope, weight = slope + share * mean / lag, weight + share
    return np.asarray(slope / np.maximum(weight, 1))


def error_growth(past: Floats, season: int, horizon: int) -> Floats:
    """(..., 1): the power of the distance by which changes grow; a half for a random walk."""
    lag = _in_seasons(min(horizon, past.shape[-1] // 8), season)
    near, far = (mean_of_known(np.abs(past[..., k:] - past[..., :-k])) for k in (lag, 4 * lag))
    with np.errstate(all="ignore"):
        power = np.where(near * far > 0, np.log(far / near) / np.log(4), 0.5)
    return power.clip(LEAST_GROWTH, MOST_GROWTH)


def _in_seasons(steps: int, season: int) -> int:
    return max(1, steps // season) * season
