"""How rare each sign of a fault is, judged by its own earlier values."""

import numpy as np

from cvaformer.data.arrays import Floats

FEWEST_ROWS = 8
DOUBT = 6  # rows. With this many, a limit is twice as far
FIRST_FAULTS, COMMON = 4, 0.003  # what comes more often than that is part of the series
YOUNG_ROWS = 300
LONGEST_MEMORY = 5000  # rows
FADING = 0.1  # of a record, in as many rows as there have been
ABOVE_MEAN = 0.4  # the chance of a sign above its mean
SIGNS_AT_ONCE = 16.0  # how much likelier it is that any sign is rare than that a given one is
SPIKY = 36.0  # a limit this many times the mean shows a series that is given to spikes


class Tails:
    """The chance of a larger sign falls exponentially, from its mean through its record.

    Signs count only from the second `refit` after them, or a slow rise would set its own record.
    """

    def __init__(self, creep: Floats, cells: int, level: float) -> None:
        """`creep` is (sign,): the share of its limit by which a fault raises the record. With NaN,
        a fault is a record like any other.
        """
        self._creep, shape = creep[:, None], (len(creep), cells)
        self.means, self._records, self._counts = np.zeros((3, *shape))
        self._rarity = np.log(ABOVE_MEAN * SIGNS_AT_ONCE / (1 - level))
        self._scales = self.limits = np.full(shape, np.inf)
        self._latest: list[Floats] = []
        self._faults, self._rows = np.zeros(shape), 0
        self._young: list[Floats] = []
        self._waiting: list[Floats] = []

    def add(self, signs: Floats) -> None:
        """(sign, cell), with NaN for none."""
        self._latest.append(signs)

    def refit(self) -> None:
        ripe, self._waiting, self._latest = self._waiting, self._latest, []
        if not ripe:
            return
        reach = self.limits - self.means
        # A fault must not hide the next one, unless the series is given to spikes.
        counted = self._records + reach * (self._creep + (reach / (SPIKY * self.means)) ** 4)
        faults = (counted == counted) & (reach > 0) & (np.array(ripe) > self.limits)
        self._faults += faults.any(axis=0)
        self._rows += len(ripe)
        faults &= self._faults <= FIRST_FAULTS + COMMON * self._rows
        signs = np.where(faults, np.minimum(ripe, counted), ripe)
        if len(self._young) < YOUNG_ROWS:  # the first errors are of a forecast that knew nothing
            self._young += [*signs]
            signs = np.array(self._young[len(self._young) * 2 // 5 :])
            self.means, self._records, self._counts = np.zeros((3, *self.means.shape))
        new, first = (signs == signs).sum(axis=0), self._counts == 0
        self._counts += new
        rows = self._counts.clip(1, LONGEST_MEMORY)
        self.means += np.nansum(signs - self.means, axis=0) / rows
        faded = self._records - FADING * new / rows * (self._records - self.means)
        self._records = np.fmax(np.where(first, self.means, faded), np.fmax.reduce(signs))
        scales = (self._records - self.means) / np.log(ABOVE_MEAN * rows + 2) * (1 + DOUBT / rows)
        self._scales = np.where(rows >= FEWEST_ROWS, scales + 1e-9 * np.abs(self.means), np.inf)
        self.limits = self.means + self._rarity * self._scales

    def scores(self, signs: Floats) -> Floats:
        """(sign, cell) one less the chance that any sign is so rare."""
        rarity = np.nan_to_num((signs - self.means) / self._scales).clip(0, 35)
        return np.asarray(1 - ABOVE_MEAN * SIGNS_AT_ONCE * np.exp(-rarity))
