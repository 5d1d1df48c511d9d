"""Exponential smoothing with a season and a damped trend, fitted afresh to each window.

It learns nothing from a table, so it serves where there are too few rows to learn from.
"""

from collections.abc import Set
from functools import cache
from typing import Self

import numpy as np

from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.gaps import mean_of_known
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import Prepared
from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.engines.engine import Runtime
from cvaformer.model.members.member import Member, MemberForecast
from cvaformer.model.quantiles import NORMAL_SCORES

SEASONS, FEWEST_ROWS, MOST_ROWS = 8, 60, 2016  # that are read
RATES = np.array([0.05, 0.15, 0.3, 0.5, 0.75, 1.0])  # at which the level may follow the rows
MEMORY = 0.85  # how much a season counts beside the next
DAMPING = 0.97  # of the trend, in each step


class Smoothing(Member):
    def __init__(self, layout: Layout, rows: int) -> None:
        super().__init__(layout)
        self.rows = min(rows, MOST_ROWS, max(SEASONS * layout.season, FEWEST_ROWS))

    @classmethod
    def load(cls, stored: StoredMember, runtime: Runtime) -> Self:
        return cls(stored.layout, stored.record.fitted["rows"])

    def predict(self, windows: Prepared, wanted: Set[str]) -> MemberForecast:
        layout, season = self.layout, self.layout.season
        past = windows.raw.past[:, : len(layout.targets), -self.rows :]
        last = np.nan_to_num(np.fmax.reduce(past, axis=-1, keepdims=True))
        past, time = past - last, np.arange(1 - past.shape[-1], 1)
        steps = np.arange(1, layout.horizon + 1)

        slope, slope_doubt = _slope(past, season)
        profile = _profile(past - slope * time, season)  # (window, target, phase)
        rest = past - slope * time - profile[..., (time - 1) % season]
        level, rate, error = _level(rest)
        reach = np.cumsum(DAMPING ** (steps - 1.0))
        forecast = last + level + slope * reach + profile[..., (steps - 1) % season]

        # The errors are of a fit to these same rows, which had a value to spare for each phase.
        count = (~np.isnan(past)).sum(axis=-1, keepdims=True)
        fitted = 2 + season * profile.any(axis=-1, keepdims=True)
        spare = (count + fitted) / np.maximum(count - fitted, 1)
        variance = spare * error * (1 + (steps - 1) * rate**2) + np.square(slope_doubt * steps)
        quantiles = forecast[..., None] + np.sqrt(variance)[..., None] * NORMAL_SCORES
        return self.unless_blind(windows, MemberForecast(forecast, quantiles))


def _slope(past: Floats, season: int) -> tuple[Floats, Floats]:
    """(..., 1) the rise in a step, shrunk as far as it may be chance; and its standard error."""
    slope, doubt = np.zeros((2, *past.shape[:-1], 1))
    for lag in sorted({1, min(season, past.shape[-1] - 1)}):  # whole seasons, if there are enough
        changes = (past[..., lag:] - past[..., :-lag]) / lag
        mean, count = mean_of_known(changes), (~np.isnan(changes)).sum(axis=-1, keepdims=True)
        # Changes over a season overlap, so they are about a third as many as they seem.
        variance = mean_of_known(np.square(changes - mean)) * min(lag, 3) / np.maximum(count - 1, 1)
        enough = count >= max(2, lag // 3)
        slope = np.where(enough, mean * _share(np.square(mean), variance), slope)
        doubt = np.where(enough, np.sqrt(variance), doubt)
    return slope, doubt


def _profile(past: Floats, season: int) -> Floats:
    """(..., phase) the usual departure from the level, with the next step's phase first."""
    padding = [(0, 0)] * (past.ndim - 1) + [(-past.shape[-1] % season, 0)]
    cycles = np.pad(past, padding, constant_values=np.nan).reshape(*past.shape[:-1], -1, season)
    seen: Bools = ~np.isnan(cycles)
    # Part of a season has no mean of its own.
    whole = seen.sum(axis=-1, keepdims=True) > 0.8 * season
    means = np.where(whole, mean_of_known(cycles), mean_of_known(past)[..., None])
    departures = np.nan_to_num(cycles - means)
    weights = seen * MEMORY ** np.arange(cycles.shape[-2])[::-1, None]
    profile: Floats = (departures * weights).sum(axis=-2) / np.maximum(weights.sum(axis=-2), 1e-12)
    count = seen.sum(axis=(-2, -1))[..., None]
    scatter = np.square(seen * (departures - profile[..., None, :])).sum(axis=(-2, -1))[..., None]
    chance = scatter / np.maximum(count - season, 1) * season / np.maximum(count, 1)
    signal = np.square(profile).mean(axis=-1, keepdims=True) - chance
    return np.where(count >= season, profile * _share(signal.clip(0), chance), 0)


def _level(rest: Floats) -> tuple[Floats, Floats, Floats]:
    """Three of (..., 1): the latest level, its rate, and its mean squared error a step ahead."""
    # The latest values, closed up over any gaps.
    order = np.argsort(~np.isnan(rest), axis=-1, kind="stable")[..., -FEWEST_ROWS:]
    rest = np.take_along_axis(rest, order, axis=-1)
    seen, values, weights = ~np.isnan(rest), np.nan_to_num(rest), _smoothers(rest.shape[-1])
    support, sums = (
        (part @ weights).reshape(*rest.shape[:-1], len(RATES), -1)
        for part in (seen.astype(float), values)
    )
    levels = np.where(support > 0, sums / np.maximum(support, 1e-300), np.nan)  # (..., rate, row)
    errors = mean_of_known(np.square(rest[..., None, 1:] - levels[..., :-1]))[..., 0]
    # Rates that did about as well as the best one count too, so that the forecast never jumps.
    votes = (
        _share(errors.min(axis=-1, keepdims=True), errors - errors.min(-1, keepdims=True))
    ) ** 8
    votes = np.where(errors.min(axis=-1, keepdims=True) > 0, votes, errors == 0)
    votes /= votes.sum(axis=-1, keepdims=True)
    level, rate, error = (
        (votes * each).sum(axis=-1, keepdims=True)
        for each in (np.nan_to_num(levels[..., -1]), RATES, errors)
    )
    return level, rate, error


@cache
def _smoothers(rows: int) -> Floats:
    """(row, rate * row): the weight of each row in the level at each later one."""
    age = np.arange(rows) - np.arange(rows)[:, None, None]  # (row, 1, later row)
    fading = np.maximum(1 - RATES, 1e-4)[:, None] ** age.clip(0)
    return np.asarray((fading * (age >= 0)).reshape(rows, -1))


def _share(signal: Floats, noise: Floats) -> Floats:
    return np.asarray(signal / np.maximum(signal + noise, 1e-300))
