"""The step heads' loss: absolute for the median, pinball for the spread, squared for a mean."""

import torch
from torch import Tensor

from cvaformer.model.networks.step_head import StepHeads
from cvaformer.model.quantiles import LEVELS
from cvaformer.training.config.stages import StepStage
from cvaformer.training.fit.objectives.objective import Objective
from cvaformer.training.samples.batch import Batch


class StepObjective(Objective):
    levels: Tensor  # (LEVELS,)
    mixed_precision = False  # the heads are bound by memory, not arithmetic, and want their digits

    def __init__(self, network: StepHeads, stage: StepStage) -> None:
        super().__init__()
        self.network, self.stage = network, stage
        self.register_buffer("levels", torch.tensor(LEVELS), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        horizon = batch.truth.shape[-1]
        steps = torch.randperm(horizon)[: self.stage.most_steps].to(batch.truth.device)
        median, mean, spread = self.network.each_head(batch.inputs, steps, batch.synthetic)
        errors = batch.errors(median, steps)  # (head, batch, target, step)
        widths = spread * (batch.unit * batch.scored[..., steps])[..., None]
        misses = errors.detach()[..., None] + widths
        pinball = misses * ((misses > 0).float() - self.levels)
        losses = (errors.abs(), pinball, batch.errors(mean, steps).square() * batch.by_mean)
        return torch.stack([loss.mean() for loss in losses]).sum()

    def validation_loss(self, batch: Batch) -> Tensor:
        """Of the heads' average."""
        median, mean, _ = self.network.each_head(batch.inputs, slice(None))
        squared = batch.errors(mean.mean(0)).square() * batch.by_mean
        return (batch.errors(median.mean(0)).abs() + squared).sum()
