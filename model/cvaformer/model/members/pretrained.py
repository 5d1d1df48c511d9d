"""A network that learned elsewhere to forecast any series. It reads windows as they came."""

import os
from collections.abc import Set
from typing import Self

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.gaps import mean_of_known
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import Prepared
from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.engines.choose import StoredNetwork, open_engine
from cvaformer.model.engines.engine import Engine, Runtime
from cvaformer.model.members.member import Member, MemberForecast
from cvaformer.model.networks.settings import FittedPretrained
from cvaformer.model.quantiles import LEVELS, MIDDLE, mean_of_quantiles

HUB_SOURCE = ("amazon/chronos-2", "915ec4364a8c2ad819c5cbfaf17fb092943969b0")
LONGEST_CONTEXT = 2048  # rows; four times as many cost four times as much, and gain a few percent
LATEST_ROWS, DWARFING = 400, 100  # over a year of days, which may be quiet for most of it
TOKENS_A_RUN = 1024  # more are no faster, and a token takes about 100 kB


def chosen_source() -> tuple[str, str | None]:
    """The hub id or folder of the network's weights, and their revision."""
    own = os.environ.get("CVAFORMER_PRETRAINED")
    return (own, None) if own else HUB_SOURCE


class Pretrained(Member):
    reads_future = reads_raw = True
    engine: Engine

    def __init__(self, layout: Layout, engine: Engine, fitted: FittedPretrained) -> None:
        super().__init__(layout)
        self.engine, self.fitted = engine, fitted
        self.rows = fitted.context or layout.lookback
        self.cost = self.cost_of(self.rows)

    def cost_of(self, rows: int) -> int:
        variables = len(self.layout.columns) - len(self.layout.static)
        return self.fitted.tokens(variables, min(rows, self.rows), self.layout.horizon)

    @classmethod
    def load(cls, stored: StoredMember, runtime: Runtime) -> Self:
        record = stored.record
        network = StoredNetwork(stored.label, stored.folder, record.fast, None, None)
        return cls(stored.layout, open_engine(network, runtime), FittedPretrained(**record.fitted))

    def for_layout(self, layout: Layout) -> Self:
        return type(self)(layout, self.engine, self.fitted)

    def predict(self, windows: Prepared, wanted: Set[str]) -> MemberForecast:
        layout, past = self.layout, windows.raw.past[..., -self.rows :]
        past, targets = _since_dwarfed(past, layout), len(layout.targets)
        future = np.full((*past.shape[:2], layout.horizon), np.nan)
        future[:, layout.known_part] = windows.raw.future[..., : layout.horizon]
        if layout.static:  # it scales each variable by its own rows, so a constant says nothing
            timed = [at for at, name in enumerate(layout.columns) if name not in layout.static]
            past, future = past[:, timed], future[:, timed]
        quantiles = self.quantiles(past, future)[:, :targets]
        quantiles = _within_reason(quantiles, past[:, :targets])
        forecast = quantiles[..., MIDDLE]
        if layout.mean_targets:
            # Where most values are 0, the far quantiles are guesses that would swamp the mean.
            most = forecast + mean_of_known(np.abs(past[:, :targets]))
            mean = np.minimum(mean_of_quantiles(quantiles), most)
            forecast = np.where(layout.by_mean[:, None], mean, forecast)
        return self.unless_blind(windows, MemberForecast(forecast, quantiles))

    def quantiles(self, past: Floats, future: Floats) -> Floats:
        """(window, variable, step, LEVELS) from two (window, variable, row), with NaN for gaps."""
        patch, steps = self.fitted.patch, future.shape[-1]
        # Measuring from a value of its own keeps a constant exact.
        level = np.nan_to_num(np.fmax.reduce(past, axis=-1, keepdims=True))
        level += mean_of_known(past - level)
        unit = np.sqrt(mean_of_known(np.square(past - level)))
        divisor = np.where(unit > 0, unit, self.layout.scales[:, None])
        behind = _in_patches((past - level) / divisor, (-past.shape[-1] % patch, 0), patch)
        ahead = _in_patches((future - level) / divisor, (0, -steps % patch), patch)
        # Padding changes nothing and costs as much as rows do, so each length has its own run.
        starts = (~np.isnan(behind)).any(axis=(1, 3)).argmax(axis=1)
        found = np.empty((*future.shape, len(LEVELS)))
        for start in np.unique(starts).tolist():
            alike = np.flatnonzero(starts == start)
            tokens = past.shape[1] * (behind.shape[2] - start + ahead.shape[2])
            for rows in np.array_split(alike, -(-len(alike) // max(1, TOKENS_A_RUN // tokens))):
                inputs = as_inputs(behind[rows, :, start:], ahead[rows])
                found[rows] = self.engine.run(inputs)["quantiles"][:, :, :steps]
        found.sort(axis=-1)
        return np.asarray(found * unit[..., None] + level[..., None])


def as_inputs(past: Floats, future: Floats) -> dict[str, Floats]:
    """The network's inputs, from patches with NaN for gaps."""
    arrays = {"past": past, "observed": ~np.isnan(past), "future": future}
    arrays["known"] = ~np.isnan(future)
    return {name: np.nan_to_num(array.astype(np.float32)) for name, array in arrays.items()}


def _within_reason(quantiles: Floats, past: Floats) -> Floats:
    """For a series that is mostly 0, the network's upper quantiles may be a hundred times the
    largest value that it ever had.
    """
    resting = 2 * (past == 0).sum(axis=-1) > (~np.isnan(past)).sum(axis=-1)
    if resting.any():
        largest = np.fmax.reduce(past[resting], axis=-1)[:, None, None]
        own = quantiles[resting]
        quantiles[resting] = np.minimum(own, np.maximum(largest, 2 * own[..., MIDDLE, None]))
    return quantiles


def _since_dwarfed(past: Floats, layout: Layout) -> Floats:
    """Without the rows up to the last one that dwarfs all the latest. The network scales a variable
    by all its rows, and would take the latest for flat.
    """
    latest = max(LATEST_ROWS, *layout.grid.seasons, 0)
    sizes = np.abs(past)
    usual = np.fmax.reduce(sizes[..., -latest:], axis=-1, keepdims=True)
    far = (sizes > DWARFING * usual) & (usual > 0)
    far[:, layout.known_part] = False  # a driver's rare values are what it is given for
    if not far.any():
        return past
    return np.where(np.logical_or.accumulate(far[..., ::-1], axis=-1)[..., ::-1], np.nan, past)


def _in_patches(values: Floats, padding: tuple[int, int], patch: int) -> Floats:
    padded = np.pad(values.clip(-1e30, 1e30), [(0, 0), (0, 0), padding], constant_values=np.nan)
    return padded.reshape(*values.shape[:2], -1, patch)
