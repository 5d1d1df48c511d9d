"""Wild values: readings that cannot be real, and are treated as missing.

A value is judged by its gap from the window's next most extreme one, as a multiple of the range
of the rest. No single value can move that range, and the units of a variable do not matter.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.gaps import mean_of_known
from cvaformer.data.record import Record

# What loggers write when they have no reading.
_NINES = (-999, 999.9, -999.9, 9999, -9999, 9999.9, 99999, -99999, 999999, -999999)
CODES = (*_NINES, 32767, -32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1)
CODE_GAP = 0.1  # a code is suspect in itself, so it need only stand this far out
ZERO_GAP = 0.4  # and so is a 0. In the last rows, where it does most harm, it counts as a code
TOLERANCE = 3.0  # the gap that any other value may leave, unless training saw larger ones recur
ABSURD = 1000.0
LASTING = 3  # so many values in a row at the end of a window are a change of level
FEW, MANY = 0.05, 0.25  # of a window's values, at each extreme
MOST_FEW = 16
CROWD_FACTOR = 30  # more than a few values must lie this much further out
JUMP = 2.0  # times the largest earlier jump, at the usual tolerance
JUMP_ROWS = 4  # at the end of a window, which are judged by their jump too
SETTLED = 48  # with fewer values, their range says less, and the tolerance grows


class Screening(Record):
    """What the training rows say about which values are real."""

    tolerances: dict[str, float] = Field(default_factory=dict)
    real_zeros: tuple[str, ...] = ()  # variables in which a 0 is no dropout
    sizes: dict[str, float] = Field(default_factory=dict)  # to judge by, in a window of zeros
    codes: bool = True  # off if the user said that there are none

    def find(self, values: Floats, variables: Sequence[str]) -> Bools:
        """Map (window, variable, time) to the same shape."""
        ordered, count = np.sort(values, axis=-1), (~np.isnan(values)).sum(axis=-1, keepdims=True)
        tolerance, dropouts = self._tolerances(variables), self._drops_out(variables)
        sizes = np.array([[self.sizes.get(name, 0)] for name in variables])
        quartile = np.maximum(count * MANY, 1).astype(np.int64)
        places = np.concatenate([0 * count, quartile, count - 1 - quartile, count - 1], axis=-1)
        marks = np.take_along_axis(ordered, places.clip(0, values.shape[-1] - 1), axis=-1)
        lowest, low, high, highest = marks.transpose(2, 0, 1)
        ends = np.stack([lowest, highest])
        suspect = ((np.isin(ends, CODES) & self.codes) | ((ends == 0) & dropouts)).any(axis=0)
        # Most windows have no tail long enough to hold a gap, which spares looking for one.
        if (tailed := np.maximum(low - lowest, highest - high) / tolerance > high - low).any():
            _, gaps = tail_gaps(ordered[tailed], count[tailed], sizes[tailed.nonzero()[1]])
            suspect[tailed] |= gaps.max(axis=(0, -1)) > tolerance[tailed.nonzero()[1]]
        wild = np.zeros(values.shape, bool)
        for window, at in np.argwhere(suspect).tolist():
            wild[window, at] = self._find_in(values[window, at], variables[at])
        return wild

    def find_jumps(self, past: Floats, variables: Sequence[str], cycle: int = 0) -> Bools:
        """The latest rows that a jump without precedent led to, unless they have lasted.

        They may be well within the window's range, and the whole forecast would start from them.
        A history must hold most of a `cycle` of rows, or a Monday morning would have no precedent.
        """
        wild = np.zeros(past.shape, bool)
        jumps = np.diff(past)
        earlier = jumps[..., :-JUMP_ROWS]
        if earlier.shape[-1] < SETTLED // 2:
            return wild
        drift = mean_of_known(earlier)
        recent = jumps[..., -JUMP_ROWS:] - drift
        largest = np.fmax.reduce(np.abs(earlier - drift), axis=-1, keepdims=True)
        far = np.abs(recent) > largest * self._tolerances(variables)[:, None] * JUMP / TOLERANCE
        for window, at in np.argwhere(far.any(axis=-1)):
            # A series that seldom moves has no precedent for any jump.
            sizes = np.abs(earlier[window, at])
            if (sizes > 0).sum() >= SETTLED // 2 and (sizes >= 0).sum() >= 0.9 * cycle:
                first = int(far[window, at].argmax())
                moved = recent[window, at, first:].cumsum() / recent[window, at, first]
                if (run := int(np.append(moved > 0.5, False).argmin())) < LASTING:
                    wild[window, at, first - JUMP_ROWS :][:run] = True
        return wild & (self._drops_out(variables)[:, None] | (past != 0)) if wild.any() else wild

    def _tolerances(self, variables: Sequence[str]) -> Floats:
        return np.array([self.tolerances.get(name, TOLERANCE) for name in variables])

    def _drops_out(self, variables: Sequence[str]) -> Bools:
        return np.array([name not in self.real_zeros for name in variables])

    def _find_in(self, series: Floats, name: str) -> Bools:
        """(time,). Each kind is looked for among the values that the earlier ones left."""
        wild = _standing_out(series, np.isin(series, CODES) & self.codes, CODE_GAP)
        rest = np.where(wild, np.nan, series)
        present = np.flatnonzero(~np.isnan(rest))
        extremes, gaps = tail_gaps(np.sort(rest), np.array([len(present)]), self.sizes.get(name, 0))
        tolerance = self.tolerances.get(name, TOLERANCE)
        for side, sign in enumerate((-1, 1)):
            for edge in extremes[side, np.flatnonzero(gaps[side] > tolerance)[-1:]]:
                beyond = sign * rest[present] >= sign * edge
                wild[present] |= _passing(beyond) & (rest[present] != 0)  # zeros come next
        if name not in self.real_zeros and 0 < (rest == 0).sum() <= MANY * len(present):
            gap = np.where(np.arange(len(present))[::-1] < LASTING, CODE_GAP, ZERO_GAP)
            left = np.where(wild, np.nan, rest)[present]
            zeros = _standing_out(left, left == 0, gap)
            wild[present] |= _passing(zeros) & _passing(zeros[::-1])[::-1]  # nor before a launch
        return wild


def tail_gaps(ordered: Floats, count: Ints, size: Floats | float = 0) -> tuple[Floats, Floats]:
    """From sorted (..., time) and its (..., 1) values: both are (lowest and highest, ..., rank).

    The most extreme values, and the gap that each leaves in ranges of the values within it.
    """
    few, many = (np.maximum(count * share, 1).astype(np.int64) for share in (FEW, MANY))
    few, rank = np.minimum(few, MOST_FEW), np.minimum(np.arange(many.max() + 1), many)
    places = np.stack([rank, count - 1 - rank]).clip(0, ordered.shape[-1] - 1)
    extremes = np.take_along_axis(ordered[None], places, axis=-1)
    inner = extremes[..., 1:]
    with np.errstate(all="ignore"):
        widths = np.abs(inner - np.take_along_axis(extremes[::-1], few[None], axis=-1))
        # Where the rest is one value, as among rare sales, there is no range to judge by.
        widths = np.where(widths > 0, widths, np.abs(inner) + ABSURD * size * (inner == 0))
        crowd = CROWD_FACTOR * np.maximum(widths, np.abs(inner))
        widths = np.where(rank[..., 1:] > few, crowd, widths) * np.maximum(1, SETTLED / count)
        gaps = np.where((widths > 0) & (count > 4), np.abs(np.diff(extremes)) / widths, 0)
    return extremes[..., :-1], gaps


def _standing_out(series: Floats, suspect: Bools, gap: Floats | float) -> Bools:
    """The suspects that lie clearly outside the range of all the other values."""
    rest = series[~suspect & ~np.isnan(series)]
    if len(rest) < LASTING:
        return np.zeros_like(suspect)
    margin = gap * np.ptp(rest.clip(-1e150, 1e150)) * max(1, SETTLED / len(rest))
    return np.asarray(suspect & ((series < rest.min() - margin) | (series > rest.max() + margin)))


def _passing(far: Bools) -> Bools:
    """Less a run at the end that has lasted."""
    run = np.argmin(far[::-1])
    return far & (np.arange(len(far))[::-1] >= run) if run >= LASTING else far
