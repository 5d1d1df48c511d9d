"""Word prototypes, and the attention that expresses a variable in them."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def principal_words(words: Tensor, count: int) -> Tensor:
    """Map the word table (word, width) to (count, width) by exact PCA of its transpose."""
    centred = (words - words.mean(dim=1, keepdim=True)).double()
    eigenvalues, eigenvectors = torch.linalg.eigh(centred.T @ centred)
    lengths = eigenvalues.flip(0)[:count].clamp(min=0).sqrt()
    rows: Tensor = eigenvectors.flip(1).T[:count] * lengths[:, None]
    # An eigenvector's sign is arbitrary, so make each row's largest entry positive.
    largest = rows.gather(1, rows.abs().argmax(dim=1, keepdim=True))
    return (rows * largest.sign()).float()


class Alignment(nn.Module):
    """Multi-head cross-attention from each token to the frozen prototypes."""

    prototypes: Tensor  # (prototype, width)
    folded: Tensor | None  # (keys and values, head, prototype, width / heads)

    def __init__(self, prototypes: int, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.register_buffer("prototypes", torch.zeros(prototypes, width))
        self.register_buffer("folded", None, persistent=False)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map (batch, variable, width) to the same shape."""
        folded = self._keys_and_values() if self.folded is None else self.folded
        keys, values = folded[0], folded[1]
        # Every token reads the same prototypes, so the batch is one long sequence of queries.
        queries = self.query(tokens).flatten(0, 1).unflatten(1, (self.heads, -1)).transpose(0, 1)
        scores = queries @ (keys.mT * keys.shape[-1] ** -0.5)  # (head, token, prototype)
        read = functional.softmax(scores, dim=-1) @ values
        aligned: Tensor = self.output(read.transpose(0, 1).reshape(tokens.shape))
        return aligned

    def fold(self) -> None:
        """Compute the keys and values once, as they no longer change."""
        self.folded = self._keys_and_values().detach().contiguous()

    def _keys_and_values(self) -> Tensor:
        both: Tensor = self.key_value(self.prototypes).unflatten(1, (2, self.heads, -1))
        return both.permute(1, 2, 0, 3)
