"""SE-LLM's Time-Adapter: a low-rank adapter that remembers the tokens before."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class TimeAdapter(nn.Module):
    """Down to `rank`, one LSTM out to `memory` and one back, then up. A fresh one gives zeros."""

    def __init__(self, width: int, output: int, rank: int = 8, memory: int = 64) -> None:
        super().__init__()
        self.down = nn.Linear(width, rank)
        self.widen = nn.LSTM(rank, memory, batch_first=True)
        self.narrow = nn.LSTM(memory, rank, batch_first=True)
        self.up = nn.Linear(rank, output)
        nn.init.normal_(self.down.weight, std=0.02)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map (batch, token, width) to (batch, token, output). No token reads a later one."""
        low = self.down(tokens).float()
        # Not every device has an LSTM in bfloat16, and these are too small to gain from one.
        with torch.autocast(tokens.device.type, enabled=False):
            remembered, _ = self.narrow(self.widen(low)[0])
        added: Tensor = self.up(remembered)
        return added


class TimeAdapted(nn.Module):
    """A projection with the adapters' outputs, side by side, added to its last features.

    So two adapters on a fused layer of queries, keys and values leave the queries alone.
    """

    def __init__(self, projection: nn.Module, adapters: Sequence[TimeAdapter]) -> None:
        super().__init__()
        self.projection = projection
        self.adapters = nn.ModuleList(adapters)

    def forward(self, tokens: Tensor) -> Tensor:
        projected: Tensor = self.projection(tokens)
        added = torch.cat([adapter(tokens) for adapter in self.adapters], dim=-1)
        return projected + functional.pad(added, (projected.shape[-1] - added.shape[-1], 0))
