"""From the user's units to a network's and back: the same for training and for serving."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import calendar, clock_changes
from cvaformer.data.windows import Windows

PRIORS = ("mean", "std", "slope")


@dataclass(frozen=True)
class Prepared:
    """Windows as members see them: on the local clock, and also normalised for networks."""

    past: Floats  # (window, variable, lookback) in the user's units, with NaN for a gap
    inputs: dict[str, NDArray[Any]]  # the fields of `cvaformer.model.networks.contract.Inputs`
    priors: Floats  # (window, variable, PRIORS) in the user's units
    jumps: Ints | None  # (window, horizon) changes of the clock since the origin

    def restore(self, normalised: Floats) -> Floats:
        """Map a network's (window, target, horizon, ...) to the user's units, in float64."""
        axes = (..., *[None] * (normalised.ndim - 2))
        mean, deviation = (self.priors[:, : normalised.shape[1], index][axes] for index in (0, 1))
        return self.from_local_clock(normalised) * deviation + mean

    def from_local_clock(self, values: Floats) -> Floats:
        """Move (window or 1, target, horizon, ...) to the steps that really follow the origin."""
        return values if self.jumps is None else _shift_steps(values, self.jumps)

    def deviations(self, truth: Floats) -> Floats:
        """(window, target, horizon) less the window's mean, on the network's clock."""
        centred = truth - self.priors[:, : truth.shape[1], :1]
        return centred if self.jumps is None else _shift_steps(centred, -self.jumps)


def prepare(layout: Layout, windows: Windows) -> Prepared:
    """Normalise each variable by its own window. Only the first horizon's steps are read."""
    lookback, known = layout.lookback, len(layout.known)
    count, variables, _ = windows.past.shape
    columns = (
        np.tile(np.arange(variables), (count, 1)) if windows.subset is None else windows.subset
    )
    observed = ~np.isnan(windows.past)
    centred, priors = _centre(windows.past, observed)
    past = (centred / _nonzero(priors[..., 1:2])).astype(np.float32)

    clock = windows.clock[:, : lookback + layout.horizon]
    jumps = clock_changes(layout, clock)
    drivers = np.concatenate(
        [windows.past[:, variables - known :], windows.future[..., : layout.horizon]], axis=-1
    )
    values = windows.past
    if jumps is not None:
        back = -jumps[:, :lookback]
        values, past, observed = (_shift_steps(part, back) for part in (values, past, observed))
        drivers = _shift_steps(drivers, -jumps)
        clock = clock - jumps * (layout.grid.seconds or 0)
    inputs = {
        "past": past,
        "observed": observed.astype(np.float32),
        "priors": _squash_priors(layout, priors, columns),
        "calendar": calendar(clock[:, lookback:]),
        "known": _squash_known(layout, drivers),
        "targets": columns[:, : variables - (len(layout.columns) - len(layout.targets))],
    }
    return Prepared(values, inputs, priors, None if jumps is None else jumps[:, lookback:])


def fill_forward(values: Floats) -> Floats:
    """Carry the last value over each gap of the last axis. Leading gaps stay NaN."""
    latest = np.where(np.isnan(values), 0, np.arange(values.shape[-1], dtype=np.int32))
    return np.take_along_axis(values, np.maximum.accumulate(latest, axis=-1), axis=-1)


def _centre(past: Floats, observed: Bools) -> tuple[Floats, Floats]:
    """The window less its mean, with gaps filled from the past; and its observed values' priors."""
    complete = bool(observed.all())
    filled = past if complete else fill_forward(past)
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
    """The level is judged against the window alone: given the training rows' mean, a network
    learns to pull forecasts back to it, which misleads once the level drifts.
    """
    mean, deviation, slope = np.moveaxis(priors, -1, 0)
    size = _nonzero(np.hypot(mean, deviation))
    scale = size if layout.many_series else layout.scales[columns]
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
