"""CVAformer's loss: supervised + consistency + invariance."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.model.networks.cvaformer import CVAformer, TextualBranch
from cvaformer.training.config.stages import BranchStage
from cvaformer.training.fit.objectives.invariance import Invariance
from cvaformer.training.fit.objectives.objective import Objective
from cvaformer.training.samples.batch import Batch

WARM_RATE = 0.1  # of the stage's: at the full rate, the embedding would lose what it had learned


class EmbeddingObjective(Objective):
    """The temporal forecast without the blocks."""

    def __init__(self, network: CVAformer, stage: BranchStage) -> None:
        super().__init__()
        self.embedding, self.head, self.stage = network.embedding, network.temporal_head, stage

    def forward(self, batch: Batch) -> Tensor:
        return batch.losses(self._forecast(batch), self.stage.loss).mean()

    def validation_loss(self, batch: Batch) -> Tensor:
        return batch.validation_loss(self._forecast(batch), self.stage.loss)

    def _forecast(self, batch: Batch) -> Tensor:
        forecast: Tensor = self.head(self.embedding(batch.inputs)[:, : batch.truth.shape[1]])
        return forecast.float()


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

    def rate_share(self, weight: nn.Parameter) -> float:
        is_warm = any(weight is own for own in self.cvaformer.embedding.parameters())
        return WARM_RATE if is_warm and self.stage.warm_up else 1.0

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        outputs = self.cvaformer(batch.inputs)
        temporal, textual = outputs["temporal"].float(), outputs["textual"].float()
        losses = {
            "supervised": batch.losses(temporal, self.stage.loss).mean(),
            # Under the paper's L1, the branches agree by ignoring all but the embedding.
            "consistency": functional.smooth_l1_loss(textual * batch.unit, temporal * batch.unit),
        }
        if self.invariance is not None and batch.draw_view is not None:
            losses["invariance"] = self.invariance(batch.draw_view(), batch.draw_view())
        return losses

    def validation_loss(self, batch: Batch) -> Tensor:
        temporal = self.cvaformer(batch.inputs)["temporal"].float()
        return batch.validation_loss(temporal, self.stage.loss)
