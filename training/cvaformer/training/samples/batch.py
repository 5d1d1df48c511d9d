"""Examples as tensors, and a forecast's errors on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from cvaformer.data.arrays import Bools
from cvaformer.model.networks.contract import Inputs
from cvaformer.training.config.stages import Loss
from cvaformer.training.samples.examples import Examples


@dataclass(frozen=True)
class Batch:
    inputs: Inputs
    truth: Tensor  # (batch, target, horizon), 0 where it is not scored
    scored: Tensor  # (batch, target, horizon), 1 or 0
    unit: Tensor  # (batch, target, 1)
    level: Tensor  # (batch, target, 1)
    by_mean: Tensor  # (batch, target, 1)
    synthetic: Tensor | None = None  # (batch,)
    draw_view: Callable[[], Inputs] | None = None  # an augmented copy of the same windows

    @classmethod
    def of(
        cls,
        examples: Examples,
        device: str,
        draw_view: Callable[[], Inputs] | None = None,
        made_up: Bools | None = None,
    ) -> Self:
        arrays = (examples.truth, examples.unit, examples.level, examples.by_mean)
        truth, unit, level, by_mean = (torch.as_tensor(array, device=device) for array in arrays)
        inputs = Inputs.from_arrays(examples.prepared.inputs, device)
        synthetic = None if made_up is None else torch.as_tensor(made_up, device=device)
        scored = (~truth.isnan()).float()
        return cls(inputs, truth.nan_to_num(), scored, unit, level, by_mean, synthetic, draw_view)

    def errors(self, forecast: Tensor, steps: Tensor | slice = slice(None)) -> Tensor:
        """(..., batch, target, step) in error scales, and 0 where nothing is scored."""
        return (forecast * self.unit - self.truth[..., steps]) * self.scored[..., steps]

    def losses(self, forecast: Tensor, loss: Loss) -> Tensor:
        """(batch, target, step): `loss`, or the squared error where the forecast is a mean."""
        errors = self.errors(forecast)
        if loss == "smape":
            sizes = (self.truth + self.level).abs() + (forecast * self.unit + self.level).abs()
            absolute = 200 * errors.abs() / torch.where(sizes > 0, sizes, 1)
        else:
            beta = 1.0 if loss == "smooth_l1" else 0.0  # 0 makes it the plain L1
            zeros = torch.zeros_like(errors)
            absolute = functional.smooth_l1_loss(errors, zeros, beta=beta, reduction="none")
        return torch.where(self.by_mean, errors.square(), absolute)

    def validation_loss(self, forecast: Tensor, loss: Loss) -> Tensor:
        """The summed squared error, unless the model is trained for sMAPE."""
        if loss == "smape":
            return self.losses(forecast, loss).sum()
        return self.errors(forecast).square().sum()
