"""Stretching a network's intervals until they cover held-out values as often as they claim."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.layout import Layout
from cvaformer.model.engines.engine import Engine
from cvaformer.model.quantiles import LEVELS, MIDDLE, Calibration, median_and_spread
from cvaformer.training.examples import ExampleSource

COVERAGES = 1 - 2 * np.array(LEVELS[:MIDDLE])  # of the central intervals, widest first
EIGHTY = LEVELS.index(0.1)
OWN_SHARE = 0.5  # a target's own stretch is noisy, so it is pulled halfway to the common one
MOST_VALUES = 1_000_000  # of one range; a wide table with a long horizon holds twenty times that


class Stretches(NamedTuple):
    """For each held-out value, the stretch that would just have covered it."""

    needed: Floats  # (value, interval)
    target: Ints  # (value,)
    step: Ints  # (value,)


def needed_stretches(engine: Engine, held_out: ExampleSource) -> Stretches:
    found = []
    for examples in held_out.sampled(MOST_VALUES):
        median, spread = median_and_spread(engine.run(examples.inputs))
        # A flat window has no width to stretch.
        truth = examples.truth / np.where(examples.unit > 0, examples.unit, np.nan)
        miss = truth[..., None] - median
        reach = np.where(miss > 0, spread[..., :MIDDLE:-1], spread[..., :MIDDLE])
        needed = np.abs(miss) / np.maximum(np.abs(reach), 1e-6)
        window, target, step = np.nonzero(~np.isnan(miss[..., 0]))
        found.append(Stretches(needed[window, target, step], target, step))
    return _joined(found)


def calibrate(layout: Layout, ranges: Sequence[Stretches]) -> Calibration:
    """Find the stretches by target, and by spans of steps that double in length."""
    needed, target, step = _joined(ranges)
    eighty, horizon = needed[:, EIGHTY], layout.horizon
    common = _quantile(eighty, COVERAGES[EIGHTY])
    own = [_quantile(eighty[target == n], COVERAGES[EIGHTY]) for n in range(len(layout.targets))]
    by_target = np.clip(np.array(own) / (common or 1.0), 0.1, 10) ** OWN_SHARE

    edges = [0, *(2**n for n in range(1, horizon.bit_length() - 1)), horizon]
    middles, by_span = [], []
    for start, stop in pairwise(edges):
        inside = (start <= step) & (step < stop)
        remaining = needed[inside] / by_target[target[inside], None]
        middles.append((start + stop - 1) / 2)
        by_span.append([_quantile(*pair) for pair in zip(remaining.T, COVERAGES, strict=True)])
    by_step = [np.interp(np.arange(horizon), middles, each) for each in np.transpose(by_span)]
    return Calibration(by_target=by_target.round(4), by_step=np.round(by_step, 4).T.tolist())


def _joined(parts: Sequence[Stretches]) -> Stretches:
    return Stretches(*map(np.concatenate, zip(*parts, strict=True)))


def _quantile(values: Floats, level: float) -> float:
    """With few values it errs on the wide side, as conformal prediction does."""
    return float(np.quantile(values, level, method="weibull")) if len(values) else 1.0
