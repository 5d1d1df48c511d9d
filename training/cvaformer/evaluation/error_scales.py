"""The unit in which each series' errors are measured, so that they can be averaged."""

import numpy as np

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.windows import WindowCutter

LEAST_SHARE = 0.25  # of a variable's values, for the training rows to speak for it


def error_scales(cutter: WindowCutter, stops: Ints) -> Floats:
    """(series, target): the deviation before each stop; for a flat series its level, or else 1."""
    _, mean, deviation = _moments(cutter, stops)
    return np.asarray(np.where(deviation > 0, deviation, np.where(mean == 0, 1.0, np.abs(mean))))


def held_out_error_scales(cutter: WindowCutter, training_ends: Ints, scored_ends: Ints) -> Floats:
    """The training rows' deviations, as is usual, unless they say too little of the rows scored.

    Among many ids there is always one that was new or idle then, and it would swamp the rest.
    """
    through = error_scales(cutter, scored_ends)
    if cutter.layout.many_series:
        return through
    count, _, deviation = _moments(cutter, training_ends)
    telling = (deviation > 0) & (count >= LEAST_SHARE * _moments(cutter, scored_ends)[0])
    return np.where(telling, deviation, through)


def _moments(cutter: WindowCutter, stops: Ints) -> Floats:
    """(count, mean and deviation; series, target) of the values before each stop."""
    starts, lengths = cutter.table.bounds[:-1], np.diff(cutter.table.bounds)
    before = np.arange(lengths.sum()) < np.repeat(stops, lengths)
    found = []
    for values in cutter.values[: len(cutter.layout.targets)]:
        used = before & ~np.isnan(values)
        count = np.add.reduceat(used, starts, dtype=np.int64)
        mean = np.add.reduceat(np.where(used, values, 0), starts) / np.maximum(count, 1)
        squares = np.where(used, values - np.repeat(mean, lengths), 0) ** 2
        deviation = np.sqrt(np.add.reduceat(squares, starts) / np.maximum(count, 1))
        deviation[deviation <= 1e-13 * np.abs(mean)] = 0  # only rounding error
        found.append([count, mean, deviation])
    return np.moveaxis(np.array(found), 0, -1)
