"""Choosing each member's weight in the forecast."""

from collections.abc import Mapping

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.model.ensemble import Ensemble
from cvaformer.training.samples.examples import ExampleSource

PICKS = 10  # of a member, each of which adds to its weight
MOST_VALUES = 200_000  # on which each mix is tried
PRIOR_HORIZONS = 20  # with this many independent horizons, the validation rows get half of the say


def choose_weights(
    ensemble: Ensemble, prior: Mapping[str, float], validation: ExampleSource, tokens: int
) -> dict[str, float]:
    """Start from the `prior` shares, and move toward the mix that does best on validation.

    A short range rewards whichever member was lucky in it, so it moves the weights less.
    """
    weights = np.array([*prior.values()]) / sum(prior.values())
    if len(prior) > 1:
        layout, horizons = ensemble.layout, validation.horizons
        errors = _errors(ensemble, [*prior], validation.thinned(tokens))
        best = _best_mix(errors, by_mean=bool(layout.mean_targets))
        weights += (best - weights) * horizons / (horizons + PRIOR_HORIZONS)
    return dict(zip(prior, weights.tolist(), strict=True))


def _errors(ensemble: Ensemble, names: list[str], validation: ExampleSource) -> Floats:
    """(member, value) in error scales."""
    found = []
    for examples in validation.sampled(MOST_VALUES):
        each = ensemble.predict(examples.prepared, {*names}).members
        errors = (np.stack([each[name] for name in names]) - examples.actual) / examples.scales
        found.append(errors[:, ~np.isnan(examples.actual)])
    return np.concatenate(found, axis=1)


def _best_mix(errors: Floats, *, by_mean: bool) -> Floats:
    """(member,) with the least MAE times RMSE, by greedy selection with replacement."""

    def loss(picked: list[int]) -> float:
        mixed = errors[picked].mean(axis=0)
        # An absolute error rewards the median, which is just what a table of means must not get.
        return float(np.sqrt(np.square(mixed).mean()) * (1 if by_mean else np.abs(mixed).mean()))

    if not errors.size:
        return np.full(len(errors), 1 / len(errors))
    picked: list[int] = []
    for _ in range(PICKS):
        picked = min(([*picked, member] for member in range(len(errors))), key=loss)
    best = min((picked[:count] for count in range(1, PICKS + 1)), key=loss)
    return np.bincount(best, minlength=len(errors)) / len(best)
