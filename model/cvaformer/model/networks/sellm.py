"""SE-LLM, from "Semantic-Enhanced Time-Series Forecasting via Large Language Models".

Each variable is forecast alone. One token is one segment of its window, and forecasts what follows.
"""

import math

from torch import Tensor, nn
from torch.nn import functional

from cvaformer.data.layout import Layout
from cvaformer.model.networks.backbone import Backbone
from cvaformer.model.networks.contract import Inputs, Outputs
from cvaformer.model.networks.semantic_space import (
    FreeSpace,
    LearnedSpace,
    PrincipalSpace,
    SemanticSpace,
)
from cvaformer.model.networks.settings import FittedNetwork, SELLMSettings
from cvaformer.model.networks.tscc import TSCC

# Fresh layers shrink a segment to about a sixth, and the blocks expect tokens of size 1. Smaller
# ones would be lost among the positions.
TOKEN_GAIN = 6.0


class SELLM(nn.Module):
    def __init__(
        self, layout: Layout, settings: FittedNetwork, pretrained: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.backbone = backbone = Backbone(settings, pretrained)
        own, width = settings.sellm, backbone.width
        assert own is not None
        self.segment_length = max(layout.horizon, math.ceil(layout.lookback / own.tokens))
        self.encoder = _two_layers(self.segment_length, width, own, settings.dropout)
        self.tscc = TSCC(width, _space(settings, own, width), own.tscc) if own.tscc else None
        self.decoder = _two_layers(width, layout.horizon, own, settings.dropout)

    def forward(self, inputs: Inputs) -> Outputs:
        hidden = self._hidden(inputs)
        return {"forecast": self.decoder(hidden[:, :, -1])}

    def after_each_segment(self, inputs: Inputs) -> Tensor:
        """(batch, target, token, horizon): the forecast from the end of each segment."""
        forecasts: Tensor = self.decoder(self._hidden(inputs))
        return forecasts

    def segments(self, window: Tensor) -> Tensor:
        """Map (..., lookback) to (..., token, step), with zeros before the oldest value."""
        padded = functional.pad(window, (-window.shape[-1] % self.segment_length, 0))
        return padded.reshape(*window.shape[:-1], -1, self.segment_length)

    def read_words(self, words: Tensor) -> None:
        """Make the semantic space from the backbone's word table, (word, width)."""
        if self.tscc is not None:
            assert isinstance(self.tscc.space, SemanticSpace)
            self.tscc.space.read_words(words)

    def _hidden(self, inputs: Inputs) -> Tensor:
        """(batch, target, token, width)"""
        targets = inputs.targets.shape[1]
        tokens = self.encoder(self.segments(inputs.past[:, :targets]).flatten(0, 1))
        if self.tscc is not None:
            tokens = self.tscc(tokens)
        hidden: Tensor = self.backbone(TOKEN_GAIN * tokens).unflatten(0, (-1, targets))
        return hidden


def _two_layers(inputs: int, outputs: int, own: SELLMSettings, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, own.hidden),
        nn.Tanh() if own.activation == "tanh" else nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(own.hidden, outputs),
    )


def _space(settings: FittedNetwork, own: SELLMSettings, width: int) -> SemanticSpace:
    if own.space == "learned":
        return LearnedSpace(settings.prototypes, width, settings.backbone_config["vocab_size"])
    return (PrincipalSpace if own.space == "principal" else FreeSpace)(settings.prototypes, width)
