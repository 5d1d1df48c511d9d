"""The step heads' loss: absolute for the median, pinball for the spread, squared for a mean."""

import torch
from torch import Tensor, nn

from cvaformer.model.networks.blend import Blend
from cvaformer.model.quantiles import LEVELS
from cvaformer.training.config.recipe import StepStage
from cvaformer.training.samples.batch import Batch


class StepObjective(nn.Module):
    levels: Tensor  # (LEVELS,)

    def __init__(self, network: Blend, stage: StepStage) -> None:
        super().__init__()
        self.stage = stage
        self.step_heads = network.step_heads
        self.linear_path = network.linear_path
        self.register_buffer("levels", torch.tensor(LEVELS), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        horizon = batch.truth.shape[-1]
        steps = torch.randperm(horizon)[: self.stage.most_steps].to(batch.truth.device)
        linear = self.linear_path(batch.inputs)
        median, mean, spread = self.step_heads(batch.inputs, linear, steps, batch.synthetic)
        errors = batch.errors(median, steps)  # (member, batch, target, step)
        widths = spread * (batch.unit * batch.scored[..., steps])[..., None]
        misses = errors.detach()[..., None] + widths
        pinball = misses * ((misses > 0).float() - self.levels)
        losses = (errors.abs(), pinball, batch.errors(mean, steps).square() * batch.by_mean)
        return torch.stack([loss.mean() for loss in losses]).sum()

    def validation_loss(self, batch: Batch) -> Tensor:
        """Of the members' average."""
        median, mean, _ = self.step_heads(batch.inputs, self.linear_path(batch.inputs), slice(None))
        squared = batch.errors(mean.mean(0)).square() * batch.by_mean
        return (batch.errors(median.mean(0)).abs() + squared).sum()
