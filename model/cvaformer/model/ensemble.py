"""Named members, their weights and one calibration."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import Prepared
from cvaformer.model.calibration import Calibration
from cvaformer.model.checkpoints.checkpoint import Checkpoint, CheckpointError
from cvaformer.model.engines.engine import Engine, Runtime
from cvaformer.model.members import MEMBERS
from cvaformer.model.members.member import Member, MemberForecast
from cvaformer.model.prediction import Prediction
from cvaformer.model.quantiles import LEVELS, MIDDLE, SIDES

_REACH = (np.array(LEVELS) - 0.5) / 0.4  # the whole way at the ends of the 80% interval


@dataclass(frozen=True)
class Ensemble:
    layout: Layout
    members: Mapping[str, Member]
    # Each is a number or (target or 1, step or 1). They sum to 1, and may leave members out.
    weights: Mapping[str, float | Floats]
    calibration: Calibration | None = None

    @classmethod
    def load(cls, checkpoint: Checkpoint, runtime: Runtime) -> Self:
        manifest, members = checkpoint.manifest, {}
        for name, record in manifest.members.items():
            if record.kind not in MEMBERS:
                raise CheckpointError(
                    f"{checkpoint} is refused: this release has no member {record.kind!r}. "
                    "Upgrade cvaformer."
                )
            members[name] = MEMBERS[record.kind].load(checkpoint.member(name), runtime)
        weights: dict[str, float | Floats] = {
            name: record.weight if record.weights is None else np.array(record.weights)
            for name, record in manifest.members.items()
        }
        return cls(manifest.layout, members, weights, manifest.calibration)

    @property
    def engines(self) -> list[Engine]:
        return [member.engine for member in self.members.values() if member.engine]

    @cached_property
    def mean_weights(self) -> dict[str, float]:
        return {name: float(np.mean(self.weights.get(name, 0))) for name in self.members}

    def varying_weights(self, steps: int) -> dict[str, Floats]:
        """(target, step) of the members whose weight is not the same for all."""
        shape, in_round = (len(self.layout.targets), self.layout.horizon), np.arange(steps)
        return {
            name: np.broadcast_to(weight, shape)[:, in_round % self.layout.horizon]
            for name, weight in self.weights.items()
            if np.size(weight) > 1
        }

    def running(self, wanted: Set[str]) -> dict[str, Member]:
        """The members that have weight, are asked for by name, or give something asked for."""
        return {
            name: member
            for name, member in self.members.items()
            if self.mean_weights[name] or name in wanted or member.extras & wanted
        }

    def cost(self, wanted: Set[str], rows: int | None = None) -> int:
        """Of one window with a history of `rows`, in tokens: those of its dearest member, and at
        least one a variable.
        """
        members = self.running(wanted).values()
        costs = (m.cost if rows is None else m.cost_of(rows) for m in members)
        return max(len(self.layout.columns), *costs)

    def predict(self, windows: Prepared, wanted: Set[str] = frozenset()) -> Prediction:
        """One horizon. `wanted` may name "quantiles", "branches", "gate" and members."""
        each = {name: m.predict(windows, wanted) for name, m in self.running(wanted).items()}
        weighted = [
            (np.asarray(w), each[n]) for n, w in self.weights.items() if self.mean_weights[n]
        ]
        forecast = _weighted_mean([(weight, one.forecast) for weight, one in weighted])
        return Prediction(
            forecast=forecast,
            quantiles=self._quantiles(windows, forecast, weighted)
            if "quantiles" in wanted
            else None,
            branches=next((one.branches for one in each.values() if one.branches), {}),
            members={name: one.forecast for name, one in each.items() if name in wanted},
            gate=next((one.gate for one in each.values() if one.gate is not None), None),
            priors=windows.priors,
        )

    def _quantiles(
        self, windows: Prepared, forecast: Floats, members: Sequence[tuple[Floats, MemberForecast]]
    ) -> Floats:
        """The members' spread, or else the window's deviation, around the median."""
        median = forecast[..., None]
        if own := [
            (w[..., None], one.quantiles) for w, one in members if one.quantiles is not None
        ]:
            mixed = _weighted_mean(own)
            middle = mixed[..., MIDDLE, None]
            median = np.where(self.layout.by_mean[:, None, None], middle, median)
            # Where the other members pull the median away, the interval keeps the ground it left.
            spread = mixed - middle + SIDES * np.maximum((middle - median) * _REACH, 0)
        else:
            spread = windows.unit[..., None] * SIDES
        if windows.doubt.any():
            share = sum(w for n, w in self.mean_weights.items() if not self.members[n].reads_raw)
            spread = SIDES * np.hypot(spread, share * windows.doubt[..., None] * _REACH)
        if self.calibration:
            spread = spread * windows.from_local_clock(self.calibration.stretch[None])
            if windows.gap.any():
                spread *= self.calibration.after(windows.gap)[..., None, None]
        quantiles: Floats = median + spread
        quantiles.sort(axis=-1)
        return quantiles


def _weighted_mean(parts: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Measured from the first, so that parts that agree give exactly their value."""
    (_, first), total = parts[0], sum(weight for weight, _ in parts)
    return sum((weight / total * (values - first) for weight, values in parts[1:]), first)
