"""SE-LLM's loss: every segment forecasts what follows it."""

from dataclasses import replace

import torch
from torch import Tensor

from cvaformer.model.networks.sellm import SELLM
from cvaformer.training.config.stages import SegmentStage
from cvaformer.training.fit.objectives.objective import Objective
from cvaformer.training.samples.batch import Batch


class SegmentObjective(Objective):
    def __init__(self, network: SELLM, stage: SegmentStage) -> None:
        super().__init__()
        self.network, self.stage = network, stage

    def forward(self, batch: Batch) -> Tensor:
        """The last segment is scored against the truth, and the others against the window."""
        _, targets, horizon = batch.truth.shape
        past, observed = (
            self.network.segments(window[:, :targets])  # (batch, target, token, step)
            for window in (batch.inputs.past, batch.inputs.observed)
        )
        # Padding is no segment to forecast from.
        scored = observed[:, :, 1:, :horizon] * observed[:, :, :-1].amax(dim=-1, keepdim=True)
        every = replace(
            batch,
            truth=torch.cat([past[:, :, 1:, :horizon].flatten(2) * batch.unit, batch.truth], -1),
            scored=torch.cat([scored.flatten(2), batch.scored], dim=-1),
        )
        forecasts = self.network.after_each_segment(batch.inputs).float().flatten(2)
        return every.losses(forecasts, self.stage.loss).mean()

    def validation_loss(self, batch: Batch) -> Tensor:
        """The last segment alone: the window's scaling has seen what follows the others."""
        forecast = self.network(batch.inputs)["forecast"].float()
        return batch.validation_loss(forecast, self.stage.loss)
