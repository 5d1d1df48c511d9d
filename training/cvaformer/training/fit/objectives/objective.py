"""What the training loop needs of a loss."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from cvaformer.training.samples.batch import Batch


class Objective(nn.Module, ABC):
    """Holds a network. `forward` maps a batch to the loss to minimise."""

    mixed_precision = True  # whether it trains in bfloat16 where the hardware has that

    @abstractmethod
    def validation_loss(self, batch: Batch) -> Tensor:
        """Summed over the values scored."""

    def rate_share(self, weight: nn.Parameter) -> float:
        """Of the stage's learning rate."""
        return 1.0
