"""Stretching a network's intervals until they cover held-out values as often as they claim."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.model.engines.engine import Engine
from cvaformer.model.quantiles import LEVELS, MIDDLE, Calibration, median_and_spread
from cvaformer.training.examples import ExampleSource

COVERAGES = 1 - 2 * np.array(LEVELS[:MIDDLE])  # of the central intervals, widest first
EIGHTY = LEVELS.index(0.1)
OWN_SHARE = 0.5  # a target's own stretch is noisy, so it is pulled halfway to the common one


def needed_stretches(engine: Engine, held_out: ExampleSource) -> Floats:
    """(window, target, horizon, interval): the stretch that would just have covered each value."""
    found = []
    for examples in held_out.in_order():
        median, spread = median_and_spread(engine.run(examples.inputs))
        # A flat window has no width to stretch.
        truth = examples.truth / np.where(examples.unit > 0, examples.unit, np.nan)
        miss = truth[..., None] - median
        reach = np.where(miss > 0, spread[..., :MIDDLE:-1], spread[..., :MIDDLE])
        found.append(np.abs(miss) / np.maximum(np.abs(reach), 1e-6))
    return np.concatenate(found)


def calibrate(parts: Sequence[Floats]) -> Calibration:
    """Find the stretches by target, and by spans of steps that double in length."""
    needed = np.concatenate(parts)
    _, targets, horizon, _ = needed.shape
    eighty = needed[..., EIGHTY]
    common = _quantile(eighty, COVERAGES[EIGHTY])
    own = np.array([_quantile(eighty[:, target], COVERAGES[EIGHTY]) for target in range(targets)])
    by_target = np.clip(own / (common or 1.0), 0.1, 10) ** OWN_SHARE
    needed = needed / by_target[:, None, None]

    edges = [0, *(2**n for n in range(1, horizon.bit_length() - 1)), horizon]
    spans = list(pairwise(edges))
    middles = [(start + stop - 1) / 2 for start, stop in spans]
    by_step = [
        np.interp(
            np.arange(horizon),
            middles,
            [_quantile(needed[:, :, start:stop, interval], coverage) for start, stop in spans],
        )
        for interval, coverage in enumerate(COVERAGES)
    ]
    return Calibration(by_target=by_target.round(4), by_step=np.round(by_step, 4).T.tolist())


def _quantile(values: Floats, level: float) -> float:
    """With few values it errs on the wide side, as conformal prediction does."""
    known = values[~np.isnan(values)]
    return float(np.quantile(known, level, method="weibull")) if len(known) else 1.0
