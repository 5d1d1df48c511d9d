"""CVAformer's loss: supervised + consistency + invariance."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from cvaformer.model.networks.blend import Blend
from cvaformer.model.networks.contract import Inputs, Outputs
from cvaformer.model.networks.cvaformer import TextualBranch
from cvaformer.model.networks.loading import Network, cvaformer_of
from cvaformer.training.config.recipe import BranchStage
from cvaformer.training.fit.objectives.invariance import Invariance
from cvaformer.training.samples.batch import Batch


class BranchObjective(nn.Module):
    def __init__(self, network: Network, stage: BranchStage) -> None:
        super().__init__()
        self.stage = stage
        self.cvaformer = cvaformer_of(network)
        self.branches: Callable[[Inputs], Outputs] = (
            network.parts if isinstance(network, Blend) else network.forward
        )
        wanted = stage.invariance and isinstance(self.cvaformer.textual, TextualBranch)
        self.invariance = Invariance(self.cvaformer, stage) if wanted else None

    def forward(self, batch: Batch) -> Tensor:
        losses = self.losses(batch)
        weights = {"consistency": self.stage.consistency, "invariance": self.stage.invariance}
        return torch.stack([weights.get(name, 1) * loss for name, loss in losses.items()]).sum()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        outputs = self.branches(batch.inputs)
        temporal, textual = outputs["temporal"].float(), outputs["textual"].float()
        losses = {
            "supervised": batch.losses(temporal, self.stage.loss).mean(),
            "consistency": ((textual - temporal) * batch.unit).abs().mean(),
        }
        if self.invariance is not None and batch.draw_view is not None:
            losses["invariance"] = self.invariance(batch.draw_view(), batch.draw_view())
        return losses

    def validation_loss(self, batch: Batch) -> Tensor:
        temporal = self.branches(batch.inputs)["temporal"].float()
        return batch.validation_loss(temporal, self.stage.loss)
