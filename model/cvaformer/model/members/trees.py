"""Boosted trees: one model for all ids, targets and steps. They run as a graph on the CPU."""

from collections.abc import Set
from dataclasses import replace
from typing import Self

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import Prepared
from cvaformer.data.record import Record
from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.engines.choose import StoredNetwork, open_engine
from cvaformer.model.engines.engine import Engine, Runtime
from cvaformer.model.members.member import Member, MemberForecast
from cvaformer.model.members.tree_features import tree_features
from cvaformer.model.quantiles import SIDES

# The graph's outputs: the median less the base; then the mean, and the ends of the 80% interval,
# each less the median.
OUTPUTS = ("median", "mean", "low", "high")
NARROWEST = 1e-3  # of the window's deviation


class FittedTrees(Record):
    reach: tuple[float, ...]  # (LEVELS,) from the median, in distances to that side's 80% end
    counts: dict[str, int]  # by output: the trees that did best on the validation rows


class Trees(Member):
    reads_future = True

    def __init__(self, layout: Layout, graph: Engine, fitted: FittedTrees) -> None:
        super().__init__(layout)
        self.graph, self.reach = graph, np.array(fitted.reach)

    @classmethod
    def load(cls, stored: StoredMember, runtime: Runtime) -> Self:
        network = StoredNetwork(stored.label, stored.folder, None, None, None)
        on_cpu = replace(runtime, device="cpu", engine="auto", precision="exact")
        return cls(stored.layout, open_engine(network, on_cpu), FittedTrees(**stored.record.fitted))

    def predict(self, windows: Prepared, wanted: Set[str]) -> MemberForecast:
        base, features = tree_features(self.layout, windows, np.arange(self.layout.horizon))
        rows = self.graph.run({"features": features.reshape(base.size, -1)})["outputs"]
        change, skew, low, high = rows.T.reshape(len(OUTPUTS), *base.shape)
        median = base + change
        forecast = windows.restore(median + skew * self.layout.by_mean[:, None])
        if "quantiles" not in wanted:
            return MemberForecast(forecast)
        spread = sides_of(low, high) * self.reach
        return MemberForecast(forecast, windows.restore(median[..., None] + spread))


def sides_of(low: Floats, high: Floats) -> Floats:
    """(..., LEVELS): for each level, the distance to its side's end of the 80% interval."""
    return np.maximum(np.where(SIDES < 0, -low[..., None], high[..., None]), NARROWEST)
