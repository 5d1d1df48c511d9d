"""Quantiles for every network: calibrated at fixed levels, and interpolated between them."""

from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.record import Record

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MIDDLE = LEVELS.index(0.5)
_normal_score = NormalDist().inv_cdf
_SCORES = [_normal_score(level) for level in LEVELS]


class Calibration(Record):
    """How far each quantile is stretched from the median, as learned on held-out rows."""

    by_target: tuple[float, ...]  # (target,)
    by_step: tuple[tuple[float, ...], ...]  # (horizon, MIDDLE): one per interval, widest first

    @cached_property
    def stretch(self) -> Floats:
        """(target, horizon, level)"""
        lower = np.array(self.by_step)
        both = np.concatenate([lower, np.zeros((len(lower), 1)), lower[:, ::-1]], axis=1)
        return np.asarray(np.array(self.by_target)[:, None, None] * both, np.float32)

    def apply(self, outputs: dict[str, Floats]) -> Floats:
        """(window, target, horizon, level) in the network's units, never crossing."""
        median, spread = median_and_spread(outputs)
        return np.sort(median + spread * self.stretch, axis=-1)


def median_and_spread(outputs: dict[str, Floats]) -> tuple[Floats, Floats]:
    """The median, and each level's distance from it: 1 if the network has no quantiles."""
    if "quantiles" not in outputs:
        return outputs["forecast"][..., None], np.sign(np.array(LEVELS, np.float32) - 0.5)
    median = outputs["quantiles"][..., MIDDLE, None]
    return median, outputs["quantiles"] - median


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
    places = np.interp([_normal_score(level) for level in levels], _SCORES, range(len(LEVELS)))
    below = places.astype(int)
    low, high = quantiles[..., below], quantiles[..., np.minimum(below + 1, len(LEVELS) - 1)]
    between: Floats = np.minimum(low + (high - low) * (places - below), high)
    return between
