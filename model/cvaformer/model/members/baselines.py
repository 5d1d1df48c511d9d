"""The members that learn nothing."""

from collections.abc import Set

import numpy as np

from cvaformer.data.gaps import seasonal_naive
from cvaformer.data.prepare import Prepared
from cvaformer.model.members.member import Member, MemberForecast


class SeasonalNaive(Member):
    @property
    def season(self) -> int:
        return self.layout.season

    def predict(self, windows: Prepared, wanted: Set[str]) -> MemberForecast:
        past = windows.past[:, : len(self.layout.targets)]
        repeated = seasonal_naive(past, self.season, self.layout.horizon)
        # A backtest's window may lack a variable altogether.
        return MemberForecast(windows.from_local_clock(np.where(np.isnan(repeated), 0, repeated)))


class LastValue(SeasonalNaive):
    season = 1
