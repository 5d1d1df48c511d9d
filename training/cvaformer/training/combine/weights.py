"""Choosing each member's weight in the forecast, from its errors on held-out windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.time.clock import instants
from cvaformer.model.members.member import Member
from cvaformer.training.samples.examples import ExampleSource

MOST_VALUES = 100_000  # of one range, on which a mix is judged
PRIOR_HORIZONS = 20  # with this many independent horizons, the held-out rows get half of the say
LEAST_WEIGHT = 0.03  # a member with less is not worth running
FINER_GAIN = 0.005  # that weights by target or by step must show on windows they were not fitted to
FAR_BEHIND = 1.5  # times the best member's error. That is no chance, so the share fades beyond it
ITERATIONS = 300


@dataclass(frozen=True)
class Errors:
    """Each member's error on each held-out value, in error scales."""

    names: tuple[str, ...]
    values: Floats  # (value, member)
    target: Ints  # (value,)
    step: Ints  # (value,)
    time: Ints  # (value,) of its origin
    by_mean: Bools  # (target,)
    horizon: int
    horizons: float  # about how many independent ones the windows hold

    @classmethod
    def of(cls, members: Mapping[str, Member], sources: Sequence[ExampleSource]) -> Self:
        found = []
        for source in sources:
            times, done = instants(source.cutter.table.times[source.origins]), 0
            for examples in source.sampled(MOST_VALUES):
                each = [m.predict(examples.prepared, set()).forecast for m in members.values()]
                errors = (np.stack(each, -1) - examples.actual[..., None]) / examples.scales[
                    ..., None
                ]
                window, target, step = scored = np.nonzero(~np.isnan(examples.actual))
                found.append((errors[scored], target, step, times[done + window]))
                done += len(errors)
        layout, horizons = sources[0].cutter.layout, sum(source.horizons for source in sources)
        values, target, step, time = map(np.concatenate, zip(*found, strict=True))
        return cls(
            (*members,), values, target, step, time, layout.by_mean, layout.horizon, horizons
        )

    def among(self, names: Sequence[str]) -> Self:
        columns = [self.names.index(name) for name in names]
        return replace(self, names=(*names,), values=self.values[:, columns])

    def where(self, kept: Bools) -> Self:
        arrays: Any = {n: getattr(self, n)[kept] for n in ("values", "target", "step", "time")}
        return replace(self, horizons=self.horizons * kept.mean(), **arrays)

    def mixed(self, weights: Floats) -> Floats:
        """(value,) under weights of (target or 1, step or 1, member)."""
        whole = np.broadcast_to(weights, (len(self.by_mean), self.horizon, len(self.names)))
        return np.asarray(np.vecdot(self.values, whole[self.target, self.step]))

    def loss(self, mixed: Floats) -> float:
        """MAE times RMSE. An absolute error rewards the median, so means get the MSE instead."""
        squared, by_mean = np.square(mixed), self.by_mean[self.target]
        root = np.sqrt(squared.mean())
        return float(np.where(by_mean, squared, root * np.abs(mixed)).mean())


def choose_weights(errors: Errors, prior: Mapping[str, float]) -> dict[str, Floats]:
    """By member, (target or 1, step or 1). Those that are not worth running are left out."""
    errors, shares = errors.among([*prior]), np.array([*prior.values()]) / sum(prior.values())
    if len(prior) == 1 or not errors.values.any():
        return {name: np.full((1, 1), s) for name, s in zip(prior, shares, strict=True) if s}
    losses = np.array([errors.loss(own) for own in errors.values.T]) + 1e-300
    bar = FAR_BEHIND * losses[shares > 0].min()
    shares *= (bar / np.maximum(losses, bar)) ** 4
    shares /= shares.sum()
    weights = _fit(errors, shares, *_best_grouping(errors, shares))
    kept = weights.mean(axis=(0, 1)) >= LEAST_WEIGHT
    weights = weights[..., kept] + 1e-6
    weights /= weights.sum(axis=-1, keepdims=True)
    return dict(
        zip(np.array(errors.names)[kept].tolist(), np.moveaxis(weights, -1, 0), strict=True)
    )


def least_loss(errors: Errors, prior: Mapping[str, float]) -> float:
    """With the weights that suit these windows best. Weights that are held near their shares would
    blame a member for the share that it was given.
    """
    return loss_of(errors, choose_weights(replace(errors, horizons=1e9), prior))


def loss_of(errors: Errors, weights: Mapping[str, Floats]) -> float:
    return errors.loss(errors.among([*weights]).mixed(np.stack([*weights.values()], axis=-1)))


def _best_grouping(errors: Errors, shares: Floats) -> tuple[bool, bool]:
    """Whether to weigh by target and by step. Each half of the windows is tried on the other."""
    early = errors.time <= np.median(errors.time)
    if early.all():  # many ids with one origin each: the ids are split instead
        early = np.arange(len(early)) < len(early) // 2
    if len(early) < 2:
        return False, False
    halves = errors.where(early), errors.where(~early)

    def loss(grouping: tuple[bool, bool]) -> float:
        mixed = np.empty(len(early))
        for rows, own, other in zip((early, ~early), halves, halves[::-1], strict=True):
            mixed[rows] = own.mixed(_fit(other, shares, *grouping))
        return errors.loss(mixed) * (1 + FINER_GAIN * sum(grouping))

    by_target = (False, True)[: len(errors.by_mean)]
    return min(((one, other) for one in by_target for other in (False, True)), key=loss)


def _fit(errors: Errors, shares: Floats, by_target: bool, by_step: bool) -> Floats:
    """(target or 1, step or 1, member). Few windows reward whichever member was lucky in them, so
    the weights move from their `shares` only as far as the windows can be trusted.
    """
    say = errors.horizons / (errors.horizons + PRIOR_HORIZONS)
    # The loss as a weighted sum of squares: its absolute part counts a hard value for less.
    usual = np.abs(errors.values) @ shares
    mae = usual.mean() or 1.0
    importance = np.where(errors.by_mean[errors.target], 1, 1 + mae / (usual + mae / 4))
    spans = np.log2(np.arange(errors.horizon) + 2).astype(np.int64) // 2 * by_step  # 2, 12, 48...
    shape = len(errors.by_mean) if by_target else 1, spans[-1] + 1
    group = errors.target * by_target * shape[1] + spans[errors.step]
    weighted = errors.values * importance[:, None]
    products = [
        [np.bincount(group, one * other, shape[0] * shape[1]) for one in weighted.T]
        for other in errors.values.T
    ]
    grams: Floats = np.moveaxis(np.array(products), -1, 0)  # (group, member, member)
    common = shares + say * (_least(grams.sum(axis=0, keepdims=True)) - shares)
    seen = np.bincount(group, minlength=len(grams))[:, None] > 0
    own = common + say * seen * (_least(grams) - common) / 2 if len(grams) > 1 else common
    return np.asarray(own.reshape(*shape, -1)[:, spans if by_step else [0]])


def _least(grams: Floats) -> Floats:
    """(group, member): the weights with the least sum of squares, by pairwise Frank-Wolfe steps."""
    rows, weights = np.arange(len(grams)), np.full(grams.shape[:2], 1 / grams.shape[1])
    for _ in range(ITERATIONS):
        slopes = np.matvec(grams, weights)
        to, away = slopes.argmin(axis=1), np.where(weights > 0, slopes, -np.inf).argmax(axis=1)
        bend = grams[rows, to, to] + grams[rows, away, away] - 2 * grams[rows, to, away]
        gain = slopes[rows, away] - slopes[rows, to]
        moved = np.minimum(weights[rows, away], gain / np.maximum(bend, gain + 1e-300))
        if moved.max() < 1e-9:
            break
        weights[rows, to] += moved
        weights[rows, away] -= moved
    return weights
