"""From the user's units to a network's and back: the same for training and for serving."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.gaps import fill_forward, fill_seasonally
from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import calendar, clock_changes
from cvaformer.data.trend import level_shift, steady_slope
from cvaformer.data.windows import Windows

PRIORS = ("mean", "std", "slope")
STATE = ("gap", "trend")
BURST_ROWS = 12  # of a skewed amount, such as a promotion
RESTING = 0.25  # of a window's values


@dataclass(frozen=True)
class Prepared:
    """Windows as members see them: on the local clock, and also normalised for networks."""

    raw: Windows  # as they came, with the whole look-back. The rest are of `Layout.recent`
    clock: Floats  # (window, horizon) seconds on the local clock
    past: Floats  # (window, variable, lookback) in the user's units, with NaN for a gap
    inputs: dict[str, NDArray[Any]]  # the fields of `cvaformer.model.networks.contract.Inputs`
    priors: Floats  # (window, variable, PRIORS) in the user's units
    level: Floats  # (window, target, 1) the mean, after any trend or shift up to the origin
    unit: Floats  # (window, target, 1) the deviation that they leave
    rise: Floats  # (window, target, horizon) the trend, carried on
    doubt: Floats  # (window, target, horizon) the deviation that trend and shift add to an error
    gap: Ints  # (window, target) rows since the last value
    jumps: Ints | None  # (window, horizon) changes of the clock since the origin

    def part(self, rows: Ints) -> "Prepared":
        """Those windows alone."""
        arrays = {name: each for name, each in vars(self).items() if name != "inputs"}
        parts: Any = {name: None if each is None else each[rows] for name, each in arrays.items()}
        return Prepared(inputs={name: each[rows] for name, each in self.inputs.items()}, **parts)

    def restore(self, normalised: Floats) -> Floats:
        """Map a network's (window, target, horizon, ...) to the user's units, in float64."""
        axes = (..., *[None] * (normalised.ndim - 3))
        return self.from_local_clock(normalised) * self.unit[axes] + (self.level + self.rise)[axes]

    def from_local_clock(self, values: Floats) -> Floats:
        """Move (window or 1, target, horizon, ...) to the steps that really follow the origin."""
        return values if self.jumps is None else _shift_steps(values, self.jumps)

    def deviations(self, truth: Floats) -> Floats:
        """(window, target, horizon) less the level and its rise, on the network's clock."""
        centred = truth - self.level - self.rise
        return centred if self.jumps is None else _shift_steps(centred, -self.jumps)


def prepare(layout: Layout, windows: Windows) -> Prepared:
    """Normalise each variable by its own window. Only the first horizon's steps are read."""
    raw, layout = windows, layout.recent
    windows = raw.latest(layout.lookback)
    lookback, known, values = layout.lookback, len(layout.known), windows.past
    count, variables, _ = values.shape
    targets = variables - (len(layout.columns) - len(layout.targets))
    columns = (
        np.tile(np.arange(variables), (count, 1)) if windows.subset is None else windows.subset
    )
    observed, season = ~np.isnan(values), layout.season if layout.robust else 1
    gap = observed[:, :targets, ::-1].argmax(axis=-1)
    centred, priors = _centre(values, observed, season)
    moments, steps = priors.copy(), np.arange(1, layout.horizon + 1)
    slope = slope_doubt = shift_doubt = np.zeros_like(priors[..., :1])
    if layout.detrend:
        time, lengths = np.arange(1 - lookback, 1), lookback - observed.argmax(axis=-1)
        slope, slope_doubt = steady_slope(values, lengths, layout.seasons)
        if (rows := slope[..., 0] != 0).any():
            rest = values[rows] - slope[rows] * time
            centred[rows], moments[rows] = _centre(rest, observed[rows], season)
        # Where a series keeps returning to 0, as at night, no one step fits all its rows.
        resting = np.count_nonzero(values == 0, axis=-1) >= RESTING * lengths
        wait = np.where(resting, np.inf, 0)
        wait[:, :targets] += BURST_ROWS * layout.by_mean[columns[:, :targets]]
        shift, age, shift_doubt = level_shift(centred, lengths, wait[..., None], layout)
        if (rows := shift[..., 0] != 0).any():
            rest = values[rows] - slope[rows] * time + shift[rows] * (time <= -age[rows])
            centred[rows], moments[rows] = _centre(rest, observed[rows], season)
    unit, rise = moments[..., 1:2], slope[:, :targets] * steps
    doubt = np.hypot(slope_doubt * steps, shift_doubt)[:, :targets]
    past = (centred / _nonzero(unit)).astype(np.float32)

    clock = windows.clock[:, : lookback + layout.horizon]
    jumps = clock_changes(layout, clock)
    drivers = np.concatenate(
        [values[:, variables - known :], windows.future[..., : layout.horizon]], axis=-1
    )
    if jumps is not None:
        back = -jumps[:, :lookback]
        values, past, observed = (_shift_steps(part, back) for part in (values, past, observed))
        drivers = _shift_steps(drivers, -jumps)
        clock = clock - jumps * (layout.grid.seconds or 0)
    state = [np.log1p(gap) / 2, np.tanh(rise[..., -1] / _nonzero(unit[:, :targets, 0]) / 2)]
    inputs = {
        "past": past,
        "observed": observed.astype(np.float32),
        "priors": _squash_priors(layout, priors, columns),
        "state": np.stack(state, axis=-1, dtype=np.float32),
        "calendar": calendar(clock[:, lookback:]),
        "known": _squash_known(layout, drivers),
        "targets": columns[:, :targets],
    }
    level, jumps = moments[:, :targets, :1], None if jumps is None else jumps[:, lookback:]
    if raw is not windows:
        _, priors = _centre(raw.past, ~np.isnan(raw.past), 1)
    scaling = level, unit[:, :targets], rise, doubt
    return Prepared(raw, clock[:, lookback:], values, inputs, priors, *scaling, gap, jumps)


def _centre(past: Floats, observed: Bools, season: int) -> tuple[Floats, Floats]:
    """The window less its mean, with gaps filled from the past; and its observed values' priors."""
    complete = bool(observed.all())
    filled = past if complete else fill_seasonally(past, season)
    # Measuring from the last value keeps a constant exact, and a small wave on a high level.
    last = np.nan_to_num(filled[..., -1:])
    centred = filled - last
    time = np.arange(past.shape[-1]) - (past.shape[-1] - 1) / 2
    if complete:
        count = np.float64(past.shape[-1])
        offset = centred.mean(axis=-1)
        centred -= offset[..., None]
        seen, time_spread = centred, time @ time
    else:
        count = _nonzero(observed.sum(axis=-1))
        offset = centred.sum(axis=-1, where=observed) / count
        centred -= offset[..., None]
        centred[np.isnan(centred)] = 0
        seen = centred * observed
        time_spread = np.vecdot(observed, time**2) - np.vecdot(observed, time) ** 2 / count
    deviation = np.sqrt(np.vecdot(seen, seen) / count)
    slope = np.vecdot(seen, time) / _nonzero(time_spread)
    return centred, np.stack([last[..., 0] + offset, deviation, slope], axis=-1)


def _squash_priors(layout: Layout, priors: Floats, columns: Ints) -> Floats:
    """Judged against the window alone, so that a network cannot tell a variable's units."""
    mean, deviation, slope = np.moveaxis(priors, -1, 0)
    size = _nonzero(np.hypot(mean, deviation))
    scale = size if layout.robust or layout.many_series else layout.scales[columns]
    standardised = [mean / size, deviation / scale, slope * layout.lookback / scale]
    return np.asarray(np.arcsinh(np.stack(standardised, axis=-1)), np.float32)


def _squash_known(layout: Layout, drivers: Floats) -> Floats:
    """Scale by the training rows: a window with no holiday says nothing of a holiday's size."""
    if not layout.known:
        return drivers.astype(np.float32)
    known = slice(-len(layout.known), None)
    standardised = (fill_forward(drivers) - layout.centres[known, None]) / layout.scales[
        known, None
    ]
    return np.arcsinh(np.nan_to_num(standardised)).astype(np.float32)


def _shift_steps(values: NDArray[Any], by: Ints) -> NDArray[Any]:
    """Read each step of (window, variable, step, ...) from `by` (window, step) steps later."""
    steps = np.clip(np.arange(by.shape[1]) + by, 0, by.shape[1] - 1)[:, None]
    return np.take_along_axis(values, steps[(..., *[None] * (values.ndim - 3))], axis=2)


def _nonzero(divisor: NDArray[Any]) -> Any:
    return np.where(divisor > 0, divisor, 1.0)
