"""Fitting the linear member, by closed-form ridge regression."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.gaps import fill_forward
from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.engines.engine import Runtime
from cvaformer.model.members.linear import Linear
from cvaformer.training.fit.fitter import Fitter, RunContext
from cvaformer.training.samples.examples import ExampleSource

MOST_TOKENS = 60_000  # neighbouring windows say nearly the same, so more add only time
PENALTIES = np.logspace(-5, 1.5, 14)  # as shares of the inputs' mean square


class RidgeFitter(Fitter):
    learns = True

    def __init__(self, kind: str, context: RunContext, parent: StoredMember | None = None) -> None:
        super().__init__(kind, context)
        self.weights: Floats = np.zeros((self.layout.lookback, self.layout.horizon), np.float32)
        self.penalty = float(PENALTIES[-1])
        if parent:
            self.weights = Linear.load(parent, Runtime()).weights
            self.penalty = parent.record.fitted["penalty"]

    def fit(self, training: ExampleSource, validation: ExampleSource, seconds: float) -> None:
        """With the penalty that has the least validation MSE."""
        solve = _solver(training)
        gram, moments = _moments(validation.thinned(MOST_TOKENS // 4))

        def squared_error(penalty: float) -> float:  # less a constant
            weights = solve(penalty)
            return float(np.sum(weights * (gram @ weights - 2 * moments)))

        self.penalty = float(min(PENALTIES, key=squared_error))
        self.weights = solve(self.penalty)

    def refit(self, everything: ExampleSource, seconds: float, weight: float) -> None:
        self.weights = weight * _solver(everything)(self.penalty) + (1 - weight) * self.weights

    def member(self) -> Linear:
        return Linear(self.layout, self.weights)

    def save(self, folder: Path, sample: ExampleSource) -> dict[str, Any]:
        self.member().save(folder)
        return {"fitted": {"penalty": self.penalty}}


FITTER = RidgeFitter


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
        past = examples.prepared.inputs["past"][:, : len(layout.targets)] * examples.unit
        usable = ~np.isnan(examples.truth).all(axis=-1)
        past, truth = past[usable], examples.truth[usable]
        if np.isnan(truth).any():  # one solution for all steps needs a value at each
            truth = fill_forward(np.concatenate([past[:, -1:], truth], axis=1))[:, 1:]
        gram += past.T @ past
        moments += past.T @ truth
    return gram, moments
