"""Closed-form ridge regression on the mean-centred window, one matrix for all variables.

It is a baseline, and the default network's linear path.
"""

from collections.abc import Callable

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.prepare import fill_forward
from cvaformer.training.samples.examples import ExampleSource

MOST_TOKENS = 60_000  # neighbouring windows say nearly the same, so more add only time
PENALTIES = np.logspace(-5, 1.5, 14)  # as shares of the inputs' mean square


def fit_ridge(source: ExampleSource, penalty: float) -> Floats:
    """(lookback, horizon)"""
    return _solver(source)(penalty)


def tune_ridge(training: ExampleSource, validation: ExampleSource) -> tuple[Floats, float]:
    """The weights (lookback, horizon) and the penalty with the least validation MSE."""
    solve = _solver(training)
    gram, moments = _moments(validation.thinned(MOST_TOKENS // 4))

    def squared_error(penalty: float) -> float:  # less a constant
        weights = solve(penalty)
        return float(np.sum(weights * (gram @ weights - 2 * moments)))

    penalty = float(min(PENALTIES, key=squared_error))
    return solve(penalty), penalty


def _solver(source: ExampleSource) -> Callable[[float], Floats]:
    """From a penalty to its weights. One decomposition serves every penalty."""
    gram, moments = _moments(source)
    eigenvalues, basis = np.linalg.eigh(gram)
    projected = basis.T @ moments

    def solve(penalty: float) -> Floats:
        damping = penalty * (eigenvalues.mean() or 1.0)
        return np.asarray(basis @ (projected / (eigenvalues[:, None] + damping)), np.float32)

    return solve


def _moments(source: ExampleSource) -> tuple[Floats, Floats]:
    layout = source.cutter.layout
    gram = np.zeros((layout.lookback, layout.lookback))
    moments = np.zeros((layout.lookback, layout.horizon))
    for examples in source.thinned(MOST_TOKENS).in_order():
        past = examples.inputs["past"][:, : len(layout.targets)] * examples.unit
        usable = ~np.isnan(examples.truth).all(axis=-1)
        past, truth = past[usable], examples.truth[usable]
        if np.isnan(truth).any():  # one solution for all steps needs a value at each
            truth = fill_forward(np.concatenate([past[:, -1:], truth], axis=1))[:, 1:]
        gram += past.T @ past
        moments += past.T @ truth
    return gram, moments
