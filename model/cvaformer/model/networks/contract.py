"""What every network takes and gives."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import CALENDAR_SIZES
from cvaformer.data.prepare import PRIORS, STATE


class Inputs(NamedTuple):
    """Made by `cvaformer.data.prepare`. The targets are the first variables."""

    past: Tensor  # (batch, variable, lookback) less the window's mean, over its deviation
    observed: Tensor  # (batch, variable, lookback) 1 for a value, 0 for a gap or padding
    priors: Tensor  # (batch, variable, 3) mean, deviation and slope, standardised and squashed
    state: Tensor  # (batch, target, 2) the rows since its last value, and its trend, both squashed
    calendar: Tensor  # (batch, horizon, 3) slot of the day, weekday, month; 0 when unknown
    known: Tensor  # (batch, known, lookback + horizon) standardised and squashed
    targets: Tensor  # (batch, target) which of the model's targets these are

    @classmethod
    def blank(cls, layout: Layout) -> Self:
        """One window of zeros with one target, for a module to measure its own shapes on."""
        past = torch.zeros(1, len(layout.columns), layout.lookback)
        return cls(
            past=past,
            observed=past,
            priors=torch.zeros(1, len(layout.columns), len(PRIORS)),
            state=torch.zeros(1, 1, len(STATE)),
            calendar=torch.zeros(1, layout.horizon, len(CALENDAR_SIZES), dtype=torch.long),
            known=torch.zeros(1, len(layout.known), layout.lookback + layout.horizon),
            targets=torch.zeros(1, 1, dtype=torch.long),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], device: str) -> Self:
        return cls(*(torch.as_tensor(arrays[name], device=device) for name in cls._fields))


# In the units of `Inputs.past`: "forecast" (batch, target, horizon) and, where the network has
# them, "temporal" and "textual" of that shape, "quantiles" (batch, target, horizon, LEVELS) and
# "gate" (batch, target, width).
Outputs = dict[str, Tensor]


def fold(network: nn.Module) -> nn.Module:
    """Do once, in place, the work that every request would repeat. It cannot train after."""
    for module in list(network.modules()):
        if callable(own_fold := getattr(module, "fold", None)):
            own_fold()
    return network.eval().requires_grad_(False)
