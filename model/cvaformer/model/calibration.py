"""Stretching an ensemble's intervals to the width that held-out rows called for."""

from functools import cached_property

import numpy as np

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.record import Record

GAPS = (0, 1, 4, 16, 64, 256)  # rows since a target's last value
NO_WIDENING = (1.0,) * len(GAPS)


class Calibration(Record):
    """How far each quantile is stretched from the median."""

    by_target: tuple[float, ...]  # (target,)
    by_step: tuple[tuple[float, ...], ...]  # (horizon, MIDDLE): one per interval, widest first
    by_gap: tuple[float, ...] = NO_WIDENING  # (GAPS,)

    @cached_property
    def stretch(self) -> Floats:
        """(target, horizon, level)"""
        lower = np.array(self.by_step)
        both = np.concatenate([lower, np.zeros((len(lower), 1)), lower[:, ::-1]], axis=1)
        return np.asarray(np.array(self.by_target)[:, None, None] * both)

    def after(self, gap: Ints) -> Floats:
        """The further stretch after each `gap`."""
        return np.asarray(np.interp(np.log1p(gap), np.log1p(GAPS), self.by_gap))
