"""CVAformer, from "Causal Semantic Alignment for LLM-based Time Series Forecasting".

One token is one whole variable. Tokens are (batch, variable, width) throughout.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.data.layout import Layout
from cvaformer.data.prepare import PRIORS, STATE
from cvaformer.model.networks.backbone import Backbone
from cvaformer.model.networks.contract import Inputs, Outputs
from cvaformer.model.networks.prototypes import Alignment, principal_words
from cvaformer.model.networks.settings import FittedNetwork, NetworkSettings

FEED_FORWARD = 8 / 3  # times the width: 2,048 for GPT-2
IDENTITY_SIZE = 0.5  # the deviation that identities start with, about that of a projected window
FADING = 2 / 3  # the power of its age by which a row is divided
BLOCKS_GAIN = 0.3  # a few features of their output are large enough to swamp `time`


class VariableEmbedding(nn.Module):
    """A variable's window, priors and identity as one token, then an encoder layer."""

    others: Tensor  # (variable,) the columns that follow the targets
    recency: Tensor  # (lookback,) a weight for each row

    def __init__(self, layout: Layout, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, inner = heads, round(FEED_FORWARD * width)
        self.project = nn.Linear(layout.lookback + len(PRIORS) + len(STATE), width)
        # The paper's trained positions. Columns are sorted by name, so each row belongs to a name.
        self.identity = nn.Embedding(len(layout.columns), width)
        nn.init.normal_(self.identity.weight, std=IDENTITY_SIZE)
        others = torch.arange(len(layout.targets), len(layout.columns))
        self.register_buffer("others", others, persistent=False)
        # Adam moves all weights alike, so the many old rows would drown the few that say most.
        recency = (torch.arange(layout.lookback, 0, -1) + 3.0) ** -FADING
        self.register_buffer("recency", recency / recency.square().mean().sqrt(), persistent=False)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width)
        )
        self.dropout = nn.Dropout(dropout)
        self.attention_norm, self.norm = nn.LayerNorm(width), nn.LayerNorm(width)
        _start_at_zero(self.output, self.feed_forward[-1])

    def forward(self, inputs: Inputs) -> Tensor:
        """The tokens `time`."""
        columns = torch.cat([inputs.targets, self.others.expand(len(inputs.targets), -1)], dim=1)
        state = functional.pad(inputs.state, (0, 0, 0, len(self.others)))
        window = torch.cat([inputs.past * self.recency, inputs.priors, state], dim=-1)
        tokens = self.project(window) + self.identity(columns)
        tokens = self.attention_norm(tokens + self.dropout(self._attend(tokens)))
        time: Tensor = self.norm(tokens + self.dropout(self.feed_forward(tokens)))
        return time

    def _attend(self, tokens: Tensor) -> Tensor:
        by_head = torch.unflatten(self.query_key_value(tokens), -1, (3, self.heads, -1))
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4)  # (batch, head, variable, width)
        read = (queries @ keys.mT * keys.shape[-1] ** -0.5).softmax(dim=-1) @ values
        mixed: Tensor = self.output(read.transpose(1, 2).flatten(2))
        return mixed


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
        """The text tokens, and the gate: the share of each feature that is the aligned part."""
        invariant = self.invariant(time)
        dynamic = self.dynamic(time - invariant)
        aligned = self.alignment(invariant + self.confounder(time, invariant, dynamic))
        # Both parts are small, and a gate that read them as they are would hardly train.
        both = functional.layer_norm(torch.stack([aligned, dynamic], dim=-2), time.shape[-1:])
        gate = torch.sigmoid(self.gate(both.flatten(-2)))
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
        self.embedding = VariableEmbedding(layout, width, heads, settings.dropout)
        branch = TextualBranch if settings.causal_module else AlignmentOnly
        self.textual = branch(settings, width, heads)
        self.temporal_head = nn.Linear(width, layout.horizon)
        self.textual_head = nn.Linear(width, layout.horizon)
        _start_at_zero(self.temporal_head, self.textual_head)

    def forward(self, inputs: Inputs) -> Outputs:
        targets = inputs.targets.shape[1]
        time = self.embedding(inputs)
        text, gate = self.textual(time)
        temporal = self.temporal_head((BLOCKS_GAIN * self.backbone(time) + time)[:, :targets])
        textual = self.textual_head((text + time)[:, :targets])
        outputs = {"forecast": temporal, "temporal": temporal, "textual": textual}
        return outputs if gate is None else outputs | {"gate": gate[:, :targets]}

    def read_words(self, words: Tensor) -> None:
        """Make the prototypes from the backbone's word table, (word, width)."""
        prototypes = self.textual.alignment.prototypes
        prototypes.copy_(principal_words(words, len(prototypes)))

    def attention(self, inputs: Inputs) -> Tensor:
        """(batch, block, variable, variable read) inside the pretrained blocks."""
        return self.backbone.attention(self.embedding(inputs))


def _start_at_zero(*layers: nn.Module) -> None:
    """Training then starts from a sensible forecast, not from noise."""
    for layer in layers:
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)
