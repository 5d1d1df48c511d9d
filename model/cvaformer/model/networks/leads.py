"""Corrections to a forecast from variables that move some steps before their targets do."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cvaformer.data.layout import Layout
from cvaformer.model.networks.contract import Inputs
from cvaformer.model.networks.settings import Lead

OWN_FEATURES = 3  # the first ones, which say nothing of the leader


class Leads(nn.Module):
    """For each lead and step, a linear map of a few values of the target and of its leader."""

    targets: Tensor  # (lead,)
    cells: Tensor  # (lead, step, value) places in a window whose variables lie end to end
    weights: Tensor  # (lead, step, feature)
    narrowing: Tensor  # (lead, step) the logarithm of the share of the error that a lead leaves
    onto: Tensor  # (target, lead) adds up each target's corrections

    def __init__(self, layout: Layout, leads: Sequence[Lead]) -> None:
        super().__init__()
        targets = torch.tensor([layout.position[lead.target] for lead in leads])
        cells = torch.stack([_cells(layout, lead) for lead in leads])
        onto = (torch.arange(len(layout.targets))[:, None] == targets).float()
        for name, buffer in {"targets": targets, "cells": cells, "onto": onto}.items():
            self.register_buffer(name, buffer, persistent=False)
        self.register_buffer("weights", torch.zeros(*cells.shape[:2], 1 + cells.shape[2]))
        self.register_buffer("narrowing", torch.zeros(cells.shape[:2]))

    def forward(self, inputs: Inputs, forecast: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to `forecast`, and a factor for its intervals: both (batch, target, step)."""
        features, whole = self.features(inputs, forecast)
        correction = self.onto @ (features * self.weights).sum(-1)
        return correction, (self.onto @ (whole * self.narrowing)).exp()

    def features(self, inputs: Inputs, forecast: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, lead, step, feature) and (batch, lead, step): both 0 where a step reads a gap."""
        values, observed = (part.flatten(1)[:, self.cells] for part in inputs[:2])
        whole = observed.amin(dim=-1)
        features = torch.cat([forecast[:, self.targets, :, None], values], dim=-1)
        return features * whole[..., None], whole


def _cells(layout: Layout, lead: Lead) -> Tensor:
    """(step, value): the target now and a season before each step; then the leader, a lag before
    those two rows and before the step itself and its neighbours.
    """
    lookback, season = layout.lookback, layout.season
    step = torch.arange(layout.horizon)[:, None]
    own = torch.cat([torch.full_like(step, lookback - 1), lookback - season + step % season], dim=1)
    leader = torch.cat([own, lookback + step + torch.tensor([-1, 0, 1])], dim=1) - lead.lag
    rows = {lead.target: own, lead.leader: leader.clamp(0, lookback - 1)}
    return torch.cat([layout.position[name] * lookback + row for name, row in rows.items()], dim=1)
