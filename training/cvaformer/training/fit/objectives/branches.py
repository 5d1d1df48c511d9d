"""CVAformer's loss: supervised + consistency + invariance."""

import torch
from torch import Tensor

from cvaformer.model.networks.cvaformer import CVAformer, TextualBranch
from cvaformer.training.config.stages import BranchStage
from cvaformer.training.fit.objectives.invariance import Invariance
from cvaformer.training.fit.objectives.objective import Objective
from cvaformer.training.samples.batch import Batch


class BranchObjective(Objective):
    def __init__(self, network: CVAformer, stage: BranchStage) -> None:
        super().__init__()
        self.cvaformer, self.stage = network, stage
        wanted = stage.invariance and isinstance(self.cvaformer.textual, TextualBranch)
        self.invariance = Invariance(self.cvaformer, stage) if wanted else None

    def forward(self, batch: Batch) -> Tensor:
        losses = self.losses(batch)
        weights = {"consistency": self.stage.consistency, "invariance": self.stage.invariance}
        return torch.stack([weights.get(name, 1) * loss for name, loss in losses.items()]).sum()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        outputs = self.cvaformer(batch.inputs)
        temporal, textual = outputs["temporal"].float(), outputs["textual"].float()
        losses = {
            "supervised": batch.losses(temporal, self.stage.loss).mean(),
            "consistency": ((textual - temporal) * batch.unit).abs().mean(),
        }
        if self.invariance is not None and batch.draw_view is not None:
            losses["invariance"] = self.invariance(batch.draw_view(), batch.draw_view())
        return losses

    def validation_loss(self, batch: Batch) -> Tensor:
        temporal = self.cvaformer(batch.inputs)["temporal"].float()
        return batch.validation_loss(temporal, self.stage.loss)
