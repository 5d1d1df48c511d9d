"""From an ensemble's one horizon to a forecast of any length, within the targets' bounds."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.gaps import seasonal_naive
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import prepare
from cvaformer.data.review import find_stopped
from cvaformer.data.trend import error_growth
from cvaformer.data.windows import Windows
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.prediction import Prediction
from cvaformer.model.quantiles import MIDDLE, SIDES

NEAR_STEPS_GAIN = 3  # the most that a step's interval widens to reach its season's usual one


def roll_out(ensemble: Ensemble, windows: Windows, wanted: Set[str]) -> Prediction:
    """Forecast as far as the windows' steps go, taking each round's forecast for history."""
    layout, rolled = ensemble.layout, windows
    rounds = [ensemble.predict(prepare(layout, windows), wanted)]
    low, high = _limits(layout, windows)
    while rolled.future.shape[-1] > layout.horizon:
        rolled = _roll(layout, rolled, rounds[-1].forecast.clip(low, high))
        rounds.append(ensemble.predict(prepare(layout, rolled), wanted))
    prediction = _widened(layout, windows, Prediction.end_to_end(rounds))
    prediction = _fall_back(layout.recent, windows.latest(layout.recent.lookback), prediction)
    return _bounded(layout, windows, prediction, low, high)


def _roll(layout: Layout, windows: Windows, forecast: Floats) -> Windows:
    """Variables that are neither targets nor known get a gap."""
    steps = layout.horizon
    newest = np.full((*windows.past.shape[:2], steps), np.nan)
    newest[:, : len(layout.targets)] = forecast
    newest[:, layout.known_part] = windows.future[..., :steps]
    past = np.concatenate([windows.past, newest], axis=-1)[..., -layout.lookback :]
    return Windows(past, windows.future[..., steps:], windows.clock[:, steps:], windows.ends)


def _widened(layout: Layout, windows: Windows, prediction: Prediction) -> Prediction:
    """Later rounds read a forecast, which is smoother than real rows and would look certain.

    So their intervals grow from those at the end of the first round.
    """
    horizon, forecast, quantiles = (
        layout.horizon,
        prediction.forecast[..., None],
        prediction.quantiles,
    )
    if quantiles is None or forecast.shape[2] == horizon:
        return prediction
    season = layout.season if layout.season <= horizon else 1
    later = np.arange(horizon, forecast.shape[2])
    twins = horizon - season + (later - horizon) % season  # at the same point of the season
    median = quantiles[..., MIDDLE, None]
    spread = np.abs(quantiles - median)
    # A twin early in the first round is narrow for being near. A night is narrow for good.
    usual = spread[:, :, horizon - season : horizon].mean(axis=2, keepdims=True)
    start = np.clip(usual, spread[:, :, twins], NEAR_STEPS_GAIN * spread[:, :, twins])
    power = error_growth(windows.past[:, : len(layout.targets)], layout.season, horizon)
    growth = ((later + 1) / (horizon - (season - 1) / 2)) ** power
    wide = np.maximum(start * growth[..., None], spread[:, :, later])
    centre = forecast[:, :, later] + (median - forecast)[:, :, twins]
    return replace(
        prediction, quantiles=np.concatenate([quantiles[:, :, :horizon], centre + SIDES * wide], 2)
    )


def _limits(layout: Layout, windows: Windows) -> tuple[Floats, Floats]:
    """The lowest and the highest that each target may be: (window, target, 1)."""
    past, (given, seen) = windows.past[:, : len(layout.targets)], layout.limits[..., None]
    low = np.where((past < seen[:, 0]).any(axis=-1, keepdims=True), -np.inf, seen[:, 0])
    high = np.where((past > seen[:, 1]).any(axis=-1, keepdims=True), np.inf, seen[:, 1])
    return np.maximum(low, given[:, 0]), np.minimum(high, given[:, 1])


def _bounded(
    layout: Layout, windows: Windows, prediction: Prediction, low: Floats, high: Floats
) -> Prediction:
    if (quantiles := prediction.quantiles) is not None:
        past = windows.past[:, : len(layout.targets)]
        if layout.robust and (rests := (past == low).any(axis=-1) & (low[..., 0] == 0)).any():
            # Between no sale and the smallest there is nothing, so a low quantile there means none.
            smallest = past[rests].min(axis=-1, where=past[rests] > 0, initial=np.inf)
            lower = quantiles[rests, :, :MIDDLE]
            quantiles[rests, :, :MIDDLE] = np.minimum(lower, 2 * lower - smallest[:, None, None])
        quantiles = quantiles.clip(low[..., None], high[..., None])
    return replace(
        prediction,
        forecast=prediction.forecast.clip(low, high),
        quantiles=quantiles,
        branches={name: each.clip(low, high) for name, each in prediction.branches.items()},
    )


def _fall_back(layout: Layout, windows: Windows, prediction: Prediction) -> Prediction:
    """Members know nothing of a history that is too short, or of a series that has stopped.

    The first gets seasonal naive, and the second stays at 0. The intervals reach both ways.
    """
    past = windows.past[:, : len(layout.targets)]
    counts = (~np.isnan(past)).sum(axis=-1, keepdims=True)
    short = (counts > 0) & (counts < layout.min_history)
    stopped = find_stopped(layout, windows)[..., None]
    if not (short | stopped).any():
        return prediction
    naive = seasonal_naive(past, layout.season, prediction.forecast.shape[-1])
    forecast = np.where(stopped, 0, np.where(short, naive, prediction.forecast))
    if (quantiles := prediction.quantiles) is not None:
        move = (forecast - prediction.forecast)[..., None]
        quantiles = quantiles + np.where(move * SIDES < 0, 0, move)
    return replace(prediction, forecast=forecast, quantiles=quantiles)
