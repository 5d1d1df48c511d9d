"""What the training rows say about a table: its seasons, floors, sparse variables and sizes."""

import numpy as np

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.effects import less_median
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Bounds
from cvaformer.data.review import LARGEST_VALUE
from cvaformer.data.table import Table
from cvaformer.data.vocabulary import PERCENT, is_temperature, mentions
from cvaformer.data.wording import quoted
from cvaformer.model.checkpoints.manifest import Statistics

MOST_VALUES = 500_000  # enough to judge a season
SEASONAL = 0.1  # autocorrelation that counts as a season
SKEW = 0.03  # of the total
LASTING_NOISE = 0.6  # autocorrelation
NEAR_TOP = 0.97
UNDATED_SEASONS = (4, 7, 12, 24, 48, 52, 96, 168)  # tried when steps are only numbered


class Traits:
    def __init__(self, table: Table, targets: tuple[str, ...], rows: Ints) -> None:
        self.table, self.targets = table, targets
        self.series = np.searchsorted(table.bounds, rows, side="right") - 1  # (row,)
        self.values = table.values[rows[:, None], [table.variables.index(t) for t in targets]]

    def seasons(self, longest: int) -> tuple[int, ...]:
        """The frequency's periods that fit in `longest` rows; for numbered steps, those found."""
        if self.table.frequency.dated:
            return tuple(season for season in self.table.frequency.seasons if season <= longest)
        strengths = {s: self._strength(s) for s in UNDATED_SEASONS if s <= longest}
        best = max(strengths.values(), default=0.0)
        if best < SEASONAL:
            return ()
        # Multiples of a season repeat as well as it does, so take the shortest that comes close.
        first = min(season for season, strength in strengths.items() if strength >= 0.8 * best)
        return (first, 7 * first) if first in (24, 48, 96) and 7 * first <= longest else (first,)

    def bounds(self) -> dict[str, Bounds]:
        """Amounts and counts stay above 0, and shares below 1 or 100. A temperature may cross 0."""
        found: dict[str, Bounds] = {}
        for name, values in zip(self.targets, self.values.T, strict=True):
            known = values[~np.isnan(values)]
            may_cross = is_temperature(name) and not often_zero(known)
            if not len(known) or known.min() < 0 or may_cross:
                continue
            top = 1.0 if NEAR_TOP <= known.max() <= 1 else 100.0
            # A rising series passes any number. A share comes near its top early, and stays below.
            crowded = (known[: len(known) * 3 // 4] >= NEAR_TOP * top).sum() >= 3
            named = top > 1 and ("%" in name or mentions(name, PERCENT))
            found[name] = 0.0, top if known.max() <= top and (crowded or named) else None
        return found

    def skewed(self, season: int) -> tuple[str, ...]:
        """Amounts whose noise is so skewed that medians would not add up to their total."""
        values = self.values[: MOST_VALUES // len(self.targets)]
        noise = np.nan_to_num(less_median(values, self.series[: len(values)], season))
        total = np.nansum(values, axis=0)
        # A peak that lasts is forecast from its start, and leaves no such shortfall.
        fleeting = np.vecdot(noise[1:].T, noise[:-1].T) < LASTING_NOISE * np.vecdot(
            noise.T, noise.T
        )
        return self._named(
            fleeting & (noise.sum(axis=0) > SKEW * total) & ~(values < 0).any(axis=0)
        )

    def intermittent(self, season: int) -> tuple[str, ...]:
        """Targets whose zeros come at random in many series, so that a median would run low.

        Zeros that come every season, as solar output's do at night, are no reason for a mean.
        """
        before, now, series = self._pairs(self.values, season)
        sparse = []
        for column in range(len(self.targets)):
            active = np.bincount(series, (before[:, column] > 0) & ~np.isnan(now[:, column]))
            stopped = np.bincount(series, (before[:, column] > 0) & (now[:, column] == 0))
            share = (stopped > 0.25 * active).sum() / max(1, int((active > 0).sum()))
            sparse.append(share >= 0.1)
        return self._named(np.array(sparse) & ~(self.values < 0).any(axis=0))

    def _strength(self, season: int) -> float:
        """How alike a step's change is to the change one season earlier, by sign."""
        kept = max(MOST_VALUES // len(self.targets), 2 * season)
        changes = np.sign(np.diff(self.values[:kept], axis=0, prepend=np.nan))
        return self._agreement(changes, season) - self._agreement(changes, season // 2)

    def _agreement(self, changes: Floats, lag: int) -> float:
        before, now, _ = self._pairs(changes, lag)
        products = before * now
        return float(np.nansum(products) / max(1, int((~np.isnan(products)).sum())))

    def _pairs(self, values: Floats, lag: int) -> tuple[Floats, Floats, Ints]:
        """Rows `lag` apart within one series, and that series."""
        series = self.series[: len(values)]
        same = series[lag:] == series[:-lag]
        return values[:-lag][same], values[lag:][same], series[lag:][same]

    def _named(self, chosen: Bools) -> tuple[str, ...]:
        return tuple(name for name, keep in zip(self.targets, chosen, strict=True) if keep)


def often_zero(values: Floats) -> bool:
    """More often than a meter drops out."""
    count = (~np.isnan(values)).sum()
    return bool((values == 0).sum() >= max(np.clip(0.05 * count, 3, 8), 0.005 * count))


def statistics(table: Table, rows: Ints) -> dict[str, Statistics]:
    found = {}
    for column, name in enumerate(table.variables):
        values = table.values[rows, column]
        values = values[~np.isnan(values)]
        if not len(values):
            values = np.zeros(1)  # a variable that only starts in the held-out rows
        if np.abs(values).max() > LARGEST_VALUE:
            raise InputError(
                f"{quoted(name)} has values beyond {LARGEST_VALUE:.0e}. Name them in --missing."
            )
        low, high = values.min(), values.max()
        deviation = values.std() if high > low else 0.0
        found[name] = Statistics(mean=values.mean(), std=deviation, min=low, max=high)
    return found
