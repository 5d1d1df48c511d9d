"""Small networks that forecast each step from its own values in earlier seasons.

Unlike a linear head on one token, they can copy a season or take a median of several.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.data.layout import Layout
from cvaformer.model.networks.contract import Inputs, Outputs
from cvaformer.model.networks.leads import Leads
from cvaformer.model.networks.settings import FittedStepHeads
from cvaformer.model.networks.step_features import StepFeatures
from cvaformer.model.quantiles import MIDDLE


class StepForecast(NamedTuple):
    median: Tensor  # (head, batch, target, step)
    mean: Tensor  # (head, batch, target, step)
    spread: Tensor  # (head, batch, target, step, LEVELS) each quantile less the median


class HeadLinear(nn.Module):
    """One linear layer for each head, applied in one multiplication."""

    def __init__(self, heads: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(heads, inputs, outputs) * gain * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(heads, 1, outputs))

    def forward(self, features: Tensor) -> Tensor:
        """Map (head, row, inputs) to (head, row, outputs)."""
        return torch.baddbmm(self.bias, features, self.weight)


class StepHeads(nn.Module):
    ridge: Tensor  # (lookback, horizon), whose forecast is one of the candidates
    shortfall: Tensor  # (target,) of the heads' mean
    by_mean: Tensor  # (target,) whether its forecast is a mean

    def __init__(self, layout: Layout, settings: FittedStepHeads) -> None:
        super().__init__()
        self.heads = settings.members
        self.features = StepFeatures(layout, settings)
        blank = self.features(Inputs.blank(layout), torch.zeros(1, 1, layout.horizon), slice(1))
        hidden = settings.members * settings.width
        self.from_step = nn.Linear(blank.by_step.shape[-1], hidden)
        self.from_target = nn.Linear(blank.by_target.shape[-1], hidden, bias=False)
        self.from_time = nn.Linear(blank.by_time.shape[-1], hidden, bias=False)
        self.identity = nn.Parameter(torch.zeros(len(layout.targets), hidden))
        self.hidden = HeadLinear(settings.members, settings.width, settings.width)
        self.sizes = [blank.candidates.shape[-1], 1, 1, MIDDLE, MIDDLE]
        self.output = HeadLinear(settings.members, settings.width, sum(self.sizes), gain=0.1)
        self.leads = Leads(layout, settings.leads) if settings.leads else None
        self.register_buffer("ridge", torch.zeros(layout.lookback, layout.horizon))
        self.register_buffer("shortfall", torch.zeros(len(layout.targets)))
        self.register_buffer("by_mean", torch.tensor(layout.by_mean), persistent=False)

    def forward(self, inputs: Inputs) -> Outputs:
        median, mean, spread = (part.mean(0) for part in self.each_head(inputs, slice(None)))
        mean = mean + self.shortfall[inputs.targets][..., None]
        forecast = torch.where(self.by_mean[inputs.targets][..., None], mean, median)
        if self.leads:
            correction, narrowing = self.leads(inputs, forecast)
            forecast, median = forecast + correction, median + correction
            spread = spread * narrowing[..., None]
        return {"forecast": forecast, "quantiles": median[..., None] + spread}

    def each_head(
        self, inputs: Inputs, steps: Tensor | slice, synthetic: Tensor | None = None
    ) -> StepForecast:
        """`synthetic` (batch,) marks training windows that are of none of the model's targets."""
        linear = inputs.past[:, : inputs.targets.shape[1]] @ self.ridge
        candidates, by_step, by_target, by_time = self.features(inputs, linear, steps)
        identity = functional.embedding(inputs.targets, self.identity)
        if synthetic is not None:
            identity = identity.masked_fill(synthetic[:, None, None], 0)
        own = self.from_target(by_target) + identity
        hidden = self.from_step(by_step) + own[:, :, None] + self.from_time(by_time)[:, None]
        hidden = hidden.relu().reshape(-1, self.heads, hidden.shape[-1] // self.heads)
        raw = self.output(self.hidden(hidden.transpose(0, 1)).relu())  # (head, row, output)
        raw = torch.unflatten(raw, 1, candidates.shape[:3])
        choice, offset, skew, below, above = torch.split(raw, self.sizes, dim=-1)
        median = (choice.softmax(-1) * candidates).sum(-1) + offset[..., 0]
        # Summing positive gaps keeps the quantiles in order.
        below, above = (functional.softplus(side - 2).cumsum(-1) for side in (below, above))
        spread = torch.cat([-below.flip(-1), torch.zeros_like(offset), above], dim=-1)
        return StepForecast(median, median.detach() + skew[..., 0], spread)
