"""Standing in for missing values, from earlier rows alone. Time is the last axis."""

import numpy as np

from cvaformer.data.arrays import Floats, Ints


def fill_forward(values: Floats) -> Floats:
    """Carry the last value over each gap. Leading gaps stay NaN."""
    return np.take_along_axis(values, _latest_rows(values), axis=-1)


def fill_seasonally(values: Floats, season: int) -> Floats:
    """Repeat the latest season, with the last departure from it fading as departures do.

    A series that does not repeat itself is filled forward.
    """
    filled = fill_forward(values)
    gappy = (np.isnan(values) & ~np.isnan(filled)).any(axis=-1)
    if season == 1 or not gappy.any():
        return filled
    rows = values[gappy]  # (series, time)
    usual = _season_earlier(rows, season)
    departures = rows - usual
    out_of_phase = rows[:, season // 2 :] - rows[:, : -(season // 2)]
    seasonal = mean_of_known(np.abs(departures)) < mean_of_known(np.abs(out_of_phase))
    known = np.nan_to_num(departures)
    memory = np.vecdot(known[:, 1:], known[:, :-1]) / np.maximum(np.vecdot(known, known), 1e-300)
    latest = _latest_rows(rows)
    fading = memory.clip(0, 1)[:, None] ** (np.arange(rows.shape[1]) - latest)
    guess = usual + np.take_along_axis(known, latest, axis=-1) * fading
    filled[gappy] = np.where(np.isnan(rows) & seasonal & ~np.isnan(guess), guess, filled[gappy])
    return filled


def seasonal_naive(past: Floats, season: int, steps: int) -> Floats:
    """Map (..., time) to (..., steps) by repeating the last `season` values.

    Where that season has a gap, an earlier one stands in, or else the last value.
    """
    if season > past.shape[-1]:
        season = 1
    latest = past[..., -season:]
    if np.isnan(latest).any():
        latest = np.where(np.isnan(latest), _season_earlier(past, season)[..., -season:], latest)
        latest = np.where(np.isnan(latest), fill_forward(past)[..., -1:], latest)
    return latest[..., np.arange(steps) % season]


def _season_earlier(values: Floats, season: int) -> Floats:
    """For each row, the latest earlier value at the same point of the season."""
    length = values.shape[-1]
    padding = np.full((*values.shape[:-1], season + -length % season), np.nan)
    by_phase = np.concatenate([padding, values], -1).reshape(*values.shape[:-1], -1, season)
    filled = fill_forward(by_phase.swapaxes(-1, -2)).swapaxes(-1, -2)
    return filled.reshape(*values.shape[:-1], -1)[..., -length - season : -season]


def _latest_rows(values: Floats) -> Ints:
    rows = np.where(np.isnan(values), 0, np.arange(values.shape[-1]))
    return np.maximum.accumulate(rows, axis=-1)


def mean_of_known(values: Floats, empty: float = 0) -> Floats:
    """(..., 1), and `empty` where there are only gaps."""
    means: Floats = values.sum(axis=-1, keepdims=True) / max(values.shape[-1], 1)
    if (gappy := np.isnan(means[..., 0])).any():
        rows = values[gappy]
        count = (~np.isnan(rows)).sum(axis=-1)
        means[gappy, 0] = np.where(
            count > 0, np.nansum(rows, axis=-1) / np.maximum(count, 1), empty
        )
    return means
