"""CVAformer, from "Causal Semantic Alignment for LLM-based Time Series Forecasting".

One token is one whole variable. Tokens are (batch, variable, width) throughout.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.data.layout import Layout
from cvaformer.data.prepare import PRIORS
from cvaformer.model.networks.backbone import Backbone
from cvaformer.model.networks.contract import Inputs, Outputs
from cvaformer.model.networks.prototypes import Alignment, principal_words
from cvaformer.model.networks.settings import FittedNetwork, NetworkSettings


class VariableEmbedding(nn.Module):
    """One linear layer over a variable's window and priors, then attention over the variables."""

    def __init__(self, lookback: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(lookback + len(PRIORS), width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, past: Tensor, priors: Tensor) -> Tensor:
        """Map (batch, variable, lookback) and (batch, variable, 3) to tokens."""
        window = torch.cat([past, self.dropout(priors)], dim=-1)
        tokens = self.project(window)
        if window.shape[-1] < tokens.shape[-1] and not self.training:
            # Two linear layers in a row are one, and a short window is the cheaper input.
            weight = self.query_key_value.weight @ self.project.weight
            projected = functional.linear(window, weight, self.query_key_value(self.project.bias))
        else:
            projected = self.query_key_value(tokens)
        by_head = torch.unflatten(projected, -1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        queries, keys, values = by_head.unbind()  # each (batch, head, variable, width / heads)
        read = (queries @ keys.mT * keys.shape[-1] ** -0.5).softmax(dim=-1) @ values
        mixed = self.output(read.transpose(1, 2).flatten(2))
        time: Tensor = self.norm(tokens + self.dropout(mixed))
        return time


class InvariantPart(nn.Module):
    """The mean of several causal convolutions along each token."""

    def __init__(self, kernels: tuple[int, ...]) -> None:
        super().__init__()
        # Each starts as a moving average.
        self.kernels = nn.ParameterList(torch.full((size,), 1 / size) for size in kernels)

    def forward(self, time: Tensor) -> Tensor:
        # The mean of convolutions is one convolution with the mean of their kernels, and as a
        # banded matrix it runs several times faster than a convolution with a single channel.
        width = time.shape[-1]
        taps = [functional.pad(k, (0, width - len(k))) for k in self.kernels]  # newest first
        kernel = torch.stack(taps).mean(dim=0)
        position = torch.arange(width, device=time.device)
        lag = position - position[:, None]  # (input, output)
        # Plain indexing would add up its gradient in whatever order the threads arrive.
        band = kernel.index_select(0, lag.clamp(min=0).flatten()).view(width, width)
        return time @ (band * (lag >= 0))


class ConfounderSummary(nn.Module):
    """What the variables share, from their mean parts and their covariance."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # One layer over three inputs, in two pieces because the means are the same for all tokens.
        self.from_means = nn.Linear(2 * width, width)
        self.from_covariance = nn.Linear(width, width, bias=False)
        self.output = nn.Sequential(nn.GELU(), nn.LayerNorm(width), nn.Linear(width, width))

    def forward(self, time: Tensor, invariant: Tensor, dynamic: Tensor) -> Tensor:
        _, variables, width = time.shape
        means = torch.cat([invariant, dynamic], dim=-1).mean(dim=1, keepdim=True)
        covariance = time @ time.mT / (width - 1)  # (batch, variable, variable)
        # Mixing tokens by it keeps the weights free of the variables' number and order.
        related = covariance @ time / variables
        causal: Tensor = self.output(self.from_means(means) + self.from_covariance(related))
        return causal


class TextualBranch(nn.Module):
    """Aligns each token's stable part with word prototypes, and gates its dynamic part back in."""

    def __init__(self, settings: NetworkSettings, width: int, heads: int) -> None:
        super().__init__()
        self.invariant = InvariantPart(settings.kernels)
        self.dynamic = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
        self.confounder = ConfounderSummary(width)
        self.alignment = Alignment(settings.prototypes, width, heads)
        self.gate = nn.Linear(2 * width, width)

    def forward(self, time: Tensor) -> tuple[Tensor, Tensor]:
        """The text tokens, and the gate: near 1 for stable identity, near 0 for fluctuation."""
        invariant = self.invariant(time)
        dynamic = self.dynamic(time - invariant)
        aligned = self.alignment(invariant + self.confounder(time, invariant, dynamic))
        gate = torch.sigmoid(self.gate(torch.cat([aligned, dynamic], dim=-1)))
        return gate * aligned + (1 - gate) * dynamic, gate


class AlignmentOnly(nn.Module):
    """The textual branch without the causal module: whole tokens are aligned, and none is gated."""

    def __init__(self, settings: NetworkSettings, width: int, heads: int) -> None:
        super().__init__()
        self.alignment = Alignment(settings.prototypes, width, heads)

    def forward(self, time: Tensor) -> tuple[Tensor, None]:
        return self.alignment(time), None


class CVAformer(nn.Module):
    def __init__(
        self, layout: Layout, settings: FittedNetwork, pretrained: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.backbone = backbone = Backbone(settings, pretrained)
        width, heads = backbone.width, backbone.heads
        self.embedding = VariableEmbedding(layout.lookback, width, heads, settings.dropout)
        branch = TextualBranch if settings.causal_module else AlignmentOnly
        self.textual = branch(settings, width, heads)
        self.temporal_head = nn.Linear(width, layout.horizon)
        self.textual_head = nn.Linear(width, layout.horizon)
        # Training then starts from a sensible forecast, not from noise.
        for parameter in (*self.temporal_head.parameters(), *self.textual_head.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, inputs: Inputs) -> Outputs:
        targets = inputs.targets.shape[1]
        time = self.embedding(inputs.past, inputs.priors)
        text, gate = self.textual(time)
        temporal = self.temporal_head((self.backbone(time) + time)[:, :targets])
        textual = self.textual_head((text + time)[:, :targets])
        outputs = {"forecast": temporal, "temporal": temporal, "textual": textual}
        return outputs if gate is None else outputs | {"gate": gate[:, :targets]}

    def read_words(self, words: Tensor) -> None:
        """Make the prototypes from the backbone's word table, (word, width)."""
        prototypes = self.textual.alignment.prototypes
        prototypes.copy_(principal_words(words, len(prototypes)))

    def attention(self, inputs: Inputs) -> Tensor:
        """(batch, block, variable, variable read) inside the pretrained blocks."""
        return self.backbone.attention(self.embedding(inputs.past, inputs.priors))
