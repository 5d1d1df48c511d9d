"""What every member offers."""

from abc import ABC, abstractmethod
from collections.abc import Set
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import Prepared
from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.engines.engine import Engine, Runtime
from cvaformer.model.quantiles import MIDDLE, NORMAL_SCORES

FEWEST_VALUES = 8


@dataclass(frozen=True)
class MemberForecast:
    """In the user's units, with the targets in `Layout.columns` order."""

    forecast: Floats  # (window, target, horizon)
    quantiles: Floats | None = None  # (window, target, horizon, LEVELS)
    branches: dict[str, Floats] = field(default_factory=dict)  # each like `forecast`
    gate: Floats | None = None  # (window, target, width)


class Member(ABC):
    """Turns windows into forecasts. Several threads may call `predict` at once."""

    reads_future: ClassVar[bool] = False  # the calendar and the known variables
    reads_raw = False  # with any trend or new level left in, to judge for itself
    extras: Set[str] = frozenset()  # outputs that are worth running it for at weight 0
    engine: Engine | None = None
    cost = 0  # of one window, in tokens: about what a variable costs CVAformer

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.rows = layout.lookback  # that it reads; any more than these are in `Prepared.raw`

    @classmethod
    def load(cls, stored: StoredMember, runtime: Runtime) -> Self:
        return cls(stored.layout)

    def cost_of(self, rows: int) -> int:
        """Of a window whose history has only that many rows."""
        return self.cost

    @abstractmethod
    def predict(self, windows: Prepared, wanted: Set[str]) -> MemberForecast:
        """One horizon. Beside `forecast`, it need only give the fields that are `wanted`."""

    def unless_blind(self, windows: Prepared, found: MemberForecast) -> MemberForecast:
        """For a member that may read fewer rows than the others: where those hold next to no
        value, the window's mean and deviation stand in for what it `found`.
        """
        if self.rows >= windows.past.shape[-1] or found.quantiles is None:
            return found
        own = windows.past[:, : len(self.layout.targets), -self.rows :]
        blind = (~np.isnan(own)).sum(axis=-1, keepdims=True) < FEWEST_VALUES
        if not blind.any():
            return found
        usual = windows.restore(np.broadcast_to(NORMAL_SCORES, found.quantiles.shape))
        forecast = np.where(blind, usual[..., MIDDLE], found.forecast)
        return MemberForecast(forecast, np.where(blind[..., None], usual, found.quantiles))
