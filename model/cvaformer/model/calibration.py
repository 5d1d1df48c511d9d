"""Stretching an ensemble's intervals to the width that held-out rows called for."""

from functools import cached_property

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.record import Record


class Calibration(Record):
    """How far each quantile is stretched from the median."""

    by_target: tuple[float, ...]  # (target,)
    by_step: tuple[tuple[float, ...], ...]  # (horizon, MIDDLE): one per interval, widest first

    @cached_property
    def stretch(self) -> Floats:
        """(target, horizon, level)"""
        lower = np.array(self.by_step)
        both = np.concatenate([lower, np.zeros((len(lower), 1)), lower[:, ::-1]], axis=1)
        return np.asarray(np.array(self.by_target)[:, None, None] * both)
