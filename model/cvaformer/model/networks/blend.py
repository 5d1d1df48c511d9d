"""The default network: seasonal step heads, CVAformer's corrections to them, and their blend."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cvaformer.data.layout import Layout
from cvaformer.model.networks.contract import Inputs, Outputs
from cvaformer.model.networks.cvaformer import CVAformer
from cvaformer.model.networks.leads import Leads
from cvaformer.model.networks.settings import Lead, StepHeadSettings
from cvaformer.model.networks.step_head import StepHeads

PARTS = ("linear", "steps", "temporal", "textual", "seasonal_naive", "last_value")


class Blend(nn.Module):
    linear: Tensor  # (lookback, horizon), a ridge solution
    weights: Tensor  # (PARTS,), chosen on validation rows; they sum to 1
    by_mean: Tensor  # (target,) whether its forecast is a mean

    def __init__(
        self, layout: Layout, heads: StepHeadSettings, cvaformer: CVAformer, leads: Sequence[Lead]
    ) -> None:
        super().__init__()
        self.cvaformer = cvaformer
        self.step_heads = StepHeads(layout, heads)
        self.leads = Leads(layout, leads) if leads else None
        self.register_buffer("linear", torch.zeros(layout.lookback, layout.horizon))
        self.register_buffer("weights", torch.full((len(PARTS),), 1 / len(PARTS)))
        self.register_buffer("by_mean", torch.tensor(layout.by_mean), persistent=False)

    def forward(self, inputs: Inputs) -> Outputs:
        parts = self.parts(inputs)
        forecast = torch.stack([parts[name] for name in PARTS], dim=-1) @ self.weights
        if self.leads:
            correction, narrowing = self.leads(inputs, forecast)
            forecast = forecast + correction
            parts |= {name: parts[name] + correction for name in ("median", "temporal", "textual")}
            parts["spread"] = parts["spread"] * narrowing[..., None]
        median = torch.where(self.by_mean[inputs.targets][..., None], parts["median"], forecast)
        return {
            "forecast": forecast,
            "quantiles": median[..., None] + parts["spread"],
            **{name: parts[name] for name in ("temporal", "textual", "gate")},
        }

    def parts(self, inputs: Inputs) -> Outputs:
        """Each of PARTS' own forecast, the gate, and the step heads' median and spread."""
        linear = self.linear_path(inputs)
        median, mean, spread = (out.mean(0) for out in self.step_heads(inputs, linear, slice(None)))
        steps = torch.where(self.by_mean[inputs.targets][..., None], mean, median)
        past = inputs.past[:, : inputs.targets.shape[1]]
        # The heads see one variable at a time. The branches see all, and learn what that adds.
        corrections = self.cvaformer(inputs)
        return {
            "linear": linear,
            "steps": steps,
            "temporal": steps + corrections["temporal"],
            "textual": steps + corrections["textual"],
            "seasonal_naive": past[..., self.step_heads.features.lagged[:, 0]],
            "last_value": past[..., -1:].expand_as(linear),
            "gate": corrections["gate"],
            "median": median,
            "spread": spread,
        }

    def linear_path(self, inputs: Inputs) -> Tensor:
        """(batch, target, horizon)"""
        return inputs.past[:, : inputs.targets.shape[1]] @ self.linear
