"""Choosing each part's weight in the default network's forecast."""

from itertools import combinations_with_replacement

import numpy as np
import torch

from cvaformer.model.networks.blend import PARTS, Blend
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.examples import ExampleSource

TENTHS = 10
MOST_COLLECTED = 4_000_000  # values, to bound the memory
MOST_VALUES = 60_000  # on which each mix is tried
DOUBT = 20  # with this many independent horizons, the validation rows get half of the say


@torch.no_grad()
def choose_weights(network: Blend, validation: ExampleSource, tokens: int, device: str) -> None:
    """Start from the step heads alone, and move toward the mix that does best on validation.

    A short range rewards whichever part was lucky in it, so it moves the weights less.
    """
    series = np.unique(validation.cutter.series_of(validation.origins))
    horizons = len(series) + (len(validation.origins) - len(series)) / network.linear.shape[1]
    steps_alone = torch.tensor([float(part == "steps") for part in PARTS])
    best = _best_mix(network, validation.thinned(tokens), device)
    network.weights.copy_(steps_alone.lerp(best, horizons / (horizons + DOUBT)))


def _best_mix(network: Blend, validation: ExampleSource, device: str) -> torch.Tensor:
    """(PARTS,) in tenths, with the least MAE times RMSE."""
    network.eval()
    collected = []
    for examples in validation.sampled(MOST_COLLECTED):
        batch = Batch.of(examples, device)
        parts = network.parts(batch.inputs)
        errors = torch.stack([batch.errors(parts[name]) for name in PARTS], dim=-1)
        collected.append(errors[batch.scored > 0].cpu())
    errors = torch.cat(collected)  # (value, PARTS)
    order = torch.randperm(len(errors), generator=torch.Generator().manual_seed(0))
    errors = errors[order[:MOST_VALUES]]
    # An absolute error rewards the median, which is just what a table of means must not get.
    absolute_share = 0.0 if network.by_mean.any() else 1.0

    def loss(mix: torch.Tensor) -> float:
        mixed = errors @ mix
        return float(mixed.abs().mean() ** absolute_share * mixed.square().mean().sqrt())

    cuts = list(combinations_with_replacement(range(TENTHS + 1), len(PARTS) - 1))
    mixes = torch.tensor(np.diff(cuts, prepend=0, append=TENTHS)) / TENTHS
    return min(mixes.unbind(), key=loss)
