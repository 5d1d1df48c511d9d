"""The invariance loss: InfoNCE against a momentum encoder and a queue, in the manner of MoCo."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.model.networks.contract import Inputs
from cvaformer.model.networks.cvaformer import CVAformer, TextualBranch
from cvaformer.training.config.stages import BranchStage

KEY_WIDTH = 128


class InvariantEncoder(nn.Module):
    """CVAformer as far as its invariant part, then a projection to one unit vector a window."""

    def __init__(self, network: CVAformer) -> None:
        super().__init__()
        assert isinstance(network.textual, TextualBranch)
        width = network.backbone.width
        self.embedding, self.invariant = network.embedding, network.textual.invariant
        self.project = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, KEY_WIDTH)
        )

    def forward(self, view: Inputs) -> Tensor:
        invariant = self.invariant(self.embedding(view))
        return functional.normalize(self.project(invariant.mean(dim=1)).float(), dim=-1)


class Invariance(nn.Module):
    queue: Tensor  # (key, KEY_WIDTH), newest first

    def __init__(self, network: CVAformer, stage: BranchStage) -> None:
        super().__init__()
        self.stage = stage
        self.queries = InvariantEncoder(network)
        self.keys = copy.deepcopy(self.queries).requires_grad_(False)
        self.register_buffer("queue", functional.normalize(torch.randn(stage.queue, KEY_WIDTH)))

    def forward(self, view: Inputs, other_view: Inputs) -> Tensor:
        """Two views of a window should be nearer each other than to any window before them."""
        with torch.no_grad():
            for slow, fast in zip(self.keys.parameters(), self.queries.parameters(), strict=True):
                slow.lerp_(fast, 1 - self.stage.momentum)
            keys = self.keys(other_view)
        queries = self.queries(view)  # (batch, KEY_WIDTH)
        similarity = torch.cat([(queries * keys).sum(-1, True), queries @ self.queue.T], dim=1)
        self.queue = torch.cat([keys, self.queue])[: self.stage.queue]
        return -functional.log_softmax(similarity / self.stage.temperature, dim=1)[:, 0].mean()
