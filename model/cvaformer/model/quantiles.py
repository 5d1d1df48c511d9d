"""The levels at which quantiles are computed, and interpolation between them."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
LOW, MIDDLE, HIGH = map(LEVELS.index, (0.1, 0.5, 0.9))  # the 80% interval and the median
SIDES = np.sign(np.array(LEVELS) - 0.5)
_normal_score = NormalDist().inv_cdf
NORMAL_SCORES = np.array([_normal_score(level) for level in LEVELS])
# Each quantile stands for the values that are nearer its level than any other.
_SHARES = np.diff([0, *np.convolve(LEVELS, (0.5, 0.5), "valid"), 1])


def check_levels(levels: Sequence[float]) -> tuple[float, ...]:
    """The distinct levels in rising order."""
    if not all(LEVELS[0] <= level <= LEVELS[-1] for level in levels):
        raise InputError(f"quantiles must be levels from {LEVELS[0]} to {LEVELS[-1]}.")
    return tuple(sorted(set(levels)))


def as_levels(quantiles: Any) -> tuple[float, ...]:
    """A Python caller's levels, to the digits that their columns' names keep."""
    try:
        levels = [round(float(level), 6) for level in quantiles]
    except (TypeError, ValueError):
        raise InputError("quantiles must be a list of levels, such as [0.1, 0.9].") from None
    return check_levels(levels)


def at_levels(quantiles: Floats, levels: Sequence[float]) -> Floats:
    """Map (..., LEVELS) to (..., levels), interpolating as a normal distribution would."""
    places = np.interp(
        [_normal_score(level) for level in levels], NORMAL_SCORES, range(len(LEVELS))
    )
    below = places.astype(int)
    low, high = quantiles[..., below], quantiles[..., np.minimum(below + 1, len(LEVELS) - 1)]
    between: Floats = np.minimum(low + (high - low) * (places - below), high)
    return between


def mean_of_quantiles(quantiles: Floats) -> Floats:
    """Map (..., LEVELS) to (...). It is measured from the median, so a constant stays exact."""
    return np.asarray(quantiles[..., MIDDLE] + (quantiles - quantiles[..., MIDDLE, None]) @ _SHARES)


def deviation_of_quantiles(quantiles: Floats) -> Floats:
    """Map (..., LEVELS) to (...)."""
    squares = np.square(quantiles - mean_of_quantiles(quantiles)[..., None])
    return np.asarray(np.sqrt(squares @ _SHARES))
