"""What each stage minimises, and how it is judged on the validation rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.data.layout import Layout
from cvaformer.model.networks.blend import Blend
from cvaformer.model.networks.contract import Inputs, Outputs
from cvaformer.model.networks.cvaformer import TextualBranch
from cvaformer.model.networks.loading import Network, cvaformer_of
from cvaformer.model.networks.sellm import SELLM
from cvaformer.model.quantiles import LEVELS
from cvaformer.training.examples import Examples
from cvaformer.training.invariance import Invariance
from cvaformer.training.recipe import BranchStage, Loss, SegmentStage, Stage, StepStage


@dataclass(frozen=True)
class Batch:
    inputs: Inputs
    truth: Tensor  # (batch, target, horizon), 0 where it is not scored
    scored: Tensor  # (batch, target, horizon), 1 or 0
    unit: Tensor  # (batch, target, 1)
    level: Tensor  # (batch, target, 1)
    strangers: Tensor | None = None  # (batch,)
    draw_view: Callable[[], Inputs] | None = None  # an augmented copy of the same windows

    @classmethod
    def of(
        cls, examples: Examples, device: str, draw_view: Callable[[], Inputs] | None = None
    ) -> Self:
        arrays = (examples.truth, examples.unit, examples.level)
        truth, unit, level = (torch.as_tensor(array, device=device) for array in arrays)
        inputs = Inputs.from_arrays(examples.inputs, device)
        made_up = examples.strangers
        strangers = None if made_up is None else torch.as_tensor(made_up, device=device)
        scored = (~truth.isnan()).float()
        return cls(inputs, truth.nan_to_num(), scored, unit, level, strangers, draw_view)

    def errors(self, forecast: Tensor, steps: Tensor | slice = slice(None)) -> Tensor:
        """(..., batch, target, step) in yardsticks, and 0 where nothing is scored."""
        return (forecast * self.unit - self.truth[..., steps]) * self.scored[..., steps]

    def losses(self, forecast: Tensor, loss: Loss, by_mean: Tensor) -> Tensor:
        """(batch, target, step): `loss`, or the squared error for the targets in `by_mean`."""
        errors = self.errors(forecast)
        if loss == "smape":
            sizes = (self.truth + self.level).abs() + (forecast * self.unit + self.level).abs()
            absolute = 200 * errors.abs() / torch.where(sizes > 0, sizes, 1)
        else:
            beta = 1.0 if loss == "smooth_l1" else 0.0  # 0 makes it the plain L1
            zeros = torch.zeros_like(errors)
            absolute = functional.smooth_l1_loss(errors, zeros, beta=beta, reduction="none")
        return torch.where(by_mean[self.inputs.targets][..., None], errors.square(), absolute)

    def validation_loss(self, forecast: Tensor, loss: Loss, by_mean: Tensor) -> Tensor:
        """The summed squared error, unless the model is trained for sMAPE."""
        if loss == "smape":
            return self.losses(forecast, loss, by_mean).sum()
        return self.errors(forecast).square().sum()


class BranchObjective(nn.Module):
    by_mean: Tensor  # (target,)

    def __init__(self, network: Network, layout: Layout, stage: BranchStage) -> None:
        super().__init__()
        self.stage = stage
        self.cvaformer = cvaformer_of(network)
        self.branches: Callable[[Inputs], Outputs] = network.forward
        if isinstance(network, Blend):
            self.branches = network.parts
            network.step_heads.requires_grad_(False)  # they are done, and this saves their gradient
        wanted = stage.invariance and isinstance(self.cvaformer.textual, TextualBranch)
        self.invariance = Invariance(self.cvaformer, stage) if wanted else None
        self.register_buffer("by_mean", torch.tensor(layout.by_mean), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        losses = self.losses(batch)
        weights = {"consistency": self.stage.consistency, "invariance": self.stage.invariance}
        return torch.stack([weights.get(name, 1) * loss for name, loss in losses.items()]).sum()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        outputs = self.branches(batch.inputs)
        temporal, textual = outputs["temporal"].float(), outputs["textual"].float()
        losses = {
            "supervised": batch.losses(temporal, self.stage.loss, self.by_mean).mean(),
            "consistency": ((textual - temporal) * batch.unit).abs().mean(),
        }
        if self.invariance is not None and batch.draw_view is not None:
            losses["invariance"] = self.invariance(batch.draw_view(), batch.draw_view())
        return losses

    def validation_loss(self, batch: Batch) -> Tensor:
        temporal = self.branches(batch.inputs)["temporal"].float()
        return batch.validation_loss(temporal, self.stage.loss, self.by_mean)


class SegmentObjective(nn.Module):
    by_mean: Tensor  # (target,)

    def __init__(self, network: SELLM, layout: Layout, stage: SegmentStage) -> None:
        super().__init__()
        self.network, self.stage = network, stage
        self.register_buffer("by_mean", torch.tensor(layout.by_mean), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        """Every segment forecasts: the last one the truth, and the others the window itself."""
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
        return every.losses(forecasts, self.stage.loss, self.by_mean).mean()

    def validation_loss(self, batch: Batch) -> Tensor:
        """The last segment alone: the window's scaling has seen what follows the others."""
        forecast = self.network(batch.inputs)["forecast"].float()
        return batch.validation_loss(forecast, self.stage.loss, self.by_mean)


class StepObjective(nn.Module):
    levels: Tensor  # (LEVELS,)

    def __init__(self, network: Blend, stage: StepStage) -> None:
        super().__init__()
        self.stage = stage
        self.step_heads = network.step_heads.requires_grad_(True)
        self.linear_path = network.linear_path
        self.register_buffer("levels", torch.tensor(LEVELS), persistent=False)
        self.register_buffer("by_mean", network.by_mean, persistent=False)

    by_mean: Tensor  # (target,)

    def forward(self, batch: Batch) -> Tensor:
        horizon = batch.truth.shape[-1]
        steps = torch.randperm(horizon)[: self.stage.most_steps].to(batch.truth.device)
        linear = self.linear_path(batch.inputs)
        median, mean, spread = self.step_heads(batch.inputs, linear, steps, batch.strangers)
        errors = batch.errors(median, steps)  # (member, batch, target, step)
        widths = spread * (batch.unit * batch.scored[..., steps])[..., None]
        misses = errors.detach()[..., None] + widths
        pinball = misses * ((misses > 0).float() - self.levels)
        losses = (errors.abs(), pinball, self._mean_loss(batch, mean, steps))
        return torch.stack([loss.mean() for loss in losses]).sum()

    def validation_loss(self, batch: Batch) -> Tensor:
        """The summed absolute error of the members' average; squared, for means."""
        steps = slice(None)
        median, mean, _ = self.step_heads(batch.inputs, self.linear_path(batch.inputs), steps)
        return (
            batch.errors(median.mean(0)).abs() + self._mean_loss(batch, mean.mean(0), steps)
        ).sum()

    def _mean_loss(self, batch: Batch, mean: Tensor, steps: Tensor | slice) -> Tensor:
        return batch.errors(mean, steps).square() * self.by_mean[batch.inputs.targets][..., None]


Objective = BranchObjective | SegmentObjective | StepObjective


def objective_for(network: Network, layout: Layout, stage: Stage) -> Objective:
    if isinstance(stage, BranchStage):
        return BranchObjective(network, layout, stage)
    if isinstance(stage, SegmentStage) and isinstance(network, SELLM):
        return SegmentObjective(network, layout, stage)
    if isinstance(stage, StepStage) and isinstance(network, Blend):
        return StepObjective(network, stage)
    raise TypeError(f"{type(network).__name__} has no part for a {type(stage).__name__}")
