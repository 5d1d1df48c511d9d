"""SE-LLM's TSCC module, which enriches tokens of a time series from a semantic space.

Tokens are (batch, token, width) throughout. No token reads a later one, or another sample.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.model.networks.settings import TSCCSettings

VAE_HIDDEN, VAE_LATENT = 32, 8


class AnomalyVAE(nn.Module):
    """The part of each token that passes a narrow bottleneck. It samples only in training."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Linear(width, VAE_HIDDEN), nn.ReLU(), nn.Linear(VAE_HIDDEN, 2 * VAE_LATENT)
        )
        self.decoder = nn.Sequential(
            nn.Linear(VAE_LATENT, VAE_HIDDEN), nn.ReLU(), nn.Linear(VAE_HIDDEN, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        latent, log_variance = self.encoder(tokens).chunk(2, dim=-1)
        if self.training:
            latent = latent + torch.exp(log_variance / 2) * torch.randn_like(latent)
        anomaly: Tensor = self.decoder(latent)
        return anomaly


class GatedFusion(nn.Module):
    """Gates each part against the tokens, feature by feature. The parts share both layers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # One layer over two inputs, in two pieces because the tokens are the same for all parts.
        self.from_tokens = nn.Linear(width, width)
        self.from_part = nn.Linear(width, width, bias=False)
        self.output = nn.Linear(width, width)

    def forward(self, tokens: Tensor, parts: Tensor, prior: Tensor | float) -> Tensor:
        """`parts` is (part, batch, token, width)."""
        gate = torch.sigmoid(self.from_tokens(tokens) + self.from_part(parts * prior))
        mixed = gate * tokens + (1 - gate) * parts
        # The sum of a linear layer's outputs is their number times its output for the mean.
        fused: Tensor = len(parts) * self.output(mixed.mean(dim=0))
        return fused


class PlainFusion(nn.Module):
    """The ablation of the gate: one linear layer over the tokens and the parts."""

    def __init__(self, width: int, parts: int) -> None:
        super().__init__()
        self.output = nn.Linear((1 + parts) * width, width)

    def forward(self, tokens: Tensor, parts: Tensor, prior: Tensor | float) -> Tensor:
        fused: Tensor = self.output(torch.cat([tokens, *(parts * prior).unbind()], dim=-1))
        return fused


class TSCC(nn.Module):
    """Maps tokens to the same shape. `space()` gives the prototypes, (prototype, width)."""

    folded: Tensor | None  # (see `_from_space`, prototype, width)

    def __init__(self, width: int, space: nn.Module, settings: TSCCSettings | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or TSCCSettings()
        self.space = space
        self.register_buffer("folded", None, persistent=False)
        if settings.cross_attention:
            self.query = nn.Linear(width, width)
            self.key_value = nn.Linear(width, 2 * width)
        else:
            self.join = nn.Linear(2 * width, width)
        self.anomaly = AnomalyVAE(width) if settings.anomaly_vae else None
        parts = 2 if settings.anomaly_vae else 1
        self.fusion = GatedFusion(width) if settings.gated_fusion else PlainFusion(width, parts)

    def forward(self, tokens: Tensor) -> Tensor:
        width = tokens.shape[-1]
        space = self._from_space() if self.folded is None else self.folded
        nearest = self._nearest_shares(tokens, space[1]) @ space[0]
        if self.settings.cross_attention:
            scores = self.query(tokens) @ space[2].T * width**-0.5  # (batch, token, prototype)
            joint = scores.softmax(dim=-1) @ space[3]
        else:
            joint = self.join(torch.cat([tokens, nearest], dim=-1))
        if self.anomaly is None:
            parts = joint[None]
        else:
            anomaly = self.anomaly(joint)
            parts = torch.stack([joint - anomaly, anomaly])
        prior = width * nearest.softmax(dim=-1) if self.settings.prior else 1.0
        fused: Tensor = self.fusion(tokens, parts, prior)
        return fused

    def fold(self) -> None:
        """Compute all that comes from the space once, as it no longer changes."""
        if self.folded is None:
            self.folded = self._from_space().detach()
            del self.space  # it may hold the whole word table

    def _from_space(self) -> Tensor:
        """The prototypes, their directions, and for cross-attention their keys and values."""
        rows = self.space().float()
        tables = [rows, functional.normalize(rows)]
        if self.settings.cross_attention:
            tables += self.key_value(rows).float().chunk(2, dim=-1)
        return torch.stack(tables)

    def _nearest_shares(self, tokens: Tensor, directions: Tensor) -> Tensor:
        """(batch, token, prototype): weights on those most like the mean of the tokens so far.

        Each counts by its margin over the first one left out. With equal weights, rounding could
        swap two near-ties, and a forecast would depend on its batch.
        """
        alike = (functional.normalize(tokens.cumsum(dim=1), dim=-1) @ directions.T).detach()
        left_out = alike.topk(min(self.settings.nearest + 1, len(directions))).values[..., -1:]
        return functional.normalize((alike - left_out).relu(), p=1, dim=-1)
