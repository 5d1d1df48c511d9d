"""The forecast of each next value: a small regression for each series, learned as the rows come."""

from collections.abc import Sequence

import numpy as np

from cvaformer.data.arrays import Bools, Floats

LEVEL_RATES = np.array([0.3, 0.05, 0.005])  # at which its three levels follow the values
PROFILE_RATE = 0.2  # at which the usual season does
FADING = 0.97  # of the last departure from that season, in each row of a gap
LARGEST_WEIGHT = 1.5
STEADY = 30  # squared standard errors of the mean change, at which half of it is taken for a trend
FIRST_TRIES = 4
MEMORY = 0.9995  # of the regression, from one row to the next
PENALTY = 3.0  # in rows


class NextValue:
    """A cell is one target of one series. `hints` are other changes that may foretell its own."""

    def __init__(self, cells: int, seasons: Sequence[int], hints: int, modelled: bool) -> None:
        """The hints are how unusual each known variable is, and then was a row earlier. If it is
        `modelled`, a model's change and its forecast follow, and the forecast is believed at first.
        """
        self.last, self._before, self._departure = np.full((3, cells), np.nan)
        self._levels = np.full((cells, len(LEVEL_RATES)), np.nan)
        self._seasons = np.array(seasons, np.int64)
        self._starts = np.cumsum(self._seasons) - self._seasons
        self._profiles = np.full((cells, sum(seasons)), np.nan)
        self._changes, self._risen = np.zeros((2, cells)), np.zeros((cells, 1))
        self._offsets = np.zeros((cells, len(seasons)))  # of the last value from each profile
        size = 1 + len(LEVEL_RATES) + 2 * len(seasons) + hints
        self._weights, self._features = np.zeros((cells, size)), np.zeros((cells, size + 1))
        self._weights[:, -1] = modelled
        self._causes = slice(size - hints, size - hints + hints // 2 - modelled)
        self._prior = self._weights[0].copy()
        self._penalties = np.where(np.arange(size) < size - hints, PENALTY, PENALTY / 10)
        self._products = np.zeros((cells, size, size + 1))
        self._misses = np.zeros((cells, len(seasons) + 1))  # of each profile, less the level's
        self._best = np.full(cells, len(seasons))
        self._counts, self._row = np.zeros((cells, size)), 0

    def expect(self, hints: Floats) -> Floats:
        """(cell,) from (cell, hint), with NaN for a cell that has had no value."""
        last = self.last[:, None]
        usual = self._seasons_now() - last
        parts = [self._before[:, None] - last, self._levels - last, usual, usual + self._offsets]
        features = np.concatenate([*parts, hints], axis=1, out=self._features[:, :-1])
        features[np.isnan(features)] = 0
        return np.asarray(self.last + np.vecdot(features, self._weights))

    def untried(self, hints: Floats) -> Bools:
        """(cell,) whether a hint moves that has seldom done so, and whose effect is unknown."""
        counts = self._counts[:, self._counts.shape[1] - hints.shape[1] :]
        return np.asarray(((np.abs(hints) > 0) & (counts < FIRST_TRIES)).any(axis=1))

    def usual(self) -> Floats:
        """(cell,) the next value by the season that has fitted best, or by the lasting level."""
        rivals = np.column_stack([self._seasons_now(), self._levels[:, 1]])
        return np.asarray(rivals[np.arange(len(rivals)), self._best])

    def follow(self, values: Floats, real: Bools, trust: Floats) -> None:
        """Take in the row. Where it is not `real`, the usual season stands in: the regression
        could run away on its own forecasts.

        `trust` is the weight of the row in the regression.
        """
        features, usual = self._features, self.usual()
        self._departure = np.where(real, values - usual, FADING * self._departure)
        stand_in = usual + self._departure
        values = np.where(real, values, np.where(stand_in == stand_in, stand_in, self.last))
        features[:, -1] = np.where(
            trust > 0, values - self.last - features[:, :-1] @ self._prior, 0
        )
        # What a known cause added is no part of the usual season.
        caused = np.vecdot(features[:, self._causes], self._weights[:, self._causes]) * real
        features *= trust[:, None]
        self._products *= MEMORY
        self._products += features[:, :-1, None] * features[:, None]
        self._counts += features[:, :-1] != 0
        row, column = self._row, (values - caused)[:, None]
        places, rates = self._starts + row % self._seasons, np.maximum(LEVEL_RATES, 1 / (row + 1))
        usual, levels = self._seasons_now(), self._levels
        self._offsets = column - usual
        misses = np.abs(np.column_stack([self._offsets, column - levels[:, 1:2]]))
        self._misses += np.where(misses == misses, misses - misses[:, -1:], 1e-100)
        moved = usual + np.maximum(PROFILE_RATE, 1 / (row // self._seasons + 1)) * self._offsets
        moved = np.where(real[:, None], np.where(usual == usual, moved, column), usual)
        self._profiles[:, places] = moved - self._risen
        self._follow_trend(np.where(trust > 0, values - self.last, self._changes[0]))
        self._levels = np.where(levels == levels, levels + rates * (column - levels), column)
        self._before, self.last, self._row = self.last, values, row + 1

    def _seasons_now(self) -> Floats:
        """(cell, season)"""
        return np.asarray(self._profiles[:, self._starts + self._row % self._seasons] + self._risen)

    def _follow_trend(self, changes: Floats) -> None:
        """The profiles rise with a steady trend, as of a meter, or they would lag ever further."""
        rate = max(LEVEL_RATES[-1], 1 / max(self._row, 1))
        self._changes += rate * (np.array([changes, changes**2]) - self._changes)
        mean, noise = self._changes[0], STEADY * rate * (self._changes[1] - self._changes[0] ** 2)
        self._risen[:, 0] += (
            mean**3 / (mean**2 + np.abs(noise) + 1e-300) * (self._row > FIRST_TRIES)
        )

    def shift(self, cells: Bools, by: Floats) -> None:
        """Move all that is remembered to a new level, so that the old one has no echo."""
        for memory in (self.last[:, None], self._levels, self._profiles):
            memory[cells] += by[cells, None]

    def refit(self) -> None:
        self._best = self._misses.argmin(axis=1)
        grams, moments = self._products[..., :-1], self._products[..., -1]
        sizes = np.sqrt(np.diagonal(grams, axis1=1, axis2=2))
        sizes = np.where(sizes > 0, sizes, 1)
        penalties = (self._penalties / (1 + self._counts) + 1e-3)[..., None] * np.eye(
            sizes.shape[1]
        )
        scaled = grams / sizes[:, None] / sizes[..., None] + penalties
        moves = np.linalg.solve(scaled, (moments / sizes)[..., None])[..., 0]
        # A feature that has seldom moved, or hardly, could be given any weight.
        own = self._penalties == PENALTY
        moves = np.where(own, (moves / sizes).clip(-LARGEST_WEIGHT, LARGEST_WEIGHT), moves / sizes)
        self._weights = self._prior + moves * ~(own & (self._counts < FIRST_TRIES))
