"""What the boosted trees read about each future step, in deviations of its window."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import days_of_month_and_year
from cvaformer.data.prepare import Prepared

LAGS = (7, 4)  # how many of the shorter season, and of the longer, a step reads
SPANS = (3, 12, 48)  # of the recent means, beside the seasons
FADING = 0.9  # of the latest departure from the usual season, in each step


class TreeFeatures(NamedTuple):
    base: Floats  # (window, target, step) a plain forecast, which the trees correct
    values: Floats  # (window, target, step, feature)


def tree_features(layout: Layout, windows: Prepared, steps: Ints) -> TreeFeatures:
    """For those `steps` of the horizon, counted from 0.

    Trees cannot subtract, so values are given as distances from the base or from one another.
    """
    inputs, season = windows.inputs, layout.season
    targets = inputs["targets"].shape[1]
    past = inputs["past"][:, :targets]  # (window, target, lookback)
    short, *longer = _earlier_seasons(layout, steps)  # each (step, lag)
    ordered = np.sort(past[..., short], axis=-1)
    usual, median = ordered.mean(axis=-1), _middle(ordered)
    level, whole = _latest_mean(past, season), _latest_mean(past, season * short.shape[1])
    # How the last rows stand against the same point of earlier seasons.
    before = layout.lookback - 1 - season * np.arange(1, short.shape[1] + 1)
    surprise = past[..., -1:] - past[..., before.clip(0)].mean(axis=-1, keepdims=True)
    near = FADING ** (steps + 1.0)
    base = usual + near * surprise + (1 - near) * (level - whole) / 2

    forecasts = [usual, median, ordered[..., 0], ordered[..., -1], past[..., -1:], level]
    forecasts += [past[..., short[:, lag]] for lag in range(min(2, short.shape[1]))]
    forecasts += [
        past[..., (short + move).clip(0, layout.lookback - 1)].mean(-1) for move in (-1, 1)
    ]
    of_window = [surprise, level - whole, whole, past[..., -1:] - past[..., -2:-1]]
    of_window += [_latest_mean(past, span) - level for span in SPANS]
    for lagged, period in zip(longer, layout.seasons[1:], strict=True):
        moved = level - _latest_mean(past[..., : max(1, layout.lookback - period)], season)
        forecasts += [past[..., lagged[:, 0]] + moved, _middle(np.sort(past[..., lagged]))]
        of_window += [moved, _latest_mean(past, period) - level]
    recent = past[..., -max(season, SPANS[1]) :]
    of_window += [recent.std(axis=-1, keepdims=True), _latest_mean(np.abs(np.diff(recent)), 99)]
    of_window += [*np.moveaxis(inputs["priors"][:, :targets, None, :2], -1, 0)]
    of_window += [*np.moveaxis(inputs["state"][:, :, None], -1, 0), inputs["targets"][..., None]]

    features = [base, steps, ordered.std(axis=-1), *of_window, *(each - base for each in forecasts)]
    features += _calendar(layout, windows, steps) + _known(layout, windows, past, steps)
    values = np.empty((*base.shape, len(features)), np.float32)
    for place, feature in enumerate(features):
        values[..., place] = feature
    return TreeFeatures(base, values)


def _earlier_seasons(layout: Layout, steps: Ints) -> list[Ints]:
    """For each season, (step, lag): the rows of the window at each step's point of it."""
    return [
        layout.lookback
        + steps[:, None] % period
        - period * np.arange(1, min(count, layout.lookback // period) + 1)
        for period, count in zip(layout.seasons or (1,), LAGS, strict=False)
    ]


def _calendar(layout: Layout, windows: Prepared, steps: Ints) -> list[NDArray[Any]]:
    """Each (window, 1, step), and NaN where the time is unknown."""
    fields = windows.inputs["calendar"][:, None, steps]
    slot, weekday, month = np.moveaxis(np.where(fields > 0, fields, np.nan), -1, 0)
    by_day, by_week, by_year = layout.calendar
    dates = days_of_month_and_year(windows.clock[:, None, steps]) if by_year else ()
    return [*[slot] * by_day, *[weekday] * by_week, *[month] * by_year, *dates]


def _known(layout: Layout, windows: Prepared, past: Floats, steps: Ints) -> list[Floats]:
    """Each known variable now, lately and against the rows that the base came from."""
    lookback, season, features = layout.lookback, layout.season, []
    now, lags = lookback + steps, _earlier_seasons(layout, steps)
    drivers = np.moveaxis(windows.inputs["known"][:, None], 2, 0)  # each (window, 1, row)
    for name, driver in zip(sorted(layout.known), drivers, strict=True):
        if name in layout.static:
            features.append(driver[..., -1:])
            continue
        value, sums = driver[..., now], driver.cumsum(axis=-1)
        spans = (min(span, lookback - 1) for span in (4, max(season, 2)))
        lately, seasonal = ((sums[..., now] - sums[..., now - span]) / span for span in spans)
        unusual = value - driver[..., lags[0]].mean(axis=-1)
        features += [value, lately, seasonal, unusual, value - driver[..., now - 1]]
        features += [value - driver[..., lagged[:, 0]] for lagged in lags]
        features += [value - driver[..., lookback - 1 : lookback]]
        features += [seasonal - _latest_mean(driver[..., :lookback], max(season, 2))]
        # What such a change has meant for this very series, which one of many ids needs.
        lag = min(season, lookback // 2)
        for reach in (lookback, min(lookback, LAGS[0] * max(season, 2) + lag)):
            cause, effect = (
                each[..., lookback - reach + lag : lookback]
                - each[..., lookback - reach : lookback - lag]
                for each in (driver, past)
            )
            response = np.vecdot(cause, effect) / (np.vecdot(cause, cause) + 1e-3)
            features.append(response[..., None] * unusual)
    return features


def _latest_mean(values: Floats, rows: int) -> Floats:
    return np.asarray(values[..., -rows:].mean(axis=-1, keepdims=True))


def _middle(ordered: Floats) -> Floats:
    count = ordered.shape[-1]
    return np.asarray((ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2)
