"""SE-LLM's semantic spaces. Each is called with nothing and gives (prototype, width)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.model.networks.prototypes import principal_words


class PrincipalSpace(nn.Module):
    """The word table's leading directions, at the length of a word vector. Nothing trains."""

    rows: Tensor

    def __init__(self, prototypes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("rows", torch.zeros(prototypes, width))

    def read_words(self, words: Tensor) -> None:
        directions = functional.normalize(principal_words(words, len(self.rows)))
        self.rows.copy_(directions * words.norm(dim=1).mean())

    def forward(self) -> Tensor:
        return self.rows


class LearnedSpace(nn.Module):
    """As published: each prototype is a learned mix of all the frozen word vectors."""

    words: Tensor  # (word, width)

    def __init__(self, prototypes: int, width: int, vocabulary: int) -> None:
        super().__init__()
        self.register_buffer("words", torch.zeros(vocabulary, width))
        self.mix = nn.Linear(vocabulary, prototypes)

    def read_words(self, words: Tensor) -> None:
        self.words.copy_(words)

    def forward(self) -> Tensor:
        rows: Tensor = self.mix(self.words.T).T
        return rows


class FreeSpace(nn.Module):
    """The ablation: a learned matrix that takes nothing from the words but their size."""

    def __init__(self, prototypes: int, width: int) -> None:
        super().__init__()
        self.rows = nn.Parameter(torch.randn(prototypes, width))

    def read_words(self, words: Tensor) -> None:
        with torch.no_grad():
            self.rows.copy_(functional.normalize(self.rows) * words.norm(dim=1).mean())

    def forward(self) -> Tensor:
        return self.rows


SemanticSpace = PrincipalSpace | LearnedSpace | FreeSpace
