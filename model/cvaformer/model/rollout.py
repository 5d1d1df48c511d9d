"""From an ensemble's one horizon to a forecast of any length, within the targets' bounds."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.layout import Layout
from cvaformer.data.naive import seasonal_naive
from cvaformer.data.prepare import prepare
from cvaformer.data.windows import Windows
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.prediction import Prediction


def roll_out(ensemble: Ensemble, windows: Windows, wanted: Set[str]) -> Prediction:
    """Forecast as far as the windows' steps go, taking each round's forecast for history."""
    layout, rolled = ensemble.layout, windows
    rounds: list[Prediction] = []
    for _ in range(windows.future.shape[-1] // layout.horizon):
        if rounds:
            rolled = _roll(layout, rolled, rounds[-1].forecast)
        rounds.append(_floored(layout, rolled, ensemble.predict(prepare(layout, rolled), wanted)))
    return _fall_back(layout, windows, Prediction.end_to_end(rounds))


def _roll(layout: Layout, windows: Windows, forecast: Floats) -> Windows:
    """Variables that are neither targets nor known get a gap."""
    steps = layout.horizon
    newest = np.full((*windows.past.shape[:2], steps), np.nan)
    newest[:, : len(layout.targets)] = forecast
    newest[:, len(layout.columns) - len(layout.known) :] = windows.future[..., :steps]
    past = np.concatenate([windows.past, newest], axis=-1)[..., -layout.lookback :]
    return Windows(past, windows.future[..., steps:], windows.clock[:, steps:])


def _floored(layout: Layout, windows: Windows, prediction: Prediction) -> Prediction:
    """A floor of zero holds only while the history respects it."""
    if not layout.non_negative:
        return prediction
    holds = layout.floored & ~(windows.past[:, : len(layout.targets)] < 0).any(axis=-1)
    floor, quantiles = np.where(holds, 0, -np.inf)[..., None], prediction.quantiles
    return replace(
        prediction,
        forecast=np.maximum(prediction.forecast, floor),
        quantiles=None if quantiles is None else np.maximum(quantiles, floor[..., None]),
        branches={name: np.maximum(each, floor) for name, each in prediction.branches.items()},
    )


def _fall_back(layout: Layout, windows: Windows, prediction: Prediction) -> Prediction:
    """Where a target has too few values for the members, centre on seasonal naive."""
    past = windows.past[:, : len(layout.targets)]
    counts = (~np.isnan(past)).sum(axis=-1, keepdims=True)
    short = (counts > 0) & (counts < layout.min_history)
    if not short.any():
        return prediction
    naive = seasonal_naive(past, layout.season, prediction.forecast.shape[-1])
    forecast, quantiles = np.where(short, naive, prediction.forecast), prediction.quantiles
    if quantiles is not None:
        quantiles = quantiles + (forecast - prediction.forecast)[..., None]
    return _floored(layout, windows, replace(prediction, forecast=forecast, quantiles=quantiles))
